import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Sum, binomial, factorial

import gradproof as gp
from gradproof._checking.counting import check_counting, is_counting
from gradproof._errors import InputError
from gradproof._kernel.counting import prove_identity

n, r = sympy.symbols("n r", integer=True, positive=True)
d, k = sympy.symbols("d k", integer=True, nonnegative=True)
i, j = sympy.symbols("i j", integer=True)
x = sympy.Symbol("x", real=True)

TRUE = [
    (Sum(binomial(i + n - 1, n - 1), (i, 0, d)), binomial(n + d, n)),
    (Sum(binomial(i, k), (i, 0, d)), binomial(d + 1, k + 1)),
    (binomial(d + 1, k + 1), binomial(d, k) + binomial(d, k + 1)),
    (binomial(n, k), binomial(n - 1, k - 1) + binomial(n - 1, k)),
    (binomial(d, k), binomial(d, d - k)),
    (k * binomial(n, k), n * binomial(n - 1, k - 1)),
    (binomial(n + d, n), factorial(n + d) / (factorial(n) * factorial(d))),
    (binomial(d, 2), d * (d - 1) / 2),
    (Sum(i**3, (i, 1, d)), (d * (d + 1) / 2) ** 2),
    (Sum(2 * i - 1, (i, 1, n)), n**2),
    (Sum(i * factorial(i), (i, 0, d)), factorial(d + 1) - 1),
    (Sum(1 / (i * (i + 1)), (i, 1, n)), n / (n + 1)),
    (Sum(x**i, (i, 0, d)), (x ** (d + 1) - 1) / (x - 1)),
    (Sum(i / 2**i, (i, 1, d)), 2 - (d + 2) / 2**d),
    (Sum((-1) ** i * binomial(n, i), (i, 0, d)), (-1) ** d * binomial(n - 1, d)),
    (Sum(i, (i, 1, 2 * d)), d * (2 * d + 1)),
    (Sum(i**2, (i, 1, n)), Sum((j + 1) ** 2, (j, 0, n - 1))),
    (Sum(i, (i, 1, 100)), sympy.Integer(5050)),
]

FALSE = [
    (Sum(binomial(i + n - 1, n - 1), (i, 1, d)), binomial(n + d, n)),  # only the base case fails
    (Sum(binomial(i + n - 1, n - 1), (i, 0, d)), binomial(n + d - 1, n)),
    (Sum(i, (i, 1, n)), n**2),
    (Sum(binomial(d, i), (i, 0, d)), d**2 / 2 + d / 2 + 1),  # true up to d = 2
    (Sum((-1) ** i * binomial(d, i), (i, 0, d)), sympy.Integer(0)),  # false only at d = 0
    (Sum(0**i, (i, 0, d)), sympy.Integer(0)),
    (Sum(x**i, (i, 0, d)), (x**d - 1) / (x - 1)),
    (binomial(d, k), binomial(k, d)),
    (Sum(i, (i, 1, 100)), sympy.Integer(5000)),
]


@pytest.mark.parametrize(("left", "right"), TRUE, ids=str)
def test_true_identities_are_proved(left, right):
    assert is_counting(left, right)
    assert check_counting(left, right).verdict == "proved"


@pytest.mark.parametrize(("left", "right"), FALSE, ids=str)
def test_false_identities_are_refuted_at_a_point_that_sympy_confirms(left, right):
    found = check_counting(left, right).counterexample
    point = {s: found["values"][s.name] for s in (left - right).free_symbols}
    assert left.subs(point).doit() == found["left"] != found["right"] == right.subs(point).doit()


def test_a_proof_names_its_induction_and_its_conditions():
    result = check_counting(Sum(x**i, (i, 0, d)), (x ** (d + 1) - 1) / (x - 1))
    assert result.conditions == ("d is an integer >= 0", "x - 1 != 0")
    assert result.certificate[0].startswith("Induction on d")


def test_a_summand_that_changes_with_the_limit_is_only_tested():
    result = check_counting(Sum(binomial(d, i), (i, 0, d)), 2**d)
    assert result.verdict == "tested"
    assert "25 points" in result.reason


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Sum(1 / ((i - 3) * (i - 2)), (i, 0, d)), -sympy.Rational(1, 3) - 1 / (d - 2)),
        (binomial(d, k), d / k * binomial(d - 1, k - 1)),
        (binomial(d - 1, k), binomial(d - 1, d - 1 - k)),
        (factorial(d), d * factorial(d - 1)),
        (Sum(1, (i, r, n)), n - r + 1),
        (binomial(x, k), binomial(x, x - k)),
    ],
    ids=str,
)
def test_no_proof_passes_through_a_pole_or_a_convention(left, right):
    assert not prove_identity(left, right)


def test_the_public_check_routes_counting_claims_here():
    assert gp.check(*TRUE[0]).certificate[0].startswith("Induction on d")


def test_a_claim_with_no_value_anywhere_is_bad_input():
    with pytest.raises(InputError, match="cannot be evaluated"):
        check_counting(Sum(1 / i, (i, 0, n)), n)


def test_arrays_and_other_functions_are_left_to_the_main_kernel():
    assert not is_counting(Sum(sympy.IndexedBase("a")[i], (i, 0, n - 1)), n)
    assert not is_counting(sympy.log(factorial(n)), n)
    assert not is_counting(x**2, x * x)


small = st.integers(-2, 2)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(small, small, small, small, st.sampled_from([0, 0, 0, 1, -1]))
def test_whatever_is_proved_holds_at_the_edge_of_the_range(top, bottom, low, high, slip):
    left = Sum(binomial(i + k + top, k + bottom), (i, low, d + high))
    right = binomial(d + high + k + top + 1, k + bottom + 1 + slip)
    right -= binomial(low + k + top, k + bottom + 1)
    holds = all(
        sum(left.function.subs({k: b, i: c}) for c in range(low, a + high + 1))
        == right.subs({d: a, k: b})
        for a in range(3)
        for b in range(3)
    )
    assert holds or not prove_identity(left, right)


@pytest.mark.parametrize(
    ("side", "start"),
    [
        (factorial(d + 200) / 1009, "7.81623"),
        (factorial(d + 900) ** 3, "3.07913"),
        (1 / factorial(d + 200), "1.26797"),
    ],
)
def test_a_value_outside_the_range_of_floats_is_text(side, start):
    result = gp.check(side, d)
    assert result.counterexample["left"].startswith(start)
    assert f"left is {start}" in result.example
