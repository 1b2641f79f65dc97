"""TFLite_Detection_PostProcess, against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import halfpixel
from support import assert_matches, assert_outputs_match
from support.extremes import assert_survives_extremes
from support.tflite import TfliteModel, run_litert

OPTIONS = {
    "max_detections": 4,
    "max_classes_per_detection": 1,
    "num_classes": 2,
    "nms_score_threshold": 0.25,
    "nms_iou_threshold": 0.5,
    "y_scale": 10.0,
    "x_scale": 10.0,
    "h_scale": 5.0,
    "w_scale": 5.0,
}
ANCHORS = np.float32([[0.25, 0.25, 0.5, 0.5], [0.75, 0.75, 0.5, 0.5], [0.25, 0.75, 0.5, 0.5]])


def save(folder, options, anchors=ANCHORS, box_values=4, columns=3, boxes=None):
    model = TfliteModel()
    boxes = boxes or len(anchors)
    inputs = [model.input("offsets", [1, boxes, box_values]), model.input("scores", [1, boxes, columns])]
    outputs = [model.tensor(name=name) for name in ("boxes", "classes", "best", "count")]
    settings = options if isinstance(options, bytes) else bytes(flexbuffers.Dumps(options))
    model.operator("TFLite_Detection_PostProcess", [*inputs, model.constant(anchors)], outputs, settings)
    return model.save(folder, outputs)


def random_case(folder, random, regular):
    boxes, classes = int(random.choice([1, 5, 40, 300])), int(random.choice([1, 2, 5, 23]))
    box_values, columns = int(random.choice([4, 4, 10])), classes + int(random.integers(2))
    options = {
        "max_detections": int(random.choice([1, 3, 10, 100])),
        "max_classes_per_detection": int(random.choice([1, 1, 2, 4])),
        "num_classes": classes,
        "nms_score_threshold": float(random.choice([-np.inf, 0, 0.25, 0.75, 2])),
        "nms_iou_threshold": float(random.choice([0.01, 0.3, 0.6, 1])),
        **{f"{axis}_scale": random.uniform(2, 12) for axis in "yxhw"},
    }
    if regular or random.random() < 0.5:
        options["use_regular_nms"] = regular
    if random.random() < 0.7:
        options["detections_per_class"] = int(random.choice([1, 2, 50]))
    anchors = random.random((boxes, 4), np.float32)
    anchors[:, 2:] *= random.random((boxes, 2)) > 0.05  # Some have no area.
    scores = random.random((1, boxes, columns), np.float32)
    # Quantised scores often tie. Which of an anchor's equal classes LiteRT lists first is defined only for one.
    if (regular or options["max_classes_per_detection"] == 1) and random.random() < 0.6:
        scores = np.round(scores * 8) / 8
    inputs = {"offsets": random.standard_normal((1, boxes, box_values), np.float32), "scores": scores}
    return save(folder, options, anchors, box_values, columns), options, inputs


@pytest.mark.parametrize("regular", [False, True])
def test_random_settings_match_litert(tmp_path, backend, regular):
    found = 0
    for seed in range(150):
        path, options, inputs = random_case(tmp_path, np.random.default_rng(seed), regular)
        expected = run_litert(path, inputs)
        model = halfpixel.load(path, backend=backend)
        actual = model.run(inputs)
        if seed < 10:
            assert_survives_extremes(model, inputs)
        # LiteRT leaves spare rows unwritten.
        count, row = int(expected["count"][0]), np.arange(expected["best"].shape[1])
        detection, rank = np.divmod(row, 1 if regular else options["max_classes_per_detection"])
        for name in ("boxes", "classes", "best"):
            expected[name][0, (detection >= count) | (rank >= options["num_classes"])] = 0
        for name, array in expected.items():
            assert_matches(actual[name], array, 0, f"{name}, seed {seed}, {options}")
        found += count
    assert found > 500


@pytest.mark.parametrize("regular", [False, True])
def test_uint8_inputs_match_litert(tmp_path, backend, regular):
    for seed in range(20):
        random, model = np.random.default_rng(seed), TfliteModel()
        offsets, scores, anchors = (random.integers(256, size=(1, 200, width), dtype=np.uint8) for width in (4, 3, 4))
        operands = [
            model.quantize(model.input("offsets", offsets.shape, np.uint8), 0.07, int(random.integers(100, 200))),
            model.quantize(model.input("scores", scores.shape, np.uint8), 1 / 255, int(random.integers(20))),
            model.quantize(model.constant(anchors[0]), 0.004, 0),
        ]
        outputs = [model.tensor(name=name) for name in ("boxes", "classes", "best", "count")]
        settings = bytes(flexbuffers.Dumps(OPTIONS | {"use_regular_nms": regular}))
        model.operator("TFLite_Detection_PostProcess", operands, outputs, settings)
        path, inputs = model.save(tmp_path, outputs), {"offsets": offsets, "scores": scores}
        assert_outputs_match(halfpixel.load(path, backend=backend).run(inputs), run_litert(path, inputs))


@pytest.mark.parametrize("regular", [False, True])
def test_batch_gives_each_image_its_own_answer(tmp_path, regular):
    path, random = save(tmp_path, OPTIONS | {"use_regular_nms": regular, "max_detections": 1}), np.random.default_rng(0)
    batch = {"offsets": random.random((3, 3, 4), np.float32), "scores": 1 + random.random((3, 3, 3), np.float32)}
    alone = [run_litert(path, {name: array[i : i + 1] for name, array in batch.items()}) for i in range(3)]
    expected = {name: np.concatenate([outputs[name] for outputs in alone]) for name in alone[0]}
    assert_outputs_match(halfpixel.load(path).run(batch), expected)


@pytest.mark.parametrize("regular", [False, True])
def test_nan_scores_are_passed_over(tmp_path, regular):
    model = halfpixel.load(save(tmp_path, OPTIONS | {"use_regular_nms": regular}))
    scores = np.float32([[[1, np.nan, 0.5], [1, np.nan, np.nan], [np.nan, 0.75, np.nan]]])
    outputs = model.run({"offsets": np.zeros((1, 3, 4), np.float32), "scores": scores})
    assert outputs["best"].tolist() == [[0.75, 0.5, 0, 0]]
    assert outputs["classes"].tolist() == [[0, 1, 0, 0]]


@pytest.mark.parametrize(
    ("options", "shapes", "cause"),
    [
        (b"", {}, "has no options"),
        (b"\x01\x02\x03\x04", {}, "not a FlexBuffers map"),
        (bytes(flexbuffers.Dumps([1, 2])), {}, "not a FlexBuffers map"),
        (OPTIONS | {"num_classes": "two"}, {}, "num_classes is not a number"),
        (OPTIONS | {"num_classes": 2**40}, {}, "num_classes is out of range"),
        (OPTIONS | {"num_classes": 0}, {}, "at least one class"),
        (OPTIONS | {"num_classes": 5}, {}, r"scores \[B, N, 5 or 6\]"),
        (OPTIONS | {"max_detections": -1}, {}, "cannot keep -1"),
        (OPTIONS | {"max_classes_per_detection": 0}, {}, "cannot list 0"),
        (OPTIONS | {"use_regular_nms": True, "detections_per_class": 0}, {}, "0 detections of each class"),
        (OPTIONS | {"nms_iou_threshold": 0.0}, {}, "nms_iou_threshold"),
        (OPTIONS | {"w_scale": 0.0}, {}, "scale of 0"),
        (OPTIONS, {"box_values": 3}, "4 or more"),
        (OPTIONS, {"boxes": 4}, r"anchors \[N, 4\]"),
    ],
)
def test_bad_settings_are_refused(tmp_path, options, shapes, cause):
    with pytest.raises(halfpixel.InvalidError, match=f"TFLite_Detection_PostProcess.*{cause}"):
        halfpixel.load(save(tmp_path, options, **shapes))


def test_too_many_rows_are_refused(tmp_path):
    with pytest.raises(halfpixel.LimitError):
        halfpixel.load(save(tmp_path, OPTIONS | {"max_detections": 2**30, "max_classes_per_detection": 2**30}))


def test_damaged_options_load_or_are_refused(tmp_path):
    random, refused = np.random.default_rng(0), 0
    for _ in range(300):
        options = bytearray(flexbuffers.Dumps(OPTIONS))
        options[-1 - int(random.integers(len(options) // 2))] = int(random.integers(256))
        try:
            halfpixel.load(save(tmp_path, bytes(options)))
        except halfpixel.Error:
            refused += 1
    assert 0 < refused < 300
