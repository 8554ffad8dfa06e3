"""Losses as a new user would type them, against plain `sympy.diff` at small explicit sizes."""

import itertools

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Determinant, Max, Piecewise, Sum, Trace, exp, log, pi, sqrt

import gradproof as gp
from tests.sympy_values import explicit, numeric

m, n, K = sp.symbols("m n K", integer=True, positive=True)
i, j, k, c, a, e = sp.symbols("i j k c a e", integer=True)
b, lam = sp.Symbol("b"), sp.Symbol("lambda", positive=True)
SIZES = {m: 3, n: 2, K: 2}

X, y, w = sp.MatrixSymbol("X", m, n), sp.MatrixSymbol("y", m, 1), sp.MatrixSymbol("w", n, 1)
W, Y, A = sp.MatrixSymbol("W", n, K), sp.MatrixSymbol("Y", m, K), sp.MatrixSymbol("A", n, n)
row, ones = sp.MatrixSymbol("row", 1, n), sp.OneMatrix(m, 1)
x, t, v, V, T = map(sp.IndexedBase, "xtvVT")
samples, features, classes = (i, 0, m - 1), (j, 0, n - 1), (k, 0, K - 1)


def sigmoid(u):
    return 1 / (1 + exp(-u))


def score(of):
    return Sum(x[i, j] * V[of, j], features)


r, z = X * w - y, Sum(x[i, j] * v[j], features)
p = gp.define("p", (X * w).applyfunc(sigmoid))
q = gp.define("q", sigmoid(z), i)
normaliser = Sum(exp(score(c)), (c, 0, K - 1))
z_1 = Sum(x[i, j] * v[j], (j, 1, n))

LOSSES = {
    "mse, 1 x 1": (r.T * r / m, w),
    "mse, entry": ((r.T * r)[0, 0] / m, w),
    "mse, trace": (Trace(r * r.T) / (2 * m), w),
    "mse, expanded": (w.T * X.T * X * w - 2 * y.T * X * w + y.T * y, w),
    "mse, Hadamard": (ones.T * sp.HadamardPower(r, 2), w),
    "mse, dot product": (sp.DotProduct(r, r), w),
    "mse, matrix entries": (Sum(((X * w)[i, 0] - y[i, 0]) ** 2, samples), w),
    "mse, by an entry": ((r.T * r)[0, 0], w[a, 0]),
    "mse, a row": ((X * row.T - y).T * (X * row.T - y), row),
    "mse, indices": (Sum((z + b - t[i]) ** 2, samples) / m, v[j]),
    "mse, by the intercept": (Sum((z + b - t[i]) ** 2, samples) / m, b),
    "mse, by the array": (0.5 * Sum((t[i] - z) ** 2, samples), v),
    "mse, from 1": (Sum((z_1 - t[i]) ** 2, (i, 1, m)) / m, v[j]),
    "weighted": (r.T * sp.DiagMatrix(y) * r, w),
    "ridge": (r.T * r / m + lam * w.T * w, w),
    "ridge, by lambda": (r.T * r / m + lam**2 * w.T * w, lam),
    "ridge, sparing entry 0": (Sum((z - t[i]) ** 2, samples) + Sum(v[j] ** 2, (j, 1, n - 1)), v[a]),
    "ridge, by entry 0": (Sum((z - t[i]) ** 2, samples) + v[0] ** 3, v[0]),
    "several outputs": (Trace((X * W - Y).T * (X * W - Y)) + lam * Trace(W.T * W), W),
    "lasso": (Sum((z - t[i]) ** 2, samples) + lam * Sum(sqrt(v[j] ** 2 + 1), features), v[j]),
    "logistic, named": (-(y.T * p.applyfunc(log) + (ones - y).T * (ones - p).applyfunc(log)), w),
    "logistic, softplus": (ones.T * (X * w).applyfunc(lambda u: log(1 + exp(u))) - y.T * X * w, w),
    "logistic, indices": (-Sum(t[i] * log(q[i]) + (1 - t[i]) * log(1 - q[i]), samples) / m, v[j]),
    "logistic, signed": (Sum(log(1 + exp(-t[i] * z)), samples), v),
    "softmax": (-Sum(T[i, k] * log(exp(score(k)) / normaliser), classes, samples) / m, V[k, a]),
    "gaussian": (log(Determinant(A)) / 2 + Trace(w.T * A.I * w) / 2 + n * log(2 * pi) / 2, A),
    "gaussian, scalar": (Sum(log(lam) + (t[i] - b) ** 2 / (2 * lam**2), samples), lam),
    "poisson": (Sum(exp(z) - t[i] * z + log(sp.factorial(t[i])), samples), v[j]),
    "matrix power": (Trace(A**3) + Trace(sp.HadamardProduct(A, A.T)), A),
    "shadowed index": (Sum(v[j] * exp(Sum(v[j] ** 2, features)), features), v[j]),
    "two entries": (Sum((t[i] - v[0] - v[1] * x[i, 0]) ** 2, samples), v[1]),
}
FIRST_ORDER = {  # of which SymPy's second derivative is slow, or holds a Dirac delta
    "logistic, product": (-log(sp.Product(q ** t[i] * (1 - q) ** (1 - t[i]), samples)), v[j]),
    "softmax, scores": (Sum(log(normaliser) - Sum(T[i, k] * score(k), classes), samples), V),
    "rayleigh": ((w.T * A * w)[0, 0] / (w.T * w)[0, 0], w),
    "hinge": (Sum(Max(0, 1 - t[i] * (z + b)), samples), v[j]),
    "huber": (Sum(Piecewise((z**2 / 2, z**2 < 1), (sqrt(z**2) - 0.5, True)), samples), v[j]),
}


