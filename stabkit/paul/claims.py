"""The paper's claims, each turned into cases that pass or fail, and one rule for the verdict.

A case is usually one method on one data set. A claim holds if all its cases pass, or three in
four where the paper hedges with "typically" or "tends to". It does not hold if fewer than one in
four pass. Between the two it holds partly.
"""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from stabkit.paul.results import Results
from stabkit.plots.style import label

SIGNIFICANT = 0.05
PAPER_P = 2e-10  # what the paper reports for stumps on Arrhythmia
# Ratios are rounded to the nearest power of ten, since a 1, 2, 5 grid is too coarse for more.
ONE_ORDER, TWO_ORDERS = 10**0.5, 10**1.5
GRID_STEP = 2.5
_STUMPS = ("forest-stumps", "bagging-stumps")

Evidence = tuple[pd.Series, str]  # whether each case passes, and our figures in words


@dataclass(frozen=True)
class Claim:
    section: int
    text: str
    rule: str
    examine: Callable[[Results], Evidence]
    hedged: bool


_CLAIMS: list[Claim] = []


def judge(results: Results) -> pd.DataFrame:
    """One row for each claim: section, claim, rule, ours and verdict."""
    return pd.DataFrame([_judge(claim, results) for claim in _CLAIMS])


def verdict(passed: int, cases: int, hedged: bool) -> str:
    """The rule that this module's docstring states."""
    if cases == 0:
        return "not tested"
    if passed >= (0.75 * cases if hedged else cases):
        return "holds"
    return "partly" if passed >= 0.25 * cases else "does not hold"


def _judge(claim: Claim, results: Results) -> dict[str, object]:
    cases, figures = claim.examine(results)
    passed, total = int(cases.sum()), len(cases)
    return {
        "section": claim.section,
        "claim": claim.text,
        "rule": f"{claim.rule}, in {'three cases of four' if claim.hedged else 'every case'}.",
        "ours": f"{figures}; {passed} of {total} cases pass." if total else "No case in this run.",
        "verdict": verdict(passed, total, claim.hedged),
    }


def _claim(section: int, text: str, rule: str, hedged: bool = True) -> Callable[..., None]:
    return lambda examine: _CLAIMS.append(Claim(section, text, rule, examine, hedged))


def _binary(results: Results) -> pd.DataFrame:
    return results.settling().query("binary")


def _wide(results: Results) -> pd.DataFrame:
    return results.settling().query("binary and wide")


def _tests(results: Results, measure: str) -> pd.DataFrame:
    """The t-tests on two-class sets. `gap` marks those of stumps against trees on Arrhythmia."""
    tests = results.tests[results.tests["measure"] == measure]
    tests = tests[tests["dataset"].isin(_binary(results).index.get_level_values("dataset"))]
    first, second = (tests[side].isin(_STUMPS) for side in ("first", "second"))
    return tests.assign(
        gap=(tests["dataset"] == "arrhythmia") & (first != second),
        stumps_lose=tests["difference"].where(second, -tests["difference"]),
    )


def _spread(values: pd.Series, form: str = ",.0f") -> str:
    low, middle, high = (format(v, form) for v in values.astype(float).quantile([0, 0.5, 1]))
    return low if low == high else f"{low} to {high} (median {middle})"


def _later(table: pd.DataFrame, measure: str, than: str, factor: float) -> Evidence:
    ratios = table[measure] / table[than]
    return ratios >= factor, f"The ratio of trees is {_spread(ratios.round(1), ',.10g')}"


@_claim(
    4,
    "The four methods do not differ significantly in BCR, but for stumps on Arrhythmia.",
    "The corrected t-test of a pair of methods gives p of at least 0.05",
    hedged=False,
)
def _methods_agree(results: Results) -> Evidence:
    tests = _tests(results, "bcr").query("not gap").sort_values("p", kind="stable")
    cases = tests["p"] >= SIGNIFICANT
    if tests.empty:
        return cases, ""
    least = tests.iloc[0]
    pair = " against ".join(label(least[side]).lower() for side in ("first", "second"))
    return cases, f"The least p is {least['p']:.2g}, for {pair} on {label(least['dataset'])}"


@_claim(
    4,
    "On Arrhythmia, stumps have a significantly lower BCR (p < 2e-10).",
    "Stumps lose to full trees; each pair is one case at p < 0.05 and one at p < 2e-10",
    hedged=False,
)
def _stumps_lose(results: Results) -> Evidence:
    tests = _tests(results, "bcr").query("gap")
    loss, p = tests["stumps_lose"], tests["p"]
    cases = pd.concat([(loss > 0) & (p < level) for level in (SIGNIFICANT, PAPER_P)])
    return cases, f"Stumps lose {_spread(loss, '.2f')}, at p of {p.min():.1g} to {p.max():.1g}"


@_claim(4, "BCR typically converges after 10 or 20 trees.", "BCR settles by 20 trees")
def _bcr_settles_early(results: Results) -> Evidence:
    trees = _binary(results).query("largest > 20")["bcr"]
    return trees <= 20, f"It settles at T = {_spread(trees)}"


@_claim(
    4,
    "Accuracy in place of BCR gives the same conclusions.",
    "Accuracy settles within a factor of 2.5 of BCR, and each t-test agrees at p = 0.05",
)
def _accuracy_agrees(results: Results) -> Evidence:
    table = _binary(results)
    close = (table["accuracy"] / table["bcr"]).between(1 / GRID_STEP, GRID_STEP)
    bcr, accuracy = (_tests(results, m)["p"].to_numpy() < SIGNIFICANT for m in ("bcr", "accuracy"))
    cases = pd.Series([*close, *(bcr == accuracy)], dtype=bool)
    return cases, f"Accuracy settles at T = {_spread(table['accuracy'])}"


