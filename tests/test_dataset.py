import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from stabkit import Dataset, StabkitError
from stabkit._base import matrix

Y = ["b", "a", "b", "a", "a", "b"]


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(6, 4))


def test_labels_are_coded_by_sorted_class(X):
    data = Dataset(X, Y)
    assert (data.classes, data.codes.tolist()) == (("a", "b"), [1, 0, 1, 0, 0, 1])
    assert Dataset(X, [10.0, 2.0] * 3).class_counts == {"2": 3, "10": 3}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_copied_and_cannot_be_changed(X, dtype):
    X = X.astype(dtype)
    data = Dataset(X, Y)
    assert np.shares_memory(data.X, X)
    assert np.shares_memory(data.with_labels(Y[::-1]).X, X)
    assert X.flags.writeable
    assert not data.X.flags.writeable
    with pytest.raises(AttributeError, match="immutable"):
        data.name = "other"


def test_large_integers_keep_every_digit():
    X = 2**24 + np.arange(6).reshape(6, 1)
    assert Dataset(X, Y).X.tolist() == X.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": ["a"] * 6}, "only one class, 'a'"),
        ({"y": [*"aaaaa", "b"]}, "class 'b' has only one sample"),
        ({"y": [*"aabb", None, "b"]}, "missing for 1 sample"),
        ({"y": Y[:4]}, "6 rows but y has 4 labels"),
        ({"y": np.eye(6)}, "one label a sample"),
        ({"X": np.arange(6)}, "table of samples by features"),
        ({"X": np.empty((6, 0))}, "no features"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": np.ones((6, 2)) * 1j}, "real numbers"),
        ({"X": sparse.csr_matrix(np.diag([1, 1, np.inf, 1, 1, 1]))}, "'x2' is infinite"),
        ({"feature_names": "ab"}, "feature_names has 2 entries"),
        ({"categorical": [9]}, "no feature 9"),
    ],
)
def test_what_cannot_be_studied_is_refused(X, change, message):
    with pytest.raises(StabkitError, match=message):
        Dataset(**{"X": X, "y": Y} | change)


@pytest.mark.parametrize("categorical", [["x1"], "x1", [1], [False, True]])
@pytest.mark.parametrize("storage", [np.array, sparse.csc_array, pd.DataFrame])
def test_categorical_numbers_become_codes_in_a_copy(categorical, storage):
    given = np.array([[0.5, 30], [1.5, 10], [0, np.nan]] * 2)
    data = Dataset(storage(given), Y, feature_names=["x0", "x1"], categorical=categorical)
    np.testing.assert_array_equal(matrix.dense(data.X)[:3], [[0.5, 1], [1.5, 0], [0, np.nan]])
    assert data.categories == {1: ("10", "30")}


def test_a_dataframe_follows_the_rules_for_files(X):
    frame = pd.DataFrame(X).assign(sample_id=range(6), sex=list("FFMMFM"))
    data = Dataset(frame, Y, truth=[5])
    assert data.feature_names == ("0", "1", "2", "3", "sex")
    assert (data.categories, data.truth.tolist()) == ({4: ("F", "M")}, [4])
    assert list(data.sheet) == ["sample_id"]


def test_lists_with_gaps_and_words_are_read():
    data = Dataset([[1.5, "u"], [None, "v"], [3, "u"]] * 2, Y)
    np.testing.assert_array_equal(data.X[:3], [[1.5, 0], [np.nan, 1], [3, 0]])


def test_a_series_of_labels_is_matched_by_its_index(X):
    frame, labels = pd.DataFrame(X, index=list("uvwxyz")), pd.Series(Y, index=list("uvwxyz"))
    assert list(Dataset(frame, labels.sort_values()).y) == Y
    with pytest.raises(StabkitError, match="lacks 'u'"):
        Dataset(frame, labels.rename({"u": "other"}))


values = arrays(float, (6, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -2.5, np.nan]))


@given(values)
def test_storage_changes_neither_fingerprint_nor_constants(X):
    forms = [X + 0.0, np.asfortranarray(X), X.astype(np.float32), sparse.csr_matrix(X)]
    assert len({Dataset(form, Y).fingerprint for form in forms}) == 1
    expected = [len(set(column[~np.isnan(column)])) < 2 for column in X.T]
    assert all(matrix.constant_columns(form).tolist() == expected for form in forms)


def test_the_fingerprint_follows_content_but_not_names():
    X = np.array([[0, 1.0], [1, 0], [1, 1]] * 2)
    data = Dataset(X, Y)
    assert Dataset(X, Y, name="other", feature_names="uv").fingerprint == data.fingerprint
    changed = [
        Dataset(X[:, ::-1], Y),
        Dataset(np.nextafter(X, 2), Y),
        data.with_labels(Y[::-1]),
        Dataset(X, Y, categorical=[0]),
    ]
    assert len({other.fingerprint for other in [data, *changed]}) == 5


def test_take_keeps_every_part_aligned(X):
    X[:, 3] = [0, 1] * 3
    sheet = pd.DataFrame({"age": range(6)})
    data = Dataset(X, Y, categorical=[3], sheet=sheet, truth=[0, 1], symbols="ABCD")
    part = data.take(rows=[5, 4, 1, 0], columns=[3, 1])
    np.testing.assert_array_equal(part.X, X[np.ix_([5, 4, 1, 0], [3, 1])])
    assert (list(part.y), part.sheet["age"].tolist()) == (list("baab"), [5, 4, 1, 0])
    assert (part.feature_names, part.symbols) == (("x3", "x1"), ("D", "B"))
    assert (part.categorical.tolist(), part.truth.tolist()) == ([True, False], [1])


def test_set_aside_moves_features_to_the_sheet(X):
    data = Dataset(pd.DataFrame(X).assign(site=list("uuvvuv")), Y).set_aside("site,0")
    assert data.feature_names == ("1", "2", "3")
    assert data.sheet.to_dict("list") == {"0": list(X[:, 0]), "site": list("uuvvuv")}
    assert data.set_aside(["site"]) is data


def test_only_constant_features_are_refused():
    with pytest.raises(StabkitError, match="every feature is constant"):
        Dataset(np.ones((6, 2)), Y).without_constants()


def test_a_dataset_can_be_sent_to_a_worker(X):
    data = Dataset(X, Y)
    assert pickle.loads(pickle.dumps(data)).describe() == data.describe()
