"""Damaged files, invalid operators, and valid models that need something Halfpixel lacks."""

import contextlib
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import halfpixel
from support.tflite import TfliteModel, options, run_litert
from support.tflite_rows import Fed, Noise, Row, weights

IMAGE = Noise((1, 4, 4, 3))
KERNELS = [weights(2, 3, 3, 3), weights(2)]


def conv(**fields):
    return options("Conv2D", **{"strideH": 1, "strideW": 1, **fields})


def small_model():
    model = TfliteModel()
    operands = [model.input("x", [1, 4, 4, 3]), model.constant(np.ones((2, 3, 3, 3), np.float32))]
    features = model.add("CONV_2D", [*operands, model.constant(np.ones(2, np.float32))], conv(), name="features")
    return model, [model.add("RESHAPE", [features, model.constant([-1, 2])], name="y")]


def refusal(kind, path):
    with pytest.raises(kind) as caught:
        halfpixel.load(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def test_every_truncation_is_invalid(tmp_path):
    model, outputs = small_model()
    content = model.to_bytes(outputs)
    path = tmp_path / "model.tflite"
    for length in range(len(content) - 4):  # The last bytes are padding.
        path.write_bytes(content[:length])
        message = refusal(halfpixel.InvalidError, path)
        assert length < 8 or "truncated" in message


def test_a_changed_byte_gives_a_model_or_an_error(tmp_path):
    model, outputs = small_model()
    content = model.to_bytes(outputs)
    path = tmp_path / "model.tflite"
    runs = 0
    for position in range(len(content)):
        for flip in (0x01, 0xFF):
            path.write_bytes(content[:position] + bytes([content[position] ^ flip]) + content[position + 1 :])
            with contextlib.suppress(halfpixel.Error):
                halfpixel.load(path, threads=1).run({"x": np.ones((1, 4, 4, 3), np.float32)})
                runs += 1
    assert 0 < runs < 2 * len(content)


@pytest.mark.parametrize(
    ("part", "field", "value", "cause"),
    [
        (lambda model: model.root, "version", 2, "schema version 2"),
        (lambda model: model.root, "subgraphs", [], "holds no graph"),
        (lambda model: model.graph, "inputs", [99], "refers to tensor 99"),
        (lambda model: model.graph, "inputs", [0, 0], 'input "x" is listed twice'),
        (lambda model: model.graph, "inputs", [], 'tensor "x" is read before anything writes it'),
        (lambda model: model.graph.operators[0], "opcodeIndex", 7, "operator 0: refers to operator code 7"),
        (lambda model: model.graph.operators[0], "inputs", [0, -5], r'"features" \(CONV_2D\): refers to tensor -5'),
        (lambda model: model.graph.operators[0], "inputs", [0, -1], "input 1 is missing"),
        (lambda model: model.graph.operators[0], "inputs", [0], "needs 2 inputs, got 1"),
        (lambda model: model.graph.operators[0], "inputs", [0, 1, 2, 2], "takes at most 3 inputs"),
        (lambda model: model.graph.operators[0], "outputs", [], "has no output"),
        (lambda model: model.graph.operators[0], "outputs", [3, 5], "gives 1 outputs, but lists 2"),
        (lambda model: model.graph.tensors[1], "buffer", 50, 'tensor "t1": refers to buffer 50'),
        (lambda model: model.graph.tensors[1], "shape", [2, 3, 3, 4], 'tensor "t1": .* takes 288 bytes, got 216'),
        (lambda model: model.graph.tensors[0], "shape", [1, -4, 4, 3], 'input "x": .* negative dimension'),
    ],
)
def test_damaged_structure(part, field, value, cause, tmp_path):
    model, outputs = small_model()
    setattr(part(model), field, value)
    assert re.search(cause, refusal(halfpixel.InvalidError, model.save(tmp_path, outputs)))


def test_huge_input_is_over_the_limit(tmp_path):
    model, outputs = small_model()
    model.graph.tensors[0].shape = [1, 1 << 20, 1 << 20, 3]
    assert 'input "x"' in refusal(halfpixel.LimitError, model.save(tmp_path, outputs))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            Row("RESIZE_BILINEAR", [IMAGE, [2, 2]], options("ResizeBilinear", alignCorners=1, halfPixelCenters=1)),
            "align_corners and half_pixel_centers contradict",
        ),
        (Row("RESIZE_NEAREST_NEIGHBOR", [Noise((4, 4, 3)), [2, 2]]), "must have rank 4"),
        (Row("CONV_2D", [IMAGE, *KERNELS], conv(padding=2)), "unknown padding 2"),
        (Row("CONV_2D", [IMAGE, *KERNELS], conv(fusedActivationFunction=9)), "unknown fused activation 9"),
        (Row("CONV_2D", [IMAGE, *KERNELS]), "strides"),
        (Row("CONV_2D", [Noise((1, 4, 4, 5)), *KERNELS], conv()), "5 channels"),
        (Row("MIRROR_PAD", [Noise((4,)), [[1, 1]]], options("MirrorPad", mode=2)), "unknown mode 2"),
        (Row("PAD", [Noise((4,)), [[-1, 1]]]), "negative"),
        (Row("PAD", [IMAGE, [[1, 1]]]), "must have shape [4, 2]"),
        (Row("ARG_MAX", [IMAGE, 1]), "INT32 or INT64"),
        (Row("TRANSPOSE", [IMAGE, np.float32([0, 1, 2, 3])]), "must hold integers"),
        (Row("SPLIT", [1, IMAGE], options("Split", numSplits=2)), "ask for 2 outputs, but it has 1"),
        (Row("STRIDED_SLICE", [IMAGE, [0], [1, 1], [1]]), "differ in length"),
        (Row("STRIDED_SLICE", [IMAGE, [0], [1], [0]]), "step of 0"),
        (Row("STRIDED_SLICE", [IMAGE, *[[1, 1]] * 3], options("StridedSlice", ellipsisMask=3)), "one ellipsis"),
        (Row("SPACE_TO_BATCH_ND", [IMAGE, [2, 0], [[0, 0], [0, 0]]]), "must be positive"),
        (Row("Convolution2DTransposeBias", [IMAGE, *KERNELS], b"\1"), "12 bytes of options"),
    ],
    ids=lambda value: getattr(value, "operator", ""),
)
def test_invalid_operator(row, cause, tmp_path):
    message = refusal(halfpixel.InvalidError, row.save(tmp_path))
    assert f'node "y0" ({row.operator}): ' in message
    assert cause in message


