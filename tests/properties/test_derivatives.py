"""Properties of every objective and convexity claim in derivations/, found by discovery."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given

import gradproof as gp
from gradproof.models import LogisticRegression
from gradproof.testing import assert_properties
from tests.properties.opinions import by_jax, by_sympy_diff
from tests.properties.problems import OBJECTIVES, SCRIPTS, examples, extents, seeds

every_objective = pytest.mark.parametrize("problem", OBJECTIVES, ids=repr)
all_ones = example(sizes=(1,) * 6, seed=0)
WITHOUT_AN_OBJECTIVE = {"conventions", "finite_differences", "polynomial_features", "sampling"}
UNEQUAL = [2, 3, 2, 2, 2, 2]


def agree(ours, theirs):
    return abs(ours - np.ravel(theirs)).max() <= 1e-11 * (1 + np.abs(theirs).max())


@cache  # Hypothesis starts from all ones too, and JAX compiles each example
def check(problem, opinion, sizes, seed):
    sizes, point = problem.draw(sizes, seed)
    for formula, theirs in zip(problem.formulas, opinion(problem, sizes, point), strict=True):
        assert agree(problem.evaluate(formula, point).ravel(), theirs)


@pytest.mark.parametrize("name", sorted(set(SCRIPTS) - WITHOUT_AN_OBJECTIVE))
def test_finite_differences_symmetry_and_curvature(name):
    assert_properties(SCRIPTS[name], claims=False)  # the report's tests check the claims


def test_the_other_topics_have_nothing_to_test():
    for name in WITHOUT_AN_OBJECTIVE:
        with pytest.raises(gp.InputError, match="nothing was tested"):
            assert_properties(SCRIPTS[name], claims=False)


def test_the_gradient_is_zero_at_our_own_fit():
    X, y = np.array([[0.0], [1], [2], [3]]), np.array([0, 1, 0, 1])
    model = LogisticRegression(C=2).fit(X, y)
    theta = np.append(model.intercept_, model.coef_)
    fit = {"X": np.c_[np.ones(4), X], "y": y, "theta": theta, "a": [0, 1], "C": 2}
    held = assert_properties(SCRIPTS["logistic"], "J_C", fit=fit, claims=False, points=1)
    assert held[-1] == "the gradient of J_C by theta is zero at the fit"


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
    for seed in range(50):
        sizes, point = problem.draw(UNEQUAL, seed)
        if not any(
            np.array_equal(wrong, problem.evaluate(formula, point).ravel())
            for formula in problem.formulas
            for _, wrong in mutants(problem, formula, point)
        ):
            return sizes, point
    raise AssertionError("a mutant equals the formula")


@every_objective
@pytest.mark.parametrize("opinion", [by_jax, by_sympy_diff])
def test_each_opinion_catches_a_flipped_sign_a_wrong_factor_and_a_dropped_term(problem, opinion):
    sizes, point = telling_point(problem)
    caught = set()
    for formula, theirs in zip(problem.formulas, opinion(problem, sizes, point), strict=True):
        assert agree(problem.evaluate(formula, point).ravel(), theirs)
        for fault, wrong in mutants(problem, formula, point):
            assert not agree(wrong, theirs), fault
            caught.add(fault)
    assert caught >= {"flipped sign", "wrong factor"}


def test_the_three_regressions_are_found_and_have_terms_to_drop():
    droppable = {repr(each) for each in OBJECTIVES if without_a_term(each.formulas[0]) is not None}
    assert droppable >= {"least_squares-J-theta", "logistic-J-theta", "softmax-J-W"}
