"""Reading researchers' own files.

A reader (`formats` picks it) gives a `Table` of numbers and words. `orientation` and `sheets` put
its samples in rows, `assembly` makes it a `Dataset`, and `reading` applies the last options.
"""

from stabkit.io.reading import open_cohort, open_data, read

__all__ = ["open_cohort", "open_data", "read"]
