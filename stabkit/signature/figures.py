"""The figures that reviewers ask for, from held-out predictions or from a second cohort."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import ecdf

from stabkit import prose
from stabkit._base.output import Content
from stabkit._base.words import counted
from stabkit.plots import style
from stabkit.signature import calibration, scales, thresholds
from stabkit.signature.auc import even_weights
from stabkit.signature.classes import ClassLink
from stabkit.signature.document import Document
from stabkit.signature.scored import Scored, censored
from stabkit.signature.survival import GROUPS

_BLUE = style.colour("forest")
_RED = style.colour("bagging")
_MOST_FEATURES = 25
_DOWN = 8  # pixels to a row of the heat map
_ACROSS = 500  # pixels, at least, to its width
_SAMPLE_AXES = {
    "classes": "Samples, by class and then by score",
    "numeric": "Samples, by rising outcome",
    "survival": "Samples, by time",
}
_EFFECT_AXES = {
    "classes": "AUC of the feature alone",
    "numeric": "Spearman's correlation",
    "survival": "Hazard ratio for one SD",
}
_SCORE_AXES = {"classes": "Mean chance", "numeric": "Mean prediction", "survival": "Mean risk"}


@style.styled
def draw(
    document: Document,
    scored: Scored,
    values: np.ndarray,
    effects: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
) -> dict[str, Figure]:
    """Each figure by name. `values` have a row for each scored sample."""
    drawn = {"flow": _flow(tables["flow"])}
    if isinstance(scored.link, ClassLink):
        drawn["roc"] = _roc(scored.link, scored)
        drawn["confusion"] = _confusion(scored)
    elif scored.link.kind == "survival":
        drawn["kaplan_meier"] = _kaplan_meier(scored)
    else:
        drawn["observed_predicted"] = _observed_predicted(scored)
    if scored.bets is not None:
        drawn["calibration"] = _calibration(scored)
    if "decision_curve" in tables:
        drawn["decision_curve"] = _decision_curve(scored, tables["decision_curve"])
    drawn["panel_values"] = _panel_values(document, scored, values)
    drawn["effects"] = _effects(document, scored, effects.head(_MOST_FEATURES))
    if len(tables.get("partial_effects", ())):
        drawn["partial_effects"] = _partial_effects(document, tables["partial_effects"])
    return drawn


def files(figures: Mapping[str, Figure]) -> dict[str, Content]:
    """Each figure as SVG and as PDF, by its name in an output folder."""
    found: dict[str, Content] = {}
    for name, figure in figures.items():
        style.fix_layout(figure)
        for form in ("svg", "pdf"):
            found[f"figures/{name}.{form}"] = style.render(figure, form, dpi=200)
    return found


def _one_panel(height: float, width: float) -> tuple[Figure, Axes]:
    figure, axes = style.panels(height=height, width=width)
    return figure, axes[0, 0]


def _square(
    x: str, y: str, title: str, ends: tuple[float, float] = (-0.02, 1.02)
) -> tuple[Figure, Axes]:
    figure, panel = _one_panel(4.0, 4.2)
    panel.plot(ends, ends, ":", color=style.GREY)
    panel.set(xlabel=x, ylabel=y, title=title, xlim=ends, ylim=ends, aspect="equal")
    return figure, panel


def _flow(table: pd.DataFrame) -> Figure:
    """The samples read at the top, those used at the bottom, and each loss to the side."""
    last = len(table) - 1
    figure = Figure(figsize=(5.5, 0.55 * len(table) + 0.5))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(last + 0.5, -0.5))
    panel.set_axis_off()
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": style.GREY}
    panel.vlines(0.25, 0, last, color=style.GREY)
    for row, (step, samples, patients) in enumerate(table.itertuples(index=False)):
        if 0 < row < last:
            panel.hlines(row, 0.25, 0.38, color=style.GREY)
            panel.text(0.38, row, f"{samples:,} {step}", va="center", bbox=box)
            continue
        text = f"{counted(samples, 'sample')} {step}"
        if row == last and patients < samples:
            text += f", of {counted(patients, 'patient')}"
        panel.text(0.25, row, text, ha="center", va="center", bbox=box)
    return figure


def _roc(link: ClassLink, scored: Scored) -> Figure:
    from sklearn.metrics import auc, roc_curve

    figure, panel = _square("1 - specificity", "Sensitivity", "ROC curve; the dot is the threshold")
    merits = link.order(scored.linear)
    weights = even_weights(scored.codes, scored.design.strata)  # as in the AUC that is quoted
    for code in range(link.n_scores) if link.positive is None else [link.positive]:
        cases = scored.codes == code
        if not weights[cases].any() or not weights[~cases].any():
            continue
        curve = roc_curve(cases, merits[:, code], sample_weight=weights)[:2]
        name = f" {style.shortened(link.classes[code], 20)}, AUC {auc(*curve):.2f}"
        (line,) = panel.plot(*curve, label=name)
        dot = [np.average(scored.called == code, weights=weights * own) for own in (~cases, cases)]
        panel.plot(*dot, "o", ms=6, color=line.get_color())
    if len(panel.lines) > 1:
        panel.legend(loc="lower right")
    return figure


def _bet_on(scored: Scored) -> str:
    if not isinstance(scored.link, ClassLink):
        return f"the event by time {prose.rounded(scored.horizon)}"
    if scored.link.positive is None:
        return "the class called"
    return style.shortened(scored.link.classes[scored.link.positive], 20)


def _calibration(scored: Scored) -> Figure:
    title = "Calibration, with 95% intervals"
    figure, panel = _square(f"Predicted chance of {_bet_on(scored)}", "Observed share", title)
    bins = calibration.bins(scored)
    reach = np.abs([bins["observed"] - bins["low"], bins["high"] - bins["observed"]])
    panel.errorbar(bins["predicted"], bins["observed"], reach, fmt="o-", c=_BLUE, elinewidth=0.8)
    return figure


def _decision_curve(scored: Scored, table: pd.DataFrame) -> Figure:
    figure, panel = _one_panel(4.0, 4.8)
    risks = table["threshold"]
    panel.plot(risks, table["signature"], color=_BLUE, label="Treat by the signature")
    panel.plot(risks, table["treat_all"], "--", color=_RED, label="Treat all")
    panel.plot(risks, table["treat_none"], ":", color=style.GREY, label="Treat none")
    most = max(table["signature"].max(), table["treat_all"].max(), 0.01)
    panel.set(xlim=(0, 1), ylim=(-0.2 * most, 1.1 * most), ylabel="Net benefit")
    panel.set(
        xlabel=f"Chance of {_bet_on(scored)} at which one would treat", title="Decision curve"
    )
    style.legend(figure, columns=3)
    return figure


def _confusion(scored: Scored) -> Figure:
    counts = thresholds.confusion(scored)
    side = 2.4 + 0.4 * len(counts)
    figure, panel = _one_panel(side, side + 0.4)
    names = [style.shortened(name, 16) for name in scored.outcome.classes]
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    panel.pcolormesh(edges, edges, rates, cmap="Blues", vmin=0, vmax=1.1)
    panel.set(aspect="equal", ylim=(edges[-1], edges[0]))
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if rates[row, column] > 0.6 else style.INK
        panel.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    panel.set_xticks(range(len(names)), names, rotation=0 if len(names) < 3 else 90)
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel="Predicted", ylabel="Observed", title="Confusion table")
    panel.grid(visible=False)
    return figure


def _observed_predicted(scored: Scored) -> Figure:
    both = np.array([scored.linear[:, 0], scored.outcome.labels(scored.codes)])
    margin = 0.04 * np.ptp(both) or 1
    ends = (both.min() - margin, both.max() + margin)
    figure, panel = _square("Predicted", "Observed", "Observed against predicted", ends)
    panel.plot(*both, "o", color=_BLUE, alpha=0.6, mew=0, rasterized=both.shape[1] > 2000)
    return figure


def _kaplan_meier(scored: Scored) -> Figure:
    times, events, risks, _, _ = scored.follow_up
    figure, axes = style.panels(2, 1, 2.2, 5.6, sharex=True, height_ratios=[6, 1])
    curves, table = axes[:, 0]
    ticks = MaxNLocator(6).tick_values(0, times.max() or 1)
    ticks = ticks[ticks <= times.max()]
    for row, (name, colour) in enumerate(zip(GROUPS, (_BLUE, _RED), strict=True)):
        own = (risks > 0) == row
        for tick in ticks:
            at_risk = f"{np.sum(times[own] >= tick):,}"
            table.text(tick, row, at_risk, ha="center", va="center", color=colour)
        if own.any():
            curve = ecdf(censored(times[own], events[own])).sf
            steps = np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]
            curves.step(*steps, where="post", color=colour, label=name.capitalize())
            lost = times[own & (events == 0)]
            curves.plot(lost, curve.evaluate(lost), "|", color=colour, ms=5)
    title = "Kaplan-Meier curves"
    if not np.isnan(p := thresholds.log_rank_p(scored)):
        title += f"; log-rank p {'' if p < 0.001 else '= '}{prose.p_value(p)}"
    curves.set(ylabel="Share without the event", ylim=(0, 1.03), title=title)
    curves.legend(loc="lower left")
    table.set_yticks([0, 1], [name.capitalize() for name in GROUPS])
    table.set(xlabel="Time", xticks=ticks, ylim=(1.6, -0.6), title="Numbers at risk")
    table.grid(visible=False)
    return figure


def _panel_values(document: Document, scored: Scored, values: np.ndarray) -> Figure:
    outcome = scored.outcome
    codes = scored.codes
    names, shown = _standard_rows(document, values)
    groups = codes
    titles = outcome.classes
    if scored.link.kind == "survival":
        groups = 1 - outcome.table[codes, 1]
        titles = ("Event", "Censored")
    order = np.lexsort((scored.link.predictions(scored.linear)["score"], codes, groups))
    figure, panel = _one_panel(1.5 + 0.17 * len(names), 7.5)
    # The file holds these pixels as they are. With one a cell, some viewers would blur them.
    pixels = shown[:, order].repeat(_DOWN, axis=0).repeat(-(-_ACROSS // len(order)), axis=1)
    extent = (-0.5, len(order) - 0.5, len(names) - 0.5, -0.5)
    image = panel.imshow(
        pixels, "RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none", extent=extent
    )
    panel.set_yticks(range(len(names)), names)
    if titles:
        sizes = np.bincount(groups.astype(int), minlength=len(titles))
        panel.set_xticks(sizes.cumsum() - sizes / 2 - 0.5, [style.shortened(t, 16) for t in titles])
        panel.vlines(sizes.cumsum()[:-1] - 0.5, -0.5, len(names) - 0.5, color=style.INK)
    else:
        places = np.linspace(0, len(codes) - 1, 5).round().astype(int)
        panel.set_xticks(places, list(map(prose.rounded, outcome.labels(codes[order][places]))))
    panel.set(xlabel=_SAMPLE_AXES[scored.link.kind], title=f"The panel's values{_part(document)}")
    panel.grid(visible=False)
    figure.colorbar(image, label="Training SDs", pad=0.02, aspect=5 + len(names) / 2)
    return figure


def _standard_rows(document: Document, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A row for each feature in training SDs, or for each level of a category as -1 and 1."""
    standard = scales.standard(scales.Measured(document.training.panel, values))
    names = []
    rows = []
    for place, feature in enumerate(document.features[:_MOST_FEATURES]):
        name = _short_name(feature.symbol or feature.name)
        if not feature.levels:
            names.append(name)
            rows.append(standard[:, place])
        for code, level in enumerate(feature.levels):
            names.append(f"{name} {style.shortened(level, 12)}")
            rows.append(np.where(values[:, place] == code, 1, -1) + standard[:, place])
    return names, np.array(rows)


