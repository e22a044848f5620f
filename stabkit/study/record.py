"""One method's results on all splits, and the measures that are read from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stabkit import metrics
from stabkit.metrics import Estimate
from stabkit.resampling import Split
from stabkit.study.summary import Summary


class Tested(NamedTuple):
    """Every test row of every split, split after split."""

    splits: np.ndarray
    rows: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, splits: Sequence[Split]) -> "Tested":
        return cls(
            np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
            np.concatenate([split.test for split in splits]),
            np.concatenate([split.codes[split.test] for split in splits]),
        )

    def per_split(self, measure: str, predicted: np.ndarray) -> np.ndarray:
        """Each split's "accuracy", or its "bcr" over the classes that its test rows have."""
        classes = self.codes if measure == "bcr" else np.zeros_like(self.codes)
        shape = (self.splits[-1] + 1, classes.max() + 1)
        cells = np.ravel_multi_index((self.splits, classes), shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        hits = np.bincount(cells, predicted == self.codes, np.prod(shape)).reshape(shape)
        return (hits / np.maximum(counts, 1)).sum(axis=1) / (counts > 0).sum(axis=1)

    def estimate(self, measure: str, predicted: np.ndarray) -> Estimate:
        """The "accuracy", "bcr" or "prediction_stability" of one prediction a test row."""
        if measure == "prediction_stability":
            return metrics.prediction_stability_estimate(self.rows, predicted, self.splits)
        return Estimate.mean_of(self.per_split(measure, predicted))


@dataclass(frozen=True)
class Record:
    """A selector has no predictions, and some classifiers no importances: those axes are empty."""

    sizes: tuple[int, ...]
    importances: tuple[str, ...]
    predictions: np.ndarray  # (sizes, entries of `Tested`)
    rankings: np.ndarray  # (importances, sizes, splits, keep)
    chosen: np.ndarray  # (importances, sizes, splits) how many features score above 0
    scores: np.ndarray  # (importances, features) mean over splits, at the largest size

    @classmethod
    def of(
        cls, sizes: Sequence[int], importances: Sequence[str], summaries: Sequence[Summary]
    ) -> "Record":
        total = np.zeros(summaries[0].scores.shape)
        for summary in summaries:
            total += summary.scores
        return cls(
            sizes=tuple(int(size) for size in sizes),
            importances=tuple(importances[: len(total)]),
            predictions=np.concatenate([summary.predictions for summary in summaries], axis=1),
            rankings=np.stack([summary.rankings for summary in summaries], axis=2),
            chosen=np.stack([summary.chosen for summary in summaries], axis=2),
            scores=total / len(summaries),
        )

    def stability(self, kind: int, place: int, s: int, short: bool = False) -> Estimate:
        """Agreement between the splits' top `s`; if `short`, less the places filled at random."""
        lists = self.rankings[kind, place, :, :s]
        if short:
            lists = [row[:n] for row, n in zip(lists, self.chosen[kind, place], strict=True)]  # type: ignore[assignment]
        return metrics.nogueira_estimate(lists, self.scores.shape[1])

    def rank_quantiles(self, kind: int, place: int, quantiles: Sequence[float]) -> np.ndarray:
        """(quantiles, features) of the rank over splits, from 1. Past the kept ranks it is NaN."""
        rankings = self.rankings[kind, place]
        features = rankings.T.ravel()  # in order of rank, which a stable sort preserves
        ranks = features.argsort(kind="stable") // len(rankings) + 1
        counts = np.bincount(features, minlength=self.scores.shape[1])
        wanted = np.round(np.multiply(quantiles, len(rankings) - 1)).astype(int)[:, None]
        found = ranks[np.minimum(counts.cumsum() - counts + wanted, len(ranks) - 1)]
        return np.where(wanted < counts, found, np.nan)
