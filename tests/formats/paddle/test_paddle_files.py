"""Finding a model's files, and what is said of those that cannot be used."""

import json
import shutil
import struct

import numpy as np
import pytest
from paddle_networks import F, nn, noise

import halfpixel
from support import assert_matches
from support.command_line import refusal, report
from support.paddle_lite import convert_to_lite
from support.paddle_models import CONTAINERS, assert_agrees, export, export_and_run, in_paddle_2, paddle

X = {"x": noise(1, 3, 6, 6)}


def small(x, channels=4):
    return F.relu(nn.Conv2D(3, channels, 3)(x))


@pytest.fixture(params=CONTAINERS)
def saved(request, tmp_path):
    """A program's path, and its outputs."""
    (tmp_path / "model").mkdir()
    return export_and_run(tmp_path / "model", request.param, small, X)


@pytest.fixture(scope="module")
def lite_bytes(tmp_path_factory):
    path, _ = export_and_run(tmp_path_factory.mktemp("lite"), "paddle2", small, X)
    return convert_to_lite(path, "arm").read_bytes()


def test_describes_inputs_and_outputs(tmp_path, writer):
    inputs = {"z": noise(2, 3), "a": np.int32([1, 2])}
    path, _ = export_and_run(tmp_path, writer, lambda z, a: [a * 2, z.astype("float16")], inputs, open_axes=[0])
    model = halfpixel.load(path)
    assert model.format == "paddle"
    described = [(value.name, value.dtype.name, value.shape) for value in model.inputs + model.outputs]
    names = (
        ["fetch_name_0", "fetch_name_1"] if writer == "json" else [f"save_infer_model/scale_{i}.tmp_0" for i in (0, 1)]
    )
    assert described == [
        ("z", "float32", (-1, 3)),
        ("a", "int32", (2,)),
        (names[0], "int32", (2,)),
        (names[1], "float16", (-1, 3)),
    ]


def test_a_cast_to_bfloat16_rounds(tmp_path, writer):
    if writer == "paddle2":
        pytest.skip("Paddle 2.6 truncates, where Paddle 3 rounds")
    inputs = {"x": noise(2, 3)}
    path, (expected,) = export_and_run(tmp_path, writer, lambda x: x.astype("bfloat16").astype("float32") + x, inputs)
    assert not np.array_equal(expected, 2 * inputs["x"])
    np.testing.assert_array_equal(*halfpixel.load(path).run(inputs).values(), expected)


def test_a_folder_opens_as_its_model(saved):
    path, expected = saved
    (path.parent / "config.json").write_text('{"Global": {}}')
    (path.parent / f"._{path.name}").write_bytes(b"\0\5\26\7")  # As an archive from macOS leaves it.
    assert_agrees(path.parent, X, expected)
    shutil.copy(path, path.with_stem("other"))
    with pytest.raises(halfpixel.InvalidError, match=r'several models: "model\.\w+", "other\.\w+"; name the one'):
        halfpixel.load(path.parent)


def test_parameters_may_be_named(saved, tmp_path):
    path, (expected,) = saved
    moved = path.with_suffix(".pdiparams").rename(tmp_path / "weights")
    message = refusal("inspect", path)
    assert "its parameters are missing" in message and '"model.pdiparams"' in message and "--params" in message
    (actual,) = halfpixel.load(path, params=moved).run(X).values()
    assert_matches(actual, expected)
    np.save(tmp_path / "x.npy", X["x"])
    for command in (["inspect"], ["bench", "--runs", 1], ["run", "-i", tmp_path / "x.npy", "-o", tmp_path]):
        report(command[0], path, *command[1:], "--params", moved)
    assert_matches(np.load(tmp_path / "output_0.npy"), expected)
    assert "nowhere: cannot be read" in refusal("inspect", path, "--params", tmp_path / "nowhere")


