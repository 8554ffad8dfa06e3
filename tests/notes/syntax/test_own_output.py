"""The LaTeX that gradproof prints is notation that it reads."""

import pytest

from gradproof._expression.functions import FUNCTIONS
from gradproof._expression.nodes import elementwise, number, symbol
from gradproof._notes.syntax import parse_formula
from gradproof._notes.syntax.tree import Name, Unreadable
from gradproof._printing.indices import index_latex
from gradproof._printing.latex import latex
from gradproof._printing.names import name_latex
from tests.printing.readback import samples


def faults(text):
    (statement,) = parse_formula(text)
    trees = [side.tree for side in statement.sides] + list(statement.conditions)
    return [(text, tree.reason) for tree in trees if isinstance(tree, Unreadable)]


@pytest.mark.parametrize("form", [latex, index_latex])
def test_random_expressions(form):
    assert [fault for expr in samples(150) for fault in faults(form(expr))] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function(name):
    args = [number(2), symbol("x", ()), symbol("y", ())][: FUNCTIONS[name].arity]
    assert faults(latex(elementwise(name, *(args if args[1:] else [symbol("x", ())])))) == []


@pytest.mark.parametrize(
    "name", ["alpha", "W1", "y_hat", "w_star", "w_old", "same_class", "loss2", "_x", "重量", "eps"]
)
def test_a_name_stays_one_name(name):
    (statement,) = parse_formula(name_latex(name))
    assert isinstance(statement.sides[0].tree, Name)
