import subprocess
import sys

import pandas as pd
import pytest

from stabkit.catalog.synthetic import planted
from stabkit.cli import main

WITHOUT_JAX = (
    "import sys; sys.modules.update(jax=None, blackjax=None); "
    "from stabkit.cli import main; sys.exit(main())"
)


@pytest.fixture
def command(tmp_path):
    data = planted(samples=72, features=24, true=3, shift=2.0, block=1)
    table = pd.DataFrame(data.X, columns=data.feature_names).assign(status=data.y)
    table.to_csv(tmp_path / "mine.csv", index=False)
    words = f"challenge {tmp_path}/mine.csv --label status --effort quick --out {tmp_path}/out"
    return words.split()


def test_a_users_file_gets_errors_selections_and_cross_validation(command, tmp_path):
    options = "--features sel,forest-small --models forest,l1-logistic --folds 3 --sizes 6,3"
    assert main([*command, *options.split()]) == 0
    errors = pd.read_csv(tmp_path / "out/errors.csv")
    assert list(errors)[:6] == ["dataset", "features", "model", "ber", "auc", "seconds"]
    assert errors["n_features"].tolist() == [6, 6, 3, 3]
    assert errors["ber"].max() < 20
    assert len(pd.read_csv(tmp_path / "out/selections.csv")) == 6 + 3
    assert pd.read_csv(tmp_path / "out/cross_validation.csv")["leaky_ber"].count() == 4


def test_chains_that_have_not_converged_are_reported(command, capsys):
    pytest.importorskip("blackjax")
    assert main([*command, "--features", "sel", "--models", "bayes-net"]) == 0
    assert "have not converged in 1 of 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--models svm", "unknown model 'svm'"),
        ("--features pca", "unknown feature set 'pca'"),
        ("--models forest --folds 99", "too few to split 99 ways"),
        ("--models forest --jobs 0", "jobs must be"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(command, options, message, tmp_path, capsys):
    assert main([*command, *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_without_jax_the_other_models_run_and_the_extra_is_named(command, tmp_path):
    done = subprocess.run([sys.executable, "-c", WITHOUT_JAX, *command], capture_output=True)
    assert done.returncode == 0
    assert b"stabkit[nets]" in done.stderr
    models = set(pd.read_csv(tmp_path / "out/errors.csv")["model"])
    assert models == {"forest", "boosted-trees", "boosted-nets", "l1-logistic"}


def test_without_jax_asking_for_a_network_names_the_extra(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jax", None)
    assert main([*command, "--models", "bagged-nets"]) == 2
    assert (
        "bagged-nets needs JAX and BlackJAX: pip install 'stabkit[nets]'" in capsys.readouterr().err
    )


def test_where_lightgbm_cannot_load_the_rest_runs_and_says_so(
    command, tmp_path, monkeypatch, capsys
):
    def fail(name):
        raise OSError("Library not loaded: libomp.dylib")

    monkeypatch.setattr("stabkit.challenge.estimator.import_module", fail)
    monkeypatch.setitem(sys.modules, "jax", None)
    assert main([*command, "--features", "sel"]) == 0
    assert "Left out boosted-trees: it needs LightGBM" in capsys.readouterr().err
    models = set(pd.read_csv(tmp_path / "out/errors.csv")["model"])
    assert models == {"forest", "boosted-nets", "l1-logistic"}
    assert main([*command, "--features", "sel", "--models", "boosted-trees"]) == 2
    assert "brew install libomp" in capsys.readouterr().err


def test_a_cluster_gives_the_same_errors(command, tmp_path):
    distributed = pytest.importorskip("distributed")
    command += ["--features", "sel", "--models", "l1-logistic", "--no-cache"]
    assert main(command) == 0
    here = pd.read_csv(tmp_path / "out/errors.csv")
    local = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**local) as cluster:
        assert main([*command, "--scheduler", cluster.scheduler_address]) == 0
        assert cluster.scheduler.n_tasks > 0
    assert pd.read_csv(tmp_path / "out/errors.csv")[["ber", "auc"]].equals(here[["ber", "auc"]])
