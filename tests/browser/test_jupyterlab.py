"""The widgets in real JupyterLab, served on loopback."""

import json
import os
import re
import secrets
import subprocess
import sys
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

import stabkit
from stabkit import markup
from stabkit.catalog import synthetic
from stabkit.report import notebooks
from stabkit.study import MEASURES

NOTEBOOK = "01_convergence"
PATIENCE = 180_000  # milliseconds; the first run compiles the kernel


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    folder, private = tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("jupyter")
    notebooks.copy(folder)
    token = secrets.token_hex()
    places = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "STABKIT_CACHE")
    environment = os.environ | dict.fromkeys(places, str(private)) | {"JUPYTER_TOKEN": token}
    options = [
        *("--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root", "--log-level=ERROR"),
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            yield f"{url_of(server, private)}lab/tree/{NOTEBOOK}.ipynb?token={token}"
        finally:
            server.terminate()


def url_of(server, runtime):
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        time.sleep(0.2)
        for info in runtime.glob("jpserver-*.json"):
            if text := info.read_text():
                return json.loads(text)["url"]
    pytest.fail("JupyterLab did not start")


@pytest.fixture(scope="module")
def lab(browser, address):
    """The notebook after Run All, in a window so tall that every cell is drawn."""
    page = browser.new_page(viewport={"width": 1300, "height": 20000})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE / 3)
    page.goto(address)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    page.get_by_role("button", name="Run", exact=True).wait_for()
    return page


def output_with(lab, text):
    return lab.locator(".jp-OutputArea-output").filter(has=lab.get_by_text(text, exact=True))


@pytest.fixture
def panel(lab):
    return output_with(lab, "Trees, T").first


@pytest.fixture(scope="module")
def study():
    defaults = notebooks.defaults(NOTEBOOK)
    settings = {name: defaults[name] for name in ("methods", "trees", "splits", "seed")}
    return stabkit.run(stabkit.load(defaults["dataset"]), **settings, cache=False)


def expect_values(panel, study, trees, top, method):
    point = study.curves(top).set_index(["method", "trees"]).loc[method, trees]
    values = panel.locator("table").first.locator("td:last-child")
    written = markup.as_text(pd.DataFrame({"value": [point[column] for column in MEASURES]}))
    expect(values).to_have_text(written["value"].tolist())
    for title, value in (("Trees, T", trees), ("List size, s", top)):
        slider = panel.get_by_role("slider", name=title)
        expect(slider).to_have_attribute("aria-valuetext", f"{value:,}")
        expect(panel.get_by_label(f"{title}, typed")).to_have_value(f"{value:,}")


def type_beside(panel, title, text):
    panel.get_by_label(f"{title}, typed").fill(text)
    panel.get_by_label(f"{title}, typed").press("Enter")


def test_what_is_shown_follows_sliders_typed_numbers_and_the_menu(panel, study):
    def slide(title):
        panel.get_by_role("slider", name=title).press("ArrowLeft")

    moves = [
        (lambda: slide("Trees, T"), (20, 25, "forest")),
        (lambda: slide("List size, s"), (20, 10, "forest")),
        (lambda: panel.get_by_label("Method").select_option("Bagged trees"), (20, 10, "bagging")),
        (lambda: type_beside(panel, "List size, s", "50 "), (20, 50, "bagging")),
        (lambda: type_beside(panel, "Trees, T", "1,500"), (100, 50, "bagging")),
    ]
    expect_values(panel, study, 100, 25, "forest")
    for move, choice in moves:
        picture = panel.locator("img").get_attribute("src")
        move()
        expect_values(panel, study, *choice)
        expect(panel.locator("img")).not_to_have_attribute("src", picture)
    expect(panel).to_contain_text("The nearest to 1,500 that was run.")
    type_beside(panel, "Trees, T", "many")
    expect(panel).to_contain_text("Type a number.")
    expect_values(panel, study, 100, 50, "bagging")


