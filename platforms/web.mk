# WebAssembly: the npm package, its demo page, its tests and its benchmark. See docs/web.md.

WEB_VENV := build/web/venv

.PHONY: web web-demo web-linters web-drivers test-web bench-web

web:
	@scripts/install-packages build
	@scripts/install-emscripten build/emscripten
	cmake --preset web --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build --preset web

web-demo: web demo-files
	$(PYTHON) web/serve.py $(ARGS)

web-drivers:
	@scripts/install-packages browsers
	@scripts/install-requirements $(WEB_VENV) web

test-web: web web-drivers demo-files
	cmake --preset web --log-level=WARNING -DHALFPIXEL_TESTS=ON
	cmake --build --preset web --target halfpixel_conformance
	ctest --test-dir build/web --output-on-failure --no-tests=error
	PYTHONPATH=web $(WEB_VENV)/bin/python -m pytest tests/web $(ARGS)

test-all: test-web

# It runs in the other benchmarks' environment, and takes Selenium from the tests'.
bench-web: web web-drivers bench-build
	PYTHONPATH=$(BUILD)/python:web:tests/web:$$(echo $(WEB_VENV)/lib/*/site-packages) $(PYTHON) bench/browser.py $(ARGS)

# Without micromamba, scripts/lint-web says that it is skipped.
lint: web-linters
web-linters:
	-@scripts/install-emscripten build/emscripten
