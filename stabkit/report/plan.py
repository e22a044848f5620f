"""What a report is to hold, before any notebook has run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

FRONT = "index"  # the name of the first page, which a chapter may take for itself


@dataclass(frozen=True)
class Chapter:
    """One run of one notebook, which becomes the page `name`.html."""

    name: str
    notebook: str
    part: str
    parameters: Mapping[str, Any]
    subject: str = ""  # what tells it from the notebook's other runs
    headline: bool = False  # whether its findings open the first page


@dataclass(frozen=True)
class Plan:
    """The chapters in reading order. `scale` and `left_out` are Markdown for the first page."""

    preset: str
    chapters: Sequence[Chapter]
    scale: str = ""
    left_out: Sequence[str] = ()
