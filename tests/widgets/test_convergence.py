from unittest.mock import Mock

import numpy as np
import pytest

import stabkit
from stabkit.catalog import synthetic
from stabkit.engine import Engine
from stabkit.paul import MEASURES, views
from stabkit.widgets.convergence import explore
from stabkit.widgets.launcher import OWN_FILE, Launcher


@pytest.fixture(scope="module")
def study():
    data = synthetic.planted(samples=30, features=60, true=5, shift=2)
    trees = {"forest": [5, 20, 50], "bagging": [5, 20]}
    return stabkit.run(data, list(trees), trees, splits=6, cache=False)


def test_the_figure_and_tables_follow_the_controls_without_a_refit(study, monkeypatch):
    monkeypatch.setattr(Engine, "__enter__", Mock(side_effect=AssertionError("refitted")))
    panel = explore(views.prepare(study, 25))
    for name, value in {"trees": 20, "top": 5, "method": "bagging"}.items():
        panel.controls[name].value = value
    figure, values, features = panel.parts
    curve = study.curves(5).query("method == 'bagging'")
    for axes, measure in zip(figure.axes, MEASURES, strict=True):
        _, bagging, marker = axes.lines
        np.testing.assert_array_equal(bagging.get_ydata(), curve[measure])
        assert marker.get_xdata()[0] == 20
    assert values["value"].tolist()[1:] == curve[list(MEASURES)].iloc[-1].tolist()
    expected = study.features(5, "bagging").set_index("feature")["frequency"]
    assert features["frequency"].tolist() == expected[features["feature"]].tolist()
    assert features["frequency"].tolist() == expected.head(len(features)).tolist()


def test_a_size_that_a_method_lacks_is_explained(study):
    panel = explore(views.prepare(study, 25))
    panel.controls["method"].value = "bagging"
    assert panel.parts[-1] == "Bagged trees were not run at T = 50."


def test_the_launcher_runs_a_catalog_set_with_progress():
    launcher, steps = Launcher(), []
    launcher.progress.observe(lambda change: steps.append(change.new), "value")
    launcher.dataset.value, launcher.trees.value, launcher.splits.value = "wdbc", "2,4", "3"
    launcher.button.click()
    assert "Finished 3 splits of WDBC." in launcher.status.value
    assert steps == [1, 2, 3]
    assert launcher.result.children[0].controls["trees"].value == 4


def test_the_launcher_shows_a_mistake_as_text_and_can_run_again():
    launcher = Launcher()
    launcher.dataset.value, launcher.path.value = OWN_FILE, "<b>.csv"
    launcher.button.click()
    assert "&lt;b&gt;.csv" in launcher.status.value
    assert not launcher.button.disabled
