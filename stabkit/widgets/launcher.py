"""Pick a data set or a file of your own, run the study with a progress bar, and explore it."""

import tempfile
from pathlib import Path
from typing import Any

import ipywidgets

import stabkit
from stabkit import catalog, io
from stabkit._base.errors import StabkitError
from stabkit.dataset import Dataset
from stabkit.learners import METHODS
from stabkit.paul import views
from stabkit.plots import style
from stabkit.study import choose_top
from stabkit.widgets import convergence
from stabkit.widgets.panel import text_html

OWN_FILE = "own file"
_LOOK = {"style": {"description_width": "7em"}, "layout": {"width": "26em"}}


class Launcher(ipywidgets.VBox):
    """A form whose Run button ends in a `Panel` in `result`, or in a message in `status`."""

    def __init__(self) -> None:
        names = [(style.label(name), name) for name in catalog.NAMES]
        self.dataset = ipywidgets.Dropdown(
            options=[*names, ("My own file", OWN_FILE)],
            value="planted",
            description="Data",
            **_LOOK,
        )
        self.path = _text("File", placeholder="its path, or upload it")
        self.upload = ipywidgets.FileUpload()
        self.label = _text("Label", placeholder="the column that holds the classes")
        self.labels = _text("Sample sheet", placeholder="its path, if the labels are there")
        self.methods = ipywidgets.SelectMultiple(
            options=[(style.label(method), method) for method in METHODS],
            value=["forest"],
            rows=len(METHODS),
            description="Methods",
            **_LOOK,
        )
        self.trees = _text("Tree counts", value="1,10,100,1000")
        self.splits = _text("Splits, K", value="20")
        self.button = ipywidgets.Button(description="Run", button_style="primary")
        self.progress = ipywidgets.IntProgress()
        self.status = ipywidgets.HTML()
        self.result = ipywidgets.VBox()

        self._file_fields = ipywidgets.VBox(
            [ipywidgets.HBox([self.path, self.upload]), self.label, self.labels],
            layout={"display": "none"},
        )
        self.dataset.observe(self._offer_file_fields, "value")
        self.upload.observe(self._name_upload, "value")
        self.button.on_click(self._launch)
        settings = [self.dataset, self._file_fields, self.methods, self.trees, self.splits]
        start = ipywidgets.HBox([self.button, self.progress])
        super().__init__([*settings, start, self.status, self.result])

    def _offer_file_fields(self, change: Any) -> None:
        self._file_fields.layout.display = None if change.new == OWN_FILE else "none"

    def _name_upload(self, _change: Any) -> None:
        self.path.value = self.upload.value[0]["name"] if self.upload.value else ""

    def _launch(self, _button: Any) -> None:
        self.button.disabled = True
        self.result.children = []
        self.progress.value = 0
        try:
            self._run()
        except (StabkitError, OSError) as error:
            self._say(str(error))
        except KeyboardInterrupt:
            self._say("Interrupted. Run again to go on from the finished splits.")
        finally:
            self.button.disabled = False

    def _run(self) -> None:
        self._say("Reading the data…")
        data = self._read()
        self._say(f"Growing trees on {data.n_samples:,} samples and {data.n_features:,} features…")
        settings = (self.methods.value, self.trees.value, self.splits.value)
        study = stabkit.run(data, *settings, progress=self._advance)
        top = choose_top(None, study.n_features)
        self.result.children = [convergence.explore(views.prepare(study, top))]
        self.progress.value = self.progress.max
        done = f"Finished {study.splits:,} splits of {style.label(data.name)}."
        self._say(" ".join([done, *data.notes]))

    def _read(self) -> Dataset:
        if self.dataset.value != OWN_FILE:
            return catalog.load(self.dataset.value)
        if not self.path.value:
            raise StabkitError("give the path of your file, or upload it")
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(self.path.value).expanduser()
            for file in self.upload.value:
                if file["name"] == self.path.value:
                    path = Path(scratch, path.name)
                    path.write_bytes(file["content"])
            return io.open_data(str(path), self.label.value, labels=self.labels.value)

    def _advance(self, done: int, total: int) -> None:
        self.progress.max, self.progress.value = total, done

    def _say(self, text: str) -> None:
        self.status.value = text_html(text)


def _text(description: str, **fields: str) -> Any:
    return ipywidgets.Text(description=description, **fields, **_LOOK)
