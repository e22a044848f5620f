"""Parquet, DataFrames, GEO, GCT and CLS, ARFF and svmlight."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

from stabkit import Dataset, read


@pytest.mark.parametrize("index", [True, False])
def test_parquet_gives_the_clean_twin(index, table, write, assert_twin):
    assert_twin(read(write(table.to_parquet(index=index)), "status"))


def test_a_parquet_matrix_is_matched_to_its_sheet(genes, status, write, assert_twin, refusal):
    content = genes.T.to_parquet()
    assert_twin(read(write(content), labels=status[::-1]))
    assert "damaged" in refusal(write(content[:-20]), labels=status)


def test_a_dataframe_reads_as_its_csv_does(table, write):
    table = table.assign(smoker=[True, False] * 6, site=pd.Categorical(list("zyx") * 4))
    table["visits"] = pd.array([1, 2, None] * 4, dtype="Int64")
    saved = read(write(table.to_csv()), "status")
    assert saved.categorical.sum() == 2
    assert read(table, "status").fingerprint == saved.fingerprint
    assert Dataset(table.drop(columns="status"), table["status"]).fingerprint == saved.fingerprint


def field(name, values):
    return "\t".join([name, *(f'"{value}"' for value in values)]) + "\n"


def series_matrix(genes, status):
    """Characteristics in two orders, and line breaks and quotes inside values."""
    facts = [[f"disease state: {label}", f"age: {40 + n}"] for n, label in enumerate(status)]
    first, second = zip(*(pair[:: (-1) ** n] for n, pair in enumerate(facts)), strict=True)
    return "".join(
        [
            field("!Series_summary", ['One "line\rand another\nand a third']),
            "\n",
            field("!Sample_title", [f"biopsy\r{sample}" for sample in status.index]),
            field("!Sample_geo_accession", status.index),
            field("!Sample_characteristics_ch1", first),
            field("!Sample_characteristics_ch1", second),
            field("!Sample_contact_city", ["Lyon"] * len(status)),
            "!series_matrix_table_begin\n",
            genes.T.to_csv(sep="\t", index_label="ID_REF", quoting=csv.QUOTE_NONNUMERIC),
            "!series_matrix_table_end\n",
        ]
    )


def test_geo_characteristics_are_read_by_key(genes, status, write, assert_twin):
    text = series_matrix(genes, status[::-1])
    data = read(write(gzip.compress(text.encode(), mtime=0)), "disease state")
    assert_twin(data)
    assert list(data.sheet) == ["title", "age"]
    assert data.sheet["age"].tolist() == list(range(51, 39, -1))


def test_geo_without_a_label_lists_the_characteristics(genes, status, write, refusal):
    assert "'disease state'" in refusal(write(series_matrix(genes, status)))


def test_geo_cut_short_is_refused(genes, status, write, refusal):
    text = series_matrix(genes, status).removesuffix("!series_matrix_table_end\n")
    assert "cut short" in refusal(write(text), "disease state")


def test_geo_with_an_empty_table_is_explained_and_serves_as_a_sheet(
    genes, status, write, refusal, assert_twin
):
    series = write(series_matrix(genes[[]], status[::-1]), "series.txt")
    assert "empty table" in refusal(series, "disease state")
    counts = write(genes.rename(index="biopsy {}".format).T.to_csv())
    assert_twin(read(counts, "disease state", labels=series))


def gct(genes, size="5\t12"):
    matrix = genes.T
    matrix.insert(0, "Description", range(5))
    return f"#1.2\n{size}\n" + matrix.to_csv(sep="\t", index_label="Name")


@pytest.mark.parametrize("codes", [("0", "1"), ("1", "2"), ("tumour", "normal"), ("T", "N")])
def test_gct_with_cls_gives_the_clean_twin(codes, genes, status, write, assert_twin):
    labels = " ".join(codes[label == "normal"] for label in status)
    classes = write(f"12 2 1\n# tumour normal\n{labels}\n", "classes.txt")
    assert_twin(read(write(gct(genes)), labels=classes))


def test_cls_codes_that_gsea_reads_otherwise_are_flagged(genes, status, write, assert_twin, notes):
    labels = " ".join(str(int(label == "tumour")) for label in status)
    data = read(write(gct(genes)), labels=write(f"12 2 1\n#normal tumour\n{labels}", "y.cls"))
    assert_twin(data)
    assert "GSEA would read 'normal'" in notes(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 2 1\n# a b\n0 0 1 1", "4 labels for the 12 samples"),
        ("12 2 1\n# a b\n0 0 1 1", "declares 12 samples"),
        ("#numeric\n#age\n1 2 3", "3 labels for the 12 samples"),
    ],
)
def test_a_bad_cls_is_refused(text, message, genes, write, refusal):
    assert message in refusal(write(gct(genes)), labels=write(text, "y.cls"))


def test_a_numeric_cls_is_a_numeric_outcome(genes, write):
    ages = [34, 51, 51, 60, 62, 47, 70, 71, 58, 44, 39, 66]
    labels = write("#numeric\n#age\n" + " ".join(map(str, ages)), "y.cls")
    data = read(write(gct(genes)), labels=labels)
    assert (data.outcome.kind, list(data.y)) == ("numeric", ages)


def test_a_gct_size_that_disagrees_gives_both_shapes(genes, status, write, refusal):
    message = refusal(write(gct(genes, "5\t13")), labels=status)
    assert "declares 5 x 13" in message
    assert "is 5 x 12" in message
    assert "line 2 should give" in refusal(write(gct(genes, "five")), labels=status)


def test_gct_1_3_has_its_own_sample_descriptions(genes, status, write, assert_twin):
    matrix = pd.concat([status, genes], axis=1).T
    matrix.insert(0, "symbol", "na")
    matrix.insert(0, "chromosome", 1)
    text = "#1.3\n5\t12\t2\t1\n" + matrix.to_csv(sep="\t", index_label="id")
    assert_twin(read(write(text), "status"))


ARFF = """% a comment, with 'a quote
@RELATION 'a study'
@attribute 'gene one' REAL
@ATTRIBUTE\tgrade {3, 1,2}
@attribute site {north,'the south'} % a remark
@attribute class {yes,no}

