import pandas as pd
import pytest

from stabkit.challenge import claims, paper, tables, wording

TIMES = pd.DataFrame(paper.SECONDS.items(), columns=["model", "seconds"])


@pytest.fixture
def printed():
    """The paper's own errors, as if they were ours."""
    table = paper.errors()
    ber = table["paper_ber"]
    return table.assign(ber=ber, ber_low=ber - 1, ber_high=ber + 1, auc=1 - ber / 100)


def verdict(judged):
    return judged["verdict"].item()


def worsened(errors, model, features):
    hit = (errors["model"] == model) & errors["features"].isin(features)
    return errors.assign(ber=errors["ber"] + 30 * hit)


def test_the_papers_mean_ranks_are_those_that_hastie_et_al_print(printed):
    ranks = tables.mean_ranks(printed).set_index(["features", "model"])["paper_rank"]
    assert ranks["sel", "bayes-net"] == pytest.approx(1.5)
    assert ranks["red"].tolist() == pytest.approx([1.6, 4.0, 2.2, 4.0, 3.2])


@pytest.mark.parametrize(
    ("features", "expected"),
    [([], "holds"), (["red"], "partly"), (["sel", "red"], "does not hold")],
)
def test_the_lead_is_judged_on_each_feature_set(printed, features, expected):
    errors = worsened(printed, "bayes-net", features)
    assert verdict(claims.bayesian_network_leads(errors)) == expected


def test_a_gain_from_red_must_be_the_boosted_networks_alone(printed):
    level = printed.assign(ber=10.0)
    assert verdict(claims.only_boosted_nets_gain(level)) == "does not hold"
    slight = level.assign(ber=10 + 0.1 * (level["features"] == "sel"))
    assert verdict(claims.only_boosted_nets_gain(slight)) == "does not hold"
    gaining = worsened(level, "boosted-nets", ["sel"])
    assert verdict(claims.only_boosted_nets_gain(gaining)) == "holds"
    assert verdict(claims.only_boosted_nets_gain(worsened(gaining, "forest", ["sel"]))) == "partly"


def test_forests_must_be_both_as_good_and_fastest(printed):
    assert verdict(claims.forests_rival_boosting(printed, TIMES)) == "holds"
    slow = TIMES.assign(seconds=1 / TIMES["seconds"])
    assert verdict(claims.forests_rival_boosting(printed, slow)) == "partly"
    poor = worsened(printed, "forest", ["sel"])
    assert verdict(claims.forests_rival_boosting(poor, slow)) == "does not hold"


@pytest.mark.parametrize(("change", "expected"), [(-1, "holds"), (1, "does not hold")])
def test_small_networks_are_compared_case_by_case(printed, change, expected):
    large = printed[printed["model"] == "bagged-nets"]
    small = large.assign(model="bagged-small-nets", ber=large["ber"] + change)
    assert verdict(claims.smaller_bagged_nets_win(pd.concat([large, small]))) == expected


@pytest.mark.parametrize(
    ("deepest", "expected"), [(20, "holds"), (29, "partly"), (39, "does not hold")]
)
def test_depth_must_gain_more_than_the_noise(deepest, expected):
    rows = pd.DataFrame({"depth": [1, 3, 7], "ber": [40, 30, deepest], "sd": 2.0, "folds": 5})
    rows = rows.assign(dataset="madelon", features="sel", trees=100)
    assert verdict(claims.madelon_needs_depth(rows)) == expected


@pytest.mark.parametrize(("last", "expected"), [(20.5, "holds"), (25, "does not hold")])
def test_a_rise_with_rounds_is_overfitting(last, expected):
    rows = pd.DataFrame({"rounds": [1, 1, 2, 2], "ber": [19, 21, last - 1, last + 1]})
    rows = rows.assign(dataset="arcene", features="sel", iterations=50)
    assert verdict(claims.boosted_nets_do_not_overfit(rows)) == expected


def test_bayesian_regression_must_beat_the_whole_path():
    path = pd.DataFrame({"dataset": ["arcene", "arcene", "dexter"], "ber": [30, 20, 8]})
    rival = pd.DataFrame(
        {"dataset": ["arcene", "dexter"], "model": "bayes-logistic", "ber": [25, 5]}
    )
    assert verdict(claims.bayesian_logistic_wins(path, rival)) == "partly"


def test_other_data_test_no_claim(printed):
    mine = printed[printed["dataset"] == "arcene"].assign(dataset="mine")
    assert verdict(claims.bayesian_network_leads(mine)) == "not tested"


def test_the_answer_follows_the_larger_gap(printed):
    hit = (printed["dataset"] == "dorothea") & (printed["features"] == "red")
    answer = wording.what_matters(tables.effects(printed.assign(ber=printed["ber"] + 9 * hit)))
    assert "model moves the error most on Arcene, Dexter and Madelon" in answer
    assert "features moves the error most on Dorothea;" in answer
    assert "on Gisette neither" in answer
