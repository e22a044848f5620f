import os
import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import stabkit
from stabkit.catalog import synthetic
from stabkit.engine import Engine
from stabkit.plots.convergence import MEASURES
from stabkit.widgets.explorer import explore
from stabkit.widgets.launcher import OWN_FILE, Launcher, tree_counts


@pytest.fixture(scope="module")
def study():
    data = synthetic.planted(samples=30, features=60, true=5, shift=2)
    data = data.replace(symbols=[name.upper() for name in data.feature_names])
    trees = {"forest": [5, 20, 50], "bagging": [5, 20]}
    return stabkit.run(data, list(trees), trees, splits=6, cache=False)


def test_the_figure_and_tables_follow_the_controls_without_a_refit(study, monkeypatch):
    monkeypatch.setattr(Engine, "__enter__", Mock(side_effect=AssertionError("refitted")))
    panel = explore(study, 25)
    for name, value in {"trees": 20, "top": 5, "method": "bagging"}.items():
        panel.controls[name].value = value
    figure, values, features = panel.parts
    curve = study.curves(5).query("method == 'bagging'")
    for axes, measure in zip(figure.axes, MEASURES, strict=True):
        _, bagging, marker = axes.lines
        np.testing.assert_array_equal(bagging.get_ydata(), curve[measure])
        assert marker.get_xdata()[0] == 20
    assert values["value"].tolist()[1:] == curve[list(MEASURES)].iloc[-1].tolist()
    best = study.features(5, "bagging").iloc[0]
    assert features.iloc[0].tolist() == [f"{best.symbol} ({best.feature})", best.frequency]


def test_a_method_offers_the_sizes_that_it_has_and_moves_to_the_nearest(study):
    panel = explore(study, 25)
    panel.controls["method"].value = "bagging"
    assert (panel.controls["trees"].options, panel.controls["trees"].value) == ([5, 20], 20)
    assert panel.parts[1]["value"].iloc[-1] == study.curves()["selection_stability"].iloc[-1]


def test_the_form_runs_a_catalog_set_with_progress():
    form, steps = Launcher(), []
    form.progress.observe(lambda change: steps.append(change.new), "value")
    form.dataset.value, form.trees.value, form.splits.value = "wdbc", "2,4", "3"
    form.button.click()
    assert "Finished 3 splits of WDBC." in form.status.value
    assert steps == [1, 2, 3]
    assert form.result.children[0].controls["trees"].value == 4


def test_the_form_shows_a_mistake_as_text_and_can_run_again():
    form = Launcher()
    form.dataset.value, form.path.value = OWN_FILE, "<b>.csv"
    form.button.click()
    assert "&lt;b&gt;.csv" in form.status.value
    assert not form.button.disabled


def test_the_form_reads_a_file_again_once_it_has_been_saved_again(tmp_path):
    form, path = Launcher(), tmp_path / "mine.csv"
    form.dataset.value, form.path.value, form.label.value = OWN_FILE, str(path), "status"
    form.trees.value, form.splits.value = "2", "2"
    for seconds, prefix in enumerate(["old", "new"]):
        data = synthetic.planted(samples=20, features=30, shift=3)
        pd.DataFrame(data.X).add_prefix(prefix).assign(status=data.y).to_csv(path, index=False)
        os.utime(path, (seconds, seconds))
        form.button.click()
        assert form.result.children[0].parts[-1]["feature"].iloc[0].startswith(prefix)


def test_every_flag_that_a_reader_names_is_a_field_of_the_form():
    sources = (Path(stabkit.__file__).parent / "io").rglob("*.py")
    named = {
        flag for path in sources for flag in re.findall(r" --([a-z]+)", path.read_text("utf-8"))
    }
    assert {"label", "drop"} <= named <= set(Launcher().fields)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("1,500", [1500]),
        ("10,000 ", [10_000]),
        ("1,10,100,1000", [1, 10, 100, 1000]),
        ("10, 100, 1,500", [10, 100, 1500]),
        ("10; 100", [10, 100]),
    ],
)
def test_tree_counts_are_read_as_people_write_them(text, counts):
    assert [*map(int, tree_counts(text))] == counts


def test_a_comma_that_could_mean_either_is_asked_about():
    with pytest.raises(stabkit.StabkitError, match="write 10100 or 10 100"):
        tree_counts("10,100")
