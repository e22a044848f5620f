import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from stabkit import ForestRegressor, StabkitError, SurvivalForest, metrics
from stabkit.catalog.synthetic import graded


@parametrize_with_checks([ForestRegressor(10)])
def test_scikit_learn_accepts_the_regressor(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "forest", "least"),
    [("numeric", ForestRegressor, 0.3), ("survival", SurvivalForest, 0.62)],
)
def test_it_predicts_new_samples_and_ranks_the_true_features_first(kind, forest, least):
    data = graded(kind, 200, 30, 4)
    assert cross_val_score(forest(100, random_state=0), data.X, data.y, cv=3).mean() > least
    importances = forest(200, random_state=0).fit(data.X, data.y).feature_importances_
    assert set(importances.argsort()[-3:]) <= set(data.truth)


def test_the_survival_forest_predicts_risk_and_needs_events():
    data, new = (graded("survival", 150, 30, 4, seed) for seed in (0, 1))
    forest = SurvivalForest(100, random_state=0).fit(data.X, data.y)
    concordance = metrics.concordance(new.y["time"], new.y["event"], forest.predict(new.X))
    assert forest.score(new.X, new.y) == concordance > 0.6
    with pytest.raises((StabkitError, ValueError), match="structured array"):
        forest.fit(data.X, np.arange(150.0))
