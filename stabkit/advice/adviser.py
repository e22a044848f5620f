"""`stabkit.advise`: how many trees, what more trees cannot fix, and which features to trust."""

from collections.abc import Callable, Mapping

from threadpoolctl import threadpool_limits

from stabkit._base import garbage
from stabkit._base.words import notes_on
from stabkit.advice import batches, cautions, features, findings, references, transfer
from stabkit.advice import samples as sample_sizes
from stabkit.advice.forecast import Outlook, look_ahead
from stabkit.advice.lists import Lists
from stabkit.advice.plan import Plan
from stabkit.advice.result import Advice
from stabkit.advice.wording import Answers
from stabkit.dataset import Dataset
from stabkit.engine import Engine
from stabkit.learners import Learner
from stabkit.options import (
    Column,
    Estimator,
    Flag,
    Fraction,
    Names,
    Progress,
    Scheduler,
    Tolerance,
    Whole,
    Wholes,
)
from stabkit.protocol import Protocol
from stabkit.signature import choice, comparison


@garbage.seldom_swept()
def advise(
    data: Dataset,
    *,
    top: Whole | None = None,
    importance: Names = "permutation",
    methods: Names = "forest",
    pilot: Whole | None = None,
    splits: Whole | None = None,
    trees: Wholes | None = None,
    tolerance: Tolerance | None = None,
    rate: Fraction = 0.05,
    control: str = "fwer",
    shuffles: Whole | None = None,
    covariates: Names | None = None,
    panel: Whole | Names | None = None,
    model: str = "auto",
    compare: Estimator | str | Mapping[str, Estimator | str] | None = None,
    samples: Wholes | None = None,
    prevalence: Fraction | None = None,
    sensitivity: Fraction = 0.9,
    specificity: Fraction = 0.9,
    seed: Whole = 0,
    mtry: Whole | None = None,
    stratify: Flag = False,
    balance: Flag = False,
    group: Column | None = None,
    strata: Column | None = None,
    preprocess: Estimator | str | None = None,
    jobs: Whole | None = None,
    cache: Flag = True,
    scheduler: Scheduler | None = None,
    progress: Progress = None,
    on_answer: Callable[[str, str], None] | None = None,
) -> Advice:
    """Say whether there is a signal, what to trust and publish, and how many trees it takes.

    Args:
        data: The samples, from `stabkit.load`, `read` or `Dataset`.
        top: s, the length of the feature list. The default is 25, or half of fewer features.
        importance: The importance by which you will rank features, as in `stabkit.run`.
        methods: The one ensemble that you will grow, as in `stabkit.run`.
        pilot: Trees in the trial run from which larger ensembles are forecast.
        splits: Random splits in that trial. They are run in full, and cap those of the other parts.
            By default each part stops once its answer is settled.
        trees: Further numbers of trees to forecast.
        tolerance: How near its limit a curve has settled: one number, or one for each measure.
        rate: The error rate allowed to the trusted features.
        control: What `rate` limits: "fwer" for the chance of any false find, or "fdr" for the
            expected share of false finds among all finds.
        shuffles: Label shuffles in the forest's test. The default is up to 199, or more at a low
            rate, and stops once nothing more can be found. A number that is given is run in full.
        covariates: Clinical columns. The test of features allows for them, and the signature is set
            beside them.
        panel: The signature's features: how many, "trusted", or their names. By default it is the
            smallest panel that predicts about as well as the best.
        model: The signature's model: "linear", "forest", or "auto" for a forest only where it is
            clearly better.
        compare: A scikit-learn model or pipeline of yours, or its "module:name", to score on the
            same folds as the signature. A mapping gives several, with names.
        samples: Further study sizes at which to forecast how well two lists would agree.
        prevalence: The share of cases at which the signature's predictive values are given.
        sensitivity: A threshold on its held-out scores is found that reaches this.
        specificity: Likewise.
        seed: The source of all randomness.
        mtry: How many features a forest's node is offered. The default is their square root.
        stratify: Give every test set the classes in proportion.
        balance: Draw the classes equally for each tree.
        group: The patient of each sample, as a column's name or as values. By default patients are
            looked for, and "none" takes every sample on its own.
        strata: The batch or site of each sample, likewise. Labels are shuffled within each.
        preprocess: A scikit-learn transformer, or its "module:name", to refit in each split.
        jobs: How many fits run at once. The default is one for each core.
        cache: Whether finished fits are read from the cache folder and written to it.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`.
        progress: Whether to draw a bar, or a function of fits done and their total.
        on_answer: Called with the name and the text of each answer as soon as it is final. The
            names are those of `Advice.sections`, and "ranks" for early news of the rank test.

    Returns:
        The advice. Print it for the verdict in words; `features` is the table of features.
    """
    with threadpool_limits(1):
        protocol = Protocol.of(
            data, seed, mtry, stratify, balance, group, strata, preprocess, covariates
        )
    plan = Plan.of(
        protocol,
        top=top,
        importance=importance,
        methods=methods,
        pilot=pilot,
        splits=splits,
        trees=trees,
        tolerance=tolerance,
        rate=rate,
        control=control,
        shuffles=shuffles,
        panel=panel,
        model=model,
        samples=samples,
        prevalence=prevalence,
        sensitivity=sensitivity,
        specificity=specificity,
    )
    users = comparison.users_models(protocol, compare)
    # The splits are parallel already, and idle threads of the matrix library would spin.
    with Engine(jobs, cache, scheduler, progress) as engine, threadpool_limits(1):
        engine.display.on_answer = on_answer
        return _answer(protocol, plan, users, engine)


