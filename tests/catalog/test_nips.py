import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy import sparse

import stabkit
from stabkit.catalog import nips
from stabkit.catalog.files import RemoteFile

ROWS = {
    "non-sparse": "1 0 0 0 \n0 1 1 0 \n0 0 0 0 \n0 0 1 0 \n",
    "sparse-integer": "1:1 \n2:1 3:1 \n\n3:1 \n",
    "sparse-binary": "1 \n2 3 \n\n3 \n",
}
MATRIX = np.loadtxt(ROWS["non-sparse"].splitlines())


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """A function that serves a tiny stand-in for a data set from loopback."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.delenv("STABKIT_DATA", raising=False)
    monkeypatch.setenv("STABKIT_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(remote, text):
        content = text.encode()
        content = gzip.compress(content, mtime=0) if remote.path.endswith(".gz") else content
        (tmp_path / remote.path).parent.mkdir(exist_ok=True)
        (tmp_path / remote.path).write_bytes(content)
        url = f"http://127.0.0.1:{server.server_port}/{remote.path}"
        return RemoteFile(remote.path, url, hashlib.sha256(content).hexdigest())

    def stand_in(name, kind="non-sparse", check_sum=4):
        totals = f"\t 2\t 2\t 4\t{check_sum}.00\r\n"
        stated = f"Data type: {kind}\r\nNumber of features: 4\r\nTrain{totals}Valid{totals}"
        texts = {"param": stated, "data": ROWS[kind], "labels": "1\n-1\n1\n-1\n"}
        files = [serve(file, texts[file.path.split(".")[1]]) for file in nips.FILES[name]]
        monkeypatch.setitem(nips.FILES, name, files)
        monkeypatch.setattr(nips, "GISETTE_TRAINING", serve(nips.GISETTE_TRAINING, ROWS[kind]))

    yield stand_in
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("name", "kind"),
    [("gisette", "non-sparse"), ("dexter", "sparse-integer"), ("dorothea", "sparse-binary")],
)
def test_each_format_downloads_to_the_same_rows(publish, name, kind):
    publish(name, kind)
    data = stabkit.load(name)
    assert sparse.issparse(data.X) == (kind != "non-sparse")
    np.testing.assert_array_equal(sparse.csr_array(data.X).toarray(), np.vstack([MATRIX, MATRIX]))
    assert data.sheet["part"].tolist() == ["train"] * 4 + ["valid"] * 4
    assert not any("missing" in note for note in data.notes)


def test_gisette_without_its_training_rows_says_so(publish, tmp_path):
    publish("gisette")
    (tmp_path / nips.GISETTE_TRAINING.path).unlink()
    data = stabkit.load("gisette")
    assert data.sheet["part"].tolist() == ["valid"] * 4
    assert "training rows are missing" in data.notes[-1]


def test_a_folder_of_ones_own_files_causes_no_download(publish, tmp_path, monkeypatch):
    publish("gisette")
    training = nips.GISETTE_TRAINING._replace(path="elsewhere/gisette_train.data")
    monkeypatch.setattr(nips, "GISETTE_TRAINING", training)
    monkeypatch.setenv("STABKIT_DATA", str(tmp_path))
    assert stabkit.load("gisette").n_samples == 4


def test_a_wrong_check_sum_is_refused(publish):
    publish("arcene", check_sum=5)
    with pytest.raises(stabkit.StabkitError, match=r"train\.data\.gz: check sum 4, but .* 5"):
        stabkit.load("arcene")


@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("arcene", (200, 10_000), 88),
        ("dexter", (600, 20_000), 300),
        ("dorothea", (1150, 100_000), 112),
        ("madelon", (2600, 500), 1300),
    ],
)
def test_the_real_sets_have_the_published_shapes(real_data, name, shape, positives):
    data = real_data(name)
    assert (data.X.shape, data.class_counts["1"]) == (shape, positives)


def test_madelons_real_features_are_those_that_correlate(real_data):
    data = real_data("madelon")
    correlated = (np.abs(np.corrcoef(data.X.T)) > 0.5).sum(axis=0) > 1
    assert np.flatnonzero(correlated).tolist() == data.truth.tolist()
