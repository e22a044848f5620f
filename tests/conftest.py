"""Every test has a cache of its own and no network."""

import pytest
from hypothesis import settings

from stabkit import catalog
from stabkit._base.files import cache_folder

settings.register_profile("stabkit", derandomize=True, deadline=None, database=None)
settings.load_profile("stabkit")


@pytest.fixture(autouse=True)
def scratch_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("STABKIT_CACHE", str(folder))
    monkeypatch.setenv("STABKIT_OFFLINE", "1")
    return folder


@pytest.fixture(scope="session")
def real_data():
    """A function that loads a catalog data set, or skips the test if its files are absent."""
    downloads, loaded = cache_folder(), {}

    def load(name):
        if name not in loaded:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("STABKIT_CACHE", str(downloads))
                if not catalog.available(name):
                    pytest.skip(f"{name} is absent: set STABKIT_DATA or run `stabkit fetch {name}`")
                loaded[name] = catalog.load(name)
        return loaded[name]

    return load
