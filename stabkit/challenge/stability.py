"""Johnson's models and selectors in the resampling loop of the first study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stabkit.challenge.bench import Bench, Trial
from stabkit.challenge.folds import Fold
from stabkit.challenge.presets import FEATURES
from stabkit.dataset import Dataset
from stabkit.learners import Fit, Learner, Split
from stabkit.protocol import run
from stabkit.study import Study

_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


class _Model(Learner):
    """A model on features that it selects from each split's training rows."""

    def __init__(self, bench: Bench, features: str, model: str) -> None:
        self._bench, self._features, self._model = bench, features, model
        if model != "l1-logistic":  # a path is no ensemble, and has one size
            members = int(bench.fit(Trial(model, features, bench.holdout)).sizes[-1])
            self.sizes = (*(size for size in _SIZES if size < members), members)

    def fit(self, data: Dataset, split: Split) -> Fit:
        fit = self._bench.fit(Trial(self._model, self._features, Fold(split.train, split.test)))
        decisions = np.vstack([fit.staged[np.isin(fit.sizes, self.sizes[:-1])], fit.decisions])
        return Fit((decisions > 0).astype(int), None)


class _Selector(Learner):
    """A selector alone: it scores the features and predicts nothing."""

    def __init__(self, bench: Bench, features: str) -> None:
        self._bench, self._features = bench, features
        self.importances = (features,)

    def fit(self, data: Dataset, split: Split) -> Fit:
        selection = self._bench.select(self._features, Fold(split.train, split.test))
        return Fit(None, selection.scores[None, None])


class _Coin(Learner):
    """Predicts at random. With few splits most rows are tested once, so even this looks stable."""

    sizes = tuple(range(1, 101))  # each is a fresh set of flips, so that their mean is steady

    def fit(self, data: Dataset, split: Split) -> Fit:
        shape = len(self.sizes), len(split.test)
        return Fit(np.random.default_rng(split.seed).integers(2, size=shape), None)


def prediction_stability(
    bench: Bench, features: str, models: Sequence[str], splits: int
) -> pd.DataFrame:
    """BER and prediction stability against the number of trees, networks or posterior draws.

    `coin` is the mean prediction stability of coin flips on the same splits.
    """
    learners: dict[str, Learner] = {model: _Model(bench, features, model) for model in models}
    curves = _run(bench, learners | {"coin": _Coin()}, splits).curves(s=1)
    flips = curves["method"] == "coin"
    curves = curves[~flips].assign(coin=curves["prediction_stability"][flips].mean())
    curves = curves.rename(columns={"method": "model", "trees": "members"})
    curves = curves.assign(dataset=bench.name, features=features, ber=100 * (1 - curves["bcr"]))
    stability = [f"prediction_stability{end}" for end in ("", "_low", "_high")]
    return curves[["dataset", "features", "model", "members", "ber", *stability, "coin"]]


def selection_stability(bench: Bench, features: Sequence[str], splits: int) -> pd.DataFrame:
    """Kuncheva's index of each selector, at the sizes of SEL and of RED."""
    selectors = dict.fromkeys(name.removesuffix("-small") for name in FEATURES if name in features)
    study = _run(bench, {name: _Selector(bench, name) for name in selectors}, splits)
    tables = [study.curves(s=size).assign(size=size) for size in dict.fromkeys(bench.sizes)]
    table = pd.concat(tables, ignore_index=True).assign(dataset=bench.name)
    # RED only reorders SEL, so at SEL's size it is SEL.
    table = table[(table["method"] != "red") | (table["size"] == bench.size("red"))]
    index = {f"selection_stability{end}": f"kuncheva{end}" for end in ("", "_low", "_high")}
    table = table.rename(columns={"method": "features"} | index)
    return table[["dataset", "features", "size", *index.values()]]


def _run(bench: Bench, learners: dict[str, Learner], splits: int) -> Study:
    """One job, since CPU time is counted by the process. The bench does the caching."""
    return run(
        bench.data,
        learners,
        splits=splits,
        seed=bench.seed,
        keep=bench.size("sel"),
        stratify=True,
        group=bench.group,
        jobs=1,
    )
