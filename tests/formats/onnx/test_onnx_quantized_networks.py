"""Small networks, put through ONNX Runtime's quantiser in each of its forms."""

import logging

import numpy as np
import onnx
import pytest
from onnx_models import Net, declare, ints, make_model, noise, run_in_onnx_runtime
from onnx_quantized import operators
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

SHAPE = (2, 3, 16, 16)


def dense(net, x, inputs, outputs):
    return net.Gemm(x, noise(net.rng, outputs, inputs) / inputs**0.5, noise(net.rng, outputs), transB=1)


def classifier(net):
    """Its one float step is the mean."""
    x = net.MaxPool(net.Relu(net.conv("x", 3, 8)), kernel_shape=[2, 2], strides=[2, 2])
    wide = net.Clip(net.conv(net.Clip(net.conv(x, 8, 16, 1), 0.0, 6.0), 16, 16, group=16), 0.0, 6.0)
    x = net.Add(x, net.conv(wide, 16, 8, 1))
    x = net.Mul(x, net.Sigmoid(net.conv(net.GlobalAveragePool(x), 8, 8, 1)))
    return dense(net, net.Reshape(x, ints(2, -1)), 8 * 8 * 8, 40)


def detector(net):
    fine = net.LeakyRelu(net.conv(net.Pad("x", ints(0, 0, 0, 0, 0, 0, 2, 2)), 3, 8), alpha=0.1)
    coarse = net.conv(fine, 8, 8, stride=2)
    coarse = net.Mul(coarse, net.Sigmoid(coarse))
    left, right = net.Split(net.Resize(coarse, "", [1.0, 1, 2, 2]), ints(4, 4), axis=1, outputs=2)
    x = net.conv(net.Concat(fine, net.Add(left, right), axis=1), 12, 6, 1)
    return net.Reshape(net.Transpose(x, perm=[0, 2, 3, 1]), ints(2, -1, 3))


def attention(net):
    x = net.Reshape("x", ints(2, 24, 32))
    query, key, value = (net.Add(net.MatMul(x, noise(net.rng, 32, 16) / 8), noise(net.rng, 16) / 4) for _ in range(3))
    scores = net.Softmax(net.Mul(net.MatMul(query, net.Transpose(key, perm=[0, 2, 1])), 0.25), axis=-1)
    return net.MatMul(scores, value)


# With the most conversions that each may keep: at its two ends, and around its one float step.
NETWORKS = {classifier: 4, detector: 2, attention: 4}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([{"x": noise(np.random.default_rng(seed), *SHAPE)} for seed in range(4)])

    def get_next(self):
        return next(self.feeds, None)


def float_model(network):
    net = Net()
    output = network(net)
    constants = {n.output[0]: n.attribute[0].t for n in net.nodes if n.op_type == "Constant"}
    for name, tensor in constants.items():
        tensor.name = name
    nodes = [n for n in net.nodes if n.op_type != "Constant"]
    for n in nodes:
        n.name = n.output[0] + "/node"
    return onnx.shape_inference.infer_shapes(make_model(nodes, [declare("x", SHAPE)], [output], constants))


@pytest.fixture
def quantized(tmp_path, caplog):
    """Weights have 7 bits, since with 8 ONNX Runtime's integer products saturate on chips without VNNI."""
    caplog.set_level(logging.ERROR)

    def quantize(function, network, *arguments, **options):
        onnx.save(float_model(network), tmp_path / "float.onnx")
        function(tmp_path / "float.onnx", tmp_path / "quantized.onnx", *arguments, reduce_range=True, **options)
        return onnx.load(tmp_path / "quantized.onnx")

    return quantize


def assert_close(load, model, worst=0.03, mean=0.001):
    """A tie that goes the other way moves one value by a step, and the layers after it spread that. So, as shares of
    the output's range, no result is off by more than `worst`, nor the average by more than `mean`. Quantising these
    networks at all moves the average by about 0.003 to 0.01."""
    feed = {"x": noise(np.random.default_rng(9), *SHAPE)}
    (expected,) = run_in_onnx_runtime(model, feed).values()
    for backend in ("reference", "cpu"):
        (actual,) = load(model, backend=backend).run(feed).values()
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        errors = abs(actual - expected) / np.ptp(expected)
        assert errors.max() <= worst, backend
        assert errors.mean() <= mean, backend


@pytest.mark.parametrize("per_channel", [False, True], ids=["per tensor", "per channel"])
@pytest.mark.parametrize(
    ("activations", "weights"),
    [(QuantType.QInt8, QuantType.QInt8), (QuantType.QUInt8, QuantType.QInt8), (QuantType.QUInt8, QuantType.QUInt8)],
    ids=str,
)
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator], ids=str)
@pytest.mark.parametrize("network", NETWORKS)
def test_static(quantized, load, tmp_path, network, form, activations, weights, per_channel):
    options = {"quant_format": form, "activation_type": activations, "weight_type": weights, "per_channel": per_channel}
    model = quantized(quantization.quantize_static, network, Calibration(), **options)
    assert_close(load, model)
    names = operators(tmp_path, model)
    assert names.count("Quantize") + names.count("Dequantize") <= NETWORKS[network], names
    assert "Cast" not in names


@pytest.mark.parametrize(
    "options",
    [
        {"extra_options": {"AddQDQPairToWeight": True}},
        {"extra_options": {"DedicatedQDQPair": True}},
        {"extra_options": {"ActivationSymmetric": True}},
        {"extra_options": {"QuantizeBias": False}},
        {"extra_options": {"UseQDQContribOps": True}},
        {"extra_options": {"UseQDQContribOps": True}, "activation_type": QuantType.QUInt16},
        {"extra_options": {"UseQDQContribOps": True}, "activation_type": QuantType.QInt16},
        {"op_types_to_quantize": ["Conv", "MatMul", "Gemm"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("network", NETWORKS)
def test_other_qdq_settings(quantized, load, network, options):
    assert_close(load, quantized(quantization.quantize_static, network, Calibration(), per_channel=True, **options))


@pytest.mark.parametrize("per_channel", [False, True], ids=["per tensor", "per channel"])
@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8], ids=str)
@pytest.mark.parametrize("network", NETWORKS)
def test_dynamic(quantized, load, tmp_path, network, weights, per_channel):
    model = quantized(quantization.quantize_dynamic, network, weight_type=weights, per_channel=per_channel)
    assert_close(load, model)
    products = sum(n.op_type in ("ConvInteger", "MatMulInteger") for n in model.graph.node)
    assert operators(tmp_path, model).count("Cast") == products > 0
