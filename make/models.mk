# make test-models   compare trained models with ONNX Runtime, in results and in time; MODELS="piper detr" chooses
#                    among them, and ARGS="--threads 1" goes to tests/models/compare.py

# PyTorch takes gigabytes, so it has an environment of its own. Exports are kept here until you delete them.
MODELS_HOME ?= $(BUILD)/models

.PHONY: test-models

test-models: front-ends $(MODELS_HOME)/venv/installed
	$(MODELS_HOME)/venv/bin/python tests/models/export.py $(MODELS_HOME)/exports $(MODELS)
	$(WITH_RANVIER) tests/models/compare.py $(MODELS_HOME)/exports $(MODELS) $(ARGS)
	RANVIER_LARGE_TESTS=1 $(WITH_RANVIER) -m pytest -q tests/python/test_trust.py -k over_two_gibibytes

$(MODELS_HOME)/venv/installed: tests/models/requirements.txt | packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
