"""Holds every engine to AVX2, on a processor that has more."""

import ctypes
import os
import sys
from pathlib import Path

from engines import Run

LIBRARY = Path(__file__).resolve().parents[1] / "build" / "release" / "lib" / "libavx2_only.so"
# ONNX Runtime and LiteRT have no switch, and oneDNN's covers only part of OpenVINO, so the library masks CPUID too.
SWITCHES = {
    "HALFPIXEL_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD",
}


def is_held_to_avx2() -> bool:
    return os.environ.get("LD_PRELOAD") == LIBRARY.name


def hold_to_avx2() -> None:
    """Starts this program again if need be: engines look at the processor as they load."""
    if is_held_to_avx2():
        return
    if not LIBRARY.exists():
        sys.exit(f"--isa avx2 needs {LIBRARY}, which `make bench` builds on x86-64 Linux")
    # LD_PRELOAD cannot hold a path with a space.
    search = os.pathsep.join(filter(None, [str(LIBRARY.parent), os.environ.get("LD_LIBRARY_PATH")]))
    preload = {"LD_PRELOAD": LIBRARY.name, "LD_LIBRARY_PATH": search}
    os.execve(sys.executable, sys.orig_argv, os.environ | SWITCHES | preload)


def escapes_avx2(run: Run) -> bool:
    """Whether a run on this thread uses AVX-512, though it should be hidden."""
    if not is_held_to_avx2():
        return False
    used_avx512 = ctypes.CDLL(str(LIBRARY)).used_avx512
    used_avx512.restype = ctypes.c_bool
    used_avx512()
    run()
    return bool(used_avx512())
