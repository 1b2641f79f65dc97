import onnx
import pytest
from onnx_models import run_in_onnx_runtime

import halfpixel
from support import OPERATOR_TOLERANCE, assert_outputs_match


@pytest.fixture
def load(tmp_path):
    """Loads a ModelProto, or a file's bytes."""

    def load_model(model, **options):
        path = tmp_path / "model.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return halfpixel.load(path, threads=1, **options)

    return load_model


@pytest.fixture
def check(load):
    """Holds both backends to the expected outputs, by default ONNX Runtime's."""

    def check_model(model, feed, expected=None, tolerance=OPERATOR_TOLERANCE):
        expected = expected or run_in_onnx_runtime(model, feed)
        for backend in ("reference", "cpu"):
            try:
                assert_outputs_match(load(model, backend=backend).run(feed), expected, tolerance)
            except (AssertionError, halfpixel.Error) as error:
                raise AssertionError(f"on {backend}:\n{onnx.printer.to_text(model)}") from error

    return check_model
