"""One data set under test. Every table and figure asks it for selections and fits."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from stabkit import options
from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit._base.words import listing
from stabkit.challenge import folds, paper
from stabkit.challenge.folds import Fold
from stabkit.challenge.inputs import with_indicators
from stabkit.challenge.models.bagged_nets import BaggedNetsClassifier
from stabkit.challenge.models.base import TwoClassModel
from stabkit.challenge.models.bayesian import BayesianNetClassifier
from stabkit.challenge.models.trees import BalancedForestClassifier
from stabkit.challenge.presets import FEATURES, SMALL_FEATURES, Preset, usual_sizes
from stabkit.challenge.selectors import ForestSelector, ScreenSelector, top_columns
from stabkit.challenge.store import Arrays, Store
from stabkit.dataset import Dataset
from stabkit.forest import KERNEL_VERSION

_BYTES_A_CELL = 32  # the selected columns, and the copies made in scaling them


class Trial(NamedTuple):
    """A model on a feature set. A `leaky` one lets the selection see the test rows."""

    model: str
    features: str
    fold: Fold
    leaky: bool = False
    settings: Mapping[str, Any] = {}  # in place of the preset's


class Selection(NamedTuple):
    columns: np.ndarray
    scores: np.ndarray  # of all features
    seconds: float


@dataclass(frozen=True)
class Fit:
    """What a trial leaves behind. A decision above 0 is for the second class."""

    decisions: np.ndarray  # (test rows,)
    sizes: np.ndarray
    staged: np.ndarray  # (sizes, test rows)
    seconds: float  # of this process's CPU time, with any compiling that JAX did
    details: Arrays


class Bench:
    """A two-class data set, its validation rows and its settings.

    `sizes` are those of SEL and RED. `group` names a column of the sheet, such as the patient,
    whose rows stay on one side of every split. `jobs` processes fit models at once.
    """

    def __init__(
        self,
        data: Dataset,
        *,
        effort: str = "standard",
        sizes: Any = None,
        group: str | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cache: bool = True,
    ) -> None:
        if len(data.classes) != 2:
            raise StabkitError(
                f"the challenge compares two classes, and {data.name} has {len(data.classes)} "
                f"({listing(data.classes)}); choose two with --classes"
            )
        self.source, self.name, self.group = data, data.name, group or None
        self.data = with_indicators(data.set_aside(self.group)).without_constants()
        known = data.name in paper.SIZES and "part" in data.sheet
        self.preset = Preset(data.name if known else None, effort)
        self.sizes = self._checked_sizes(sizes)
        limits.require_memory(
            _BYTES_A_CELL * data.n_samples * self.sizes[0], "a dense copy of SEL", "lower --sizes"
        )
        self.seed = options.whole_number("seed", seed, least=0, most=2**32 - 1)
        self.jobs = options.whole_number("jobs", 1 if jobs is None else jobs)
        self.store = Store(options.flag("cache", cache))
        self.holdout = folds.holdout(self.data, self.group, self.seed)

    def like(self, data: Dataset) -> "Bench":
        """A bench with the same settings for other data."""
        return Bench(
            data,
            effort=self.preset.effort,
            sizes=self.sizes,
            group=self.group,
            seed=self.seed,
            jobs=self.jobs,
            cache=self.store.disk is not None,
        )

    def size(self, features: str) -> int:
        """How many features a set holds."""
        return self.sizes[options.choice("feature set", features, FEATURES) in SMALL_FEATURES]

    def folds(self, count: int) -> list[Fold]:
        """Folds of all labelled rows."""
        return folds.cross_folds(self.data, self.holdout.rows, count, self.group, self.seed)

    def training_folds(self, count: int, repeats: int) -> list[Fold]:
        """Folds of the rows that validation trains on, dealt afresh `repeats` times."""
        rows, seeds = self.holdout.train, [(self.seed + r) % 2**32 for r in range(repeats)]
        return [f for s in seeds for f in folds.cross_folds(self.data, rows, count, self.group, s)]

    def positive(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of `rows` is of the second class."""
        return self.data.codes[rows] == 1

    def select(self, features: str, fold: Fold) -> Selection:
        """A feature set, as its scikit-learn selector would choose it from the training rows."""
        if features == "red":  # from the fit that the Bayesian network on SEL needs anyway
            screened = self.select("sel", fold)
            network = self.fit(Trial("bayes-net", "sel", fold))
            scores, seconds = np.zeros(self.data.n_features), screened.seconds + network.seconds
            scores[screened.columns] = network.details["relevance"]
        else:
            scores, seconds = self._scores(features, fold.train)
        return Selection(top_columns(scores, self.size(features), self.seed), scores, seconds)

    def fit(self, trial: Trial) -> Fit:
        """Select, fit and predict, unless that has been done before."""
        fold = trial.fold
        seen = Fold(fold.rows, fold.rows) if trial.leaky else fold
        columns = self.select(trial.features, seen).columns
        model = self.preset.model(trial.model, trial.features, self.seed)
        model.set_params(**trial.settings)
        kernel = KERNEL_VERSION if trial.model == "forest" else None
        diagnose = np.array_equal(fold.test, self.holdout.test)

        def compute() -> Arrays:
            X = self.data.X[:, columns]
            seconds = _timed_fit(model, X[fold.train], self.positive(fold.train))
            return _outcome(model, X[fold.test], diagnose) | {"seconds": np.array(seconds)}

        key = (self.data.fingerprint, *fold, columns, _settings(model), kernel, diagnose)
        details = dict(self.store.remember(key, compute))
        decisions, sizes, staged = (details.pop(name) for name in ("decisions", "sizes", "staged"))
        return Fit(decisions, sizes, staged, float(details.pop("seconds")), details)

    def fit_all(self, trials: Sequence[Trial]) -> list[Fit]:
        """The fit of each trial, with a progress bar on a terminal."""
        progress = tqdm(desc=self.name, total=len(trials), unit="fit", disable=None, leave=False)
        with progress:
            if self.jobs > 1:
                self._fit_in_workers(trials, progress)
            else:
                for trial in trials:
                    self.fit(trial)
                    progress.update()
        return [self.fit(trial) for trial in trials]  # each is in memory now

    def _fit_in_workers(self, trials: Sequence[Trial], progress: tqdm) -> None:
        """Trials that share a selection go to one worker, so that it is made once."""
        batches: dict[Any, list[Trial]] = {}
        for trial in trials:
            rows = None if trial.leaky else trial.fold.test.tobytes()
            batches.setdefault((rows, trial.features.startswith("forest")), []).append(trial)
        workers = Parallel(min(self.jobs, len(batches)), return_as="generator")
        learnt = workers(delayed(_fit_batch)(self, batch) for batch in batches.values())
        memory: dict[str, Arrays] = {}
        for batch, results in zip(batches.values(), learnt, strict=True):
            memory |= results
            progress.update(len(batch))
        self.store.memory |= memory

    def _scores(self, features: str, rows: np.ndarray) -> tuple[np.ndarray, float]:
        selector, kernel = ScreenSelector(), None
        if features != "sel":
            trees = self.preset.most.selection_trees
            selector = ForestSelector(n_estimators=trees, random_state=self.seed)
            kernel = KERNEL_VERSION

        def compute() -> Arrays:
            seconds = _timed_fit(selector, self.data.X[rows], self.positive(rows))
            return {"scores": selector.scores_, "seconds": np.array(seconds)}

        key = (self.data.fingerprint, rows, _settings(selector), kernel)
        found = self.store.remember(key, compute)
        return found["scores"], float(found["seconds"])

    def _checked_sizes(self, sizes: Any) -> tuple[int, int]:
        most = self.data.n_features
        if not (given := options.items(sizes)):
            sel, red = paper.SIZES.get(self.preset.dataset or "", usual_sizes(most))
            return min(sel, most), min(red, most)
        if len(given) != 2:
            raise StabkitError(f"sizes are SEL's and then RED's, such as 300,100, not {sizes!r}")
        sel = options.whole_number("the size of SEL", given[0], most=most)
        return sel, options.whole_number("the size of RED", given[1], most=sel)


