"""`stabkit inspect`: what was read, dropped and assumed."""

import json
import sys
from argparse import ArgumentParser, Namespace

from stabkit._base.words import counted, listing
from stabkit.cli import source


def add_arguments(parser: ArgumentParser) -> None:
    source.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")


def execute(arguments: Namespace) -> None:
    found = source.open_data(arguments).without_constants().describe()
    if arguments.json:
        print(json.dumps(found, indent=2))
        return
    classes = ", ".join(f"{name!r} {count:,}" for name, count in found["classes"].items())
    rows = {
        "Samples": f"{found['samples']:,}: {listing(found['sample_ids'], 3)}",
        "Classes": classes,
        "Features": f"{found['features']:,}: {listing(found['feature_names'])}",
        "Categorical": listing(found["categorical"]) or "none",
        "Missing": counted(found["missing"], "value"),
        "Sheet": listing(found["sheet"], 10) or "no other columns",
    }
    lines = [found["name"], *(f"  {title:<12} {text}" for title, text in rows.items())]
    if found["notes"]:
        lines += ["Notes", *(f"  - {note}" for note in found["notes"])]
    encoding = sys.stdout.encoding or "utf-8"  # a terminal may lack the letters of a name
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
