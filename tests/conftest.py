import re

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(params=["reference", "cpu"])
def backend(request):
    """Runs a test once on each backend that every machine has."""
    return request.param


@pytest.fixture(scope="session")
def instruction_sets(tmp_path_factory):
    """Every value of HALFPIXEL_ISA that this processor has, as the error for another value lists them."""
    import halfpixel
    from support.tflite import TfliteModel

    model = TfliteModel()
    path = model.save(tmp_path_factory.mktemp("isa"), [model.add("ABS", [model.input("x", [1])])])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(halfpixel.UnsupportedError) as caught:
        patch.setenv("HALFPIXEL_ISA", "?")
        halfpixel.load(path, backend="cpu")
    return re.search(r"this processor has ([^;]+);", str(caught.value))[1].replace(" and ", ", ").split(", ")
