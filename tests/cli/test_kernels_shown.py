"""No slow step is hidden: `inspect` names each node's kernel, and a profile looks inside If and Loop."""

import numpy as np
import pytest
from onnx import helper

import halfpixel as hp
from support.command_line import halfpixel, report, save_model, value

node = helper.make_node
W = {"w": np.eye(8, dtype=np.float32)}
X = np.ones((4, 8), np.float32)
TURNS = 5


def product(source, result, name):
    return node("MatMul", [source, "w"], [result], name=name)


def branches(name, source, result):
    sides = {
        f"{side}_branch": helper.make_graph([product(source, side, side)], side, [], [value(side, [4, 8])])
        for side in ("then", "else")
    }
    return node("If", ["c"], [result], name=name, **sides)


def loop_model(folder, nodes, carried_dims):
    """The nodes make "after" of "before"."""
    inputs = [value("turn", [], np.int64), value("go", [], bool), value("before", carried_dims)]
    body = helper.make_graph(nodes, "body", inputs, [value("go", [], bool), value("after", carried_dims)])
    loop = node("Loop", ["turns", "", "x"], ["y"], name="loop", body=body)
    inputs = [value("turns", [], np.int64), value("c", [], bool), value("x", [4, 8])]
    return save_model(folder / "loop.onnx", [loop], inputs, [value("y", carried_dims)], W)


def profile(path, condition=True):
    return hp.load(path, threads=1).profile({"turns": np.array(TURNS), "c": np.array(condition), "x": X}, runs=3)


@pytest.fixture
def layer(tmp_path):
    nodes = [product("x", "a", "dense"), node("Relu", ["a"], ["y"], name="relu")]
    return save_model(tmp_path / "layer.onnx", nodes, [value("x", ["n", 8])], [value("y", ["n", 8])], W)


def test_inspect_names_the_kernels_that_a_profile_does(layer):
    (step,) = (
        one
        for one in report("bench", layer, "--shape", "4x8", "--runs", 1, "--profile")["profile"]
        if one["multiply_adds"]
    )
    expected = {"dense": step["kernel"], "relu": "fused"}
    assert step["kernel"] != "reference"
    assert {one["name"]: one["kernel"] for one in report("inspect", layer, "--shape", "4x8")["nodes"]} == expected
    assert {one.name: one.kernel for one in hp.inspect(layer, shapes={"x": (4, 8)}).nodes} == expected
    assert f"cpu  {step['kernel']}" in halfpixel("inspect", layer, "--shape", "4x8").stdout


def test_the_reference_is_named(layer):
    nodes = report("inspect", layer, "--shape", "4x8", "--backend", "reference")["nodes"]
    assert [one["kernel"] for one in nodes] == ["reference"] * 2


def test_open_shapes_leave_kernels_unknown(layer):
    assert [one["kernel"] for one in report("inspect", layer)["nodes"]] == [None] * 2
    assert [one.kernel for one in hp.inspect(layer).nodes] == [None] * 2


def test_inspect_goes_on_after_control_flow(tmp_path):
    nodes = [branches("if", "x", "a"), product("a", "y", "dense")]
    path = save_model(tmp_path / "if.onnx", nodes, [value("c", [], bool), value("x", [4, 8])], [value("y", [4, 8])], W)
    steps = {
        step.name: step.kernel for step in hp.load(path).profile({"c": np.array(True), "x": X}) if step.op != "Copy"
    }
    assert {one.name: one.kernel for one in hp.inspect(path).nodes} == {"if": "graph", "dense": steps["dense"]}


@pytest.mark.parametrize(("condition", "side"), [(True, "then"), (False, "else")])
def test_a_profile_sums_the_turns_of_nested_graphs(tmp_path, condition, side):
    steps = profile(loop_model(tmp_path, [branches("if", "before", "after")], [4, 8]), condition)
    shown = [(step.name, step.op, step.multiply_adds) for step in steps if step.op in ("Loop", "If", "MatMul")]
    assert shown == [("loop", "Loop", 0), ("loop/if", "If", 0), (f"loop/if/{side}", "MatMul", TURNS * 4 * 8 * 8)]


def test_a_profile_follows_shapes_that_change_between_turns(tmp_path):
    nodes = [node("Concat", ["before", "x"], ["longer"], axis=0), product("longer", "after", "dense")]
    steps = profile(loop_model(tmp_path, nodes, [None, 8]))
    rows = sum(4 * (turn + 2) for turn in range(TURNS))
    assert sum(step.multiply_adds for step in steps if step.name == "loop/dense") == rows * 8 * 8
