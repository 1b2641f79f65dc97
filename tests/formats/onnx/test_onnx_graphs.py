"""Graphs of several nodes, shaped as exporters write them, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import Net, declare, floats, make_model, node, noise

import halfpixel
from support import MODEL_TOLERANCE


def channel_shuffle(net, x):
    x = net.Relu(net.BatchNormalization(net.conv(x, 3, 8), *np.abs(noise(net.rng, 4, 8))))
    n, c, h, w = (net.dim(x, axis) for axis in range(4))
    x = net.Transpose(net.Reshape(x, net.join(n, [2], net.Div(c, [2]), h, w)), perm=[0, 2, 1, 3, 4])
    x = net.Reshape(x, net.join(n, [-1], h, w))
    half = net.Div(net.Add(net.dim(x, 1), [1]), [2])
    x = net.Concat(net.conv(net.Slice(x, half, [2**63 - 1], [1]), 4, 4, group=4), net.Slice(x, [0], half, [1]), axis=1)
    return [net.Softmax(net.Gemm(net.Flatten(net.GlobalAveragePool(x)), noise(net.rng, 5, 8), transB=1))]


def u_net(net, x):
    """Pads the upsampled half to its skip connection, by PyTorch's way of reordering the amounts."""
    skip = net.Relu(net.conv(x, 3, 4))
    low = net.conv(net.MaxPool(skip, kernel_shape=[2, 2], strides=[2, 2]), 4, 6)
    up = net.ConvTranspose(low, noise(net.rng, 6, 4, 2, 2), strides=[2, 2])
    rows, columns = (net.Sub(net.dim(skip, axis), net.dim(up, axis)) for axis in (2, 3))
    pads = net.join([0], columns, [0], rows)
    zeros = net.ConstantOfShape(net.Sub([8], net.Gather(net.Shape(pads), [0])), value=net.tensor([0]))
    pairs = net.Slice(net.Reshape(net.join(pads, zeros), [-1, 2]), [-1], [-(2**63) + 1], [0], [-1])
    up = net.Pad(up, net.Reshape(net.Transpose(pairs), [-1]), "")
    sizes = net.join(net.Slice(net.Shape(low), [0], [2]), net.Shape(x, start=2))
    return [net.conv(net.Concat(skip, up, net.Resize(low, "", "", sizes, mode="linear"), axis=1), 14, 2, 1)]


def detector(net, x):
    """A YOLO head: a grid made from the shape, boxes as expectations over bins, and the best few picked."""
    x = net.conv(x, 3, 19, stride=2)
    x = net.Mul(x, net.Sigmoid(x))
    h, w = (net.Cast(net.Gather(net.Shape(x), axis), to=TensorProto.FLOAT) for axis in (2, 3))
    size = net.Shape(x, start=2)
    size = net.Where(net.Equal(size, net.ConstantOfShape(net.Shape(size), value=net.tensor([-1]))), [1, 1], size)
    grid = net.Add(net.Expand(net.Reshape(net.Range(0.0, h, 1.0), [-1, 1]), size), net.Range(0.0, w, 1.0))
    bins, scores = net.Split(net.Reshape(x, [0, 19, -1]), [16, 3], axis=1, outputs=2)
    bins = net.Softmax(net.Transpose(net.Reshape(bins, [0, 4, 4, -1]), perm=[0, 2, 1, 3]), axis=1)
    boxes = net.Reshape(net.Conv(bins, floats(0, 1, 2, 3).reshape(1, 4, 1, 1)), [0, 4, -1])
    boxes = net.Transpose(net.Add(boxes, net.Reshape(grid, [-1])), perm=[0, 2, 1])
    best, order = net.TopK(net.ReduceMax(scores, [1], keepdims=0), [5], outputs=2)
    return [net.GatherElements(boxes, net.Tile(net.Unsqueeze(order, [-1]), [1, 1, 4]), axis=1), best, net.Mod(order, 3)]


def style_transfer(net, x):
    x = net.Conv(net.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"), noise(net.rng, 8, 3, 3, 3))
    x = net.Relu(net.InstanceNormalization(x, *noise(net.rng, 2, 8)))
    size = net.Cast(net.Shape(x, start=2), to=TensorProto.FLOAT)
    x = net.Resize(x, "", net.join([1.0, 1.0], net.Div(net.Floor(net.Mul(size, 2.0)), size)))
    return [net.Tanh(net.DepthToSpace(net.conv(x, 8, 12), blocksize=2, mode="CRD"))]


def from_tensorflow(net, x):
    """Channels-last between the convolutions, with shapes in int32."""
    y = net.Transpose(net.Clip(net.conv(x, 3, 8, stride=2), 0.0, 6.0), perm=[0, 2, 3, 1])
    batch = net.Squeeze(net.Slice(net.Cast(net.Shape(y), to=TensorProto.INT32), [0], [1], [0]), [0])
    sizes = net.Cast(net.join(net.Unsqueeze(batch, [0]), np.int32([1, 1, 8])), to=TensorProto.INT64)
    gate = net.HardSigmoid(net.MatMul(net.Reshape(net.ReduceMean(y, [1, 2], keepdims=0), sizes), noise(net.rng, 8, 8)))
    y = net.Mul(y, gate)
    return [y, net.ArgMax(net.Add(y, noise(net.rng, 8)), axis=-1, keepdims=0)]


def attention_block(net, x):
    tokens = net.Transpose(net.Reshape(net.conv(x, 3, 8, stride=2), [0, 8, -1]), perm=[0, 2, 1])
    qkv = net.MatMul(net.LayerNormalization(tokens, *noise(net.rng, 2, 8)), noise(net.rng, 8, 24) / 3)
    qkv = net.Transpose(net.Reshape(qkv, net.join(net.Shape(qkv, end=2), [3, 2, 4])), perm=[2, 0, 3, 1, 4])
    q, k, v = (net.Gather(qkv, i) for i in range(3))
    y = net.MatMul(net.Softmax(net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2]))), v)
    y = net.Add(tokens, net.Reshape(net.Transpose(y, perm=[0, 2, 1, 3]), net.Shape(tokens)))
    return [net.Mul(net.Mul(y, net.Add(net.Erf(net.Div(y, 2**0.5)), 1.0)), 0.5)]


