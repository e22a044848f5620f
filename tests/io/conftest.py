import numpy as np
import pandas as pd
import pytest

import stabkit
from stabkit._base import matrix


@pytest.fixture
def genes():
    """Twelve samples by five genes, with one value missing."""
    values = np.random.default_rng(0).normal(3, 4, (12, 5)).round(4)
    values[2, 1] = np.nan
    samples = [f"S{number:02}" for number in range(1, 13)]
    return pd.DataFrame(values, index=samples, columns=["TP53", "MYC", "EGFR", "HLA-A", "ID1"])


@pytest.fixture
def status(genes):
    labels = ["tumour", "normal", "normal", "tumour", "tumour", "normal", "tumour"] + 5 * ["normal"]
    return pd.Series(labels, index=genes.index, name="status")


@pytest.fixture
def table(genes, status):
    return genes.assign(status=status)


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def assert_twin(genes, status):
    """Check that data are exactly what the arrays behind `genes` and `status` give."""
    twin = stabkit.Dataset(genes.to_numpy(), status.to_numpy())

    def check(data, names=tuple(genes.columns)):
        assert tuple(data.feature_names) == tuple(names)
        np.testing.assert_array_equal(matrix.dense(data.X), twin.X)
        assert data.class_counts == twin.class_counts
        assert data.fingerprint == twin.fingerprint

    return check


@pytest.fixture
def refusal():
    """The one-line message with which `read` refuses its arguments."""

    def message(*arguments, **options):
        with pytest.raises(stabkit.StabkitError) as caught:
            stabkit.read(*arguments, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message


@pytest.fixture
def notes():
    return lambda data: " ".join(data.notes)
