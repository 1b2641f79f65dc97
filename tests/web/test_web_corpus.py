"""Real models of every format, against their owners' answers."""

import numpy as np
import pytest
from web_hosts import decode

from support import MODEL_TOLERANCE, OPERATOR_TOLERANCE, assert_outputs_match, find_cases, load_case

RUN = """
    const answers = [];
    for (const threads of counts) {
        const model = await halfpixel.load(path, { threads, ...options });
        answers.push([model.format, model.threads, helpers.encode(await model.run(await helpers.readTensors(inputs)))]);
        model.close();
    }
    return answers;
"""


def cases(group):
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"needs ../shared/{group}"))
    return [pytest.param(case, id=case.name) for case in find_cases(group)] or [absent]


def run(host, case, counts, inputs=None):
    """The outputs, which must have the same bits with each count of threads."""
    options = {"params": case.folder / case.facts["params"]} if case.facts.get("params") else {}
    answers = host.run(RUN, path=case.model, options=options, inputs=inputs or case.inputs(), counts=counts)
    assert [answer[:2] for answer in answers] == [[case.format.removesuffix("-nb"), count] for count in counts]
    assert all(answer[2] == answers[0][2] for answer in answers)
    return decode(answers[0][2])


def check(actual, case, tolerance):
    """A quantised TFLite model's float outputs come from the same integers, and so are exact too."""
    expected = case.outputs()
    assert sorted(actual) == sorted(expected)
    is_exact = case.format == "tflite" and "int8" in case.name
    assert_outputs_match({name: actual[name] for name in expected}, expected, 0 if is_exact else tolerance)


@pytest.mark.parametrize("case", cases("corpus"))
def test_model_gives_its_expected_outputs_on_any_threads(node, case):
    actual = run(node, case, [1, 3])
    if case.facts["outputs"]:
        check(actual, case, MODEL_TOLERANCE)


@pytest.mark.parametrize("case", cases("cases"))
def test_operator_gives_its_expected_outputs(node, case):
    check(run(node, case, [1]), case, OPERATOR_TOLERANCE)


@pytest.mark.parametrize(
    "name", ["ultraface-rfb320-onnx", "movenet-lightning-int8-tflite", "ultraface-rfb320-mnn", "ppocr-v3-det-paddle"]
)
def test_each_format_runs_in_a_browser_which_downloads_only_its_engines(browser, name):
    case = load_case(f"corpus/{name}")
    check(run(browser, case, [1, 2]), case, MODEL_TOLERANCE)
    engines = {file.name for file in browser.server.served if file.suffix == ".wasm"}
    assert engines == {f"{case.format}.wasm", f"{case.format}-threads.wasm"}


def test_int8_lite_file_tells_which_way_up_a_line_is(node):
    case = load_case("corpus/ppocr-cls-int8-nb")
    upright = case.inputs()["x"]
    for label, line in enumerate([upright, upright[..., ::-1, ::-1]]):
        (scores,) = run(node, case, [1], {"x": np.ascontiguousarray(line)}).values()
        assert scores[0, label] > 0.99
