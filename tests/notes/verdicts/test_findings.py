"""Roles, notices, hints and corrections."""

import cProfile
import pstats

import pytest

from gradproof import InputError
from gradproof._notes.findings import Role
from gradproof._notes.policy import check
from tests.notes.verdicts.marks import findings

SQUARES = r"$$J(w) = \|Xw - y\|^2$$" + "\n\n"
SHAPES = (
    r"Let $X \in \mathbb{R}^{m \times n}$, $w \in \mathbb{R}^n$, $y \in \mathbb{R}^m$." + "\n\n"
)


def hint(text):
    return f"<!-- gradproof: {text} -->\n\n"


def verdicts(text):
    return [str(step.result.verdict) for step in findings(text).steps]


@pytest.mark.parametrize(
    ("formula", "role"),
    [
        (r"x \in \mathbb{R}^n", Role.DECLARATION),
        (r"x = (x_1, \dots, x_n)^T", Role.DECLARATION),
        (r"S = S^T", Role.DECLARATION),
        (r"p = \sigma(w^T x)", Role.DEFINITION),
        (r"w \leftarrow w - \eta g", Role.UPDATE),
        (r"w^{(t+1)} = w^{(t)} - \eta g", Role.UPDATE),
        (r"w^T x + b = 0", Role.EQUATION),
        (r"y (w^T x + b) \ge 1", Role.EQUATION),
        (r"X^T X", Role.MENTION),
    ],
)
def test_a_formula_that_claims_nothing_has_a_role(formula, role):
    found = findings(f"$${formula}$$")
    assert not found.steps
    assert [remark.role for remark in found.remarks] == [role]


def test_restating_a_name_differently_is_a_notice():
    found = findings(SQUARES + r"$$J(w) = \frac12 \|Xw - y\|^2$$")
    assert not found.steps
    assert [notice.message for notice in found.notices] == [
        "J is restated here, and differs from its definition on line 1."
    ]


def test_an_inequality_that_cannot_be_read_is_listed():
    assert verdicts(r"$$\begin{matrix} a \le b \end{array}$$") == ["skipped"]


def test_restating_a_name_equally_is_proved():
    assert verdicts(SQUARES + r"$$J(w) = (y - Xw)^T (y - Xw)$$") == ["proved"]


def test_the_latest_definition_decides():
    ridge = r"$$J(w) = \|Xw - y\|^2 + \lambda \|w\|^2$$" + "\n\n"
    assert verdicts(SQUARES + ridge + r"$$\nabla J = 2X^T(Xw - y)$$") == ["refuted"]


def test_a_definition_against_its_domain_is_a_notice():
    (notice,) = findings(r"Let $y \in \{0, 1\}$. Then $y = e^t / (1 + e^t)$.").notices
    assert "against its declaration" in notice.message


def test_the_hint_of_a_skip_settles_it():
    claim = r"$$\nabla_x x^T A x = 2Ax$$"
    (step,) = findings(claim).steps
    assert (step.result.verdict, step.hint) == ("skipped", "A: Symmetric[n, n]")
    assert verdicts(hint(step.hint) + claim) == ["proved"]
    assert verdicts(hint("A: Real[n, n]") + claim) == ["refuted"]


@pytest.mark.parametrize(
    ("before", "given", "formula", "without", "verdict"),
    [
        (SHAPES + SQUARES, "r = X @ w - y", r"\nabla J = 2 X^T r", "skipped", "proved"),
        (SQUARES, "r = X @ w - y", r"\nabla J = X^T r", "skipped", "refuted"),
        (SQUARES, "let $r = y - Xw$", r"\nabla J = -2 X^T r", "skipped", "proved"),
        (SQUARES, "alias L = J", r"\nabla_w L = 2X^T(Xw - y)", "skipped", "proved"),
        (SQUARES, "forget J", r"\nabla_w J = X^T(Xw - y)", "refuted", "skipped"),
        (SQUARES, "skip", r"\nabla_w J = X^T(Xw - y)", "refuted", "skipped"),
        ("", "A stacks x", r"\sum_i x_i x_i^T = A^T A", "skipped", "proved"),
        ("", "X stacks x as columns", r"\sum_i x_i x_i^T = X X^T", "proved", "proved"),
        ("", "claim", r"(x + 1)^2 = x^2 + 1", "skipped", "refuted"),
        (
            "",
            "layout numerator",
            r"\frac{\partial a^T X b}{\partial X} = b a^T",
            "skipped",
            "proved",
        ),
        (
            "",
            "layout denominator",
            r"\frac{\partial a^T X b}{\partial X} = b a^T",
            "skipped",
            "refuted",
        ),
    ],
)
def test_a_hint_changes_a_verdict(before, given, formula, without, verdict):
    assert verdicts(f"{before}$${formula}$$") == [without]
    assert verdicts(f"{before}{hint(given)}$${formula}$$") == [verdict]


