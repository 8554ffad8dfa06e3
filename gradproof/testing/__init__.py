"""Prove or refute the derivatives in your own NumPy, PyTorch and JAX code."""

from gradproof.testing._checks import (
    assert_backward,
    assert_gradient,
    assert_hessian,
    assert_objective,
    check_backward,
    check_gradient,
    check_hessian,
    check_objective,
)
from gradproof.testing._properties import assert_properties
from gradproof.testing._strategies import arrays

__all__ = [
    "arrays",
    "assert_backward",
    "assert_gradient",
    "assert_hessian",
    "assert_objective",
    "assert_properties",
    "check_backward",
    "check_gradient",
    "check_hessian",
    "check_objective",
]
