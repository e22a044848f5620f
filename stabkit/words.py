"""What a cell's text means, and how names are quoted in messages."""

import math
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "?", "."}
    | {"--", "'--", "missing", "[not available]", "[not applicable]", "[not evaluated]"}
    | {"[unknown]", "#value!", "#div/0!", "#num!", "#null!", "#ref!", "#name?", "\\n"}
)
# Among numbers these mark a gap. Among words they can be real: ER status "-", treatment "none".
MISSING_AMONG_NUMBERS = frozenset(
    {"-", "\N{EN DASH}", "\N{EM DASH}", "none", "nil", "nd", "n.d.", "unknown", "not available"}
)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_WHOLE_WITH_POINT = re.compile(r"([+-]?\d+)\.0+")


def fold(text: str) -> str:
    """`text` without the differences of case and outer spaces."""
    return text.strip().casefold()


def number(text: str) -> float | None:
    """The number that `text` spells, if any. Stricter than `float`, which reads "1_2" as 12."""
    bare = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(bare) if _NUMBER.fullmatch(bare) else None


def spell(value: Any) -> str:
    """Any cell as text: 2.0 is "2", and a missing value is empty."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating):
        whole = math.isfinite(value) and abs(value) < 1e16 and value == int(value)
        return str(int(value)) if whole else "" if math.isnan(value) else str(value)
    if not isinstance(value, Integral) and pd.isna(value) is True:
        return ""
    return str(value)


def levels(texts: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...], list[list[str]]]:
    """Code text by its sorted levels, with -1 for missing.

    Spellings that differ only in case or outer spaces are one level, named by the commonest.
    The third result lists the spellings of each level that had several.
    """
    codes, distinct = pd.factorize(np.asarray(texts, dtype=object))
    spellings: dict[str, list[int]] = {}
    for index in np.argsort(-np.bincount(codes), kind="stable"):
        if (key := fold(_plain(distinct[index]))) not in MISSING:
            spellings.setdefault(key, []).append(index)
    numeric = all(number(key) is not None for key in spellings)
    keys = sorted(spellings, key=lambda key: (number(key) if numeric else 0, key))
    recoded = np.full(len(distinct), -1)
    for code, key in enumerate(keys):
        recoded[spellings[key]] = code
    names = tuple(_plain(distinct[spellings[key][0]]) for key in keys)
    merged = [list(distinct[found]) for found in spellings.values() if len(found) > 1]
    return recoded[codes], names, merged


def _plain(text: str) -> str:
    whole = _WHOLE_WITH_POINT.fullmatch(text.strip())
    return whole[1] if whole else text.strip()


def quoted(text: str) -> str:
    """A user's text, fit for a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[Any], most: int = 5) -> str:
    """The first few names in quotes, and how many more there are."""
    rest = iter(names)
    shown = ", ".join(quoted(str(name)) for name in islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 sample", "2,000 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """What to tell someone who asked for a `name` that is not among `known`."""
    ends = list(known) if len(known) <= 2000 else [*known[:1000], *known[-1000:]]
    if close := get_close_matches(name, ends, n=1, cutoff=0.7):
        return f"did you mean {quoted(close[0])}?"
    return f"choose from {listing(known, 8)}" if len(known) else "there is none to choose from"
