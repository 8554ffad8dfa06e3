"""Properties of every objective and convexity claim in derivations/, found by discovery."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given

import gradproof as gp
from tests.properties.opinions import by_finite_differences, by_jax, by_sympy_diff
from tests.properties.problems import CURVATURES, OBJECTIVES, examples, extents, seeds

every_objective = pytest.mark.parametrize("problem", OBJECTIVES, ids=repr)
all_ones = example(sizes=(1,) * 6, seed=0)
UNEQUAL = [2, 3, 2, 2, 2, 2]


def agree(ours, theirs, opinion):
    tolerance = 1e-6 if opinion is by_finite_differences else 1e-11
    theirs = np.reshape(theirs, ours.shape)
    return abs(ours - theirs).max() <= tolerance * (1 + abs(theirs).max())


@cache  # Hypothesis starts from all ones too, and JAX compiles each example
def check(problem, opinion, sizes, seed):
    sizes, point = problem.draw(sizes, seed)
    gradient, hessian = opinion(problem, sizes, point)
    assert agree(problem.gradient(point), gradient, opinion)
    assert agree(problem.hessian(point), hessian, opinion)


def is_symmetric(matrix):
    return abs(matrix - matrix.T).max() <= 1e-12 * (1 + abs(matrix).max())


def is_semidefinite(matrix):
    return np.linalg.eigvalsh(matrix)[0] >= -1e-12 * (1 + abs(matrix).max())


@every_objective
@examples(15)
@all_ones
@given(sizes=extents(6), seed=seeds)
def test_derivatives_agree_with_finite_differences(problem, sizes, seed):
    check(problem, by_finite_differences, sizes, seed)


@every_objective
@examples(3)
@all_ones
@given(sizes=extents(3), seed=seeds)
def test_derivatives_agree_with_jax(problem, sizes, seed):
    check(problem, by_jax, sizes, seed)


@every_objective
@examples(3)
@all_ones
@given(sizes=extents(2), seed=seeds)
def test_derivatives_agree_with_sympy_diff(problem, sizes, seed):
    check(problem, by_sympy_diff, sizes, seed)


@every_objective
@examples(15)
@given(sizes=extents(6), seed=seeds)
def test_hessians_are_symmetric(problem, sizes, seed):
    assert is_symmetric(problem.hessian(problem.draw(sizes, seed)[1]))


@pytest.mark.parametrize(("problem", "sign"), CURVATURES, ids=repr)
@examples(15)
@given(sizes=extents(6), seed=seeds)
def test_hessians_are_semidefinite_where_curvature_is_claimed(problem, sign, sizes, seed):
    assert is_semidefinite(sign * problem.hessian(problem.draw(sizes, seed)[1]))


def without_a_term(formula):
    """The formula less one term of its outermost sum, or None if it holds no sum of terms."""
    for form in (formula, gp.unfold(formula)):
        for part in sp.preorder_traversal(form):
            if isinstance(part, sp.Add) and not part.is_integer:
                return form.xreplace({part: part.func(*part.args[1:])})
    return None


def mutants(problem, formula, point):
    right = problem.evaluate(formula, point).ravel()
    if right.any():
        yield "flipped sign", -right
        yield "wrong factor", right * 1.001
    if (shorter := without_a_term(formula)) is not None:
        yield "dropped term", problem.evaluate(shorter, point).ravel()


@cache
def telling_point(problem):
    """A point at which every mutant differs from the truth: no mask or hinge hides a term."""
    formulas = problem.gradient_formula, problem.hessian_formulas[0][0]
    for seed in range(50):
        sizes, point = problem.draw(UNEQUAL, seed)
        if not any(
            np.array_equal(wrong, problem.evaluate(formula, point).ravel())
            for formula in formulas
            for _, wrong in mutants(problem, formula, point)
        ):
            return sizes, point
    raise AssertionError("a mutant equals the formula")


@every_objective
@pytest.mark.parametrize("opinion", [by_finite_differences, by_jax, by_sympy_diff])
def test_each_opinion_catches_a_flipped_sign_a_wrong_factor_and_a_dropped_term(problem, opinion):
    sizes, point = telling_point(problem)
    formulas = problem.gradient_formula, problem.hessian_formulas[0][0]
    caught = set()
    for formula, theirs in zip(formulas, opinion(problem, sizes, point), strict=True):
        assert agree(problem.evaluate(formula, point).ravel(), theirs, opinion)
        for fault, wrong in mutants(problem, formula, point):
            assert not agree(wrong, theirs, opinion), fault
            caught.add(fault)
    assert caught >= {"flipped sign", "wrong factor"}


def test_the_three_regressions_are_found_and_have_terms_to_drop():
    droppable = {
        repr(each) for each in OBJECTIVES if without_a_term(each.gradient_formula) is not None
    }
    assert droppable >= {"least_squares-J-theta", "logistic-J-theta", "softmax-J-W"}


@pytest.mark.parametrize(("problem", "sign"), CURVATURES, ids=repr)
def test_the_matrix_checks_catch_a_flipped_sign_and_a_dropped_half(problem, sign):
    hessian = sign * problem.hessian(problem.draw(UNEQUAL, 0)[1])
    assert is_semidefinite(-hessian) == (not hessian.any())
    assert is_symmetric(np.triu(hessian)) == (not np.tril(hessian, -1).any())
