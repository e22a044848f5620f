import numpy as np
import pandas as pd
import pytest

from stabkit import read
from stabkit.catalog.synthetic import planted, write_count_study


def difference(X, is_case):
    return np.abs(X[is_case].mean(axis=0) - X[~is_case].mean(axis=0))


def test_only_the_true_features_differ_between_classes():
    data = planted(samples=4000, features=60, true=6, shift=0.8)
    expected = 0.8 * np.isin(range(60), data.truth)
    np.testing.assert_allclose(difference(data.X, data.y == "case"), expected, atol=0.12)
    assert "Synthetic" in data.notes[0]


def test_features_correlate_within_blocks_only():
    correlation = np.corrcoef(planted(samples=4000, features=20, true=0).X.T)
    assert correlation[0, 1:10].mean() == pytest.approx(0.4, abs=0.03)
    assert correlation[0, 10:].mean() == pytest.approx(0, abs=0.03)


def test_the_seed_alone_decides():
    assert planted(seed=1).fingerprint == planted(seed=1).fingerprint != planted(seed=2).fingerprint


def test_the_count_study_has_the_design_that_it_states(tmp_path):
    disease = write_count_study(tmp_path, genes=400, disease_genes=5, batch_genes=0)
    data = read(
        tmp_path / "counts.tsv", "status", labels=tmp_path / "samples.csv", counts="log-cpm"
    )
    assert pd.crosstab(data.sheet["batch"], data.y, normalize="index")["case"].tolist() == [
        0.25,
        0.75,
    ]
    assert set(data.sheet["patient"].value_counts()) == {2}
    strongest = np.sort(np.argsort(difference(data.X, data.y == "case"))[-5:])
    assert [data.feature_names[gene] for gene in strongest] == disease
