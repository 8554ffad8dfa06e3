"""The kernel proves the fixed rules of the compiler, for all sizes, on what they really give.

Scalar rewrites are proved in each compilation. These rules are the same every time.
"""

from types import SimpleNamespace

import pytest

from gradproof._compile.audit import in_plain_operations
from gradproof._compile.emitting.helpers import helpers_of
from gradproof._compile.internal import INTERNAL, LOWEST
from gradproof._compile.pipeline import Pipeline
from gradproof._compile.targets import target_named
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import node, substitute, symbol, walk, with_args
from gradproof._expression.operations import functions as fn
from gradproof._expression.operations.arrays import along, grad, total
from gradproof._kernel import prove_equal
from tests.compile.support import objective

SHEET = (
    "Z: Real[m, K]; Y: OneHot[m, K]; M: Binary[m, K]; U: Positive[m, K]; R: NonNegative[m, K]; "
    "V: Real[m, K]; X: Real[m, n]; W: Real[n, K]; A: Real[m, m]; S: PosDef[n, n]; s: Positive[m]; "
    "y: Binary[m]; g: Sign[m]; t: Real[m]; w: Real[n]; c: Real; "
    "E = exp(Z); T = sum(E, axis=1, keepdims=True); P = E / T"
)


def exponential(scores):
    """That of a masked score is 0."""
    if scores.op == "where" and scores.args[2] is LOWEST:
        return fn.where(scores.args[0], exponential(scores.args[1]), 0)
    return fn.exp(scores)


def meaning(expr):
    """The expression without the compiler's own operations, and with masks that are exact."""
    done, expr = {}, in_plain_operations(expr)
    for part in walk(expr):
        new = with_args(part, map(done.get, part.args))
        if part.op in ("softmax", "logsumexp") and LOWEST in walk(new):
            terms = exponential(new.args[0])
            whole = total(terms, *part.data)
            new = terms / whole if part.op == "softmax" else fn.log(whole)
        done[part] = new
    return done[expr]


def assert_proved(left, right):
    proof = prove_equal(left, meaning(right))
    assert proof, proof.reason


# rule: (a formula that needs it, an operation that it brings in)
RULES = {
    "a delta leaves a sum": ("X.T @ diag(s) @ X", "gram"),
    "a trace needs no product": ("trace(X @ S @ X.T)", "sum"),
    "a diagonal needs no product": ("diag(X @ S @ X.T)**2", "sum"),
    "a sum is multiplied out": ("(eye(m) - outer(t, s)) @ t", "matmul"),
    "a square is taken apart": ("t @ (X @ X.T)**2 @ t", "matmul"),
    "labels are their own squares": ("sum(y**2 * g**2 * t)", "matmul"),
    "labels sum to 1": ("sum(Y * t[:, None])", "sum"),
    "sums are joined": ("X.T @ sigmoid(t) - X.T @ y", "sigmoid"),
    "a mask leaves a sum": ("where(y > 0, s, 0)[:, None] * X @ w", "where"),
    "an inverse is a solve": ("inv(S) @ w", "solve"),
    "a determinant is its logarithm": ("log(det(S))", "logdet"),
    "a normaliser": ("log(T)", "logsumexp"),
    "a share": ("P", "softmax"),
    "a shift": ("c + log(sum(exp(Z - c), axis=1))", "logsumexp"),
    "a scaled shift": ("softmax((Z - t[:, None]) / 2, axis=1)", "softmax"),
    "other exponentials": ("log(sum(E + exp(2*Z), axis=1))", "logsumexp"),
    "a mask": ("log(sum(M * E, axis=1))", "lowest"),
    "a masked share": ("M * E / sum(M * E, axis=1, keepdims=True)", "softmax"),
    "a weight": ("log(sum(U * E, axis=1))", "logsumexp"),
    "a weight that may be 0": ("log(sum(R * E, axis=1))", "lowest"),
    "some of the classes": ("log(sum(M * P, axis=1))", "softplus"),
    "one term": ("log(sum(Y * E, axis=1))", "sum"),
    "one probability": ("log(sum(Y * P, axis=1))", "log_softmax"),
    "labelled scores": ("sum(log(T)) - sum(Y * Z)", "log_softmax"),
    "a score less its normaliser": ("Z - log(T)", "log_softmax"),
    "centring": ("P * (V - sum(P * V, axis=1, keepdims=True))", "centred"),
    "balancing": ("V - P * sum(V, axis=1, keepdims=True)", "centred"),
    "the diagonal apart": ("hess(logsumexp(t), t)", "where"),
    "Gram matrices": ("hess(sum(logsumexp(X @ W, axis=1)), W)", "grams"),
    "the Jacobian, transposed": ("grad(sum(log(P)**2), Z)", "centred"),
    "the Jacobian times a probability": ("grad(sum(V * P), Z)", "centred"),
    "the Jacobian, twice": ("hess(sum(log_softmax(t)**2), t)", "centred"),
    "a mask needs no derivative": ("grad(sum(log(sum(M * E, axis=1))), Z)", "lowest"),
    "a logarithm near 0": ("log(sigmoid(t) + 0.001)", "log1p"),
    "log-softplus": ("log(softplus(t) / 2)", "log_softplus"),
    "log-Gumbel": ("log(1 - exp(-2*exp(t)))", "log_gumbel"),
    "a normal tail": ("1 - (1 + erf(t)) / 2", "erfc"),
    "its logarithm": ("log(0.5 + erf(t / sqrt(2)) / 2)", "log_ndtr"),
}


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_keeps_the_value(rule):
    formula, used = RULES[rule]
    written, _ = objective(f"{SHEET}; J = {formula}", "Z")
    [result], _ = Pipeline().optimised([written])
    assert used in {part.op for part in walk(result)}
    assert_proved(written, result)


