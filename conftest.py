"""nbval compares the plain text of each result. Its HTML says the same, and may not be stored."""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)
