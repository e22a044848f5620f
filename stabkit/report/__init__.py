"""The report: the notebooks, run through papermill and bound as HTML pages."""
