# make figures   every figure at the papers' sizes, into figures/
# make quick     the same notebooks at small sizes, into build/quick/
# make report LABELS=export.csv   answers, workers and the next batch, into report/ (docs/report.md)
# make test      pytest, with strict nbval on the notebooks
# make lint      ruff and mypy
# make lab       open the notebooks
# make installed try the wheel in a new environment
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
PAPERMILL = $(BIN)/papermill --log-level ERROR --no-progress-bar --stderr-file /dev/stderr --no-request-save-on-cell-execute
ifeq ($(NOTEBOOKS),)
$(error No notebook's name starts with $(ONLY))
endif

.PHONY: figures quick test lint installed lab bench clean outputs FORCE
.DELETE_ON_ERROR:

figures: export CROWDLIB_CHECKPOINTS ?= $(CURDIR)/build/checkpoints
# Parts of a notebook use one core, so two run at once. The longest such part, 42, goes first.
figures quick: | $(READY)
	@$(MAKE) --no-print-directory --silent --jobs $(JOBS) \
		$(patsubst %,build/$@/%.ipynb,$(filter 42%,$(NAMES)) $(filter-out 42%,$(NAMES)))

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@

number = $(firstword $(subst -, ,$*))

# The executed copy is the record that a notebook's figures are fresh, so it appears last. The
# .d file beside it lists those figures, so that deleting one rebuilds it.
build/figures/%.ipynb: notebooks/%.ipynb notebooks/full/%.yaml $(wildcard crowdlib/*.py crowdlib/plotting/*.py) | $(READY)
	@mkdir -p $(@D) && rm -f $@ && touch $(@D)/$*.started && echo Running $<
	$(PAPERMILL) $< $(@D)/$*.running.ipynb -f notebooks/full/$*.yaml -p output figures
	@find figures -name '$(number)-*' -newer $(@D)/$*.started | grep -q . || \
		echo "$< has no real data, so its figures are left as they are. Name a copy with DATA=folder."
	@for file in figures/$(number)-*; do \
		[ ! -e "$$file" ] || printf '%s: %s\n%s:\n' $@ "$$file" "$$file"; done > $(@D)/$*.d
	@$(BIN)/python -m crowdlib versions > $@.part && mv $@.part figures/versions.txt
	@mv $(@D)/$*.running.ipynb $@ && touch $@
-include $(wildcard build/figures/*.d)

# The first digit of a notebook's number says which subjects its figures depend on.
built = $(patsubst %,build/figures/%.ipynb,$(filter $(1)%,$(NAMES)))
source = $(wildcard $(1:%=crowdlib/%/*.py) $(1:%=crowdlib/%/*/*.py))
$(call built,1): $(call source,teaching)
$(call built,2): $(call source,theory)
$(call built,3): $(call source,theory labels allocation)
$(call built,4) $(call built,5): $(call source,*)

# The table of claims reuses the runs of Figures 1 and 5, if they have finished.
$(call built,41): | $(call built,13) $(call built,31)

# Naming another folder of data makes the notebooks that read it stale.
READERS := $(shell grep -lE 'load_dataset|CROWDLIB_DATA' $(NOTEBOOKS))
$(READERS:notebooks/%=build/figures/%): build/data
build/data: FORCE
	@mkdir -p $(@D) && echo "$$CROWDLIB_DATA" | cmp -s - $@ || echo "$$CROWDLIB_DATA" > $@

build/quick/%.ipynb: notebooks/%.ipynb FORCE | $(READY)
	@mkdir -p $(@D) && echo Running $<
	$(PAPERMILL) $< $@ -p output $(@D) $(PARAMS)

test: | $(READY)
	$(BIN)/pytest --numprocesses auto --dist loadscope

lint: | $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

installed:
	tests/installed.sh $(PYTHON)

lab: | $(READY)
	$(BIN)/jupyter lab notebooks/00-start.ipynb

bench: | $(READY)
	$(if $(READY),$(BIN)/python -m pip install --quiet --editable ".[bench]")
	$(BIN)/python -m benchmarks $(WHAT)

clean:
	rm -rf build

outputs: | $(READY)
	TQDM_DISABLE=1 $(BIN)/jupyter nbconvert --execute --inplace $(NOTEBOOKS) \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False
