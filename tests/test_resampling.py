import numpy as np
import pytest

from stabkit.resampling import Design

CODES = np.arange(60) // 40
PATIENTS = np.arange(60) // 2


def test_a_split_tests_a_tenth_and_does_not_depend_on_how_many_follow():
    few, many = Design(CODES).holdouts(3), Design(CODES).holdouts(50)
    assert all(sorted([*s.train, *s.test]) == list(range(60)) and len(s.test) == 6 for s in many)
    assert [(list(s.test), s.seed) for s in few] == [(list(s.test), s.seed) for s in many[:3]]
    assert len({tuple(split.test) for split in many}) == 50
    assert list(Design(CODES, seed=1).holdouts(1)[0].test) != list(few[0].test)


def test_stratified_splits_have_the_rare_class_on_both_sides():
    codes = (np.arange(20) < 2).astype(int)
    for split in Design(codes, stratify=True).holdouts(30):
        assert codes[split.test].sum() == codes[split.train].sum() == 1


def test_stratified_splits_keep_the_proportions():
    for split in Design(CODES, stratify=True).holdouts(10):
        assert list(np.bincount(CODES[split.test])) == [4, 2]


@pytest.mark.parametrize("stratify", [False, True])
def test_a_patient_stays_on_one_side(stratify):
    design = Design(CODES, groups=PATIENTS, strata=np.arange(60) % 3, stratify=stratify)
    for split in [*design.holdouts(20), *design.halves(5), *design.batches_left_out()]:
        assert len(split.test)
        assert not set(PATIENTS[split.train]) & set(PATIENTS[split.test])


def test_halves_are_disjoint_and_alike():
    first, second = Design(CODES).halves(1)
    assert list(first.train) == list(second.test)
    assert (
        list(np.bincount(CODES[first.train])) == list(np.bincount(CODES[second.train])) == [20, 10]
    )


def test_labels_shuffle_within_strata():
    strata = np.arange(60) // 30
    shuffled = Design(CODES, strata=strata).shuffled(0).codes
    assert list(np.bincount(strata, shuffled)) == [0, 20]
    assert (shuffled != CODES).any()


def test_patients_trade_labels_whole():
    shuffled = Design(CODES, groups=PATIENTS).shuffled(0).codes
    assert (shuffled[::2] == shuffled[1::2]).all()
    assert shuffled.sum() == 20
    assert (shuffled != CODES).any()


def test_tumour_and_normal_swap_within_a_patient():
    design = Design(np.arange(60) % 2, groups=PATIENTS)
    shuffled = np.array([design.shuffled(k).codes for k in range(40)])
    assert (shuffled[:, ::2] + shuffled[:, 1::2] == 1).all()
    assert shuffled[:, ::2].mean() == pytest.approx(0.5, abs=0.05)