def _effects(document: Document, scored: Scored, table: pd.DataFrame) -> Figure:
    figure, panel = _one_panel(1.5 + 0.24 * len(table), 6.5)
    rows = np.arange(len(table))
    series = {
        "effect": ("Training, not corrected for selection", _BLUE, "o"),
        "new_effect": ("New cohort", _RED, "s"),
    }
    for shift, column in enumerate(name for name in series if name in table):
        name, colour, marker = series[column]
        middle = table[column]
        reach = np.abs([middle - table[f"{column}_low"], table[f"{column}_high"] - middle])
        panel.errorbar(
            middle, rows + 0.3 * shift, xerr=reach, fmt=marker, c=colour, label=name, lw=1
        )
    panel_features = document.features[: len(table)]
    names = [_short_name(each.symbol or each.name) for each in panel_features]
    if scored.outcome.classes:
        directions = [style.shortened(each.direction, 28) for each in panel_features]
        names = [", ".join(pair) for pair in zip(names, directions, strict=True)]
    panel.set_yticks(rows, names)
    panel.axvline(scored.outcome.no_effect, color=style.GREY, linestyle=":")
    if scored.link.kind == "survival":
        style.log_scale(panel, "x")
    panel.set(xlabel=_EFFECT_AXES[scored.link.kind], ylim=(len(rows) - 0.3, -0.7))
    panel.set_title(f"Effects, with 95% intervals{_part(document)}")
    style.legend(figure, columns=2)
    return figure