@pytest.mark.parametrize(("inverse", "verdict"), [("(X^TX)", "proved"), ("(2X^TX)", "refuted")])
def test_a_hint_names_what_a_formula_minimises(inverse, verdict):
    formula = rf"$$\hat{{w}} = {inverse}^{{-1}} X^T y$$"
    assert verdicts(SHAPES + SQUARES + formula) == []
    assert verdicts(SHAPES + SQUARES + hint("minimises J") + formula) == [verdict]


def test_a_hint_can_assert():
    text = SHAPES + SQUARES + hint("assert convex(J, w); assert grad(J, w) == X.T @ (X @ w - y)")
    assert verdicts(text) == ["proved", "refuted"]


def test_a_mistake_on_purpose():
    (step,) = findings(SQUARES + hint("wrong") + r"$$\nabla J = X^T(Xw - y)$$").steps
    assert step.on_purpose
    found = findings(SQUARES + hint("wrong") + r"$$\nabla J = 2X^T(Xw - y)$$")
    assert not found.steps[0].on_purpose
    assert "but it holds" in found.notices[0].message


def test_a_hint_that_cannot_be_applied_is_bad_input():
    with pytest.raises(InputError, match="defined in terms of itself"):
        findings(hint("r = r + 1") + SQUARES)


@pytest.mark.parametrize(
    ("left", "wrong", "written"),
    [
        (r"\nabla_{\vec{w}} (\vec{a} \cdot \vec{w})^2", r"\vec{a}", r"\vec{a}"),
        (r"\nabla_{\mathbf{w}} \|\Phi \mathbf{w}\|^2", r"\Phi^T \Phi", r"\mathbf{w}"),
        (
            r"\frac{\partial}{\partial w_k} \sum_i (w^T x^{(i)})^2",
            r"\sum_i x_k^{(i)}",
            "x_{k}^{(i)}",
        ),
    ],
)
def test_a_correction_is_in_the_same_symbols_and_is_right(left, wrong, written):
    (step,) = findings(f"$${left} = {wrong}$$").steps
    assert written in step.result.correct_latex
    assert verdicts(f"$${left} = {step.result.correct_latex}$$") == ["proved"]


def test_a_fault_in_one_step_does_not_stop_the_run(monkeypatch):
    judge = check.judge

    def faulty(question, *rest):
        return judge(question, *rest) if question.position else 1 / 0

    monkeypatch.setattr(check, "judge", faulty)
    found = findings("$$a + b = b + a$$\n\n$$2 a = a + a$$")
    first, second = found.steps
    assert [type(fault.error) for fault in found.faults] == [ZeroDivisionError]
    assert "internal error" in first.result.reason
    assert second.result


def test_definitions_that_double_at_each_level_are_given_up():
    chain = [f"$$a_{{{n + 1}}} = a_{{{n}}}^2 + \\sin a_{{{n}}}$$" for n in range(40)]
    assert verdicts("\n\n".join([*chain, r"$$2 a_{40} = a_{40} + a_{0}$$"])) == ["skipped"]


def test_work_grows_in_line_with_the_document():
    section = (
        "## Again\n\n" + SHAPES + SQUARES + r"$$\nabla J = 2X^T(Xw - y) = X^T(Xw - y)$$" + "\n\n"
    )

    def calls(copies):
        with cProfile.Profile() as profile:
            findings(section * copies)
        return pstats.Stats(profile).total_calls

    calls(1)  # imports
    assert calls(30) < 11.5 * calls(3)


def test_a_penalty_without_the_intercept_is_read_as_a_slice_and_corrected_without_one():
    (step,) = findings(
        r"Let $\theta \in \mathbb{R}^{n+1}$. $$R = \sum_{j=1}^n \theta_j^2$$"
        r"$$\frac{\partial R}{\partial \theta_j} = \theta_j, \quad j = 1, \dots, n$$"
    ).steps
    assert step.reading.startswith("theta: Real[n + 1]; R = sum(theta[1:]**2)")
    assert step.result.correct_latex == r"2 (1 - \delta_{j,1})\, \theta_{j}"
