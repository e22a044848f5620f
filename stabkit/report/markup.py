"""Prose and tables as Markdown, HTML and plain text, in which a user's text stays text."""

import html
import re
from collections.abc import Mapping
from numbers import Integral, Real
from string import Formatter
from typing import Any

import mistune
import pandas as pd

_MARKDOWN = mistune.create_markdown(escape=True, plugins=["table"])
_SPECIAL = re.compile(r"[\\`*_\[\]<>&$|~#!]|^[-+=]")
_ITEM_NUMBER = re.compile(r"^(\d+)([.)](?!\S))")


def literal(text: str) -> str:
    """Markdown that shows `text` as typed, on one line."""
    escaped = _SPECIAL.sub(r"\\\g<0>", " ".join(text.splitlines()))
    return _ITEM_NUMBER.sub(r"\1\\\2", escaped)


class _LiteralFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        text = format(value, format_spec)
        return text if isinstance(value, Real) else literal(text)


def fill(template: str, values: Mapping[str, Any]) -> str:
    """`template.format(**values)` for a Markdown template: the values cannot become markup."""
    return _LiteralFormatter().vformat(template, (), values)


def to_html(markdown: str) -> str:
    """Markdown as HTML. Tags in it are shown, not obeyed."""
    return str(_MARKDOWN(markdown))


def inline_html(markdown: str) -> str:
    """One paragraph of Markdown as HTML, without the paragraph around it."""
    return to_html(markdown).strip().removeprefix("<p>").removesuffix("</p>")


def without_math(markup: str) -> str:
    """HTML in which Jupyter will not typeset what stands between dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def listed(words: Any) -> str:
    """Words as in a sentence: "a", "a and b", "a, b and c"; "none" if there are none."""
    *first, last = [str(word) for word in words] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def as_text(table: pd.DataFrame, digits: int | Mapping[str, int] = 3) -> pd.DataFrame:
    """Every cell as a reader sees it. `digits` is for all columns, or for those it names."""
    places = digits if isinstance(digits, Mapping) else dict.fromkeys(table.columns, digits)
    cells = {
        name: [_cell(value, places.get(name, 3)) for value in table[name]] for name in table.columns
    }
    return pd.DataFrame(cells, dtype=object)


def table_html(table: pd.DataFrame, digits: int | Mapping[str, int] = 3) -> str:
    """A table without its index, with numbers rounded and set flush right."""
    sides = ["right" if is_number(table[name]) else "left" for name in table.columns]

    def row(tag: str, cells: Any) -> str:
        parts = (
            f'<{tag} style="text-align:{side}">{html.escape(cell, quote=False)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    head = row("th", map(heading, table.columns))
    body = "".join(row("td", cells) for cells in as_text(table, digits).to_numpy())
    return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody>\n</table>"


def heading(column: Any) -> str:
    """A column's name as a table's heading. Only names in the style of ours are tidied."""
    words = str(column)
    if re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)+", words):
        words = words.replace("_", " ")
    return re.sub(r"\b(bcr|ber|auc|ard)\b", lambda match: match[0].upper(), words)


def is_number(column: pd.Series) -> bool:
    """Whether a column holds quantities, which yes and no are not."""
    return column.dtype.kind in "iuf"


def _cell(value: Any, digits: int) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:z,.{digits}f}"
    return str(value)
