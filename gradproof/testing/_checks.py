"""The public functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gradproof._api.sheet import Sheet
from gradproof._checking.result import Verdict
from gradproof._errors import InputError
from gradproof.testing._problem import problem
from gradproof.testing._results import CodeResult
from gradproof.testing._verdict import verdict

Function = Callable[..., Any]


def check_gradient(
    loss: Function, gradient: Function, symbols: str | Sheet, wrt: str
) -> CodeResult:
    """Whether `gradient` computes the gradient of `loss` by the symbol `wrt`.

    `symbols` holds sheet declarations, as in "X: Real[m, n]; y: Binary[m]; w: Real[n]". Each
    function is called by keyword with the symbols that it names. The result's `verdict` is
    "proved", "refuted" or "tested". Bad arguments, and a function that raises, give `InputError`.
    """
    __tracebackhide__ = True
    return _check(loss, gradient, symbols, wrt, order=1)


def check_hessian(
    loss: Function, hessian: Function, symbols: str | Sheet, wrt: str, *, diagonal: bool = False
) -> CodeResult:
    """Like `check_gradient`, for the second derivative of `loss`.

    With `diagonal`, `hessian` returns only the diagonal, in the shape of `wrt`, as the objectives
    of gradient boosting do.
    """
    __tracebackhide__ = True
    return _check(loss, hessian, symbols, wrt, order=2, diagonal=diagonal)


def assert_gradient(
    loss: Function, gradient: Function, symbols: str | Sheet, wrt: str
) -> CodeResult:
    """`check_gradient`, but a refutation raises `AssertionError` with the evidence."""
    __tracebackhide__ = True
    return _asserted(check_gradient(loss, gradient, symbols, wrt))


def assert_hessian(
    loss: Function, hessian: Function, symbols: str | Sheet, wrt: str, *, diagonal: bool = False
) -> CodeResult:
    """`check_hessian`, but a refutation raises `AssertionError` with the evidence."""
    __tracebackhide__ = True
    return _asserted(check_hessian(loss, hessian, symbols, wrt, diagonal=diagonal))


def _check(*arguments: Any, **keywords: Any) -> CodeResult:
    __tracebackhide__ = True
    try:
        return verdict(problem(*arguments, **keywords))
    except InputError as error:  # our frames would only bury the user's own, which are in the cause
        raise error.with_traceback(None) from error.__cause__


def _asserted(result: CodeResult) -> CodeResult:
    __tracebackhide__ = True
    if result.verdict is Verdict.REFUTED:
        raise AssertionError(str(result))
    if result.verdict is Verdict.TESTED and not result.points:
        raise InputError(f"nothing could be checked. {result.reason}")
    return result
