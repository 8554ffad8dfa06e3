"""Arrays with four axes, read as Kronecker products."""

import numpy as np
import pytest

from gradproof._printing.kronecker import kronecker_reading
from gradproof._printing.latex import latex
from gradproof._read.sheet import read_sheet
from tests.oracles import evaluate, evaluate_all, random_values

SHEET = read_sheet("""
X: Real[m, n]
Z: Real[n, m]
P: Real[m, K]
A: Real[K, K]
s: Real[m]
c: Real
S = einsum("ik,kl->ikl", P, eye(K)) - einsum("ik,il->ikl", P, P)
same = einsum("ik,kl,ia,ib->kalb", P, eye(K), X, X)
""")
SOFTMAX = [
    '(same - einsum("ik,il,ia,ib->kalb", P, P, X, X)) / m',
    '-einsum("ik,il,ia,ib->kalb", P, P, X, X) / m + same / m',
    'einsum("ikl,ia,ib->kalb", S, X, X) / m',
    'einsum("ikl,ia,ib->kalb", P[:, :, None] * (eye(K) - P[:, None, :]) / m, X, X)',
]
OTHERS = [
    '2 * einsum("ikl,i,ai,bi->akbl", S, s, Z, Z)',
    'c * einsum("kl,ab->kalb", eye(K), eye(n)) - einsum("lk,ab->kalb", A, X.T @ X)',
    'einsum("ik,kl,il,ia,ib->kalb", P * (1 - P), A, P @ A, X, Z.T) / (c + 1)',
    'einsum("ik,kl,ia,ib->kalb", softmax(P, axis=1), eye(K), X, X) + 1',
    'einsum("i,ikl,ia,ib->kalb", sum(P, axis=1), -S / s[:, None, None], X, X)',
]


@pytest.mark.parametrize("written", SOFTMAX)
def test_the_softmax_hessian_in_any_spelling(written):
    expr = SHEET.formula(written)
    reading = kronecker_reading(expr)
    assert reading.words() == "mean over i of (diag(p_i) - outer(p_i, p_i)) ⊗ outer(x_i, x_i)"
    assert sorted(reading.legend()) == ["p_i is row i of P", "x_i is row i of X"]
    assert latex(expr) == (
        r"\frac{1}{m} \sum_{i=1}^{m} (\operatorname{diag}(p_{i}) - p_{i} p_{i}^{\top}) "
        r"\otimes x_{i} x_{i}^{\top}"
    )


@pytest.mark.parametrize("written", SOFTMAX[-1:] + OTHERS)
def test_a_reading_has_the_value_of_the_flattened_array(written):
    expr, sizes = SHEET.formula(written), {"m": 2, "n": 3, "K": 4}
    values = random_values([expr], sizes, np.random.default_rng(0))
    reading, total = kronecker_reading(expr), 0
    for block in reading.blocks:
        for row in range(sizes[block.samples] if block.samples else 1):
            cuts = reading.slices.items()
            rows = {cut.name: values[array.name].take(row, axis) for cut, (array, axis) in cuts}
            parts = [block.scale, block.left, block.right]
            scale, left, right = evaluate_all(parts, sizes, values | rows)
            total = total + scale * np.kron(left, right)
    np.testing.assert_allclose(total, evaluate(expr, sizes, values).reshape(12, 12), atol=1e-12)


@pytest.mark.parametrize("written", ['einsum("kb,al->kalb", A, A)', "grad(P, P)", "S"])
def test_other_arrays_have_no_reading(written):
    assert kronecker_reading(SHEET.formula(written)) is None


def test_new_names_avoid_the_sheets_own():
    reading = kronecker_reading(SHEET.scope["same"], names=["i", "p"])
    assert reading.words() == "sum over j of diag(P_j) ⊗ outer(x_j, x_j)"


def test_zero_has_no_reading():
    assert kronecker_reading(SHEET.formula("zeros((K, n, K, n))")) is None
