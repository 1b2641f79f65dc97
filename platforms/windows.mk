# Windows, with MinGW and Wine. The DLL, the import library, the headers and the examples end up in $(WINDOWS_TREE).

WINDOWS_TREE := $(CURDIR)/build/windows/halfpixel
WITH_WINE := env WINEPREFIX="$(CURDIR)/build/windows/wine" WINEDEBUG=-all LC_ALL=C.UTF-8

.PHONY: windows test-windows

# The examples are built against the installed tree, as a user's program is. Windows looks for a DLL beside the program.
windows:
	@scripts/install-packages build windows
	cmake --preset windows --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build build/windows --target halfpixel
	cmake --install build/windows --strip >/dev/null
	set -e; for language in c cpp; do \
		folder="$(WINDOWS_TREE)/examples/$$language"; \
		cmake -S examples/$$language -B build/windows/examples/$$language -G Ninja --log-level=WARNING \
			--toolchain "$(CURDIR)/cmake/windows.cmake" -DCMAKE_BUILD_TYPE=Release \
			-DCMAKE_PREFIX_PATH="$(WINDOWS_TREE)" -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$$folder"; \
		cmake --build build/windows/examples/$$language; \
		cp "$(WINDOWS_TREE)/bin/halfpixel.dll" "$$folder"; \
	done

test-windows: windows demo-files
	@scripts/install-packages wine
	@scripts/install-requirements $(VENV) module test
	cmake --preset windows --log-level=WARNING -DHALFPIXEL_TESTS=ON
	cmake --build build/windows --target halfpixel_tests
	$(WITH_WINE) HALFPIXEL_TEST_SEEDS_PERCENT=25 wine build/windows/bin/halfpixel_tests.exe --gtest_brief=1
	$(WITH_WINE) $(PYTHON) -m pytest tests/platform/windows/dll_suite.py $(ARGS)

test-all: test-windows
