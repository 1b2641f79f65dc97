# A thin front for the CMake presets. Each target first installs whatever it needs that is missing.

BUILD := build/release
VENV := build/venv
PYTHON := $(VENV)/bin/python
WERROR := OFF
PREFIX := /usr/local
SDKS := $(notdir $(wildcard scripts/sdks/*))
CONFIGURE := cmake --preset release --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
WITH_PYTHON := -DHALFPIXEL_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
DEMO_MODEL := build/demo/face_detection_short_range.tflite
DEMO_PHOTO := build/demo/astronaut.png
ARMNN_FOR_ARM := libarmnn-dev libarmnn22 libarmnn-cpuref-backend22 libarmnn-cpuacc-backend22 libarmnnaclcommon22 \
	libarm-compute20
# What the command line and the Python module compile against and link.
LIBRARIES_FOR_ARM := libc6 libgcc-s1 libstdc++6 liblcms2-dev liblcms2-2 libgraphicsmagick1-dev libgraphicsmagick-q16-3 \
	libgraphicsmagick++1-dev libgraphicsmagick++-q16-12 zlib1g-dev zlib1g libheif-dev libheif1
HOST_ARCH := $(subst aarch64,arm64,$(subst x86_64,amd64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
PACKAGES := $(CURDIR)/build/package
SEEDING_TESTS := tests/formats tests/cli tests/vision
MODEL := $(DEMO_MODEL)
TARGET := cortex-m4
# The wheel is for other machines, so it leaves out the plug-in that links this one's Arm NN.
WHEEL = $(PYTHON) -m pip wheel . --quiet --no-deps --wheel-dir "$(PACKAGES)" \
	--config-settings cmake.define.CMAKE_DISABLE_FIND_PACKAGE_ArmNN=ON --config-settings cmake.define.HALFPIXEL_WERROR=$(WERROR)
# Runs the Arm tests of the preset $(1) on the emulated processor $(2), with $(3) per cent of their seeds.
EMULATE = QEMU_CPU=$(2) HALFPIXEL_TEST_SEEDS_PERCENT=$(3) \
	ctest --test-dir build/$(1) --output-on-failure --no-tests=error --timeout 1200 --parallel $$(nproc)

.PHONY: all sdks sdk-files demo demo-files test test-build test-aarch64 test-all bench lint clean
.PHONY: firmware bench-build bench-networks bench-quantize bench-scaling bench-vision bench-micro install package test-tsan hub-models
.PHONY: bench-arm bench-operators bench-quantize-tasks bench-streams bench-vulkan fuzz package-native package-arm64
.NOTPARALLEL:

# ONNX Runtime otherwise reports its use.
export ORT_DISABLE_TELEMETRY := 1

all:
	@scripts/install-packages build armnn vulkan
	$(CONFIGURE) -DHALFPIXEL_TESTS=OFF -DHALFPIXEL_PYTHON=OFF
	cmake --build --preset release

# It builds only if nothing has been, so that `make && sudo make install` leaves no file of root's in build/.
install: | $(BUILD)/bin/halfpixel
	cmake --install $(BUILD) --prefix "$(PREFIX)" --strip
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

$(BUILD)/bin/halfpixel:
	@$(MAKE) --no-print-directory all

package: package-$(if $(filter $(HOST_ARCH),$(ARCH)),native,$(ARCH))

package-%:
	@echo "Packages cannot be built for ARCH=$* here; leave ARCH out, or give arm64" >&2; exit 1

package-native: all
	@scripts/install-packages module package
	@scripts/install-requirements $(VENV)
	cpack --config $(BUILD)/CPackConfig.cmake -B "$(PACKAGES)"
	$(WHEEL)

# The wheel is for the same version of Python as this machine's. The two variables give it and its module Arm's names.
package-arm64: PYTHON_VERSION = $(shell /usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
package-arm64:
	@scripts/install-packages build vulkan module package cross
	@scripts/install-requirements $(VENV)
	@scripts/unpack-arm64-packages build/arm64-packages $(ARMNN_FOR_ARM)
	@scripts/unpack-arm64-packages build/arm64-packages $(LIBRARIES_FOR_ARM) libpython$(PYTHON_VERSION)-dev
	cmake --preset aarch64-package --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build --preset aarch64-package
	cpack --config build/aarch64-package/CPackConfig.cmake -B "$(PACKAGES)"
	_PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.cpython-$(subst .,,$(PYTHON_VERSION))-aarch64-linux-gnu.so \
		$(WHEEL) --config-settings cmake.toolchain-file=cmake/aarch64.cmake

sdks: sdk-files all

# Each script puts one vendor's packages in a folder of their own. One that fails does not stop the others.
sdk-files:
	@failed=; for sdk in $(SDKS); do scripts/sdks/$$sdk build/sdks/$$sdk || failed="$$failed $$sdk"; done; \
	if [ -n "$$failed" ]; then echo "Could not install:$$failed" >&2; exit 1; fi

demo: all demo-files
	$(BUILD)/bin/halfpixel detect $(DEMO_MODEL) $(DEMO_PHOTO) --recipe blazeface -o build/demo/faces.png

demo-files:
	@scripts/install-requirements $(VENV)
	@$(PYTHON) scripts/fetch_demo.py build/demo

firmware: all demo-files
	@scripts/install-packages micro
	examples/firmware/boot "$(MODEL)" $(TARGET) build/firmware $(ARGS)

test-build:
	@scripts/install-packages build armnn vulkan module test micro package
	@scripts/install-requirements $(VENV) module test litert-1.2 paddle-2 paddle-lite
	$(CONFIGURE) -DHALFPIXEL_TESTS=ON $(WITH_PYTHON)
	cmake --build --preset release

# The Cortex-A76 has dot products, QEMU's `max` has i8mm too, and the Cortex-A53 has neither.
test-aarch64:
	@scripts/install-packages build aarch64
	@scripts/unpack-arm64-packages build/arm64-packages $(ARMNN_FOR_ARM)
	cmake --preset aarch64 --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR) -DHALFPIXEL_TESTS=ON
	cmake --build --preset aarch64 --target halfpixel_tests
	$(call EMULATE,aarch64,cortex-a76,25)
	cmake --preset aarch64-clang --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR) -DHALFPIXEL_TESTS=ON
	cmake --build --preset aarch64-clang --target halfpixel_tests
	$(call EMULATE,aarch64-clang,max,25) -R ^Cpu

# The tests of an SDK that cannot be installed are skipped, with the reason.
test: test-build demo-files test-aarch64
	-@$(MAKE) --no-print-directory sdk-files
	-@scripts/install-onnxruntime-headers build/onnxruntime-headers
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --timeout 600 --parallel $$(nproc)
	PYTHONPATH=$(BUILD)/python $(PYTHON) -m pytest -m "not slow" $(ARGS)

test-tsan:
	@scripts/install-packages build test
	cmake --preset tsan --log-level=WARNING
	cmake --build --preset tsan
	build/tsan/bin/halfpixel_thread_tests

test-all: test test-tsan hub-models
	@scripts/install-packages clean-room
	@scripts/install-requirements $(VENV) ray clients
	PYTHONPATH=$(BUILD)/python $(PYTHON) -m pytest -m slow -o faulthandler_timeout=7200 $(ARGS)
	HALFPIXEL_TEST_SLOW=1 ctest --test-dir $(BUILD) --output-on-failure --parallel $$(nproc) -R "[Ss]ophgo"
	$(call EMULATE,aarch64,max,100) -R ^Cpu
	$(call EMULATE,aarch64,cortex-a76,100)
	$(call EMULATE,aarch64,cortex-a53,100)
	cmake --preset sanitize --log-level=WARNING -DHALFPIXEL_CLI=OFF
	cmake --build --preset sanitize
	ctest --test-dir build/sanitize --output-on-failure --no-tests=error --parallel $$(nproc)

# The seeds are the files that the tests make.
fuzz: test-build
	@scripts/install-packages fuzz
	cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz
	PYTHONPATH=$(BUILD)/python $(PYTHON) -m pytest -q -m "not slow" --basetemp build/fuzz/seeds $(SEEDING_TESTS)
	$(PYTHON) scripts/fuzz.py --seeds build/fuzz/seeds $(ARGS)

bench-build: demo-files
	@scripts/install-packages build vulkan module
	@scripts/install-requirements $(VENV) module bench paddle-lite
	$(CONFIGURE) $(WITH_PYTHON)
	cmake --build --preset release --target halfpixel_bench

bench-networks: bench-build hub-models
	$(PYTHON) bench/export_networks.py build/bench/networks >build/export.log 2>&1 || { tail build/export.log; exit 1; }

# Half a gigabyte from the model hub. What cannot be fetched is left out, with the reason.
hub-models:
	@scripts/install-requirements $(VENV) oracles
	-@$(PYTHON) scripts/fetch_models.py build/models

bench: bench-networks
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/compare.py $(ARGS)

# The first time, it installs PyTorch under build/exporter, and exports four models with it.
bench-streams: bench-build
	@scripts/install-requirements $(VENV) clients
	-@$(PYTHON) scripts/fetch_models.py build/models --exporter build/exporter
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/streams.py $(ARGS)

# It times llama.cpp too, if that has been installed as docs/language.md says.
.PHONY: bench-language
bench-language: bench-build hub-models
	@scripts/install-requirements $(VENV) clients chat language
	-@$(PYTHON) scripts/fetch_language_models.py build/models/language build/exporter
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/language.py $(ARGS)

# Estimated cycles, from traces under QEMU. The host's build converts the models for the rivals.
bench-arm: bench-build $(if $(filter --networks,$(ARGS)),bench-networks)
	@scripts/install-packages aarch64 cycles
	@scripts/install-arm-bench build/arm $(VENV)
	cmake --preset aarch64 --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build --preset aarch64 --target halfpixel
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/arm_compare.py $(ARGS)

# It writes its TFLite files with the tests' helpers.
bench-operators: bench-build
	@scripts/install-requirements $(VENV) test
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/operators.py $(ARGS)

# ARGS begins with a folder of photos. The first time, it installs PyTorch under build/exporter.
bench-quantize: bench-networks
	@scripts/make-exporter build/exporter
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/quantization.py $(ARGS)

# ARGS begins with a folder of photos here too.
bench-quantize-tasks: bench-build hub-models
	@scripts/install-requirements $(VENV) nncf
	PYTHONPATH=$(BUILD)/python:$(VENV)/nncf $(PYTHON) bench/quantize_tasks.py $(ARGS)

bench-scaling: bench-build
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/scaling.py $(ARGS)
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/growth.py

bench-vision: bench-build
	set -e; for job in cascade detect decoders resize python_call; do \
	  OPENBLAS_NUM_THREADS=1 PYTHONPATH=$(BUILD)/python $(PYTHON) bench/$$job.py; done

.PHONY: bench-read
bench-read: bench-build
	@scripts/install-requirements $(VENV) clients
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/read.py $(ARGS)

# With ARGS=--pack=ZIP it writes a kit for another machine, which holds the tests too.
bench-vulkan: $(if $(findstring --pack,$(ARGS)),test-build) bench-build
	cmake --build --preset release --target step_times
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/vulkan.py $(ARGS)

bench-micro: all
	@scripts/install-packages micro
	@scripts/install-requirements $(VENV) wake-words
	$(PYTHON) bench/micro.py $(ARGS)

# clang-tidy reads the build's commands and generated headers.
lint: test-build
	@scripts/install-packages lint aarch64 java windows
	@scripts/install-requirements $(VENV) lint
	scripts/lint $(BUILD) $(VENV)

clean:
	rm -rf build

include platforms/*.mk
