# `make run` and `make test` install whatever they need; see scripts/setup.sh.

MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
export WEFT_DEPS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft-dev
PYTHON := $(WEFT_DEPS)/venv/bin/python
BUILD := cmake --build build -j $(shell nproc)

HAS_NVCC := $(shell PATH="/usr/local/cuda/bin:$$PATH:$(WEFT_DEPS)/cuda/bin"; \
	nvcc --version 2>/dev/null | grep -E 'release (1[3-9]|[2-9][0-9])')
# This machine's GPUs as CMake names them, from compute capability 8.0 up. Empty without a driver.
OWN_GPUS := $(sort $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
	awk '/^[0-9.]+$$/ && $$1 >= 8 { print $$1 * 10 ($$1 == 9 ? "a" : "") "-real" }'))
USES_GPU := $(and $(HAS_NVCC),$(OWN_GPUS))
PROGRAM := weft $(if $(USES_GPU),weft-cuda)
# What CI, the bundle and the packages are built for.
GPUS ?= $(sort 80-real 89-real 90a-real 120-real $(OWN_GPUS))
for_gpus = -DWEFT_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES='$(subst $() ,;,$(1))'
ALL_GPUS = $(call for_gpus,$(GPUS)) -DWEFT_HIP_ARCHITECTURES='gfx90a;gfx1030'

.PHONY: build run test lint unit-test python-test bench soak format clean test-setup race-build
.PHONY: scaling references release-setup gpu-bundle gpu-check
.NOTPARALLEL:

build:
	@scripts/setup.sh build
	@grep -qs '^build $(lastword $(PROGRAM)):' build/build.ninja || \
		cmake --preset release --log-level=WARNING \
		$(if $(USES_GPU),$(call for_gpus,$(OWN_GPUS)),-DWEFT_CUDA=OFF) >&2
	@$(BUILD) --target $(PROGRAM) $$(grep -Po '^build \Kweft-opencl(?=:)' build/build.ninja) >&2

run: build
	@if [ -t 0 ] && [ -t 1 ]; then build/bin/weft run $(MODEL); \
	else build/bin/weft run $(MODEL) -p 'What is the capital of France?' -n 200; fi

# The second job installs the references and lints, in the time that the first leaves idle.
test:
	@scripts/setup.sh build test
	@printf '%s\n' 'unit-test python-test' lint | xargs -L 1 -P 2 $(MAKE) --no-print-directory

references:
	@scripts/setup.sh build references

release-setup:
	@scripts/setup.sh build test
	@cmake --preset release --log-level=WARNING -DWEFT_BUILD_TESTS=ON $(ALL_GPUS) \
		-DWEFT_SKIPPED_TESTS='$(SKIPPED)' >/dev/null

# WEFT_TEST_ALL=1, as in CI, adds the slow repeats that docs/architecture.md lists.
ifndef WEFT_TEST_ALL
test-setup: GPUS = $(sort 90a-real $(OWN_GPUS))
test-setup: SKIPPED = base;cache;config;formats;grammar;http;model;sampling;text
endif
test-setup: release-setup
	@cmake --preset sanitize --log-level=WARNING >/dev/null

# Once as shipped, and once under ASan and UBSan.
unit-test: test-setup
	$(BUILD) --target weft_tests
	cmake --build build/sanitize -j $(shell nproc) --target weft_tests
	printf '%s\n' build build/sanitize | xargs -n 1 -P 2 \
		ctest --output-on-failure --no-tests=error $(if $(WEFT_TEST_ALL),,-LE thorough) \
		-j $$((($$(nproc) + 1) / 2)) --test-dir

# The program alone, under ThreadSanitizer, for the short soak.
race-build: test-setup
	@cmake --preset race --log-level=WARNING >/dev/null
	cmake --build build/race -j $(shell nproc) --target weft

.PHONY: port port-bench
port:
	@scripts/setup.sh build port
	@cmake --preset release --log-level=WARNING >&2
	@$(BUILD) --target weft-port >&2

port-bench: port
	python3 bench/port.py $(ARGS)

# The program and a module for AMD's or Intel's GPUs. AMD_GPUS names others than this machine's.
.PHONY: hip sycl
hip sycl: build
	@scripts/setup.sh port $@
	@cmake --preset release --log-level=WARNING -DWEFT_$(if $(filter hip,$@),HIP,SYCL)=ON \
		-DWEFT_HIP_ARCHITECTURES='$(subst $() ,;,$(AMD_GPUS))' >&2
	@$(BUILD) --target weft-$@ >&2

python-test: test-setup $(if $(WEFT_TEST_ALL),race-build) references
	cmake --build build/sanitize -j $(shell nproc) --target fuzzer
	$(BUILD)
	$(PYTHON) -m pytest -n $(shell nproc) --maxprocesses 8 --dist loadfile --no-loadscope-reorder

# A guided search of SECONDS for each parser. ARGS goes to pytest, as in ARGS='-k jinja'.
.PHONY: fuzz arm-check
fuzz: SECONDS ?= 600
fuzz: release-setup references
	@cmake --preset fuzz --log-level=WARNING >/dev/null
	cmake --build build/fuzz -j $(shell nproc) --target fuzzer
	WEFT_FUZZ_SECONDS=$(SECONDS) $(PYTHON) -m pytest -n $(shell nproc) tests/fuzz $(ARGS)

arm-check:
	@scripts/setup.sh build arm
	@cmake --preset arm --log-level=WARNING >/dev/null
	cmake --build build/arm -j $(shell nproc) --target backend_test engine_test
	ctest --test-dir build/arm --output-on-failure --no-tests=error -j 2 -R '^(backend|engine)$$'

lint: references
	@scripts/setup.sh test
	scripts/lint.sh

format: references
	@scripts/setup.sh test
	scripts/lint.sh --format

bench: release-setup references
	@scripts/setup.sh peer
	$(BUILD) --target weft logits_probe gpu_bench
	$(PYTHON) bench/compare.py $(ARGS)

scaling: build port
	@scripts/setup.sh scaling
	python3 bench/scaling.py $(ARGS)

soak: build references
	$(PYTHON) bench/soak.py --model $(MODEL) $(ARGS)

.PHONY: package package-check
package:
	@scripts/setup.sh build port hip sycl package
	@cmake --preset release --log-level=WARNING $(ALL_GPUS) >/dev/null
	$(BUILD)
	@rm -rf build/packages
	cpack --config build/CPackConfig.cmake
	packaging/tarball.sh

package-check: package
	tests/package/check.sh

PACKED := build/gpu-bundle.tar.gz
gpu-bundle: release-setup references
	$(BUILD) --target weft weft-cuda gpu_cuda_test gpu_bench logits_probe replies_probe ptx_originals
	@tests/gpu/pack.sh $(PACKED)

# It runs BUNDLE if given. Otherwise it builds one, unless a checkout that has never been built
# already holds one. ARGS chooses parts, as in ARGS='conformance bench'.
BUNDLE ?= $(if $(wildcard build/build.ninja),,$(wildcard $(PACKED)))
gpu-check:
	$(if $(OWN_GPUS),,$(error no NVIDIA GPU of compute capability 8.0 or more: nothing was checked))
	$(if $(BUNDLE),,@$(MAKE) --no-print-directory gpu-bundle)
	@rm -rf build/weft-gpu-bundle
	@mkdir -p build
	@tar -xzf $(or $(BUNDLE),$(PACKED)) -C build
	@build/weft-gpu-bundle/check $(ARGS)

clean:
	rm -rf build
