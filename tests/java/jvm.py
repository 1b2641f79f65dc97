"""Compiles and runs programs against what `make java` built."""

import struct
import subprocess
from pathlib import Path

import ml_dtypes  # noqa: F401  It teaches NumPy the name "bfloat16".
import numpy as np

from support import ROOT
from support.installed import run

HERE = Path(__file__).parent
BUILT = ROOT / "build/java"
JAR = BUILT / "halfpixel.jar"
JARS = Path("/usr/share/java")
ANNOTATIONS = JARS / "org.jetbrains.annotations-java8.jar"
KOTLIN_JDK7 = JARS / "kotlin-stdlib-jdk7.jar"  # Before Kotlin 1.8, it held the `use` of an AutoCloseable.
JUNIT = [JARS / "junit4.jar", JARS / "hamcrest.jar"]


def class_path(*entries):
    return ":".join(map(str, entries))


def compile_java(folder, *arguments):
    libraries = class_path(JAR, ANNOTATIONS, *JUNIT)
    run("javac", "-encoding", "UTF-8", "-classpath", libraries, "-d", folder, *arguments, inherit=True)
    return folder


def java(*classes):
    """The JVM checks every JNI call, and writes what it dislikes to standard output."""
    return ["java", "-Xcheck:jni", f"-Djava.library.path={BUILT}", "-classpath", class_path(*classes)]


class JavaError(Exception):
    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def _integers(*values):
    return struct.pack(f">{len(values)}i", *values)


def _sized(data):
    return _integers(len(data)) + data


def _tensor(array):
    return _sized(array.dtype.name.upper().encode()) + _integers(array.ndim, *array.shape) + _sized(array.tobytes())


class ModelServer(subprocess.Popen):
    """The other end of ModelServer.java."""

    def __init__(self, classes):
        super().__init__([*java(classes, JAR), "ModelServer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, path, inputs, backend="cpu", threads=1):
        tensors = [_tensor(array) for array in inputs]
        request = [b"\0", _sized(bytes(path)), _sized(backend.encode()), _integers(threads, len(tensors)), *tensors]
        self.stdin.write(b"".join(request))
        self.stdin.flush()
        length = self._integer()
        assert length < 20, _integers(length) + self.stdout.read1()
        status = self.stdout.read(length).decode()
        if status != "OK":
            raise JavaError(status, self._text())
        return {self._text(): self._array() for _ in range(self._integer())}

    def _integer(self):
        return struct.unpack(">i", self.stdout.read(4))[0]

    def _text(self):
        return self.stdout.read(self._integer()).decode()

    def _array(self):
        dtype = self._text().lower()
        shape = [self._integer() for _ in range(self._integer())]
        return np.frombuffer(self.stdout.read(self._integer()), dtype).reshape(shape)
