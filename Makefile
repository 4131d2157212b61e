PYTHON ?= python3
PYTHON_OF_SLICER ?= PYENV_VERSION=3.12 python3.12
DATA ?= ../shared/data
BIN := .venv/bin
PROSTATE_MODELS := ProstateCancerLocalization/prostate_localization/models
KEPT := Resources/Models
FIRST_STAGE := $(KEPT)/generated.safetensors
SITES := ljubljana mslesseg tabriz
export MRLESION_DATA := $(abspath $(DATA))

# What needs Slicer's MRML, and what is also run on the Python and the libraries of Slicer 5.10.
AS_IN_SLICER := $(addprefix Testing/,lesion/slicer_module prostate/slicer_module test_formats.py \
  common/io/test_nifti.py common/io/test_vendors.py common/registration common/test_geometry.py \
  common/test_images.py prostate/classifier prostate/test_pipeline.py lesion/change/test_tracking.py)
PYTEST := -m pytest -q --numprocesses 2 --dist worksteal
# Not OMP_NUM_THREADS, which would also keep the product's own threads from being tested.
ONE_BLAS_THREAD := MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
BENCHMARKS := cd Testing && "$(CURDIR)/$(BIN)/python" -m benchmarks

.PHONY: demo environments test lint pytest bench prostate-accuracy lesion-accuracy change-accuracy
.PHONY: lesion-model change-model anatomy-model zone-model prostate-models

demo: .venv/demo
	$(BIN)/python Testing/demo.py demo-output

environments:
	$(MAKE) --jobs 2 .venv/dev .venv/slicer/ready

# Python compiles only the modules that the tests import, and only once; pip would compile all of torch.
test: export PIP_COMPILE := 0
test: export PYTHONDONTWRITEBYTECODE :=
test: environments
	$(MAKE) --jobs 2 lint pytest

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest:
	$(ONE_BLAS_THREAD) .venv/slicer/bin/python $(PYTEST) $(AS_IN_SLICER)
	$(ONE_BLAS_THREAD) $(BIN)/python $(PYTEST)

bench: environments
	$(BENCHMARKS) $(ONLY)

prostate-accuracy: .venv/dev build/zones-t2-only.safetensors
	$(BENCHMARKS).prostate_accuracy ../build/zones-t2-only.safetensors $(ONLY)

lesion-accuracy: .venv/dev $(patsubst %,$(KEPT)/without-%.safetensors,$(SITES))
	$(BENCHMARKS).lesion_accuracy ../$(KEPT) $(ONLY)

change-accuracy: .venv/dev
	$(BENCHMARKS).change_accuracy $(ONLY)

MS := $(DATA)/ms
TRAIN_LESIONS = $(BIN)/lesion-uda train --heads $(MS)/head-labels

# The lesion shapes are Ljubljana's, and are left out with it.
TRAIN_WITHOUT = $(TRAIN_LESIONS) $(addprefix $(MS)/,$(filter-out $1,$(SITES))) --start $(FIRST_STAGE) --seed 1 \
  $(if $(filter ljubljana,$1),,--shapes $(MS)/lesion-shapes)

# These are kept in the repository, as they take hours. Delete one to train it again.
$(FIRST_STAGE): | .venv/demo
	$(TRAIN_LESIONS) --steps 22000 -o $@

$(KEPT)/without-%.safetensors: | $(FIRST_STAGE)
	$(call TRAIN_WITHOUT,$*) --steps 3000 -o $@

lesion-model: | .venv/demo $(FIRST_STAGE)
	$(call TRAIN_WITHOUT,none) --steps 7500 -o build/compact.safetensors
	mv build/compact.safetensors LesionTestTimeUDA/lesion_uda/models/

change-model: .venv/demo
	$(BIN)/python -m lesion_uda.training.change train --heads $(MS)/head-labels --shapes $(MS)/lesion-shapes \
	  $(MS)/tabriz/sub-0[1-4] $(MS)/mslesseg/sub-[13][89]_* $(MS)/ljubljana/* -o build/change.safetensors
	mv build/change.safetensors LesionTestTimeUDA/lesion_uda/models/

anatomy-model: .venv/demo
	$(BIN)/python -m lesion_uda.training.anatomy train $(DATA)/ms/head-labels -o build/anatomy.safetensors
	mv build/anatomy.safetensors LesionTestTimeUDA/lesion_uda/models/

TRAIN_ZONES = $(BIN)/python -m prostate_localization.training.zones train --shapes $(DATA)/prostate/zone-shapes \
  --other-organs $(wordlist 1,3,$(sort $(wildcard $(DATA)/ms/unlabelled/*/flair.nii.gz)))

build/zones-t2-only.safetensors: | .venv/demo
	$(TRAIN_ZONES) -o $@ $(DATA)/prostate/t2-only

zone-model: build/zones-t2-only.safetensors
	$(TRAIN_ZONES) --start $< --steps 11500 --seed 1 -o build/zones.safetensors \
	  $(addprefix $(DATA)/prostate/,t2-only volumes cropped)
	mv build/zones.safetensors $(PROSTATE_MODELS)/

prostate-models: .venv/demo
	rm -f $(PROSTATE_MODELS)/*/*.json
	for pair in pz:slices tz:anterior; do for name in adc adc-hbv adc-ktrans adc-hbv-ktrans; do \
	  zone=$${pair%:*}; volumes=$(DATA)/prostate/volumes; \
	  train="$(BIN)/prostate-localization train $(DATA)/prostate/$${pair#*:} --zone $$zone --gland-cohort $$volumes"; \
	  train="$$train --channels $$(echo $$name | tr - ' ')"; \
	  $$train -o $(PROSTATE_MODELS)/$$zone/$$name.json || exit 1; \
	  case $$name in *hbv*) $$train --t2-cohort $$volumes -o $(PROSTATE_MODELS)/$$zone/t2-$$name.json && \
	    $$train --t2-cohort $$volumes --computed-high-b \
	      -o $(PROSTATE_MODELS)/$$zone/t2-$$(echo $$name | sed s/-hbv//).json || exit 1;; esac; \
	done; done

# The torch that the figures were measured with. Set TORCH to choose another version or index.
TORCH ?= torch==2.16.0

.venv/demo: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/demo
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/slicer/libraries: pyproject.toml
	$(PYTHON_OF_SLICER) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(TORCH)
	$(@D)/bin/pip install --quiet numpy==2.0.2 scipy==1.13.1 SimpleITK==2.5.2 pydicom==2.4.4 slicer-core~=5.12.4 \
	  pillow matplotlib nibabel pytest pytest-xdist scikit-learn
	touch $@

.venv/slicer/ready: .venv/slicer/libraries | .venv/dev
	$(@D)/bin/pip install --quiet --no-deps --editable .
	touch $@
