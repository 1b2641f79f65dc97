"""Seeded random graphs against ONNX Runtime. They put the passes' folds and cancelled transposes in many orders."""

import numpy as np
import pytest
from onnx_models import Net, declare, floats, make_model, noise, pick, run_in_onnx_runtime

# Each step takes a graph under construction, the name of a value with four axes, and that value's shape.


def conv(net, x, shape):
    rng, channels = net.rng, shape[1]
    group = pick(rng, 1, 1, channels)
    outputs = group * pick(rng, 1, 1, 2) if group > 1 else pick(rng, channels, 1, 4, 12, 17)
    return net.conv(x, channels, outputs, pick(rng, 1, 3), pick(rng, 1, 1, 2), group)


def conv_transpose(net, x, shape):
    group = pick(net.rng, 1, shape[1])
    size = pick(net.rng, 2, 3)
    return net.ConvTranspose(x, noise(net.rng, shape[1], 2, size, size), strides=[2, 2], group=group)


def pool(net, x, shape):
    op = pick(net.rng, net.MaxPool, net.AveragePool)
    return op(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[pick(net.rng, 1, 2)] * 2)


def activation(net, x, shape):
    return pick(
        net.rng,
        lambda: pick(net.rng, net.Relu, net.Sigmoid, net.Tanh, net.HardSwish, net.LeakyRelu, net.Mish, net.Neg)(x),
        lambda: net.Clip(x, -1.0, 6.0),
        lambda: net.Mul(x, pick(net.rng, net.Sigmoid, net.HardSigmoid)(x)),
        lambda: net.Div(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, pick(net.rng, 6.0, 5.0))), 6.0),
        lambda: net.PRelu(x, noise(net.rng, shape[1], 1, 1)),
    )()


def broadcast_constant(net, x, shape):
    sizes = [pick(net.rng, 1, 1, size) for size in shape][pick(net.rng, 0, 1, 1, 3, 4) :]
    constant = np.abs(noise(net.rng, *sizes)) + 1
    op = pick(net.rng, net.Add, net.Mul, net.Sub, net.Max)
    return pick(net.rng, lambda: op(x, constant), lambda: op(constant, x), lambda: net.Div(x, constant))()


def batch_norm(net, x, shape):
    return net.BatchNormalization(x, *np.abs(noise(net.rng, 4, shape[1])) + 0.5)


def branch(net, x, shape):
    other = pick(net.rng, lambda: net.conv(x, shape[1], shape[1]), lambda: activation(net, x, shape))()
    join = pick(net.rng, net.Add, net.Add, net.Mul, net.Sub, lambda *xs: net.Concat(*xs, axis=net.rng.integers(-4, 4)))
    return join(*pick(net.rng, (x, other), (other, x)))


def gate(net, x, shape):
    axes = net.rng.permutation(4)[: pick(net.rng, 1, 2)]
    summary = pick(net.rng, net.ReduceMean, net.ReduceMax)(x, axes, keepdims=0)
    return net.Mul(x, net.Sigmoid(pick(net.rng, net.Unsqueeze(summary, axes), net.GlobalAveragePool(x))))


def pad(net, x, shape):
    pads = net.rng.integers(0, 3, 8) * np.tile([0, pick(net.rng, 0, 0, 1), 1, 1], 2)
    return net.Pad(x, pads, pick(net.rng, 0.0, 0.0, -1.5), mode=pick(net.rng, "constant", "constant", "edge"))


def resize(net, x, shape):
    return net.Resize(x, "", floats(1, 1, 2, pick(net.rng, 1, 2)), mode=pick(net.rng, "nearest", "linear"))


def select(net, x, shape):
    axis = int(net.rng.integers(4))
    return pick(
        net.rng,
        lambda: net.Slice(x, [shape[axis] // 3], [99], [axis], [pick(net.rng, 1, 2)]),
        lambda: net.Slice(x, [-1], [-99], [axis - 4], [-1]),
        lambda: net.Split(x, [shape[axis] // 2, (shape[axis] + 1) // 2], axis=axis, outputs=2)[1],
        lambda: net.Gather(x, net.rng.integers(shape[axis], size=3), axis=axis),
        lambda: net.Softmax(net.Tanh(x), axis=axis),
    )()


def rearrange(net, x, shape):
    n, c, h, w = shape
    if c % 4 == 0 and pick(net.rng, True, False):
        return net.DepthToSpace(x, blocksize=2, mode=pick(net.rng, "DCR", "CRD"))
    half = 2 - c % 2
    split, order, merged = pick(
        net.rng,
        ([n, half, c // half, h, w], [0, 2, 1, 3, 4], shape),
        ([n, half, c // half, h, w], [0, 2, 3, 4, 1], [n, -1, h, w * half]),
        ([n, c, h * w], [0, 2, 1], [n, h, w, c]),
        ([n, c, h * w], [0, 1, 2], [n, c, w, h]),
        (shape, net.rng.permutation(4).tolist(), [0] * 4),
    )
    return net.Reshape(net.Transpose(net.Reshape(x, split), perm=order), merged)


def dense(net, x, shape):
    y = net.MatMul(net.Transpose(x, perm=[0, 2, 3, 1]), noise(net.rng, shape[1], 8))
    return net.Transpose(net.Add(y, noise(net.rng, 8)), perm=[0, 3, 1, 2])


STEPS = [conv, activation, broadcast_constant, branch] * 2
STEPS += [conv_transpose, pool, batch_norm, gate, pad, resize, select, rearrange, dense]


@pytest.mark.parametrize("seed", range(150))
def test_random_graph(check, seed):
    net = Net(seed)
    feed = {"x": noise(net.rng, pick(net.rng, 1, 1, 2), pick(net.rng, 1, 3, 8), *net.rng.integers(1, 9, 2))}
    inputs = [declare("x", pick(net.rng, feed["x"].shape, [None] * 4))]
    names, value = ["x"], feed["x"]
    while len(names) < 9 and value.size < 10_000 and np.abs(value).max() < 100:
        names.append(pick(net.rng, *STEPS)(net, names[-1], list(value.shape)))
        (value,) = run_in_onnx_runtime(make_model(net.nodes, inputs, names[-1:]), feed).values()
    outputs = sorted({names[-1], pick(net.rng, *names[1:])})
    check(make_model(net.nodes, inputs, outputs), feed, tolerance=1e-4)