@_claim(
    4,
    "Class predictions typically need 100 to 200 trees to get stable.",
    "Prediction stability settles at 50 to 500 trees, a step of the grid either way",
)
def _predictions_settle(results: Results) -> Evidence:
    trees = _binary(results).query("largest >= 200")["prediction_stability"]
    return trees.between(50, 500), f"They settle at T = {_spread(trees)}"


@_claim(
    4,
    "Class predictions typically need an order of magnitude more trees than BCR.",
    "The ratio of the two settling points is at least 3.2, so rounds to 10 or more",
)
def _predictions_lag(results: Results) -> Evidence:
    return _later(_binary(results), "prediction_stability", "bcr", ONE_ORDER)


@_claim(
    4,
    "On genomic data, feature selection gets stable only from 1,000 trees.",
    "With more features than samples, and bagged stumps aside, it settles at 1,000 trees or more",
    hedged=False,
)
def _selection_settles_late(results: Results) -> Evidence:
    table = _wide(results).query("largest >= 1000 and method != 'bagging-stumps'")
    trees = table["selection_stability"]
    return trees >= 1000, f"It settles at T = {_spread(trees)}"


@_claim(
    4,
    "On genomic data, selection needs an order of magnitude more trees than predictions.",
    "With more features than samples, the ratio of the two settling points is at least 3.2",
)
def _selection_lags(results: Results) -> Evidence:
    return _later(_wide(results), "selection_stability", "prediction_stability", ONE_ORDER)


@_claim(
    5,
    "Stable selection needs orders of magnitude more trees than BCR.",
    "The ratio of the two settling points is at least 32, so rounds to 100 or more",
)
def _selection_lags_far(results: Results) -> Evidence:
    return _later(_binary(results), "selection_stability", "bcr", TWO_ORDERS)


@_claim(
    4,
    "Even then, selection on genomic data is not perfectly stable.",
    "With more features than samples, the Kuncheva index at the largest T is under 0.95",
    hedged=False,
)
def _selection_stays_imperfect(results: Results) -> Evidence:
    last = results.curves.groupby(["dataset", "method"])["selection_stability"].last()
    index = last.reindex(_wide(results).query("largest >= 1000").index)
    return index < 0.95, f"The index ends at {_spread(index, '.2f')}"


@_claim(
    4,
    "Selection converges earlier on Arrhythmia.",
    "A method settles earlier there than it does on a set with more features than samples",
)
def _arrhythmia_is_earlier(results: Results) -> Evidence:
    tall = _binary(results).query("dataset == 'arrhythmia'")
    pairs = _wide(results).reset_index().merge(tall.reset_index(), on="method", suffixes=("", "_a"))
    there, elsewhere = pairs["selection_stability_a"], pairs["selection_stability"]
    return there < elsewhere, f"T = {_spread(there)}, against {_spread(elsewhere)}"


@_claim(
    4,
    "Selection tends to converge earlier with bagged stumps.",
    "Bagged stumps settle earlier than another method on the same data",
)
def _bagged_stumps_are_earlier(results: Results) -> Evidence:
    table = _binary(results).reset_index()
    stumps = table["method"] == "bagging-stumps"
    pairs = table[~stumps].merge(table[stumps], on="dataset", suffixes=("", "_s"))
    theirs, others = pairs["selection_stability_s"], pairs["selection_stability"]
    return theirs < others, f"T = {_spread(theirs)}, against {_spread(others)}"


@_claim(
    3,
    "The conclusions stay essentially the same for larger s.",
    "At each larger s, selection lags predictions by a factor of 3.2 if and only if it did before",
)
def _larger_lists_agree(results: Results) -> Evidence:
    def lags(table: pd.DataFrame) -> pd.Series:
        return _later(table, "selection_stability", "prediction_stability", ONE_ORDER)[0]

    before = _binary(results)
    larger = sorted(set(results.settled["top"]) - {results.top})
    tables = [results.settling(top).query("binary") for top in larger]
    after = pd.concat(tables) if tables else before.head(0)
    cases = lags(after) == lags(before).reindex(after.index)
    sizes = ", ".join(map(str, larger))
    return cases, f"For s = {sizes} it settles at T = {_spread(after['selection_stability'])}"


@_claim(
    3,
    "A few bagged stumps select fewer than s features, which tends to increase stability.",
    "With fewer stumps than s, the short lists score higher than lists filled up at random",
)
def _short_lists_look_stable(results: Results) -> Evidence:
    kept, filled = results.short_lists["kept_short"], results.short_lists["filled_up"]
    return (
        kept > filled,
        f"Short lists score {kept.median():.2f}, filled ones {filled.median():.2f}",
    )


@_claim(
    3,
    "The main conclusions likely apply to more than two classes.",
    "Predictions settle no earlier than BCR, and selection at least 3.2 times later than either",
)
def _more_classes_agree(results: Results) -> Evidence:
    table = results.settling().query("not binary")
    lags, ratio = _later(table, "selection_stability", "prediction_stability", ONE_ORDER)
    cases = lags & (table["prediction_stability"] >= table["bcr"])
    return cases, f"{ratio}, selection over predictions"
