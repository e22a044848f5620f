"""Install stabkit as a user would, and use it far from the checkout. Run by `make test-install`."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from stabkit.catalog import synthetic
from stabkit.report import notebooks

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parent.parent
MINE = ["mine.csv", "--label", "status"]
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The Python of a new environment."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin" / "python"


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def stabkit(request, python, tmp_path_factory):
    """Run the installed command in a folder, with an empty home and none of our settings."""
    source = request.param(tmp_path_factory.mktemp("dist"))
    pins = ["--constraint", CHECKOUT / "constraints.txt"]
    subprocess.run([python, *PIP, "uninstall", "--yes", "stabkit"], check=True)
    subprocess.run([python, *PIP, "install", "--no-compile", *pins, source], check=True)
    home = tmp_path_factory.mktemp("home")
    environment = {"HOME": str(home), "PATH": os.defpath, "STABKIT_OFFLINE": "1"}

    def run(folder, *words):
        command = [python.with_name("stabkit"), *words]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def folder(tmp_path):
    data = synthetic.planted(samples=40, features=60, seed=0)
    table = pd.DataFrame(data.X).add_prefix("gene").assign(status=data.y)
    table.to_csv(tmp_path / "mine.csv", index=False)
    return tmp_path


def test_a_report_on_the_users_file(stabkit, folder):
    done = stabkit(folder, "report", *MINE)
    assert done.returncode == 0, done.stderr
    assert "40 samples and 60 features" in Path(done.stdout.strip()).read_text()


def test_one_command_copies_the_notebooks(stabkit, folder):
    assert stabkit(folder, "notebooks", "mine").returncode == 0
    copies = {path.name for path in (folder / "mine").iterdir()}
    assert copies == {path.name for path in notebooks.folder().glob("*.ipynb")}


def test_the_networks_name_their_extra(stabkit, folder):
    done = stabkit(folder, "challenge", *MINE, "--models", "bayes-net", "--out", "out")
    assert done.returncode == 2
    assert "[nets]" in done.stderr


def test_a_cluster_names_its_extra(stabkit, folder):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        done = stabkit(folder, "run", *MINE, "--scheduler", address, "--out", "out")
    assert done.returncode == 2
    assert "[cluster]" in done.stderr
