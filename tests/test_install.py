"""Install stabkit as a user would, and use it far from the checkout. Run by `make test-install`."""

import os
import re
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


SUPPORTED = [
    *(("x86_64-manylinux_2_28", version) for version in ("3.11.0", "3.12", "3.13", "3.14")),
    ("aarch64-manylinux_2_28", "3.12"),
    ("aarch64-apple-darwin", "3.14"),
    ("x86_64-apple-darwin", "3.13"),
    ("x86_64-pc-windows-msvc", "3.12"),
]


@pytest.mark.parametrize(("platform", "version"), SUPPORTED)
def test_the_pins_have_wheels_wherever_the_docs_say(platform, version):
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--all-extras"]
    command += [
        "--constraint",
        "constraints.txt",
        "--only-binary",
        ":all:",
        "--no-python-downloads",
    ]
    command += ["--python-platform", platform, "--python-version", version]
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    pinned = re.compile(r"^[\w.-]+==\S+", re.M)
    pins = pinned.findall((CHECKOUT / "constraints.txt").read_text())
    assert set(pinned.findall(done.stdout)) - set(pins) == set()
    assert ("jax==" in done.stdout) == (platform != "x86_64-apple-darwin")


def test_an_h5ad_file_names_its_extra(stabkit, folder):
    (folder / "cells.h5ad").write_bytes(b"\x89HDF\r\n")
    assert "[anndata]" in stabkit(folder, "inspect", "cells.h5ad").stderr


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
