import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stabkit
from stabkit import StabkitError, Study

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("study-v*.npz")), ids=lambda path: path.stem)
def test_every_released_format_opens_whole(path):
    """These files are never made again: they stand for what users have saved."""
    study = Study.open(path)
    for name, table in {"curves": study.curves(3), "features": study.features(3)}.items():
        wanted = pd.read_csv(path.with_name(f"{path.stem}-{name}.csv"))
        pd.testing.assert_frame_equal(table[wanted.columns], wanted, check_dtype=False)


def test_the_current_format_has_a_stored_sample():
    assert (STORED / f"study-v{stabkit.storage.FORMAT_VERSION}.npz").is_file()


@pytest.fixture
def saved(tmp_path):
    X = np.random.default_rng(0).normal(size=(20, 4))
    data = stabkit.Dataset(X, [0, 1] * 10, feature_names=["é", "é", "<b>", "=1+1"])
    study = stabkit.run(data, "forest,bagging", "2,5", 3)
    study.save(tmp_path / "my study")
    return study, tmp_path / "my study"


def test_a_study_opens_as_it_was_saved_and_holds_no_pickle(saved):
    study, path = saved
    pd.testing.assert_frame_equal(Study.open(path).features(2), study.features(2))
    pd.testing.assert_frame_equal(Study.open(path).curves(2), study.curves(2))
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[name].dtype.kind in "iuf" for name in archive)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b"a,b\n1,2\n",
        lambda b: b[:99] + b"??" + b[101:],
    ],
)
def test_a_damaged_file_is_named(saved, damage):
    path = saved[1]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StabkitError, match="my study is damaged"):
        Study.open(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    header = json.dumps({"format": "stabkit study", "version": 99}).encode()
    np.savez(tmp_path / "study.npz", header=np.frombuffer(header, np.uint8))
    with pytest.raises(StabkitError, match="version 99; upgrade"):
        Study.open(tmp_path)
