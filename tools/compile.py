"""Compile the forest for the usual data now, and keep the result for every later run."""

import stabkit
from stabkit.catalog import synthetic

for data in (synthetic.planted(40, 50), synthetic.graded("numeric", 40, 50)):
    for importance in ("permutation", "expected"):
        stabkit.run(data, trees=1, splits=2, importance=importance, cache=False, progress=False)
