"""Pick a data set or a file of your own, run the study with a progress bar, and explore it."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import anywidget
import ipywidgets

import stabkit
from stabkit import catalog, io, options
from stabkit._base.errors import StabkitError
from stabkit.learners import METHODS
from stabkit.plots import style
from stabkit.study import choose_top
from stabkit.widgets.explorer import LIST_SIZES, explore
from stabkit.widgets.panel import text_html

OWN_FILE = "own file"
_LOOK = {"style": {"description_width": "7em"}, "layout": {"width": "40em"}}
_FILE = {  # an option's title in the form, and a hint
    "path": ("File", "its path, or upload it"),
    "label": ("Label", "the column of classes or values; for survival, see More options"),
    "labels": ("Sample sheet", "its path, if the labels are there"),
}
_STUDY = {
    "trees": ("Tree counts", "numbers with spaces between them"),
    "splits": ("Splits, K", "how many times to split the samples"),
    "top": ("List size, s", "25, unless there are too few features"),
}
_DESIGN = ("group", "strata", "seed", "jobs")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_ERROR = "color: var(--jp-error-color0, #b71c1c); border-left: 4px solid; padding-left: 8px"


class Upload(anywidget.AnyWidget):
    """A button that copies a file to a scratch folder. ipywidgets' own stops working past 10 MiB.

    `on_step` is called with "start", then "done" or "failed".
    """

    _esm = Path(__file__).with_name("upload.js").read_text(encoding="utf-8")

    def __init__(self, on_step: Callable[[str], None]) -> None:
        super().__init__()
        self._on_step, self.receiving = on_step, False
        self.on_msg(self._receive)

    def _receive(self, _widget: object, message: dict[str, str], pieces: list[bytes]) -> None:
        if message["step"] == "start":
            self._folder = tempfile.TemporaryDirectory(prefix="upload-")  # frees the one before
            self.path, self.receiving = Path(self._folder.name, Path(message["name"]).name), True
            self._on_step("start")
        with self.path.open("ab") as file:
            file.writelines(pieces)
        if message["step"] == "end":
            self.receiving = False
            self._on_step("done" if self.path.stat().st_size == message["size"] else "failed")


class Launcher(ipywidgets.VBox):
    """A form that runs a study and shows its explorer, until a field changes."""

    def __init__(self) -> None:
        names = [*((style.label(name), name) for name in catalog.NAMES), ("My own file", OWN_FILE)]
        self.dataset = ipywidgets.Dropdown(
            options=names, value="planted", description="Data", **_LOOK
        )
        methods = [(style.label(method), method) for method in METHODS]
        self.methods = ipywidgets.SelectMultiple(
            options=methods, value=["forest"], rows=len(METHODS), description="Methods", **_LOOK
        )
        self._more = [name for name in (*options.READING, *_DESIGN) if name not in _FILE]
        titles = {
            name: (name.replace("_", " ").capitalize(), options.OPTIONS[name].help)
            for name in self._more
        }
        self.fields = {
            name: ipywidgets.Text(description=title, placeholder=hint, tooltip=hint, **_LOOK)
            for name, (title, hint) in (_FILE | _STUDY | titles).items()
        }
        self.path, self.label, self.labels = (self.fields[name] for name in _FILE)
        self.trees, self.splits, self.top = (self.fields[name] for name in _STUDY)
        self.trees.value, self.splits.value = "1 10 100 1000", "20"
        self.upload = Upload(self._follow_upload)
        self.button = ipywidgets.Button(description="Run", button_style="primary")
        self.progress, self.status = ipywidgets.IntProgress(), ipywidgets.HTML()
        self.result = ipywidgets.VBox()
        file = [ipywidgets.HBox([self.path, self.upload]), self.label, self.labels]
        self._file = ipywidgets.VBox(file)
        more = ipywidgets.VBox([self.fields[name] for name in self._more])
        self._folded = ipywidgets.Accordion([more], titles=["More options"])
        study = [self.methods, self.trees, self.splits, self.top, self._folded]
        start = ipywidgets.HBox([self.button, self.progress])
        super().__init__([self.dataset, self._file, *study, start, self.status, self.result])
        self._run_after_upload = False
        self._clear()
        for field in (self.dataset, self.methods, *self.fields.values()):
            field.observe(self._clear, "value")
        self.button.on_click(self._launch)

    def _clear(self, _change: object = None) -> None:
        """Results and messages belong to the fields as they were, so a change takes them away."""
        self._file.layout.display = None if self.dataset.value == OWN_FILE else "none"
        self.result.children, self.progress.value, self.status.value = [], 0, ""
        self._files_read: list[int] | None = None

    def _follow_upload(self, step: str) -> None:
        self.path.value = str(self.upload.path) if step == "done" else ""
        if step == "start":
            self._say(f"Uploading {self.upload.path.name}…")
            return
        waiting, self._run_after_upload = self._run_after_upload, False
        if step == "failed":
            self._complain(f"{self.upload.path.name} could not be uploaded; type its path instead")
        elif waiting:
            self._launch()

    def _launch(self, _button: object = None) -> None:
        if self.upload.receiving and self.dataset.value == OWN_FILE and not self.path.value:
            self._run_after_upload = True
            return
        self.button.disabled = True
        try:
            self._run()
        except KeyboardInterrupt:
            self._say("Interrupted. Run again to go on from the finished splits.")
        except Exception as error:
            self._complain(str(error))
            if not isinstance(error, StabkitError | OSError):
                raise
        finally:
            self.button.disabled = False

    def _run(self) -> None:
        own = self.dataset.value == OWN_FILE
        typed = {name: field.value.strip() for name, field in self.fields.items()}
        given = {name: text for name, text in typed.items() if text and (own or name not in _FILE)}
        paths = [Path(given.get(key, "")).expanduser() for key in ("path", "labels", "annotation")]
        saved = [path.stat().st_mtime_ns for path in paths if path.is_file()]
        if saved == self._files_read:
            return  # what is shown is this very run, as after a double click
        self._clear()
        if own and "path" not in given:
            raise StabkitError("give the path of your file in --path, or upload it")
        methods = options.choices("method", self.methods.value, METHODS)
        trees = options.whole_numbers("--trees", tree_counts(typed["trees"]))
        splits = options.whole_number("--splits", _ungrouped(typed["splits"]), least=2)
        top = options.whole_number("--top", _ungrouped(typed["top"])) if typed["top"] else None

        self._say("Reading the data…")
        reading = {name: given[name] for name in options.READING if name in given}
        aside = [given[name] for name in ("group", "strata") if name in given]
        data = io.open_data(given.get("path", self.dataset.value), **reading, aside=aside)
        top = choose_top(top, data.without_constants().n_features)
        self._say(f"Growing trees on {data.n_samples:,} samples and {data.n_features:,} features…")
        design = {name: given[name] for name in _DESIGN if name in given}
        keep = max(top, *LIST_SIZES)
        study = stabkit.run(data, methods, trees, splits, keep=keep, progress=self._step, **design)
        self.result.children, self._files_read = [explore(study, top)], saved
        self.progress.value = self.progress.max
        done = f"Finished {study.splits:,} splits of {style.label(data.name)}."
        self._say(" ".join([done, *study.notes]))

    def _step(self, done: int, total: int) -> None:
        self.progress.max, self.progress.value = total, done

    def _say(self, text: str) -> None:
        self.status.value = f'<div role="status">{self._in_our_terms(text)}</div>'

    def _complain(self, text: str) -> None:
        words = self._in_our_terms(f"Error: {text}")
        self.status.value = f'<div role="alert" style="{_ERROR}">{words}</div>'
        if any(options.flag_of(name) in text for name in self._more):
            self._folded.selected_index = 0

    def _in_our_terms(self, text: str) -> str:
        """A message as HTML, naming our fields where it named the command's flags."""
        fields = {
            options.flag_of(n): each
            for n, each in (self.fields | {"methods": self.methods}).items()
        }
        flag = rf"(?<![\w-])({'|'.join(fields)})(?![\w-])( FILE| COLUMN)?"
        return text_html(re.sub(flag, lambda found: f"“{fields[found[1]].description}”", text))


def tree_counts(text: str) -> list[str]:
    """The numbers in "10 100 1,500" or in "1,10,100". A comma may part numbers or thousands."""
    words = [word.strip(",") for word in text.replace(";", " ").split()]
    if len(words) == 1 and re.fullmatch(r"\d{2,3}(,[1-9]\d\d)+", words[0]):
        either = f"{_ungrouped(words[0])} or {words[0].replace(',', ' ')}"
        raise StabkitError(f"{words[0]} in --trees could be one number or several; write {either}")
    return [number for word in words for number in _ungrouped(word).split(",") if number]


def _ungrouped(number: str) -> str:
    return number.replace(",", "") if _THOUSANDS.fullmatch(number) else number
