"""A finished study at every T, s and method on offer, for the widgets and the report's controls."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from stabkit.paul import experiment
from stabkit.plots import style
from stabkit.study import MEASURES, Study

_LEADERS = 10


@dataclass(frozen=True)
class Views:
    """Tables that a choice of `trees`, `top` and `method` only filters."""

    curves: pd.DataFrame  # as Study.curves
    features: pd.DataFrame  # the features chosen most often, with their frequency
    first: dict[str, object]  # the choice to start from

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """What is shown beside the curves: their values, and the leading features."""
        values = self.curves.melt(list(self.first), MEASURES, var_name="measure")
        return [values.assign(measure=values["measure"].map(style.label)), self.features]


def prepare(study: Study, top: int) -> Views:
    """The views of each method's first importance."""
    tops = experiment.tops(top, study.n_features)
    curves = pd.concat([first_importance(study.curves(s)).assign(top=s) for s in tops])
    features = [
        _leaders(study, s, method, trees)
        for s, method in product(tops, study.methods)
        for trees in study.sizes(method)
    ]
    method = study.methods[0]
    first = {"trees": study.sizes(method)[-1], "top": top, "method": method}
    return Views(curves, pd.concat(features), first)


def first_importance(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the importance that was asked for first, which is the one that figures show."""
    return table[table["importance"] == table["importance"].iloc[0]]


def _leaders(study: Study, top: int, method: str, trees: int) -> pd.DataFrame:
    lists = study.selections(top, method, study.importances(method)[0], trees)
    counts = np.bincount(lists.ravel())
    places = np.bincount(lists.ravel(), weights=np.tile(np.arange(top), len(lists)))
    best = np.lexsort((places, -counts))[: min(_LEADERS, np.count_nonzero(counts))]
    names = [study.feature_names[column] for column in best]
    choice = {"trees": trees, "top": top, "method": method}
    return pd.DataFrame({**choice, "feature": names, "frequency": counts[best] / len(lists)})
