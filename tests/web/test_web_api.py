"""The package's calls and errors. Expected values come from NumPy."""

import re

import numpy as np
import pytest
from onnx import helper
from web_hosts import ScriptError, decode
from web_models import DEMO_MODEL, save, save_product, value

from support import assert_matches

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((48, 40), np.float32)
ROWS = RANDOM.standard_normal((5, 48), np.float32)
DTYPES = ["float32", "float16", "float64", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def test_model_describes_itself_runs_and_profiles(host, tmp_path):
    script = """
        const model = await halfpixel.load(await helpers.readBytes(path), { threads: 1 });
        const { data } = await helpers.readTensor(x);
        const pending = model.run({ x: data });
        data.fill(0);
        const { format, inputs, outputs, hasState } = model;
        return [{ format, inputs, outputs, hasState }, helpers.encode(await pending), await model.profile({ x: data })];
    """
    facts, outputs, (step,) = host.run(script, path=save_product(tmp_path, WEIGHTS), x=ROWS)
    plain = {"dtype": "float32", "scale": 0, "zeroPoint": 0}
    assert facts == {
        "format": "onnx",
        "inputs": [plain | {"name": "x", "shape": ["rows", 48]}],
        "outputs": [plain | {"name": "y", "shape": ["rows", 40]}],
        "hasState": False,
    }
    assert_matches(decode(outputs)["y"], ROWS @ WEIGHTS)
    assert (step["name"], step["shape"], step["multiplyAdds"]) == ("product", [5, 40], 5 * 48 * 40)
    assert step["kernel"] != "reference"


def test_runs_in_turn_and_at_once_each_get_their_own_input(node, tmp_path):
    script = """
        const model = await halfpixel.load(path);
        const run = async ([rows, fill]) => (await model.run({ x: new Float32Array(rows * 48).fill(fill) })).y;
        const answers = [await run(asked[0]), await run(asked[1]), ...(await Promise.all(asked.slice(2).map(run)))];
        return helpers.encode(answers);
    """
    asked = [(2, 1), (2, 2), (2, 3), (2, 4), (1, 5)]
    answers = decode(node.run(script, path=save_product(tmp_path, WEIGHTS), asked=asked))
    for (rows, fill), answer in zip(asked, answers.values(), strict=True):
        assert_matches(answer, np.full((rows, 48), fill, np.float32) @ WEIGHTS)


def test_every_type_passes_through(node, tmp_path):
    arrays = {dtype: RANDOM.integers(-100, 100, (2, 3)).astype(dtype) for dtype in DTYPES}
    arrays["bool"] = arrays["int8"] > 0
    nodes = [helper.make_node("Transpose", [name], [f"{name} out"]) for name in arrays]
    inputs = [value(name, [2, 3], name) for name in arrays]
    path = save(tmp_path, nodes, inputs, [value(f"{name} out", [3, 2], name) for name in arrays])
    script = "return helpers.encode(await (await halfpixel.load(path)).run(await helpers.readTensors(arrays)))"
    outputs = decode(node.run(script, path=path, arrays=arrays))
    for name, array in arrays.items():
        assert_matches(outputs[f"{name} out"], array.T, 0)


def test_external_data_is_found_by_its_name(node, tmp_path):
    path = save_product(tmp_path, WEIGHTS, save_as_external_data=True, location="weights.bin")
    script = """
        const files = { "weights.bin": new Blob([await helpers.readBytes(data)]) };
        const model = await halfpixel.load(path, { files });
        return helpers.encode(await model.run({ x: await helpers.readTensor(x) }));
    """
    assert_matches(decode(node.run(script, path=path, data=tmp_path / "weights.bin", x=ROWS))["y"], ROWS @ WEIGHTS)
    with pytest.raises(ScriptError, match=r"InvalidError: .*weights\.bin"):
        node.run("await halfpixel.load(path)", path=path)


def test_sessions_have_state_and_threads_of_their_own(host, tmp_path):
    path = save(tmp_path, [helper.make_node("RandomUniform", [], ["y"], shape=[4])], [], [value("y", [4])])
    script = """
        const model = await halfpixel.load(path, { seed: 7, threads: 2 });
        const draw = async (session) => [...(await session.run({})).y.data];
        const [first, second] = [await draw(model), await draw(model)];
        const [twin, other] = [await model.session(), await model.session({ seed: 8n })];
        await model.reset();
        const again = await draw(model);
        model.close();
        return [model.hasState, first, second, again, await draw(twin), await draw(other)];
    """
    has_state, first, second, again, twin, other = host.run(script, path=path)
    assert has_state
    assert first == again == twin
    assert second != first != other


def test_a_run_leaves_the_caller_free_and_closing_cancels_it(host, tmp_path):
    """The loop would take days."""
    inputs = [value("i", [], np.int64), value("go", [], bool), value("a", [1])]
    nodes = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Sin", ["a"], ["b"])]
    body = helper.make_graph(nodes, "body", inputs, [value("on", [], bool), value("b", [1])])
    loop = helper.make_node("Loop", ["trips", "", "x"], ["y"], body=body)
    path = save(tmp_path, [loop], [value("trips", [], np.int64), value("x", [1])], [value("y", [1])])
    script = """
        const model = await halfpixel.load(path, { threads: 1 });
        const inputs = { trips: BigInt64Array.of(1n << 40n), x: Float32Array.of(1) };
        const pending = model.run(inputs).catch(helpers.describe);
        await new Promise((resolve) => setTimeout(resolve, 200));
        model.close();
        return [await pending, await model.run(inputs).catch(helpers.describe)];
    """
    cancelled, afterwards = host.run(script, path=path)
    assert cancelled == "CancelledError: the model was closed"
    assert afterwards.startswith("InvalidError: it has been closed")


def test_images_become_tensors_classes_and_masks(node, tmp_path):
    """One model gives each channel's mean as a class's score, and the other each pixel's channels."""
    photo = RANDOM.integers(0, 256, (8, 8, 3), np.uint8) // np.array([4, 1, 2], np.uint8)
    image = [value("x", [1, 3, 8, 8])]
    mean = helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)
    means = save(tmp_path, [mean], image, [value("y", [1, 3])], name="means.onnx")
    same = save(tmp_path, [helper.make_node("Relu", ["x"], ["y"])], image, [value("y", [1, 3, 8, 8])])
    script = """
        const pixels = await helpers.readPixels(photo);
        const toml = (task) => `task = "${task}"
            labels = ["r", "g", "b"]
            input = { fit = "stretch", mean = 0, std = 255 }`;
        const classifier = await halfpixel.Classifier.create(means, { toml: toml("classify"), maxResults: 2 });
        const model = await halfpixel.load(same);
        const segmenter = await halfpixel.Segmenter.create(model, { toml: toml("segment") });
        const { mask, areas } = await segmenter.segment(pixels);
        const x = await model.toTensor(pixels, { mean: [1, 2, 3], std: 2, bgr: true });
        return [await classifier.classify(pixels), [...mask], areas, helpers.encode({ x })];
    """
    classes, mask, areas, tensors = node.run(script, photo=photo, means=means, same=same)
    assert [(one["index"], one["label"]) for one in classes] == [(1, "g"), (2, "b")]
    assert mask == photo.argmax(-1).ravel().tolist()
    assert areas[0] == {"index": 1, "label": "g", "share": mask.count(1) / 64}
    expected = ((photo[..., ::-1] - [1, 2, 3]) / 2).transpose(2, 0, 1)[None].astype(np.float32)
    assert_matches(decode(tensors)["x"], expected)


