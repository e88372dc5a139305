# make test-frameworks    convert models from TensorFlow, Keras and PyTorch, and compare; ARGS goes to pytest
# make bench-tensorflow   race TensorFlow on graphs with loops; ARGS="--threads 1" goes to bench/tensorflow_race.py

# The frameworks take gigabytes, so they have an environment of their own.
FRAMEWORKS ?= $(BUILD)/frameworks/venv
WITH_FRAMEWORKS = PYTHONPATH=$(abspath $(BUILD))/python $(FRAMEWORKS)/bin/python

.PHONY: test-frameworks bench-tensorflow

# Each framework brings its own LLVM, so they do not share a process.
test-frameworks: front-ends $(FRAMEWORKS)/installed
	$(WITH_FRAMEWORKS) -m pytest -q $(wildcard tests/frameworks/test_tensorflow_*.py) $(ARGS)
	$(WITH_FRAMEWORKS) -m pytest -q tests/frameworks/test_torch.py $(ARGS)

bench-tensorflow: front-ends $(FRAMEWORKS)/installed
	$(WITH_FRAMEWORKS) bench/tensorflow_race.py $(ARGS)

$(FRAMEWORKS)/installed: tests/frameworks/requirements.txt | packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
