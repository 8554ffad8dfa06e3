"""The rows and columns of a formula cut into clauses: statements, conditions and remarks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from gradproof._notes.syntax.tokens import (
    BREAKS,
    INFIXES,
    NAMES,
    SCRIPTS,
    SPACE,
    WIDE,
    Token,
    Tokens,
    at,
    holds,
    split_at,
    without,
)
from gradproof._notes.syntax.vocabulary import CASES, FUNCTIONS, MATRICES, WORDS

CONDITIONS = ("if", "for")

_OPEN_ENDED = (*INFIXES, "big", "nabla")
_PUNCTUATION = ("tab", "keyword", "separator")
_AHEAD = 40  # tokens searched for the relation of a statement that may begin here


@dataclass
class Clause:
    """`cause` is what began it: "row", "gap", "comma", "colon", "text" or a keyword's meaning."""

    cause: str
    tokens: list[Token] = field(default_factory=list)
    words: str = ""
    is_chain: bool = False
    aligned: bool = False

    def add(self, token: Token, aligned: bool = False) -> None:
        self.tokens.append(token)
        if token.kind == "relation":
            self.is_chain, self.aligned = True, self.aligned or aligned


def clauses(tokens: Tokens) -> list[Clause]:
    """In order, and each with tokens or words. A chain that goes on in a later row is one."""
    found: list[Clause] = []
    chain: Clause | None = None
    for row in _joined(split_at(list(_flattened(tokens)), "row")):
        pieces = _with_lists(list(_pieces(list(_with_implications(_without_pointer(row))))))
        first = pieces[0] if pieces else Clause("")
        if chain and first.cause == "row" and at(first.tokens, 0).kind == "relation":
            for token in pieces.pop(0).tokens:
                chain.add(token)
            chain = _main([chain, *(piece for piece in pieces if piece.cause == "implies")])
        elif not (chain and chain.aligned and _is_aside(pieces)):
            chain = _main(pieces) or chain
        found += pieces
    return found


def _is_aside(pieces: list[Clause]) -> bool:
    """A "where" row outside the alignment interrupts a chain, and does not take it over."""
    written = [piece for piece in pieces if piece.tokens]
    return bool(written) and written[0].cause == "where" and not any(p.aligned for p in written)


def _main(pieces: list[Clause]) -> Clause | None:
    """The clause that a later row continues: the one that is aligned, or else the last."""
    written = [piece for piece in pieces if piece.tokens]
    chains = [p for p in written[1:] if p.is_chain and p.cause in ("implies", "iff", "comma")]
    return next(iter([piece for piece in written if piece.aligned] + chains[::-1] + written), None)


def _flattened(tokens: Tokens) -> Iterator[Token]:
    """With the rows of `align` and its kin, and of a system in a brace, brought to the top."""
    for position, token in enumerate(tokens):
        if token.kind == "group" and len(tokens) == 1:
            yield from _flattened(token.inner)
        elif token.kind == "environment" and _is_layout(token, at(tokens, position - 1)):
            yield from _flattened(token.inner)
            yield Token("row", "", token.end, token.end)
        else:
            yield token


def _is_layout(environment: Token, before: Token) -> bool:
    if environment.text not in MATRICES | CASES:
        return True
    standing = before.kind in ("nothing", "keyword", "text", "separator", *BREAKS)
    if not standing or environment.text in MATRICES:
        return standing and holds(environment.inner, "relation")
    return next(_pieces(split_at(environment.inner, "row")[0]), Clause("")).is_chain