def _partial_effects(document: Document, table: pd.DataFrame) -> Figure:
    by_feature = table.groupby("feature", sort=False)
    columns = min(len(by_feature), 4)
    figure, axes = style.panels(-(-len(by_feature) // columns), columns, 1.9, sharey=True)
    for panel, (name, rows) in zip(axes.flat, by_feature, strict=False):
        if rows["value"].isna().all():
            panel.plot([style.shortened(each, 10) for each in rows["level"]], rows["score"], "o")
        else:
            panel.plot(rows["value"], rows["score"], "o-", color=_BLUE)
            panel.locator_params("x", nbins=3)
        panel.set_xlabel(_short_name(str(name)))
        if document.link.n_scores > 2:
            panel.set_title(style.shortened(rows["class"].iloc[0], 20))
    for panel in axes.flat[len(by_feature) :]:
        panel.remove()
    figure.supylabel(_SCORE_AXES[document.link.kind], size="medium")
    figure.suptitle("Partial effects of the most important features", size="medium")
    return figure


def _short_name(name: str) -> str:
    """Lineages begin alike, so they are known by their last rank."""
    return style.shortened(name.rpartition("|")[2] if "__" in name else name, 28)


def _part(document: Document) -> str:
    count = len(document.features)
    return f" (first {_MOST_FEATURES} of {count:,})" if count > _MOST_FEATURES else ""
