BIN := .venv/bin
NOTEBOOKS ?= $(wildcard notebooks/*.ipynb)

.PHONY: refresh
refresh:
	$(BIN)/python tools/refresh_notebooks.py $(NOTEBOOKS)
