"""The paper's claims, each turned into cases that pass or fail, and one rule for the verdict.

A case is usually one method on one data set. A claim holds if all its cases pass, or three in
four where the paper hedges with "typically" or "tends to". It does not hold if fewer than one in
four pass. Between the two it holds partly.

A curve that is still moving at its largest T settles there or at any later T. A case that this
leaves undecided is open, and a verdict is given only if the open cases could not change it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stabkit.plots.style import label

SIGNIFICANT = 0.05
PAPER_P = 2e-10  # what the paper reports for stumps on Arrhythmia
# Ratios are rounded to the nearest power of ten, since a 1, 2, 5 grid is too coarse for more.
ONE_ORDER, TWO_ORDERS = 10**0.5, 10**1.5
GRID_STEP = 2.5  # the widest step of that grid, from 2 to 5
_STUMPS = ("forest-stumps", "bagging-stumps")
_CAVEATS = {  # by the table that a claim is read from
    "t-tests": "The corrected t-test has little power on a few dozen samples.",
    "settled": "A settling point depends on the tolerance, and on the largest T that was grown.",
    "larger-lists": "Only lists of up to 100 features were tried.",
    "curves": "More trees could raise the index further.",
    "few-stumps": "Short lists need Nogueira's measure, which extends Kuncheva's index.",
}

Finding = tuple[pd.Series, str]  # whether each case passes (missing if open), and our figures


@dataclass(frozen=True)
class Results:
    """Everything that the claims are judged on. Each table has a column `dataset`.

    Args:
        top: The list size s.
        shapes: A row for each data set, from `experiment.shape`.
        curves: As `Study.curves`, at that s.
        settled: As `Study.settled`, with a column `top`, for that s and larger ones.
        tests: As `Study.compare`, with a column `measure`, for "bcr" and "accuracy".
        short_lists: The stability of a few bagged stumps' lists, `filled_up` and `kept_short`.
    """

    top: int
    shapes: pd.DataFrame
    curves: pd.DataFrame
    settled: pd.DataFrame
    tests: pd.DataFrame
    short_lists: pd.DataFrame

    def settling(self, top: int | None = None) -> pd.DataFrame:
        """The T at which each measure settles, a row for each data set and method.

        A measure's column is the least that T can be, and the one ending in `_most` the most.
        `wide` marks more features than samples, as in the paper's genomic sets, and `binary` two
        classes. `largest` is the method's largest T.
        """
        rows = self.settled[self.settled["top"] == (top or self.top)]
        rows = rows.assign(most=rows["trees"].where(rows["reached"], np.inf))
        wide = rows.pivot(index=["dataset", "method"], columns="measure")
        shapes = self.shapes.set_index("dataset")
        traits = {
            "wide": shapes["continuous"] + shapes["categorical"] > shapes["samples"],
            "binary": shapes["classes"].str.count("/") == 1,
        }
        largest = self.curves.groupby(["dataset", "method"])["trees"].max().rename("largest")
        table = wide["trees"].join(wide["most"].add_suffix("_most")).join(largest)
        return table.join(pd.DataFrame(traits), on="dataset")


class _Bounds(NamedTuple):
    """For each case, the least and the most that a number of trees, or a ratio of two, can be."""

    least: pd.Series
    most: pd.Series

    def over(self, other: "_Bounds") -> "_Bounds":
        return _Bounds(self.least / other.most, self.most / other.least)

    def between(self, low: float = 0, high: float = np.inf) -> pd.Series:
        inside = (self.least >= low) & (self.most <= high)
        return inside.astype("boolean").where(inside | (self.most < low) | (self.least > high))

    def __str__(self) -> str:
        exact = self.least == self.most
        if exact.all():
            return _spread(self.least.round(1), ",.10g")
        least = self.least[~exact].min()
        others = f"at least {least:,.1f}".removesuffix(".0") if least >= 0.1 else "not yet known"
        if not exact.any():
            return others
        known = sorted({self.least[exact].min(), self.least[exact].max()})
        span = " to ".join(f"{value:,.1f}".removesuffix(".0") for value in known)
        return f"{span} in {exact.sum()} of {len(exact)} (otherwise {others})"


class _Claim(NamedTuple):
    section: int
    text: str
    rule: str
    examine: Callable[[Results], Finding]
    hedged: bool
    evidence: str
    caveat: str


_CLAIMS: list[_Claim] = []


def assess(results: Results) -> pd.DataFrame:
    """A row for each claim, judged on `results`.

    The columns are the paper's section, claim, rule, ours, verdict, caveat, and evidence, which
    names the table behind the verdict.
    """
    return pd.DataFrame([_assess(claim, results) for claim in _CLAIMS])


def verdict(passed: int, cases: int, hedged: bool) -> str:
    """The verdict when `passed` of the `cases` pass. A `hedged` claim needs three in four."""
    if cases == 0:
        return "not tested"
    if passed >= (0.75 * cases if hedged else cases):
        return "holds"
    return "partly" if passed >= 0.25 * cases else "does not hold"


def _assess(claim: _Claim, results: Results) -> dict[str, object]:
    cases, figures = claim.examine(results)
    passed, undecided, total = int(cases.sum()), int(cases.isna().sum()), len(cases)
    worst, best = (verdict(count, total, claim.hedged) for count in (passed, passed + undecided))
    caveat = claim.caveat or _CAVEATS[claim.evidence]
    if undecided:
        effect = "could not change the verdict" if worst == best else "more trees would decide"
        caveat = f"Curves still moving leave {undecided} of {total} cases open, which {effect}."
        caveat += f" {claim.caveat}" if claim.caveat else ""
    return {
        "section": claim.section,
        "claim": claim.text,
        "rule": f"{claim.rule}, in {'three cases of four' if claim.hedged else 'every case'}.",
        "ours": f"{figures}; {passed} of {total} cases pass." if total else "No case in this run.",
        "verdict": worst if worst == best else "cannot tell",
        "caveat": caveat if total else "It needs other data sets or methods, or a larger T.",
        "evidence": claim.evidence,
    }


def _claim(
    section: int,
    text: str,
    rule: str,
    hedged: bool = True,
    evidence: str = "settled",
    caveat: str = "",
) -> Callable[[Callable[[Results], Finding]], None]:
    return lambda how: _CLAIMS.append(_Claim(section, text, rule, how, hedged, evidence, caveat))


def _binary(results: Results) -> pd.DataFrame:
    return results.settling().query("binary")


def _wide(results: Results) -> pd.DataFrame:
    return results.settling().query("binary and wide")


def _trees(table: pd.DataFrame, measure: str = "selection_stability", suffix: str = "") -> _Bounds:
    return _Bounds(
        table[measure + suffix].astype(float), table[f"{measure}_most{suffix}"].astype(float)
    )


def _tests(results: Results, measure: str) -> pd.DataFrame:
    """The t-tests on two-class sets. `gap` marks those of stumps against trees on Arrhythmia."""
    tests = results.tests[results.tests["measure"] == measure]
    tests = tests[tests["dataset"].isin(_binary(results).index.get_level_values("dataset"))]
    first, second = (tests[side].isin(_STUMPS) for side in ("first", "second"))
    return tests.assign(
        gap=(tests["dataset"] == "arrhythmia") & (first != second),
        stumps_lose=tests["difference"].where(second, -tests["difference"]),
    )


def _spread(values: pd.Series, form: str) -> str:
    low, middle, high = (format(v, form) for v in values.astype(float).quantile([0, 0.5, 1]))
    return low if low == high else f"{low} to {high} (median {middle})"


def _later(table: pd.DataFrame, measure: str, than: str, factor: float) -> Finding:
    ratios = _trees(table, measure).over(_trees(table, than))
    return ratios.between(factor), f"The ratio of trees is {ratios}"


def _earlier(pairs: pd.DataFrame) -> Finding:
    """Whether selection settles earlier in the columns that end in `_early` than in the others."""
    early, others = _trees(pairs, suffix="_early"), _trees(pairs)
    return ~early.over(others).between(1), f"T = {early}, against {others}"


@_claim(
    4,
    "The four methods do not differ significantly in BCR, but for stumps on Arrhythmia.",
    "The corrected t-test of a pair of methods gives p of at least 0.05",
    hedged=False,
    evidence="t-tests",
)
def _methods_agree(results: Results) -> Finding:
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
    evidence="t-tests",
    caveat="The paper does not say how it prepared these data, so ours may differ.",
)
def _stumps_lose(results: Results) -> Finding:
    tests = _tests(results, "bcr").query("gap")
    loss, p = tests["stumps_lose"], tests["p"]
    cases = pd.concat([(loss > 0) & (p < level) for level in (SIGNIFICANT, PAPER_P)])
    return cases, f"Stumps lose {_spread(loss, '.2f')}, at p of {p.min():.1g} to {p.max():.1g}"


@_claim(4, "BCR typically converges after 10 or 20 trees.", "BCR settles by 20 trees")
def _bcr_settles_early(results: Results) -> Finding:
    trees = _trees(_binary(results).query("largest > 20"), "bcr")
    return trees.between(high=20), f"It settles at T = {trees}"


@_claim(
    4,
    "Accuracy in place of BCR gives the same conclusions.",
    "Accuracy settles within a factor of 2.5 of BCR, and each t-test agrees at p = 0.05",
)
def _accuracy_agrees(results: Results) -> Finding:
    trees = _trees(_binary(results), "accuracy")
    close = trees.over(_trees(_binary(results), "bcr")).between(1 / GRID_STEP, GRID_STEP)
    bcr, accuracy = (_tests(results, m)["p"].to_numpy() < SIGNIFICANT for m in ("bcr", "accuracy"))
    cases = pd.Series([*close, *(bcr == accuracy)], dtype="boolean")
    return cases, f"Accuracy settles at T = {trees}"


@_claim(
    4,
    "Class predictions typically need 100 to 200 trees to get stable.",
    "Prediction stability settles at 50 to 500 trees, a step of the grid either way",
)
def _predictions_settle(results: Results) -> Finding:
    trees = _trees(_binary(results).query("largest >= 200"), "prediction_stability")
    return trees.between(50, 500), f"They settle at T = {trees}"


@_claim(
    4,
    "Class predictions typically need an order of magnitude more trees than BCR.",
    "The ratio of the two settling points is at least 3.2, so rounds to 10 or more",
)
def _predictions_lag(results: Results) -> Finding:
    return _later(_binary(results), "prediction_stability", "bcr", ONE_ORDER)


@_claim(
    4,
    "On genomic data, feature selection gets stable only from 1,000 trees.",
    "With more features than samples, and bagged stumps aside, it settles at 1,000 trees or more",
    hedged=False,
)
def _selection_settles_late(results: Results) -> Finding:
    trees = _trees(_wide(results).query("largest >= 1000 and method != 'bagging-stumps'"))
    return trees.between(1000), f"It settles at T = {trees}"


@_claim(
    4,
    "On genomic data, selection needs an order of magnitude more trees than predictions.",
    "With more features than samples, the ratio of the two settling points is at least 3.2",
)
def _selection_lags(results: Results) -> Finding:
    return _later(_wide(results), "selection_stability", "prediction_stability", ONE_ORDER)


@_claim(
    5,
    "Stable selection needs orders of magnitude more trees than BCR.",
    "The ratio of the two settling points is at least 32, so rounds to 100 or more",
)
def _selection_lags_far(results: Results) -> Finding:
    return _later(_binary(results), "selection_stability", "bcr", TWO_ORDERS)


@_claim(
    4,
    "Even then, selection on genomic data is not perfectly stable.",
    "With more features than samples, the Kuncheva index at the largest T is under 0.95",
    hedged=False,
    evidence="curves",
)
def _selection_stays_imperfect(results: Results) -> Finding:
    last = results.curves.groupby(["dataset", "method"])["selection_stability"].last()
    index = last.reindex(_wide(results).query("largest >= 1000").index)
    return index < 0.95, f"The index ends at {_spread(index, '.2f')}"


@_claim(
    4,
    "Selection converges earlier on Arrhythmia.",
    "A method settles earlier there than it does on a set with more features than samples",
)
def _arrhythmia_is_earlier(results: Results) -> Finding:
    tall = _binary(results).query("dataset == 'arrhythmia'")
    wide = _wide(results).reset_index()
    return _earlier(wide.merge(tall.reset_index(), on="method", suffixes=("", "_early")))


@_claim(
    4,
    "Selection tends to converge earlier with bagged stumps.",
    "Bagged stumps settle earlier than another method on the same data",
    caveat="Where bagging is stopped at a smaller T, it can seem to settle sooner than it would.",
)
def _bagged_stumps_are_earlier(results: Results) -> Finding:
    table = _binary(results).reset_index()
    stumps = table["method"] == "bagging-stumps"
    return _earlier(table[~stumps].merge(table[stumps], on="dataset", suffixes=("", "_early")))


@_claim(
    3,
    "The conclusions stay essentially the same for larger s.",
    "At each larger s, selection lags predictions by a factor of 3.2 if and only if it did before",
    evidence="larger-lists",
)
def _larger_lists_agree(results: Results) -> Finding:
    def lags(table: pd.DataFrame) -> pd.Series:
        return _later(table, "selection_stability", "prediction_stability", ONE_ORDER)[0]

    before = _binary(results)
    larger = sorted(set(results.settled["top"]) - {results.top})
    tables = [results.settling(top).query("binary") for top in larger]
    after = pd.concat(tables) if tables else before.head(0)
    cases = lags(after) == lags(before).reindex(after.index)
    sizes = ", ".join(map(str, larger))
    return cases, f"For s = {sizes} it settles at T = {_trees(after)}"


@_claim(
    3,
    "A few bagged stumps select fewer than s features, which tends to increase stability.",
    "With fewer stumps than s, the short lists score higher than lists filled up at random",
    evidence="few-stumps",
)
def _short_lists_look_stable(results: Results) -> Finding:
    kept, filled = results.short_lists["kept_short"], results.short_lists["filled_up"]
    return (
        kept > filled,
        f"Short lists score {kept.median():.2f}, filled ones {filled.median():.2f}",
    )


@_claim(
    3,
    "The main conclusions likely apply to more than two classes.",
    "Predictions settle no earlier than BCR, and selection at least 3.2 times later than either",
    caveat="The paper did not test this, and our catalog has one such data set, Khan's.",
)
def _more_classes_agree(results: Results) -> Finding:
    table = results.settling().query("not binary")
    lags, ratio = _later(table, "selection_stability", "prediction_stability", ONE_ORDER)
    cases = lags & _later(table, "prediction_stability", "bcr", 1)[0]
    return cases, f"{ratio}, selection over predictions"