def _answer(protocol: Protocol, plan: Plan, users: Mapping[str, Learner], engine: Engine) -> Advice:
    """The stages, in order. Each reads only what an earlier one returned."""
    data = protocol.data
    display = engine.display
    answers = Answers(protocol, plan)
    rule = choice.rule_for(data, plan.panel, plan.model)
    folds = comparison.Folds(protocol, plan.splits)
    findings.check(protocol)
    display.plan(plan.costs(protocol, len(folds.splits)))
    display.answer("reading", answers.reading)

    display.stage("test of features")
    ranked = findings.first_look(protocol, plan)
    if ranked.tests:
        display.answer("ranks", answers.ranks, ranked)
    examined = findings.examine(protocol, engine, plan, ranked)
    tested = examined.evidence
    signal = tested.global_p <= plan.rate
    if not answers.signal_rests_on_signature(examined):
        display.answer("signal", answers.signal, examined, None)

    display.stage("pilot forests")
    outlooks = _outlooks(protocol, engine, plan, signal)
    main = outlooks[plan.importances[0]]
    table = features.table(data, plan, outlooks["expected"], examined)
    display.answer("features", answers.features, examined, table)
    display.answer("trees", answers.trees, examined, outlooks)

    display.stage("signature")
    highest = tested.ranks.association().highest
    chosen = choice.choose(
        protocol, engine, folds, rule, plan.top, tested.bar, highest, table, users
    )
    if answers.signal_rests_on_signature(examined):
        display.answer("signal", answers.signal, examined, chosen)
    left_out = None
    if protocol.strata:
        left_out = batches.leave_one_out(protocol, engine, plan.method, plan.top)
    travelled = transfer.across_cohorts(protocol, engine, chosen.rule)
    display.answer("signature", answers.signature, examined, chosen, left_out, travelled)

    display.stage("references")
    baseline, halves = references.for_pilot(protocol, engine, plan, main)

    display.stage("samples needed")
    ranks = examined.unadjusted.ranks
    found = sample_sizes.ingredients(
        protocol, engine, ranks, plan.top, signal, plan.samples, plan.forecast_halves, halves
    )
    by_size = sample_sizes.forecast(found, data.n_samples)
    lists = Lists.of(tested.ranks, table, by_size, plan.top, plan.rate)
    display.answer("lists", answers.lists, examined, lists, baseline["replication"].iloc[-1])

    warnings = notes_on("warning", data.notes)
    if signal:  # without one every forest misses the rare class
        warnings += cautions.on_rare_class(protocol, main.recalls)
    warnings += cautions.on_results(rule, chosen)
    return Advice(
        protocol=protocol,
        plan=plan,
        outlooks=outlooks,
        references=baseline,
        findings=examined,
        features=table,
        choice=chosen,
        samples=by_size,
        forecast_pairs=found.pairs,
        lists=lists,
        batches=left_out,
        transfer=travelled,
        warnings=list(dict.fromkeys(warnings)),
    )


def _outlooks(protocol: Protocol, engine: Engine, plan: Plan, signal: bool) -> dict[str, Outlook]:
    """Without a signal no number of trees is advised, so each pilot ends at its first look.

    Predictions do not depend on the importance, so only the largest pilot has to settle them.
    """
    looks = {name: plan.pilot_looks(name)[: None if signal else 1] for name in plan.importances}
    pilots = {name: plan.pilot_trees(name) for name in plan.importances}
    sizes = [*plan.extra_sizes, *pilots.values()]
    largest = max(plan.importances, key=lambda name: pilots[name] * looks[name][0])
    found = {
        name: look_ahead(
            protocol,
            engine,
            plan.method,
            name,
            trees,
            looks[name],
            plan.top,
            sizes,
            name == largest,
        )
        for name, trees in pilots.items()
    }
    return {name: each.with_predictions_of(found[largest]) for name, each in found.items()}
