"""Seeded random networks against LiteRT. They meet the passes and the fusions in orders that no table lists."""

import numpy as np
import pytest

import halfpixel
from support import assert_outputs_match
from support.tflite import TfliteModel, options, run_litert

# Between that of one operator and that of a whole model: these have a dozen layers.
TOLERANCE = 1e-4


class Network:
    """Grows a model a layer at a time. Each layer takes an image and its channel count, and gives the same pair."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.model = TfliteModel()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def weights(self, *shape, scale=1.0):
        return self.model.constant(np.asarray(self.rng.standard_normal(shape) * scale, np.float32))

    def activation(self, kind, **fields):
        return options(kind, fusedActivationFunction=self.pick(0, 0, 0, 1, 3), **fields)

    def window(self, kind, **fields):
        return self.activation(kind, strideH=self.pick(1, 1, 1, 2), strideW=self.pick(1, 1, 1, 2), **fields)

    def conv(self, x, channels, outputs=None, settings=None):
        outputs, side = outputs or self.pick(1, 3, 8, 17, 32), self.pick(1, 1, 2, 3)
        kernels = self.weights(outputs, side, side, channels, scale=1 / (side * channels**0.5))
        return self.model.add(
            "CONV_2D", [x, kernels, self.weights(outputs)], settings or self.window("Conv2D")
        ), outputs

    def depthwise(self, x, channels):
        side = self.pick(1, 3, 3, 5)
        operands = [x, self.weights(1, side, side, channels, scale=1 / side), self.weights(channels)]
        return self.model.add("DEPTHWISE_CONV_2D", operands, self.window("DepthwiseConv2D")), channels

    def pool(self, x, channels):
        settings = self.window("Pool2D", filterHeight=self.pick(2, 3), filterWidth=self.pick(2, 3))
        return self.model.add(self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [x], settings), channels

    def pad(self, x, channels):
        amounts = [[0, 0], *self.rng.integers(3, size=(2, 2)), [0, 0]]
        if self.pick(False, True):
            amounts = [[0, 0], [0, 0], [0, 0], [self.pick(0, 2), 5]]
        return self.model.add("PAD", [x, self.model.constant(amounts)]), channels + sum(amounts[3])

    def unary(self, x, channels):
        return self.model.add(self.pick("RELU", "RELU6", "HARD_SWISH", "LOGISTIC", "TANH", "NEG"), [x]), channels

    def prelu(self, x, channels):
        return self.model.add("PRELU", [x, self.weights(1, 1, channels)]), channels

    def binary(self, a, b):
        kind = self.pick("Add", "Add", "Mul", "Sub")
        return self.model.add(kind.upper(), self.pick([a, b], [b, a]), self.activation(kind))

    def with_constant(self, x, channels):
        return self.binary(x, self.weights(*self.pick((), (channels,), (1, 1, 1, channels)))), channels

    def residual(self, x, channels):
        branch, _ = self.conv(x, channels, channels, self.activation("Conv2D", strideH=1, strideW=1))
        return self.binary(x, branch), channels

    def gate(self, x, channels):
        mean = self.model.add("MEAN", [x, self.model.constant([1, 2])], options("Reducer", keepDims=True))
        return self.model.add("MUL", [x, self.model.add("LOGISTIC", [self.pick(x, mean)])]), channels

    def concat(self, x, channels):
        branch, added = self.conv(x, channels, None, self.activation("Conv2D", strideH=1, strideW=1))
        return self.model.add("CONCATENATION", [branch, x], options("Concatenation", axis=3)), channels + added

    def resize(self, x, channels):
        operator, kind = self.pick(
            ("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
        )
        size = self.model.constant(self.rng.integers(4, 20, 2).tolist())
        return self.model.add(operator, [x, size], options(kind, halfPixelCenters=self.pick(False, True))), channels

    def channels_first(self, x, channels):
        """As in a model converted from PyTorch."""
        moved = self.model.add("TRANSPOSE", [x, self.model.constant([0, 3, 1, 2])])
        moved, _ = self.unary(self.binary(moved, self.weights(channels, 1, 1)), channels)
        return self.model.add("TRANSPOSE", [moved, self.model.constant([0, 2, 3, 1])]), channels

    def save(self, folder):
        x, channels = self.model.input("x", [1, 19, 22, 3]), 3
        layers = [self.conv, self.conv, self.depthwise, self.pool, self.pad, self.unary, self.prelu, self.with_constant]
        layers += [self.residual, self.gate, self.concat, self.resize, self.channels_first]
        outputs = []
        for _ in range(12):
            if self.rng.random() < 0.1:  # A value that is also an output must outlive any fusion.
                outputs.append(x)
            x, channels = self.pick(*layers)(x, channels)
        return self.model.save(folder, [*outputs, x])


@pytest.mark.parametrize("seed", range(60))
def test_random_network(seed, backend, tmp_path):
    network = Network(seed)
    path = network.save(tmp_path)
    model = halfpixel.load(path, backend=backend, threads=1 + seed % 2)
    for shape in [(1, 19, 22, 3), (2, 9, 6, 3)]:
        inputs = {"x": network.rng.standard_normal(shape, np.float32)}
        assert_outputs_match(model.run(inputs), run_litert(path, inputs), TOLERANCE)