@data
"""
DENSE = "1.5,3,north,yes\n?, 1, 'the south', no % late\n0,2,?,yes,{1}\n-2\t3\tnorth\tno\n"
SPARSE = "{0 1.5}\n{0 ?, 1 1, 2 'the south', 3 no}\n{1 2,2 ?}, {1}\n{0 -2, 3 no}\n"


@pytest.mark.parametrize("rows", [DENSE, SPARSE])
def test_arff_dense_and_sparse_agree(rows, write):
    data = read(write(ARFF + rows))
    assert sparse.issparse(data.X) == (rows == SPARSE)
    expected = [[1.5, 2, 0], [np.nan, 0, 1], [0, 1, np.nan], [-2, 2, 0]]
    np.testing.assert_array_equal(sparse.csr_matrix(data.X).toarray(), expected)
    assert data.feature_names == ("gene one", "grade", "site")
    assert data.categories == {1: ("1", "2", "3"), 2: ("north", "the south")}
    assert list(data.y) == ["yes", "no", "yes", "no"]


def test_arff_agrees_with_scipy(table, genes, write, assert_twin):
    header = "".join(f"@attribute {name} numeric\n" for name in genes)
    rows = table.to_csv(header=False, index=False, na_rep="?")
    path = write(f"@relation r\n{header}@attribute status {{tumour,normal}}\n@data\n{rows}")
    assert_twin(read(path))
    np.testing.assert_array_equal(read(path).X, pd.DataFrame(arff.loadarff(path)[0])[genes.columns])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + DENSE + "1,2,west,no", "line 13: 'west' is not a declared value of 'site'"),
        (ARFF + DENSE + "1,2,no", "line 13 has 3 values for 4 attributes"),
        (ARFF + DENSE + "1,2,north,no,{5}", "line 13 has a weight"),
        (ARFF + SPARSE + "{9 1}", "line 13 is not a sparse row"),
        (ARFF.replace("REAL", "relational"), "line 3: the type 'relational'"),
        (ARFF, "no rows"),
    ],
)
def test_a_bad_arff_is_refused_by_line(text, message, write, refusal):
    assert message in refusal(write(text))


@settings(max_examples=40)
@given(st.text("ab ,'\"%{}\\\té", min_size=1, max_size=6).filter(lambda t: t == t.strip()))
def test_arff_quoting_keeps_any_name(tmp_path_factory, name):
    text = "'" + name.replace("\\", "\\\\").replace("'", "\\'").replace("\t", "\\t") + "'"
    rows = f"0.5,{text}\n1.5,z\n2.5,{text}\n3.5,z\n"
    path = tmp_path_factory.getbasetemp() / "names.arff"
    path.write_bytes(f"@attribute {text} real\n@attribute y {{{text},z}}\n@data\n{rows}".encode())
    data = read(path)
    assert (data.feature_names, set(data.classes)) == ((name,), {name, "z"})


@pytest.mark.parametrize("first", [0, 1])
def test_svmlight_stays_sparse_and_names_features_as_written(first, tmp_path):
    X, y = np.array([[1, 0, 2.5], [0, 0, 0], [0, 3, 1], [4, 0, 0]]), [1, -1, -1, 1]
    dump_svmlight_file(X, y, str(tmp_path / "x"), zero_based=not first, comment="made, here")
    data = read(tmp_path / "x")
    assert sparse.issparse(data.X)
    assert data.feature_names == tuple(str(first + column) for column in range(3))
    assert data.fingerprint == Dataset(X, y).fingerprint


@pytest.mark.parametrize("row", ["1 3:1 2:1", "1 2:x", "1,2 2:1", "1 99999999999999999999:1"])
def test_a_bad_svmlight_line_is_named(row, write, refusal):
    assert "line 3 is not" in refusal(write(f"1 1:1\n-1 2:1\n{row}\n1 1:2\n-1 2:2\n"))


def test_a_wild_svmlight_index_is_refused_before_allocating(write, refusal):
    assert "past the limit" in refusal(write("1 1:1\n-1 2:1\n1 2000000000:1\n-1 2:2\n"))


@pytest.mark.parametrize("storage", [np.array, sparse.csc_matrix, np.ndarray.tolist])
def test_arrays_are_read_with_their_labels(storage, genes, status, assert_twin):
    names, X = [f"x{column}" for column in range(5)], genes.to_numpy()
    assert_twin(read(storage(X), list(status)), names)
    assert_twin(read(storage(X.T), labels=status, orientation="columns"), names)


def test_a_fixed_layout_cannot_be_turned(write, refusal):
    assert "omit --orientation" in refusal(write(ARFF + DENSE), orientation="columns")


@pytest.mark.parametrize("key", ["status", "Title", "type"])
def test_a_geo_characteristic_wins_over_a_standard_field(key, genes, status, write, assert_twin):
    text = series_matrix(genes, status).replace("disease state", key)
    text = field("!Sample_status", ["Public", "Later"] * 6) + field("!Sample_type", "R" * 12) + text
    assert_twin(read(write(text), key))


def test_gct_has_no_quoting(genes, status, write, assert_twin):
    text = gct(genes).replace("TP53\t0", 'TP53\t"open').replace("EGFR\t2", 'EGFR\t5 inch"')
    assert_twin(read(write(text), labels=status))
    assert_twin(read(write(gct(genes).replace("MYC\t1", '"MYC"\t"a\tb"')), labels=status))


DECLARED = """@attribute x real
@attribute g {NA,Y,y}
@attribute seen date yyyyMMdd
@attribute tube string
@attribute class {A,a,NA}
@data
""" + "".join(
    f"{n % 4},{g},2001010{n % 2 + 1},{n * 7 % 9},{label}\n"
    for n, (g, label) in enumerate(
        zip(["NA", "Y", "y", "?"] * 2, [*"AAaaa", "NA", "NA", "?"], strict=True)
    )
)


def test_arff_declarations_win_over_guesses(write):
    data = read(write(DECLARED))
    assert data.class_counts == {"A": 2, "a": 3, "NA": 2}
    assert (data.feature_names, data.categories) == (("x", "g"), {1: ("NA", "Y", "y")})
    assert np.isnan(data.X[:, 1]).sum() == 1
    assert data.take(rows=slice(7)).class_counts == data.class_counts
    assert read(write(DECLARED), classes="a,NA").class_counts == {"a": 3, "NA": 2}
    assert read(data, classes="A,NA").class_counts == {"A": 2, "NA": 2}


def test_svmlight_indices_that_no_line_uses_cost_nothing(write, notes):
    data = read(write("1 1:1 40000000:1\n0 2:1\n1 1:2\n0 2:3\n"))
    assert data.feature_names == ("1", "2", "40000000")
    assert data.X.toarray().tolist() == [[1, 0, 1], [0, 1, 0], [2, 0, 0], [0, 3, 0]]
    assert "39,999,997 constant features" in notes(data)
