import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stabkit import Dataset, StabkitError, read
from stabkit._base import limits


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def counts_file(tmp_path):
    values = np.random.default_rng(0).integers(100, 999, (300, 8000))
    rows = (f"{'ab'[n % 2]},{','.join(map(str, row))}" for n, row in enumerate(values.tolist()))
    path = tmp_path / "counts.csv"
    path.write_text("\n".join([",".join(["y", *(f"g{j}" for j in range(8000))]), *rows]))
    return path


def test_a_methylation_study_is_within_the_limits(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 16e9)
    limits.require_table(1000, 500_000, "beta.csv")
    monkeypatch.setattr(limits, "available_memory", lambda: 4e9)
    with pytest.raises(
        StabkitError, match=r"beta.csv .* about 8.0 GB of memory and 4.0 GB is free"
    ):
        limits.require_table(1000, 500_000, "beta.csv")


def test_too_many_cells_are_refused_before_any_is_touched():
    huge = np.broadcast_to(np.int8(1), (100_000, 1_000_000))
    with pytest.raises(StabkitError, match="100,000 x 1,000,000, past the limit"):
        Dataset(huge, [0, 1] * 50_000)


def test_a_file_past_the_memory_is_refused_before_its_matrix_exists(counts_file, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 20e6)

    def attempt():
        with pytest.raises(StabkitError, match="keep fewer features or use a larger machine"):
            read(counts_file, "y")

    attempt()  # imports would count towards the peak
    assert peak_bytes(attempt) < 300 * 8000 * 8


def test_wide_sparse_data_are_never_made_dense():
    X = sparse.random(200, 100_000, density=0.001, format="csr", rng=np.random.default_rng(0))
    data = Dataset(X, [0, 1] * 100)
    assert peak_bytes(lambda: read(data).describe()) < 200 * 100_000 * 8 / 4
    assert sparse.issparse(read(data).X)


def test_a_sparse_dataframe_stays_sparse():
    frame = pd.DataFrame(np.eye(4)).astype(pd.SparseDtype(float, 0))
    assert Dataset(frame, [0, 1] * 2).X.nnz == 4
