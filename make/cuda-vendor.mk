# make test-cuda-vendor    compile every kernel that test-cuda-offline asked for with the real NVRTC, of CUDA 13 and 12

# JetPack 6, on the Orin, has this release.
OLD_NVRTC_VERSION = 12.6.85
OLD_NVRTC = $(abspath $(BUILD))/nvrtc-$(OLD_NVRTC_VERSION)
VENDOR_TEST = RANVIER_DOUBLE_SOURCES=$(CUDA_SOURCES) $(BUILD)/tests/cuda/cuda_vendor_test --gtest_brief=1

.PHONY: test-cuda-vendor

$(OLD_NVRTC): | $(VENV)/installed
	$(TOOLS)/pip install --quiet --disable-pip-version-check --target $@ nvidia-cuda-nvrtc-cu12==$(OLD_NVRTC_VERSION)

test-cuda-vendor: $(OLD_NVRTC)
	$(COMPILE) --target cuda_vendor_test
	RANVIER_CUDA_PATH=$$(sed -n 's/^RANVIER_VENDOR_FOLDER:PATH=//p' $(BUILD)/CMakeCache.txt) $(VENDOR_TEST)
	RANVIER_CUDA_PATH=$(OLD_NVRTC)/nvidia/cuda_nvrtc/lib RANVIER_ARCHITECTURES=87 $(VENDOR_TEST)
