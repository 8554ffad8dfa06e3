"""From the syntax trees of a document to verdicts. docs/notation.md states the rules.

| Stage | Modules |
|---|---|
| The statements, and the habits of the notation | `passages`, `survey`, `names`, `prose` |
| What each statement does | `roles`, `declarations`, `definitions`, `directives`, `scope` |
| One reading of a step | `claims`, `evaluate` and the modules that it calls, `closing` |
| All its readings | `choices`, `judge`, `accidents`, `doubts`, `rescues`, `misfits`, `counting` |
| The document as a whole | `check`, `layouts`, `constraints`, `domains`, `wording` |
"""

from gradproof._notes.policy.check import check_document, findings_in

__all__ = ["check_document", "findings_in"]
