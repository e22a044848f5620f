"""The checked settings of `advise`, and how much work each of its parts gets."""

import math
from dataclasses import dataclass
from typing import Any

from stabkit import options
from stabkit._base import limits
from stabkit._base.errors import StabkitError
from stabkit.forest import IMPORTANCES
from stabkit.learners import METHODS
from stabkit.protocol import Protocol
from stabkit.study import choose_top, tolerances

CONTROLS = ("fwer", "fdr")

# (trees, splits) of a pilot. A tree that scores every feature costs far more, and tells far more.
_LIGHT_PILOT, _HEAVY_PILOT = (500, 200), (50, 50)
_LEAST_PILOT = 10
_TEST_CELLS = 60_000_000  # trees times matrix cells, for each labelling in the permutation test


@dataclass(frozen=True)
class Plan:
    """`importances` begins with the one that the verdict is about."""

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
    test_trees: int

    @classmethod
    def of(cls, protocol: Protocol, **given: Any) -> "Plan":
        """Check `advise`'s own settings, of which None and "" mean the default."""
        given = {name: value for name, value in given.items() if not options.is_unset(value)}
        data = protocol.data
        if data.n_features < 2:
            raise StabkitError("advice on a feature list takes at least two features that vary")
        methods = options.choices("method", given.get("methods", "forest"), METHODS)
        if len(methods) > 1:
            raise StabkitError(f"advice is for one method at a time, not {', '.join(methods)}")
        wanted = options.choices("importance", given.get("importance", "permutation"), IMPORTANCES)
        rate = options.fraction("rate", given.get("rate", 0.05))
        shuffles = given.get("shuffles", max(199, math.ceil(2 / rate) - 1))
        least = math.ceil(1 / rate - 1e-9) - 1  # with fewer, no p-value can reach the rate
        pilot, splits = given.get("pilot"), given.get("splits")
        if pilot is not None:
            pilot = options.whole_number("pilot", pilot, _LEAST_PILOT, limits.MAX_TREES)
        return cls(
            method=methods[0],
            importances=tuple(dict.fromkeys([*wanted, "permutation", "expected"])),
            top=choose_top(given.get("top"), data.n_features),
            pilot=pilot,
            splits=None if splits is None else options.parse("splits", splits),
            extra_sizes=tuple(options.parse("trees", given["trees"])) if "trees" in given else (),
            rate=rate,
            control=options.choice("control", given.get("control", "fwer"), CONTROLS),
            tolerances=tolerances(given.get("tolerance")),
            shuffles=options.whole_number(
                f"shuffles, at a rate of {rate},", shuffles, least, limits.MAX_SPLITS
            ),
            test_trees=min(50, max(10, _TEST_CELLS // (data.n_samples * data.n_features))),
        )

    def is_heavy(self, importance: str) -> bool:
        """Whether each node scores every feature."""
        return self.method.startswith("bagging") or importance.startswith("expected")

    def pilot_for(self, importance: str) -> tuple[int, int]:
        """Trees and splits. The user's figures are for the first importance, and cap the others."""
        trees, splits = _HEAVY_PILOT if self.is_heavy(importance) else _LIGHT_PILOT
        if importance == self.importances[0]:
            return self.pilot or trees, self.splits or splits
        return min(trees, self.pilot or trees), self.at_most(splits)

    def at_most(self, splits: int) -> int:
        """A part's own number of splits, unless the user asked for fewer."""
        return min(splits, self.splits or splits)
