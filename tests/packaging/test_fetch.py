"""Downloading what is not installed, from archives on this machine that are laid out as the pinned ones are."""

import hashlib
import io
import re
import tarfile
from pathlib import Path

import pytest

from support import ROOT
from support.installed import run

pytestmark = pytest.mark.slow

PINS = re.findall(r"halfpixel_pin\((\w+) \S+\s+[0-9a-f]{64} (\S+) (\S+)\)", (ROOT / "cmake/Pins.cmake").read_text())
HEADERS = {
    "FmtHeaders": "fmt",
    "Highway": "hwy",
    "Protozero": "protozero",
    "FlatBuffers": "flatbuffers",
    "TomlPlusPlus": "toml++",
    "NlohmannJson": "nlohmann",
    "XxHash": "xxhash.h",
}
# The real one takes minutes to build.
FLATC = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.25)\nproject(flatc CXX)\nadd_executable(flatc main.cpp)",
    "main.cpp": "int main() { return 42; }",
}


class Mirror:
    def __init__(self, folder):
        self.folder = folder
        self.build = folder / "build"
        pins = []
        for package, headers, licence in PINS:
            files = {licence: f"The licence of {package}"} | (FLATC if package == "FlatBuffers" else {})
            with tarfile.open(self.archive(package), "w:gz", compresslevel=1) as archive:
                archive.add(Path("/usr/include", HEADERS[package]), Path("release", headers, HEADERS[package]))
                for name, text in files.items():
                    member = tarfile.TarInfo(f"release/{name}")
                    member.size = len(text)
                    archive.addfile(member, io.BytesIO(text.encode()))
            digest = hashlib.sha256(self.archive(package).read_bytes()).hexdigest()
            pins.append(f'halfpixel_pin({package} "file://{self.archive(package)}" {digest} {headers} {licence})\n')
        (folder / "pins.cmake").write_text("".join(pins))

    def archive(self, package):
        return self.folder / f"{package}.tar.gz"

    def configure(self, *options, exits=0):
        """It sees no header of the system's, unless the options say otherwise."""
        blind = [f"-DCMAKE_FIND_ROOT_PATH={self.build}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
        settings = ["-DHALFPIXEL_CLI=OFF", "-DHALFPIXEL_FETCH=ON", f"-DHALFPIXEL_PINS={self.folder / 'pins.cmake'}"]
        command = ["cmake", "-S", ROOT, "-B", self.build, "-G", "Ninja", *blind, *settings, *options]
        return " ".join(run(*command, exits=exits, inherit=True).split())


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path)


def test_all_is_fetched_once_and_used_with_its_licence(mirror):
    assert mirror.configure().count("Downloading") == len(HEADERS)
    commands = (mirror.build / "build.ninja").read_text()
    folders = set(re.findall(r"-isystem (\S+/fetched/\S+)", commands))
    assert {path.name for folder in folders for path in Path(folder).iterdir()} >= set(HEADERS.values())
    (flatc,) = set(re.findall(r"(\S+/flatc) --cpp", commands))
    run(flatc, exits=42)
    notices = re.findall(r'"(\S+/fetched/\S+)"', (mirror.build / "cmake_install.cmake").read_text())
    assert {Path(path).read_text() for path in notices} == {f"The licence of {package}" for package in HEADERS}

    for package in HEADERS:
        mirror.archive(package).unlink()
    assert "Downloading" not in mirror.configure()


def test_what_is_installed_is_not_fetched(mirror):
    assert "Downloading" not in mirror.configure("-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=BOTH")


def test_archive_with_another_hash_is_not_unpacked(mirror):
    mirror.archive("Highway").replace(mirror.archive("FmtHeaders"))
    assert "FmtHeaders.tar.gz is not the pinned archive" in mirror.configure(exits=1)
    assert list(mirror.build.rglob("highway.h")) == []


def test_what_cannot_be_downloaded_is_named_with_the_remedy(mirror):
    mirror.archive("Protozero").unlink()
    message = mirror.configure(exits=1)
    assert "Could not download" in message
    assert (
        "cannot be built without: protozero. On Debian or Ubuntu, run: apt-get install libprotozero-dev Or" in message
    )