def _stages(size: int) -> np.ndarray:
    """The sizes at which a fit's decisions are kept: all to 100, then round ones, then its own."""
    round_ones = np.outer(10 ** np.arange(1, 6), [15, 20, 30, 50, 70, 100]).ravel()
    sizes = np.concatenate([np.arange(1, 101), round_ones])
    return np.append(sizes[sizes < size], size)


def _fit_batch(bench: Bench, trials: list[Trial]) -> dict[str, Arrays]:
    for trial in trials:
        bench.fit(trial)
    return bench.store.memory


def _settings(estimator: Any) -> tuple[str, list[tuple[str, Any]]]:
    return type(estimator).__name__, sorted(estimator.get_params().items())


def _timed_fit(estimator: Any, X: Any, positive: np.ndarray) -> float:
    if isinstance(estimator, BalancedForestClassifier):
        BalancedForestClassifier(1).fit(X, positive)  # compiles the kernel, once per installation
    with threadpool_limits(1):  # so that sums add up in one order on any number of cores
        start = time.process_time()
        estimator.fit(X, positive)
        return time.process_time() - start


def _outcome(model: TwoClassModel, X: Any, diagnose: bool) -> Arrays:
    sizes = _stages(model.size_)
    found: dict[str, Any] = {
        "decisions": model.decision_function(X),
        "sizes": sizes,
        "staged": model.staged_decisions(X, sizes.tolist()).astype(np.float32),
    }
    if isinstance(model, BayesianNetClassifier):
        found |= {"relevance": model.relevance_} | (model.diagnostics(X) if diagnose else {})
    if isinstance(model, BaggedNetsClassifier):
        found |= {"epochs": model.epochs_, "epochs_run": max(model.oob_curve_)}
    return {name: np.asarray(value) for name, value in found.items()}
