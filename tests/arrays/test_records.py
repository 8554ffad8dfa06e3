"""The examples of every operation's record, through every stage, against NumPy."""

from contextlib import nullcontext
from importlib.util import find_spec
from inspect import signature

import jax
import numpy as np
import pytest

from gradproof import InputError, Sheet
from gradproof._checking.verdicts import are_equal
from gradproof._expression.claims import Comparison, Curvature
from gradproof._expression.lowering import lower
from gradproof._expression.nodes import symbols, walk
from gradproof._expression.operations import ABSTRACT, OPERATIONS
from gradproof._expression.operations.matrices import DECOMPOSITIONS
from gradproof._expression.sizes import floors
from gradproof._printing.indices import index_latex
from gradproof._printing.latex import latex
from gradproof._printing.sympy_form import to_sympy
from gradproof._printing.text import text
from gradproof._read.sheet import read_sheet
from gradproof._read.sympy_reader import Reader
from gradproof._refute import refute
from tests.arrays.support import NUMPY
from tests.compile.support import exact
from tests.sampling import IS_EXHAUSTIVE

jax.config.update("jax_enable_x64", True)

TARGETS = [name for name in ("numpy", "numba", "jax", "torch") if find_spec(name)]
DECLARATIONS = """
X: Real[m, n]
A: Real[n, n]
T: Real[m, k, n]
w: Real[n]
v: Real[2*k]
u: Real[7]
y: Label[m, n]
"""
SIZES = {"m": 3, "n": 5, "k": 2}
_random = np.random.default_rng(0)
VALUES = {
    "X": _random.normal(size=(3, 5)),
    "A": _random.normal(size=(5, 5)) + 3 * np.eye(5),
    "T": _random.normal(size=(3, 2, 5)),
    "w": _random.normal(size=5),
    "v": _random.normal(size=4),
    "u": _random.normal(size=7),
    "y": np.array([4, 0, 4]),
}
NOT_IN_SYMPY = ("max", "min", "argmax", *DECOMPOSITIONS)  # at symbolic sizes
EXAMPLES = [(op, example) for op, each in OPERATIONS.items() for example in each.examples]
each_example = pytest.mark.parametrize(("op", "example"), EXAMPLES, ids=[e for _, e in EXAMPLES])


def in_numpy(formula, **changed):
    return eval(formula, NUMPY | VALUES | SIZES | changed)


def loss(example):
    """Its weights differ from entry to entry, so that no entry can stand for another."""
    f = read_sheet(DECLARATIONS).formula(example)
    places = (f"{k + 2}*arange({n})[:{', None' * k}]" for k, n in enumerate(f.shape[::-1]))
    weights = f"sin({' + '.join([*places, '1'])})"
    variable = next(x.name for x in symbols(f) if not x.classes)
    return f"sum({weights} * ({example})**2)", variable


def by_differences(formula, variable):
    x = VALUES[variable]
    steps = 1e-5 * np.eye(x.size).reshape(-1, *x.shape)
    ends = [[in_numpy(formula, **{variable: x + side * h}) for h in steps] for side in (1, -1)]
    return np.subtract(*ends).reshape(x.shape) / 2e-5


def test_every_operation_that_a_sheet_can_write_has_an_example():
    assert {op for op, each in OPERATIONS.items() if not each.examples} == {
        *("scatter", "gaps", "length", "stop_gradient", "asymmetry", "spacing", "volume"),
        *ABSTRACT,  # these have no value in NumPy
    }


@each_example
def test_the_value_the_definition_and_the_text_are_numpys(op, example):
    sheet = read_sheet(DECLARATIONS)
    f, wanted = sheet.formula(example), in_numpy(example)
    np.testing.assert_allclose(exact(f, VALUES | SIZES), wanted, atol=1e-12)
    np.testing.assert_allclose(in_numpy(text(f)), wanted, atol=1e-12)
    assert are_equal(sheet.formula(text(f)), f)
    assert latex(f) and index_latex(f)
    # SymPy input has no size that is rounded down.
    refusal = "SymPy" if op in NOT_IN_SYMPY else "floor" if floors(*f.shape) else None
    with pytest.raises(InputError, match=refusal) if refusal else nullcontext():
        written = to_sympy(f)
        read_back = exact(Reader(written).array(written), VALUES | SIZES)
        np.testing.assert_allclose(np.reshape(read_back, np.shape(wanted)), wanted, atol=1e-12)
    parts = [part for part in walk(f) if part.op == op]
    assert parts
    for part, definition in ((part, lower(part)) for part in parts if lower(part)):
        found = refute(Comparison(part, "==", definition), steps=100_000)
        assert not found and found.points


@each_example
def test_the_stated_curvature_holds(op, example):
    record, sheet = OPERATIONS[op], read_sheet(DECLARATIONS)
    part = next(part for part in walk(sheet.formula(example)) if part.op == op)
    is_linear = (record.linear and len(part.args) == 1) or record.additive
    kinds = {1: ["convex"], -1: ["concave"], 0: ["convex", "concave"] * is_linear}[record.curvature]
    if all(arg.op == "symbol" for arg in part.args):
        assert not any(refute(Curvature(part, kind, part.args), "quick") for kind in kinds)


@each_example
def test_the_gradient_is_derived_and_proved(op, example):
    formula, variable = loss(example)
    form = Sheet(f"{DECLARATIONS}J = {formula}").derive(wrt=variable).gradient
    assert form.verdict == "proved"
    names = {"J": in_numpy(formula)}
    for name, body in form.where.items():
        names[name] = in_numpy(body, **names)
    wanted = by_differences(formula, variable)
    np.testing.assert_allclose(in_numpy(form.numpy, **names), wanted, rtol=1e-6, atol=1e-6)


def test_the_gradient_of_a_convolution_is_right_for_a_kernel_of_either_parity():
    formula, variable = loss('convolve(w, X @ w, "same")')
    gradient = Sheet(f"{DECLARATIONS}J = {formula}").lambdify("X, w", f"grad(J, {variable})")
    for m in (2, 3):
        X, w = VALUES["X"][:m], VALUES["w"]
        ends = [
            [in_numpy(formula, X=X, m=m, w=w + h) for h in side * np.eye(5)]
            for side in (1e-5, -1e-5)
        ]
        np.testing.assert_allclose(gradient(X, w), np.subtract(*ends) / 2e-5, rtol=1e-6, atol=1e-6)


# JAX compiles each call, so its sample is the last example of each record.
EXAMPLE_TARGETS = [
    (example, target)
    for op, example in EXAMPLES
    for target in TARGETS
    if IS_EXHAUSTIVE or target != "jax" or example == OPERATIONS[op].examples[-1]
]


@pytest.mark.parametrize(("example", "target"), EXAMPLE_TARGETS)
def test_it_compiles_for_every_target(example, target):
    formula, variable = loss(example)
    sheet, wanted = Sheet(f"{DECLARATIONS}J = {formula}"), by_differences(formula, variable)
    compiled = sheet.objective(wrt=variable, modules=target)
    given = {name: (VALUES | SIZES)[name] for name in signature(compiled.value).parameters}
    value, gradient = compiled.value_and_gradient(**given)
    np.testing.assert_allclose(value, in_numpy(formula), rtol=1e-11)
    np.testing.assert_allclose(gradient, wanted, rtol=1e-6, atol=1e-6)
    product = np.tensordot(compiled.hessian(**given), wanted, wanted.ndim)
    np.testing.assert_allclose(compiled.hvp(wanted, **given), product, rtol=1e-9, atol=1e-9)
