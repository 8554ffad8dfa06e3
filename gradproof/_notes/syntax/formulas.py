"""A formula as statements, each with its conditions and remarks."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from gradproof import _limits
from gradproof._notes.syntax.chains import chain, is_equation_number, usual_tree
from gradproof._notes.syntax.layout import CONDITIONS, Clause, clauses
from gradproof._notes.syntax.markup import tokenize
from gradproof._notes.syntax.statements import Link, Reading, Side, Statement
from gradproof._notes.syntax.tokens import (
    INFIXES,
    NAMES,
    SCRIPTS,
    Malformed,
    Token,
    Tokens,
    at,
    holds,
    without,
)
from gradproof._notes.syntax.tree import Node, Unreadable

_CONNECTIVES = ("implies", "iff", "where", "subject to", "and", "or", "text")
_CASE = re.compile(r"[i-n]=[i-n]|[a-z][i-n]?=[+-]?[01]")
_RELATION = re.compile(r"[=≤≥]|\\[lg]eq?(?:slant)?(?![a-z])")
_RESTRICTING = ("!=", "<", "<=", ">", ">=")


def parse_formula(latex: str, words: Collection[str] = ()) -> tuple[Statement, ...]:
    """The statements of a formula. What cannot be parsed is an `Unreadable` side, never an error.

    `words` are names of several letters to be read as one even when they are written bare.
    """
    try:
        if len(latex) > _limits.FORMULA_CHARACTERS:
            raise Malformed(f"it is longer than {_limits.FORMULA_CHARACTERS:,} characters")
        found = clauses(tokenize(latex, words))
    except Malformed as fault:
        return (_unreadable(str(fault), latex),)
    return tuple(_statement(draft, latex) for draft in _drafts(found, latex))


@dataclass
class _Draft:
    tokens: list[Token] = field(default_factory=list)
    connective: str = ""
    conditions: list[Node] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def _unreadable(reason: str, latex: str) -> Statement:
    """It has two sides if it has a relation, so that it counts as a step that was skipped."""
    readings = (Reading(Unreadable(reason)),)
    if not (sign := _RELATION.search(latex)):
        return Statement((Side(readings, 0, len(latex)),))
    sides = Side(readings, 0, sign.start()), Side(readings, sign.end(), len(latex))
    return Statement(sides, (Link("="),))


def _drafts(found: list[Clause], latex: str) -> list[_Draft]:
    """What stands before the first statement belongs to it, and all else to the one before."""
    drafts = [_Draft()]
    restricting = False
    padded = [Clause("row"), *found, Clause("row")]
    for previous, clause, following in zip(padded, found, padded[2:], strict=False):
        draft, tokens = drafts[-1], clause.tokens
        listed = restricting and clause.cause in ("and", "or", "comma")
        implied = bool(draft.tokens) and (listed or _restricts(clause, draft))
        restricting = clause.cause in CONDITIONS or (implied and following.cause != "if")
        if clause.cause == "colon" and draft.tokens and draft.conditions:
            drafts.append(draft := _Draft(conditions=[draft.conditions.pop()]))
        if clause.words:
            draft.remarks.append(clause.words)
        elif clause.cause == "otherwise":
            draft.conditions.append(Unreadable("otherwise"))
        elif restricting:
            _restrict(draft, clause)
        elif _is_label(clause, following):
            continue
        elif draft.tokens and (_is_subject(clause, following) or _is_object(previous, clause)):
            draft.remarks.append(latex[tokens[0].start : tokens[-1].end])
        elif draft.tokens and not clause.is_chain and clause.cause in ("gap", "row", "comma"):
            _add_loose(drafts, clause, latex)
        else:
            if draft.tokens:
                drafts.append(draft := _Draft(remarks=[previous.words] * bool(previous.words)))
            draft.tokens = list(tokens)
            draft.connective = clause.cause if clause.cause in _CONNECTIVES else ""
    return [draft for draft in drafts if draft.tokens]


def _is_label(clause: Clause, following: Clause) -> bool:
    r"""Whether it numbers the statement after it, as in `(a) \quad x = y`."""
    if clause.cause != "row" or following.cause != "gap" or not following.is_chain:
        return False
    token, *rest = clause.tokens
    is_short = token.kind == "bracket" and not holds(token.inner, *INFIXES)
    return not rest and (is_short or token.kind == "number")


def _is_subject(clause: Clause, following: Clause) -> bool:
    r"""Whether it begins a remark, as in `\quad A \text{ is symmetric}`."""
    is_loose = not clause.is_chain and clause.cause in ("gap", "comma")
    return is_loose and following.words.partition(" ")[0] in ("is", "are", "has", "does")


def _is_object(previous: Clause, clause: Clause) -> bool:
    r"""Whether it ends a remark, as in `\quad \text{Marginalise} \quad z`."""
    is_word = previous.cause == "gap" and [each.kind for each in previous.tokens] == ["word"]
    return is_word and clause.cause == "gap" and not clause.is_chain


def _restricts(clause: Clause, draft: _Draft) -> bool:
    r"""Whether a later clause is a condition: `(x > 0)`, `i \ne k` or `j = 1, \dots, n`."""
    tokens = without(clause.tokens, *SCRIPTS)
    if clause.cause not in ("gap", "comma") or not holds(draft.tokens, "relation"):
        return False
    if len(tokens) == 1 and tokens[0].kind == "bracket":
        return holds(tokens[0].inner, "relation")
    relations = [token.text for token in tokens if token.kind == "relation"]
    if not relations or at(tokens, 1).kind != "relation":
        return False
    if draft.connective == "subject to":
        return relations == ["="] and holds(tokens, "dots")
    equation = any(token.is_a("relation", "=", ":=") for token in draft.tokens)
    if relations == ["="]:
        counts = at(tokens, 2).kind == "number" and holds(tokens, "separator", "dots")
        return counts or (equation and _selects_case(clause.tokens, draft))
    return equation and all(relation in _RESTRICTING for relation in relations)


def _selects_case(tokens: Tokens, draft: _Draft) -> bool:
    """`i = j` or `y_i = 1` does so after a claim, but `b = 1` does not after `a = 0`."""
    written = "".join(token.text if token.kind != "_" else token.inner[0].text for token in tokens)
    defines = at(without(draft.tokens[:4], *SCRIPTS), 1).kind == "relation"
    return not defines and bool(_CASE.fullmatch(written))


def _restrict(draft: _Draft, clause: Clause) -> None:
    tokens: Tokens = clause.tokens
    if len(tokens) == 1 and tokens[0].kind == "bracket":
        tokens = tokens[0].inner
    tokens = _after_words(tokens)
    if clause.cause == "or":
        draft.conditions[-1:] = [Unreadable('a condition has an "or"')]
    else:
        draft.conditions.append(usual_tree(tokens))


def _after_words(tokens: Tokens) -> Tokens:
    r"""The relation in `\text{since } a = b`."""
    while at(tokens, 0).kind in ("keyword", "text") and at(tokens, 1).kind not in INFIXES:
        tokens = tokens[1:]
    return tokens


def _add_loose(drafts: list[_Draft], clause: Clause, latex: str) -> None:
    """An expression that stands apart: a label, a remark, or perhaps the rest of the last side."""
    draft, tokens = drafts[-1], clause.tokens
    if is_equation_number(tokens[-1]) and not without(tokens[:-1], "dots"):
        return
    wordy = tokens[0].kind == "word" and not holds(tokens, *INFIXES, "bracket")
    aside = len(tokens) == 1 and tokens[0].kind in ("bracket", "dots") and clause.cause != "row"
    if wordy or aside:
        draft.remarks.append(latex[tokens[0].start : tokens[-1].end])
    elif holds(draft.tokens, "relation") and clause.cause != "comma":
        reason = "it is not clear whether what stands apart from this side belongs to it"
        fault = Token("bad", reason, tokens[0].start, tokens[-1].end)
        draft.tokens.insert(sum(each.start < fault.start for each in draft.tokens), fault)
    else:
        drafts.append(_Draft(list(tokens)))


def _statement(draft: _Draft, latex: str) -> Statement:
    tokens, conditions = draft.tokens, list(draft.conditions)
    if _ends_with_condition(tokens):
        conditions.insert(0, usual_tree(_after_words(tokens[-1].inner)))
        tokens = tokens[:-1]
    sides, links = chain(tokens, latex)
    return Statement(sides, links, draft.connective, tuple(conditions), tuple(draft.remarks))


def _ends_with_condition(tokens: Tokens) -> bool:
    r"""As in `w_j = 0 (j = 1, \dots, n)`, but not in `P(y = 1)`."""
    last, before = tokens[-1], at(tokens, len(tokens) - 2)
    if not last.is_a("bracket", "()") or before.kind in ("nothing", *INFIXES):
        return False
    if not holds(last.inner, "relation") or holds(last.inner, "bar") or before.text == "1":
        return False
    return holds(last.inner, "dots") or before.kind not in (*NAMES, *SCRIPTS)
