"""Calls that are settled once the functions are known, and the rule behind an ellipsis."""

import pytest

from gradproof._notes.syntax import parse_formula, progression, settle_calls
from tests.notes.syntax.outline import items, show


def tree(latex):
    return parse_formula(latex)[0].sides[0].tree


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        ("f(b + c)^2", "pow(f<(b + c)>,2)"),
        ("a(b + c)^2", "(a pow((b + c),2))"),
        ("(a(b + c))^2", "pow((a (b + c)),2)"),
        (r"\sqrt{a(b + c)}", "pow((a (b + c)),(1 / 2))"),
        ("x^T A(x - y)", "(T(x) A (x + -y))"),
        ("p^y(1 - p)^{1 - y}", "(pow(p,y) pow((1 + -p),(1 + -y)))"),
        ("a(b(c + d))^T", "(a T((b (c + d))))"),
        ("a(x)^{f(y)}", "(a pow(x,f<y>))"),
        ("f^2(a(x))", "pow(f<(a x)>,2)"),
        ("f^{-1}(x)", "pow(f,-1)<x>"),
        ("a(x, y)", "a<x,y>"),
    ],
)
def test_only_functions_are_called(latex, expected):
    assert show(settle_calls(tree(latex), lambda call: call.function.text == "f")) == expected


def test_a_list_has_a_general_item():
    rule = progression(tree(r"(1, x_1^T, x_2^T, \dots, x_{n-1}^T, b)").items)
    assert show(rule.general) == "T(x_[i])"
    assert items([rule.index, rule.start, rule.stop]) == "i,1,(n + -1)"
    assert (items(rule.before), items(rule.after)) == ("1", "b")


def test_the_index_of_a_rule_is_a_new_letter():
    assert show(progression(tree(r"(a_{i1}, \dots, a_{in})").items).general) == "a_[i,j]"


@pytest.mark.parametrize(
    "latex", [r"(x_1, \dots, y_n)", r"(x_1, x_2, \dots)", r"(x_5, \dots, x_1)", "(x_1, x_2)"]
)
def test_a_list_without_a_clear_rule(latex):
    assert progression(tree(latex).items) is None
