"""The figures that reviewers ask for, from held-out predictions or from a second cohort."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import ecdf

from stabkit import metrics, prose
from stabkit._base.files import Content
from stabkit.plots import style
from stabkit.signature import cohort
from stabkit.signature.classes import ClassLink
from stabkit.signature.document import Document
from stabkit.signature.link import Link, Observed
from stabkit.signature.survival import GROUPS, RiskLink, censored

_BLUE, _RED = style.colour("forest"), style.colour("bagging")
_MOST_ROWS = 50  # of features
_AXES = {  # of the panel's values, and of its effects
    "classes": ("Samples, by class and then by score", "AUC of the feature alone"),
    "numeric": ("Samples, by rising outcome", "Spearman's correlation"),
    "survival": ("Samples, by time", "Hazard ratio for one SD"),
}


@style.styled
def draw(
    document: Document,
    observed: Observed,
    shares: np.ndarray,
    values: np.ndarray,
    effects: pd.DataFrame,
) -> dict[str, Figure]:
    """Each figure by name. `shares` and `values` have a row for each observed sample."""
    link = document.link
    drawn = {name: _BY_KIND[name](link, observed, shares) for name in link.figures}  # type: ignore[operator]
    return drawn | {
        "panel_values": _panel_values(document, observed, shares, values),
        "effects": _effects(document, observed, effects.head(_MOST_ROWS)),
    }


def files(figures: dict[str, Figure]) -> dict[str, Content]:
    """Each figure as SVG and as PDF, by its name in an output folder."""
    found: dict[str, Content] = {}
    for name, figure in figures.items():
        for form in ("svg", "pdf"):
            found[f"figures/{name}.{form}"] = style.render(figure, form, dpi=200)
            figure.set_layout_engine(None)  # laying it out again would double the time
    return found


def _square(
    x: str, y: str, title: str, ends: tuple[float, float] = (-0.02, 1.02)
) -> tuple[Figure, Axes]:
    figure, axes = style.panels(height=4.0, width=4.2)
    axes[0, 0].plot(ends, ends, ":", color=style.GREY)
    axes[0, 0].set(xlabel=x, ylabel=y, title=title, xlim=ends, ylim=ends, aspect="equal")
    return figure, axes[0, 0]


def _roc(link: ClassLink, observed: Observed, shares: np.ndarray) -> Figure:
    from sklearn.metrics import roc_curve

    figure, panel = _square("1 - specificity", "Sensitivity", "ROC curve; the dot is the threshold")
    merits = link.merits(shares)
    for code in range(link.n_scores) if link.positive is None else [link.positive]:
        cases, called = observed.codes == code, merits.argmax(axis=1) == code
        if cases.any() and not cases.all():
            auc = metrics.auc(cases, merits[:, code])
            name = f"{style.shortened(link.classes[code], 20)}, AUC {auc:.2f}"
            (line,) = panel.plot(*roc_curve(cases, merits[:, code])[:2], label=f" {name}")
            panel.plot(
                called[~cases].mean(), called[cases].mean(), "o", ms=6, color=line.get_color()
            )
    if len(panel.lines) > 1:
        panel.legend(loc="lower right")
    return figure


def _calibration(link: ClassLink | RiskLink, observed: Observed, shares: np.ndarray) -> Figure:
    if isinstance(link, RiskLink):
        about = f"the event by time {prose.rounded(link.chances(observed, shares)[0])}"
    elif link.positive is None:
        about = "the class called"
    else:
        about = style.shortened(link.classes[link.positive], 20)
    title = "Calibration, with 95% intervals"
    figure, panel = _square(f"Predicted chance of {about}", "Observed share", title)
    bins = link.calibration_bins(observed, shares)
    reach = np.abs([bins["observed"] - bins["low"], bins["high"] - bins["observed"]])
    panel.errorbar(
        bins["predicted"], bins["observed"], reach, fmt="o-", color=_BLUE, elinewidth=0.8
    )
    return figure


def _confusion(link: ClassLink, observed: Observed, shares: np.ndarray) -> Figure:
    counts, side = link.confusion(observed.codes, shares), 2.4 + 0.4 * link.n_scores
    figure, axes = style.panels(height=side, width=side + 0.4)
    panel, names = axes[0, 0], [style.shortened(name, 16) for name in link.classes]
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    panel.imshow(rates, cmap="Blues", vmin=0, vmax=1.1)
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if rates[row, column] > 0.6 else style.INK
        panel.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    panel.set_xticks(range(len(names)), names, rotation=0 if len(names) < 3 else 90)
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel="Predicted", ylabel="Observed", title="Confusion table")
    panel.grid(visible=False)
    return figure


def _observed_predicted(link: Link, observed: Observed, shares: np.ndarray) -> Figure:
    both = np.array([shares[:, 0], observed.outcome.labels(observed.codes)])
    margin = 0.04 * np.ptp(both) or 1
    ends = (both.min() - margin, both.max() + margin)
    figure, panel = _square("Predicted", "Observed", "Observed against predicted", ends)
    panel.plot(*both, "o", color=_BLUE, alpha=0.6, mew=0, rasterized=both.shape[1] > 2000)
    return figure


def _kaplan_meier(link: RiskLink, observed: Observed, shares: np.ndarray) -> Figure:
    times, events = observed.outcome.table[observed.codes].T
    figure, axes = style.panels(2, 1, 2.2, 5.6, sharex=True, height_ratios=[6, 1])
    curves, table = axes[:, 0]
    ticks = MaxNLocator(6).tick_values(0, times.max() or 1)
    ticks = ticks[ticks <= times.max()]
    for row, (name, colour) in enumerate(zip(GROUPS, (_BLUE, _RED), strict=True)):
        own = (shares[:, 0] > 0) == row
        for tick in ticks:
            table.text(
                tick, row, f"{np.sum(times[own] >= tick):,}", ha="center", va="center", color=colour
            )
        if own.any():
            curve, lost = ecdf(censored(times[own], events[own])).sf, times[own & (events == 0)]
            steps = np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]
            curves.step(*steps, where="post", color=colour, label=name.capitalize())
            curves.plot(lost, curve.evaluate(lost), "|", color=colour, ms=5)
    p = link.details(observed, shares).get("log_rank_p")
    test = (
        f"; log-rank p {'' if p < 0.001 else '= '}{prose.p_value(p)}"
        if isinstance(p, float)
        else ""
    )
    curves.set(ylabel="Share without the event", ylim=(0, 1.03), title=f"Kaplan-Meier curves{test}")
    curves.legend(loc="lower left")
    table.set_yticks([0, 1], [name.capitalize() for name in GROUPS])
    table.set(xlabel="Time", xticks=ticks, ylim=(1.6, -0.6), title="Numbers at risk")
    table.grid(visible=False)
    return figure


def _panel_values(
    document: Document, observed: Observed, shares: np.ndarray, values: np.ndarray
) -> Figure:
    link, outcome, codes = document.link, observed.outcome, observed.codes
    names = [
        f"{style.shortened(each.symbol or each.name, 24)} {style.shortened(level, 12)}".strip()
        for each in document.features
        for level in each.levels or [""]
    ][:_MOST_ROWS]
    groups, titles = codes, outcome.classes
    if isinstance(link, RiskLink):
        groups, titles = 1 - outcome.table[codes, 1], ("Event", "Censored")
    order = np.lexsort((link.predictions(shares)["score"], codes, groups))
    figure, axes = style.panels(height=1.5 + 0.17 * len(names), width=7.5)
    panel, shown = axes[0, 0], cohort.standard(document.features, values)[order, : len(names)]
    image = panel.imshow(
        shown.T, "RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="nearest"
    )
    panel.set_yticks(range(len(names)), names)
    if titles:
        sizes = np.bincount(groups.astype(int), minlength=len(titles))
        panel.set_xticks(sizes.cumsum() - sizes / 2 - 0.5, [style.shortened(t, 16) for t in titles])
        panel.vlines(sizes.cumsum()[:-1] - 0.5, -0.5, len(names) - 0.5, color=style.INK)
    else:
        places = np.linspace(0, len(codes) - 1, 5).round().astype(int)
        panel.set_xticks(places, list(map(prose.rounded, outcome.labels(codes[order][places]))))
    panel.set(xlabel=_AXES[link.kind][0], title="The panel's values")
    panel.grid(visible=False)
    figure.colorbar(image, label="Training SDs", pad=0.02, aspect=5 + len(names) / 2)
    return figure


def _effects(document: Document, observed: Observed, table: pd.DataFrame) -> Figure:
    figure, axes = style.panels(height=1.5 + 0.24 * len(table), width=6.5)
    panel, rows = axes[0, 0], np.arange(len(table))
    series = {
        "effect": ("Training, not corrected for selection", _BLUE),
        "new_effect": ("New cohort", _RED),
    }
    for shift, column in enumerate(name for name in series if name in table):
        middle, (name, colour) = table[column], series[column]
        reach = np.abs([middle - table[f"{column}_low"], table[f"{column}_high"] - middle])
        panel.errorbar(
            middle, rows + 0.3 * shift, xerr=reach, fmt="os"[shift], color=colour, label=name, lw=1
        )
    names = [style.shortened(each.symbol or each.name, 24) for each in document.features]
    if observed.outcome.classes:
        names = [
            f"{n}, {style.shortened(d, 28)}"
            for n, d in zip(names, table["direction"], strict=False)
        ]
    panel.set_yticks(rows, names[: len(rows)])
    panel.axvline(observed.outcome.no_effect, color=style.GREY, linestyle=":")
    if isinstance(document.link, RiskLink):
        style.log_scale(panel, "x")
    panel.set(xlabel=_AXES[document.link.kind][1], ylim=(len(rows) - 0.3, -0.7))
    panel.set_title("Effects, with 95% intervals")
    style.legend(figure, columns=2)
    return figure


_BY_KIND = {
    "roc": _roc,
    "calibration": _calibration,
    "confusion": _confusion,
    "observed_predicted": _observed_predicted,
    "kaplan_meier": _kaplan_meier,
}
