"""Knots, and the ridge regression on them."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import Ridge

from stabkit import Dataset
from stabkit.catalog.synthetic import graded, planted
from stabkit.signature.forward import forward
from stabkit.signature.knots import Knots
from stabkit.signature.panels import in_order
from tests.signature.choosing import trained


def knots_of(values, patients=None):
    patients = np.arange(len(values)) if patients is None else patients
    return Knots.of(np.array(values, float)[:, None], patients).curve(0)


@pytest.mark.parametrize(
    ("values", "knots", "middles"),
    [
        (range(17), [2, 7, 13], [2.5, 7.5, 13.5]),
        ([0] * 9 + [1] * 6 + [2] * 2, [0, 1], [4.5, 12]),
        ([0] * 12 + [1, 2, 3, 4, 10], [0, 4], [6, 14.5]),
        ([-9] + [0] * 11 + [1] * 5, [0, 1], [6.5, 14.5]),
        ([0] * 13 + [1, 2, 3, 4], [0], [6.5]),
    ],
    ids=["the rest joins the last bin", "genotypes", "sparse", "an outlier", "too rare"],
)
def test_knots_worked_by_hand(values, knots, middles):
    found, heights = knots_of([np.nan, *reversed(values)])
    assert found.tolist() == knots
    assert heights == pytest.approx(norm.ppf(np.array(middles) / 17))


def test_values_are_read_off_their_knots_as_numpy_would():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(60, 2)), random.integers(3, size=60), np.ones(60)]
    knots = Knots.of(X[:40], np.arange(40))
    X[-2:] = [[-9], [9]]
    wanted = [np.interp(X[:, column], *knots.curve(column)) for column in range(4)]
    assert knots.heights_of(X) == pytest.approx(np.transpose(wanted), abs=1e-14)


def test_a_bin_counts_patients_and_not_samples():
    assert knots_of(range(30), np.arange(30) // 3)[0].tolist() == [6, 21]


def test_a_study_that_fills_one_bin_still_has_a_slope():
    values = np.arange(7.0)
    assert knots_of(values)[0] == pytest.approx(3 + np.array([-2, 2]) * values.std())


@pytest.mark.parametrize("stepwise", [False, True])
def test_each_step_gives_scikit_learns_ridge_with_the_column_that_helps_most(stepwise):
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 8)) + random.normal(size=(40, 1))
    Y = X[:, [5, 2]] + X[:, [7]] + random.normal(size=(40, 2))
    X -= X[:30].mean(axis=0)
    Y -= Y[:30].mean(axis=0)
    penalties = np.array([0.03, 3])
    orders, parts = forward(X[:30], Y[:30], X[30:], penalties, 5, stepwise)

    def naive(columns, penalty):
        model = Ridge(30 * penalty).fit(X[:30, columns], Y[:30])
        errors = ((model.predict(X[:30, columns]) - Y[:30]) ** 2).sum()
        return errors + 30 * penalty * (model.coef_**2).sum(), model.predict(X[30:, columns])

    for penalty, order, own in zip(penalties, orders.tolist(), parts, strict=True):
        for step in range(5):
            others = set(range(8)) - set(order[:step])
            losses = {column: naive([*order[:step], column], penalty)[0] for column in others}
            assert order[step] == (min(losses, key=losses.get) if stepwise else step)
            wanted = naive(order[: step + 1], penalty)[1]
            assert own[: step + 1].sum(axis=0) == pytest.approx(wanted)


def test_the_one_pass_for_every_size_agrees_with_the_locked_models():
    _, lesson = trained(graded("numeric", 60, 12, 3), 50, 1, "linear")
    found = in_order(lesson, np.arange(12))
    locked = [lesson.scores(found.fit(each)[0]) for each in found.linear([1, 4, 12])]
    assert np.array(found.tested([1, 4, 12])) == pytest.approx(np.array(locked))


def test_the_rule_stops_where_the_true_features_end():
    data = planted(200, 60, 3, 1.5, correlation=0)
    fitted, _ = trained(data, 200)
    assert fitted.model.kind == "linear"
    assert set(fitted.columns) == set(data.truth)


def test_a_small_panel_takes_features_that_add_to_each_other_and_not_near_copies():
    random = np.random.default_rng(0)
    y = np.arange(300) % 2
    markers = random.normal(size=(300, 3)) + np.outer(y, [1.4, 1.1, 1.1])
    X = markers.repeat(5, axis=1) + random.normal(0, 0.1, (300, 15))
    fitted, _ = trained(Dataset(X, y), 300, 3, "linear")
    assert sorted(fitted.columns // 5) == [0, 1, 2]


def test_skew_and_outliers_hardly_change_the_scores():
    data = planted(400, 30, 5, 1.0)
    skewed = np.exp(3 * data.X)
    skewed[0] = 1e30
    scores = []
    for X in (data.X, skewed):
        fitted, lesson = trained(data.replace(X=X), 200, 5, "linear")
        scores.append(lesson.scores(fitted)[:, 0])
    assert np.corrcoef(scores)[0, 1] > 0.98


@pytest.mark.parametrize("model", ["linear", "forest"])
@pytest.mark.parametrize("kind", ["classes", "numeric"])
def test_predictions_for_new_samples_are_calibrated(kind, model):
    data = planted(2400, 10, 3, 0.8) if kind == "classes" else graded(kind, 2400, 10, 3)
    fitted, lesson = trained(data, 400, model=model)
    truth = (data.codes if data.classes else data.y)[400:]
    predicted = lesson.link.shares(lesson.scores(fitted))[:, -1]
    assert np.polyfit(predicted, truth, 1)[0] == pytest.approx(1, abs=0.15)
    assert predicted.mean() == pytest.approx(truth.mean(), abs=0.15 * truth.std())