def _joined(rows: list[list[Token]]) -> list[list[Token]]:
    """The rows, with an expression that is broken over several made one."""
    joined: list[list[Token]] = []
    aligned = False
    for row in rows:
        written = [position for position, token in enumerate(row) if token.kind != "tab"]
        is_open = bool(joined) and _last(joined[-1]).kind in _OPEN_ENDED
        if not written or (not is_open and not without(row, "tab", "dots")):
            continue
        first, *rest = row[written[0] : written[-1] + 1]
        if joined and _goes_on(joined[-1], [first, *rest], aligned and row[0].kind == "tab"):
            if joined[-1][-1].is_a(first.kind, first.text) and first.kind in INFIXES:
                joined[-1].pop()  # the sign is repeated after the break, as in Russian books
                if first.text == "-":
                    first = replace(first, kind="bad", text="a minus stands before a minus")
            joined[-1] += [replace(first, space=0), *rest]
        else:
            joined.append(row[: written[-1] + 1])
        aligned = aligned or any({a.kind, b.kind} == {"tab", "relation"} for a, b in pairwise(row))
    return joined


def _goes_on(previous: Tokens, row: Tokens, indented: bool) -> bool:
    last = _last(previous)
    if last.kind in _OPEN_ENDED and last.text != ":":
        return True
    first = _shown(row[0])
    if first.is_a("sign", "-"):
        return last.kind != "separator" and (indented or not holds(row, "relation"))
    return first.kind in ("sign", "operator")


def _shown(token: Token) -> Token:
    r"""What a reader sees first of it: the sign in `\underbrace{-a}`."""
    return _shown(token.inner[0]) if token.kind == "group" else token


def _last(tokens: Tokens) -> Token:
    """The last token but for its scripts."""
    bare = without(tokens[-4:], *SCRIPTS)
    return at(bare, len(bare) - 1)


def _without_pointer(row: Tokens) -> Tokens:
    r"""Without the sign that sets off a remark, as in `a = b && \leftarrow \text{by symmetry}`."""
    for start, token in enumerate(row):
        is_apart = token.space >= WIDE or at(row, start - 1).kind == "tab"
        if is_apart and (token.kind == "bad" or token.text in ("<-", "/")):
            end = start + 1 + (token.text == at(row, start + 1).text)
            if _is_prose(at(row, end)) and holds(row[:start], "relation"):
                return [*row[:start], replace(row[end], kind="text"), *row[end + 1 :]]
    return row


def _is_prose(token: Token) -> bool:
    is_word = token.kind == "word" and token.font == "upright" and token.text not in WORDS
    return is_word or token.kind == "text"


def _with_implications(row: Tokens) -> Iterator[Token]:
    r"""An arrow between two equations is `\Rightarrow`."""
    stated = True
    for position, token in enumerate(row):
        if token.is_a("relation", "->") and stated and _begins_statement(row, position + 1):
            yield replace(token, kind="keyword", text="implies")
            continue
        if token.kind not in BREAKS and (token.kind == "relation" or position == 0):
            stated = token.is_a("relation", "=", "<", "<=", ">", ">=")
        yield token


def _begins_statement(row: Tokens, position: int) -> bool:
    ahead = row[position : position + _AHEAD]
    marks = [each for each in ahead if each.kind in ("relation", "separator", "keyword", "text")]
    return at(marks, 0).kind == "relation" and marks[0].text != "->"


def _pieces(row: Tokens) -> Iterator[Clause]:
    piece = Clause("row")
    for position, token in enumerate(row):
        cause = _cut(piece, row, position)
        if cause and piece.tokens:
            yield piece
            piece = Clause(cause)
        elif token.kind == "keyword" and piece.cause not in CONDITIONS:
            piece.cause = cause
        if token.kind == "text" and cause:
            yield Clause("text", words=token.text)
        elif token.kind not in _PUNCTUATION and not (cause and token.text in (".", ":")):
            piece.add(token, holds([at(row, position - 1), at(row, position + 1)], "tab"))
    if piece.tokens or piece.cause == "otherwise":
        yield piece


