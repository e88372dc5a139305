# make test-arm   cross-compile for AArch64, and run the C++ tests under qemu-user (on Debian)

ARM = $(BUILD)/arm
ARM_PACKAGES = g++-aarch64-linux-gnu qemu-user
ARM_LIBRARIES = libcli11-dev libfmt-dev libfmt9 libgmock-dev libgtest-dev libhwy-dev libhwy1 libprotobuf-dev \
  libprotobuf-lite32 libre2-9 libre2-dev libxxhash-dev nlohmann-json3-dev

.PHONY: test-arm configure-arm arm-packages

test-arm: configure-arm
	cmake --build $(ARM) --parallel $(JOBS) --target test_programs
	ctest --test-dir $(ARM) --parallel $(JOBS) --output-on-failure --label-regex program

configure-arm: arm-packages $(VENV)/installed $(ARM)/libraries/fetched
	cmake -S . -B $(ARM) -G Ninja --log-level=WARNING --toolchain cmake/aarch64.cmake -DRANVIER_TESTS=ON \
	  -DRANVIER_PYTHON=OFF -DRANVIER_CUDA=OFF -DPython_EXECUTABLE=$(TOOLS)/python

arm-packages: packages
	@scripts/install-packages $(ARM_PACKAGES)

$(ARM)/libraries/fetched: make/arm.mk
	scripts/fetch-arm-libraries $(@D) $(ARM_LIBRARIES)
	touch $@
