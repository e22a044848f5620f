"""A finished run. Moving T or s only re-reads it."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stabkit import metrics, options
from stabkit.errors import StabkitError
from stabkit.metrics import UNDEFINED, Estimate
from stabkit.study import storage
from stabkit.study.record import Record, Tested

FILE_NAME = "study.npz"
TOLERANCES = {
    "accuracy": 0.02,
    "bcr": 0.02,
    "prediction_stability": 0.02,
    "selection_stability": 0.05,
}
MEASURES = tuple(TOLERANCES)
RANK_QUANTILES = {"rank": 0.5, "rank_low": 0.05, "rank_high": 0.95}


class Study:
    """The predictions and best features of each method, size and split. `stabkit.run` makes one."""

    def __init__(self, facts: dict[str, Any], tested: Tested, records: dict[str, Record]) -> None:
        self._facts, self._tested, self._records = facts, tested, records
        self._curves: dict[tuple[int, str], pd.DataFrame] = {}
        self.name: str = facts["name"]
        self.seed: int = facts["seed"]
        self.keep: int = facts["keep"]
        self.notes: tuple[str, ...] = tuple(facts["notes"])
        self.feature_names: tuple[str, ...] = tuple(facts["feature_names"])
        self.n_features = len(self.feature_names)
        self.methods = tuple(records)
        self.splits = int(tested.splits[-1]) + 1

    def sizes(self, method: str) -> tuple[int, ...]:
        """The numbers of trees at which `method` was measured."""
        return self._record(method).sizes

    def importances(self, method: str) -> tuple[str, ...]:
        """The importances by which `method` ranked the features."""
        return self._record(method).importances

    def curves(self, s: int = 25, short: str = "fill") -> pd.DataFrame:
        """Each measure with its 95% interval over splits, by method, importance and size.

        A list with under `s` scored features is filled at random; `short="keep"` leaves it short.
        """
        key = self._checked(s), options.choice("short", short, ("fill", "keep"))
        if key not in self._curves:
            rows = [row for method in self.methods for row in self._curve_rows(method, *key)]
            self._curves[key] = pd.DataFrame(rows)
        return self._curves[key].copy()

    def features(
        self,
        s: int = 25,
        method: str | None = None,
        importance: str | None = None,
        trees: int | None = None,
    ) -> pd.DataFrame:
        """How often each feature is in the top `s`, and its ranks, best first.

        The default is every method and importance, at the largest size. `rank` is the median over
        splits, within its 5% and 95% points, and is missing past `keep`. `score` is the mean
        importance at the largest size.
        """
        tables = [
            self._feature_table(self._checked(s), name, kind, trees)
            for name in ([method] if method else self.methods)
            for kind in ([importance] if importance else self.importances(name))
        ]
        if not tables:
            raise StabkitError(f"{method or 'no method of this study'} has no importances")
        return pd.concat(tables, ignore_index=True)

    def selections(
        self, s: int, method: str, importance: str | None = None, trees: int | None = None
    ) -> np.ndarray:
        """(splits, s): the columns that each split selected, best first."""
        place = self._locate(method, importance, trees)
        return self._records[method].rankings[place][:, : self._checked(s)].copy()

    def settled(self, s: int = 25, tolerance: Any = None) -> pd.DataFrame:
        """The least size from which each curve stays within `tolerance` of its last value.

        `tolerance` is one number, or one for each measure that it names. `reached` is false if
        only the largest size qualifies, as the curve may then still be rising.
        """
        rows, allowed = [], tolerances(tolerance)
        for (method, kind), curve in self.curves(s).groupby(["method", "importance"], sort=False):
            for measure in curve[list(MEASURES)].dropna(axis="columns"):
                sizes, values = curve["trees"].to_numpy(), curve[measure].to_numpy()
                trees = settling_point(sizes, values, values[-1], allowed[measure])
                facts = (trees, values[-1], allowed[measure], trees < sizes[-1])
                rows.append((method, kind, measure, *facts))
        columns = ["method", "importance", "measure", "trees", "limit", "tolerance", "reached"]
        return pd.DataFrame(rows, columns=columns)

    def compare(self, measure: str = "bcr", trees: int | None = None) -> pd.DataFrame:
        """The corrected resampled t-test of each pair of methods, at their largest size."""
        options.choice("measure", measure, ("accuracy", "bcr"))
        scores = {
            name: self._tested.per_split(measure, record.predictions[self._place(name, trees)])
            for name, record in self._records.items()
            if len(record.predictions)
        }
        n_test = len(self._tested.rows) / self.splits
        ratio, rows = n_test / (self._facts["samples"] - n_test), []
        for first, second in combinations(scores, 2):
            gaps = scores[first] - scores[second]
            rows.append((first, second, gaps.mean(), *metrics.corrected_t_test(gaps, ratio)))
        return pd.DataFrame(rows, columns=["first", "second", "difference", "t", "p"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the study to a file, or to study.npz in a folder."""
        storage.write(_file(path), self._facts, self._tested, self._records)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Study":
        """Read what `save` or `stabkit run` wrote."""
        return cls(*storage.read(_file(path)))

    def __repr__(self) -> str:
        return f"<Study of {self.name}: {', '.join(self.methods)} on {self.splits} splits>"

    def _curve_rows(self, method: str, s: int, short: str) -> list[dict[str, Any]]:
        record, rows = self._records[method], []
        accuracy = [self._accuracy(record, place) for place in range(len(record.sizes))]
        for kind, importance in enumerate(record.importances or ["none"]):
            for place, size in enumerate(record.sizes):
                estimates, pooled = accuracy[place]
                selection, unfilled, filled = UNDEFINED, UNDEFINED, np.nan
                if record.importances:
                    unfilled = record.stability(kind, place, s, short=True)
                    selection = unfilled if short == "keep" else record.stability(kind, place, s)
                    filled = np.maximum(s - record.chosen[kind, place], 0).mean()
                row = {"method": method, "importance": importance, "trees": size}
                row |= _with_intervals(estimates | {"selection_stability": selection})
                rows.append(
                    row | {"pooled_bcr": pooled, "nogueira": unfilled.value, "filled": filled}
                )
        return rows

    def _accuracy(self, record: Record, place: int) -> tuple[dict[str, Estimate], float]:
        if not len(record.predictions):
            return dict.fromkeys(MEASURES[:3], UNDEFINED), np.nan
        predicted = record.predictions[place]
        estimates = {name: self._tested.estimate(name, predicted) for name in MEASURES[:3]}
        return estimates, metrics.bcr(self._tested.codes, predicted)

    def _feature_table(self, s: int, method: str, importance: str, trees: Any) -> pd.DataFrame:
        kind, place = self._locate(method, importance, trees)
        record = self._records[method]
        chosen = np.bincount(record.rankings[kind, place, :, :s].ravel(), minlength=self.n_features)
        ranks = record.rank_quantiles(kind, place, list(RANK_QUANTILES.values()))
        table = pd.DataFrame(
            {
                "feature": self.feature_names,
                "method": method,
                "importance": importance,
                "frequency": chosen / self.splits,
                "trees": record.sizes[place],
                **{
                    name: pd.array(r, "Int64")
                    for name, r in zip(RANK_QUANTILES, ranks, strict=True)
                },
                "score": record.scores[kind],
                "column": np.arange(self.n_features),
            }
        )
        if self._facts["symbols"]:
            table["symbol"] = self._facts["symbols"]
        return table.iloc[np.lexsort((-record.scores[kind], ranks[0], -chosen))]

    def _record(self, method: str) -> Record:
        return self._records[options.choice("method", method, self.methods)]

    def _locate(self, method: str, importance: str | None, trees: Any) -> tuple[int, int]:
        if not (known := self.importances(method)):
            raise StabkitError(f"{method} has no importances")
        kind = known.index(options.choice("importance", importance or known[0], known))
        return kind, self._place(method, trees)

    def _place(self, method: str, trees: Any) -> int:
        sizes = self.sizes(method)
        size = sizes[-1] if trees is None else options.whole_number("trees", trees)
        if size not in sizes:
            known = ", ".join(map(str, sizes))
            raise StabkitError(f"{method} was not run with {size} trees; choose from {known}")
        return sizes.index(size)

    def _checked(self, s: Any) -> int:
        s = check_top(s, self.n_features)
        if s > self.keep:
            raise StabkitError(f"s = {s} is past the {self.keep} ranks kept; run with keep={s}")
        return s


