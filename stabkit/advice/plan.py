"""The checked settings of `advise`, and how much work each of its parts gets."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from stabkit import options
from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit.advice import samples
from stabkit.engine import looks_between
from stabkit.protocol import Protocol
from stabkit.signature.rivals import MODEL_TREES, RANKING_TREES
from stabkit.signature.thresholds import Use
from stabkit.study import choose_top, tolerances


class _Budget(NamedTuple):
    """Work that shrinks as a study grows: `total` divided by its size, within two bounds."""

    least: int
    most: int
    total: int

    def for_size(self, size: int) -> int:
        return min(self.most, max(self.least, self.total // size))


class _Effort(NamedTuple):
    """What one kind of tree gets, by the number of samples. A large study's splits differ less."""

    pilot_trees: _Budget  # by the matrix's cells
    least_splits: _Budget  # before the pilot may stop
    most_splits: _Budget
    reference_trees: _Budget  # at first; its `most`, if the halves' lists are still drawing closer


_LIGHT = _Effort(
    pilot_trees=_Budget(500, 500, 0),  # with fewer, a large study's forecast is too low
    least_splits=_Budget(10, 100, 7_500),  # with fewer, a small study's forecast errs more
    most_splits=_Budget(30, 200, 7_500),
    reference_trees=_Budget(200, 2_000, 500_000),
)
_HEAVY = _Effort(  # such a tree costs and tells far more
    pilot_trees=_Budget(30, 50, 120_000_000),
    least_splits=_Budget(10, 20, 2_800),
    most_splits=_Budget(12, 50, 2_800),
    reference_trees=_Budget(30, 100, 25_000),
)
_LEAST_PILOT = 10  # fewer trees cannot tell their own variance
_LEAST_HALVES = 8  # pairs, whose spread then says whether more are needed
_MOST_HALVES = 20
_SHUFFLED_SPLITS = _Budget(2, 4, 2_000)  # under each shuffle of the references
_SHUFFLED_TREES = 500  # from which the forecast of their stability has been checked
_FIRST_SHUFFLES = 20  # after which the forest's test may give up
_FOREST_SHARE = 0.2  # with half, the rank test falls short of Bonferroni's on weak features
_SHUFFLES = 199  # the forest's fifth of 5% is then two labellings in 200
# By the matrix's cells, so that each test takes a few seconds.
_TEST_TREES = _Budget(10, 50, 60_000_000)  # expected credit has settled by 50 trees
_RANK_SHUFFLES = _Budget(1_999, 9_999, 20_000_000_000)  # with 9,999, two seeds give nearly one list
_WIDE = 2_000  # past so many features, the shuffles would be most of the work
_HEAT_TREES = 10