@pytest.mark.parametrize(
    "network", [channel_shuffle, u_net, detector, style_transfer, from_tensorflow, attention_block]
)
def test_network(check, network):
    net = Net()
    outputs = network(net, "x")
    for declared, shape in [
        ((1, 3, 8, 8), (1, 3, 8, 8)),
        (("batch", 3, "height", "width"), (2, 3, 9, 14)),
        ((-1, None, -1, None), (1, 3, 12, 7)),
    ]:
        model = make_model(net.nodes, [declare("x", declared)], outputs)
        check(model, {"x": noise(net.rng, *shape)}, tolerance=MODEL_TOLERANCE / 10)


def described(values):
    return [(value.name, value.dtype.name, value.shape) for value in values]


def test_shows_the_inputs_and_outputs_that_callers_deal_with(load):
    inputs = [declare("in/put:0", ["batch", -1, None, 3]), declare("w", [3]), declare("unused", [], np.int32)]
    outputs = [declare("y", ["batch", "rows", 5, "channels"]), declare("n", [7, 7], np.int64)]
    nodes = [node("Add", ["in/put:0", "w"], ["y"]), node("Shape", ["y"], ["n"])]
    model = load(make_model(nodes, inputs, outputs, {"w": floats(1, 2, 3)}))
    assert model.format == "onnx"
    assert described(model.inputs) == [("in/put:0", "float32", ("batch", -1, -1, 3)), ("unused", "int32", ())]
    assert described(model.outputs) == [("y", "float32", ("batch", "rows", 5, 3)), ("n", "int64", (4,))]


def test_a_fixed_dimension_cannot_be_changed(load):
    model = load(make_model([node("Relu", ["x"], ["y"])], [declare("x", [1, 2])]))
    with pytest.raises(halfpixel.InvalidError, match=r'"x".*\[1, 2\]'):
        model.run({"x": np.zeros((2, 2), np.float32)})


def test_outputs_may_be_inputs_constants_or_one_another(check):
    nodes = [node("Neg", ["x"], ["y"]), node("Identity", ["y"], ["z"]), node("Constant", [], ["c"], value_ints=[4, 2])]
    outputs = ["z", declare("x", [2]), declare("w", [1]), "c", "y"]
    check(make_model(nodes, [declare("x", [2])], outputs, {"w": floats(7)}), {"x": floats(1, -2)})


def test_nodes_may_come_in_any_order(check):
    net = Net()
    outputs = u_net(net, "x")
    nodes = [net.nodes[i] for i in net.rng.permutation(len(net.nodes))]
    check(make_model(nodes, [declare("x", [1, 3, 7, 6])], outputs), {"x": noise(net.rng, 1, 3, 7, 6)})


def test_a_very_long_chain_listed_backwards(load):
    count = 50_000
    nodes = [node("Identity", [str(i)], [str(i + 1)]) for i in reversed(range(count))]
    model = load(make_model(nodes, [declare("0", [1])], [str(count)]))
    assert model.run({"0": floats(3)})[str(count)].tolist() == [3]


def test_outputs_that_nothing_reads_need_no_support(check):
    nodes = [node("MaxPool", ["x"], ["p", "indices"], kernel_shape=[2]), node("Dropout", ["p", "", ""], ["y", ""])]
    check(make_model(nodes, [declare("x", [1, 1, 3])]), {"x": floats(1, 3, 2).reshape(1, 1, 3)})


def test_sizes_that_depend_on_the_data(load, backend):
    net = Net()
    kept = net.Slice("x", [0], net.Add(net.ArgMax("x"), [1]))
    model = load(make_model(net.nodes, [declare("x", [4])], [kept]), backend=backend)
    assert model.run({"x": floats(1, 5, 2, 3)})[kept].tolist() == [1, 5]
    assert model.run({"x": floats(1, 2, 7, 3)})[kept].tolist() == [1, 2, 7]


def test_float16_is_computed_in_float32(check):
    rng = np.random.default_rng(0)
    nodes = [node("Conv", ["x", "w"], ["c"]), node("Sigmoid", ["c"], ["y"]), node("Cast", ["y"], ["z"], to=1)]
    outputs = [declare("y", None, np.float16), declare("z", None)]
    weights = noise(rng, 4, 3, 3, 3).astype(np.float16)
    model = make_model(nodes, [declare("x", [1, 3, 5, 5], np.float16)], outputs, {"w": weights})
    check(model, {"x": noise(rng, 1, 3, 5, 5).astype(np.float16)}, tolerance=MODEL_TOLERANCE)


def test_the_default_domain_may_be_spelled_out(load):
    model = make_model([node("Neg", ["x"], ["y"], domain="ai.onnx")], [declare("x", [1])])
    model.ClearField("opset_import")
    model.opset_import.extend([helper.make_opsetid("ai.onnx", 13), helper.make_opsetid("ai.onnx.ml", 2)])
    assert load(model).run({"x": floats(2)})["y"].tolist() == [-2]
