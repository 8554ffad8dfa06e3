"""Prove or refute the gradients and Hessians of your own NumPy code."""

from gradproof.testing._checks import (
    assert_gradient,
    assert_hessian,
    check_gradient,
    check_hessian,
)
from gradproof.testing._strategies import arrays

__all__ = ["arrays", "assert_gradient", "assert_hessian", "check_gradient", "check_hessian"]
