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
    page = browser.new_page(viewport={"width": 1300, "height": 14000})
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


def step_left(panel, title, value):
    slider = panel.locator(".widget-slider", has_text=title)
    slider.locator(".noUi-handle").press("ArrowLeft")
    expect(slider.locator(".widget-readout")).to_have_text(value)


def expect_values(panel, study, trees, top, method):
    point = study.curves(top).set_index(["method", "trees"]).loc[method, trees]
    values = panel.locator("table").first.locator("td:last-child")
    expect(values).to_have_text([f"{point[column]:z.3f}" for column in MEASURES])
    best = study.features(top, method, trees=trees)["frequency"].head(10)
    shares = panel.locator("table").last.locator("td:last-child")
    expect(shares).to_have_text([f"{share:.3f}" for share in best])


def test_moving_t_s_and_method_shows_the_right_values(lab):
    defaults = notebooks.defaults(NOTEBOOK)
    settings = {name: defaults[name] for name in ("methods", "trees", "splits", "seed")}
    study = stabkit.run(stabkit.load(defaults["dataset"]), **settings)
    panel = output_with(lab, "List size, s").first
    moves = [
        (lambda: step_left(panel, "Trees, T", "20"), (20, 25, "forest")),
        (lambda: step_left(panel, "List size, s", "10"), (20, 10, "forest")),
        (lambda: panel.get_by_label("Method").select_option("Bagged trees"), (20, 10, "bagging")),
    ]
    expect_values(panel, study, 100, 25, "forest")
    for move, choice in moves:
        picture = panel.locator("img").get_attribute("src")
        move()
        expect_values(panel, study, *choice)
        expect(panel.locator("img")).not_to_have_attribute("src", picture)


def test_the_launcher_runs_an_uploaded_file_and_names_a_mistake(lab, tmp_path):
    data = synthetic.planted(samples=30, features=60, seed=2)
    path = tmp_path / "mine.csv"
    pd.DataFrame(data.X).add_prefix("g").assign(status=data.y).to_csv(path, index=False)
    form = output_with(lab, "Splits, K")
    form.get_by_label("Data", exact=True).select_option("My own file")
    with lab.expect_file_chooser() as chooser:
        form.get_by_role("button", name="Upload").click()
    chooser.value.set_files(path)
    expect(form.get_by_label("File")).to_have_value("mine.csv")
    run = form.get_by_role("button", name="Run", exact=True)

    form.get_by_label("Label").fill("statsu")
    run.click()
    expect(form).to_contain_text("'statsu'")

    form.get_by_label("Label").fill("status")
    run.click()
    expect(form).to_contain_text("Finished 20 splits of mine")
    expect(form.locator(".progress-bar")).to_have_attribute("style", re.compile("width: 100%"))
    study = stabkit.run(stabkit.read(path, "status"), trees=[1000], splits=20)
    expect_values(form, study, 1000, 25, "forest")
