"""Johnson (2009): was it the feature selection or the Bayesian network that won NIPS 2003?"""

from stabkit.challenge.bench import Bench
from stabkit.challenge.evaluation import cross_validate, optimism, validate
from stabkit.challenge.models import (
    BalancedForestClassifier,
    BoostedNetsClassifier,
    BoostedTreesClassifier,
    L1LogisticClassifier,
)
from stabkit.challenge.networks import (
    BaggedNetsClassifier,
    BayesianLogisticClassifier,
    BayesianNetClassifier,
)
from stabkit.challenge.presets import Preset
from stabkit.challenge.selectors import ARDSelector, ForestSelector, ScreenSelector

__all__ = [
    "ARDSelector",
    "BaggedNetsClassifier",
    "BalancedForestClassifier",
    "BayesianLogisticClassifier",
    "BayesianNetClassifier",
    "Bench",
    "BoostedNetsClassifier",
    "BoostedTreesClassifier",
    "ForestSelector",
    "L1LogisticClassifier",
    "Preset",
    "ScreenSelector",
    "cross_validate",
    "optimism",
    "validate",
]