def save_separately(folder):
    """The layout of Paddle 1: __model__, and a file for each parameter."""
    export(folder, "pdmodel", small, X)
    executor = paddle.static.Executor(paddle.CPUPlace())
    program, _, fetched = paddle.static.load_inference_model(str(folder / "model"), executor)
    paddle.static.save_vars(
        executor,
        str(folder / "apart"),
        vars=program.all_parameters()
        or [v for v in program.list_vars() if v.name.startswith("conv2d_0.") and v.persistable],
    )
    shutil.copy(folder / "model.pdmodel", folder / "apart/__model__")
    return executor.run(program, X, fetched)


def test_a_file_for_each_parameter(tmp_path):
    expected = in_paddle_2(save_separately, tmp_path)
    assert_agrees(tmp_path / "apart", X, expected)
    (tmp_path / "model.pdiparams").unlink()
    (actual,) = halfpixel.load(tmp_path / "model.pdmodel", params=tmp_path / "apart").run(X).values()
    assert_matches(actual, expected[0])
    (tmp_path / "apart/conv2d_0.w_0").unlink()
    with pytest.raises(halfpixel.InvalidError, match=r'"conv2d_0\.w_0": cannot be read .*; copy that file'):
        halfpixel.load(tmp_path / "apart")


@pytest.mark.parametrize("way", ["name", "link"])
def test_a_parameter_stays_inside_the_folder(tmp_path, way):
    in_paddle_2(save_separately, tmp_path)
    model = tmp_path / "apart/__model__"
    outside = (tmp_path / "apart/conv2d_0.w_0").rename(tmp_path / "elsewhere")
    if way == "link":
        (tmp_path / "apart/conv2d_0.w_0").symlink_to(outside)
    else:
        model.write_bytes(model.read_bytes().replace(b"conv2d_0.w_0", b"../elsewhere"))
    with pytest.raises(halfpixel.InvalidError, match="is not inside the model's folder"):
        halfpixel.load(model)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("other shapes", r'parameter "conv2d_0\.b_0": has shape \[5\], but the program declares \[4\]; give the param'),
        ("cut short", r'parameter "conv2d_0\.w_0": is truncated; download'),
        ("too many", "bytes more than the program's parameters take; give the parameters that were exported with"),
        ("empty", r'parameter "conv2d_0\.b_0": is missing; give'),
        ("checkpoint", r"not a checkpoint's \.pdparams"),
    ],
)
def test_mismatched_parameters(saved, tmp_path, fault, message):
    path, _ = saved
    parameters = path.with_suffix(".pdiparams")
    content = parameters.read_bytes()
    other = export(tmp_path, path.suffix[1:], lambda x: small(x, 5), X).with_suffix(".pdiparams").read_bytes()
    faults = {"other shapes": other, "cut short": content[:-1], "too many": content * 2, "empty": b""}
    parameters.write_bytes(faults.get(fault, b"\x80\x04\x95" + content))
    with pytest.raises(halfpixel.InvalidError, match=r"model\.pdiparams: .*" + message):
        halfpixel.load(path)


def test_parameters_in_place_of_the_program(saved):
    assert "give the program beside it" in refusal("inspect", saved[0].with_suffix(".pdiparams"))


def test_json_as_an_editor_saves_it(tmp_path):
    path, expected = export_and_run(tmp_path, "json", small, X)
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2), encoding="utf-8-sig", newline="\r\n")
    assert_agrees(path, X, expected)


@pytest.mark.parametrize(
    ("old", "new"), [('"%":1', '"%":1e99'), ("[1,3,6,6]", "[1,3,6.5,6]"), ('"version":4', '"version":4e99')]
)
def test_json_with_a_float_for_an_integer(tmp_path, old, new):
    path, _ = export_and_run(tmp_path, "json", small, X)
    path.write_text(json.dumps(json.loads(path.read_bytes()), separators=",:").replace(old, new))
    with pytest.raises(halfpixel.InvalidError, match="not a whole number"):
        halfpixel.load(path)


