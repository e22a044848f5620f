"""Public data sets by name."""

from stabkit.catalog import synthetic
from stabkit.catalog.files import Unavailable
from stabkit.catalog.loading import NAMES, available, fetch, load

__all__ = ["NAMES", "Unavailable", "available", "fetch", "load", "synthetic"]
