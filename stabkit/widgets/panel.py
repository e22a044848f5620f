"""Controls above a view that is redrawn whenever one of them moves."""

import html
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from numbers import Real
from pathlib import Path
from typing import TypeAlias

import anywidget
import ipywidgets
import pandas as pd
import traitlets
from matplotlib.figure import Figure

from stabkit import markup
from stabkit._base.errors import StabkitError
from stabkit.plots import style

Part: TypeAlias = Figure | pd.DataFrame | str


class Slider(anywidget.AnyWidget):
    """ipywidgets' own ignores a typed number, and tells a screen reader its index."""

    _esm = Path(__file__).with_name("slider.js").read_text(encoding="utf-8")
    description = traitlets.Unicode().tag(sync=True)
    options: traitlets.List[float] = traitlets.List().tag(sync=True)
    value = traitlets.Any().tag(sync=True)


class Panel(ipywidgets.VBox):
    """A slider for each setting that is a number, a menu for each that is a name, and a view.

    No `Output` widget is involved, as it would swallow a view's exceptions.

    Args:
        view: Takes the chosen values by name, and returns figures, tables and plain text.
        choices: Each setting's values, or a table of the combinations that were run. A control
            offers only the values that occur with those of the controls before it.
        first: The values that controls start at.
        labels: For a menu, a function that writes its values.
    """

    def __init__(
        self,
        view: Callable[..., Part | Sequence[Part]],
        choices: Mapping[str, Sequence[object]] | pd.DataFrame,
        first: Mapping[str, object] | None = None,
        labels: Mapping[str, Callable[[str], str]] | None = None,
    ) -> None:
        if not isinstance(choices, pd.DataFrame):
            choices = pd.DataFrame(product(*choices.values()), columns=list(choices))
        self._view, self._choices, self._labels = view, choices, labels or {}
        self.controls = {name: _control(choices[name]) for name in choices}
        self._canvas = ipywidgets.VBox()
        row = ipywidgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self._canvas])
        self._show(first or {})
        for control in self.controls.values():
            control.observe(self.redraw, "value")

    def redraw(self, _change: object = None) -> None:
        """Show the view of the values now chosen."""
        if not self._moving:
            self._show({name: control.value for name, control in self.controls.items()})

    def _show(self, wanted: Mapping[str, object]) -> None:
        self._moving, rows = True, self._choices
        for name, control in self.controls.items():
            offered, value = rows[name].unique().tolist(), wanted.get(name)
            if isinstance(control, Slider):
                control.options = sorted(offered)
                aim = float(value) if isinstance(value, Real) else min(offered)
                control.value = min(offered, key=lambda number: abs(number - aim))
            else:
                write = self._labels.get(name, style.label)
                control.options = tuple((write(each), each) for each in offered)
                control.value = value if value in offered else offered[0]
            rows = rows[rows[name] == control.value]
        self._moving = False
        self._draw()

    def _draw(self) -> None:
        try:
            parts = self._view(**{name: control.value for name, control in self.controls.items()})
        except StabkitError as error:
            parts = str(error)
        self.parts = [parts] if isinstance(parts, Part) else list(parts)
        contents = [_content(part) for part in self.parts]
        kinds = [ipywidgets.Image if isinstance(c, bytes) else ipywidgets.HTML for c in contents]
        if kinds != [type(child) for child in self._canvas.children]:
            layout = {"max_width": "100%", "align_self": "flex-start"}
            self._canvas.children = [kind(layout=layout) for kind in kinds]
        for child, content in zip(self._canvas.children, contents, strict=True):
            child.value = content


def text_html(text: str) -> str:
    """Plain text for an HTML widget."""
    return markup.without_math(html.escape(text))


def _control(values: pd.Series) -> Slider | ipywidgets.Dropdown:
    title = style.control_title(str(values.name))
    if markup.is_number(values):
        return Slider(description=title)
    return ipywidgets.Dropdown(description=title, style={"description_width": "initial"})


def _content(part: Part) -> bytes | str:
    if isinstance(part, Figure):
        return style.render(part, "png")
    if isinstance(part, pd.DataFrame):
        grid = f'<div class="jp-RenderedHTMLCommon">{markup.table_html(part)}</div>'
        return markup.without_math(grid)
    return text_html(part)
