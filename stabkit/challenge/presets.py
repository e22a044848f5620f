"""Every model's settings: the paper's where it gives them, cut down to the effort asked for."""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from stabkit import options
from stabkit.challenge import paper
from stabkit.challenge.models.bagged_nets import BaggedNetsClassifier
from stabkit.challenge.models.base import TwoClassModel
from stabkit.challenge.models.bayesian import BayesianLogisticClassifier, BayesianNetClassifier
from stabkit.challenge.models.boosted_nets import BoostedNetsClassifier
from stabkit.challenge.models.lasso import L1LogisticClassifier
from stabkit.challenge.models.trees import BalancedForestClassifier, BoostedTreesClassifier

MODELS: dict[str, type[TwoClassModel]] = {
    "bayes-net": BayesianNetClassifier,
    "bayes-net-no-ard": BayesianNetClassifier,
    "boosted-trees": BoostedTreesClassifier,
    "boosted-nets": BoostedNetsClassifier,
    "bagged-nets": BaggedNetsClassifier,
    "bagged-small-nets": BaggedNetsClassifier,
    "forest": BalancedForestClassifier,
    "l1-logistic": L1LogisticClassifier,
    "bayes-logistic": BayesianLogisticClassifier,
}
FEATURES = ("sel", "red", "forest", "forest-small")
SMALL_FEATURES = ("red", "forest-small")  # as many as RED; the others are as many as SEL
NEED_NETS = ("red", *(name for name in MODELS if name.startswith(("bayes", "bagged"))))


class Effort(NamedTuple):
    """The most that each model may do."""

    boosted_trees: float
    boosted_nets: float
    bagged_nets: float
    epochs: float
    forest_trees: int
    selection_trees: int
    chain_share: float  # of `_ITERATIONS`


EFFORTS = {
    "quick": Effort(100, 20, 10, 60, 100, 10, 0.1),
    "standard": Effort(1500, inf, 40, 300, paper.FOREST_TREES, 50, 1),
    "full": Effort(inf, inf, inf, inf, paper.FOREST_TREES, 500, 10),
}

# The paper gives no chain lengths. The two widest sets get shorter ones to save time.
_ITERATIONS = {"dorothea": 150, "gisette": 150, "madelon": 400}
_USUAL_ITERATIONS = 300
_BAGGING_DECAY = {"madelon": 3.0}  # the paper's one exception to "a very small number"
_SMALL_NET = (4,)
_MOST_SHRINKAGE = 0.1
_USUAL_TREES = paper.Trees(depth=5, n_estimators=3000, shrinkage=0.01)
_USUAL_BOOSTED_NETS = paper.BoostedNets(hidden=4, n_estimators=100, max_iter=20, decay=0.1)
_USUAL_BAGGED_NETS = paper.BaggedNets(n_estimators=200, max_epochs=3000)


def usual_sizes(n_features: int) -> tuple[int, int]:
    """SEL and RED for data that the paper does not have: half and a sixth, up to 300 and 100."""
    screened = min(300, max(1, n_features // 2))
    return screened, max(1, screened // 3)


@dataclass(frozen=True)
class Preset:
    """The settings for one of the paper's data sets, or for any other if `dataset` is None."""

    dataset: str | None = None
    effort: str = "standard"

    def __post_init__(self) -> None:
        options.choice("effort", self.effort, EFFORTS)
        if self.dataset is not None:
            options.choice("challenge data set", self.dataset, paper.SIZES)

    @property
    def most(self) -> Effort:
        return EFFORTS[self.effort]

    def model(self, name: str, features: str = "sel", seed: int = 0) -> TwoClassModel:
        """An unfitted model."""
        options.choice("model", name, MODELS)
        model = MODELS[name]().set_params(random_state=seed, **self.settings(name, features))
        if self.dataset and "scale" in model.get_params():
            model.set_params(scale="common")  # a challenge set's features all share one unit
        return model

    def settings(self, model: str, features: str) -> dict[str, Any]:
        """The parameters that depend on the data set, the feature set or the effort."""
        small = options.choice("feature set", features, FEATURES) in SMALL_FEATURES
        match model:
            case "bayes-net" | "bayes-net-no-ard" | "bayes-logistic":
                iterations = _ITERATIONS.get(self.dataset or "", _USUAL_ITERATIONS)
                iterations = round(iterations * self.most.chain_share)
                return {"iterations": iterations, "ard": model != "bayes-net-no-ard"}
            case "boosted-trees":
                return self._boosted_trees(self._row(paper.BOOSTED_TREES, small, _USUAL_TREES))
            case "boosted-nets":
                nets = self._row(paper.BOOSTED_NETS, small, _USUAL_BOOSTED_NETS)
                rounds = min(nets.n_estimators, self.most.boosted_nets)
                return nets._asdict() | {"n_estimators": rounds}
            case "bagged-nets":
                return self._bagged_nets(self._row(paper.BAGGED_NETS, small, _USUAL_BAGGED_NETS))
            case "bagged-small-nets":
                return self.settings("bagged-nets", features) | {"hidden": _SMALL_NET}
            case "forest":
                return {"n_estimators": self.most.forest_trees}
        return {}

    def _row(self, table: dict[str, Any], small: bool, usual: Any) -> Any:
        return table[self.dataset][small] if self.dataset else usual

    def _boosted_trees(self, trees: paper.Trees) -> dict[str, Any]:
        """Fewer trees take longer steps, so as to travel as far."""
        count = min(trees.n_estimators, self.most.boosted_trees)
        shrinkage = min(_MOST_SHRINKAGE, trees.shrinkage * trees.n_estimators / count)
        return {"depth": trees.depth, "n_estimators": count, "shrinkage": round(shrinkage, 6)}

    def _bagged_nets(self, nets: paper.BaggedNets) -> dict[str, Any]:
        return {
            "n_estimators": min(nets.n_estimators, self.most.bagged_nets),
            "max_epochs": min(nets.max_epochs, self.most.epochs),
            "decay": _BAGGING_DECAY.get(self.dataset or "", 1e-4),
        }
