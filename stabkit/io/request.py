"""What the user said about a file."""

from dataclasses import dataclass, fields
from typing import Any

from stabkit._base.errors import StabkitError
from stabkit._base.words import quoted, spell, suggestion
from stabkit.options import choice, items

_LISTS = ("drop", "categorical", "missing", "classes", "where", "include", "aside")
_SOURCES = ("labels", "annotation")
_CHOICES = {
    "orientation": ("rows", "columns"),
    "decimal": ("point", "comma"),
    "counts": ("log-cpm", "raw"),
}
_MARKS = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Request:
    """The options of `read`, each in one form."""

    label: str | None = None
    labels: Any = None
    id: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    orientation: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    worksheet: str | None = None
    classes: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    counts: str | None = None
    annotation: Any = None
    aside: tuple[str, ...] = ()

    @classmethod
    def parse(cls, **options: Any) -> "Request":
        """Check options as Python, a shell or papermill gives them. None and "" mean unset."""
        known = [option.name for option in fields(cls)]
        for name in options:
            if name not in known:
                raise StabkitError(f"unknown option {quoted(name)}; {suggestion(name, known)}")
        return cls(**{name: _parse(name, v) for name, v in options.items() if _is_set(v)})

    def given(self, *names: str) -> list[str]:
        """Those of `names` that are set."""
        return [name for name in names if _is_set(getattr(self, name))]


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, str | tuple) and not value)


def _parse(name: str, value: Any) -> Any:
    if name == "where" and isinstance(value, dict):
        value = [f"{column}={'|'.join(map(spell, items(v)))}" for column, v in value.items()]
    if name in _LISTS:
        return tuple(dict.fromkeys(spell(item) for item in items(value) if _is_set(item)))
    if name in _SOURCES:
        return value
    text = spell(value).strip()
    if name in _CHOICES:
        return choice(name, _MARKS.get(text, text.lower()), _CHOICES[name])
    return text
