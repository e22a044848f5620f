"""Public data sets by name."""

from pathlib import Path

from stabkit.catalog import nips, paul, prepared, synthetic
from stabkit.catalog.files import RemoteFile, Unavailable, find, locate
from stabkit.dataset import Dataset
from stabkit.options import choice

__all__ = ["NAMES", "Unavailable", "available", "fetch", "load"]

NAMES = (*paul.FILES, *nips.NAMES, "wdbc", "planted")


def load(name: str) -> Dataset:
    """A catalog data set, from STABKIT_DATA, else the cache, else its pinned URL."""
    paths = fetch(name)
    if name in paul.FILES:
        return prepared.cached(name, lambda: paul.prepare(name, paths))
    if name in nips.NAMES:
        return nips.load(name)
    return _wdbc() if name == "wdbc" else synthetic.planted()


def available(name: str) -> bool:
    """Whether `load(name)` needs no download."""
    return all(find(remote) for remote in _files(name))


def fetch(name: str) -> list[Path]:
    """The files of a data set, downloading those that are not on this machine."""
    try:
        return [locate(remote) for remote in _files(name)]
    except Unavailable as error:
        advice = str(error).replace("`stabkit fetch`", f"`stabkit fetch {name}`")
        raise Unavailable(f"cannot load {name}: {advice}") from error


def _files(name: str) -> tuple[RemoteFile, ...]:
    if choice("data set", name, NAMES) in nips.NAMES:
        return tuple(nips.FILES[name])
    return paul.FILES.get(name, ())


def _wdbc() -> Dataset:
    from sklearn.datasets import load_breast_cancer

    study = load_breast_cancer()
    y = study.target_names[study.target]
    return Dataset(study.data, y, name="wdbc", feature_names=study.feature_names)
