"""Small ONNX models, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

node = helper.make_node


def noise(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def declare(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make_model(nodes, inputs, outputs=("y",), constants=None, opset=19, **graph_fields):
    """`inputs` are declarations. An output that is only a name has no declared type."""
    outputs = [helper.make_empty_tensor_value_info(o) if isinstance(o, str) else o for o in outputs]
    initializers = [
        value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value), name)
        for name, value in (constants or {}).items()
    ]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers, **graph_fields)
    opsets = [helper.make_opsetid("", opset)] + [helper.make_opsetid(d, 1) for d in {n.domain for n in nodes} - {""}]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def one_node(op, *operands, opset=19, fed=1, open_dims=False, outputs=1, **attributes):
    """A model and its inputs: the first `fed` operands. The others are constants, and None is left out."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    feed = {name: np.asarray(x) for name, x in zip(names[:fed], operands, strict=False) if name}
    constants = {name: x for name, x in zip(names[fed:], operands[fed:], strict=True) if name}
    inputs = [
        declare(name, [None] * x.ndim if open_dims and x.ndim > 1 else x.shape, x.dtype) for name, x in feed.items()
    ]
    results = ["y", *(f"y{i}" for i in range(1, outputs))]
    return make_model([node(op, names, results, **attributes)], inputs, results, constants, opset), feed


def run_in_onnx_runtime(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


class Net:
    """Lets a test write a graph as expressions: net.Relu(x) adds a node and gives its output's name."""

    def __init__(self, seed=0):
        self.nodes = []
        self.rng = np.random.default_rng(seed)

    def __getattr__(self, op):
        def add(*operands, outputs=1, **attributes):
            inputs = [x if isinstance(x, str) else self.Constant(value=self.tensor(x)) for x in operands]
            names = [f"/{op}_{len(self.nodes)}:{i}" for i in range(outputs)]
            self.nodes.append(node(op, inputs, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    @staticmethod
    def tensor(value):
        array = np.asarray(value)
        return numpy_helper.from_array(array.astype(np.float32) if array.dtype == np.float64 else array)

    def conv(self, x, channels, outputs, kernel=3, stride=1, group=1):
        weights = noise(self.rng, outputs, channels // group, kernel, kernel) / kernel
        options = {"strides": [stride] * 2, "pads": [kernel // 2] * 4, "group": group}
        return self.Conv(x, weights, noise(self.rng, outputs), **options)

    def dim(self, x, axis):
        return self.Unsqueeze(self.Gather(self.Shape(x), axis), [0])

    def join(self, *lists):
        return self.Concat(*lists, axis=0)
