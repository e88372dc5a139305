# make test-sanitizers   the C++ tests under ASan and UBSan, and those of concurrency under TSan
# make fuzz              each libFuzzer target for FUZZ_SECONDS; FUZZERS="model npy" chooses among them

SANITIZER_PACKAGES = clang libclang-rt-dev
FUZZERS ?= model engine npy
FUZZ_SECONDS ?= 1800

# Configures the tree $(BUILD)/$1 with the sanitizers $2, the compiler $3 and its flags $4.
configure_sanitized = cmake -S . -B $(BUILD)/$1 -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=$3 \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG="$4" -DRANVIER_SANITIZERS=$2 \
  -DRANVIER_TESTS=ON -DRANVIER_PYTHON=OFF -DRANVIER_CUDA=OFF -DPython_EXECUTABLE=$(TOOLS)/python

.PHONY: test-sanitizers test-asan test-tsan fuzz sanitizer-packages

test-sanitizers: test-asan test-tsan

# Unoptimised, since compiling takes far longer than the tests do.
test-asan: sanitizer-packages $(VENV)/installed
	$(call configure_sanitized,asan,address$(comma)undefined,clang++,-O0 -gline-tables-only)
	cmake --build $(BUILD)/asan --parallel $(JOBS) --target test_programs
	ctest --test-dir $(BUILD)/asan --parallel $(JOBS) --output-on-failure --label-regex program

test-tsan: packages $(VENV)/installed
	$(call configure_sanitized,tsan,thread,$(CXX),-O0 -g1)
	cmake --build $(BUILD)/tsan --parallel $(JOBS) --target concurrency_test
	ctest --test-dir $(BUILD)/tsan --output-on-failure --no-tests=error --tests-regex '^concurrency$$'

fuzz: sanitizer-packages $(VENV)/installed
	$(call configure_sanitized,fuzz,address$(comma)undefined$(comma)fuzzer-no-link,clang++,-O1 -gline-tables-only)
	cmake --build $(BUILD)/fuzz --parallel $(JOBS) --target $(FUZZERS:%=%_fuzzer)
	$(WITH_RANVIER) tests/fuzzers/seed.py $(BUILD)/corpus
	set -e; for name in $(FUZZERS); do \
	  $(BUILD)/fuzz/tests/fuzzers/$${name}_fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=30 -max_len=32768 \
	    -rss_limit_mb=4096 -print_final_stats=1 -artifact_prefix=$(BUILD)/$$name- $(BUILD)/corpus/$$name; \
	done

sanitizer-packages: packages
	@scripts/install-packages $(SANITIZER_PACKAGES)

comma = ,
