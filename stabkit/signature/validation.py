"""A signature on a new cohort: its predictions and, given the outcome, how well they did."""

import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stabkit import __version__, prose
from stabkit._base.errors import StabkitError
from stabkit._base.files import Content, Output
from stabkit.dataset import Dataset
from stabkit.labels import times_and_events
from stabkit.options import Estimator
from stabkit.resampling import Design, Split
from stabkit.signature import cohort
from stabkit.signature.document import Document, plain
from stabkit.signature.link import Json, Observed
from stabkit.signature.ridge import LINKS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = {"panel_values", "effects"}.union(*(link.figures for link in LINKS.values()))
FIGURE_FILES = tuple(
    f"figures/{name}.{form}" for name in sorted(_FIGURES) for form in ("svg", "pdf")
)
FILES = ("predictions.csv", "validation.json", "validation.md", "effects.csv", *FIGURE_FILES)
_EFFECT = ["effect", "effect_low", "effect_high"]


class Validation:
    """What `Signature.validate` returns. Print it for the verdict in words.

    `predictions` has a row for each sample, and `features` one for each feature of the panel.
    `value`, `low` and `high` are of the `measure`, and are NaN if no outcome can tell.
    """

    def __init__(
        self, document: Document, data: Dataset, rescale: bool, preprocess: Estimator | str | None
    ) -> None:
        self._document, self.data, self._rescale = document, data, rescale
        self._cohort = found = cohort.prepare(document, data, preprocess)
        link, scales = document.link, {"as_given": found.values}
        if rescale or data.n_samples >= cohort.FEWEST_TO_RESCALE:
            scales["rescaled"] = cohort.rescaled(document, found.values)
        shares = {name: link.shares(cohort.linear(document, each)) for name, each in scales.items()}
        chosen = "rescaled" if rescale else "as_given"
        self._values, self._shares = scales[chosen], shares[chosen]
        given = outcome_columns(data)
        if len(given.columns) not in (0, link.n_columns):
            flags = "--time and --event" if link.n_columns == 2 else "--label"
            raise StabkitError(
                f"the signature's outcome is {link.kind}, so name the cohort's with {flags}"
            )
        self._observed = link.observed(given) if len(given.columns) else None
        self.predictions = prediction_table(document, data, self._shares)
        self.warnings = [*found.warnings, *(self._observed.warnings if self._observed else ())]
        self.features, self.measure = panel_table(document), link.measure
        self._judged = {name: self._judge(each) for name, each in shares.items()}
        self._main = self._judged[chosen]
        self.value, self.low, self.high = (self._main[name] for name in ("value", "low", "high"))
        if self._observed and len(set(self._observed.codes)) > 1:
            self.features = self._with_new_effects(self._observed)

    @property
    def has_outcome(self) -> bool:
        return self._observed is not None

    @property
    def verdict(self) -> str:
        """The answers in plain words, and then the warnings."""
        return self._words(markdown=False)

    def to_dict(self) -> dict[str, Json]:
        """The content of validation.json."""
        main = dict(self._main)
        content = {
            "measure": self.measure,
            **{name: main.pop(name) for name in ("value", "low", "high")},
            "missing_features": self._cohort.missing,
            "verdict": self.verdict,
            "samples": len(self._observed.rows) if self._observed else 0,
            **main,
            "rescale": self._rescale,
            "shifted": self._cohort.shifted,
            **self._judged,
            "training": self._document.accuracy,
            "samples_in_training": self._cohort.in_training,
            "features": self.features.astype(object)
            .where(self.features.notna(), None)
            .to_dict("records"),
            "warnings": self.warnings,
            "stabkit": __version__,
        }
        return {name: plain(value) for name, value in content.items()}

    def figures(self) -> dict[str, "Figure"]:
        """The figures that reviewers ask for, by name. Without an outcome there are none."""
        from stabkit.signature import figures

        if not (observed := self._observed) or not len(observed.rows):
            return {}
        values, shares = self._values[observed.rows], self._shares[observed.rows]
        return figures.draw(self._document, observed, shares, values, self.features)

    def save(self, folder: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
        """Write predictions.csv; given the outcome, also the validation and its figures.

        Args:
            folder: Where they go. A file of yours that is in the way is moved aside.
            inputs: Further files that must not be replaced.
        """
        contents: dict[str, Content] = {"predictions.csv": self.predictions}
        if self._observed:
            from stabkit.signature import figures

            contents |= figures.files(self.figures()) | {
                "validation.json": json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n",
                "validation.md": f"# Validation\n\n{self._words(markdown=True)}\n",
                "effects.csv": self.features,
            }
        Output(folder, contents, [*self.data.sources, *inputs]).write(contents, FILES)

    def __repr__(self) -> str:
        return self.verdict

    def _repr_markdown_(self) -> str:
        return self._words(markdown=True)

    def _judge(self, shares: np.ndarray) -> dict[str, Json]:
        link, observed = self._document.link, self._observed
        if not observed or not len(observed.rows):
            return dict.fromkeys(("value", "low", "high"), np.nan)
        shares, everyone = shares[observed.rows], np.arange(len(observed.rows))
        split = Split(everyone[:0], everyone, observed.codes, 0)
        scorer = link.scorer(observed.outcome, Design(observed.codes), [split], refitted=False)
        rates = scorer.rates([link.merits(shares)])
        ends = {"value": "", "low": "_low", "high": "_high"}
        found: dict[str, Json] = {name: rates.pop(link.measure + end) for name, end in ends.items()}
        return found | rates | link.details(observed, shares)

    def _with_new_effects(self, observed: Observed) -> pd.DataFrame:
        panel, outcome = self._document.features, observed.outcome
        firsts = np.cumsum([len(each.centres) for each in panel]) - 1  # of two levels, the second
        values = self._cohort.values[np.ix_(observed.rows, firsts)]
        highest = np.array([each.highest for each in panel])
        effects = outcome.effects(values, observed.codes, np.zeros_like(observed.codes), highest)
        before = self.features["effect"].to_numpy()
        effects[:, np.isnan(values).all(axis=0) | np.isnan(before)] = np.nan
        agreement = (effects[0] - outcome.no_effect) * (before - outcome.no_effect)
        kept = pd.Series(agreement > 0, dtype="boolean").mask(np.isnan(agreement))
        new = {f"new_{name}": each for name, each in zip(_EFFECT, effects, strict=True)}
        return self.features.assign(**new, kept_direction=kept)

    def _words(self, markdown: bool) -> str:
        kept = self.features.get("kept_direction", pd.Series(dtype="boolean")).dropna()
        answers = prose.paragraphs(
            "signature",
            "validation",
            markdown,
            link=self._document.link,
            panel=self._document.features,
            training=plain(self._document.accuracy),
            data=self.data,
            tested=None if self._observed is None else len(self._observed.rows),
            found=plain(self._main),
            scales=plain(self._judged),
            rescale=self._rescale,
            cohort=self._cohort,
            kept=kept,
            turned=[self._document.features[row].shown for row in kept.index[~kept]],
        )
        return prose.with_warnings(answers, self.warnings, markdown)


def outcome_columns(data: Dataset) -> pd.DataFrame:
    """The outcome as it was given: no column, one, or the time and the event."""
    if not data.has_outcome:
        given = data.sheet[list(data.labelled_by)]
    else:
        given = pd.DataFrame(times_and_events(data.y) if data.y.dtype.names else data.y)
    names = ["time", "event"] if given.shape[1] == 2 else ["observed"] * given.shape[1]
    return given.set_axis(names, axis=1).set_axis(data.sample_ids)


def prediction_table(document: Document, data: Dataset, shares: np.ndarray) -> pd.DataFrame:
    """predictions.csv: `sample`, `prediction` and `score`, and then the outcome if it is known."""
    parts = [document.link.predictions(shares), outcome_columns(data).reset_index(drop=True)]
    table = pd.concat([pd.DataFrame({"sample": data.sample_ids}), *parts], axis=1)
    return table.astype({"event": "Int8"}) if "event" in table else table


def panel_table(document: Document) -> pd.DataFrame:
    """A row for each feature of the panel."""
    panel = document.features
    table = pd.DataFrame({"feature": [each.name for each in panel]})
    if any(each.symbol for each in panel):
        table["symbol"] = [each.symbol for each in panel]
    table["direction"] = [each.direction for each in panel]
    table[_EFFECT] = np.array([each.effect for each in panel], float)
    return table
