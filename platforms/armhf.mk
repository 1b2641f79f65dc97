# 32-bit Arm Linux with NEON, cross-compiled, and tested on QEMU's Cortex-A7.

.PHONY: armhf test-armhf

armhf:
	@scripts/install-packages build armhf
	cmake --preset armhf --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build --preset armhf --target halfpixel

test-armhf: armhf
	@scripts/install-packages emulated
	@scripts/install-requirements $(VENV) module test
	cmake --preset armhf --log-level=WARNING -DHALFPIXEL_TESTS=ON
	cmake --build --preset armhf --target halfpixel_tests run_model
	$(call EMULATE,armhf,cortex-a7,25)
	$(PYTHON) -m pytest tests/platform/armhf/library_suite.py $(ARGS)

test-all: test-armhf
