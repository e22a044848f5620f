"""`Signature`: the locked model that a paper publishes."""

import os
from pathlib import Path

import pandas as pd

from stabkit import io
from stabkit._base.errors import warn
from stabkit._base.files import write_text
from stabkit._base.words import counted, listing
from stabkit.io.reading import Source
from stabkit.options import Estimator, Flag, parse
from stabkit.signature.document import FILE_NAME, Document
from stabkit.signature.validation import Validation, panel_table


class Signature:
    """A linear model on a few features. `advice.model()` makes one, and `open` reads one."""

    def __init__(self, document: Document) -> None:
        self._document = document

    @property
    def features(self) -> pd.DataFrame:
        """The panel, with each feature's effect in training and its 95% interval."""
        return panel_table(self._document)

    @property
    def accuracy(self) -> dict[str, object]:
        """The cross-validated `measure`: its `value`, `low` and `high`; `validated`; the `rule`."""
        return dict(self._document.accuracy)

    def predict(
        self,
        data: Source,
        *,
        rescale: Flag = False,
        preprocess: Estimator | str | None = None,
        **reading: object,
    ) -> pd.DataFrame:
        """Each new sample's `prediction` and `score`. Doubts about the samples become warnings.

        Args:
            data: A `Dataset`, a catalog name, or anything that `stabkit.read` takes.
            rescale: Move each feature to its training mean and SD first. That assumes a like mix
                of outcomes, and makes a sample's score depend on the others.
            preprocess: The step that the signature was trained after, if it asks for that.
            reading: Arguments of `stabkit.read`.
        """
        found = self._apply(data, rescale, preprocess, reading)
        for sentence in found.warnings:
            warn(sentence)
        return found.predictions

    def validate(
        self,
        data: Source,
        *,
        rescale: Flag = False,
        preprocess: Estimator | str | None = None,
        **reading: object,
    ) -> Validation:
        """Score new samples and, as far as their outcome is known, say how well that went.

        Args:
            data: As in `predict`. Name a file's outcome with `label`, or `time` and `event`.
            rescale: As in `predict`.
            preprocess: As in `predict`.
            reading: Arguments of `stabkit.read`.
        """
        return self._apply(data, rescale, preprocess, reading)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the signature in a form that predicts the same in every later release.

        Args:
            path: A file, or a folder in which to write signature.json.
        """
        write_text(_file(path), self._document.text())

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Signature":
        """Read what `save` or `stabkit advise` wrote.

        Args:
            path: A file, or a folder that holds signature.json.
        """
        return cls(Document.read(_file(path)))

    def __repr__(self) -> str:
        names = [each.shown for each in self._document.features]
        return f"<Signature of {counted(len(names), 'feature')}: {listing(names)}>"

    def _apply(
        self, data: Source, rescale: Flag, step: Estimator | str | None, reading: dict[str, object]
    ) -> Validation:
        features = [*self._document.features, *self._document.witnesses]
        wanted = [name for each in features for name in (each.name, each.symbol) if name]
        cohort = io.open_cohort(data, wanted, **reading)
        return Validation(
            self._document, cohort, parse("rescale", rescale), parse("preprocess", step)
        )


def _file(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    return file / FILE_NAME if file.is_dir() else file