@pytest.mark.parametrize(
    "row",
    [
        Row("RESHAPE", [Noise((2, 3), (2, 4)), [6]]),
        Row("SPLIT", [0, Noise((4,), (5,))], options("Split", numSplits=2), [np.float32] * 2),
        Row("UNPACK", [Noise((2, 3), (3, 3))], options("Unpack", num=2), [np.float32] * 2),
        Row("SPACE_TO_BATCH_ND", [Noise((1, 4, 1), (1, 5, 1)), [2], [[0, 0]]]),
        Row(
            "TRANSPOSE_CONV",
            [[1, 8, 8, 2], KERNELS[0], Noise((1, 4, 4, 3), (1, 5, 4, 3))],
            options("TransposeConv", strideH=2, strideW=2),
        ),
    ],
    ids=lambda row: row.operator,
)
def test_resized_input_that_litert_refuses(row, backend, tmp_path):
    path = row.save(tmp_path)
    with pytest.raises(RuntimeError):
        run_litert(path, row.inputs(resize=True))
    with pytest.raises(halfpixel.InvalidError, match='"y0"'):
        halfpixel.load(path, backend=backend).run(row.inputs(resize=True))


def test_all_that_is_lacking_is_listed_at_once(tmp_path):
    model, (y,) = small_model()
    y = model.add("MyLayer", [y])
    y = model.add("CONV_2D", [y, 1, 2], conv())  # Its input's shape is not in the file, which is no fault of its own.
    y = model.add("LSH_PROJECTION", [y])
    y = model.add("ADD", [0, 0], options("Add", fusedActivationFunction=schema.ActivationFunctionType.SIGN_BIT))
    y = model.add("TANH", [y])
    model.root.operatorCodes[-1].builtinCode = 5000
    message = refusal(halfpixel.UnsupportedError, model.save(tmp_path, [y]))
    for lack in ("MyLayer", "LSH_PROJECTION", "SIGN_BIT", "BUILTIN_5000"):
        assert lack in message
    assert "CONV_2D" not in message


def test_every_builtin_has_its_name(tmp_path):
    for name, code in vars(schema.BuiltinOperator).items():
        if isinstance(code, int):
            model = TfliteModel()
            assert name in refusal(halfpixel.Error, model.save(tmp_path, [model.add(name, [])]))


@pytest.mark.parametrize(
    ("index", "field", "value", "cause"),
    [
        (0, "type", schema.TensorType.STRING, 'tensor "x" has elements of type STRING'),
        (1, "type", schema.TensorType.VARIANT, "VARIANT"),
        (1, "externalBuffer", 1, "stored in another file"),
    ],
)
def test_unsupported_tensor(index, field, value, cause, tmp_path):
    model, outputs = small_model()
    setattr(model.graph.tensors[index], field, value)
    assert cause in refusal(halfpixel.UnsupportedError, model.save(tmp_path, outputs))


def test_sparse_layout_that_fits_nothing(tmp_path):
    model, outputs = small_model()
    model.graph.tensors[1].sparsity = schema.SparsityParametersT()
    assert "sparse layout does not fit" in refusal(halfpixel.InvalidError, model.save(tmp_path, outputs))


def test_computed_axis_is_unsupported(tmp_path):
    path = Row("TRANSPOSE", [Noise((2, 3)), Fed([1, 0])]).save(tmp_path)
    assert "the permutation must be constant" in refusal(halfpixel.UnsupportedError, path)


def test_a_variable_with_stored_elements_is_refused_as_in_litert(tmp_path):
    model, outputs = small_model()
    model.graph.tensors[1].isVariable = True
    with pytest.raises(ValueError, match="variable tensor with buffer"):
        run_litert(model.save(tmp_path, outputs), {})
    assert "is a variable" in refusal(halfpixel.InvalidError, model.save(tmp_path, outputs))
