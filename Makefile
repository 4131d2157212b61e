PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
PROSTATE_MODELS := ProstateCancerLocalization/prostate_localization/models
SITES := ljubljana mslesseg tabriz
export MRLESION_DATA := $(abspath $(DATA))

.PHONY: demo test bench accuracy lesion-model prostate-models

demo: .venv/demo
	$(BIN)/python Testing/demo.py demo-output

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

bench: .venv/dev
	cd Testing && ../$(BIN)/python -m benchmarks $(ONLY)

accuracy: .venv/dev $(patsubst %,build/without-%.safetensors,$(filter $(SITES),$(or $(ONLY),$(SITES))))
	cd Testing && ../$(BIN)/python -m benchmarks.accuracy ../build $(ONLY)

build/without-tabriz.safetensors: STEPS = 14000
build/without-%.safetensors: | .venv/demo
	$(BIN)/lesion-uda train $(addprefix $(DATA)/ms/,$(filter-out $*,$(SITES))) --steps $(or $(STEPS),6000) -o $@

lesion-model: build/without-tabriz.safetensors
	$(BIN)/lesion-uda train $(addprefix $(DATA)/ms/,$(SITES) unlabelled) --start $< --steps 20000 --seed 1 \
	  -o build/compact.safetensors
	mv build/compact.safetensors LesionTestTimeUDA/lesion_uda/models/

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
