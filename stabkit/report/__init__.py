"""The report: what notebooks put on a page, and the builder that binds the pages together."""

BUILDING = "STABKIT_BUILDING_REPORT"  # set in the environment of a notebook that the builder runs
RECORD = "text/vnd.stabkit.record"  # the media type of what such a notebook outputs
VERDICTS = ("holds", "partly", "does not hold", "not tested")
