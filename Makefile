PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv/oldest
BUILD_DOCS := rm -rf site docs/reference && $(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

.PHONY: demo test test-oldest lint docs bench bench-width bench-scale

demo: .venv/base data/transactions/_SUCCESS
	$(BIN)/dimbal submit jobs/demo.toml --output 'runs/demo/{fingerprint}'
	$(BIN)/dimbal predict runs/demo/latest data/transactions/day=2026-04-04 runs/demo-scores \
		--history data/transactions --overwrite

test: .venv/test
	$(BIN)/pytest -n 3 --dist loadfile

test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest -n 3 --dist loadfile

lint: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BUILD_DOCS)

docs: .venv/docs
	$(BUILD_DOCS)
	cp site/README.html site/index.html
	@echo "Open site/index.html"

bench: .venv/bench
	$(BIN)/python -m benchmarks.samplers
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.jobs
	$(BIN)/python benchmarks/models.py
	$(BIN)/python -m benchmarks.boosted 2M
	$(BIN)/python -m benchmarks.boosted 3M
	$(BIN)/python -m benchmarks.cleaners
	$(BIN)/python -m benchmarks.ensembles
	$(BIN)/python -m benchmarks.folds
	$(BIN)/python -m benchmarks.alerts
	$(BIN)/python -m benchmarks.one_row
	$(BIN)/python -m benchmarks.interval_cost
	$(BIN)/python -m benchmarks.tables

bench-width: .venv/bench
	$(BIN)/python -m benchmarks.width
	$(BIN)/python -m benchmarks.width_models
	$(BIN)/python -m benchmarks.width_commands

bench-scale: .venv/bench
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.boosted 20M clustered
	$(BIN)/python -m benchmarks.projection

data/transactions/_SUCCESS: | .venv/base
	$(BIN)/dimbal generate data/transactions --rows 1000000

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/bench .venv/docs: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	touch $@

# Each `name>=version` in pyproject.toml is pinned. pip would take very long to find tools that fit the pins, so uv does that.
$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -E 's/\[[a-z,]+\]>=/>=/g' $< | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > $(OLDEST)/floors.txt
	$(OLDEST)/bin/pip install --quiet --no-compile --constraint $(OLDEST)/floors.txt uv torch
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --constraint $(OLDEST)/floors.txt --editable '.[test]'
	touch $@
