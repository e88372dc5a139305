# make test-cuda-offline   the CUDA device with no GPU: against a double of the driver, and with real NVRTC and cuDNN
# make test-cuda-standard  the standard's node tests against the double, which takes long
# make gpu-kit             build/gpu-kit: a wheel for KIT_PYTHON, the cases and a script, for a machine with a GPU
# make rehearse-gpu-kit    run the kit against the double, with a KIT_PYTHON that has onnx, ONNX Runtime and PyTorch

KIT_PYTHON ?= python3.12
KIT = $(BUILD)/gpu-kit
KIT_VENV = $(BUILD)/kit-venv
DOUBLE = $(abspath $(BUILD))/cuda-double
CUDA_SOURCES = $(abspath $(BUILD))/cuda-sources

# The shim compiles kernels with AddressSanitizer where the process has it. The double keeps every source that it sees.
WITH_DOUBLE = RANVIER_DOUBLE=$(DOUBLE) RANVIER_DOUBLE_SOURCES=$(CUDA_SOURCES) ASAN_OPTIONS=detect_leaks=0 \
  LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)"

.PHONY: test-cuda-offline test-cuda-standard gpu-kit rehearse-gpu-kit

test-cuda-offline: front-ends
	$(COMPILE) --target cuda_device_test cuda_steps_test
	rm -rf $(CUDA_SOURCES) && mkdir $(CUDA_SOURCES)
	$(WITH_DOUBLE) $(BUILD)/tests/cuda/device/cuda_device_test --gtest_brief=1
	$(WITH_DOUBLE) $(BUILD)/tests/cuda/cuda_steps_test --gtest_brief=1
	$(WITH_DOUBLE) $(PYTEST) --dist worksteal tests/cuda/python
	$(MAKE) test-cuda-vendor

test-cuda-standard: front-ends
	$(COMPILE) --target cuda_double
	$(WITH_DOUBLE) $(PYTEST) tests/cuda/python/standard_nodes.py

# Only what building the wheel needs.
$(KIT_VENV)/ready: requirements-dev.txt | packages
	$(KIT_PYTHON) -m venv $(KIT_VENV)
	grep -iE '^(nanobind|numpy|onnx|xstatic-dagre-d3)[=;]' requirements-dev.txt > $(KIT_VENV)/requirements.txt
	$(KIT_VENV)/bin/pip install --quiet --disable-pip-version-check -r $(KIT_VENV)/requirements.txt
	touch $(KIT_VENV)/installed $@

gpu-kit: $(KIT_VENV)/ready
	rm -rf $(KIT) && mkdir -p $(KIT)/cases $(KIT)/models
	$(MAKE) wheel VENV=$(KIT_VENV) WHEEL_BUILD=$(BUILD)-kit DIST=$(KIT)
	rm $(KIT)/*.tar.gz
	cp bench/run_gpu_kit.py $(KIT)/run.py
	install -m 644 -D -t $(KIT)/gpu_kit bench/gpu_kit/*.py
	cp bench/engines.py bench/zoo.py examples/lstm_model.py $(KIT)
	cp bench/models/resnet50.graph bench/models/bert_base.graph $(KIT)/models
	cp -r tests/cases/exporters tests/cases/field $(KIT)/cases
	test "$$(du -sm $(KIT) | cut -f1)" -lt 50

rehearse-gpu-kit: configure
	$(COMPILE) --target cuda_double
	rm -rf $(BUILD)/gpu-kit-rehearsal
	$(KIT_PYTHON) -B $(KIT)/run.py --double $(DOUBLE) --out $(BUILD)/gpu-kit-rehearsal $(ARGS)
