"""Unknown functions and moments in the calculus, in LaTeX and in compiled code."""

import pickle

import numpy as np
import pytest

from gradproof import InputError, Sheet
from gradproof._calculus import closed_value, derive, textbook
from gradproof._calculus.expectations import closed_form
from gradproof._calculus.form import is_false
from gradproof._calculus.rules.raw import resolved
from gradproof._printing.indices import index_latex
from gradproof._printing.latex import claim_latex, declaration_latex, latex
from gradproof._printing.text import text
from gradproof._read.sheet import read_sheet
from gradproof._report.parts import Choice, Part
from gradproof._report.sheets import sheet_chapter
from gradproof.integrations import BoostingLoss, ScipyProblem
from gradproof.models import SheetModel

HEAD = """
X: Real[m, n]; y: Real[m]; w: Real[n]; mu: Real[n]; t: Real; v: Positive
Q: Real[n, n]; S: PosDef[n, n]; rate: Positive[n]; keep: Unit
g: Function; f: Function[n]; F: Function[[n], [m]]; h: Convex[m]
eta = X @ w
p = sigmoid(eta)
x: Random[n]; e: Random[m]
s: Normal(t, v); z: Normal(mu, S); eps: Normal(zeros(n), 1)
b: Bernoulli(p); counts: Poisson(rate); mask: Bernoulli(keep * ones((m, n)))
u = mu + rate*eps
ll = sum(b*log(p) + (1 - b)*log(1 - p))
est = solve(X.T @ X, X.T @ (eta + e))
"""
SHEET = read_sheet(HEAD)
NOISE = read_sheet(HEAD + "assume(E(e) == 0)\nassume(Cov(e) == v * eye(m))").assumptions


def worked(formula, given=()):
    form = textbook(SHEET.formula(formula), SHEET.definitions, SHEET.scope, given)
    assert form.proof
    return text(form.expr)


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("grad(sum(g(eta) - y*eta), w)", "X.T @ (deriv(g)(eta) - y)"),
        ("hess(h(eta), w)", "X.T @ deriv(deriv(h))(eta) @ X"),
        ("grad(h(F(w)), w)", "deriv(F)(w).T @ deriv(h)(F(w))"),
        ("grad(E(f(u)), rate)", "E(eps * deriv(f)(u))"),
        ("hess(E(f(u)), mu)", "E(deriv(deriv(f))(u))"),
        ("grad(E(h(b)), w)", "X.T @ E(h(b) * (b - p))"),
        ("grad(sum(eps) * E(f(u)), mu)", "sum(eps) * E(deriv(f)(u))"),
        ("grad(E(z @ S @ z), mu)", "2 * S @ mu"),
        ("E(x @ Q @ x)", "E(x) @ Q @ E(x) + trace(Q @ Cov(x))"),
        ("E(z @ Q @ z)", "mu @ Q @ mu + trace(Q @ S)"),
        ("Var(2*g(s) + 1)", "4 * Var(g(s))"),
        ("E(s**4)", "t**4 + 6 * t**2 * v + 3 * v**2"),
        ("E(s * exp(s))", "exp(t + v/2) * (t + v)"),
        ("E(log(exp(-(s - t)**2/(2*v)) / sqrt(2*pi*v)))", "-(1 + log(v) + log(2 * pi)) / 2"),
        ("E(outer(counts, counts))", "outer(rate, rate) + diag(rate)"),
        ("E(exp(w * counts))", "exp(rate * (exp(w) - 1))"),
        ("E(log(1 + b))", "log(2) * p"),
        ("Cov(grad(ll, w))", "X.T @ diag(p * (1 - p)) @ X"),
    ],
)
def test_a_form_reads_as_in_a_textbook(formula, wanted):
    assert worked(formula) == wanted


def test_assumed_moments_get_their_values():
    assert worked("Cov(est)", NOISE) == "v * inv(X.T @ X)"
    assert worked("E(sum((eta + e - X @ est)**2))", NOISE) == "v * (m - n)"


def test_an_assumed_value_is_not_differentiated():
    given = read_sheet(HEAD + "assume(E(x) == mu)").assumptions
    found = closed_form(SHEET.formula("grad(E(x @ mu), mu)"), given)
    assert text(resolved(found)) == "E(x)" and worked("grad(E(x @ mu), mu)", given) == "mu"


def test_independence_is_used_only_if_it_is_assumed():
    given = read_sheet(HEAD + "assume(independent(s, x))").assumptions
    assert "Cov(s, x)" in worked("E(s * x)") and worked("E(s * x)", given) == "t * E(x)"


@pytest.mark.parametrize("formula", ["E(sum(b)**3)", "Cov(exp(z))", "Var(z @ Q @ z)"])
def test_the_refuter_agrees_with_a_closed_form(formula):
    moment = SHEET.formula(formula)
    found = closed_form(moment)
    assert "E(" not in text(found) and found is not moment and not is_false(moment, found)


@pytest.mark.parametrize("formula", ["E(f(u))", "E(x**3)", "Cov(x)", "w @ w"])
def test_what_has_no_closed_form_stays(formula):
    assert closed_value(SHEET.formula(formula)) is None


