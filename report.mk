# The targets for a labelling lead's own data (docs/report.md and docs/label-studio.md).
# The Makefile includes this file.

.PHONY: report label-studio label-studio-test

# Each variable on the command line that is not the Makefile's own is an option of the command.
# The values travel in the environment, unexpanded, so that neither make nor the shell reads a
# file's name as code. This comes before any $(shell), for which make 4.4 would expand them.
MAKE_OWN := PYTHON VENV JOBS DATA ONLY PARAMS SCHEDULER WHAT LABELS PROJECT LABEL_STUDIO_%
OPTIONS := $(foreach name,$(filter-out $(MAKE_OWN),$(.VARIABLES)),\
	$(if $(filter command,$(origin $(name))),$(name)))
ifneq ($(filter report label-studio,$(MAKECMDGOALS)),)
unexport LABELS PROJECT $(OPTIONS)
$(foreach name,LABELS PROJECT $(OPTIONS),\
	$(eval report label-studio: export REPORT_$(name) := $$(value $(name))))
endif
variables = $(foreach name,$(OPTIONS),--variable="$(name)=$$REPORT_$(name)")

report: | $(READY)
	$(if $(value LABELS),,$(error Name the export, as in: make report LABELS=export.csv))
	@$(BIN)/python -m crowdlib report $(variables) -- "$$REPORT_LABELS"

label-studio: | $(READY)
	$(if $(value PROJECT),,$(error Name the project, as in: make label-studio PROJECT=3))
	@$(BIN)/python -m crowdlib label-studio $(variables) -- "$$REPORT_PROJECT"

# The server takes 1 GB and pins its own versions, so it gets an environment of its own.
build/label-studio/bin/label-studio:
	$(PYTHON) -m venv build/label-studio
	build/label-studio/bin/python -m pip install --quiet "label-studio==1.23.2"

label-studio-test: build/label-studio/bin/label-studio | $(READY)
	CROWDLIB_TEST_DATA="$$CROWDLIB_DATA" $(BIN)/pytest -s tests/report/real_label_studio.py