REFUSALS = {
    "model.run({})": r"InvalidError: .*x",
    "model.run({ x: row, z: row })": 'InvalidError: the model has no input "z"; its inputs are "x"',
    "model.run({ x: [1, 2] })": 'TypeError: input "x" must be a typed array',
    "model.run([row])": "TypeError: inputs must be an object",
    "model.run({ x: new Float64Array(48) })": "InvalidError: .*float64",
    "model.run({ x: new Float32Array(47) })": r'InvalidError: input "x" is \[rows, 48\], and 47 elements',
    "model.run({ x: { data: row, shape: [2, 48] } })": "InvalidError: .*bytes",
    "model.run({ x: { data: row, shape: [2, 24] } })": "InvalidError: .*24",
    "model.run({ x: { data: row, shape: [0.5, 96] } })": "InvalidError: a dimension .* is 0.5",
    "model.run({ x: { data: row, shape: [2 ** 30, 48] } })": "(Limit|Invalid)Error",
    "halfpixel.load(5)": "TypeError: a model's file must be",
    "halfpixel.load(path + '.absent')": r"InvalidError: .*\.absent: cannot be read",
    "halfpixel.load(new Uint8Array(0))": "InvalidError: .*empty",
    "halfpixel.load(new Blob(['<!doctype html>']))": "InvalidError: .*it is a web page",
    "halfpixel.load((await helpers.readBytes(path)).subarray(0, 99))": "InvalidError",
    "halfpixel.load(strange)": "(?s)UnsupportedError: .*without these, or run it in its own runtime:.*Unheard",
    "halfpixel.load(apart)": "InvalidError: .*not given; give it as `params` or in `files`",
    "halfpixel.load(path, { precision: 'fast' })": "InvalidError: .*exact, relaxed",
    "halfpixel.load(path, { backend: 'vulkan' })": "InvalidError: .*cpu, reference",
    "halfpixel.load(path, { threads: 1000 })": "LimitError: threads is 1000",
    "halfpixel.load(path, { limits: { tensor_bytes: 100 } })": "LimitError: .*or raise `limits.tensor_bytes`",
    "halfpixel.Detector.create(model, 'blazefase')": "InvalidError: no built-in recipe .* blazeface",
    "halfpixel.Detector.create(model, 'blazeface')": "InvalidError: .*blazeface",
    "halfpixel.Detector.create(model, { toml: 'task = ' })": "InvalidError: the recipe",
    "halfpixel.Detector.create(face, { toml: `base = 'blazeface'\\nlabel_file = 'a'` })": "InvalidError: .*as `labels`",
    "halfpixel.Detector.create(face, { toml: `base = 'blazeface'\\nlabels = 'a.txt'` })": "InvalidError: .*as `labels`",
    "halfpixel.Detector.create(face, { name: 'blazeface', minScore: 2 })": "InvalidError: .*minScore takes",
    "halfpixel.Detector.create(face, { name: 'blazeface', maxResults: 0 })": "InvalidError: .*maxResults takes",
    "halfpixel.Detector.create(face, { toml: `base = 'blazeface'\\nselect.min_score = 2` })": '.*2: "select.min_score"',
    "halfpixel.Classifier.create(face, 'blazeface')": "InvalidError: .*is to detect, not to classify",
    "model.toTensor({ data: new Uint8Array(15), width: 2, height: 2 })": "InvalidError: .*needs 16 bytes, got 15",
    "model.toTensor({ data: new Uint8Array(0), width: 0, height: 0 })": "InvalidError",
    "model.toTensor('photo.png')": "TypeError",
}


