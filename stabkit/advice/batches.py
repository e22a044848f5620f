"""How the label lies across batches, and whether a forest and its list carry to a new batch."""

import numpy as np
import pandas as pd

from stabkit import metrics
from stabkit._base.words import spell
from stabkit.engine import Engine
from stabkit.protocol import Protocol

TREES = 200  # predictions settle by then (Paul et al.)


def label_by_batch(protocol: Protocol) -> pd.DataFrame:
    """The number of samples of each class in each batch."""
    data = protocol.data
    counts = pd.crosstab(protocol.design.strata, data.codes).reset_index(drop=True)
    counts.columns = list(data.classes)
    counts.insert(0, "batch", _names(protocol), allow_duplicates=True)
    return counts


def leave_one_out(protocol: Protocol, engine: Engine, method: str, top: int) -> pd.DataFrame:
    """For each batch, the accuracy of a forest grown without it.

    `agreement` is the Kuncheva index between that forest's list and the batch's own. A figure is
    missing where the rows to learn from hold a single class.
    """
    data, learner, rows = protocol.data, protocol.trees(method, [TREES], ["expected"]), []
    for name, split in zip(_names(protocol), protocol.design.batches_left_out(), strict=True):
        row = {"batch": name, "accuracy": np.nan, "bcr": np.nan, "agreement": np.nan}
        truth = split.codes[split.test]
        if len(set(split.codes[split.train])) > 1:
            alone = [split._replace(train=split.test, test=split.train)] * (len(set(truth)) > 1)
            fits = engine.fit(data, learner, [split, *alone], top, f"without batch {name}")
            predicted = fits[0].predictions[-1]
            row |= {"accuracy": np.mean(predicted == truth), "bcr": metrics.bcr(truth, predicted)}
            if alone:
                lists = [fit.rankings[0, -1] for fit in fits]
                row["agreement"] = metrics.kuncheva(lists, data.n_features)
        rows.append(row)
    return pd.DataFrame(rows)


def _names(protocol: Protocol) -> list[str]:
    column = protocol.data.sheet[protocol.strata]
    return [spell(name) for name in column.groupby(protocol.design.strata).first()]
