import pandas as pd
import pytest

import stabkit
from stabkit import StabkitError, paul
from stabkit.catalog import synthetic
from stabkit.learners import METHODS
from stabkit.paul import claims, experiment, results, wording
from stabkit.study import choose_top


def gathered(data, methods=METHODS, top=5):
    sizes = experiment.sizes(methods, "2,4,8", most_bagged=4)
    study = stabkit.run(data, list(sizes), sizes, splits=3)
    return results.gather([data], {data.name: study}, top)


def test_only_bagging_stops_early():
    sizes = experiment.sizes("forest,bagging-stumps", "100,10", most_bagged=50)
    assert sizes == {"forest": [10, 100], "bagging-stumps": [10]}


def test_the_default_list_size_fits_the_data_but_a_given_one_is_checked():
    assert [choose_top(None, p) for p in (2000, 30, 3)] == [25, 25, 1]
    with pytest.raises(StabkitError, match="p = 20"):
        choose_top(25, 20)


def test_methods_are_compared_at_the_largest_size_that_all_have():
    found = gathered(synthetic.planted(samples=30, features=60))
    assert set(found.tests["trees"]) == {4}
    assert len(found.tests) == 2 * 6
    assert set(found.settled["top"]) == {5, 10, 25}
    assert found.short_lists["chosen"].between(1, found.short_lists["trees"]).all()


def test_a_single_method_leaves_the_comparisons_untested():
    found = gathered(synthetic.planted(samples=30, features=10, true=2), methods="forest")
    judged = claims.judge(found)
    assert set(judged[judged["claim"].str.contains("stumps|larger s")]["verdict"]) == {"not tested"}


@pytest.mark.parametrize("name", paul.DATASETS)
def test_table_1_has_the_papers_shapes(real_data, name):
    data = real_data(name)
    fewer = data.take(columns=range(data.n_features - 1))
    agree = [gathered(d, "forest").shapes["as_in_paper"].item() for d in (data, fewer)]
    assert agree == [True, False]


def test_a_curve_that_is_still_moving_is_shown_as_a_bound():
    settled = pd.DataFrame(
        {"method": "forest", "measure": ["a", "b"], "trees": [20, 2000], "reached": [True, False]}
    )
    row = wording.settling_points(settled).iloc[0].tolist()
    assert row == ["Random forest", "20", "≥\N{NO-BREAK SPACE}2,000"]
