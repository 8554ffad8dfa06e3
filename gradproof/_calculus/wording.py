"""The names of the rules that a step applies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gradproof._expression.domains import Domain
from gradproof._expression.functions import FUNCTIONS, OPERATORS
from gradproof._expression.nodes import Expr
from gradproof._kernel.proof import Proof, Unproved
from gradproof._printing.text import text

_LONGEST = 40  # a longer definition is cited by its name alone
_FUNCTIONS = {
    **{name: name for name in FUNCTIONS if name not in OPERATORS},
    **{name: f"the {name}" for name in ("sigmoid", "softmax", "softplus", "maximum", "minimum")},
    "abs": "the absolute value",
    "det": "the determinant",
    "inv": "the inverse",
    "log_softmax": "the log-softmax",
    "logdet": "the log-determinant",
    "logsumexp": "log-sum-exp",
    "norm": "the norm",
    "norm1": "the 1-norm",
    "solve": "the inverse",
    "sqrt": "the square root",
    "trace": "the trace",
    "where": "each branch",
}
_FACTS = {
    Domain.BINARY: "{} is 0 or 1",
    Domain.SIGN: "{} is -1 or 1",
    Domain.ONE_HOT: "{} is one-hot, so it sums to 1",
    Domain.SIMPLEX: "{} sums to 1",
    Domain.SYMMETRIC: "{} is symmetric",
    Domain.POS_DEF: "{} is symmetric",
}


def listed(items: Iterable[str]) -> str:
    *first, last = dict.fromkeys(items)
    return f"{', '.join(first)} and {last}" if first else last


def derivative_of(parts: Sequence[Expr], moving: set[Expr]) -> str | None:
    """As in "derivative of log and the square", for the nonlinear ones among the nodes."""
    names = [name for part in parts if (name := _nonlinear(part, moving))]
    return f"derivative of {listed(names)}" if names else None


def _nonlinear(part: Expr, moving: set[Expr]) -> str | None:
    varies = [arg in moving for arg in part.args]
    if part.op == "pow":
        return "the square" if part.args[1].value == 2 else "the power"
    if part.op == "div" and varies[1]:
        return "a quotient"
    if part.op in ("mul", "matmul", "einsum", "outer") and sum(varies) > 1:
        return "a product"
    return _FUNCTIONS.get(part.op)


def chain_rule(through: Sequence[Expr], derivative: str | None) -> str:
    if not through:
        return (derivative or "derivative of a linear function").replace("d", "D", 1)
    definitions = (f"{each.name} = {text(each.args[0])}" for each in through)
    cited = (d if len(d) <= _LONGEST else d.partition(" ")[0] for d in definitions)
    return f"Chain rule through {listed(cited)}" + (f": {derivative}" if derivative else "")


def recognition(found: Expr) -> str:
    core = next(part for part in _spine(found) if part.op in _FUNCTIONS)
    return f"Recognise {_FUNCTIONS[core.op]}"


def _spine(expr: Expr) -> Iterable[Expr]:
    yield expr
    for arg in expr.args:
        yield from _spine(arg)


def with_facts(rule: str, proof: Proof | Unproved) -> str:
    """The rule, with the declared facts that its proof needed."""
    used = proof.domains if isinstance(proof, Proof) else ()
    facts = [_FACTS[each.domain].format(each.name) for each in used if each.domain in _FACTS]
    return f"{rule}, since {listed(facts)}" if facts else rule
