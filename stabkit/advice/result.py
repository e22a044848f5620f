"""What `advise` returns."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stabkit._base import garbage
from stabkit._base.output import Output
from stabkit._base.words import anonymous
from stabkit.advice import record, wording
from stabkit.advice.batches import label_by_batch
from stabkit.advice.evidence import Evidence
from stabkit.advice.findings import Findings
from stabkit.advice.forecast import Outlook
from stabkit.advice.lists import Lists
from stabkit.advice.plan import Plan
from stabkit.advice.transfer import Transfer
from stabkit.protocol import Protocol
from stabkit.signature import Signature, appraisal, roster
from stabkit.signature.appraisal import Appraisal
from stabkit.signature.choice import Choice
from stabkit.signature.scored import Scored
from stabkit.signature.validation import beside_outcomes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = ("features", "forecast", "signature", "predictions", "comparison", "samples")
_TEXTS = ("verdict.md", "methods.md", "advice.json", "signature.json", roster.FILE_NAME)
_ON_COHORTS = (
    *(f"{name}.csv" for name in ("cohort_effects", "cohorts", "transfer")),
    *(f"figures/{name}.{form}" for name in ("forest_plot", "transfer") for form in ("svg", "pdf")),
)
FILES = (*_TEXTS, *(f"{name}.csv" for name in _TABLES), *appraisal.FILES, *_ON_COHORTS)


@dataclass(frozen=True, repr=False)
class Advice:
    """The verdict and its tables. docs/reference.md lists the attributes that are public."""

    protocol: Protocol
    plan: Plan
    outlooks: dict[str, Outlook]
    references: pd.DataFrame
    findings: Findings
    features: pd.DataFrame
    choice: Choice
    samples: pd.DataFrame
    forecast_pairs: int  # of halves, behind `samples`
    lists: Lists
    batches: pd.DataFrame | None
    transfer: Transfer | None
    warnings: list[str]

    @property
    def evidence(self) -> Evidence:
        return self.findings.evidence

    @property
    def p_value(self) -> float:
        """The chance that shuffled labels give features as strong as these."""
        return self.evidence.global_p

    @property
    def importance(self) -> str:
        return self.plan.importances[0]

    @property
    def top(self) -> int:
        return self.plan.top

    @property
    def trees_needed(self) -> dict[str, int]:
        """The trees at which "accuracy", "predictions" and "selection" settle."""
        return self.outlooks[self.importance].trees_needed(self.plan.tolerances)

    @property
    def ceiling(self) -> float:
        """Selection stability with infinitely many trees, by the chosen importance."""
        return self.outlooks[self.importance].ceiling

    @property
    def shuffled(self) -> float:
        """Selection stability under shuffled labels."""
        return float(self.references["shuffled"].iloc[-1])

    @property
    def replication(self) -> float:
        """The Kuncheva index between the lists of two disjoint halves of the samples."""
        return float(self.references["replication"].iloc[-1])

    @property
    def forecast(self) -> pd.DataFrame:
        """Each importance's curves. `measured` marks the sizes within the pilot."""
        curves = pd.concat([each.curves for each in self.outlooks.values()], ignore_index=True)
        return curves[np.isfinite(curves["trees"])].astype({"trees": int}).reset_index(drop=True)

    @property
    def trusted(self) -> pd.DataFrame:
        """The rows of `features` with that verdict."""
        return self.features[self.features["verdict"] == "trusted"]

    @property
    def signature(self) -> pd.DataFrame:
        """The accuracy and stability of panels of each size, by three ways of choosing them."""
        return self.choice.selectors

    @property
    def comparison(self) -> pd.DataFrame:
        """The signature beside a forest, the covariates and your own models, on the same folds."""
        return self.choice.models

    @property
    def predictions(self) -> pd.DataFrame:
        """Each sample's prediction, by signatures that were chosen and fitted without it."""
        held_out = self.choice.document.link.predictions(self.choice.held_out)
        return beside_outcomes(self.protocol.data, held_out)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that reviewers ask for, by name, from the held-out predictions."""
        return self._appraisal.tables

    @property
    def samples_needed(self) -> int | None:
        """The study size at which Kuncheva's index of the top s would reach one half.

        It is None if that is not known, or if a few trusted features would be found again as it is.
        """
        return self.lists.samples_needed()

    def model(self) -> Signature:
        """The recommended signature, fitted to all the samples and locked."""
        return Signature(self.choice.document, self.choice.roster)

    def figures(self) -> dict[str, "Figure"]:
        """The figures of the held-out predictions, the panel and any cohorts, by name."""
        from stabkit.advice.forest_plot import forest_plot

        drawn = self._appraisal.figures()
        if self.transfer:
            drawn["transfer"] = self.transfer.figure()
        if self.cohort_effects is not None:
            outcome = self.protocol.data.outcome
            drawn["forest_plot"] = forest_plot(self.features, self.cohort_effects, outcome)
        return drawn

    @property
    def selections(self) -> np.ndarray:
        """(splits, s): the columns in each split's list, which `frequency` counts."""
        return self.outlooks["expected"].selections

    @property
    def label_by_batch(self) -> pd.DataFrame | None:
        """With `strata`, the classes or the outcomes in each batch."""
        return label_by_batch(self.protocol) if self.protocol.strata else None

    @property
    def cohorts(self) -> pd.DataFrame | None:
        """With cohorts, the accuracy in each of a signature that was made without it."""
        return self.transfer.cohorts if self.transfer else None

    @cached_property
    def cohort_effects(self) -> pd.DataFrame | None:
        """With cohorts, each feature's effect in each."""
        replication = self.findings.replication
        return replication.table(self.features) if replication else None

    @property
    def verdict(self) -> str:
        """How the study was read, the answers and the warnings, with blank lines between them."""
        return wording.verdict(self)

    def sections(self, with_samples: bool = True) -> dict[str, str]:
        """The verdict as Markdown, by part.

        Args:
            with_samples: Whether to name the samples that were left out or are in doubt.

        Returns:
            "reading", "signal", "features", "lists", "trees", "signature" and any "warnings".
        """
        return wording.sections(self, markdown=True, with_samples=with_samples)

    @property
    def methods(self) -> str:
        """Text for a paper's methods section: what was run for each figure, with sources."""
        return wording.methods(self)

    def to_dict(self, with_samples: bool = True) -> dict[str, object]:
        """The content of advice.json.

        Args:
            with_samples: Whether its notes name the samples that were left out or are in doubt.
        """
        return record.of(self, with_samples)

    def files(self, with_samples: bool = True) -> dict[str, str]:
        """The texts that `save` writes, by name.

        Args:
            with_samples: Whether they may name samples.
        """
        verdict = wording.verdict(self, markdown=True, with_samples=with_samples)
        facts = self.to_dict(with_samples)
        return {
            "verdict.md": f"# Verdict\n\n{verdict}\n",
            "methods.md": f"# Methods\n\n{wording.methods(self, markdown=True)}\n",
            "advice.json": json.dumps(facts, indent=2, ensure_ascii=False, allow_nan=False) + "\n",
            "signature.json": self.choice.document.text(),
        }

    @garbage.seldom_swept()
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the verdict, the methods, advice.json, signature.json, the tables and the figures.

        Args:
            folder: Where they go. An earlier run that differs moves into `earlier-N/` there.
        """
        from stabkit.signature import figures  # matplotlib is slow to import

        output = Output(folder, FILES, self.protocol.data.sources)
        tables = {f"{name}.csv": table for name, table in self._every_table().items()}
        private = {roster.FILE_NAME: self.choice.roster.text(self.choice.document.checksum)}
        contents = {**self.files(), **tables, **figures.files(self.figures()), **private}
        output.write(contents, private=[*private, *self._naming_samples()])

    def __repr__(self) -> str:
        return self.verdict

    def _repr_markdown_(self) -> str:
        return wording.verdict(self, markdown=True)

    @cached_property
    def _appraisal(self) -> Appraisal:
        data = self.protocol.data
        document = self.choice.document
        return Appraisal(
            document=document,
            scored=Scored(document.link, data.outcome, self.protocol.design, self.choice.held_out),
            sheet=data.sheet,
            values=self.choice.values,
            effects=self.model().features,
            left_out=data.left_out,
            use=self.plan.use,
        )

    def _every_table(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in _TABLES} | self.tables
        if self.cohort_effects is not None:
            tables["cohort_effects"] = self.cohort_effects
        if self.transfer:
            tables |= {"cohorts": self.transfer.cohorts, "transfer": self.transfer.table}
        return tables

    def _naming_samples(self) -> list[str]:
        """The files that name samples. The verdict does so only if some are in doubt."""
        said = [*self.protocol.data.notes, *self.warnings]
        if any(note != anonymous(note) for note in said):
            return ["predictions.csv", "verdict.md", "advice.json"]
        return ["predictions.csv"]
