"""`assert_properties` on sheets, and that each of its tests can fail."""

import numpy as np
import pytest

from gradproof import InputError, Sheet
from gradproof.testing import _properties, assert_properties

LOSS = "w, c: Real[n]\nJ = sum(exp(w - c)) + logsumexp(w)\nassert convex(J, w)\n"


def test_it_lists_what_held():
    assert assert_properties(LOSS, points=3) == (
        "no claim fails",
        "the gradient of J by w agrees with finite differences",
        "the Hessian of J by w agrees with finite differences",
        "the Hessian of J by w is symmetric",
        "the Hessian of J by w is positive semidefinite",
    )


@pytest.mark.parametrize(
    ("order", "fault", "noticed"),
    [
        (1, np.negative, "gradient of J by w agrees"),
        (1, lambda right: right * 1.001, "gradient of J by w agrees"),
        (1, lambda right: np.append(right[:-1], 0), "gradient of J by w agrees"),
        (2, lambda right: right * 1.001, "Hessian of J by w agrees"),
        (2, lambda right: np.diag(np.diag(right)), "Hessian of J by w agrees"),
        (2, np.triu, "is symmetric"),
        (2, np.negative, "is positive semidefinite"),
    ],
)
def test_a_wrong_derivative_is_caught(order, fault, noticed, monkeypatch):
    right = _properties._Objective.derivative

    def wrong(objective, asked, point):
        found = right(objective, asked, point)
        return fault(found) if asked == order else found

    monkeypatch.setattr(_properties._Objective, "derivative", wrong)
    with pytest.raises(AssertionError, match=noticed):
        assert_properties(LOSS, claims=False, points=2)


@pytest.mark.parametrize(
    ("text", "options", "noticed"),
    [
        ("x: Real\nJ = x**2\nassert grad(J, x) == x", {}, "<sheet>:3: refuted"),
        ("a, b: Real\nJ = (a*b)**2", {"convex": True}, "J by a, b is positive semidefinite"),
    ],
)
def test_a_false_claim_fails(text, options, noticed):
    with pytest.raises(AssertionError, match=noticed):
        assert_properties(text, points=2, **options)


@pytest.mark.parametrize(
    ("domain", "loss", "best", "other"),
    [
        ("Real", "sum((w - c)**2)", [2, -1], [2.001, -1]),
        ("Real", "sum((w - c)**2) + 3*sum(abs(w))", [0.5, 0], [0, 0]),
        ("NonNegative", "sum((w - c)**2)", [2, 0], [0, 0]),
        ("Simplex", "sum((w - c/4)**2)", [0.875, 0.125], [1, 0]),
    ],
)
def test_the_gradient_at_a_fit_is_zero_but_for_kinks_and_bounds(domain, loss, best, other):
    sheet = Sheet(f"w: {domain}[n]\nc: Real[n]\nJ = {loss}")
    assert_properties(sheet, wrt="w", fit={"w": best, "c": [2, -1]}, points=1)
    with pytest.raises(AssertionError, match=r"^It is not true that .* is zero at the fit"):
        assert_properties(sheet, wrt="w", fit={"w": other, "c": [2, -1]}, points=1)


@pytest.mark.parametrize(
    ("subject", "options", "cause"),
    [
        (3, {}, "expected a sheet, a topic or a path"),
        ("missing.py", {}, "no such script"),
        ("x: Real\ng: Function\nJ = g(x)", {}, "unknown function"),
        ("x, c: Real\nJ = c*x", {"fit": {"x": 1}}, "needs a value for c"),
        ("x: Real\nJ = log(-1 - x**2)", {}, "no random point"),
    ],
)
def test_what_cannot_be_tested_is_refused(subject, options, cause):
    with pytest.raises(InputError, match=cause):
        assert_properties(subject, points=1, **options)
