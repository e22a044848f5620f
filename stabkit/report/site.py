"""Bind the pages into one publication: HTML, a Markdown summary, figures and tables."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import jinja2
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from stabkit import __version__, markup
from stabkit.report import VERDICTS
from stabkit.report.execute import Record
from stabkit.report.layout import Page
from stabkit.report.plan import FRONT, Plan

_TITLE = "How many trees, and which features to trust"
_SUBTITLE = (
    "A reproduction of Paul, Verleysen and Dupont (2012) on the stability of tree ensembles, "
    "and of Johnson (2009) on the NIPS 2003 feature selection challenge."
)


def render(plan: Plan, pages: Sequence[Page], summary: str) -> dict[str, str]:
    """The text of every file of the report but its manifest. `summary` names the Markdown file."""
    template = _templates().get_template
    values = {
        "title": _TITLE,
        "subtitle": _SUBTITLE,
        "sources": template("sources.md").render(),
        "plan": plan,
        "pages": pages,
        "headlines": [page for page in pages if page.chapter.headline],
        "claims": _claims(pages),
        "own_data": pages[0].chapter.name == FRONT,
        "summary": summary,
        "version": __version__,
    }
    texts = {page.address: template("chapter.html").render(values, page=page) for page in pages}
    if not values["own_data"]:
        texts[f"{FRONT}.html"] = template("front.html").render(values, page=None)
    texts[summary] = template("summary.md").render(values)
    for page in pages:
        texts |= page.files()
    return texts


def _claims(pages: Sequence[Page]) -> dict[str, list[Record]]:
    """Each paper's claims, from whichever chapters judge them."""
    papers: dict[str, list[Record]] = {}
    for page in pages:
        for table in page.all("table"):
            for claim in table.get("claims", ()):
                papers.setdefault(table["paper"], []).append(claim | {"page": page})
    return papers


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stabkit.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(
        markdown=lambda text: Markup(markup.to_html(_tied(text))),
        inline=lambda text: Markup(markup.inline_html(_tied(text))),
        python=lambda code: Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))),
        literal=markup.literal,
        tally=_tally,
    )
    return templates


def _tied(text: str) -> str:
    """Keep "T = 200" on one line."""
    return re.sub(r"\b([KTps]) = (?=\d)", "\\1\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}", text)


def _tally(claims: Sequence[Record]) -> str:
    counts = Counter(claim["verdict"] for claim in claims)
    parts = (f"“{verdict}” for {counts[verdict]}" for verdict in VERDICTS if counts[verdict])
    return f"Of {len(claims)} claims, the verdict is {markup.listed(parts)}."
