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

toolchain = -DCMAKE_TOOLCHAIN_FILE=cmake/toolchains/$(1).cmake
# Without micromamba, or on another processor, the bundle and the wheel need a C library as new as this machine's.
MANYLINUX ?= $(and $(filter x86_64,$(shell uname -m)),$(shell command -v micromamba))

.PHONY: all demo docs test test-large test-install test-oclgrind test-intel test-windows test-arm check-macos sanitize lint
.PHONY: test-fiji fiji test-napari test-slurm
.PHONY: reports bench bundle wheel windows arm install links clean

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

test-fiji:
	@scripts/setup.sh fiji
	@$(MAKE) test PYTEST_FLAGS="-m fiji"

test-slurm:
	@scripts/setup.sh test slurm
	@$(MAKE) test PYTEST_FLAGS="-m slurm --numprocesses 0"

test-napari:
	@scripts/setup.sh test napari
	@QT_QPA_PLATFORM=xcb LIBGL_ALWAYS_SOFTWARE=1 xvfb-run --auto-servernum --server-args="-screen 0 1600x1000x24" \
		$(MAKE) test PYTEST_FLAGS="-m napari tests/python/test_napari.py $(PYTEST_FLAGS)"

test-oclgrind:
	@scripts/setup.sh oclgrind
	@$(MAKE) test PYTEST_FLAGS="-m oclgrind"

test-intel:
	@scripts/platforms/intel.sh $(MAKE) test PYTEST_FLAGS="-m opencl $(PYTEST_FLAGS)"

# QUICK=yes leaves out all that needs Python for Windows, and most cases.
test-windows:
	@$(MAKE) windows CMAKE_FLAGS="$(if $(QUICK),,-DVOXMILL_TESTS=ON) $(CMAKE_FLAGS)"
	@$(if $(QUICK),,scripts/setup.sh fiji)
	@$(MAKE) test PYTEST_FLAGS="-m 'other_platform or wine' --other=windows $(if $(QUICK),--few)"
	@scripts/setup.sh lint
	@$(PYTHON) scripts/tidy.py build/windows src/base/win32/*.c packaging/old_tool.c
	@$(if $(QUICK),,scripts/platforms/test_windows.sh $(PYTEST_FLAGS))

test-arm: arm
	@$(MAKE) test PYTEST_FLAGS="-m other_platform --other=arm $(PYTEST_FLAGS)"

check-macos: all
	@scripts/setup.sh macos
	@scripts/platforms/macos.sh $(BUILD)

sanitize:
	@$(MAKE) test BUILD=build/sanitize CMAKE_FLAGS="-DVOXMILL_SANITIZE=ON $(CMAKE_FLAGS)"

lint:
	@scripts/setup.sh lint
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_TESTS=ON $(CMAKE_FLAGS)"
	@scripts/lint.sh $(BUILD) $(PYTHON)

reports:
	@scripts/setup.sh test
	@scripts/setup.sh fiji
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_TESTS=ON $(CMAKE_FLAGS)"
	@XDG_CACHE_HOME=$(CURDIR)/build/cache PYTHONPATH=tests/support $(PYTHON) bench/reports.py --build $(BUILD) $(REPORTS)

bench:
	@scripts/setup.sh test
	@$(MAKE) all CMAKE_FLAGS="-DVOXMILL_PYTHON=ON $(CMAKE_FLAGS)"
	@PYTHONPATH=tests/support $(PYTHON) bench/run.py --build $(BUILD) $(CASES)

bundle:
	@scripts/setup.sh bundle
ifneq ($(MANYLINUX),)
	@scripts/platforms/manylinux.sh
	@$(MAKE) all BUILD=build/manylinux CMAKE_FLAGS="$(call toolchain,manylinux) $(CMAKE_FLAGS)"
	@scripts/bundle.sh build/manylinux $(BUILD)/bundle manylinux
else
	@$(MAKE) all
	@scripts/bundle.sh $(BUILD) $(BUILD)/bundle
endif

wheel:
	@scripts/setup.sh wheel
	@CMAKE_C_COMPILER_LAUNCHER="$(CMAKE_C_COMPILER_LAUNCHER)" CCACHE_BASEDIR="$(CCACHE_BASEDIR)" \
		scripts/wheel.sh $(BUILD)/wheel $(if $(MANYLINUX),manylinux)

windows:
	@scripts/setup.sh windows
	@scripts/platforms/windows.sh
	@$(MAKE) all BUILD=build/windows CMAKE_FLAGS="$(call toolchain,windows) -DVOXMILL_PYTHON=ON $(CMAKE_FLAGS)"
	@scripts/platforms/pack_windows.sh build/windows

# ImageJ looks only into jars that have an underscore in their names.
fiji: all bundle
	@scripts/setup.sh fiji
	@python3 scripts/fiji.py $(BUILD) $(BUILD)/voxmill-fiji.jar \
		linux-$(subst _,-,$(shell uname -m))=$(BUILD)/bundle/lib/libvoxmill.so \
		$(addprefix win32-x86-64=,$(wildcard build/windows/bundle/bin/voxmill.dll))
	@ln -f $(BUILD)/voxmill-fiji.jar $(BUILD)/voxmill_fiji.jar
	@echo "Copy $(BUILD)/voxmill_fiji.jar into Fiji's folder plugins."

arm:
	@scripts/setup.sh arm
	@scripts/platforms/arm.sh
	@$(MAKE) all BUILD=build/arm CMAKE_FLAGS="$(call toolchain,arm) $(CMAKE_FLAGS)"

install: all
	@cmake --install $(BUILD) $(if $(PREFIX),--prefix "$(PREFIX)")

links: all
	@scripts/links.sh $(BUILD)/voxmill $(BUILD)/links

clean:
	rm -rf build
