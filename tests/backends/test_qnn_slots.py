"""The QNN backend's declarations of ONNX Runtime's C API, against ONNX Runtime's own header."""

import re
import subprocess

import pytest

from support import ROOT

HEADERS = ROOT / "build/onnxruntime-headers"
OURS = ROOT / "src/backends/qnn/onnx_runtime.hpp"

# Ours<T> is their type T as we spell it. An enum is an int, and what we pass only as null is void.
PRELUDE = """
#include <onnxruntime_c_api.h>

#include <type_traits>

#include "ours.hpp"
using namespace halfpixel::qnn::ort;

template <class T> struct Spelling { using Type = std::conditional_t<std::is_enum_v<T>, int, T>; };
template <class T> using Ours = typename Spelling<T>::Type;
template <class T> struct Spelling<T*> { using Type = Ours<T>*; };
template <class T> struct Spelling<const T> { using Type = const Ours<T>; };
template <class R, class... P> struct Spelling<R(P...)> { using Type = Ours<R>(Ours<P>...); };
template <class R, class... P> struct Spelling<R(P...) noexcept> : Spelling<R(P...)> {};
#define SPELL(theirs, ours) template <> struct Spelling<theirs> { using Type = ours; }
SPELL(OrtStatus, Status);
SPELL(OrtEnv, Env);
SPELL(OrtSessionOptions, Options);
SPELL(OrtSession, Session);
SPELL(OrtMemoryInfo, MemoryInfo);
SPELL(OrtValue, Value);
SPELL(OrtEpDevice, EpDevice);
SPELL(OrtEpAssignedSubgraph, Subgraph);
SPELL(OrtEpAssignedNode, Node);
SPELL(OrtRunOptions, void);
SPELL(OrtApi, void*);

template <class Pointer> using Slot = Function<std::remove_pointer_t<Ours<Pointer>>>;
#define CHECK_SLOT(ours, theirs)                                                    \\
  static_assert(ours.position * sizeof(void*) == offsetof(OrtApi, theirs), #ours); \\
  static_assert(std::is_same_v<decltype(ours), const Slot<decltype(OrtApi::theirs)>>, #ours)
#define CHECK_MEMBER(ours, theirs)                                          \\
  static_assert(offsetof(ApiBase, ours) == offsetof(OrtApiBase, theirs)); \\
  static_assert(std::is_same_v<decltype(ApiBase::ours), Ours<decltype(OrtApiBase::theirs)>>)
CHECK_MEMBER(get_api, GetApi);
CHECK_MEMBER(get_version, GetVersionString);
"""
CONSTANTS = {
    "kApiVersion": "ORT_API_VERSION",
    "kLogWarnings": "ORT_LOGGING_LEVEL_WARNING",
    "kLogErrors": "ORT_LOGGING_LEVEL_ERROR",
    "kNoOptimization": "ORT_DISABLE_ALL",
    "kDeviceAllocator": "OrtDeviceAllocator",
    "kDefaultMemory": "OrtMemTypeDefault",
    "kFloat32Elements": "ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT",
    "kUint8Elements": "ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8",
}


def their_name(ours):
    """kEpDeviceEpName is EpDevice_EpName."""
    return re.sub(r"^(EpDevice|EpAssignedSubgraph|EpAssignedNode|Session(?=Get)|\w+(?=V2$))", r"\1_", ours[1:])


def compiler_errors(declarations, folder):
    if not (HEADERS / "onnxruntime_c_api.h").exists():
        pytest.skip("needs ONNX Runtime's header, which `make test` installs if micromamba is on the path")
    (folder / "ours.hpp").write_text(declarations)
    checks = [
        f"static_assert({name} == {CONSTANTS[name]});"
        if name in CONSTANTS
        else f"CHECK_SLOT({name}, {their_name(name)});"
        for name in re.findall(r"\b(k\w+) =", declarations)
    ]
    assert len(checks) == declarations.count("inline constexpr")
    command = ["g++", "-std=c++20", "-fsyntax-only", "-I", HEADERS, "-I", folder, "-x", "c++", "-"]
    result = subprocess.run(command, input=PRELUDE + "\n".join(checks), capture_output=True, text=True)
    return result.stderr if result.returncode != 0 else None


def test_every_position_signature_and_constant_is_the_headers(tmp_path):
    assert compiler_errors(OURS.read_text(), tmp_path) is None


def test_a_wrong_position_or_signature_is_caught(tmp_path):
    wrong = OURS.read_text().replace("kRun = {9}", "kRun = {8}").replace("int threads", "size_t threads")
    errors = compiler_errors(wrong, tmp_path)
    assert re.findall(r"static assertion failed: (\w+)", errors) == ["kRun", "kSetIntraOpNumThreads"]
