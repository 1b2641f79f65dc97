"""Operators on boxes, and outputs whose size depends on the data, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_models import Net, declare, floats, ints, make_model, noise, one_node, pick, run_in_onnx_runtime

import halfpixel
from support import assert_outputs_match
from support.boxes import corners, tied_scores
from support.command_line import report
from support.extremes import assert_survives_extremes

TRIALS = 150


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_non_max_suppression(check, rng):
    for _ in range(TRIALS):
        images, classes, count = pick(rng, 1, 1, 3), pick(rng, 1, 2, 5), pick(rng, 1, 7, 40, 100)
        boxes = corners(rng, images, count)[..., pick(rng, [0, 1, 2, 3], [2, 1, 0, 3], [2, 3, 0, 1])]
        limits = [
            pick(rng, None, ints(0), ints(-1), ints(1), ints(3), ints(3), ints(50), ints(2**63 - 1), ints(2**63 - 1)),
            pick(rng, None, floats(0), floats(0.25), floats(0.5), floats(1)),
            pick(rng, None, floats(0), floats(0.5), floats(-1), floats(1)),
        ]
        scores = tied_scores(rng, images, classes, count) - pick(rng, 0, 0, 0.5)
        options = {"fed": pick(rng, 2, 2, 5), "open_dims": pick(rng, True, False), "center_point_box": pick(rng, 0, 1)}
        check(*one_node("NonMaxSuppression", boxes, scores, *limits, **options))


@pytest.mark.parametrize(("images", "classes", "count"), [(1, 2, 0), (1, 0, 5), (0, 2, 5)])
def test_non_max_suppression_of_nothing(check, rng, images, classes, count):
    operands = corners(rng, images, count), tied_scores(rng, images, classes, count), ints(5)
    check(*one_node("NonMaxSuppression", *operands, fed=2), {"y": np.zeros((0, 3), np.int64)})


def test_a_nan_score_is_no_detection(check):
    boxes = floats(*[[0, i, 1, i + 1] for i in range(40)])[None]
    scores = np.full((1, 1, 40), np.nan, np.float32)
    scores[0, 0, [3, 39]] = -np.inf, 0.5
    check(*one_node("NonMaxSuppression", boxes, scores, ints(50), fed=2), {"y": ints([0, 0, 39], [0, 0, 3])})


def test_roi_align(check, rng):
    for _ in range(TRIALS):
        x = noise(rng, pick(rng, 1, 3), pick(rng, 1, 3, 20), pick(rng, 1, 6, 11), pick(rng, 2, 9))
        count, opset = pick(rng, 0, 1, 6, 6), pick(rng, 10, 16)
        near = rng.uniform(-4, 10, (count, 2))
        boxes = np.concatenate([near, near + rng.uniform(-1, 12, (count, 2))], 1).astype(np.float32)
        attributes = {
            "mode": pick(rng, "avg", "max"),
            "output_height": pick(rng, 1, 2, 5),
            "output_width": pick(rng, 1, 3),
            "sampling_ratio": pick(rng, 0, 1, 3),
            "spatial_scale": pick(rng, 1.0, 0.5, 0.3),
        }
        if opset == 16:
            attributes["coordinate_transformation_mode"] = pick(rng, "half_pixel", "output_half_pixel")
            boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
        options = {"opset": opset, "fed": pick(rng, 1, 3), "open_dims": pick(rng, True, False)}
        check(*one_node("RoiAlign", x, boxes, rng.integers(0, len(x), count), **options, **attributes))


def test_max_roi_pool(check, load, rng):
    for _ in range(TRIALS):
        x = noise(rng, pick(rng, 1, 3), pick(rng, 1, 3, 20), pick(rng, 1, 6, 11), pick(rng, 2, 9))
        near = rng.integers(-8, 20, (pick(rng, 1, 6), 2)) / 2  # Halves are ties.
        rows = [rng.integers(0, len(x), (len(near), 1)), near, near + rng.uniform(-1, 12, near.shape)]
        attributes = {"pooled_shape": [pick(rng, 1, 2, 7), pick(rng, 1, 3)], "spatial_scale": pick(rng, 1.0, 0.5, 0.3)}
        options = {"fed": pick(rng, 1, 2), "open_dims": pick(rng, True, False)}
        model, feed = one_node("MaxRoiPool", x, np.hstack(rows).astype(np.float32), **options, **attributes)
        check(model, feed)
        check(onnx.load_from_string(halfpixel.convert(load(model))), feed, run_in_onnx_runtime(model, feed))
        assert_survives_extremes(load(model), feed)


@pytest.mark.parametrize(
    ("box", "image", "message"),
    [([0, 0, 1, 1], 2, "box 0 is in image 2, but there are 2"), ([0, 0, 1e30, 1], 0, "clip the boxes to the image")],
)
def test_roi_align_refuses(load, rng, backend, box, image, message):
    model, feed = one_node("RoiAlign", noise(rng, 2, 1, 4, 4), floats(box), ints(image), fed=3)
    with pytest.raises(halfpixel.Error, match=message):
        load(model, backend=backend).run(feed)


def test_non_zero_and_compress(check, rng):
    for _ in range(60):
        shape = pick(rng, [5], [0], [3, 4], [2, 0, 2], [2, 1, 3, 5])
        x = (rng.random(shape) < pick(rng, 0, 0.3, 1)) * pick(rng, 1, 2)
        dtype = pick(rng, np.bool_, np.float32, np.int64, np.uint8)
        check(*one_node("NonZero", x.astype(dtype), fed=pick(rng, 0, 1, 1), open_dims=pick(rng, True, False)))
        axis = pick(rng, {}, {"axis": 1}, {"axis": -1})
        check(*one_node("Compress", noise(rng, 2, 5, 4), rng.random(4) < 0.5, fed=pick(rng, 1, 2), **axis))


def two_stage_detector():
    """Filters, suppresses, and pools the survivors' features through a convolution: three sizes depend on data."""
    net = Net()
    confident = net.Squeeze(net.NonZero(net.Greater("scores", 0.5)), [0])
    boxes, scores = net.Gather("boxes", confident), net.Gather("scores", confident)
    kept = net.NonMaxSuppression(net.Unsqueeze(boxes, [0]), net.Unsqueeze(scores, [0, 1]), [100], [0.4])
    chosen = net.Gather(boxes, net.Gather(kept, 2, axis=1))
    bins = net.RoiAlign(net.conv("x", 3, 8), chosen, net.Gather(kept, 0, axis=1), output_height=3, output_width=3)
    features = net.GlobalAveragePool(net.Relu(net.conv(bins, 8, 4)))
    inputs = [declare("x", [1, 3, 16, 16]), declare("boxes", [60, 4]), declare("scores", [60])]
    return make_model(net.nodes, inputs, [chosen, features])


def test_a_stream_whose_count_changes_every_frame(load, rng, backend):
    model = two_stage_detector()
    loaded = load(model, backend=backend)
    counts = set()
    for frame in range(80):
        scores = (rng.random(60) * (0.4 + frame % 40 / 40)).astype(np.float32)
        feed = {"x": noise(rng, 1, 3, 16, 16), "boxes": corners(rng, 60, size=16), "scores": scores}
        expected = run_in_onnx_runtime(model, feed)
        assert_outputs_match(loaded.run(feed), expected)
        counts.add(len(next(iter(expected.values()))))
    assert 0 in counts
    assert len(counts) > 20


def test_inspect_counts_the_layers_if_all_come_before_the_cut(tmp_path):
    net = Net()
    found = net.NonZero(net.conv("x", 3, 8))
    path = tmp_path / "model.onnx"
    path.write_bytes(make_model(net.nodes, [declare("x", [1, 3, 5, 5])], [found]).SerializeToString())
    described = report("inspect", path)
    assert (described["multiply_adds"], described["outputs"][0]["shape"]) == (5 * 5 * 8 * 27, [4, -1])
    path.write_bytes(two_stage_detector().SerializeToString())
    assert report("inspect", path)["multiply_adds"] is None