def test_one_stump_a_split_lists_only_the_features_that_it_used(panel, study):
    panel.get_by_label("Method").select_option("Bagged stumps")
    type_beside(panel, "List size, s", "25")
    type_beside(panel, "Trees, T", "1")
    expect_values(panel, study, 1, 25, "bagging-stumps")
    used = 25 - study.curves().set_index(["method", "trees"]).loc[("bagging-stumps", 1), "filled"]
    shares = panel.locator("table").last.locator("td:last-child").all_inner_texts()
    assert sum(map(float, shares)) == pytest.approx(used)


@pytest.fixture
def form(lab):
    form = output_with(lab, "Splits, K")
    form.get_by_label("Data", exact=True).select_option("My own file")
    for title, text in {"Label": "status ", "Tree counts": "5", "Splits, K": "4"}.items():
        field(form, title).fill(text)
    field(form, "List size, s").fill("")
    return form


def field(form, title):
    return form.get_by_role("textbox", name=title, exact=True)


def run_button(form):
    return form.get_by_role("button", name="Run", exact=True)


def upload(form, path):
    with form.page.expect_file_chooser() as chooser:
        form.get_by_role("button", name="Upload").click()
    chooser.value.set_files(path)


def write_table(path, samples=30, features=60, seed=0):
    data = synthetic.planted(samples, features, seed=seed)
    table = pd.DataFrame(data.X.round(3)).add_prefix("g").assign(status=data.y)
    table.to_csv(path, index=False)
    return path


def expect_run(form, path, trees=5, top=25):
    expect(form).to_contain_text(f"Finished 4 splits of {path.stem}")
    study = stabkit.run(stabkit.read(path, "status"), trees=trees, splits=4)
    expect_values(form, study, trees, top, "forest")


def test_each_upload_or_typed_path_replaces_the_one_before(form, tmp_path, tmp_path_factory):
    small = write_table(tmp_path / "upl.csv")
    large = write_table(tmp_path / "large.csv", 100, 20_000)
    assert large.stat().st_size > 12e6
    for path in (small, large, small):
        upload(form, path)
        run_button(form).click()  # at once, though the file is still on its way
        expect_run(form, path)
    namesake = write_table(tmp_path_factory.mktemp("other") / "upl.csv", seed=1)
    field(form, "File").fill(f"{namesake} ")
    expect(form.locator("table")).to_have_count(0)
    run_button(form).click()
    expect_run(form, namesake)


def test_the_form_takes_s_and_thousands_and_runs_once_on_a_double_click(form, tmp_path):
    path = write_table(tmp_path / "mine.csv")
    for title, text in {"File": str(path), "Tree counts": "1,500", "List size, s": "7"}.items():
        field(form, title).fill(text)
    expect(form.locator("table")).to_have_count(0)
    form.evaluate(
        """form => {
            window.said = [];
            const note = ({ addedNodes }) => said.push(...[...addedNodes].map(n => n.textContent));
            new MutationObserver(all => all.forEach(note))
                .observe(form, { childList: true, subtree: true });
        }"""
    )
    run_button(form).dblclick()
    expect_run(form, path, trees=1500, top=7)
    expect(form.locator(".progress-bar")).to_have_attribute("style", re.compile("width: 100%"))
    field(form, "Splits, K").fill("5")  # the kernel reads this after both clicks
    expect(form.locator("table")).to_have_count(0)
    assert sum("Finished" in text for text in form.page.evaluate("said")) == 1


@pytest.mark.parametrize(("title", "text"), [("Label", "statsu"), ("List size, s", "5000")])
def test_a_mistake_is_an_alert_that_names_its_field(form, tmp_path, title, text):
    field(form, "File").fill(str(write_table(tmp_path / "mine.csv")))
    field(form, title).fill(text)
    run_button(form).click()
    alert = form.get_by_role("alert")
    expect(alert).to_contain_text(re.compile(f"^Error: .*“{title}”"))
    expect(alert).not_to_contain_text("--")
    expect(alert).to_have_css("border-left-width", "4px")
