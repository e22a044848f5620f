"""Things about a data set that are no error, but that its owner should hear."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from stabkit._base import matrix
from stabkit._base.words import Note, counted, fold, is_date, listing, number, quoted
from stabkit.dataset import Dataset

_EVENT_NAME = re.compile(
    r"(^|[^a-z])(os|dfs|pfs|rfs|dss|efs|dmfs|pfi|event|death|dead|died|vital)($|[^a-z])"
    r"|surviv|censor|relapse|recurr"
)
_EVENT_CLASS = re.compile(r"(\d: ?)?(dead|died|deceased|alive|living|censored|(no )?event)")
_OUTCOME_NAME = re.compile(r"status|outcome|metasta|progress")
_TIME_NAME = re.compile(
    r"(^|[ _.(])(fu|surv|os|dfs|pfs|rfs)?time($|[ _.(])|follow.?up|survival|days.to"
    r"|^(os|dfs|pfs|rfs)[ _.](days|months|years)"
)
_ENDPOINT = re.compile(
    r"^(os|dfs|pfs|rfs|dss|efs|dmfs|vital)[ _.](status|event)|^(death|dead|event)$"
)
_FIXED_TIME = re.compile(  # "dead at 3 years", "OS_5yr", "EFS24": everyone is judged at one time
    r"(\d|(?<![a-z])(one|two|three|four|five|six|ten|twelve|thirty|ninety|first))[ _.-]*"
    r"((year|month|week|day|hour)s?|yrs?|mos?|mths?|wks?|[ymwdh](?![a-z]))"
    r"|(?<![a-z])(at|by|within|before|year|month|week|day|yr|[ymd])[ _.-]*\d"
    r"|(os|fs)[ _.-]?(6|12|18|24|36|48|60)(?!\d)|hospital|discharge"
)
_MANY_GRADES = 5
_FEWEST_FOR_A_COPY = 8  # in fewer samples, a real feature can follow the classes by chance


def on_label(data: Dataset) -> list[str]:
    label = data.labelled_by[0] if data.labelled_by else "y"
    if data.classes:
        return [*_censoring(data, label), *_measure(data, label), *_copies(data)]
    return _follow_up(data, label)


def on_names(data: Dataset) -> list[str]:
    notes = []
    if repeated := _repeated(data.feature_names):
        notes.append(f"Duplicate feature names are kept as separate features: {listing(repeated)}.")
    if dates := [name for name in data.feature_names if is_date(name)]:
        notes.append(
            f"Feature names that look like dates, as spreadsheets make of genes such as MARCH1: "
            f"{listing(dates, 30)}. They are kept as they are, since the original is ambiguous."
        )
    if repeated := _repeated(data.sample_ids):
        notes.append(
            Note(
                f"Sample IDs that occur more than once: {listing(repeated)}. If these are "
                "repeated samples of one patient, keep them together with --group.",
                "warning",
            )
        )
    return notes


def empty_rows(data: Dataset) -> np.ndarray:
    """For each sample, whether all its values are missing."""
    if matrix.is_sparse(data.X) and not np.isnan(data.X.data).any():
        return np.zeros(data.n_samples, bool)
    return np.concatenate([np.isnan(rows).all(axis=1) for rows in matrix.row_blocks(data.X)])


def on_gaps(data: Dataset) -> list[str]:
    names = listing(data.sample_ids[row] for row in np.flatnonzero(empty_rows(data)).tolist())
    warning = f"These samples have no values at all: {names}. Leave them out with --drop."
    return [Note(warning, "warning")] if names else []


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1 and name]


def _censoring(data: Dataset, label: str) -> list[str]:
    if len(data.classes) > 3:
        return []
    features = [name for name in data.feature_names if _TIME_NAME.search(name.lower())]
    times = [name for name in data.sheet if _TIME_NAME.search(fold(str(name)))] + features
    is_event = _EVENT_NAME.search(fold(label)) or any(
        _EVENT_CLASS.fullmatch(fold(name)) for name in data.classes
    )
    is_coded = all(number(name) is not None for name in data.classes)
    if not is_event and not (times and is_coded and _OUTCOME_NAME.search(fold(label))):
        return []
    warnings = []
    if not any(_FIXED_TIME.search(fold(text)) for text in (label, *data.classes)):
        warnings.append(
            f"The label {quoted(label)} looks like a censored outcome. As classes, patients who "
            "were followed only briefly count as free of the event: compare outcomes at a fixed "
            "time, or give --time and --event for a survival outcome."
        )
    if features:
        warnings.append(f"{listing(features)} may give the outcome away; consider --drop.")
    return [Note(warning, "warning") for warning in warnings]


def _follow_up(data: Dataset, label: str) -> list[str]:
    """A time that was read as a plain number; and other endpoints beside a survival outcome."""
    is_survival, warnings = bool(data.y.dtype.names), []
    if not is_survival and _TIME_NAME.search(fold(label)):
        warnings.append(
            f"The label {quoted(label)} looks like a time of follow-up. If some samples are "
            "censored, give --time and --event in place of --label."
        )
    names = [
        n for n in data.feature_names if _TIME_NAME.search(fold(n)) or _ENDPOINT.search(fold(n))
    ]
    if names and (is_survival or warnings):
        warnings.append(f"{listing(names)} may give the outcome away; consider --drop.")
    return [Note(warning, "warning") for warning in warnings]


def _measure(data: Dataset, label: str) -> list[str]:
    values = [number(name) for name in data.classes]
    if None in values or len(values) < 3:
        return []
    if len(values) < _MANY_GRADES and all(value.is_integer() for value in values if value):
        return []
    warning = (
        f"The label {quoted(label)} looks like a continuous measure or a scale, but its "
        f"{counted(len(values), 'value')} are treated as classes with no order. "
        "Say --outcome numeric, or name two with --classes."
    )
    return [Note(warning, "warning")]


def _copies(data: Dataset) -> list[str]:
    """Features that are the label under another name."""
    if data.n_samples < _FEWEST_FOR_A_COPY:
        return []
    firsts = np.unique(data.codes, return_index=True)[1]
    by_class = matrix.dense(data.X[firsts])
    same = np.flatnonzero((np.diff(np.sort(by_class, axis=0), axis=0) > 0).all(axis=0))
    for row, code in enumerate(data.codes):
        if not len(same):
            return []
        same = same[matrix.dense(data.X[row : row + 1])[0, same] == by_class[code, same]]
    names = listing(data.feature_names[column] for column in same.tolist())
    return [f"These features repeat the label exactly: {names}. Consider --drop."] if names else []
