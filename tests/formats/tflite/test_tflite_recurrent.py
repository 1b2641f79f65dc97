"""LSTM, RNN and SVDF in floats, with int8 weights and in integers, each as a stream beside LiteRT."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import halfpixel
from support import OPERATOR_TOLERANCE, assert_outputs_match
from support.cases import find_cases
from support.extremes import assert_survives_extremes
from support.tflite import ABSENT, TfliteModel, options, run_litert

Function = schema.ActivationFunctionType
FORMS = ["float", "symmetric", "asymmetric"]
# Where values are rounded to 8 bits on the way, their last bit can move one a step, which is 1/127 of the largest.
FLIPPED_STEP = 5e-3


class Layer(TfliteModel):
    """A model of one layer, whose form is one of FORMS or "int8"."""

    def __init__(self, form, seed):
        super().__init__()
        self.form, self.rng = form, np.random.default_rng(seed)
        self.is_integer = form == "int8"

    def flag(self):
        return bool(self.rng.integers(2))

    def size(self):
        return int(self.rng.choice([1, 3, 8, 16, 21, 40, 70]))

    def zero_point(self):
        return int(self.rng.integers(-20, 20))

    def floats(self, *shape):
        return self.constant(self.rng.uniform(-1, 1, shape).astype(np.float32))

    def integers(self, dtype, most, scale, *shape):
        values = self.rng.integers(-most, most + 1, shape).astype(dtype)
        return self.quantize(self.constant(values), scale * self.rng.uniform(0.7, 1.4), 0)

    def weights(self, *shape):
        reach = 1.5 / np.sqrt(shape[-1])
        if self.form == "float":
            return self.constant(self.rng.uniform(-reach, reach, shape).astype(np.float32))
        return self.integers(np.int8, 127, reach / 127, *shape)

    def bias(self, size):
        return self.integers(np.int32, 3000, 1e-4, size) if self.is_integer else self.floats(size)

    def factors(self, size, otherwise):
        return self.integers(np.int16, 32767, 2**-15, size) if self.is_integer else otherwise(size)

    def values(self, shape, scale, zero_point, dtype=np.int8):
        if self.is_integer:
            return self.quantize(self.tensor(dtype, shape), scale, zero_point)
        return self.tensor(shape=shape)

    def x(self, *shape):
        self.graph.inputs.append(index := self.values(shape, 0.02, self.zero_point()))
        return index

    def state(self, *arguments):
        self.graph.tensors[index := self.values(*arguments)].isVariable = True
        return index

    def settings(self, kind, **fields):
        return options(kind, asymmetricQuantizeInputs=self.form == "asymmetric", **fields)

    def feed(self):
        inputs = [self.graph.tensors[index] for index in self.graph.inputs]
        if self.is_integer:
            return {x.name: self.rng.integers(-128, 128, x.shape, np.int8) for x in inputs}
        return {x.name: self.rng.uniform(-1, 2, x.shape).astype(np.float32) for x in inputs}


class Lstm:
    """The operands of one direction, with variations at random."""

    def __init__(self, m, batch, depth, like=None):
        self.m, self.cells, self.coupled, self.projects = m, m.size(), m.flag(), m.flag()
        self.width = int(m.rng.integers(1, self.cells + 1)) if self.projects else self.cells
        if like:
            self.cells, self.projects, self.width = like.cells, like.projects, like.width
        # With both, LiteRT's integer kernel lets one sequence's peepholes run into the next's.
        peepholes = m.flag() and not (m.is_integer and self.projects and batch > 1)
        self.weights = self.gates(m.weights, depth) + self.gates(m.weights, self.width)
        self.weights += self.gates(lambda size: m.factors(size, m.weights))[:3] if peepholes else [ABSENT] * 3
        self.weights += self.gates(m.bias)
        projection = [m.weights(self.width, self.cells), m.bias(self.width) if m.flag() else ABSENT]
        self.weights += projection if self.projects else [ABSENT] * 2
        self.scale = (1 / 120, m.zero_point())
        memory_scale = 2.0 ** -int(m.rng.integers(9, 16))
        self.states = [m.state((batch, self.width), *self.scale)]
        self.states += [m.state((batch, self.cells), memory_scale, 0, np.int16)]

    def gates(self, make, *depth):
        return [ABSENT if self.coupled and gate == 0 else make(self.cells, *depth) for gate in range(4)]


def limits(m):
    function = Function.TANH if m.is_integer else m.rng.choice([Function.TANH, Function.TANH, Function.RELU6])
    return {"fusedActivationFunction": function, "cellClip": 0.9 * m.flag(), "projClip": 0.4 * m.flag()}


def sequences(m):
    """The first two axes of an input, and the option that says which is which."""
    batch, time_major = int(m.rng.choice([1, 1, 2, 7])), m.flag()
    return batch, (5, batch) if time_major else (batch, 5), {"timeMajor": time_major}


def lstm(m, operator="UNIDIRECTIONAL_SEQUENCE_LSTM"):
    batch, leading, order = sequences(m)
    if operator == "LSTM":
        leading, order = (batch,), {}
    x = m.x(*leading, depth := m.size())
    cells = Lstm(m, batch, depth)
    normalizes = m.flag() and cells.cells > 3
    norms = cells.gates(lambda size: m.factors(size, m.floats)) if normalizes else [ABSENT] * 4
    y = m.values((), *cells.scale)
    settings = m.settings("LSTM" if operator == "LSTM" else "UnidirectionalSequenceLSTM", **limits(m), **order)
    m.operator(operator, [x, *cells.weights, *cells.states, *norms], [y], settings)
    if m.is_integer:
        shown = (1 / 110, m.zero_point()) if cells.projects else cells.scale
        sums = [m.values([0], m.rng.uniform(1e-4, 4e-4), 0, np.int16) for _ in range(4)]
        m.graph.operators[-1].intermediates = [*sums, m.values([0], *shown)]
    return [y]


def one_step_lstm(m):
    return lstm(m, "LSTM")


def two_way_lstm(m):
    batch, leading, order = sequences(m)
    x = m.x(*leading, depth := m.size())
    passes = [forward := Lstm(m, batch, depth), Lstm(m, batch, depth, like=forward)]
    other = m.x(*leading, depth) if m.flag() else ABSENT
    is_weighted = other != ABSENT and m.flag() and passes[0].coupled == passes[1].coupled
    operands = [x, *passes[0].weights, *passes[1].weights, *passes[0].states, *passes[1].states, other]
    for cells in passes:
        operands += cells.gates(m.weights, depth) if is_weighted else [ABSENT] * 4
    # LiteRT would look for the later sequences' states in the wrong place.
    can_merge = batch == 1 or order["timeMajor"]
    outputs = [m.tensor() for _ in range(1 if can_merge and m.flag() else 2)]
    settings = m.settings("BidirectionalSequenceLSTM", mergeOutputs=len(outputs) == 1, **limits(m), **order)
    m.operator("BIDIRECTIONAL_SEQUENCE_LSTM", operands, outputs, settings)
    return outputs


def plain_operands(m, batch, depth, cells):
    return [m.weights(cells, depth), m.weights(cells, cells), m.bias(cells), m.state((batch, cells), 1, 0)]


def any_function(m):
    return {"fusedActivationFunction": m.rng.choice([Function.TANH, Function.RELU, Function.NONE])}


def rnn(m):
    batch, leading, order = sequences(m)
    operands = [m.x(*leading, depth := m.size()), *plain_operands(m, batch, depth, m.size())]
    return [m.add("UNIDIRECTIONAL_SEQUENCE_RNN", operands, m.settings("SequenceRNN", **any_function(m), **order))]


def one_step_rnn(m):
    operands = [m.x(3, depth := m.size()), *plain_operands(m, 3, depth, m.size())]
    return [m.add("RNN", operands, m.settings("RNN", **any_function(m)))]


def two_way_rnn(m):
    """It avoids the two cases in which LiteRT goes wrong, which docs/tflite.md lists."""
    batch, time_major = m.size(), m.form == "float" and m.flag()
    leading, order = (5, batch) if time_major else (batch, 5), {"timeMajor": time_major}
    depth, cells = m.size(), m.size()
    operands = [m.x(*leading, depth), *plain_operands(m, batch, depth, cells), *plain_operands(m, batch, depth, cells)]
    if m.flag():
        operands += [m.x(*leading, depth), m.weights(cells, depth), m.weights(cells, depth)]
    else:
        operands += [m.x(*leading, depth) if time_major else ABSENT, ABSENT, ABSENT]
    outputs = [m.tensor() for _ in range(1 + m.flag())]
    settings = m.settings("BidirectionalSequenceRNN", mergeOutputs=len(outputs) == 1, **any_function(m), **order)
    m.operator("BIDIRECTIONAL_SEQUENCE_RNN", operands, outputs, settings)
    return outputs


def svdf(m, has_int8_state=False):
    batch, rank, memory = (int(size) for size in m.rng.integers(1, [3, 4, 10]))
    depth, units = m.size(), m.size()
    filters = units * rank
    time = m.integers(np.int16, 20000, 2e-5, filters, memory) if m.is_integer else m.weights(filters, memory)
    state = (1e-3, 0, np.int16)
    if has_int8_state:
        time, state = m.weights(filters, memory), (0.05, m.zero_point())
    operands = [
        m.x(batch, depth),
        m.weights(filters, depth),
        time,
        m.bias(units) if has_int8_state or m.flag() else ABSENT,
    ]
    operands += [m.state((batch, filters * memory), *state)]
    function = {"fusedActivationFunction": Function.RELU} if m.is_integer else any_function(m)
    m.operator("SVDF", operands, [y := m.values((), 0.05, m.zero_point())], m.settings("SVDF", rank=rank, **function))
    return [y]


def litert_stream(path, feeds):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for feed in feeds:
        for detail in interpreter.get_input_details():
            interpreter.set_tensor(detail["index"], feed[detail["name"]])
        interpreter.invoke()
        yield {detail["name"]: interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()}


LAYERS = [lstm, one_step_lstm, two_way_lstm, rnn, one_step_rnn, two_way_rnn, svdf]


@pytest.mark.parametrize(
    ("build", "form"), [*itertools.product(LAYERS, FORMS), (lstm, "int8"), (one_step_lstm, "int8"), (svdf, "int8")]
)
def test_streams(tmp_path, backend, build, form):
    for seed in range(40 if form == "int8" else 12):
        m = Layer(form, seed)
        path = m.save(tmp_path, build(m))
        model = halfpixel.load(path.read_bytes(), backend=backend, threads=1)
        feeds = [m.feed() for _ in range(12 if build is svdf else 3)]
        for feed, expected in zip(feeds, litert_stream(path, feeds), strict=True):
            assert_outputs_match(model.run(feed), expected, OPERATOR_TOLERANCE if form == "float" else FLIPPED_STEP)


@pytest.mark.parametrize("seed", range(10))
def test_svdf_with_an_int8_state_is_tflite_micro_s(backend, seed):
    runtime = pytest.importorskip("tflite_micro", reason="needs tflite-micro, built only for x86-64").runtime
    m = Layer("int8", seed)
    [y] = svdf(m, has_int8_state=True)
    x, weights = (m.graph.tensors[index] for index in m.graph.operators[0].inputs[:2])
    m.graph.tensors[y].shape = [x.shape[0], weights.shape[0] // m.graph.operators[0].builtinOptions.rank]
    # TFLite Micro needs a bias, whose scale is the product of the state's and the time weights'.
    time, bias, state = (m.graph.tensors[index].quantization for index in m.graph.operators[0].inputs[2:])
    bias.scale = [time.scale[0] * state.scale[0]]
    content = m.to_bytes([y])
    theirs, model = runtime.Interpreter.from_bytes(content), halfpixel.load(content, backend=backend)
    for _ in range(12):
        feed = m.feed()
        theirs.set_input(feed[x.name], 0)
        theirs.invoke()
        assert_outputs_match(model.run(feed), {m.graph.tensors[y].name: theirs.get_output(0)})


@pytest.mark.parametrize(("build", "form"), [*itertools.product(LAYERS, FORMS[::2]), (lstm, "int8"), (svdf, "int8")])
def test_extremes(backend, build, form):
    m = Layer(form, 1)
    model = halfpixel.load(m.to_bytes(build(m)), backend=backend, threads=1)

    class Forgetful:
        def run(self, feed):
            model.reset()
            return model.run(feed)

    assert_survives_extremes(Forgetful(), m.feed())


@pytest.mark.parametrize("form", FORMS[:2])
def test_diagonal_weights(tmp_path, backend, form):
    m = Layer(form, 0)
    operands = [m.x(2, 4, 3), *(m.weights(5, 3) for _ in range(4)), *(m.floats(5) for _ in range(4)), *[ABSENT] * 3]
    operands += [*(m.bias(5) for _ in range(4)), ABSENT, ABSENT, m.state((2, 5), 1, 0), m.state((2, 5), 1, 0)]
    settings = m.settings(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=Function.TANH, diagonalRecurrentTensors=True
    )
    path = m.save(tmp_path, [m.add("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, settings)])
    feed = m.feed()
    assert_outputs_match(halfpixel.load(path, backend=backend).run(feed), run_litert(path, feed))


def test_quantizing_to_int32(tmp_path, backend):
    m = TfliteModel()
    x = m.quantize(m.input("x", [65536], np.int16), 2**-16, -32768)
    path = m.save(tmp_path, [m.quantize(m.add("QUANTIZE", [x], dtype=np.int32), 3e-7, 5)])
    feed = {"x": np.arange(-32768, 32768, dtype=np.int16)}
    assert_outputs_match(halfpixel.load(path, backend=backend).run(feed), run_litert(path, feed))


def test_integer_lstm_without_its_scales_is_refused():
    m = Layer("int8", 0)
    outputs = lstm(m)
    m.graph.operators[0].intermediates = []
    with pytest.raises(halfpixel.Error, match=r"UNIDIRECTIONAL_SEQUENCE_LSTM.*5 intermediate tensors"):
        halfpixel.load(m.to_bytes(outputs))


@pytest.mark.parametrize("case", find_cases("faults/recurrent"), ids=lambda case: case.name)
def test_shared_cases(case, backend):
    outputs = halfpixel.load(case.model, backend=backend).run(case.inputs())
    assert_outputs_match(outputs, case.outputs(), case.facts.get("tolerance", OPERATOR_TOLERANCE))
