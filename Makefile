# A thin front for the CMake presets. Each target first installs whatever it needs that is missing.

BUILD := build/release
VENV := build/venv
PYTHON := $(VENV)/bin/python
WERROR := OFF
CONFIGURE := cmake --preset release --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
WITH_PYTHON := -DHALFPIXEL_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
DEMO_MODEL := build/demo/face_detection_short_range.tflite
DEMO_PHOTO := build/demo/astronaut.png

.PHONY: all demo demo-files test test-build test-all bench lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	$(CONFIGURE) -DHALFPIXEL_TESTS=OFF -DHALFPIXEL_PYTHON=OFF
	cmake --build --preset release

demo: all demo-files
	$(BUILD)/bin/halfpixel detect $(DEMO_MODEL) $(DEMO_PHOTO) --recipe blazeface -o build/demo/faces.png

demo-files:
	@scripts/install-requirements $(VENV)
	@$(PYTHON) scripts/fetch_demo.py build/demo

test-build:
	@scripts/install-packages build module test
	@scripts/install-requirements $(VENV) module test
	$(CONFIGURE) -DHALFPIXEL_TESTS=ON $(WITH_PYTHON)
	cmake --build --preset release

test: test-build demo-files
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $$(nproc)
	PYTHONPATH=$(BUILD)/python $(PYTHON) -m pytest $(ARGS)

test-all: test
	cmake --preset sanitize --log-level=WARNING -DHALFPIXEL_CLI=OFF
	cmake --build --preset sanitize
	ctest --test-dir build/sanitize --output-on-failure --no-tests=error --parallel $$(nproc)

bench: demo-files
	@scripts/install-packages build module
	@scripts/install-requirements $(VENV) module bench
	$(CONFIGURE) $(WITH_PYTHON)
	cmake --build --preset release --target halfpixel_python
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/compare.py $(ARGS)

# clang-tidy reads the build's commands and generated headers.
lint: test-build
	@scripts/install-packages lint
	@scripts/install-requirements $(VENV) lint
	scripts/lint $(BUILD) $(VENV)

clean:
	rm -rf build
