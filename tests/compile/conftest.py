import jax
import pytest

jax.config.update("jax_enable_x64", True)


@pytest.fixture(params=["numpy", "numba"])
def target(request):
    """Unless a test names its targets: the two whose loops are our own."""
    return request.param
