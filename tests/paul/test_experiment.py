import warnings

import numpy as np
import pandas as pd
import pytest

import stabkit
from stabkit import StabkitError, paul
from stabkit.catalog.synthetic import planted
from stabkit.paul import experiment, figures, tables
from stabkit.plots import style
from stabkit.study import choose_top


def test_only_bagging_stops_early():
    sizes = experiment.sizes("forest,bagging-stumps", "100,10", most_bagged=50)
    assert sizes == {"forest": [10, 100], "bagging-stumps": [10]}


def test_the_default_list_size_fits_the_data_but_a_given_one_is_checked():
    assert [choose_top(None, p) for p in (2000, 30, 3)] == [25, 25, 1]
    with pytest.raises(StabkitError, match="p = 20"):
        choose_top(25, 20)


@pytest.mark.parametrize("name", paul.DATASETS)
def test_table_1_has_the_papers_shapes(real_data, name):
    data = real_data(name)
    fewer = data.take(columns=range(data.n_features - 1))
    assert [tables.shape(each)["as_in_paper"] for each in (data, fewer)] == [True, False]


def test_medians_keep_methods_apart_and_a_moving_curve_is_never_called_settled():
    rows = [
        *(("forest", "bcr", trees, True) for trees in (50, 10, 100, 20)),
        *(("forest", "list", trees, trees < 2000) for trees in (2000, 500, 2000, 2000)),
        *(("bagging", "bcr", 1, True) for _ in range(4)),
    ]
    settled = pd.DataFrame(rows, columns=["method", "measure", "trees", "reached"])
    medians = tables.medians(settled.assign(dataset=list("abcd") * 3))
    words = {"bcr": "settles at 50 trees", "list": "is still moving at 2,000 trees"}
    assert tables.in_words(medians) == words
    forest = tables.settling_points(medians).iloc[0].tolist()
    assert forest == ["Random forest", "50", "≥\N{NO-BREAK SPACE}2,000"]


def test_a_list_that_has_not_begun_to_rise_has_not_settled():
    study = stabkit.run(planted(true=0), trees=[1, 2, 5], splits=10)
    flat, judged = (table.iloc[-1] for table in (study.settled(25), tables.settled(study, 25)))
    assert (flat.measure, flat.trees, flat.reached) == ("selection_stability", 1, True)
    assert (judged.trees, judged.reached) == (5, False)


def test_scoring_out_of_bag_removes_the_liking_for_many_values():
    scores = 0
    for seed in range(20):
        data, kinds = experiment.many_valued(seed)
        table = stabkit.run(data, trees=200, splits=2, importance="expected,expected-oob").features(
            1
        )
        scores += table.groupby([kinds[table["column"]], "importance"])["score"].mean().unstack()
    noise = scores / scores.loc["binary signal"]
    assert abs(noise.at["continuous noise", "expected-oob"]) < 0.15
    assert noise.at["ID-like noise", "expected-oob"] < 0.5
    assert (noise.loc[["continuous noise", "ID-like noise"], "expected"] > 1).all()


def test_expected_credit_finds_true_features_with_fewer_trees():
    data, names = planted(), ["permutation", "gini", "expected", "expected-oob"]
    study = stabkit.run(data, trees=20, splits=4, importance=names)
    found = [np.isin(study.selections(20, "forest", name), data.truth).mean() for name in names]
    assert min(found[2:]) > max(found[:2]) + 0.3


def test_the_figure_gives_symbols_in_any_script_without_a_warning():
    data = planted(samples=20, features=3, true=3, shift=3).replace(symbols=["基因", "جين", "जीन"])
    features = stabkit.run(data, trees=20, splits=2).features(2)
    with warnings.catch_warnings(action="error"):
        figure = figures.frequencies(features, ["forest"])
        style.render(figure, "png")
        svg = style.render(figure, "svg").decode()
    assert "{symbol} ({feature})".format(**features.iloc[0]) in svg
