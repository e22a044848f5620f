"""Checks on settings, which arrive as Python values or as text from a shell or papermill."""

from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

from stabkit.errors import StabkitError


def items(value: Any) -> list[Any]:
    """The items of a list, of one value, or of text such as "10,100" or "[10, 100]"."""
    if value is None:
        return []
    if isinstance(value, str):
        text = value.strip()
        if text[:1] + text[-1:] in ("[]", "()"):
            return [part.strip("'\"") for part in items(text[1:-1])]
        return [part.strip() for part in text.split(",") if part.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def is_unset(value: Any) -> bool:
    """Whether a setting was left out, which a shell or papermill may spell as empty text."""
    return value is None or (isinstance(value, str) and not value.strip())


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """`value` as an int within its bounds."""
    try:
        number = int(value)
        exact = not isinstance(value, bool) and (isinstance(value, str) or number == value)
    except (TypeError, ValueError, OverflowError):
        exact = False
    if not exact or number < least or (most is not None and number > most):
        bounds = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise StabkitError(f"{name} must be a whole number {bounds}, not {value!r}")
    return number


def whole_numbers(name: str, value: Any, least: int = 1, most: int | None = None) -> list[int]:
    """One or more whole numbers, ascending and without repeats."""
    numbers = sorted({whole_number(name, item, least, most) for item in items(value)})
    if not numbers:
        raise StabkitError(f"{name} is empty; give at least one number, such as 10,100")
    return numbers


def fraction(name: str, value: Any) -> float:
    """`value` as a number strictly between 0 and 1."""
    try:
        if isinstance(value, str | Real) and 0 < float(value) < 1:
            return float(value)
    except ValueError:
        pass
    raise StabkitError(f"{name} must be a number between 0 and 1, not {value!r}")


def flag(name: str, value: Any) -> bool:
    """`value` as a bool. papermill hands `-p name false` over as text."""
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise StabkitError(f"{name} must be true or false, not {value!r}")
    return word in ("true", "yes", "1")


def choice(name: str, value: Any, known: Collection[str]) -> str:
    """`value`, if it is one of `known`."""
    if not isinstance(value, str) or value not in known:
        raise StabkitError(f"unknown {name} {value!r}; choose from {', '.join(known)}")
    return value


def choices(name: str, value: Any, known: Collection[str]) -> list[str]:
    """One or more of `known`, in the order given and without repeats."""
    chosen = list(dict.fromkeys(choice(name, item, known) for item in items(value)))
    if not chosen:
        raise StabkitError(f"no {name} given; choose from {', '.join(known)}")
    return chosen
