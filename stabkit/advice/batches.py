"""How the label lies across batches, and whether a forest and its list carry to a new batch."""

import numpy as np
import pandas as pd

from stabkit import metrics
from stabkit._base.words import spell
from stabkit.engine import Engine
from stabkit.outcome import Tested
from stabkit.protocol import Protocol

TREES = 200  # predictions settle by then (Paul et al.)


def label_by_batch(protocol: Protocol) -> pd.DataFrame:
    """The number of samples of each class in each batch, or its outcomes in a few words."""
    data, batches = protocol.data, pd.Series(protocol.data.codes).groupby(protocol.design.strata)
    if data.classes:
        counts = pd.crosstab(protocol.design.strata, data.codes).set_axis(data.classes, axis=1)
    else:
        summaries = batches.agg(lambda codes: data.outcome.summary(codes.to_numpy()))
        counts = pd.DataFrame({"samples": batches.size(), "outcomes": summaries})
    counts.insert(0, "batch", _names(protocol), allow_duplicates=True)
    return counts.reset_index(drop=True)


def leave_one_out(protocol: Protocol, engine: Engine, method: str, top: int) -> pd.DataFrame:
    """For each batch, the accuracy of a forest grown without it.

    `agreement` is the Kuncheva index between that forest's list and the batch's own. A figure is
    missing where the rows to learn from hold a single outcome.
    """
    data, learner = protocol.data, protocol.trees(method, [TREES], ["expected"])
    table = pd.DataFrame({"batch": _names(protocol)})
    table[[*data.outcome.measures, "agreement"]] = np.nan
    splits, predicted = {}, []
    for row, split in enumerate(protocol.design.batches_left_out()):
        if len(set(split.codes[split.train])) > 1:
            alone = [split._replace(train=split.test, test=split.train)]
            alone *= len(set(split.codes[split.test])) > 1
            fits = engine.fit(data, learner, [split, *alone], top, "batches left out")
            splits[row] = split
            predicted.append(fits[0].predictions[-1])
            if alone:
                lists = [fit.rankings[0, -1] for fit in fits]
                table.loc[row, "agreement"] = metrics.kuncheva(lists, data.n_features)
    for measure in data.outcome.measures if splits else ():
        tested = Tested.of(list(splits.values()), protocol.design.strata)
        scores = data.outcome.per_split(measure, tested, np.concatenate(predicted))
        table.loc[list(splits), measure] = scores
    return table


def _names(protocol: Protocol) -> list[str]:
    column = protocol.data.sheet[protocol.strata]
    return [spell(name) for name in column.groupby(protocol.design.strata).first()]
