"""Names that release 0.1.0 had, for the notebooks and programs that were written against it.

`MOVED` gives each former module or attribute its home today, as "module" or "module:name". A key
that ends in `.*` covers every name that a module lacks. Nothing in the package uses these names.
"""

MOVED = {
    # The helper
    "stabkit.engine.cache": "stabkit._base.cache",
    "stabkit.errors": "stabkit._base.errors",
    "stabkit.files": "stabkit._base.files",
    "stabkit.learners.Outcome": "stabkit.learners:Fit",
    "stabkit.learners.estimators": "stabkit.estimators",
    "stabkit.learners.preprocessing": "stabkit.estimators",
    "stabkit.learners.trees": "stabkit.learners",
    "stabkit.limits": "stabkit._base.limits",
    "stabkit.matrix": "stabkit._base.matrix",
    "stabkit.references": "stabkit.protocol",
    "stabkit.runner": "stabkit.protocol",
    "stabkit.study.record": "stabkit.study",
    "stabkit.words": "stabkit._base.words",
    #
    # Paul's experiment
    "stabkit.experiments.early": "stabkit._legacy.paul",
    "stabkit.experiments.forecasts": "stabkit._legacy.paul",
    "stabkit.paul.MEASURES": "stabkit.plots.convergence:MEASURES",
    "stabkit.paul.claims.judge": "stabkit._legacy.paul:judge",
    "stabkit.paul.experiment.references": "stabkit._legacy.paul:references",
    "stabkit.paul.experiment.tops": "stabkit.widgets.explorer:list_sizes",
    "stabkit.paul.results": "stabkit._legacy.paul",
    "stabkit.paul.views": "stabkit._legacy.paul",
    "stabkit.paul.wording": "stabkit._legacy.paul",
    "stabkit.plots.convergence.curves_by_dataset": "stabkit.plots.convergence:curves",
    "stabkit.plots.convergence.*": "stabkit.paul.figures",
    "stabkit.plots.experiments.forecasts": "stabkit._legacy.paul:draw_forecasts",
    "stabkit.plots.experiments.recall": "stabkit._legacy.paul:draw_recall",
    "stabkit.plots.experiments.stability": "stabkit._legacy.paul:draw_stability",
    "stabkit.plots.experiments.vote_law": "stabkit._legacy.paul:draw_vote_law",
    "stabkit.widgets.convergence": "stabkit._legacy.paul",
    "stabkit.widgets.early": "stabkit._legacy.paul",
    #
    # The report
    "stabkit.report.markup": "stabkit.markup",
    "stabkit.report.page": "stabkit._legacy.page",
    #
    # Johnson's comparison
    "stabkit.challenge.claims": "stabkit._legacy.johnson",
    "stabkit.challenge.sampler_check": "stabkit.challenge.networks",
    "stabkit.challenge.stability": "stabkit._legacy.johnson",
    "stabkit.challenge.study": "stabkit._legacy.johnson",
    "stabkit.challenge.tuning": "stabkit._legacy.johnson",
    "stabkit.challenge.wording": "stabkit.challenge.findings",
    "stabkit.challenge.models.bagged_nets": "stabkit.challenge.networks",
    "stabkit.challenge.models.bayesian": "stabkit.challenge.networks",
    "stabkit.challenge.models.boosted_nets": "stabkit.challenge.models",
    "stabkit.challenge.models.lasso": "stabkit.challenge.models",
    "stabkit.challenge.models.trees": "stabkit.challenge.models",
    "stabkit.plots.challenge": "stabkit.challenge.figures",
    "stabkit.plots.challenge_tables": "stabkit.challenge.tables",
    "stabkit.plots.challenge_tuning": "stabkit.challenge.figures",
    "stabkit.widgets.challenge": "stabkit._legacy.johnson",
    #
    # The verdict
    "stabkit.advice.outlook": "stabkit.advice.forecast",
    "stabkit.plots.advice": "stabkit.advice.plots",
}