@dataclass(frozen=True)
class Plan:
    """`importances` begins with the one that the verdict is about."""

    OPTIONS: ClassVar = (options.CURVES | options.ADVICE | options.CLINIC).keys() - {
        "covariates",
        "compare",
    }

    method: str
    importances: tuple[str, ...]
    top: int
    pilot: int | None
    splits: int | None
    extra_sizes: tuple[int, ...]
    rate: float
    control: str
    tolerances: dict[str, float]
    shuffles: int
    every_shuffle: bool  # whether the forest's test goes on once it can find nothing
    rank_shuffles: int
    test_trees: int
    heat_trees: int  # in the test's first round; as many, if it has only one
    panel: int | str | tuple[str, ...] | None
    model: str
    samples: tuple[int, ...]
    use: Use
    n_units: int
    cells: int

    @classmethod
    def of(cls, protocol: Protocol, **settings: object) -> "Plan":
        """Check `advise`'s own settings, of which None and "" mean the default."""
        given = options.checked(settings, cls.OPTIONS)
        data = protocol.data
        if data.n_features < 2:
            raise StabkitError("advice on a feature list takes at least two features that vary")
        wanted = options.parse("importance", given.get("importance"))
        rate = options.parse("rate", given.get("rate"))
        control = options.parse("control", given.get("control"))
        methods = options.parse("methods", given.get("methods"))
        methods = options.choices("method", methods, options.METHODS)
        if len(methods) > 1:
            raise StabkitError(f"advice is for one method at a time, not {', '.join(methods)}")
        if "pilot" in given:
            options.whole_number("pilot", given["pilot"], _LEAST_PILOT)
        shuffles = _shuffles(given.get("shuffles"), rate)
        cells = data.n_samples * data.n_features
        test_trees = _TEST_TREES.for_size(cells)
        two_rounds = control == "fwer" and data.n_features > _WIDE and test_trees > 2 * _HEAT_TREES
        plan = cls(
            method=methods[0],
            importances=tuple(dict.fromkeys([*wanted, "permutation", "expected"])),
            top=choose_top(given.get("top"), data.n_features),
            pilot=given.get("pilot"),
            splits=given.get("splits"),
            extra_sizes=tuple(given.get("trees", ())),
            rate=rate,
            control=control,
            tolerances=tolerances(given.get("tolerance")),
            shuffles=shuffles,
            every_shuffle=given.get("shuffles") is not None or control == "fdr",
            rank_shuffles=max(shuffles, _RANK_SHUFFLES.for_size(cells)),
            test_trees=test_trees,
            heat_trees=_HEAT_TREES if two_rounds else test_trees,
            panel=given.get("panel"),
            model=options.parse("model", given.get("model")),
            samples=tuple(given.get("samples", ())),
            use=Use(**{name: given[name] for name in options.CLINIC if name in given}),
            n_units=protocol.design.n_units,
            cells=cells,
        )
        limits.require_memory(
            24 * data.n_features * (shuffles + plan.pilot_looks(plan.importances[0])[-1]),
            f"advice on {data.n_features:,} features",
            "use fewer --splits, --shuffles or features",
        )
        return plan

    @property
    def forest_share(self) -> float:
        """The forest's part of the error rate: a fifth, or the least that its shuffles can show."""
        labellings = self.rate * (self.shuffles + 1)  # that the whole rate allows
        return max(1, math.floor(_FOREST_SHARE * labellings + 1e-9)) / labellings

    @property
    def shuffle_looks(self) -> list[int]:
        """The numbers of shuffles after which the forest's test may give up."""
        return looks_between(
            self.shuffles if self.every_shuffle else _FIRST_SHUFFLES, self.shuffles
        )

    @property
    def halves(self) -> list[int]:
        """The numbers of pairs of disjoint halves after which the replication may have settled."""
        return self._looks(_LEAST_HALVES, _MOST_HALVES)

    @property
    def forecast_halves(self) -> list[int]:
        """Likewise for the forecast of samples, whose check on small studies used every pair."""
        return self._looks(samples.least_pairs(self.n_units), samples.PAIRS)

    @property
    def shuffled_splits(self) -> int:
        """Under each shuffle of the references."""
        return _SHUFFLED_SPLITS.for_size(self.n_units)

    def shuffled_trees(self, wanted: int) -> int:
        """How many of the `wanted` trees are grown under shuffled labels. The rest are forecast.

        The check covers the usual forest with all its splits. Given splits are run in full.
        """
        usual = (self.method, self.importances[0]) == ("forest", "permutation")
        checked = usual and self.shuffled_splits == _SHUFFLED_SPLITS.most
        return min(wanted, _SHUFFLED_TREES) if checked and not self.splits else wanted

    @property
    def reference_trees(self) -> tuple[int, int]:
        """The most trees behind the references: at first, and if that proves too few."""
        budget = self._effort(self.importances[0]).reference_trees
        return budget.most if self.splits else budget.for_size(self.n_units), budget.most

    def costs(self, protocol: Protocol, folds: int) -> dict[str, float]:
        """The likely work of each stage, in trees that try the usual number of features."""
        heavy = 1 + math.sqrt(protocol.data.n_features) / 4

        def cost(importance: str, trees: float) -> float:
            return trees * (heavy if self.is_heavy(importance) else 1)

        pilots = [cost(n, self.pilot_trees(n) * self.pilot_looks(n)[0]) for n in self.importances]
        return {
            "test of features": 2 * self.shuffle_looks[0] * self.heat_trees * heavy,
            "pilot forests": 2 * sum(pilots),
            "signature": folds * (RANKING_TREES * heavy + 5 * MODEL_TREES),
            "references": cost(self.importances[0], 3 * self.halves[0] * self.reference_trees[0]),
            "samples needed": self.forecast_halves[0] * samples.TREES * heavy / 2,
        }

    def is_heavy(self, importance: str) -> bool:
        """Whether each node scores every feature."""
        return self.method.startswith("bagging") or importance.startswith("expected")

    def pilot_trees(self, importance: str) -> int:
        """The user's figure is for the first importance, and caps the others."""
        trees = self._effort(importance).pilot_trees.for_size(self.cells)
        if importance == self.importances[0]:
            return self.pilot or trees
        return min(trees, self.pilot or trees)

    def pilot_looks(self, importance: str) -> list[int]:
        """The numbers of splits after which a pilot may have settled."""
        if self.splits and importance == self.importances[0]:
            return [self.splits]
        effort = self._effort(importance)
        least = effort.least_splits.for_size(self.n_units)
        return self._looks(least, effort.most_splits.for_size(self.n_units))

    def _looks(self, least: int, most: int) -> list[int]:
        """A given number of splits caps each part, which then does not stop early."""
        return [min(most, self.splits)] if self.splits else looks_between(least, most)

    def _effort(self, importance: str) -> _Effort:
        return _HEAVY if self.is_heavy(importance) else _LIGHT


def _shuffles(given: int | None, rate: float) -> int:
    """The forest's shuffles. Enough for the whole rate are raised to enough for half of it."""
    if rate < 1 / (limits.MAX_SPLITS + 1):
        raise StabkitError(
            f"a rate of {rate:g} takes more label shuffles than the limit of "
            f"{limits.MAX_SPLITS:,}; give a --rate of {1 / limits.MAX_SPLITS:g} or more"
        )
    least = math.ceil(1 / rate - 1e-9) - 1
    enough = math.ceil(2 / rate - 1e-9) - 1
    if given is not None:
        options.whole_number(f"shuffles, at a rate of {rate},", given, least, limits.MAX_SPLITS)
    return max(enough, _SHUFFLES if given is None else given)
