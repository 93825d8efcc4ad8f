# Each target first installs what it lacks: with apt where it can, and else under build/.
export PYTHON ?= python3
export PATH := $(CURDIR)/build/toolchain/bin:$(PATH)
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 300
SOAK_SECONDS ?= 1200
VENV := build/venv
WITH_PYTHON := -DINNERTILE_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(VENV)/bin/python"
# Which targets ran for real and which by their models, and which C++ tests were skipped.
summarize = sed -n 's/^summary: //p' $(1)/Testing/Temporary/LastTest.log | sort -u

.PHONY: build run test test-all test-arm test-windows fuzz soak lint format bench package wheels clean configure
.PHONY: portable-toolchain windows
.NOTPARALLEL:

build: configure
	cmake --build --preset release -j $(JOBS) --target products

run: build
	@$(PYTHON) scripts/tour.py build/bin/innertile

test: $(VENV)/installed
	@scripts/install-packages build test
	cmake --preset release --log-level=WARNING $(WITH_PYTHON)
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)
	$(VENV)/bin/pytest
	@$(call summarize,build)

test-all: wheels test-arm test-windows
	INNERTILE_TEST_WHEEL=1 INNERTILE_TEST_MODELS=1 INNERTILE_TEST_ALL_GGML=1 \
	  INNERTILE_TEST_ALL_HOSTS=1 $(MAKE) test

test-arm: $(VENV)/installed configure
	@scripts/install-packages arm
	cmake --build --preset release -j $(JOBS) --target innertile_compile
	cmake --preset arm --log-level=WARNING
	cmake --build --preset arm -j $(JOBS) --target arm_tests
	ctest --preset arm -j $(JOBS)
	$(VENV)/bin/pytest tests/arm
	@echo "The Arm targets ran under qemu, not on hardware."
	@$(call summarize,build/arm)

test-windows: $(VENV)/installed windows
	cmake --build --preset windows -j $(JOBS) --target windows_test
	ctest --preset windows
	$(VENV)/bin/pytest tests/windows
	@echo "These tests ran under Wine, not on Windows."
	@$(call summarize,build/windows)

# WINDOWS_TARGETS holds the kernels to a few targets, for a quicker build.
windows: configure
	@scripts/install-packages windows
	cmake --build --preset release -j $(JOBS) --target innertile_compile
	cmake --preset windows --log-level=WARNING -DINNERTILE_KERNEL_TARGETS=$(WINDOWS_TARGETS)
	cmake --build --preset windows -j $(JOBS) --target products

fuzz: $(VENV)/installed configure
	@scripts/install-packages test
	cmake --build --preset release -j $(JOBS) --target long_fuzzers
	INNERTILE_FUZZ_SECONDS=$(FUZZ_SECONDS) $(VENV)/bin/pytest -s tests/cli/test_fuzzers.py

soak: $(VENV)/installed
	@scripts/install-packages build
	cmake --preset release --log-level=WARNING $(WITH_PYTHON)
	cmake --build --preset release -j $(JOBS) --target soak_test soak_portable_test innertile_python
	printf '%s\n' soak_test soak_portable_test | xargs -P 2 -I {} env build/tests/{} $(SOAK_SECONDS)
	INNERTILE_TEST_GROWTH=1 $(VENV)/bin/pytest -s tests/python/test_scale.py

lint: $(VENV)/installed
	@scripts/install-packages build test arm windows lint
	JOBS=$(JOBS) scripts/lint

format: $(VENV)/installed
	@scripts/install-packages lint
	scripts/lint --format

bench: build
	bench/run

# Windows needs Debian's packages, so elsewhere these two make only what is for Linux.
USUAL_PATH := $(PATH)
with_windows = export PATH="$(USUAL_PATH)"; if scripts/install-packages windows; \
  then $(MAKE) windows && $(1); else echo "Left out Windows."; fi

# They always take conda-forge's toolchain, for its old glibc, and share a build folder.
package wheels: PATH := $(CURDIR)/build/conda/toolchain/bin:$(PATH)

package: portable-toolchain
	cmake --preset portable --fresh --log-level=WARNING
	cmake --build build/portable -j $(JOBS) --target products
	cpack --config build/portable/CPackConfig.cmake -B build
	@$(call with_windows,cpack --config build/windows/CPackConfig.cmake -B build)

wheels: portable-toolchain
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/build-wheels
	@$(call with_windows,scripts/build-windows-wheels)

portable-toolchain:
	@scripts/conda/install-toolchain build/conda/toolchain

clean:
	rm -rf build

configure:
	@scripts/install-packages build
	cmake --preset release --log-level=WARNING

$(VENV)/installed: scripts/requirements.txt
	@scripts/install-packages python
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --constraint $< uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV) -r $<
	touch $@
