# Only shows that the library links: nothing on Linux can run it. On a Mac, use CMake's `release` preset.

.PHONY: macos

macos:
	@scripts/install-packages build
	@scripts/install-requirements build/zig macos
	cmake --preset macos --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build build/macos --target halfpixel

test-all: macos