def test_bad_input_gets_a_clear_error_and_the_model_goes_on(host, tmp_path):
    unheard = helper.make_node("Unheard", ["x"], ["y"])
    strange = save(tmp_path, [unheard], [value("x", [1])], [value("y", [1])], name="strange.onnx")
    apart = save_product(tmp_path, WEIGHTS, name="apart.onnx", save_as_external_data=True, size_threshold=0)
    script = f"""
        const model = await halfpixel.load(path, {{ threads: 1 }});
        const row = new Float32Array(48).fill(1);
        const messages = [];
        for (const call of [{", ".join(f"async () => {call}" for call in REFUSALS)}]) {{
            messages.push(await call().then(() => "no error", helpers.describe));
        }}
        return [messages, helpers.encode(await model.run({{ x: row }}))];
    """
    path = save_product(tmp_path, WEIGHTS)
    messages, outputs = host.run(script, path=path, strange=strange, apart=apart, face=DEMO_MODEL)
    answers = zip(REFUSALS.items(), messages, strict=True)
    assert {call: message for (call, pattern), message in answers if not re.match(pattern, message)} == {}
    assert_matches(decode(outputs)["y"], WEIGHTS.sum(0, keepdims=True))


@pytest.mark.parametrize("gibibytes", [1, 4, 12])
def test_a_tensor_too_large_for_32_bits_is_refused(node, tmp_path, gibibytes):
    """One of 1 GiB would fit by itself, but is needed twice."""
    nodes = [helper.make_node("Expand", ["x", "shape"], ["a"]), helper.make_node("CumSum", ["a", "axis"], ["y"])]
    inputs = [value("x", [1]), value("shape", [2], np.int64)]
    path = save(tmp_path, nodes, inputs, [value("y", ["h", "w"])], {"axis": np.array(0)})
    script = """
        const model = await halfpixel.load(path, { threads: 1 });
        const run = (...shape) => model.run({ x: Float32Array.of(2), shape: BigInt64Array.from(shape, BigInt) });
        return [await run(rows, 1 << 18).then(() => "no error", helpers.describe), [...(await run(3, 1)).y.data]];
    """
    refusal, afterwards = node.run(script, path=path, rows=gibibytes << 10)
    assert refusal.startswith("LimitError")
    assert afterwards == [2, 4, 6]
