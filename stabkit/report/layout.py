"""Turn a notebook's records into a page: numbered figures and tables, and code folded away."""

import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from stabkit._base import files
from stabkit.report.execute import Record, Run
from stabkit.report.plan import FRONT, Chapter

_FILES = {"figure": "figures/{}.svg", "table": "tables/{}.csv"}


@dataclass(frozen=True)
class Page:
    """A chapter as the templates see it. Figures and tables in `blocks` have a label and file."""

    chapter: Chapter
    run: Run
    number: int
    heading: str
    blocks: list[Record]

    @property
    def address(self) -> str:
        return f"{self.chapter.name}.html"

    @property
    def title(self) -> str:
        return f"{self.heading}: {self.chapter.subject}" if self.chapter.subject else self.heading

    def all(self, kind: str) -> list[Record]:
        """The blocks of one kind."""
        return [block for block in self.blocks if block["kind"] == kind]

    def sections(self) -> list[str]:
        """The headings within the chapter."""
        return [h for text in self.all("text") for h in re.findall(r"(?m)^## (.+)", text["text"])]

    def main_figure(self) -> Record | None:
        """The figure that stands for the chapter."""
        return next((figure for figure in self.all("figure") if figure["main"]), None)

    def files(self) -> dict[str, str]:
        """The text of each figure's and table's file."""
        figures = {block["file"]: block["svg"] for block in self.all("figure")}
        tables = {
            block["file"]: files.csv_text(pd.DataFrame(dict(block["data"])))
            for block in self.all("table")
        }
        return figures | tables


def lay_out(chapter: Chapter, run: Run, number: int) -> Page:
    """The page of chapter `number`. Its notebook begins with a line such as "# Convergence"."""
    opening, *rest = run.records
    heading, _, text = opening["text"].partition("\n")
    blocks = _numbered([{**opening, "text": text}, *rest], chapter, number)
    return Page(chapter, run, number, heading.lstrip("# "), _with_code_folded(blocks))


def _numbered(records: list[Record], chapter: Chapter, number: int) -> list[Record]:
    seen: Counter[str] = Counter()
    prefix = "" if chapter.name == FRONT else f"{chapter.name}-"
    blocks = []
    for record in records:
        kind = record["kind"]
        if kind in _FILES:
            file = _FILES[kind].format(prefix + re.sub(r"[^\w-]+", "-", record["name"]))
            seen.update([kind, file])
            if seen[file] > 1:
                raise ValueError(f"{chapter.notebook} has two {kind}s named {record['name']!r}")
            record = {**record, "file": file, "label": f"{kind.title()} {number}.{seen[kind]}"}
        blocks.append(record)
    return blocks


def _with_code_folded(blocks: list[Record]) -> list[Record]:
    """Gather each section's code at its end, so that it does not break up the argument."""
    sections: list[list[Record]] = [[]]
    for block in blocks:
        if block["kind"] == "text" and block["text"].startswith("## "):
            sections.append([])
        sections[-1].append(block)
    folded = []
    for section in sections:
        folded += [block for block in section if block["kind"] != "code"]
        if code := [block["text"].strip() for block in section if block["kind"] == "code"]:
            folded.append({"kind": "code", "text": "\n\n".join(code)})
    return folded