def data():
    rng = np.random.default_rng(0)
    found = {"X": (3, 2), "w": 2, "W": (2, 2), "row": 2, "b": ()}
    values = {name: rng.normal(size=shape) for name, shape in found.items()}
    values |= {"y": rng.uniform(size=3), "Y": rng.uniform(size=(3, 2)), "lambda": 0.7}
    values["A"] = rng.normal(size=(2, 2)) + 4 * np.eye(2)
    aliases = {"x": "X", "t": "y", "v": "w", "V": "W", "T": "Y"}
    return values | {name: values[other] for name, other in aliases.items()}


def entries(wrt, origin):
    """The scalars that `wrt` stands for."""
    whole = wrt.args[0] if isinstance(wrt, sp.Indexed) or hasattr(wrt, "parent") else wrt
    if isinstance(wrt, sp.Symbol) or (whole is not wrt and wrt.args[1].is_Integer):
        return [wrt]
    if isinstance(whole, sp.MatrixSymbol):
        return list(explicit(whole, SIZES))
    return [whole[tuple(origin + np.array(at))] for at in np.ndindex(data()[whole.name].shape)]


def expected(loss, wrt, origin, order):
    plain = explicit(loss, SIZES)
    plain, scalars = plain[0] if plain.is_Matrix else plain, entries(wrt, origin)
    every = sorted(plain.atoms(sp.Indexed, type(X[0, 0])), key=str)
    reals = {each: sp.Dummy(real=True) for each in (*every, *scalars)}
    back = {real: each for each, real in reals.items()}
    choices = itertools.product([reals[each] for each in scalars], repeat=order)
    found = [plain.xreplace(reals).diff(*by).xreplace(back) for by in choices]
    return numeric(sp.Array(found), data(), origin)


def free_indices(*variables):
    indices = (index for wrt in variables for index in getattr(wrt, "indices", ()))
    return [index for index in indices if not index.is_Integer]


def by_sympy(result, indices, origin):
    limits = [(index, origin, origin + 1) for index in indices]
    whole = sp.tensor.array.ArrayComprehension(result, *limits) if limits else result
    return numeric(explicit(whole, SIZES), data(), origin).ravel()


def by_lambdify(result, loss, indices, origin):
    symbols = gp.unfold(loss).atoms(sp.MatrixSymbol, sp.IndexedBase) | {b, lam}
    args = sorted(symbols, key=str)
    function = gp.lambdify([*args, *indices], result)
    values = [data()[symbol.name] for symbol in args]
    points = itertools.product((origin, origin + 1), repeat=len(indices))
    return np.ravel([function(*values, *at) for at in points])


@pytest.mark.parametrize("name", LOSSES | FIRST_ORDER)
def test_gradient(name):
    (loss, wrt), origin = (LOSSES | FIRST_ORDER)[name], int("from 1" in name)
    result, indices = gp.gradient(loss, wrt), free_indices(wrt)
    right = expected(loss, wrt, origin, 1)
    np.testing.assert_allclose(by_sympy(result, indices, origin), right, atol=1e-10)
    if name != "two entries":  # x is used with one column, and has two
        np.testing.assert_allclose(by_lambdify(result, loss, indices, origin), right, atol=1e-10)
    assert gp.check(gp.gradient(loss, wrt, evaluate=False), result).verdict == "proved"


