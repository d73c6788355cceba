# The targets for a labelling lead's own data (docs/report.md). The Makefile includes this file.

.PHONY: report

# The report's values travel in the environment, unexpanded, so that neither make nor the shell reads
# a file's name as code. This comes before any $(shell), for which make 4.4 would expand them.
OPTIONS := GOLD OUTPUT TASK WORKER LABEL SHEET WORKFLOW CONFIDENCE SIZE MAX_LABELS
unexport LABELS $(OPTIONS)

$(foreach name,LABELS $(OPTIONS),$(eval report: export REPORT_$(name) := $$(value $(name))))
option = $(if $(value $(1)),--$(2)="$$REPORT_$(1)")
switch = $(if $(filter-out 0 no false False,$($(1))),--$(2))
report: | $(READY)
	$(if $(value LABELS),,$(error Name the export, as in: make report LABELS=export.csv))
	@$(BIN)/python -m crowdlib report $(call switch,REJECTED,rejected) $(call switch,EXACT,exact) \
		$(foreach name,$(OPTIONS),$(call option,$(name),$(shell echo $(name) | tr A-Z_ a-z-))) \
		-- "$$REPORT_LABELS"