def check_top(top: Any, n_features: int) -> int:
    """The list size s as a number. A list of all the features could not vary."""
    s = options.whole_number("top (the list size s)", top)
    if s >= n_features:
        raise StabkitError(
            f"top (the list size s) is {s:,}, and must be below the number of features, "
            f"p = {n_features:,}; lower --top"
        )
    return s


def choose_top(top: Any, n_features: int) -> int:
    """As `check_top`. Left unset it is 25, or half the features of a table too narrow for that."""
    usual = 25 if n_features > 25 else max(1, n_features // 2)
    return check_top(usual if options.is_unset(top) else top, n_features)


def tolerances(given: Any) -> dict[str, float]:
    """A tolerance for each measure, from none, one number, or a mapping of some."""
    if options.is_unset(given):
        return dict(TOLERANCES)
    chosen = given if isinstance(given, Mapping) else dict.fromkeys(MEASURES, given)
    return TOLERANCES | {
        options.choice("measure", name, MEASURES): options.fraction("tolerance", value)
        for name, value in chosen.items()
    }


def settling_point(sizes: Sequence[int], values: Any, limit: float, tolerance: float) -> int:
    """The least size from which `values` stay within `tolerance` of `limit`; else the largest."""
    astray = np.flatnonzero(np.abs(np.asarray(values) - limit) > tolerance + 1e-12)
    return int(sizes[min(astray[-1] + 1, len(sizes) - 1) if len(astray) else 0])


def _with_intervals(estimates: dict[str, Estimate]) -> dict[str, float]:
    row = {name: estimate.value for name, estimate in estimates.items()}
    for name, estimate in estimates.items():
        least = -1.0 if name == "selection_stability" else 0.0
        row[f"{name}_low"], row[f"{name}_high"] = estimate.interval(least)
    return row


def _file(path: str | os.PathLike[str]) -> Path:
    return Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
