"""Settings that make every test cheaper. `make test-all` does without the last three."""

import gc
import os
from functools import cache
from importlib.metadata import version

import numpy as np
import pytest

from gradproof._compile import function, loading, objective, pipeline
from tests.sampling import IS_EXHAUSTIVE

gc.set_threshold(50_000)  # as the command does

# Outside jit, JAX compiles each operation for each shape, and its older code generator takes half
# the time. XLA aborts on a flag that it does not know, hence the version.
if not IS_EXHAUSTIVE and version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

_for_objective = cache(pipeline.for_objective)
_for_tuple = cache(pipeline.for_expressions)


def _for_expressions(roots, refuses=True):
    return _for_tuple(tuple(roots), refuses)


def pytest_collection_finish():
    gc.freeze()  # so that no search for cycles goes through the libraries again


@pytest.fixture(autouse=True)
def kernels_in_python(request):
    """Numba takes seconds for a module, so most tests for that target run its loops as Python."""
    with pytest.MonkeyPatch.context() as patch:
        if "target" in request.fixturenames and not IS_EXHAUSTIVE:
            patch.setattr(objective, "load", _interpreted)
            patch.setattr(function, "load", _interpreted)
        yield


def _interpreted(source):
    def as_compiled(kernel):
        """It warns of nothing, and divides by 0."""
        return np.errstate(all="ignore")(
            lambda *args: kernel(*(np.float64(a) if type(a) is float else a for a in args))
        )

    module = loading.load(source)
    kernels = {name: each.py_func for name, each in module.items() if hasattr(each, "py_func")}
    module.update({name: as_compiled(kernel) for name, kernel in kernels.items()})
    return module


@pytest.fixture(autouse=True)
def one_pipeline_for_all_targets(request):
    """The pipeline is never told the target, so a test for each target need not repeat it."""
    names = request.fixturenames
    with pytest.MonkeyPatch.context() as patch:
        if "target" in names and "monkeypatch" not in names and not IS_EXHAUSTIVE:
            patch.setattr(objective, "for_objective", _for_objective)
            patch.setattr(objective, "for_expressions", _for_expressions)
            patch.setattr(function, "for_expressions", _for_expressions)
        yield
