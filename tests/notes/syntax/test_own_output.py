"""The LaTeX that gradproof prints is notation that it reads."""

from collections import Counter

import pytest

from gradproof._expression.nodes import elementwise, number, symbol, walk, with_args
from gradproof._notes.documents import parse_document
from gradproof._notes.syntax import parse_formula
from gradproof._notes.syntax.tree import Name, Unreadable
from gradproof._printing.indices import index_latex
from gradproof._printing.latex import latex
from gradproof._printing.names import name_latex
from gradproof._printing.text import declaration, text
from tests.notes.verdicts.marks import check_document
from tests.printing.readback import samples
from tests.soundness.generate import WRITTEN, Maker


def faults(printed):
    (statement,) = parse_formula(printed)
    trees = [side.tree for side in statement.sides] + list(statement.conditions)
    return [(printed, tree.reason) for tree in trees if isinstance(tree, Unreadable)]


@pytest.mark.parametrize("form", [latex, index_latex])
def test_random_expressions(form):
    assert [fault for expr in samples(150) for fault in faults(form(expr))] == []


@pytest.mark.parametrize("name", WRITTEN)
def test_every_function(name):
    args = [number(2), symbol("x", ()), symbol("y", ())][: WRITTEN[name].arity]
    assert faults(latex(elementwise(name, *(args if args[1:] else [symbol("x", ())])))) == []


@pytest.mark.parametrize(
    "name", ["alpha", "W1", "y_hat", "w_star", "w_old", "same_class", "loss2", "_x", "重量", "eps"]
)
def test_a_name_stays_one_name(name):
    (statement,) = parse_formula(name_latex(name))
    assert isinstance(statement.sides[0].tree, Name)


def lettered(expr):
    """With the letters of a textbook for its symbols, and without definitions."""
    pools = [iter(["alpha", "beta", "gamma", "tau", "eta"]), iter("xyzwuv"), iter("ABCXYW")]
    done = {}
    for part in walk(expr):
        args = [done[arg] for arg in part.args]
        if part.op == "symbol":
            done[part] = symbol(next(pools[min(part.ndim, 2)]), part.shape, part.domain)
        else:
            done[part] = args[0] if part.op == "named" else with_args(part, args) if args else part
    return done[expr]


def test_a_matrix_form_reads_back_as_an_equal_expression():
    verdicts = Counter()
    for maker in map(Maker, range(130)):
        expr = lettered(maker.expr(maker.shape(2), 2))
        hints = [declaration(part) for part in walk(expr) if part.op == "symbol"]
        if hints and all(part.ndim <= 2 for part in walk(expr)):
            lines = [f"<!-- gradproof: {hint} -->" for hint in (*hints, f"equals {text(expr)}")]
            notes = "\n".join([*lines, "", f"$${latex(expr)}$$"])
            (step,) = check_document(parse_document(notes, "notes.md")).steps
            assert step.result.verdict != "refuted", notes
            verdicts[step.result.verdict] += 1
    assert verdicts["proved"] >= 0.85 * verdicts.total()