def test_json_of_endless_brackets():
    with pytest.raises(halfpixel.InvalidError, match="brackets lie more than 1024 deep"):
        halfpixel.load(b'{"base_code":' + b"[" * 1_000_000)


def test_limit_on_nodes(saved, monkeypatch):
    monkeypatch.setenv("HALFPIXEL_MAX_NODES", "3")
    assert "more than 3 nodes" in refusal("inspect", saved[0])


def test_limit_on_a_lite_files_nodes(tmp_path, lite_bytes, monkeypatch):
    (tmp_path / "model.nb").write_bytes(lite_bytes)
    monkeypatch.setenv("HALFPIXEL_MAX_NODES", "2")
    assert "more than 2 nodes" in refusal("inspect", tmp_path / "model.nb")


def test_unknown_version_of_a_program(saved):
    path, _ = saved
    if path.suffix == ".json":
        path.write_text(path.read_text().replace('"version":4', '"version":9'))
    else:  # A later field replaces an earlier one. This one says 9,000,000.
        path.write_bytes(path.read_bytes() + b"\x22\x05\x08\xc0\xa8\xa5\x04")
    with pytest.raises(halfpixel.UnsupportedError, match=r"(version|Paddle) 9, .*; export the model with"):
        halfpixel.load(path)


def test_unknown_version_of_a_lite_file(tmp_path, lite_bytes):
    (tmp_path / "model.nb").write_bytes(struct.pack("<H", 3) + lite_bytes[2:])
    with pytest.raises(halfpixel.UnsupportedError, match=r"file of version 3, .*; convert the model again"):
        halfpixel.load(tmp_path / "model.nb")


@pytest.mark.parametrize(("target", "device"), [("opencl,arm", "an OpenCL GPU"), ("huawei_kirin_npu,arm", "an NPU")])
def test_lite_file_for_an_accelerator(tmp_path, target, device):
    model = convert_to_lite(export_and_run(tmp_path, "paddle2", small, X)[0], target)
    message = refusal("inspect", model, exits=3)
    assert f"was built for {device}" in message and "--valid_targets=arm" in message


def test_lists_every_operator_that_it_lacks(tmp_path, writer):
    path, _ = export_and_run(tmp_path, writer, lambda x: paddle.digamma(F.relu(paddle.lgamma(x))), X)
    with pytest.raises(halfpixel.UnsupportedError, match=r"(?s)digamma \(node .*lgamma \(node"):
        halfpixel.load(path)
    assert [node["op"] for node in report("inspect", path)["nodes"]] == ["Relu", "lgamma", "digamma"]


def test_training_mode_is_refused(tmp_path):
    path = export(tmp_path, "json", lambda x: F.dropout(x, training=False), X)
    path.write_text(path.read_text().replace('true},"N":"is_test"', 'false},"N":"is_test"'))
    with pytest.raises(halfpixel.UnsupportedError, match="export the model in evaluation mode"):
        halfpixel.load(path)


def assert_survives_damage(path, content):
    """Every copy is either refused or runs. A crash ends the whole test run."""
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(400):
        damaged = bytearray(content[: random.integers(1, len(content))] if random.integers(8) == 0 else content)
        for position in random.integers(len(damaged), size=2):
            damaged[position] = random.choice([0, 1, 2, 0x7F, 0xFF, *b"0123456789"])
        path.write_bytes(damaged)
        try:
            halfpixel.load(path, threads=1).run(X)
        except halfpixel.Error as error:
            refused += 1
            assert str(path.parent) in str(error) or "input" in str(error)
    assert refused > 50


def test_damaged_program(saved):
    assert_survives_damage(saved[0], saved[0].read_bytes())


def test_damaged_lite_file(tmp_path, lite_bytes):
    assert_survives_damage(tmp_path / "model.nb", lite_bytes)
