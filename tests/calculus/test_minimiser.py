import pytest

from gradproof._printing.text import condition_text
from tests.calculus.helpers import derived, printed

DATA = """
X: Real[m, n]; y: Real[m]; Y: Real[m, k]; w: Real[n]; W: Real[n, k]; U: Real[m, k]
b: Real; lam: Positive; S: PosDef[n, n]
"""


@pytest.mark.parametrize(
    ("loss", "wrt", "expected"),
    [
        ("norm(X @ w - y)**2 + lam * w @ w", "w", "inv(X.T @ X + lam * eye(n)) @ X.T @ y"),
        ("sum((X @ W - Y)**2) + lam * sum(W**2)", "W", "inv(X.T @ X + lam * eye(n)) @ X.T @ Y"),
        ("sum((X - U @ W.T)**2)", "U", "X @ W @ inv(W.T @ W)"),
        ("mean((X @ w + b - y)**2)", "b", "mean(y - X @ w)"),
        ("trace((X - w) @ inv(S) @ (X - w).T)", "w", "mean(X, axis=0)"),
    ],
)
def test_closed_forms(loss, wrt, expected):
    assert printed(derived(f"{DATA}J = {loss}", wrt).minimiser) == expected


def test_the_normal_equation_comes_with_its_rank_condition():
    form = derived(DATA + "J = mean((X @ w - y)**2)", "w").minimiser
    assert printed(form) == "inv(X.T @ X) @ X.T @ y"
    assert [condition_text(each) for each in form.proof.conditions] == ["X.T @ X is invertible"]


@pytest.mark.parametrize(
    "loss", ["sum(exp(X @ w))", "-w @ w", "y @ X @ w", "norm(X @ w - y)**2 + norm(w, 1)"]
)
def test_none_unless_it_is_a_convex_quadratic(loss):
    assert derived(f"{DATA}J = {loss}", "w").minimiser is None
