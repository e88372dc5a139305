# make demo     install what is missing, build, and run a looped LSTM
# make build    the library, the command, the Python package and the tests, in build/
# make test     the C++ tests and the Python tests
# make lint     clang-format, clang-tidy, ruff and mypy; FILES="a.cc b.py" checks only those
# make format   mend what the formatters can; it takes FILES too
# make bench    race ONNX Runtime and OpenVINO; ARGS="loops --threads 1" goes to bench/race.py and scaling.py
#
# The files in make/ add further targets, and list them likewise.

PYTHON ?= python3
BUILD ?= build
VENV ?= .venv
JOBS ?= $(shell nproc)

BUILD_PACKAGES = g++ ccache cmake ninja-build git ca-certificates python3-dev python3-venv libbenchmark-dev \
  libcli11-dev libfmt-dev libgmock-dev libgtest-dev libhwy-dev libprotobuf-dev libre2-dev libxxhash-dev \
  nlohmann-json3-dev pkg-config protobuf-compiler
LINT_PACKAGES = clang-format clang-tidy

TOOLS = $(abspath $(VENV))/bin
WITH_RANVIER = PYTHONPATH=$(abspath $(BUILD))/python $(TOOLS)/python
PYTEST = $(WITH_RANVIER) -m pytest -q --numprocesses $(JOBS) --maxprocesses 4
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)

FILES ?= $(shell find bench examples include python scripts src tests -regex '.*\.\(h\|cc\|cuh\|py\|pyi\)')
CPP_FILES = $(filter %.h %.cc %.cuh,$(FILES))
PYTHON_FILES = $(filter %.py %.pyi,$(FILES))

.PHONY: demo build test lint lint-quick lint-tidy format bench bench-kernels clean packages lint-packages configure front-ends
.NOTPARALLEL:

# ONNX Runtime is a peer in tests and benchmarks, and would otherwise report each use to its makers.
export ORT_DISABLE_TELEMETRY = 1

demo: front-ends
	$(WITH_RANVIER) examples/demo.py $(BUILD)/lstm.onnx
	$(BUILD)/bin/ranvier bench $(BUILD)/lstm.onnx --shape x=1x60x8 --duration 1 --profile

build: configure
	$(COMPILE)

front-ends: configure
	$(COMPILE) --target ranvier_python ranvier_command ranvier_trtexec_command

test: build
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	$(PYTEST) --dist loadfile

lint: lint-quick lint-tidy

lint-quick: lint-packages $(VENV)/installed
	$(if $(CPP_FILES),@clang-format --dry-run --Werror $(CPP_FILES))
	$(if $(PYTHON_FILES),@$(TOOLS)/ruff format --check $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@$(TOOLS)/ruff check $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(TOOLS)/mypy)

lint-tidy: lint-packages configure
	$(COMPILE) --target ranvier_onnx_proto ranvier_cuda_kernels
	$(if $(filter %.cc,$(FILES)),@$(TOOLS)/python scripts/tidy.py --build $(BUILD) --jobs $(JOBS) $(filter %.cc,$(FILES)))

format: lint-packages $(VENV)/installed
	$(if $(CPP_FILES),@clang-format -i $(CPP_FILES))
	$(if $(PYTHON_FILES),@$(TOOLS)/ruff check --quiet --fix-only $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@$(TOOLS)/ruff format $(PYTHON_FILES))

bench: front-ends
	$(TOOLS)/pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	$(COMPILE) --target fma_peak
	$(WITH_RANVIER) bench/race.py --build $(BUILD) $(ARGS)
	$(WITH_RANVIER) bench/scaling.py --build $(BUILD) $(ARGS)
	$(WITH_RANVIER) bench/front_ends.py --build $(BUILD)

bench-kernels: configure
	$(COMPILE) --target kernel_bench
	$(BUILD)/bench/kernels/kernel_bench $(KERNEL_ARGS)

clean:
	rm -rf $(BUILD)

configure: packages $(VENV)/installed
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DRANVIER_TESTS=ON -DRANVIER_PYTHON=ON -DPython_EXECUTABLE=$(TOOLS)/python

packages:
	@scripts/install-packages $(BUILD_PACKAGES)

lint-packages:
	@scripts/install-packages $(LINT_PACKAGES)

$(VENV)/installed: requirements-dev.txt | packages
	$(PYTHON) -m venv $(VENV)
	$(TOOLS)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

include $(wildcard make/*.mk)
