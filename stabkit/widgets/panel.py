"""Controls above a view that is redrawn whenever one of them moves."""

import html
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import ipywidgets
import pandas as pd
from matplotlib.figure import Figure

from stabkit import markup
from stabkit._base.errors import StabkitError
from stabkit.plots import style

Part: TypeAlias = Figure | pd.DataFrame | str


class Panel(ipywidgets.VBox):
    """A slider for each list of numbers in `choices`, a menu for each list of names, and a view.

    `view` takes the chosen values by name and returns figures, tables and plain text. `first`
    overrides the value that a control starts at. Tests set `panel.controls[name].value` and read
    `panel.parts`. No `Output` widget is involved, as it would swallow a view's exceptions.
    """

    def __init__(
        self,
        view: Callable[..., Part | Sequence[Part]],
        choices: Mapping[str, Sequence[Any]],
        first: Mapping[str, Any] | None = None,
    ) -> None:
        self._view = view
        self.controls = {name: _control(name, values) for name, values in choices.items()}
        for name, value in (first or {}).items():
            self.controls[name].value = value
        self._canvas = ipywidgets.VBox()
        row = ipywidgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self._canvas])
        self.redraw()
        for control in self.controls.values():
            control.observe(self.redraw, "value")

    def redraw(self, _change: Any = None) -> None:
        """Show the view of the values now chosen."""
        try:
            parts = self._view(**{name: control.value for name, control in self.controls.items()})
        except StabkitError as error:
            parts = str(error)
        self.parts = [parts] if isinstance(parts, Part) else list(parts)
        contents = [_content(part) for part in self.parts]
        kinds = [ipywidgets.Image if isinstance(c, bytes) else ipywidgets.HTML for c in contents]
        if kinds != [type(child) for child in self._canvas.children]:
            self._canvas.children = [kind(layout={"max_width": "820px"}) for kind in kinds]
        for child, content in zip(self._canvas.children, contents, strict=True):
            child.value = content


def text_html(text: str) -> str:
    """Plain text for an HTML widget."""
    return markup.without_math(html.escape(text))


def _control(name: str, values: Sequence[Any]) -> Any:
    shared = {"description": style.control_title(name), "style": {"description_width": "initial"}}
    if all(isinstance(value, Real) for value in values):
        steps = [(f"{value:,}", value) for value in values]
        return ipywidgets.SelectionSlider(options=steps, continuous_update=False, **shared)
    return ipywidgets.Dropdown(options=[(style.label(v), v) for v in values], **shared)


def _content(part: Part) -> bytes | str:
    if isinstance(part, Figure):
        return style.render(part, "png")
    if isinstance(part, pd.DataFrame):
        grid = f'<div class="jp-RenderedHTMLCommon">{markup.table_html(part)}</div>'
        return markup.without_math(grid)
    return text_html(part)
