"""The rules themselves, which the compiler uses with no proof."""

import numpy as np
import pytest

from gradproof._calculus.build import mul
from gradproof._calculus.rules.raw import resolved
from gradproof._errors import InputError
from gradproof._expression.claims import Comparison
from gradproof._expression.nodes import PI, walk
from gradproof._expression.operations.arrays import grad
from gradproof._expression.operations.functions import sqrt
from gradproof._printing.text import text
from gradproof._read.sheet import read_sheet
from gradproof._refute import refute
from tests.compile.support import exact
from tests.oracles import evaluate_all, random_sizes, random_values
from tests.soundness.generate import Maker

SHEET = read_sheet("""
X: Real[m, n]; A: Real[n, n]; S: PosDef[n, n]; T: Real[k, m, n]; B: Real[1, n, n]
x: Real[n]; c: Real[m, 1]; u: Positive; v: Real
t = v / u
""")


@pytest.mark.parametrize(
    "formula",
    [
        "grad(sum(tanh(X * c + x)), c)",
        "grad(sum(softmax(T @ B, axis=1)**2), B)",
        "grad(x @ solve(A, x) + det(A) + trace(inv(A)), A)",
        "grad(logdet(S) + trace(A @ S), S)",
        "grad(norm(X, axis=1) * logsumexp(X, axis=1), X)",
        "hess(sum(log_softmax(A @ x) * diag(A)), x, A)",
    ],
)
def test_agrees_with_jax(formula):
    expr, rng = SHEET.formula(formula), np.random.default_rng(0)
    sizes = random_sizes([expr], rng) | {"n": 3}
    ours, theirs = evaluate_all([resolved(expr), expr], sizes, random_values([expr], sizes, rng))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_random_derivatives_are_never_refuted_but_their_doubles_are():
    caught = 0
    for seed in range(150):
        maker = Maker(seed)
        f = maker.expr(maker.shape() if seed % 2 else (), 2)
        try:
            expr = grad(f, maker.variable(f))
        except InputError:
            continue
        result = resolved(expr)
        assert result.shape == expr.shape
        assert not any(part.op == "grad" for part in walk(result))
        assert not refute(Comparison(expr, "==", result), "quick"), seed
        caught += seed < 20 and bool(refute(Comparison(expr, "==", 2 * result), "quick"))
    assert caught >= 8


def test_an_untaken_branch_stays_inside_its_where():
    result = resolved(SHEET.formula("grad(sum(where(x > 0, sqrt(x), x**2)), x)"))
    assert text(result) == "where(x > 0, 1 / (2 * sqrt(x)), 2 * x)"


def test_an_inner_derivative_does_not_borrow_the_outer_variable():
    assert text(resolved(SHEET.formula("hess(t, u, t)"))) == "0"


def test_roots_of_constants_that_meet_keep_both():
    root = sqrt(2 * PI**3)
    for found in (mul(root, *[sqrt(PI)] * 3, sqrt(2)), mul(root, root)):
        assert exact(found, {}) == pytest.approx(2 * np.pi**3)
