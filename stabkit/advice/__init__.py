"""`stabkit.advise`: how many trees, what more trees cannot fix, and which features to trust."""

import math
from typing import Any

import numpy as np
import pandas as pd

from stabkit import options
from stabkit._base import limits
from stabkit.advice import batches, evidence, features
from stabkit.advice.cautions import gather_cautions
from stabkit.advice.outlook import GRID, Outlook, look_ahead
from stabkit.advice.plan import Plan
from stabkit.advice.result import Advice
from stabkit.advice.signature import compare_panels, covariate_data
from stabkit.advice.univariate import associate
from stabkit.dataset import Dataset
from stabkit.engine import Engine, Progress
from stabkit.io.counts import depth_remarks
from stabkit.protocol import Protocol, measure_references

__all__ = ["Advice", "advise"]

_REFERENCE_SPLITS, _SIGNATURE_SPLITS = 20, 40
_SUSPECTS = 10  # features examined for a leak, from each of two rankings


def advise(
    data: Dataset,
    *,
    top: Any = None,
    importance: Any = "permutation",
    methods: Any = "forest",
    pilot: Any = None,
    splits: Any = None,
    trees: Any = None,
    tolerance: Any = None,
    rate: Any = 0.05,
    control: Any = "fwer",
    shuffles: Any = None,
    covariates: Any = None,
    seed: Any = 0,
    mtry: Any = None,
    stratify: Any = False,
    balance: Any = False,
    group: Any = None,
    strata: Any = None,
    preprocess: Any = None,
    jobs: Any = None,
    cache: Any = True,
    scheduler: Any = None,
    progress: Progress = None,
) -> Advice:
    """Forecast the curves from a pilot, and test the features against shuffled labels.

    `print` the result for the verdict in words. docs/reference.md explains every option.
    """
    covariates = [str(name) for name in options.items(covariates)]
    protocol = Protocol.of(
        data, seed, mtry, stratify, balance, group, strata, preprocess, covariates
    )
    plan = Plan.of(
        protocol,
        **{"methods": methods, "importance": importance, "top": top, "tolerance": tolerance},
        **{"pilot": pilot, "splits": splits, "trees": trees, "shuffles": shuffles},
        **{"rate": rate, "control": control},
    )
    data, clinical = protocol.data, covariate_data(protocol.data, covariates)
    limits.require_memory(
        24 * data.n_features * (plan.shuffles + plan.pilot_for(plan.importances[0])[1]),
        f"advice on {data.n_features:,} features",
        "use fewer --splits, --shuffles or features",
    )
    with Engine(jobs, cache, scheduler, progress) as engine:
        outlooks = _outlooks(protocol, engine, plan)
        baseline = _references(protocol, engine, plan, outlooks[plan.importances[0]])
        weighed = evidence.against_shuffles(protocol, engine, plan)
        panels = compare_panels(
            protocol, engine, plan.top, plan.at_most(_SIGNATURE_SPLITS), clinical
        )
        left_out = _batches_left_out(protocol, engine, plan)

    settled, association = outlooks["expected"], associate(data, protocol.design)
    table = features.table(
        data, settled.scores, settled.selections, weighed, association, plan.control, plan.rate
    )
    table.insert(1, "method", plan.method)
    table.insert(2, "importance", settled.importance)
    by_rank_test = association.p.argsort(kind="stable")
    suspects = np.union1d(table["column"][:_SUSPECTS], by_rank_test[:_SUSPECTS])
    warnings = [*depth_remarks(data), *gather_cautions(protocol, suspects)]
    return Advice(
        protocol, plan, outlooks, baseline, weighed.global_p, table, panels, left_out, warnings
    )


def _outlooks(protocol: Protocol, engine: Engine, plan: Plan) -> dict[str, Outlook]:
    pilots = {name: plan.pilot_for(name) for name in plan.importances}
    sizes = [*plan.extra_sizes, *(trees for trees, _ in pilots.values())]
    found = {
        name: look_ahead(protocol, engine, plan.method, name, *pilot, plan.top, sizes)
        for name, pilot in pilots.items()
    }
    largest = found[max(pilots, key=lambda name: math.prod(pilots[name]))]
    return {name: each.with_predictions_of(largest) for name, each in found.items()}


def _references(protocol: Protocol, engine: Engine, plan: Plan, main: Outlook) -> pd.DataFrame:
    """Up to the size at which the list settles, as far as that is affordable."""
    most = 100 if plan.is_heavy(main.importance) else 5_000
    last = max(min(main.trees_needed(plan.tolerances)["selection"], most), min(main.pilot, most))
    sizes = [size for size in sorted({*GRID, last}) if size <= last]
    splits = plan.at_most(_REFERENCE_SPLITS)
    return measure_references(
        protocol, engine, plan.method, [main.importance], sizes, plan.top, splits
    )


def _batches_left_out(protocol: Protocol, engine: Engine, plan: Plan) -> pd.DataFrame | None:
    if not protocol.strata:
        return None
    learner = protocol.trees(plan.method, [200], ["expected"])
    return batches.leave_one_out(protocol, engine, learner, plan.top)
