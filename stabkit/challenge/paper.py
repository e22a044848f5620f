"""The numbers printed in Johnson (2009), "A study of the NIPS feature selection challenge".

Each pair is for SEL and then RED.
"""

from typing import NamedTuple

import pandas as pd


class Trees(NamedTuple):
    depth: int
    n_estimators: int
    shrinkage: float


class BoostedNets(NamedTuple):
    hidden: int
    n_estimators: int
    max_iter: int
    decay: float


class BaggedNets(NamedTuple):
    n_estimators: int
    max_epochs: int


SIZES = {  # Table 1
    "arcene": (468, 100),
    "dexter": (292, 100),
    "dorothea": (683, 72),
    "gisette": (1133, 326),
    "madelon": (38, 21),
}
EXAMPLES = {"arcene": 200, "dexter": 600, "dorothea": 1150, "gisette": 7000, "madelon": 2600}
SECONDS = {  # Table 2, on Arcene's SEL
    "bagged-nets": 4 * 3600.0,
    "boosted-nets": 272.0,
    "forest": 5.3,
    "boosted-trees": 185.7,
}
FOREST_TREES = 1500
MODELS = ("bayes-net", "boosted-trees", "boosted-nets", "bagged-nets", "forest")
_TEST_ERRORS = {  # Tables 3 to 7, in the order of MODELS
    "arcene": ((12.18, 13.06, 14.15, 16.53, 13.86), (7.2, 14.11, 8.68, 17.59, 13.87)),
    "dexter": ((4.55, 7.15, 4.2, 4.75, 4.6), (5.55, 7.2, 6.25, 7.7, 6.2)),
    "dorothea": ((11.21, 17.96, 13.62, 12.59, 20.98), (19.56, 22.57, 22.02, 21.71, 23.82)),
    "gisette": ((1.75, 1.74, 1.75, 1.89, 2.17), (1.86, 2.02, 1.78, 2.11, 2.54)),
    "madelon": ((9.5, 18.72, 13.0, 14.44, 16.67), (9.94, 20.39, 9.78, 10.22, 9.5)),
}
BOOSTED_TREES = {  # Table 8
    "arcene": (Trees(5, 15000, 0.005), Trees(5, 15000, 0.005)),
    "dexter": (Trees(3, 4000, 0.01), Trees(3, 15000, 0.005)),
    "dorothea": (Trees(5, 2700, 0.01), Trees(1, 5000, 0.01)),
    "gisette": (Trees(5, 8000, 0.1), Trees(3, 6000, 0.1)),
    "madelon": (Trees(5, 8000, 0.1), Trees(7, 2000, 0.1)),
}
BOOSTED_NETS = {  # Table 9
    "arcene": (BoostedNets(4, 90, 50, 0.1), BoostedNets(4, 60, 80, 0.1)),
    "dexter": (BoostedNets(2, 125, 5, 0.2), BoostedNets(2, 300, 5, 0.1)),
    "dorothea": (BoostedNets(2, 80, 5, 0.001), BoostedNets(4, 70, 15, 0.001)),
    "gisette": (BoostedNets(4, 500, 20, 0.4), BoostedNets(4, 600, 20, 0.4)),
    "madelon": (BoostedNets(4, 250, 140, 0.005), BoostedNets(4, 200, 140, 0.005)),
}
BAGGED_NETS = {  # Table 10
    "arcene": (BaggedNets(200, 7000), BaggedNets(200, 90000)),
    "dexter": (BaggedNets(200, 1500), BaggedNets(200, 8000)),
    "dorothea": (BaggedNets(100, 300), BaggedNets(100, 300)),
    "gisette": (BaggedNets(50, 3000), BaggedNets(50, 6000)),
    "madelon": (BaggedNets(50, 5000), BaggedNets(50, 5000)),
}


def errors() -> pd.DataFrame:
    """Tables 3 to 7: BER in percent on the challenge's test rows, with Neal's feature lists."""
    rows = [
        (dataset, features, model, ber)
        for dataset, pair in _TEST_ERRORS.items()
        for features, column in zip(("sel", "red"), pair, strict=True)
        for model, ber in zip(MODELS, column, strict=True)
    ]
    return pd.DataFrame(rows, columns=["dataset", "features", "model", "paper_ber"])
