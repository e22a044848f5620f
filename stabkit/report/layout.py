"""Turn a notebook's records into a page, with numbered figures and tables and their files."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import pandas as pd

from stabkit import markup
from stabkit._base import files
from stabkit._base.errors import StabkitError
from stabkit.report import explorer
from stabkit.report.contents import FRONT, Chapter
from stabkit.report.execute import Record, Run

VERDICTS = ("holds", "partly", "does not hold", "cannot tell", "not tested")
FILES = {"figure": "figures/{}.svg", "table": "tables/{}.csv"}

_LOCAL_LINK = re.compile(
    r"(?<!\\)\[([^]\\]*)\]\((?!\w+:)(?:[^()]*/)?([^()/]+)\.(?:ipynb|md)[^()]*\)"
)


@dataclass(frozen=True)
class Page:
    """A chapter as the templates see it. Figures and tables in `blocks` have a label and a file."""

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

    def all(self, *kinds: str) -> list[Record]:
        """The blocks of these kinds."""
        return [block for block in self.blocks if block["kind"] in kinds]

    def sections(self) -> list[str]:
        """The headings within the chapter."""
        return [h for text in self.all("text") for h in re.findall(r"(?m)^## (.+)", text["text"])]

    def evidence(self, claim: Record) -> list[Record]:
        """The figures and tables that a claim names as its evidence."""
        names = [name.strip() for name in str(claim.get("evidence")).split(",")]
        return [block for block in self.all(*FILES) if block["name"] in names]


def lay_out(chapter: Chapter, run: Run, number: int, addresses: Mapping[str, str]) -> Page:
    """The page of chapter `number`. `addresses` has the page that shows each notebook."""
    heading, blocks, taken = "", list[Record](), set[str]()
    seen: Counter[str] = Counter()
    for record in run.records:
        block, kind = dict(record), record["kind"]
        if kind == "text" and not heading and (title := re.match(r"\s*# (.+)", block["text"])):
            heading, block["text"] = title[1], block["text"][title.end() :]
        if kind in ("text", "prose", "finding"):
            block["text"] = _relinked(block["text"], addresses)
        elif kind == "explorer":
            block["data"] = explorer.describe(block)
        elif kind in FILES:
            seen[kind] += 1
            # A cell that was copied has the name of its original.
            names = (f"{block['name']}-{n}" if n > 1 else block["name"] for n in count(1))
            name = next(name for name in names if file_name(chapter, kind, name) not in taken)
            taken.add(file := file_name(chapter, kind, name))
            block |= _table(block, chapter) if kind == "table" else {"content": block["svg"]}
            block |= {"file": file, "label": f"{kind.title()} {number}.{seen[kind]}"}
            block |= {
                "id": name if kind == "table" else f"figure-{name}",
                "caption": _caption(block),
            }
        elif block.get("folded") and blocks and blocks[-1].get("folded"):
            block["text"] = f"{blocks.pop()['text']}\n\n{block['text']}"
        blocks.append(block)
    return Page(chapter, run, number, heading or chapter.notebook, blocks)


def file_name(chapter: Chapter, kind: str, name: str) -> str:
    """Where a chapter's figure or table of this name is kept."""
    prefix = "" if chapter.name == FRONT else f"{chapter.name}-"
    return FILES[kind].format(prefix + re.sub(r"[^\w-]+", "-", name))


def _relinked(text: str, addresses: Mapping[str, str]) -> str:
    """A link to a notebook leads to its chapter. What is not in the report loses its link."""
    return _LOCAL_LINK.sub(
        lambda link: f"[{link[1]}]({addresses[link[2]]})" if link[2] in addresses else link[1], text
    )


def _caption(block: Record) -> str:
    """The caption with the notebook's variables filled in. Other braces may be a formula's."""

    def fill(field: re.Match[str]) -> str:
        with suppress(KeyError, ValueError):
            return markup.fill(field[0], block["values"])
        return field[0]

    return re.sub(r"\{[A-Za-z]\w*(:[^{}]*)?\}", fill, block.get("caption", ""))


def _table(block: Record, chapter: Chapter) -> Record:
    table = pd.DataFrame(**block["data"])
    shown = pd.DataFrame(**block["shown"]) if block.get("shown") else table
    if columns := [name for name in block.get("columns", ()) if name in shown]:
        shown = shown[columns]
    claims = [
        dict(zip(table, row, strict=True)) for row in block["data"]["data"] if block.get("claims")
    ]
    if any(not {"claim", "ours"} <= set(c) or c.get("verdict") not in VERDICTS for c in claims):
        raise StabkitError(
            f"{chapter.notebook}.ipynb: a cell tagged 'claims' needs the columns claim, ours and "
            f"verdict, and each verdict must be one of: {', '.join(VERDICTS)}"
        )
    # In print the type shrinks until each column's longest word fits, as nothing scrolls on paper.
    words = markup.as_text(shown.head(markup.AT_ONCE), block.get("digits"))
    widths = [max([6, *map(len, " ".join(column).split())]) + 1 for _, column in words.items()]
    return {
        "content": files.csv_text(table),
        "html": markup.searchable(markup.table_html(shown, block.get("digits")), len(shown)),
        "letters": sum(widths),
        "claims": claims,
    }
