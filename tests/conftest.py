import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(params=["reference", "cpu"])
def backend(request):
    """Runs a test once on each backend that every machine has."""
    return request.param
