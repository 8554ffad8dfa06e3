"""The names of the standard functions, and the usual letters of weights."""

from __future__ import annotations

from collections.abc import Callable

from gradproof._expression.nodes import Expr
from gradproof._expression.operations import arrays, functions
from gradproof._expression.operations.record import Operation
from gradproof._expression.operations.signatures import square_to_scalar
from gradproof._notes.syntax.tree import Name

WEIGHTS = ("w", "W", "theta", "beta")

# A document may define these in its own way. The others are never redefined.
CONVENTIONAL: dict[str, Callable[[Expr], Expr]] = {
    **dict.fromkeys(("sigmoid", "logistic", "expit", "sigm", "sigma"), functions.sigmoid),
    **dict.fromkeys(("sign", "sgn"), functions.sign),
    "softplus": functions.softplus,
    "relu": lambda x: functions.maximum(x, 0),
    "logit": lambda x: functions.log(x / (1 - x)),
}
ELEMENTARY: dict[str, Callable[[Expr], Expr]] = {
    **{
        name: function
        for name, function in functions.FUNCTIONS.items()
        if function.arity == 1 and name not in (*functions.OPERATORS, *CONVENTIONAL)
    },
    "ln": functions.log,
    "tan": lambda x: functions.sin(x) / functions.cos(x),
    "cot": lambda x: functions.cos(x) / functions.sin(x),
    "sec": lambda x: 1 / functions.cos(x),
    "csc": lambda x: 1 / functions.sin(x),
    "sech": lambda x: 1 / functions.cosh(x),
}
OF_MATRICES: dict[str, Operation[...]] = {
    **{name: each for name, each in arrays.RECORDS.items() if each.signature is square_to_scalar},
    "tr": arrays.trace,
}
ALONG = {
    "softmax": "softmax",
    "logsumexp": "logsumexp",
    "lse": "logsumexp",
    "sum": "sum",
    "mean": "mean",
}
OF_SEVERAL = {"max": functions.maximum, "min": functions.minimum, "logaddexp": functions.logaddexp}


def standard_word(name: Name) -> str | None:
    """The standard function that a name spells, if any."""
    word = name.text if name.text in ("Sigma", "Gamma") else name.text.lower()
    tables = (
        CONVENTIONAL,
        ELEMENTARY,
        OF_MATRICES,
        ALONG,
        OF_SEVERAL,
        ("diag", "clip", "Gamma", "psi"),
    )
    return word if not name.accents and any(word in table for table in tables) else None


def is_definable(name: Name) -> bool:
    word = standard_word(name)
    return word is None or word in (*CONVENTIONAL, *ALONG, "Gamma", "psi")
