"""From the readings of a step to its verdict. docs/notation.md states the rules.

| Stage | Modules |
|---|---|
| The document, in order | `check`, `layouts`, `domains` |
| The routes along which a step is tried | `judge`, `substitutions`, `equations`, `counting` |
| The readings of one route | `trials`, `misfits` |
| Whether a false step is a mistake | `refutations`, `signs` |
| What stands against a verdict | `guards`: `doubts`, `excuses`, `intents`, `accidents` |
| What the author is told | `answers`, `wording` |
"""

from gradproof._notes.policy.check import findings_in

__all__ = ["findings_in"]
