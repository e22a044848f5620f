"""The facts for the verdict, its warnings and the methods text. The prose is in templates/."""

import math
import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from stabkit import __version__, markup
from stabkit._base.words import Note, counted, listing, notes_on, quoted, shown_names
from stabkit.advice import batches, signature
from stabkit.advice.forecast import GRID
from stabkit.forest import IMPORTANCE_NAMES

if TYPE_CHECKING:
    from stabkit.advice.result import Advice

SHOWN = 5  # features in the verdict's table, so that the answers fit one screen
_CHECKED_REACH = 20  # times the pilot's trees: as far as notebook 04 checks the forecast
_FEW_SPLITS = 20  # with fewer, most samples are tested once or not at all


def verdict(advice: "Advice", markdown: bool = False) -> str:
    """The answers and then the warnings, with blank lines between them."""
    plan, data, trusted = advice.plan, advice.protocol.data, advice.trusted
    main, needed = advice.outlooks[advice.importance], advice.trees_needed
    trees, splits = max(needed.values()), plan.pilot_for(advice.importance)[1]
    by_expected = advice.outlooks["expected"].trees_needed(plan.tolerances)["selection"]
    panels, chance = advice.signature.set_index("selector"), plan.top / data.n_features
    answers = _paragraphs(
        "verdict",
        advice,
        markdown,
        signal=advice.p_value <= plan.rate,
        trusted=trusted,
        shown=SHOWN,
        borderline=trusted["borderline"].sum(),
        forest_only=(trusted["evidence"] == "forest").sum(),
        uncertain=(advice.features["verdict"] == "uncertain").sum(),
        overlap=max(0, chance + advice.replication * (1 - chance)),
        main=main,
        needed=needed,
        trees=trees,
        unsettled=trees == GRID[-1],
        quicker=by_expected if by_expected < needed["selection"] else None,
        far_past_pilot=trees > _CHECKED_REACH * main.pilot,
        better_pilot=min(math.ceil(trees / _CHECKED_REACH), 50 * main.pilot),
        few_splits=splits if splits < _FEW_SPLITS else None,
        panel=panels[panels["top"] == plan.top].loc["forest"],
        clinical=panels.loc["covariates"] if advice.protocol.covariates else None,
        positive=signature.positive_class(data),
        new_batch=None if advice.batches is None else advice.batches["bcr"].mean(),
    )
    if markdown:
        answers = [re.sub(r"^.*?\?", r"**\g<0>**", answer) for answer in answers]
    if len(trusted):
        answers[1] += _table(trusted.head(SHOWN), markdown)
    literal = markup.literal if markdown else str
    return "\n\n".join([*answers, *(f"Warning: {literal(each)}" for each in advice.warnings)])


def _table(leaders: pd.DataFrame, markdown: bool) -> str:
    # A feature that only the forest sees may run no higher in either class.
    level = (leaders["effect_low"] < 0.5) & (leaders["evidence"] == "forest")
    directions = leaders["direction"].mask(level, "no clear shift")
    rows = zip(shown_names(leaders), directions, leaders["adjusted_p"].map(_p_value), strict=True)
    cells = [["feature", "direction", "adjusted p"], *([quoted(c)[1:-1] for c in r] for r in rows)]
    if markdown:
        lines = [f"| {' | '.join(map(markup.literal, row))} |" for row in cells]
        return "\n".join(["\n", lines[0], "|---|---|---|", *lines[1:]])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join(f"\n  {'  '.join(map(str.ljust, row, widths)).rstrip()}" for row in cells)


def warning(name: str, *values: object) -> Note:
    """The warning of that name in templates/warnings.j2."""
    macro = getattr(_templates(False).get_template("warnings.j2").module, name)
    return Note(" ".join(macro(*values).split()), "warning")


def methods(advice: "Advice", markdown: bool = False) -> str:
    """What was run for each figure of the verdict, with versions, seed and sources."""
    protocol, plan, data = advice.protocol, advice.plan, advice.protocol.data
    paragraphs = _paragraphs(
        "methods",
        advice,
        markdown,
        class_counts=", ".join(f"{name} {count:,}" for name, count in data.class_counts.items()),
        version=__version__,
        libraries=", ".join(f"{n} {version(n)}" for n in ("numpy", "numba", "scikit-learn")),
        transforms=notes_on("transform", data.notes),
        mtry=protocol.mtry or math.isqrt(data.n_features),
        preprocess=protocol.settings()["preprocess"],
        pilots={name: plan.pilot_for(name) for name in plan.importances},
        importance_names=IMPORTANCE_NAMES,
        halves=plan.halves,
        reference_trees=advice.references["trees"].iloc[-1],
        signature=signature.settings(data, plan.at_most(signature.SPLITS)),
        batch_trees=batches.TREES,
    )
    return "\n\n".join(paragraphs)


def _paragraphs(name: str, advice: "Advice", markdown: bool, **facts: object) -> list[str]:
    shared = {"plan": advice.plan, "protocol": advice.protocol, "data": advice.protocol.data}
    text = _templates(markdown).get_template(f"{name}.j2").render(advice=advice, **shared, **facts)
    return [" ".join(part.split()) for part in re.split(r"\n\n+", text) if part.strip()]


@cache
def _templates(markdown: bool) -> jinja2.Environment:
    """In Markdown every value is escaped, so that a user's text stays text."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stabkit.advice"),
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
        trim_blocks=True,
        finalize=(lambda value: markup.literal(str(value))) if markdown else None,
    )
    filters: dict[str, Callable[..., str]] = {
        "number": "{:,}".format,
        "decimal": "{:.2f}".format,
        "percent": _percent,
        "chance": _p_value,
        "counted": counted,
        "listing": listing,
        "quoted": quoted,
    }
    templates.filters |= filters
    return templates


def _percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def _p_value(p: float) -> str:
    return "below 0.001" if p < 0.001 else f"{p:.2g}"
