"""The HTML report in a real browser, with no kernel and no network."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from stabkit.catalog import synthetic
from stabkit.report.build import build
from stabkit.report.contents import Chapter
from stabkit.report.presets import Plan

PUBLISHED = Path(__file__).parents[2] / "reports"
NAMES = ["<script>alert(1)</script>", "$x_$", "=1+1", "</script><img src=x>"]
CLASSES = ["<b>case</b>", "$y_$"]

A4 = {"width": 718, "height": 1000}  # CSS pixels within margins of 1 cm
RESULTS = """
from types import SimpleNamespace
import numpy as np
import pandas as pd
from stabkit import notebook

grid = [("forest", 10), ("forest", 100), ("forest", 1000), ("bagging", 10), ("bagging", 100)]
runs = pd.DataFrame(grid, columns=["method", "trees"]).assign(bcr=[0.5, 0.6, 0.7, 0.8, 0.9])
first = {"trees": 1000, "method": "forest"}
curves = {"lines": runs, "x": "trees", "y": ["bcr"], "series": "method"}
controls = SimpleNamespace(first=first, tables=[runs], **curves)
notebook.explorer(controls)
wide = pd.DataFrame(np.full((2000, 18), -0.123)).add_prefix("selection_stability_")
wide.assign(feature=[f"<i>gene{n}</i>" for n in range(2000)])
"""


@pytest.fixture(scope="module")
def sample(browser, tmp_path_factory):
    """A chapter with a formula, controls, and a table that is long and wide."""
    folder = tmp_path_factory.mktemp("sample")
    cells = [
        new_markdown_cell("# Sample\n\n$$\\frac{above}{below}$$"),
        new_code_cell("seed = 0", metadata={"tags": ["parameters"]}),
        new_code_cell(RESULTS),
    ]
    nbformat.write(new_notebook(cells=cells), folder / "01_convergence.ipynb")
    build(Plan("quick", [Chapter("sample", "01_convergence", "Part", {})], copies=folder), folder)
    return (folder / "sample.html").as_uri()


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
    assert page.locator("math merror").count() == 0


@pytest.mark.parametrize("name", ["index.html", "convergence.html"])
def test_a_users_report_is_sound_and_shows_names_as_typed(page, own_report, name):
    assert_sound(page, own_report / name)
    text = page.inner_text("main")
    assert [name for name in NAMES + CLASSES if name not in text] == []


def test_only_the_verdict_says_how_many_trees_to_grow(page, own_report):
    page.goto((own_report / "convergence.html").as_uri())
    results = " ".join(page.locator(".finding, .prose, figcaption").all_inner_texts())
    assert "verdict" in results
    assert "settle" not in results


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


def shown(page):
    """The method and T that the controls give, and the value under them."""
    explorer = page.locator(".explorer")
    trees = explorer.get_by_label("Trees, T").get_attribute("aria-valuetext")
    assert trees == explorer.locator("output").inner_text()
    return (
        explorer.locator("option:checked").inner_text(),
        trees,
        explorer.locator("td").inner_text(),
    )


def test_a_method_with_fewer_sizes_moves_to_the_nearest_and_says_so(page, sample):
    page.goto(sample)
    assert shown(page) == ("Random forest", "1,000", "0.700")
    page.get_by_label("Method").select_option(label="Bagged trees")
    assert shown(page) == ("Bagged trees", "100", "0.900")
    assert "no results for 1,000" in page.locator(".moved").inner_text()
    page.get_by_label("Trees, T").press("ArrowRight")
    assert shown(page) == ("Bagged trees", "100", "0.900")
    page.get_by_label("Method").select_option(label="Random forest")
    assert shown(page) == ("Random forest", "1,000", "0.700")


def test_back_forward_and_reload_return_to_the_choice_and_its_values(page, sample):
    page.goto(sample.replace("sample.html", "index.html"))
    page.goto(sample)
    page.get_by_label("Method").select_option(label="Bagged trees")
    page.get_by_label("Trees, T").fill("0")
    page.get_by_role("searchbox").fill("gene7")
    page.goto(sample.replace("sample.html", "index.html"))
    for steps in ([page.go_back], [page.go_back, page.go_forward], [page.reload]):
        for step in steps:
            step()
        assert shown(page) == ("Bagged trees", "10", "0.800")
        searched = page.get_by_role("searchbox").input_value()
        assert searched in page.locator(".long tbody tr:not([hidden])").first.inner_text()


def test_a_long_table_is_searched_to_its_last_row(page, sample):
    page.goto(sample)
    visible = page.locator(".long tbody tr:not([hidden])")
    page.get_by_role("searchbox").fill("GENE1999")
    assert visible.locator("td:last-child").all_inner_texts() == ["<i>gene1999</i>"]
    page.get_by_role("searchbox").fill("gene1")
    assert (visible.count(), page.locator(".long output").inner_text()) == (500, "1,111")
    page.get_by_role("button", name="Show more").click()
    assert visible.count() == 1111


def test_a_formula_is_typeset(page, sample):
    page.goto(sample)
    above, below = (part.bounding_box() for part in page.locator("mfrac > *").all())
    assert above["y"] + above["height"] <= below["y"]


def test_a_wide_table_is_whole_in_print(page, sample):
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    page.goto(sample)
    last = page.locator(".long tbody tr:not([hidden]) td:last-child").last.bounding_box()
    assert last["x"] + last["width"] <= A4["width"]
    assert page.locator(".long .scrolls").evaluate("box => box.scrollHeight <= box.clientHeight")
