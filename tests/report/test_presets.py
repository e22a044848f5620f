import sys
from types import SimpleNamespace

import pytest

from stabkit import StabkitError, catalog
from stabkit.cli import arguments, main
from stabkit.report import contents, notebooks, presets


@pytest.fixture
def no_data(monkeypatch):
    monkeypatch.delenv("STABKIT_DATA", raising=False)


@pytest.fixture
def all_data(monkeypatch):
    monkeypatch.setattr(catalog, "fetch", lambda name: [])
    monkeypatch.setattr(catalog, "load", lambda name: SimpleNamespace(sheet={"part": ["valid"]}))


def subjects(plan):
    return [c.parameters["dataset"] for c in plan.chapters if c.notebook == "01_convergence"]


def test_with_no_data_the_quick_report_has_stand_ins_and_says_how_to_fetch(no_data):
    plan = presets.plan("quick", {})
    assert subjects(plan) == ["planted", "wdbc"]
    assert "`stabkit fetch alon dlbcl vantveer arrhythmia" in plan.left_out[0]
    assert "K = 20 splits, with T up to 2,000" in plan.scale
    asked_for = ",".join(str(v) for chapter in plan.chapters for v in chapter.parameters.values())
    assert all(map(catalog.available, set(asked_for.split(",")) & set(catalog.NAMES)))


def test_with_no_data_the_paper_preset_fails_before_it_starts(no_data, tmp_path, capsys):
    assert main(["report", "--preset", "paper", "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "alon" in line
    assert "madelon" in line
    assert not (tmp_path / "out").exists()


def test_the_paper_preset_has_the_papers_scale(all_data):
    plan = presets.plan("paper", {})
    assert subjects(plan) == ["alon", "dlbcl", "vantveer", "arrhythmia", "khan"]
    assert "K = 200 splits, with T up to 10,000 trees for forests and 2,000 for" in plan.scale
    assert ["Gisette's training rows" in reason for reason in plan.left_out] == [True]


def test_without_jax_the_report_says_what_it_left_out(all_data, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    plan = presets.plan("quick", {})
    assert "08_bayesian_network" not in [chapter.notebook for chapter in plan.chapters]
    assert ["stabkit[nets]" in reason for reason in plan.left_out] == [True]
    with pytest.raises(StabkitError, match=r"stabkit\[nets\]"):
        presets.plan("paper", {})


def test_without_lightgbm_every_chapter_stays_and_the_report_says_so(all_data, monkeypatch):
    whole = presets.plan("quick", {})
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    plan = presets.plan("quick", {})
    assert plan.chapters == whole.chapters
    assert any("without Boosted trees. That part needs LightGBM" in why for why in plan.left_out)


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_every_chapter_has_its_own_name_and_only_parameters_that_it_takes(all_data, preset):
    chapters = presets.plan(preset, {"seed": "3"}).chapters
    assert len({chapter.name for chapter in chapters}) == len(chapters)
    assert {chapter.parameters["seed"] for chapter in chapters} == {"3"}
    for chapter in [
        *contents.on_advice(preset, ["alon"]),
        *contents.on_publishing(preset),
        *contents.on_johnson(preset),
    ]:
        assert chapter.parameters.keys() <= notebooks.defaults(chapter.notebook).keys()
    for name in ("01_convergence", "02_across_datasets"):
        assert contents.PAUL[preset].keys() <= notebooks.defaults(name).keys()


def test_no_option_is_lost_on_the_way_to_a_report_on_the_users_data():
    given = dict.fromkeys((*arguments.DATA, *arguments.ADVICE, *arguments.COHORT), "1")
    verdict, curves = (chapter.parameters for chapter in presets.plan("quick", given).chapters)
    assert {*verdict, *curves} >= given.keys()
    shaping = {*arguments.DATA, "group", "strata", "covariates", "preprocess", "seed"}
    assert verdict.keys() & curves.keys() >= shaping


def test_an_option_for_a_file_is_refused_without_one():
    with pytest.raises(StabkitError, match="--label needs DATA"):
        presets.plan("quick", {"label": "status"})


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--label", "stauts"], "'stauts'"),
        (["--label", "status", "--out", "mine.csv"], "is a file"),
        (["--label", "status", "--notebooks", "nowhere"], "holds none of this report's"),
    ],
)
def test_a_mistake_is_named_before_any_notebook_runs(
    tmp_path, monkeypatch, capsys, words, complaint
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("a,b,status\n" + "1,2,ill\n3,5,well\n" * 5)
    assert main(["report", "mine.csv", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
    assert "ipynb, cell" not in line
