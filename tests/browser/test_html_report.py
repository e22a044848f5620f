"""The HTML report in a real browser, with no kernel and no network."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd
import pytest

from stabkit.catalog import synthetic

PUBLISHED = Path(__file__).parents[2] / "reports"
NAMES = ["<script>alert(1)</script>", "$x_$", "=1+1", "</script><img src=x>"]
CLASSES = ["<b>case</b>", "$y_$"]


@pytest.fixture(scope="module")
def own_report(browser, tmp_path_factory):
    """A report on a file whose path, label, classes and best features all have awkward names."""
    folder = tmp_path_factory.mktemp("own") / 'Zoë\'s "study" 1'
    folder.mkdir()
    data = synthetic.planted(samples=40, features=60, true=len(NAMES), shift=3, seed=1)
    names = dict(zip(data.truth, NAMES, strict=True))
    table = pd.DataFrame(data.X, columns=[names.get(i, f"g{i}") for i in range(60)])
    table.insert(0, "01", [CLASSES[code] for code in data.codes])
    table.to_csv(folder / "my data.csv", index=False)
    command = [sys.executable, "-m", "stabkit", "report", folder / "my data.csv", "--label", "01"]
    options = ["--trees", "5,50", "--splits", "6", "--pilot", "100", "--out", folder / "out"]
    environment = os.environ | {"STABKIT_CACHE": str(folder / "cache")}
    printed = subprocess.check_output([*command, *options], env=environment, text=True)
    assert printed.strip() == str(folder / "out" / "index.html")
    return folder / "out"


@pytest.fixture
def page(browser):
    """An offline tab, which fails the test on any error, dialog or request to a network."""
    faults = []
    page = browser.new_page(offline=True, viewport={"width": 375, "height": 700})
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith("http") and faults.append(sent.url))
    for event in ("pageerror", "requestfailed", "dialog"):
        page.on(event, faults.append)
    yield page
    page.close()
    assert faults == []


def rows(table):
    return [row.split("\t") for row in table.locator("tbody tr").all_inner_texts()]


def move_every_control(page):
    for slider in page.locator(".explorer input").all():
        slider.fill("0")
        slider.fill(slider.get_attribute("max"))
    for menu in page.locator(".explorer select").all():
        menu.select_option(index=menu.locator("option").count() - 1)


def assert_sound(page, path):
    page.goto(path.as_uri())
    move_every_control(page)
    links = page.evaluate("[...document.links].map(link => link.href)")
    local = [Path(url2pathname(urlparse(link).path)) for link in links if link.startswith("file:")]
    assert local
    assert [target for target in local if not target.exists()] == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
    assert page.locator("pre:visible .kn").count() == 0, "code is not folded away"


@pytest.mark.parametrize("name", ["index.html", "convergence.html"])
def test_a_users_report_is_sound_and_shows_names_as_typed(page, own_report, name):
    assert_sound(page, own_report / name)
    text = page.inner_text("main")
    assert [name for name in NAMES + CLASSES if name not in text] == []


def test_every_published_page_is_sound(page):
    pages = sorted(PUBLISHED.glob("*.html"))
    assert PUBLISHED / "index.html" in pages
    for path in pages:
        assert_sound(page, path)


def test_the_controls_show_the_values_of_the_tables(page, own_report):
    curves = pd.read_csv(own_report / "tables" / "convergence-curves.csv")
    page.goto((own_report / "convergence.html").as_uri())
    explorer = page.locator(".explorer")
    drawn = explorer.locator("svg").last.inner_html()

    explorer.get_by_label("Trees, T").fill("0")
    explorer.get_by_label("Method").select_option(label="Bagged stumps")
    point = curves.query("method == 'bagging-stumps' and trees == 5").iloc[0]
    measures = ["accuracy", "bcr", "prediction_stability", "selection_stability"]
    at_25 = [value for _, value in rows(explorer.locator("table").first)]
    assert at_25 == [f"{point[measure]:z.3f}" for measure in measures]
    assert explorer.locator("svg").last.inner_html() != drawn

    explorer.get_by_label("List size, s").fill("0")
    at_5 = [value for _, value in rows(explorer.locator("table").first)]
    assert at_5[:3] == at_25[:3]
    assert float(at_5[3]) > float(at_25[3])  # five stumps cannot fill 25 places
    assert rows(explorer.locator("table").last)[0][0] in NAMES
