# make figures   every figure at the papers' sizes, into figures/
# make quick     the same notebooks at small sizes, into build/quick/
# make report LABELS=export.csv   answers, workers and the next batch, into report/ (docs/report.md)
# make label-studio PROJECT=3     the next round on a Label Studio server; APPLY=1 posts it
# make test      pytest, with strict nbval on the notebooks
# make lint      ruff and mypy
# make lab       open the notebooks
# make installed try the wheel in a new environment
# make compile   compile every loop now, as building .venv does
# make bench     time everything beside its peer
# make clean     forget what is fresh, so that `make figures` recomputes it all
# make outputs   refresh the outputs stored in the notebooks
#
# ONLY=12 keeps to the notebooks whose names start with 12. PARAMS="-p runs 50" passes parameters
# to `make quick`. DATA=folder names a local copy of the real label sets. VENV=folder uses an
# existing environment, such as "$CONDA_PREFIX". SCHEDULER=address simulates on a dask cluster.

PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN := $(abspath $(VENV))/bin
READY := $(if $(filter .venv,$(VENV)),.venv/.ready)

export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)
export JUPYTER_PREFER_ENV_PATH := 1
ifdef DATA
export CROWDLIB_DATA := $(abspath $(DATA))
endif
ifdef SCHEDULER
export CROWDLIB_SCHEDULER := $(SCHEDULER)
endif

.DEFAULT_GOAL := figures
include report.mk

NOTEBOOKS := $(sort $(wildcard notebooks/$(ONLY)*.ipynb))
# A notebook makes figures if it has full-size parameters. Its files start with its number.
NAMES := $(sort $(basename $(notdir $(wildcard notebooks/full/$(ONLY)*.yaml))))
# Simulations use every core already, and BLAS threads would only compete with them.
RUN = OPENBLAS_NUM_THREADS=1 $(BIN)/python -m scripts.run_notebooks
ifeq ($(NOTEBOOKS),)
$(error No notebook's name starts with $(ONLY))
endif

.PHONY: figures quick test lint installed lab bench compile clean outputs FORCE
.DELETE_ON_ERROR:

# Parts of a notebook use one core, so two run at once. The longest go first.
ORDERED := $(filter 13% 31% 42%,$(NAMES)) $(filter-out 13% 31% 42%,$(NAMES))

figures: export CROWDLIB_CHECKPOINTS ?= $(CURDIR)/build/checkpoints
figures: | $(READY)
	@$(MAKE) --no-print-directory --silent --jobs $(JOBS) $(ORDERED:%=build/figures/%.ipynb)
	@$(BIN)/python -m scripts.gallery
	@if [ -e build/figures/changed ]; then $(BIN)/python -m crowdlib versions > build/figures/changed \
		&& mv build/figures/changed figures/versions.txt; fi

quick: | $(READY)
	@$(RUN) build/quick $(JOBS) $(ORDERED:%=notebooks/%.ipynb) -- -p output build/quick $(PARAMS)

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	$(BIN)/python -m scripts.compile_ahead
	touch $@

compile: | $(READY)
	$(BIN)/python -m scripts.compile_ahead

# The executed copy is the record that a notebook's figures are fresh, so it appears last. The .d
# file beside it lists those figures, and the modules that the notebook uses.
build/figures/%.ipynb: notebooks/%.ipynb notebooks/full/%.yaml | $(READY)
	@mkdir -p $(@D) && touch $(@D)/$*.started $(@D)/changed
	@$(RUN) $(@D) 1 $< -- -f notebooks/full/$*.yaml -p output figures
	@find figures -name '$(firstword $(subst -, ,$*))-*' -newer $(@D)/$*.started | grep -q . || \
		echo "$< has no real data, so its figures are left as they are. Name a copy with DATA=folder."
	@$(BIN)/python -m scripts.dependencies $< $@ > $(@D)/$*.d
-include $(wildcard build/figures/*.d)

built = $(patsubst %,build/figures/%.ipynb,$(filter $(1)%,$(NAMES)))
# The table of claims reuses the runs of Figures 1 and 5, if they have finished.
$(call built,41): | $(call built,13) $(call built,31)

# Naming another folder of data makes the notebooks that read it stale.
READERS := $(shell grep -lE 'load_dataset|available_sets|CROWDLIB_DATA' $(NOTEBOOKS))
$(READERS:notebooks/%=build/figures/%): build/data
build/data: FORCE
	@mkdir -p $(@D) && echo "$$CROWDLIB_DATA" | cmp -s - $@ || echo "$$CROWDLIB_DATA" > $@

test: | $(READY)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadscope

lint: | $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

installed:
	tests/installed.sh $(PYTHON)

lab: | $(READY)
	$(BIN)/jupyter lab --ServerApp.root_dir="$(CURDIR)" --LabApp.default_url=/lab/tree/notebooks/00-start.ipynb

bench: | $(READY)
	$(if $(READY),$(BIN)/python -m pip install --quiet --editable ".[bench]")
	$(BIN)/python -m benchmarks $(WHAT)

clean:
	rm -rf build

outputs: | $(READY)
	env -u CROWDLIB_DATA TQDM_DISABLE=1 $(BIN)/jupyter nbconvert --execute --inplace $(NOTEBOOKS) \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False
