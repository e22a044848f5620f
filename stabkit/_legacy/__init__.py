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
    #
    # The report
    "stabkit.report.markup": "stabkit.markup",
    "stabkit.report.page": "stabkit._legacy.page",
    #
    # Johnson's comparison
    #
    # The verdict
    "stabkit.advice.outlook": "stabkit.advice.forecast",
    "stabkit.plots.advice": "stabkit.advice.plots",
}
