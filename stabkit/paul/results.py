"""The tables that put several data sets' studies side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from stabkit.dataset import Dataset
from stabkit.paul import experiment
from stabkit.study import Study

# The paper's Table 1: examples, continuous features, categorical features, class counts.
_PAPER_SHAPES = {
    "alon": (62, 2000, 0, "40/22"),
    "dlbcl": (77, 7129, 0, "58/19"),
    "vantveer": (77, 4353, 2, "44/33"),
    "arrhythmia": (430, 198, 64, "245/185"),
}


@dataclass(frozen=True)
class Results:
    """Everything that the claims are judged on. Each table's first column is `dataset`."""

    top: int
    shapes: pd.DataFrame  # samples, continuous, categorical, classes, as_in_paper
    curves: pd.DataFrame  # as Study.curves, at s = top
    settled: pd.DataFrame  # as Study.settled, with a column `top` for s = top and larger
    tests: pd.DataFrame  # as Study.compare, with the columns `measure` and `trees`
    short_lists: pd.DataFrame  # few bagged stumps: trees, chosen, filled_up, kept_short

    def settling(self, top: int | None = None) -> pd.DataFrame:
        """The T at which each measure settles, a row for each data set and method.

        `wide` marks more features than samples, as in the paper's genomic sets, and `binary` two
        classes. `largest` is the method's largest T, where a curve that is still rising is counted.
        """
        rows = self.settled[self.settled["top"] == (top or self.top)]
        table = rows.pivot(index=["dataset", "method"], columns="measure", values="trees")
        shapes = self.shapes.set_index("dataset")
        kinds = {
            "wide": shapes["continuous"] + shapes["categorical"] > shapes["samples"],
            "binary": shapes["classes"].str.count("/") == 1,
        }
        largest = self.curves.groupby(["dataset", "method"])["trees"].max().rename("largest")
        return table.join(largest).join(pd.DataFrame(kinds), on="dataset")


def gather(datasets: Sequence[Dataset], studies: Mapping[str, Study], top: int) -> Results:
    """The tables of each data set's study, at list size `top`."""
    return Results(
        top=top,
        shapes=pd.DataFrame(map(_shape, datasets)),
        curves=stack({name: study.curves(top) for name, study in studies.items()}),
        settled=stack({name: _settled(study, top) for name, study in studies.items()}),
        tests=stack({name: _tests(study) for name, study in studies.items()}),
        short_lists=stack({name: _short_lists(study, top) for name, study in studies.items()}),
    )


def stack(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table from one for each data set."""
    return pd.concat(tables, names=["dataset"]).reset_index("dataset").reset_index(drop=True)


def _shape(data: Dataset) -> dict[str, object]:
    categorical = int(data.categorical.sum())
    classes = "/".join(map(str, sorted(data.class_counts.values(), reverse=True)))
    shape = (data.n_samples, data.n_features - categorical, categorical, classes)
    return {
        "dataset": data.name,
        **dict(zip(("samples", "continuous", "categorical", "classes"), shape, strict=True)),
        "as_in_paper": shape == _PAPER_SHAPES[data.name] if data.name in _PAPER_SHAPES else None,
    }


def _settled(study: Study, top: int) -> pd.DataFrame:
    larger = [s for s in experiment.tops(top, study.n_features) if s >= top]
    return pd.concat(study.settled(s).assign(top=s) for s in larger)


def _tests(study: Study) -> pd.DataFrame:
    trees = min(max(study.sizes(method)) for method in study.methods)  # the largest that all have
    return pd.concat(
        study.compare(measure, trees).assign(measure=measure, trees=trees)
        for measure in ("bcr", "accuracy")
    )


def _short_lists(study: Study, top: int) -> pd.DataFrame:
    filled, kept = study.curves(top), study.curves(top, short="keep")
    table = pd.DataFrame(
        {
            "trees": filled["trees"],
            "chosen": top - filled["filled"],
            "filled_up": filled["selection_stability"],
            "kept_short": kept["selection_stability"],
        }
    )
    return table[(filled["method"] == "bagging-stumps") & (filled["trees"] < top)]
