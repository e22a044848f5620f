"""Move the method, T and s over finished results. Nothing is refitted."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stabkit._base.words import shown_names
from stabkit.plots import convergence, style
from stabkit.study import Study
from stabkit.widgets.panel import Panel, Part

LIST_SIZES = (5, 10, 25, 50, 100)  # the paper's 25, and two usual sizes on either side
_LEADERS = 10  # rows that fit under the figure


class Explorer(Panel):
    """Curves against T, and tables, all cut down to the rows that match the controls.

    Args:
        first: The controls, which are columns of `lines`, and the value that each starts at.
        tables: Each shows its rows that match the controls.
        lines: The points of the curves.
        y: The columns of `lines` to draw, a panel for each.
        series: The column that tells the curves of a panel apart.
        x: The column along the x axis, which is one of the controls.
    """

    def __init__(
        self,
        first: Mapping[str, object],
        tables: Sequence[pd.DataFrame],
        lines: pd.DataFrame,
        y: Sequence[str],
        series: str = "method",
        x: str = "trees",
    ) -> None:
        self.first, self.tables, self.lines, self.y, self.series = first, tables, lines, y, series
        self.x = x
        super().__init__(self._parts, lines[list(first)].drop_duplicates(), first)

    def _parts(self, **chosen: str | int) -> list[Part]:
        choice = pd.DataFrame([chosen])
        fixed = choice.drop(columns=[self.x, self.series], errors="ignore")
        rows = self.lines if fixed.empty else self.lines.merge(fixed)
        figure = convergence.curves(
            rows,
            measures=self.y,
            series=self.series,
            method=str(chosen[self.series]) if self.series in chosen else None,
            trees=int(chosen[self.x]),
            x=self.x,
        )
        return [figure, *(table.merge(choice).drop(columns=[*chosen]) for table in self.tables)]


def explore(study: Study, top: int) -> Explorer:
    """A study's curves, their values and the features chosen most often, by its first importance.

    Args:
        study: What `stabkit.run` returned.
        top: The list size s to start at.
    """
    tops = list_sizes(top, study.n_features)
    curves = pd.concat(study.curves(s).assign(top=s) for s in tops if s <= study.keep)
    curves = curves.drop_duplicates(["method", "trees", "top"])
    method = study.methods[0]
    first = {"method": method, "trees": study.sizes(method)[-1], "top": top}
    values = curves.melt(list(first), study.measures, var_name="measure")
    values["measure"] = values["measure"].map(style.label)
    features = pd.DataFrame({"feature": study.feature_names, "symbol": study.symbols or ""})
    names = np.array(shown_names(features), object)
    ranked = curves.loc[curves["selection_stability"].notna(), list(first)]
    leaders = [_leaders(study, names, *choice) for choice in ranked.itertuples(index=False)]
    tables = [values, pd.concat(leaders)] if leaders else [values]
    return Explorer(first, tables, curves, convergence.measures_of(curves))


def list_sizes(chosen: int, n_features: int) -> list[int]:
    """The list sizes on offer: the chosen one, and usual ones of at most half the features."""
    return sorted({chosen, *(size for size in LIST_SIZES if 2 * size <= n_features)})


def _leaders(study: Study, names: np.ndarray, method: str, trees: int, top: int) -> pd.DataFrame:
    """Places that were filled at random do not count, as no tree chose those features."""
    lists = study.selections(top, method, trees=trees, short="keep")
    chosen, places = lists[lists >= 0], np.nonzero(lists >= 0)[1]
    counts = np.bincount(chosen)
    best = np.lexsort((np.bincount(chosen, places), -counts))[: np.count_nonzero(counts)][:_LEADERS]
    choice = {"method": method, "trees": trees, "top": top}
    return pd.DataFrame({**choice, "feature": names[best], "frequency": counts[best] / len(lists)})
