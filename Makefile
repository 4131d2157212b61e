PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
PROSTATE_MODELS := ProstateCancerLocalization/prostate_localization/models
export MRLESION_DATA := $(abspath $(DATA))

.PHONY: demo test bench accuracy prostate-models

demo: .venv/demo
	$(BIN)/python Testing/demo.py demo-output

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

bench: .venv/dev
	cd Testing && ../$(BIN)/python -m benchmarks $(ONLY)

accuracy: .venv/dev
	cd Testing && ../$(BIN)/python -m benchmarks.accuracy $(abspath $(MODEL))

prostate-models: .venv/demo
	rm -f $(PROSTATE_MODELS)/*.json
	for name in adc adc-hbv adc-ktrans adc-hbv-ktrans; do \
	  train="$(BIN)/prostate-localization train $(DATA)/prostate/slices --channels $$(echo $$name | tr - ' ')"; \
	  $$train -o $(PROSTATE_MODELS)/$$name.json && \
	  $$train --t2-cohort $(DATA)/prostate/volumes -o $(PROSTATE_MODELS)/t2-$$name.json || exit 1; \
	done

# The torch that the figures were measured with. Set TORCH to choose another version or index.
TORCH ?= torch==2.13.0

.venv/demo: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/demo
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
