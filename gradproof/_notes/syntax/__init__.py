"""From the LaTeX of one formula to its syntax tree.

| Stage | Modules |
|---|---|
| Characters to nested tokens | `lexer`, `markup`, `conventions`, `physics`, `words`, `brackets` |
| Tokens to statements and their sides | `layout`, `formulas`, `chains` |
| A side to a tree | `expressions`, `scripts`, `operators`, `tables`, `series`, `offsets` |
| Integrals and expectations | `integrals`, `probability` |
| What has no brackets, and its other readings | `reach`, `operands`, `choices` |
"""

from gradproof._notes.syntax.calls import settle_calls
from gradproof._notes.syntax.formulas import parse_formula
from gradproof._notes.syntax.series import Progression, progression
from gradproof._notes.syntax.statements import Link, Reading, Side, Statement

__all__ = [
    "Link",
    "Progression",
    "Reading",
    "Side",
    "Statement",
    "parse_formula",
    "progression",
    "settle_calls",
]
