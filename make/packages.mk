# make wheel           dist/: an sdist, and a self-contained wheel for the Python of VENV
# make portable        dist/portable/: static commands for x86-64 and AArch64 (on Debian, on x86-64)
# make test-wheel      install the wheel in a new environment, and use it
# make test-portable   run the static commands, those for AArch64 under qemu-user
# make test-piper      speak with Piper through ranvier.onnxruntime; it downloads a voice of 60 MB

DIST ?= dist
# Beside $(BUILD), and with relative paths, its compile commands are the same, so that ccache has the objects.
WHEEL_BUILD = $(BUILD)-wheel
export CCACHE_BASEDIR ?= $(CURDIR)
PORTABLE_SOURCES = $(abspath $(BUILD))/portable-sources

# Links the static commands in the tree $1, and copies them to the folder of the processor $2.
link_portable = cmake -S . -B $1 --log-level=WARNING -DRANVIER_PORTABLE_SOURCES=$(PORTABLE_SOURCES) && \
  cmake --build $1 --parallel $(JOBS) --target portable && \
  install -D -t $(DIST)/portable/$2 $1/portable/ranvier $1/portable/ranvier-trtexec

.PHONY: wheel portable portable-x86_64 portable-aarch64 test-wheel test-portable test-piper

wheel: packages $(VENV)/installed
	$(TOOLS)/pip install --quiet --disable-pip-version-check -r tests/packages/requirements.txt
	rm -rf $(WHEEL_BUILD)/dist
	CXX=$${CXX:-c++} CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(TOOLS)/python -m build --sdist --wheel --no-isolation \
	  --skip-dependency-check --outdir $(WHEEL_BUILD)/dist -Cbuild-dir=$(WHEEL_BUILD)
	PATH=$(TOOLS):$$PATH auditwheel repair --wheel-dir $(DIST) $(WHEEL_BUILD)/dist/*.whl
	cp $(WHEEL_BUILD)/dist/*.tar.gz $(DIST)

portable: portable-x86_64 portable-aarch64

portable-x86_64: configure $(PORTABLE_SOURCES)/fetched
	$(call link_portable,$(BUILD),x86_64)

portable-aarch64: configure-arm $(PORTABLE_SOURCES)/fetched
	$(call link_portable,$(ARM),aarch64)

$(PORTABLE_SOURCES)/fetched: | packages
	scripts/fetch-sources $(@D) libfmt-dev libhwy-dev
	touch $@

test-wheel: wheel
	DIST=$(DIST) $(TOOLS)/python -m pytest -q tests/packages/test_wheel.py

test-portable: portable
	DIST=$(DIST) $(TOOLS)/python -m pytest -q tests/packages/test_portable.py

test-piper: front-ends
	$(TOOLS)/pip install --quiet --disable-pip-version-check piper-tts==1.8.0 huggingface_hub
	$(WITH_RANVIER) -m pytest -q tests/packages/test_piper.py
