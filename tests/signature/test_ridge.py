import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stabkit import Protocol
from stabkit.catalog.synthetic import graded, planted
from stabkit.signature.ridge import PENALTIES, Candidates


def candidates(data, order, sizes, rows):
    design = Protocol.of(data).design
    split = design.everything()._replace(
        train=np.arange(rows), test=np.arange(rows, data.n_samples)
    )
    return Candidates(data, design, split, lambda sets: [order] * len(sets), sizes), split


def test_one_factor_gives_scikit_learns_ridge_at_every_size():
    data, order, sizes = graded("numeric", 40, 12, 3), np.arange(12)[::-1], [1, 4, 12]
    found, split = candidates(data, order, sizes, 30)
    path = found._path(split, order)[..., 0] + data.y[:30].mean()
    for (i, j), _ in np.ndenumerate(path[..., 0]):
        X, naive = data.X[:, order[: sizes[j]]], Ridge(30 * PENALTIES[i])
        wanted = make_pipeline(StandardScaler(), naive).fit(X[:30], data.y[:30]).predict(X[30:])
        assert path[i, j] == pytest.approx(wanted)


def test_the_rule_stops_where_the_true_features_end():
    data = planted(200, 60, 3, 1.5, correlation=0)
    order = np.r_[data.truth, np.setdiff1d(range(60), data.truth)]
    assert candidates(data, order, [1, 2, 3, 10, 50], 200)[0].smallest_as_good == 2


@pytest.mark.parametrize("kind", ["classes", "numeric"])
def test_predictions_for_new_samples_are_calibrated(kind):
    data = planted(4300, 10, 3, 0.8) if kind == "classes" else graded(kind, 4300, 10, 3)
    found, split = candidates(data, np.arange(10), [10], 300)
    truth = (data.codes if data.classes else data.y)[split.test]
    predicted = found.shares(0)[:, -1]
    assert np.polyfit(predicted, truth, 1)[0] == pytest.approx(1, abs=0.15)
    assert predicted.mean() == pytest.approx(truth.mean(), abs=0.15 * truth.std())
