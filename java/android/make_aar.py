"""Packs the jar, the libraries and the notices of an Android build as an AAR."""

import argparse
import struct
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
LIBRARIES = ("libhalfpixel.so", "libhalfpixel_jni.so")
PAGE_BYTES = 16384
ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
EM_AARCH64 = 183
PT_LOAD = 1


def check_library(path: Path) -> None:
    """Ends the program unless a phone with 16 kB pages can map it."""
    elf = path.read_bytes()
    if not elf.startswith(ELF_64_LITTLE_ENDIAN) or struct.unpack_from("<H", elf, 18) != (EM_AARCH64,):
        sys.exit(f"{path} is not a library for arm64")
    (table,) = struct.unpack_from("<Q", elf, 32)
    entry_bytes, count = struct.unpack_from("<HH", elf, 54)
    for index in range(count):
        kind, alignment = struct.unpack_from("<I44xQ", elf, table + index * entry_bytes)
        if kind == PT_LOAD and alignment < PAGE_BYTES:
            sys.exit(f"{path} is aligned for pages of {alignment} bytes; link it with -z max-page-size={PAGE_BYTES}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help='where the component "java" is installed')
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    files = {name: HERE / name for name in ("AndroidManifest.xml", "proguard.txt")}
    files["classes.jar"] = arguments.folder / "halfpixel.jar"
    for name in LIBRARIES:
        check_library(arguments.folder / name)
        files[f"jni/arm64-v8a/{name}"] = arguments.folder / name
    files |= {f"META-INF/notices/{path.name}": path for path in sorted(arguments.folder.glob("notices/*"))}
    with zipfile.ZipFile(arguments.output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("R.txt", "")
        for name, path in files.items():
            archive.write(path, name)


if __name__ == "__main__":
    main()
