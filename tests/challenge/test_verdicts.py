import numpy as np
import pandas as pd
import pytest

from stabkit.challenge import findings, paper, tables
from stabkit.challenge.verdicts import Comparison, compare, faster, judge

POSITIVE = np.arange(400) < 100


@pytest.fixture
def printed():
    """The paper's own errors, as if they were ours."""
    table = paper.errors()
    ber = table["paper_ber"]
    return table.assign(ber=ber, ber_low=ber - 1, ber_high=ber + 1, auc=1 - ber / 100)


def fits(*wrong, dataset="arcene"):
    """A fit for each seed, which errs on the rows given."""
    decisions = [POSITIVE ^ np.isin(np.arange(400), rows) for rows in wrong]
    table = {"seed": range(len(wrong)), "decisions": decisions, "positive": [POSITIVE] * len(wrong)}
    return pd.DataFrame(table).assign(dataset=dataset)


def test_the_papers_mean_ranks_are_those_that_hastie_et_al_print(printed):
    ranks = tables.mean_ranks(printed).set_index(["features", "model"])["paper_rank"]
    assert ranks["sel", "bayes-net"] == pytest.approx(1.5)
    assert ranks["red"].tolist() == pytest.approx([1.6, 4.0, 2.2, 4.0, 3.2])


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([0, 0, 0, 0, 0], "holds"),
        ([0, 0, 0, 0, 21], "holds"),
        ([0, 0, 0, 21, 21], "cannot tell"),  # outside the noise, but two seeds disagree
        ([19, 19, 19, 19, 19], "cannot tell"),  # all seeds agree, but within the noise
        ([0, 0, 0], "cannot tell"),
        ([40, 40, 40, 40, 19], "does not hold"),
    ],
)
def test_a_verdict_takes_four_seeds_and_more_than_the_noise(errors, expected):
    ours, rival = fits(*map(range, errors)), fits(*[range(20)] * len(errors))
    assert compare(ours, rival).verdict == expected


def test_a_margin_lets_a_small_loss_hold():
    ours, rival = fits(*[[399]] * 5), fits(*[[]] * 5)
    assert compare(ours, rival).gain == pytest.approx(-50 / 300)
    assert [compare(ours, rival, margin).verdict for margin in (0, 1)] == ["cannot tell", "holds"]


def test_scoring_the_same_rows_again_narrows_nothing_but_other_data_do():
    once = compare(fits([]), fits(range(10)))
    again = compare(fits(*[[]] * 5), pd.concat([fits(*[range(10)] * 5)] * 2))
    assert again[:3] == pytest.approx(once[:3])
    both = [pd.concat(fits(rows, dataset=name) for name in "ab") for rows in ([], range(10))]
    assert compare(*both).high - 5 == pytest.approx((once.high - 5) / np.sqrt(2))


def test_the_interval_covers_the_true_gain():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        hardness = rng.random(400)
        ours, rival = (np.flatnonzero(hardness * rng.random(400) > cut) for cut in (0.5, 0.4))
        found = compare(fits(ours), fits(rival))
        truth = 100 * np.diff([1 - cut + cut * np.log(cut) for cut in (0.5, 0.4)]).item()
        covered.append(found.low < truth < found.high)
    assert 0.9 <= np.mean(covered) < 1


def test_a_claim_needs_every_part_and_says_what_it_rests_on():
    yes, unsure, no = (Comparison(gain, gain - 1, gain + 1, (gain,) * 5) for gain in (2, 0.5, -2))
    cases = [yes, yes], [yes, unsure], [unsure, no], [yes, None], []
    verdicts = [judge("lead", dict(enumerate(parts)))["verdict"] for parts in cases]
    assert verdicts == ["holds", "cannot tell", "does not hold", "not tested", "not tested"]
    one_seed = judge("lead", {"over all": yes._replace(by_seed=(2,))})
    assert one_seed["caveat"] == "It rests on 1 seed, and a verdict takes 4."


def test_speed_is_compared_seed_by_seed():
    quick, slow = (pd.DataFrame({"seed": range(5), "seconds": seconds}) for seconds in (1, 3))
    assert (faster(quick, slow).verdict, faster(slow, quick).verdict) == ("holds", "does not hold")


def test_the_answer_follows_the_larger_gap(printed):
    hit = (printed["dataset"] == "dorothea") & (printed["features"] == "red")
    answer = findings.what_matters(tables.effects(printed.assign(ber=printed["ber"] + 9 * hit)))
    assert "model moves the error most on Arcene, Dexter and Madelon" in answer
    assert "features moves the error most on Dorothea;" in answer
    assert "than the noise of the scored rows on Gisette" in answer