@pytest.mark.parametrize(
    ("formula", "by", "rule"),
    [
        ("E(f(u))", "mu", "Derivative under the expectation"),
        ("E(h(b))", "w", "Score function"),
        ("E(z @ z)", "mu", "Work out the expectation"),
        ("h(eta)", "w", "Derivative of h"),
    ],
)
def test_steps_name_their_rules(formula, by, rule):
    steps = derive(SHEET.formula(formula), SHEET.scope[by]).gradient_steps
    assert steps[0].rule.startswith(rule) and all(step.proof for step in steps)


def test_a_jump_under_an_expectation_has_no_derivative():
    with pytest.raises(InputError, match="may jump"):
        derive(SHEET.formula("E(sum(eps > t))"), SHEET.scope["t"])


@pytest.mark.parametrize(
    ("formula", "by_matrices", "by_entries"),
    [
        ("deriv(deriv(g))(w)", "g''(w)", "g''(w_{i})"),
        ("E(deriv(f)(x))", r"\mathbb{E}[\nabla f(x)]", r"\mathbb{E}[(\nabla f(x))_{i}]"),
        ("Var(x)", r"\operatorname{Var}(x)", r"\operatorname{Var}(x_{i})"),
        ("Cov(x)", r"\operatorname{Cov}(x)", r"\operatorname{Cov}(x_{i}, x_{j})"),
    ],
)
def test_latex(formula, by_matrices, by_entries):
    expr = SHEET.formula(formula)
    assert (latex(expr), index_latex(expr)) == (by_matrices, by_entries)


def test_latex_of_claims_and_declarations():
    sheet = read_sheet(
        HEAD + "assume(independent(x, e))\nassert psd(Q)\nassert argmax(t*v, (t, v)) == (0, 1)\n"
        "assert infimum(f(w), w, subject_to=[w >= 0]) >= t"
    )
    claims = [*sheet.assumptions, *(each.claim for each in sheet.assertions)]
    declared = [sheet.functions["h"], sheet.scope["z"], sheet.scope["b"]]
    assert [*map(claim_latex, claims), *map(declaration_latex, declared)] == [
        r"x, e \text{ are independent}",
        r"Q \succeq 0",
        r"\arg\max_{t, v} t v = (0, 1)",
        r"\inf_{w} \left\{ f(w) : w \ge 0 \right\} \ge t",
        r"h \colon \mathbb{R}^{m} \to \mathbb{R}\text{, convex}",
        r"z \sim \mathcal{N}(\mu, S)",
        r"b_{i} \sim \operatorname{Bernoulli}(p_{i})\text{, independently}",
    ]


def test_dropout_is_fitted_as_a_ridge_penalty():
    sheet, random = HEAD + "J = E(sum((y - (mask * X / keep) @ w)**2))", np.random.default_rng(0)
    X, y = random.normal(size=(9, 2)), random.normal(size=9)
    wanted = np.linalg.solve(X.T @ X + np.diag((X**2).sum(axis=0)) / 4, X.T @ y)
    np.testing.assert_allclose(SheetModel(sheet, constants={"keep": 0.8}).fit(X, y).coef_, wanted)


def test_a_random_symbol_outside_a_moment_is_data():
    model = SheetModel(HEAD + "J = -ll").fit([[1], [1], [1]], [0, 1, 1])
    shares = pickle.loads(pickle.dumps(model)).predict_proba([[1]])
    np.testing.assert_allclose(shares, [[1 / 3, 2 / 3]], rtol=1e-6)


def test_code_holds_the_same_things_fixed_as_the_sheet():
    assert Sheet(HEAD + "J = E(s * stop_gradient(t))").objective(wrt="t").gradient(t=3) == 3
    slope = Sheet(HEAD).lambdify("X, w", "grad(E(b @ b) + sum(sigmoid(eta)), p)")
    np.testing.assert_allclose(slope(np.eye(2), np.ones(2)), [1, 1])


@pytest.mark.parametrize(
    "use",
    [
        lambda sheet: Sheet(sheet).export(wrt="w"),
        lambda sheet: Sheet(sheet).lambdify("X, y, w, t", "J"),
        lambda sheet: SheetModel(sheet).fit([[0], [1]], [0, 1]),
        lambda sheet: BoostingLoss(sheet, wrt="eta"),
        ScipyProblem,
    ],
)
@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("J = h(eta - y)", "h is an unknown function"),
        ("assume(E(e) == 0)\nJ = E(e @ (eta - y))", r"E\(e @ \(eta - y\)\) has no closed form"),
        ("r: Normal(eta, t)\nJ = E(r @ r)", "r has a law only if"),
    ],
)
def test_what_cannot_be_computed_is_refused(use, lines, cause):
    with pytest.raises(InputError, match=cause):
        use(HEAD + lines)


def test_a_report_says_why_it_has_no_code():
    sheet = read_sheet("t: Real\ng: Function\nJ = g(t)\nassume(t > 0)\nassert J + t > J")
    chapter = sheet_chapter(sheet, Choice(added={Part.CODE}), lambda stage: None)
    said = " ".join(getattr(block, "text", "") for block in chapter.blocks)
    assert "g is an unknown function" in said and "assume" in said