@pytest.mark.parametrize(
    "function", [f for f in INTERNAL.values() if f.partials], ids=lambda f: f.name
)
def test_the_derivatives_of_internal_functions(function):
    args = [symbol(letter) for letter in "xy"[: function.arity]]
    for x, partial in zip(args, function.partials(*args), strict=True):
        assert_proved(grad(function.definition(*args), x), partial + 0 * x)


Z, V = symbol("Z", ("m", "K")), symbol("V", ("m", "K"))
TOP = symbol("top", ("m", "K"), Domain.ONE_HOT)
P = along("softmax", Z, 1)


def row_sums(a):
    return total(a, 1, True)


def test_the_complement_of_one_probability_is_the_sum_of_the_others():
    others = along("logsumexp", fn.where(1 - TOP, Z, LOWEST), 1, True)
    assert_proved(fn.log(1 - row_sums(TOP * P)), others - along("logsumexp", Z, 1, True))


@pytest.mark.parametrize(
    ("method", "args", "wanted"),
    [
        ("p", (), P),
        ("log_p", (), fn.log(P)),
        ("excess", (), fn.log(row_sums(fn.exp(Z))) - row_sums(TOP * Z)),
        ("complement", (), 1 - P),
        ("residual", (V,), P - V),
        ("centred", (V,), V - row_sums(P * V)),
        ("balanced", (V,), V - P * row_sums(V)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_softmax_helper_whichever_score_is_largest(method, args, wanted):
    """Its source is run on expressions."""
    module = {
        "xp": SimpleNamespace(floor=lambda _: TOP, log1p=fn.log1p),
        "_largest": lambda z, _: row_sums(TOP * z),
        "_total": lambda a, _: row_sums(a),
        "_exp_in_place": fn.exp,
        "_is_above": lambda *_: True,
    }
    for name in ("_Softmax", "_rounded", "_at_top", "_less_product"):
        exec(helpers_of(target_named("numpy"))[name].replace("$", ""), module)
    assert_proved(wanted, getattr(module["_Softmax"](Z, 1), method)(*args))


def test_a_wrong_rule_would_be_noticed():
    written, _ = objective(f"{SHEET}; J = grad(sum(V * P), Z)", "Z")
    [result], _ = Pipeline().optimised([written])
    [part] = [each for each in walk(result) if each.op == "centred"]
    wrong = substitute(result, {part: node("centred", part.args, part.shape, "balanced")})
    assert not prove_equal(written, meaning(wrong))
