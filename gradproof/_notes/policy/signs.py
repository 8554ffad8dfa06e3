"""A false step that one changed sign makes true.

Whatever was misread or left unknown, it would hardly come out as an identity by chance. And if the
step were true as well, the term with that sign would be 0. So few guards apply to such a slip.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradproof._checking.result import Verdict
from gradproof._expression.nodes import symbols
from gradproof._notes.policy import guards, wording
from gradproof._notes.policy.answers import Answer
from gradproof._notes.policy.substitutions import may_balance
from gradproof._notes.policy.trials import Trial
from gradproof._notes.reading.choices import PROVABLE, Choices
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Array
from gradproof._notes.scope import facts, terms
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.questions import Question
from gradproof._notes.syntax import tree
from gradproof._printing.text import text

_SIGNS = 32  # of one step
_READINGS = 5  # of one route
_PARTS = 6_000  # that may be read for one step
_SIGN = re.compile("[+-]")
_SCRIPT = re.compile(
    r"_\s*\{(?:[^{}]|\{[^{}]*\})*\}|[_^]\s*[+-]|\^\s*\{\s*(?:[(\[][^{}]*[)\]]|[+-]1?T?)\s*\}"
)
_CLOSING = re.compile(r"\s*(?:\\(?:right|[bB]igg?r?)\s*)?\\?$")
_SHOWN = 80  # characters of what follows a sign


class Repair(NamedTuple):
    question: Question
    latex: str  # of the side that is changed
    words: str


def repairs(question: Question, scope: Scope) -> Iterator[Repair]:
    """The step with each sign changed, and with a minus before each side."""
    for side in (question.right, question.left):
        written = side.latex
        own = scope.survey.retyped(side, written) if written else None
        if own is None or own.tree != side.tree:
            continue
        changes = [
            (
                f"{written[: sign.start()]}{'+' if sign[0] == '-' else '-'}{written[sign.end() :]}",
                f"The sign before {_excerpt(written[sign.end() :])} is wrong.",
            )
            for sign in _SIGN.finditer(_SCRIPT.sub(lambda script: " " * len(script[0]), written))
        ]
        if question.relation == "propto":  # its factor may be negative
            changes = changes[written.lstrip(" &{").startswith(("+", "-")) :]
        elif side is question.right and not written.lstrip(" &{").startswith(("+", "-")):
            changes.append((f"-{written}", f"A minus is missing before {_excerpt(written)}."))
        for latex, words in changes[:_SIGNS]:
            if changed := scope.survey.retyped(side, latex):
                yield Repair(question.with_side(side, changed), wording.tidy(latex), words)


def _excerpt(latex: str) -> str:
    """The term at its start."""
    depth, end = 0, len(latex)
    for at, character in enumerate(latex):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or (not depth and character in "+-" and latex[:at].strip()):
            end = at
            break
    written = _CLOSING.sub("", wording.tidy(latex[:end]))
    return f"${written}$" if len(written) <= _SHOWN else f"{written[:_SHOWN]}..."


def slip(trials: Sequence[Trial]) -> Answer | None:
    """Even a loose reading counts, if the step as written is true in none."""
    is_loose = not any(each.truth for each in trials)
    suspects = [(trial, read) for trial in trials for read in _suspects(trial, is_loose)]
    if not suspects or trials[0].question.relation not in ("=", "propto"):
        return None
    question, scope = trials[0].question, trials[0].scope
    found, seen, parts = list(repairs(question, scope)), set(), 0
    for trial, read in sorted(suspects, key=lambda x: (not _is_strict(*x), _strays(x[1]))):
        if read.claim in seen or parts > _PARTS:
            continue
        seen.add(read.claim)
        for repair in found:
            choices = Choices(read.context.choices.taken)
            mended = read_step(repair.question, scope, choices, trial.route)
            parts += choices.work
            if not mended.claim or mended.claim == read.claim or mended.cost > read.cost:
                continue
            if trial.result(mended) and not guards.against_proof(mended):
                if guards.against_slip(read, mended):
                    return None
                return _refuted(read, mended, repair)
    return None


def _suspects(trial: Trial, is_loose: bool) -> list[Read]:
    reads = [x for x in trial.untrue if _is_strict(trial, x) or (is_loose and _is_general(x))]
    return [x for x in reads[:_READINGS] if x.cost <= PROVABLE and _may_balance(x)]


def _is_general(read: Read) -> bool:
    """The step may be about another case than one that is defined."""
    return all(each.standing is Standing.FIRM for each in read.context.symbols.defined.values())


def _is_strict(trial: Trial, read: Read) -> bool:
    return not read.context.assumed.liberties and read.cost <= trial.least


def _strays(read: Read) -> int:
    left, right = ({*symbols(side)} for side in read.sides)
    return len(right - left) + read.context.assumed.is_opaque


def _may_balance(read: Read) -> bool:
    """No sign makes up for a symbol that one side has once, and the other lacks."""
    outline = read.context.outline
    left, right = ({x.name for x in symbols(side)} for side in read.sides)
    lonely = [x for x in read.arrays if (x.name in left) != (x.name in right) and not x.slope]
    if read.route.assumptions:
        return may_balance(outline.trees)
    if outline.derivatives:
        lonely = [x for x in lonely if x.name in right or x.is_moving]
    counts = Counter(each.text for each in terms.names(*outline.trees))
    calls = Counter(
        facts.pattern(x, read.scope.survey.alphabet)
        for x in outline.nodes
        if isinstance(x, tree.Call)
    )

    def may_vanish(array: Array) -> bool:
        if array.term is None:
            return counts[array.use.name.text] != 1 or array.domain.sums_to_one
        alike = (x for x in lonely if x.term and x.use.name.text == array.use.name.text)
        is_paired = any((x.name in left) != (array.name in left) for x in alike)
        has_sign = any(isinstance(x, tree.Add | tree.Negative) for x in terms.values(array.term))
        return (is_paired and has_sign) or (max(calls.values(), default=0) > 1 and len(lonely) == 1)

    return all(map(may_vanish, lonely))


def _refuted(read: Read, mended: Read, repair: Repair) -> Answer | None:
    assert read.claim is not None
    result = wording.counterexample(read.claim)
    if result.verdict is not Verdict.REFUTED:
        return None
    is_right = repair.question.left is read.question.left
    correct = text(mended.sides[is_right]) if wording.is_plain(read) else repair.latex
    reason = " ".join([*wording.failure(read), repair.words])
    result = replace(result, reason=reason, correct=correct, correct_latex=repair.latex)
    return Answer(result, wording.reading(read), differs=True, is_slip=True)
