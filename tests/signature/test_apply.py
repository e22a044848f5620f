"""A locked signature on new samples, from Python and from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    QuantileTransformer,
    StandardScaler,
)

import stabkit
from stabkit import Signature, StabkitError, StabkitWarning, metrics, prose
from stabkit.catalog.synthetic import graded, planted
from stabkit.cli import main
from tests.advice.test_advise import advise

STORED = Path(__file__).parents[1] / "stored"
WHOLE = planted(120, 60, 6, 1.5)
TABLE = pd.DataFrame(WHOLE.X + 8, [f"P{row}" for row in range(120)], WHOLE.feature_names)
TABLE = TABLE.assign(status=WHOLE.y)
FIRST, SECOND = TABLE[:60], TABLE[60:]
NEW = SECOND.drop(columns="status")
SYMBOLS = pd.DataFrame({"id": NEW.columns, "symbol": [f"$S_{k}<b>" for k in range(60)]})


def trained(table=FIRST, reading=None, **settings):
    data = stabkit.read(table, "status", **reading or {"annotation": SYMBOLS})
    return advise(data, **{"panel": 6, "pilot": 10, "splits": 2} | settings).model()


@pytest.fixture(scope="module")
def signature():
    return trained()


@pytest.fixture(scope="module")
def scores(signature):
    return list(signature.predict(NEW)["score"])


@pytest.mark.parametrize("path", sorted(STORED.glob("signature-v*.json")), ids=lambda p: p.stem)
def test_a_stored_signature_predicts_as_it_did(path):
    """These files are never made again: they stand for what users have published."""
    wanted = pd.read_csv(path.with_suffix(".csv"))
    found = Signature.open(path).validate(STORED / "signature-cohort.csv").predictions
    pd.testing.assert_frame_equal(found[wanted.columns], wanted, check_dtype=False, rtol=1e-8)


def test_every_kind_of_outcome_has_a_stored_signature():
    kinds = {json.loads(path.read_bytes())["outcome"] for path in STORED.glob("signature-v1*.json")}
    assert kinds == {"classes", "numeric", "survival"}


def test_a_sample_scores_the_same_alone_in_any_order_and_by_symbol(signature, scores):
    assert signature.validate(NEW[3:4]).predictions["score"][0] == scores[3]
    assert list(signature.predict(NEW.iloc[:, ::-1])["score"]) == scores
    assert list(signature.predict(NEW.set_axis(SYMBOLS["symbol"], axis=1))["score"]) == scores


def test_a_row_of_units_is_no_sample(signature, scores, tmp_path):
    header, *rows = NEW.to_csv(index_label="id").splitlines()
    (tmp_path / "new.csv").write_text("\n".join([header, ",-" * NEW.shape[1], *rows]))
    with pytest.warns(StabkitWarning, match="Left out 1 row with no value"):
        found = signature.predict(tmp_path / "new.csv")
    assert list(found["sample"]) == list(NEW.index)
    assert list(found["score"]) == pytest.approx(scores)


def test_a_time_in_days_is_written_out():
    assert [prose.rounded(time) for time in (3784.2, 1.6712, 0.04)] == ["3,780", "1.67", "0.04"]


def test_the_validation_has_the_figures_of_its_predictions(signature, scores):
    found, cases = signature.validate(SECOND, label="status"), SECOND["status"] == "case"
    saved, called = found.to_dict(), found.predictions["prediction"].to_numpy() == "case"
    assert list(saved)[:5] == ["measure", "value", "low", "high", "missing_features"]
    assert saved["low"] < saved["value"] == pytest.approx(metrics.auc(cases, scores))
    assert saved["sensitivity"] == pytest.approx(called[cases].mean())
    assert saved["specificity"] == pytest.approx(1 - called[~cases].mean())
    assert found.features["kept_direction"].all()
    assert found.verdict.startswith("Does the signature hold in this cohort? Yes.")
    assert not found.warnings


def test_a_cohort_without_the_signal_fails_in_plain_words(signature):
    shuffled = NEW.assign(status=np.random.default_rng(0).permutation(SECOND["status"]))
    assert "? No. The signature fails here" in signature.validate(shuffled, label="status").verdict


def test_missing_features_are_named_and_too_many_are_refused(signature):
    panel = list(signature.features["feature"])
    with pytest.warns(StabkitWarning, match=f"lacks 1 of the signature's 6 features.*{panel[-1]}"):
        signature.predict(NEW.drop(columns=panel[-1]))
    with pytest.raises(StabkitError, match=f"lacks too many.*3 of 6.*{panel[0]}"):
        signature.predict(NEW.drop(columns=panel[:3]))


def test_training_samples_are_noticed_under_other_names_and_by_their_ids(signature):
    renamed = pd.concat([SECOND, FIRST[:2].set_axis(["a", "b"])]).round(4)
    found = signature.validate(renamed, label="status")
    assert found.to_dict()["samples_in_training"] == ["a", "b"]
    assert "This is no fair test" in found.verdict
    assert "IDs of 1 sample" in signature.validate(NEW.rename(index={"P70": "P1"})).warnings[0]


def test_classes_that_are_named_otherwise_are_never_guessed_at(signature):
    assert signature.validate(NEW.assign(y=SECOND["status"].str.upper()), label="y").value > 0.9
    found = signature.validate(NEW.assign(y=(SECOND["status"] == "case") * 1), label="y")
    assert "classes are named otherwise" in found.warnings[0]
    assert found.to_dict()["value"] is None
    assert len(found.predictions) == 60


def test_another_laboratorys_scale_is_noticed_and_corrected_without_the_outcome(signature):
    moved = (3 * NEW + np.random.default_rng(0).normal(0, 9, 60)).assign(status=SECOND["status"])
    plain, fixed = (
        signature.validate(moved, label="status", rescale=flag) for flag in (False, True)
    )
    assert "another laboratory" in plain.warnings[0]
    assert "cases alone" in plain.warnings[0]
    assert plain.to_dict()["accuracy"] < 0.8 < fixed.to_dict()["accuracy"]
    assert plain.to_dict()["rescaled"] == fixed.to_dict()["rescaled"]
    blind = signature.validate(moved.drop(columns="status"), rescale=True)
    assert list(blind.predictions["score"]) == list(fixed.predictions["score"])
    with pytest.raises(StabkitError, match="takes 8 samples"):
        signature.predict(NEW[:3], rescale=True)


def test_a_cohort_of_cases_alone_has_a_sensitivity_and_no_auc():
    data = planted(120, 60, 6, 3)
    cases = data.X[60:][data.y[60:] == "case"]
    signature = advise(data.take(slice(60)), panel=6, pilot=10, splits=2).model()
    table = pd.DataFrame(cases, columns=data.feature_names).assign(status="case")
    saved = signature.validate(table, label="status").to_dict()
    assert saved["value"] is None
    assert saved["sensitivity"] > 0.8
    assert "another mix of outcomes" in saved["warnings"][0]


def test_log_cpm_is_repeated_so_depth_changes_nothing():
    counts = np.exp(TABLE.drop(columns="status") / 2).round()
    signature = trained(counts[:60].assign(status=FIRST["status"]), {"counts": "log-cpm"})
    shallow, deep = (signature.predict(depth * counts[60:])["score"] for depth in (1, 10))
    assert list(shallow) == pytest.approx(list(deep))
    assert list(shallow) == list(signature.predict(counts[60:], counts="log-cpm")["score"])


def test_a_step_that_scales_and_imputes_is_folded_into_the_weights(scores):
    step = make_pipeline(SimpleImputer(), StandardScaler())
    assert list(trained(preprocess=step).predict(NEW)["score"]) == pytest.approx(scores)


@pytest.mark.parametrize(
    "step", [Normalizer(), make_pipeline(FunctionTransformer(np.exp), StandardScaler())]
)
def test_any_other_step_is_asked_for_again_and_checked(step, tmp_path):
    trained(preprocess=step).save(tmp_path)
    signature = Signature.open(tmp_path)
    with pytest.raises(StabkitError, match="give the same step again with --preprocess"):
        signature.predict(NEW)
    with pytest.raises(StabkitError, match="does not give the values"):
        signature.predict(NEW, preprocess=FunctionTransformer(np.sqrt))
    by_hand = TABLE.copy()
    by_hand.iloc[:, :60] = step.fit(FIRST.iloc[:, :60].to_numpy()).transform(
        TABLE.iloc[:, :60].to_numpy()
    )
    wanted = trained(by_hand[:60]).validate(by_hand[60:], label="status").predictions["score"]
    found = signature.validate(NEW, preprocess=step).predictions["score"]
    assert list(found) == pytest.approx(list(wanted))


def test_a_step_that_no_file_can_hold_is_refused_with_the_way_out():
    signature = trained(preprocess=QuantileTransformer(n_quantiles=5))
    with pytest.raises(StabkitError, match="transform both cohorts yourself"):
        signature.predict(NEW, preprocess=QuantileTransformer(n_quantiles=5))


def test_a_category_is_matched_by_its_words_and_not_by_its_codes():
    site = np.where(TABLE["status"] == "case", "liver", np.resize(["bone", "skin"], 120))
    table = TABLE.iloc[:, -4:].assign(site=site)
    signature = trained(table[:60], {"categorical": "site"}, panel="site", top=2)
    cohort = table[60:].query("site != 'bone'")
    assert list(signature.validate(cohort).predictions["prediction"]) == list(cohort["status"])


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[1]", "no stabkit signature"),
        (lambda text: text.replace('"occurrence": 0', '"occurrence": 1', 1), "checksum is wrong"),
        (lambda text: text.replace('"version": 1', '"version": 9'), "version 9.*upgrade"),
    ],
)
def test_a_damaged_file_is_named(signature, tmp_path, damage, complaint):
    signature.save(path := tmp_path / "mine.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(StabkitError, match=f"mine.json.*{complaint}"):
        Signature.open(path)


def test_a_file_that_was_only_laid_out_afresh_still_opens(signature, scores, tmp_path):
    signature.save(path := tmp_path / "mine.json")
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True), encoding="utf-8-sig")
    assert list(Signature.open(path).predict(NEW)["score"]) == scores


def test_the_command_reads_genes_in_rows_and_writes_what_the_outcome_allows(
    signature, scores, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    signature.save(".")
    NEW.T.to_csv("genes.tsv", sep="\t")
    SECOND["status"][::-1].rename_axis("sample").to_csv("sheet.csv")
    command = ["apply", "signature.json", "genes.tsv", "--out", "out"]
    assert main([*command, "--labels", "sheet.csv", "--label", "status"]) == 0
    assert json.loads(Path("out/validation.json").read_text())["value"] > 0.9
    assert "$S_" in Path("out/figures/effects.svg").read_text()
    assert {path.suffix for path in Path("out/figures").glob("roc.*")} == {".svg", ".pdf"}
    assert main(command) == 0
    assert not Path("out/validation.json").exists()
    table = pd.read_csv("out/predictions.csv")
    assert list(table) == ["sample", "prediction", "score"]
    assert list(table["score"]) == pytest.approx(scores)


@pytest.mark.parametrize("kind", ["numeric", "survival"])
def test_the_other_outcomes_are_validated_by_their_own_measure(kind):
    first, second = (graded(kind, 100, 30, 4, seed) for seed in (0, 1))
    signature = advise(first).model()
    found = signature.validate(second)
    score, y = found.predictions["score"], second.y
    wanted = (
        metrics.r2(y, score)
        if kind == "numeric"
        else metrics.concordance(y["time"], y["event"], score)
    )
    assert found.low < found.value == pytest.approx(wanted)
    calibration = found.to_dict()["calibration"]
    assert calibration["slope_low"] < 1.2
    assert calibration["slope_high"] > 0.8
    assert {"panel_values", "effects"} < found.figures().keys()
    other = graded({"numeric": "survival", "survival": "numeric"}[kind], 20, 30)
    with pytest.raises(StabkitError, match=f"signature's outcome is {kind}"):
        signature.validate(other)
