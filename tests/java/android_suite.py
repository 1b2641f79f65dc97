"""The AAR's packing and its rules for shrinkers, which need no NDK. Only `make test-java` runs this."""

import shutil
import sys
import zipfile
from xml.etree import ElementTree

import pytest
from jvm import BUILT, JAR, compile_java, java

from support import ROOT
from support.installed import run

RULES = ROOT / "java/android/proguard.txt"
APP = """
import org.halfpixel.*;

public class App {
  public static void main(String[] arguments) {
    try {
      Model.fromBytes(new byte[] {1, 2, 3});
    } catch (HalfpixelException error) {
      System.out.println(error.getKind());
    }
    for (Backend backend : Halfpixel.getBackends()) System.out.println(backend.getName());
  }
}
"""


def pack(folder, compiler, page_bytes, exits=0):
    """Small libraries stand in for Halfpixel's, which only the NDK can build."""
    shutil.copy(JAR, folder)
    shutil.copytree(BUILT / "notices", folder / "notices")
    (folder / "small.c").write_text("int answer = 42;")
    for name, alignment in [("libhalfpixel.so", 16384), ("libhalfpixel_jni.so", page_bytes)]:
        run(compiler, "-shared", "-nostdlib", f"-Wl,-z,max-page-size={alignment}", "small.c", "-o", name, cwd=folder)
    return run(sys.executable, ROOT / "java/android/make_aar.py", folder, folder / "out.aar", exits=exits)


def test_aar_holds_what_gradle_looks_for(tmp_path):
    pack(tmp_path, "aarch64-linux-gnu-gcc", 16384)
    with zipfile.ZipFile(tmp_path / "out.aar") as aar:
        held = {name: aar.read(name) for name in aar.namelist()}
    assert held["classes.jar"] == JAR.read_bytes()
    assert held["proguard.txt"] == RULES.read_bytes()
    for name in ("libhalfpixel.so", "libhalfpixel_jni.so"):
        assert held[f"jni/arm64-v8a/{name}"] == (tmp_path / name).read_bytes()
    assert {"R.txt", "META-INF/notices/fmt.txt"} <= set(held)
    assert list(ElementTree.fromstring(held["AndroidManifest.xml"]).find("uses-sdk").attrib.values()) == ["24"]


@pytest.mark.parametrize(
    ("compiler", "page_bytes", "cause"),
    [
        ("aarch64-linux-gnu-gcc", 4096, "pages of 4096 bytes"),
        ("x86_64-linux-gnu-gcc", 16384, "not a library for arm64"),
    ],
)
def test_library_that_a_phone_could_not_load_is_refused(tmp_path, compiler, page_bytes, cause):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    assert cause in pack(tmp_path, compiler, page_bytes, exits=1)
    assert not (tmp_path / "out.aar").exists()


def test_without_an_ndk_make_says_how_to_get_one(tmp_path):
    message = run("make", "android", f"NDK={tmp_path}", cwd=ROOT, exits=2)
    assert f"No Android NDK was found in {tmp_path}" in message
    assert "make android NDK=FOLDER" in message


def test_classes_are_for_java_8():
    with zipfile.ZipFile(JAR) as jar:
        assert {jar.read(name)[7] for name in jar.namelist() if name.endswith(".class")} == {52}


def test_shrunk_app_needs_the_rules_and_runs_with_them(tmp_path):
    (tmp_path / "App.java").write_text(APP)
    classes = compile_java(tmp_path / "classes", "--release", 8, tmp_path / "App.java")

    def shrunk(name, *rules):
        # Debian's ProGuard cannot read the JDK's own classes, so it is told what it would have learnt from them.
        settings = ["-ignorewarnings", "-dontoptimize", "-dontpreverify", "-keep class App { *; }"]
        settings += ["-keepclassmembers class * { *** accept(...); *** apply(...); *** getAsLong(); }"]
        settings += ["-keepclassmembers enum * { *; }"]
        jars = ["-injars", classes, "-injars", JAR, "-outjars", tmp_path / name]
        run("proguard", *jars, *settings, *rules, inherit=True)
        return [*java(tmp_path / name), "-Xverify:none", "App"]

    assert {"INVALID", "cpu"} <= set(run(*shrunk("kept.jar", f"@{RULES}"), inherit=True).split())
    assert "UnsatisfiedLinkError" in run(*shrunk("bare.jar"), inherit=True, exits=1)
