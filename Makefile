# A short front to CMake. Plain `make` only builds; test, lint, bench and demo first install what is missing.
BUILD ?= build
JOBS ?= $(shell nproc)
PYTHON = build/venv/bin/python
MAKEFLAGS += --no-print-directory

# Ninja and ccache are used where they are installed. CMake takes the generator only for a new build folder.
CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
CMAKE_C_COMPILER_LAUNCHER ?= $(shell command -v ccache)
# With relative paths, copies of the source share their objects.
CCACHE_BASEDIR ?= $(CURDIR)

.PHONY: all demo docs test test-large test-install test-oclgrind sanitize lint reports bench bundle wheel install links clean

all:
	@scripts/setup.sh --check
	@CMAKE_GENERATOR="$(CMAKE_GENERATOR)" cmake -S . -B $(BUILD) --log-level=WARNING \
		-DCMAKE_C_COMPILER_LAUNCHER="$(CMAKE_C_COMPILER_LAUNCHER)" $(CMAKE_FLAGS) >/dev/null
	@CCACHE_BASEDIR="$(CCACHE_BASEDIR)" cmake --build $(BUILD) --parallel $(JOBS)

demo:
	@scripts/setup.sh build
	@$(MAKE) all
	@scripts/demo.sh $(BUILD)/voxmill $(BUILD)/demo

docs: all
	@python3 scripts/reference.py $(BUILD)/voxmill docs

test:
	@scripts/setup.sh test
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_TESTS=ON $(CMAKE_FLAGS)"
	@scripts/test.sh $(BUILD) $(PYTHON) $(PYTEST_FLAGS)

test-large:
	@$(MAKE) test PYTEST_FLAGS="-m large"

test-install:
	@scripts/setup.sh install
	@$(MAKE) test PYTEST_FLAGS="-m install"

test-oclgrind:
	@scripts/setup.sh oclgrind
	@$(MAKE) test PYTEST_FLAGS="-m oclgrind"

sanitize:
	@$(MAKE) test BUILD=build/sanitize CMAKE_FLAGS="-DVOXMILL_SANITIZE=ON $(CMAKE_FLAGS)"

lint:
	@scripts/setup.sh lint
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_TESTS=ON $(CMAKE_FLAGS)"
	@scripts/lint.sh $(BUILD) $(PYTHON)

reports:
	@scripts/setup.sh test
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_TESTS=ON $(CMAKE_FLAGS)"
	@XDG_CACHE_HOME=$(CURDIR)/build/cache PYTHONPATH=tests/support $(PYTHON) bench/reports.py --build $(BUILD) $(REPORTS)

bench:
	@scripts/setup.sh test
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_PYTHON=ON $(CMAKE_FLAGS)"
	@PYTHONPATH=tests/support $(PYTHON) bench/run.py --build $(BUILD) $(CASES)

bundle:
	@scripts/setup.sh bundle
	@$(MAKE) all
	@scripts/bundle.sh $(BUILD) $(BUILD)/bundle

wheel:
	@scripts/setup.sh wheel
	@scripts/wheel.sh build/wheel-tools/bin/python . $(BUILD)/wheel

install: all
	@cmake --install $(BUILD) $(if $(PREFIX),--prefix "$(PREFIX)")

links: all
	@scripts/links.sh $(BUILD)/voxmill $(BUILD)/links

clean:
	rm -rf build