@pytest.mark.parametrize("name", LOSSES)
def test_hessian(name):
    (loss, wrt), origin = LOSSES[name], int("from 1" in name)
    other = wrt.xreplace(dict(zip(free_indices(wrt)[::-1], (e, c), strict=False)))
    result, indices = gp.hessian(loss, wrt, other), free_indices(wrt, other)
    right = expected(loss, wrt, origin, 2)
    np.testing.assert_allclose(by_sympy(result, indices, origin), right, atol=1e-10)
    assert gp.check(gp.hessian(loss, wrt, other, evaluate=False), result).verdict == "proved"


def test_results_are_in_the_users_terms():
    assert gp.gradient(r.T * r / m, w) == 2 * X.T * r / m
    assert gp.gradient(LOSSES["logistic, named"][0], w) == X.T * (p - y)
    assert gp.hessian(r.T * r, w) == 2 * X.T * X


def test_sympys_own_mistakes_are_not_repeated():
    assert gp.gradient(log(Determinant(A)), A) == A.I.T
    assert gp.gradient(Sum(v[j] ** 2, features), v[j]) == 2 * v[j]
    assert gp.gradient(Abs(b), b) == sp.sign(b)


def test_the_same_index_twice_is_the_diagonal():
    assert gp.hessian(Sum(v[j] ** 3, features), v[j]) == 6 * v[j]


def test_an_index_assumed_positive_still_reaches_entry_0():
    h = sp.Symbol("h", integer=True, positive=True)
    result = gp.gradient(Sum(v[h] ** 2, (h, 1, n - 1)), v[h])
    assert [result.subs(h, at) for at in (0, 1)] == [0, 2 * v[1]]


def test_shapes():
    assert gp.gradient(row * A * row.T, row).shape == (1, n)
    assert gp.gradient(X * w, w) == X
    assert gp.gradient(lam**2 * row, lam) == 2 * lam * row
    assert gp.hessian(Trace(W.T * W), W).shape == (n, K, n, K)
    assert gp.hessian((r + b * ones).T * (r + b * ones), w, b).shape == (n, 1)
    assert gp.gradient(Trace(A), w) == sp.ZeroMatrix(n, 1)


def test_several_scalars():
    f = b**2 * lam
    assert gp.gradient(f, [b, lam]) == [2 * b * lam, b**2]
    assert gp.gradient(f, sp.Matrix([b, lam])) == sp.Matrix([2 * b * lam, b**2])
    assert gp.hessian(f, [b, lam]) == sp.hessian(f, [b, lam])
    assert gp.gradient(sp.Matrix([f, lam]), b) == sp.Matrix([2 * b * lam, 0])


def test_by_a_defined_name():
    assert gp.gradient(p.T * p, p) == 2 * p
    assert gp.gradient(Sum(q[k] ** 2, (k, 0, m - 1)), q[i]) == 2 * q[i]
    with pytest.raises(gp.InputError, match="its uses differ"):
        gp.gradient(Sum(q[i], samples) + q[0], q[i])


def test_a_symmetric_variable_has_the_symmetric_gradient():
    S = gp.declare(sp.MatrixSymbol("S", n, n), "Symmetric")
    assert gp.check(gp.gradient(Trace(A * S), S), (A + A.T) / 2).verdict == "proved"


def test_derive_gives_steps_and_the_users_symbols():
    derived = gp.derive(r.T * r, w, hessian=True)
    assert derived.gradient.sympy == 2 * X.T * r
    assert derived.hessian.sympy == 2 * X.T * X
    assert {step.verdict for step in derived.steps} == {"proved"}


@pytest.mark.parametrize("wrt", [m, X * w, 2, "w"])
def test_the_variable_is_a_symbol(wrt):
    with pytest.raises(gp.InputError):
        gp.gradient(r.T * r / m, wrt)


def test_a_fixed_entry_of_a_column_comes_back_as_written():
    u = sp.MatrixSymbol("u", 3, 1)
    assert gp.gradient(b * u[1, 0], b) == u[1, 0]
