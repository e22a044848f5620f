"""Class labels: their codes, and the labels that no classifier can be studied on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stabkit._base.errors import StabkitError
from stabkit._base.words import counted, levels, listing, number, quoted, spell

_FEW_CLASSES = 10  # as many as the points of a rating scale; more numbers look like a measurement


class Labels(NamedTuple):
    """Labels as given, each one's index into `classes`, and what was assumed."""

    y: np.ndarray
    codes: np.ndarray
    classes: tuple[str, ...]
    notes: tuple[str, ...]


def encode(
    y: ArrayLike, n_samples: int, what: str = "the label", samples: Sequence[str] = ()
) -> Labels:
    """Check that `y` gives each sample one of two or more classes, of two or more samples each."""
    given = np.array(y)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim != 1:
        raise StabkitError(f"y must hold one label a sample, not an array of shape {given.shape}")
    if len(given) != n_samples:
        raise StabkitError(
            f"X has {counted(n_samples, 'row')} but y has {counted(len(given), 'label')}; "
            "samples go in rows"
        )
    codes, classes, merged = levels([spell(label) for label in given])
    if len(absent := np.flatnonzero(codes < 0)):
        raise StabkitError(
            f"y is missing for {counted(len(absent), 'sample')}, the first at index {absent[0]}; "
            "leave them out"
        )
    _check_classes(classes, codes, what, samples)
    given.flags.writeable = False
    notes = tuple(f"The labels {listing(spellings)} are one class." for spellings in merged)
    return Labels(given, codes, classes, notes)


def _check_classes(
    classes: tuple[str, ...], codes: np.ndarray, what: str, samples: Sequence[str]
) -> None:
    sizes = np.bincount(codes)
    if len(classes) < 2:
        raise StabkitError(
            f"{what} has only one class, {listing(classes)}; at least two are needed"
        )
    if _is_continuous(classes, sizes):
        raise StabkitError(
            f"{what} looks continuous ({len(classes):,} different numbers from {classes[0]} to "
            f"{classes[-1]}); stabkit compares classes, so group the values or pick another --label"
        )
    alone = [name for name, size in zip(classes, sizes, strict=True) if size == 1]
    if len(alone) == 1:
        row = int(np.argmin(sizes[codes]))
        which = f" ({quoted(samples[row])})" if samples else ""
        raise StabkitError(
            f"class {quoted(alone[0])} has only one sample{which}; correct its label, "
            "or name the classes to keep with --classes"
        )
    if alone:
        raise StabkitError(
            f"classes {listing(alone)} have only one sample each; pick another --label, "
            "or name the classes to keep with --classes"
        )


def _is_continuous(classes: tuple[str, ...], sizes: np.ndarray) -> bool:
    values = [value for name in classes if (value := number(name)) is not None]
    if len(values) < len(classes) or len(classes) == 2:
        return False
    fractional = not all(value.is_integer() for value in values)
    rarely_repeated = np.median(sizes) < 2
    if len(classes) <= _FEW_CLASSES:
        return bool(rarely_repeated or (fractional and sizes.min() == 1))
    are_codes = not fractional and values[0] <= 1 and values[-1] <= 2 * len(values)
    return bool(not are_codes or np.median(sizes) < 4 or (sizes == 1).sum() > 1)
