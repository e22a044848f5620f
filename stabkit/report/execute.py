"""Run one chapter's notebook through papermill, or reuse the same run from the cache."""

import hashlib
import json
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stabkit._base import files
from stabkit._base.errors import StabkitError
from stabkit.report import BUILDING, RECORD, notebooks
from stabkit.report.plan import Chapter

NOTEBOOK_ONLY = "notebook-only"  # the tag of a cell that needs a live kernel

Record = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """What a notebook said, in order: its own text and code, and the records of `page`."""

    records: list[Record]
    parameters: dict[str, Any]  # all of them, with the defaults
    seconds: float


def run(chapter: Chapter) -> Run:
    """Execute the chapter's notebook in a kernel of this very Python."""
    notebook = notebooks.read(chapter.notebook)
    for number, cell in enumerate(notebook.cells, start=1):
        cell.metadata.number = number  # as the user counts, before cells are added or dropped
    notebook.cells = [c for c in notebook.cells if NOTEBOOK_ONLY not in notebooks.tags(c)]
    start = time.perf_counter()
    executed = _papermill(notebook, chapter)
    return Run(
        records=[record for cell in executed.cells for record in _records(cell)],
        parameters=notebooks.defaults(chapter.notebook) | dict(chapter.parameters),
        seconds=round(time.perf_counter() - start, 1),
    )


def run_once(chapter: Chapter, circumstances: str) -> Run:
    """As `run`, unless the same notebook has run on the same parameters and `circumstances`."""
    source = notebooks.path(chapter.notebook).read_text(encoding="utf-8")
    key = _digest(json.dumps([source, chapter.parameters, circumstances], sort_keys=True))
    entry = files.cache_folder() / "chapters" / f"{key}.txt"
    if found := _recall(entry):
        return found
    result = run(chapter)
    text = json.dumps(asdict(result))
    with suppress(OSError):  # the report does not depend on this copy
        files.write_text(entry, f"{_digest(text)}\n{text}")
    return result


def _recall(entry: Path) -> Run | None:
    try:
        digest, text = entry.read_text(encoding="utf-8").split("\n")
    except (OSError, ValueError):
        return None
    return Run(**json.loads(text)) if digest == _digest(text) else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _papermill(notebook: Any, chapter: Chapter) -> Any:
    import papermill
    from jupyter_client.kernelspec import KernelSpec
    from jupyter_client.manager import AsyncKernelManager
    from nbclient.exceptions import DeadKernelError

    place, busy = f"{chapter.notebook}.ipynb", False

    def note_place(cell: Any, **_: Any) -> None:
        nonlocal place, busy
        busy = True
        if "number" in cell.metadata:
            place = f"{chapter.notebook}.ipynb, cell {cell.metadata.number}"

    def note_end(**_: Any) -> None:
        nonlocal busy
        busy = False

    class OwnKernel(AsyncKernelManager):
        # The kernel registered as "python3" may belong to another environment.
        kernel_spec = KernelSpec(argv=_kernel_command(), env={BUILDING: "1"}, language="python")

        def shutdown_kernel(self, now: bool = False, restart: bool = False) -> Any:
            # After Ctrl-C it is still busy, and a polite request would end in a traceback.
            return super().shutdown_kernel(now=now or busy, restart=restart)

    try:
        return papermill.execute_notebook(
            notebook,
            None,
            dict(chapter.parameters),
            kernel_name="python3",
            language="python",
            kernel_manager_class=OwnKernel,
            on_cell_execute=note_place,
            on_cell_executed=note_end,
            stderr_file=sys.stderr,  # warnings go to the user, not onto the page
            progress_bar=sys.stderr.isatty() and {"desc": chapter.name, "leave": False},
        )
    except papermill.PapermillExecutionError as error:
        kind = "" if error.ename == StabkitError.__name__ else f"{error.ename}: "
        cause = " ".join(f"{kind}{error.evalue}".splitlines())
        raise StabkitError(f"{place}: {cause}") from error
    except DeadKernelError as error:
        raise StabkitError(f"{place}: the kernel died, perhaps for lack of memory") from error


def _kernel_command() -> list[str]:
    return [
        *(sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"),
        "--InteractiveShellApp.ignore_cwd=True",  # a user's own random.py must not be imported
        "--HistoryManager.enabled=False",
        "--log-level=CRITICAL",  # the interrupt that comes with every shutdown may log an error
    ]


def _records(cell: Any) -> list[Record]:
    if cell.cell_type != "code":
        return [{"kind": "text", "text": cell.source}]
    records = [{"kind": "code", "text": cell.source}]
    for output in cell.outputs:
        if RECORD in output.get("data", {}):
            records.append(json.loads(output.data[RECORD]))
        elif output.get("name") == "stdout":
            records.append({"kind": "printed", "text": output.text})
    return records
