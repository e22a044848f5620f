"""What `advise` returns."""

import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stabkit import __version__
from stabkit._base.files import Output
from stabkit.advice import wording
from stabkit.advice.batches import label_by_batch
from stabkit.advice.outlook import Outlook
from stabkit.advice.plan import Plan
from stabkit.protocol import Protocol

FILES = ("advice.json", "features.csv", "forecast.csv", "signature.csv")
_INTERVAL = {"selection_stability_low": "low", "selection_stability_high": "high"}


@dataclass(frozen=True, repr=False)
class Advice:
    """The verdict and its tables. docs/reference.md lists the attributes that are public."""

    protocol: Protocol
    plan: Plan
    outlooks: dict[str, Outlook]
    references: pd.DataFrame
    p_value: float
    features: pd.DataFrame
    signature: pd.DataFrame
    batches: pd.DataFrame | None
    warnings: list[str]

    @property
    def importance(self) -> str:
        return self.plan.importances[0]

    @property
    def top(self) -> int:
        return self.plan.top

    @property
    def trees_needed(self) -> dict[str, int]:
        return self.outlooks[self.importance].trees_needed(self.plan.tolerances)

    @property
    def ceiling(self) -> float:
        return self.outlooks[self.importance].ceiling

    @property
    def shuffled(self) -> float:
        return float(self.references["shuffled"].iloc[-1])

    @property
    def replication(self) -> float:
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
    def selections(self) -> np.ndarray:
        """(splits, s): the columns in each split's list, which `frequency` counts."""
        return self.outlooks["expected"].selections

    @property
    def label_by_batch(self) -> pd.DataFrame | None:
        return label_by_batch(self.protocol) if self.protocol.strata else None

    @property
    def verdict(self) -> str:
        """Paragraphs of plain words, with blank lines between them."""
        return "\n\n".join(wording.verdict(self))

    @property
    def methods(self) -> str:
        """A paragraph for a paper's methods section."""
        return wording.methods(self)

    def to_dict(self) -> dict[str, Any]:
        """The content of advice.json."""
        forecasts = {name: self._forecast_of(name) for name in self.outlooks}
        return {
            "verdict": self.verdict,
            "method": self.plan.method,
            "importance": self.importance,
            "top": self.plan.top,
            **forecasts.pop(self.importance),
            "shuffled": self.shuffled,
            "replication": self.replication,
            "p_value": self.p_value,
            "rate": self.plan.rate,
            "control": self.plan.control,
            "trusted": self.trusted["feature"].tolist(),
            "warnings": self.warnings,
            "notes": list(self.protocol.data.notes),
            "other_importances": forecasts,
            "references": _records(self.references),
            "signature": _records(self.signature),
            "label_by_batch": self._batch_counts(),
            "leave_one_batch_out": None if self.batches is None else _records(self.batches),
            "methods": self.methods,
            "seed": self.protocol.design.seed,
            "design": self.protocol.settings(),
            "stabkit": __version__,
        }

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write advice.json, features.csv, forecast.csv and signature.csv."""
        content = json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)
        tables = {f"{n}.csv": getattr(self, n) for n in ("features", "forecast", "signature")}
        Output(folder).write({"advice.json": content + "\n", **tables})

    def __repr__(self) -> str:
        return self.verdict

    def _forecast_of(self, importance: str) -> dict[str, Any]:
        outlook, curves = self.outlooks[importance], self.forecast
        curves = curves[curves["importance"] == importance].drop(columns=["method", "importance"])
        needed = outlook.trees_needed(self.plan.tolerances)
        at_pilot = float(outlook.at(outlook.pilot)["selection_stability"])
        return {
            "pilot": outlook.pilot,
            "trees_needed": needed,
            "ceiling": outlook.ceiling,
            "instability": {
                "trees": outlook.pilot,
                "seed": max(outlook.ceiling - at_pilot, 0.0),
                "samples": 1 - max(outlook.ceiling, at_pilot),
            },
            "forecast": _records(curves.rename(columns=_INTERVAL)),
        }

    def _batch_counts(self) -> dict[str, dict[str, int]] | None:
        if (counts := self.label_by_batch) is None:
            return None
        classes = self.protocol.data.classes
        return {
            row[0]: dict(zip(classes, row[1:], strict=True)) for row in counts.to_numpy().tolist()
        }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))
