# Each target sets up what it needs. Only Python 3.11 or later, git and make are assumed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow compiled check matrix

run: .venv/all
	$(BIN)/rnnconform run

# A file stays on one core, so its shared runs are made once.
test: compiled
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: compiled
	$(BIN)/pytest -n 2 --dist loadfile -m slow

# The tests start hundreds of processes. Where PYTHONDONTWRITEBYTECODE is set, each would compile the package again.
compiled: .venv/dev
	$(BIN)/python -m compileall -q harness

check: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every release in tox.ini, merged into reports/latest. ARGS="-k mask" narrows the suite.
matrix: .venv/tox
	$(BIN)/tox run -m matrix -- $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/all .venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$(@F)]'
	touch $@

.venv/tox: | $(BIN)/python
	$(BIN)/python -m pip install --quiet tox tox-uv
	touch $@