def _cut(piece: Clause, row: Tokens, position: int) -> str:
    """Why a new clause begins at this position, or nothing if none does."""
    token, last = row[position], _last(piece.tokens)
    after = at(without(row[position + 1 : position + 3], "tab"), 0)
    if token.kind in ("keyword", "separator"):
        return token.text if token.kind == "keyword" else "comma"
    if token.is_a("relation", ":") and (piece.cause in CONDITIONS or last.kind == "nothing"):
        return "colon"
    if token.kind == "stop":
        ends = after.kind in ("nothing", "text", "keyword", "stop") or after.space >= SPACE
        return "gap" if ends else ""
    if last.kind in _OPEN_ENDED:
        return ""
    if token.kind == "text":
        is_name = (
            last.kind == "nothing" and after.kind in (*INFIXES, *SCRIPTS) and after.text != ":"
        )
        return "" if is_name else "text"
    if not piece.tokens or _is_inside_a_side(piece, last, token):
        return ""
    return "gap" if _stands_apart(row, position, piece.is_chain) else ""


def _is_inside_a_side(piece: Clause, last: Token, token: Token) -> bool:
    r"""A long left side is aligned in its middle, as in `\log &(1 + x) = ...`."""
    if piece.is_chain or token.space >= WIDE:
        return False
    if last.kind == "fraction" or (last.kind == "word" and last.text in FUNCTIONS):
        return True
    is_label = len(piece.tokens) == 1 and last.kind in ("word", "bracket")
    return token.kind == "bracket" and not is_label


def _stands_apart(row: Tokens, position: int, after_chain: bool) -> bool:
    token = row[position]
    if token.kind == "group" and _shown(token).kind == "sign":
        return False
    if token.is_a("sign", "-"):
        return after_chain and token.space >= WIDE and _begins_statement(row, position)
    if token.kind in (*INFIXES, *SCRIPTS, "tab"):
        return False
    if token.space >= WIDE or row[position - 1].kind == "tab":
        return True
    is_last = after_chain and not without(row[position + 1 :], "tab", "separator", "stop")
    if is_last and token.kind == "bracket" and _is_prose(first := at(token.inner, 0)):
        is_phrase = first.kind == "text" and _last(row[:position]).kind not in NAMES
        return is_phrase or (token.space >= SPACE and not token.inner[1:])
    # In `a = 1 \; b = 2` the middle is no product.
    ahead = without(row[position + 1 : position + 4], *SCRIPTS)
    spaced_name = token.kind in NAMES and token.space >= SPACE
    return after_chain and spaced_name and at(ahead, 0).kind == "relation"


def _with_lists(pieces: list[Clause]) -> list[Clause]:
    r"""Commas inside `a, b \in S` and `i = 1, \dots, n` do not end a clause."""
    groups: list[list[Clause]] = []
    for piece in pieces:
        if piece.cause == "comma" and piece.tokens and groups and groups[-1][-1].tokens:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return [clause for group in groups for clause in _listed(group)]


def _listed(pieces: list[Clause]) -> list[Clause]:
    """Names go with the relation after them, and anything else with the one before."""
    done: list[Clause] = []
    loose: list[Clause] = []
    for piece in pieces:
        if not piece.is_chain:
            loose.append(piece)
            continue
        if done and not all(each.tokens[0].kind in NAMES for each in loose):
            done[-1], loose = _merged([done[-1], *loose]), []
        done.append(_merged([*loose, piece]))
        loose = []
    if done and loose and loose[0].tokens[0].space < WIDE:
        return [*done[:-1], _merged([done[-1], *loose])]
    return [*done, _merged(loose)] if loose else done


def _merged(pieces: list[Clause]) -> Clause:
    tokens = list(pieces[0].tokens)
    for piece in pieces[1:]:
        tokens += [Token("separator", ",", tokens[-1].end, tokens[-1].end), *piece.tokens]
    aligned = any(piece.aligned for piece in pieces)
    return replace(pieces[0], tokens=tokens, is_chain=holds(tokens, "relation"), aligned=aligned)
