"""The paper's claims, and the rules that judge them.

A rule is made of comparisons on the validation rows, each repeated with several seeds. A
comparison holds, or fails, if four seeds in five agree and the 95% interval of the mean paired
difference agrees too. A claim holds if all its comparisons do, and does not hold if any fails.
Otherwise we cannot tell.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from stabkit._base.words import counted
from stabkit.metrics import Z95

PAPER = "Johnson (2009)"
MARGIN = 1.0  # points of BER that still count as "no worse"; the paper's closest models differ less
LEAST_SEEDS, LEAST_SHARE = 4, 0.8  # four seeds of five

RULES = {
    "lead": (
        "On the same features, the Bayesian network leads the other four models.",
        "Its mean BER over the five data sets, on SEL and RED, is below that of each of the four.",
    ),
    "red": (
        "Only boosted networks gain from RED.",
        "Their mean BER is lower on RED than on SEL, and none of the other four gains more than "
        f"{MARGIN:g} point.",
    ),
    "forest": (
        "Random forests rival boosted trees, untuned.",
        f"Their mean BER on SEL and RED is at most {MARGIN:g} point above that of boosted trees.",
    ),
    "speed": (
        "Random forests are the fastest to fit.",
        "On Arcene's SEL they take less CPU time than each other model of the paper's Table 2.",
    ),
    "small": (
        "Bagging smaller one-layer networks often does better than bagging 20-8 networks.",
        "Their mean BER on SEL and RED is lower.",
    ),
    "depth": (
        "Madelon needs deep trees.",
        "Over SEL and RED, the deepest boosted trees have a lower BER than the shallowest.",
    ),
    "deeper": (
        "Madelon's error keeps falling with depth.",
        "Over SEL and RED, the deepest trees have a lower BER than those nearest half as deep.",
    ),
    "rounds": (
        "Boosted networks do not overfit as rounds are added.",
        f"Over the panels of the paper's Figure 3, the last round's BER is at most {MARGIN:g} "
        "point above that after a fifth of the rounds.",
    ),
    "logistic": (
        "Bayesian logistic regression beats L1 logistic regression.",
        "On Arcene's SEL, and on Dexter's, its BER is below that of the L1 penalty that "
        "cross-validation on the training rows picks.",
    ),
}


class Comparison(NamedTuple):
    """What one set of fits gains over another: the mean, its 95% interval, and each seed's."""

    gain: float
    low: float
    high: float
    by_seed: tuple[float, ...]
    margin: float = 0.0  # a loss this large still counts as holding

    @property
    def wins(self) -> int:
        return sum(gain > 0 for gain in self.by_seed)

    @property
    def verdict(self) -> str:
        gains = np.array(self.by_seed) + self.margin
        needed = max(LEAST_SEEDS, LEAST_SHARE * len(gains))
        if (gains > 0).sum() >= needed and self.low + self.margin > 0:
            return "holds"
        if (gains < 0).sum() >= needed and self.high + self.margin < 0:
            return "does not hold"
        return "cannot tell"

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.gain:+.1f}"
        return f"{self.gain:+.1f} ({self.low:+.1f} to {self.high:+.1f})"


def compare(fits: pd.DataFrame, rivals: pd.DataFrame, margin: float = 0.0) -> Comparison | None:
    """The points of mean BER by which `fits` beat `rivals`, or None if either is empty.

    Args:
        fits, rivals: Tables from `Bench.evaluate`, with the same data sets, scored rows and seeds.
        margin: The loss, in points, that still counts as holding.

    The interval is for the chance of which rows were scored. Each row's errors are averaged over
    seeds and feature sets first, so that a row counts once however many fits have scored it.
    """
    if fits.empty or rivals.empty:
        return None
    gains, variance, datasets = [], 0.0, fits.groupby("dataset")
    for dataset, ours in datasets:
        positive = ours["positive"].iloc[0]
        saved = _wrong(rivals[rivals["dataset"] == dataset]) - _wrong(ours)
        classes = saved.loc[:, positive], saved.loc[:, ~positive]
        gains.append(sum(50 * rows.mean(axis=1) for rows in classes))
        variance += sum((50 * rows.mean()).var() / rows.shape[1] for rows in classes)
    by_seed = pd.concat(gains, axis=1).mean(axis=1)
    gain, reach = by_seed.mean(), Z95 * np.sqrt(variance) / len(datasets)
    return Comparison(gain, gain - reach, gain + reach, tuple(by_seed), margin)


def _wrong(fits: pd.DataFrame) -> pd.DataFrame:
    """(seeds, rows) the share of a seed's fits that misclassify each row."""
    wrong = (np.stack(fits["decisions"]) > 0) != np.stack(fits["positive"])
    return pd.DataFrame(wrong).groupby(fits["seed"].to_numpy()).mean()


def faster(fits: pd.DataFrame, rivals: pd.DataFrame) -> Comparison | None:
    """The CPU seconds that `fits` save over `rivals`. No scored row adds noise to a time."""
    if fits.empty or rivals.empty:
        return None
    saved = rivals.groupby("seed")["seconds"].sum() - fits.groupby("seed")["seconds"].sum()
    return Comparison(saved.mean(), saved.mean(), saved.mean(), tuple(saved))


def judge(
    claim: str, parts: Mapping[str, Comparison | None], evidence: str = "", caveat: str = ""
) -> dict[str, object]:
    """One row of a table of claims.

    Args:
        claim: A key of `RULES`.
        parts: The rule's comparisons, by the words that introduce each. With one that is None, or
            none at all, the claim is not tested.
        evidence: The name of the table or figure behind the verdict.
        caveat: What else a reader of the verdict should know.
    """
    text, rule = RULES[claim]
    row: dict[str, object] = {"claim": text, "rule": rule, "evidence": evidence}
    made = {name: part for name, part in parts.items() if part}
    if not made or len(made) < len(parts):
        ours = "Needs the challenge's data, and these models and feature sets."
        return row | {"ours": ours, "verdict": "not tested", "caveat": "", "seeds": 0}
    verdicts, seeds = {p.verdict for p in made.values()}, min(len(p.by_seed) for p in made.values())
    verdict = next(v for v in ("does not hold", "cannot tell", "holds") if v in verdicts)
    unit = "CPU seconds saved" if claim == "speed" else "Points of BER gained, with 95% intervals"
    ours = "; ".join(
        f"{name} {part}, ahead with {part.wins} of {counted(seeds, 'seed')}"
        for name, part in made.items()
    )
    basis = f"It rests on {counted(seeds, 'seed')}"
    basis += "." if seeds >= LEAST_SEEDS else f", and a verdict takes {LEAST_SEEDS}."
    caveat = f"{basis} {caveat}".strip()
    return row | {"ours": f"{unit}: {ours}.", "verdict": verdict, "caveat": caveat, "seeds": seeds}
