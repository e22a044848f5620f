"""The rules, on made-up results whose verdicts are plain."""

from itertools import combinations, product

import pandas as pd
import pytest

from stabkit import paul
from stabkit.learners import METHODS
from stabkit.paul import claims
from stabkit.paul.results import Results

FEATURES = {"alon": 2000, "dlbcl": 7129, "arrhythmia": 50, "khan": 2308}


def as_in_the_paper(dataset, top, method, measure):
    if measure == "selection_stability":
        return 5000 // (1 + (dataset == "arrhythmia")) // (1 + 3 * (method == "bagging-stumps"))
    return 100 if measure == "prediction_stability" else 10


def the_opposite(dataset, top, method, measure):
    if measure == "selection_stability":
        later = (dataset == "arrhythmia") + (method == "bagging-stumps")
        return 1000 if top == 50 else 5 + later
    return {"accuracy": 10, "bcr": 1000, "prediction_stability": 10}[measure]


def made_up(point, agree, names=tuple(FEATURES)):
    measures = ("accuracy", *paul.MEASURES)
    settled = [(*k, point(*k)) for k in product(names, (25, 50), METHODS, measures)]
    tests = []
    for name, measure, pair in product(names, measures[:2], combinations(METHODS, 2)):
        gap = name == "arrhythmia" and ("stumps" in pair[0]) != ("stumps" in pair[1])
        differs = gap if agree else measure == "bcr" and not gap
        tests.append((name, measure, *pair, 0.1, 1e-12 if differs else 0.5))
    classes = ["9/9/9" if name == "khan" else "40/22" for name in names]
    shapes = {"samples": 62, "continuous": [FEATURES[name] for name in names], "categorical": 0}
    curves = pd.DataFrame(product(names, METHODS), columns=["dataset", "method"])
    return Results(
        top=25,
        shapes=pd.DataFrame({"dataset": names, **shapes, "classes": classes}),
        curves=curves.assign(trees=10_000, selection_stability=0.7 if agree else 0.99),
        settled=pd.DataFrame(settled, columns=["dataset", "top", "method", "measure", "trees"]),
        tests=pd.DataFrame(
            tests, columns=["dataset", "measure", "first", "second", "difference", "p"]
        ),
        short_lists=pd.DataFrame({"kept_short": [0.5 if agree else 0.0], "filled_up": [0.1]}),
    )


def verdicts(results):
    return claims.judge(results).set_index("claim")["verdict"]


def test_results_like_the_papers_uphold_every_claim():
    assert set(verdicts(made_up(as_in_the_paper, agree=True))) == {"holds"}


def test_opposite_results_uphold_none():
    assert set(verdicts(made_up(the_opposite, agree=False))) == {"does not hold"}


def test_a_claim_about_absent_data_is_not_tested():
    judged = verdicts(made_up(as_in_the_paper, agree=True, names=("alon",)))
    untested = judged[judged == "not tested"].index
    assert len(untested) == 3
    assert untested.str.contains("Arrhythmia|more than two classes").all()


def test_our_figures_stand_beside_the_claim():
    def slow_on_alon(dataset, top, method, measure):
        return 200 if dataset == "alon" else as_in_the_paper(dataset, top, method, measure)

    judged = claims.judge(made_up(slow_on_alon, agree=True))
    (row,) = judged[judged["claim"].str.startswith("BCR typically")].itertuples()
    assert row.ours == "It settles at T = 10 to 200 (median 10); 8 of 12 cases pass."
    assert row.verdict == "partly"


@pytest.mark.parametrize(
    ("passed", "hedged", "expected"),
    [
        (8, False, "holds"),
        (7, False, "partly"),
        (6, True, "holds"),
        (5, True, "partly"),
        (2, True, "partly"),
        (1, True, "does not hold"),
    ],
)
def test_the_verdict_on_eight_cases(passed, hedged, expected):
    assert claims.verdict(passed, 8, hedged) == expected
