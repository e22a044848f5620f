"""What signature.json holds, and how it is written and read. docs/signature.md has the format."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from stabkit import __version__
from stabkit._base.errors import StabkitError
from stabkit.signature.link import Json, Link
from stabkit.signature.ridge import LINKS

FILE_NAME = "signature.json"
FORMAT, FORMAT_VERSION = "stabkit signature", 1


@dataclass(frozen=True)
class Feature:
    """The lists have an entry for each level of a category, and otherwise one."""

    name: str
    symbol: str
    occurrence: int  # how many earlier training features had this name
    levels: Sequence[str]
    centres: Sequence[float]
    spreads: Sequence[float]
    fills: Sequence[float]  # for a missing value
    weights: Sequence[Sequence[float]]  # for each score; all 0 in a witness
    highest: int = 0  # the class in which it ran highest
    direction: str = ""
    effect: Sequence[float | None] = (None, None, None)  # in training, with its 95% limits

    @property
    def shown(self) -> str:
        return f"{self.symbol} ({self.name})" if self.symbol else self.name


@dataclass(frozen=True)
class Step:
    """The user's preprocessing. It is code, so the file holds only a way to recognise it."""

    description: str
    inputs: Sequence[str]  # the features that it takes, in order
    probes: Sequence[Sequence[float]]  # made-up rows of those; empty if it cannot be repeated
    outputs: Sequence[Sequence[float]]  # what it made of them, for the signature's features


@dataclass(frozen=True)
class Training:
    """Enough to notice a training sample, or a cohort that is unlike them."""

    name: str
    samples: int
    features: int
    labelled_by: Sequence[str]
    log_cpm: bool
    ids: Sequence[str]  # hashed
    projections: Sequence[Sequence[float]]  # three sums of each sample's values


@dataclass(frozen=True)
class Document:
    """Witnesses are features outside the panel, which show a change of scale."""

    link: Link
    intercepts: Sequence[float]
    features: Sequence[Feature]
    witnesses: Sequence[Feature]
    step: Step | None
    training: Training
    accuracy: dict[str, Json]  # measure, value, low, high, validated and rule

    def text(self) -> str:
        head = {"format": FORMAT, "version": FORMAT_VERSION, "stabkit": __version__}
        content = plain(head | {"outcome": self.link.kind} | asdict(self))
        assert isinstance(content, dict)
        return (
            json.dumps(content | {"sha256": _checksum(content)}, indent=1, ensure_ascii=False)
            + "\n"
        )

    @classmethod
    def read(cls, path: Path) -> "Document":
        if not path.is_file():
            raise StabkitError(
                f"no file {path}; `stabkit advise DATA --out DIR` writes {FILE_NAME}"
            )
        fix = "copy it again, or make it anew with `stabkit advise`"
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise StabkitError(f"{path} is damaged, or is no signature ({error}); {fix}") from error
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise StabkitError(f"{path} is no stabkit signature; give the file {FILE_NAME}")
        if isinstance(version := content.get("version"), int) and version > FORMAT_VERSION:
            raise StabkitError(
                f"{path} has format version {version}, and this stabkit reads up to "
                f"{FORMAT_VERSION}; upgrade stabkit"
            )
        if content.pop("sha256", None) != _checksum(content):
            raise StabkitError(f"{path} is damaged or was edited, as its checksum is wrong; {fix}")
        try:
            return cls(
                LINKS[content["outcome"]](**content["link"]),
                content["intercepts"],
                [Feature(**each) for each in content["features"]],
                [Feature(**each) for each in content["witnesses"]],
                content["step"] and Step(**content["step"]),
                Training(**content["training"]),
                content["accuracy"],
            )
        except (KeyError, TypeError) as error:
            raise StabkitError(f"{path} is damaged ({error!r}); {fix}") from error


def plain(value: object) -> Json:
    """Any nest of numbers and text as JSON can hold it. What is not finite becomes None."""
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each) for each in value]
    found = value.item() if isinstance(value, np.generic) else value
    assert found is None or isinstance(found, str | int | float)
    return None if isinstance(found, float) and not np.isfinite(found) else found


def _checksum(content: dict[str, Json]) -> str:
    """Of the values, so that a tool that only lays the file out afresh does no harm."""
    values = json.loads(json.dumps(content), parse_int=float, parse_float=lambda x: float(x) + 0.0)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
