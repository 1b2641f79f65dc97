# The kernels that a processor such as RISC-V gets, which are plain loops, built and tested on this one.

.PHONY: test-plain

test-plain:
	@scripts/install-packages build test
	cmake --preset plain --log-level=WARNING -DHALFPIXEL_WERROR=$(WERROR)
	cmake --build --preset plain
	ctest --test-dir build/plain --output-on-failure --no-tests=error --parallel $$(nproc) -R '^Cpu|^ImageWriter|cpu_best'

test-all: test-plain
