"""Which chapters a report has, and at what scale."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from stabkit import catalog, options, paul
from stabkit.errors import StabkitError
from stabkit.plots import style
from stabkit.report import markup, notebooks
from stabkit.report.plan import FRONT, Chapter, Plan

_GRID = "1,2,5,10,20,50,100,200,500,1000,2000"
PAUL = {
    "quick": {"trees": _GRID, "most_bagged": 200, "splits": 20, "reference_splits": 5},
    "paper": {
        "trees": f"{_GRID},5000,10000",
        "most_bagged": 2000,
        "splits": 200,
        "reference_splits": 20,
    },
}
PRESETS = tuple(PAUL)

_FOR_EVERY_CHAPTER = ("seed", "jobs", "scheduler", "cache")
_FOR_PAUL = ("methods", "importance", "trees", "splits", "top", "mtry", "stratify", "balance")
_STAND_IN_TOP = 10  # WDBC has only 30 features


def plan(preset: str, given: Mapping[str, Any]) -> Plan:
    """The report on `given["dataset"]` if there is one, else on the two papers."""
    options.choice("preset", preset, PRESETS)
    return _own_data(preset, given) if "dataset" in given else _papers(preset, given)


def _own_data(preset: str, given: Mapping[str, Any]) -> Plan:
    chapters = [
        _with(Chapter(FRONT, "05_your_data", "Your data", {}), given),
        _with(Chapter("convergence", "01_convergence", "Your data", _paul(preset, given)), given),
    ]
    return Plan(preset, chapters)


def _papers(preset: str, given: Mapping[str, Any]) -> Plan:
    for name in sorted(given.keys() - {*_FOR_EVERY_CHAPTER, *_FOR_PAUL}):
        raise StabkitError(f"--{name} needs DATA, as in `stabkit report mine.csv --{name} ...`")
    wanted = [*paul.DATASETS, paul.MULTICLASS]
    missing = _missing(wanted)
    if missing and preset == "paper":
        raise next(iter(missing.values()))
    settings = _paul(preset, given)
    names = [name for name in wanted if name not in missing]
    if not set(names) & set(paul.DATASETS):
        names += paul.STAND_INS
        settings.setdefault("top", _STAND_IN_TOP)
    common = {name: given[name] for name in _FOR_EVERY_CHAPTER if name in given}
    chapters = [_with(chapter, common) for chapter in _paul_chapters(names, settings)]
    return Plan(preset, chapters, _scale(preset, settings), _left_out(missing))


def _paul(preset: str, given: Mapping[str, Any]) -> dict[str, Any]:
    settings = PAUL[preset] | {name: given[name] for name in _FOR_PAUL if name in given}
    if "trees" in given:
        del settings["most_bagged"]  # the user's grid is for every method
    return settings


def _paul_chapters(names: Sequence[str], settings: Mapping[str, Any]) -> list[Chapter]:
    each = [
        Chapter(name, "01_convergence", paul.PAPER, {"dataset": name}, style.label(name))
        for name in names
    ]
    across = Chapter("paul", "02_across_datasets", paul.PAPER, {"datasets": ",".join(names)})
    return [_with(chapter, settings) for chapter in (across, *each)]


def _with(chapter: Chapter, settings: Mapping[str, Any]) -> Chapter:
    """The chapter with those of `settings` that its notebook takes."""
    known = notebooks.defaults(chapter.notebook)
    taken = {name: value for name, value in settings.items() if name in known}
    return replace(chapter, parameters={**chapter.parameters, **taken})


def _missing(names: Sequence[str]) -> dict[str, catalog.Unavailable]:
    """Fetch what is not here. Side by side, so that a dead network costs a single time-out."""
    with ThreadPoolExecutor(len(names)) as pool:
        fetches = {name: pool.submit(catalog.fetch, name) for name in names}
    missing = {}
    for name, fetch in fetches.items():
        try:
            fetch.result()
        except catalog.Unavailable as error:
            missing[name] = error
    return missing


def _left_out(missing: Mapping[str, catalog.Unavailable]) -> list[str]:
    if not missing:
        return []
    return [
        f"Could not load {markup.listed(map(style.label, missing))}. To get them, run "
        f"`stabkit fetch {' '.join(missing)}` when online, or point `STABKIT_DATA` at a folder "
        "that holds them; then make the report again."
    ]


def _scale(preset: str, settings: Mapping[str, Any]) -> str:
    splits = options.whole_number("splits", settings["splits"])
    trees = max(options.whole_numbers("trees", settings["trees"]))
    bagged = min(trees, settings.get("most_bagged", trees))
    scale = (
        f"The curves of Paul et al. use K = {splits:,} splits, with T up to {trees:,} trees for "
        f"forests and {bagged:,} for bagging."
    )
    if preset == "paper":
        return scale
    return (
        f"**This is the quick report, and its verdicts are rough.** {scale} "
        "`stabkit report --preset paper` runs everything at full scale."
    )
