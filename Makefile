# `make run` and `make test` install whatever they need; see scripts/setup.sh.

MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
export WEFT_DEPS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft-dev
PYTHON := $(WEFT_DEPS)/venv/bin/python
BUILD := cmake --build build -j $(shell nproc)

.PHONY: build run test lint unit-test python-test bench soak format clean test-setup race-build
.NOTPARALLEL:

build:
	@scripts/setup.sh build
	@test -f build/build.ninja || cmake --preset release --log-level=WARNING >&2
	@$(BUILD) --target weft >&2

run: build
	@if [ -t 0 ] && [ -t 1 ]; then build/bin/weft run $(MODEL); \
	else build/bin/weft run $(MODEL) -p 'What is the capital of France?' -n 200; fi

test: unit-test python-test lint

test-setup:
	@scripts/setup.sh build test
	@cmake --preset release --log-level=WARNING -DWEFT_BUILD_TESTS=ON >/dev/null
	@cmake --preset sanitize --log-level=WARNING >/dev/null

# Once as shipped, and once under ASan and UBSan.
unit-test: test-setup
	$(BUILD) --target weft_tests
	ctest --test-dir build --output-on-failure --no-tests=error
	cmake --build build/sanitize -j $(shell nproc) --target weft_tests
	ctest --test-dir build/sanitize --output-on-failure --no-tests=error -j $(shell nproc)

# The program alone, under ThreadSanitizer, for the short soak.
race-build: test-setup
	@cmake --preset race --log-level=WARNING >/dev/null
	cmake --build build/race -j $(shell nproc) --target weft

python-test: test-setup race-build
	$(BUILD)
	$(PYTHON) -m pytest

lint: test-setup
	scripts/lint.sh

format: test-setup
	scripts/lint.sh --format

bench: build
	@scripts/setup.sh test peer
	$(PYTHON) bench/compare.py $(ARGS)

soak: build
	@scripts/setup.sh test
	$(PYTHON) bench/soak.py --model $(MODEL) $(ARGS)

clean:
	rm -rf build
