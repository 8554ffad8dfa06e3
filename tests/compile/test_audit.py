"""A rule that went wrong would not reach the user's numbers."""

import numpy as np
import pytest

from gradproof._compile import pipeline
from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective
from gradproof._compile.stability import exponents
from gradproof._errors import InternalError
from tests.compile.support import computed, exact_derivatives, objective

MASKED = "Z: Real[m, K]; M: Binary[m, K]; J = sum(log(1 + sum(M * exp(Z), axis=1)))"
POINT, DIRECTION = {"Z": [[0.5, -1, 2]], "M": [[1, 1, 0]]}, [[1.0, -2.0, 0.25]]


@pytest.mark.parametrize(
    ("module", "rule", "wrong"),
    [
        (exponents, "weighted", lambda z, weight, right=exponents.weighted: right(z, 1 - weight)),
        (pipeline, "jacobian", lambda f, x, right=pipeline.jacobian: 2 * right(f, x)),
        (pipeline, "differential", lambda f, x, direction: direction),
    ],
    ids=["value", "hessian", "hvp"],
)
def test_after_a_wrong_rewrite_the_formula_is_compiled_as_written(monkeypatch, module, rule, wrong):
    f, Z = objective(MASKED, "Z")
    monkeypatch.setattr(module, rule, wrong)
    with pytest.warns(RuntimeWarning, match="compiled as written"):
        found = computed(compile_objective(f, Z), POINT, DIRECTION)
    for name, wanted in exact_derivatives(f, Z, POINT, DIRECTION).items():
        np.testing.assert_allclose(found[name], wanted, atol=1e-14)


def test_when_no_form_is_right_there_is_no_code(monkeypatch):
    f, t = objective("t: Real[m]; J = sum(t**2)", "t")
    lifted = pipeline.lifted
    monkeypatch.setattr(pipeline, "lifted", lambda roots: lifted([2 * each for each in roots]))
    with pytest.raises(InternalError, match="would differ"):
        compile_function([t], f)


@pytest.mark.filterwarnings("error")
def test_fixed_sizes_past_the_budget_still_compile():
    f, W = objective("W: Real[3000, 3000]; J = sum(exp(W) - 1)", "W")
    assert "expm1" in compile_objective(f, W).source
