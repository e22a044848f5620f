"""Matching two lists of sample IDs, through the ways that tools rewrite them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stabkit._base.words import fold

_ALIGNMENT = re.compile(
    r"([._]?(aligned|sortedbycoord|sorted|sort|out|dedup|markdup|htseq|counts?))*"
    r"\.(bam|sam|cram|cel|txt|counts?)(\.gz)?$"
)
_TCGA = re.compile(r"tcga\.\w\w\.\w{4}")


class Spelling(NamedTuple):
    """A way to reduce IDs before comparing them, and how a note describes it."""

    reduce: Callable[[str], str]
    description: str
    may_merge: bool = False


def _loose(text: str) -> str:
    """What survives R's make.names, a spreadsheet's zeros and an aligner's file names."""
    text = fold(text)
    if _ALIGNMENT.search(text):
        text = _ALIGNMENT.sub("", re.split(r"[/\\]", text)[-1])
    text = re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", ".", text))
    return re.sub(r"^0*(\d+?)(\.0)?$", r"\1", text)


def _tcga(length: int) -> Callable[[str], str]:
    return lambda text: loose[:length] if _TCGA.match(loose := _loose(text)) else loose


SPELLINGS = (
    Spelling(str.strip, ""),
    Spelling(_loose, " (ignoring case, punctuation, leading zeros and file endings)"),
    Spelling(_tcga(15), " (by the sample part of TCGA barcodes)", may_merge=True),
    Spelling(_tcga(12), " (by the patient part of TCGA barcodes)", may_merge=True),
)


def positions(ids: Sequence[str], keys: Sequence[str]) -> np.ndarray:
    """For each of `ids`, the first place where `keys` has it, or -1."""
    places: dict[str, int] = {}
    for place, key in enumerate(keys):
        places.setdefault(key, place)
    places.pop("", None)
    return np.array([places.get(text, -1) for text in ids], dtype=int)


def spellings_for(ids: Sequence[str]) -> tuple[Spelling, ...]:
    """The spellings worth trying, strictest first."""
    is_tcga = any(text[:4].upper() == "TCGA" for text in ids)
    return SPELLINGS if is_tcga else SPELLINGS[:2]
