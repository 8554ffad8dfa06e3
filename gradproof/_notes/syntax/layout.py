"""The rows and columns of a formula cut into clauses: statements, conditions and remarks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gradproof._notes.syntax.tokens import (
    BREAKS,
    INFIXES,
    NAMES,
    SCRIPTS,
    WIDE,
    Token,
    Tokens,
    at,
    holds,
    split_at,
    without,
)
from gradproof._notes.syntax.vocabulary import CASES, MATRICES

_OPEN_ENDED = (*INFIXES, "big", "nabla")
_SPACE = 5


@dataclass
class Clause:
    """`cause` is what began it: "start", "row", "gap", "comma", "text" or a keyword's meaning."""

    cause: str
    tokens: list[Token] = field(default_factory=list)
    words: str = ""

    @property
    def is_chain(self) -> bool:
        return holds(self.tokens, "relation")


def clauses(tokens: Tokens) -> list[Clause]:
    """In order, and each with tokens or words. A chain that goes on in a later row is one."""
    found: list[Clause] = []
    chain: Clause | None = None
    for row in _joined(split_at(list(_flattened(tokens)), "row")):
        pieces = _with_lists(list(_pieces(row)))
        if pieces and chain and pieces[0].cause == "row" and _continues(pieces[0], chain):
            chain.tokens += pieces.pop(0).tokens
        elif pieces:
            chains = [
                piece for piece in pieces if piece.is_chain and piece.cause not in ("if", "for")
            ]
            written = [piece for piece in pieces if piece.tokens]
            chain = next(iter(chains or written), chain)
        found += pieces
    return found


def _continues(piece: Clause, chain: Clause) -> bool:
    return at(piece.tokens, 0).kind == "relation" or chain.tokens[-1].kind == "relation"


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
    return standing and holds(environment.inner, "relation")


def _joined(rows: list[list[Token]]) -> list[list[Token]]:
    """The rows, with an expression that is broken over several made one."""
    joined: list[list[Token]] = []
    aligned = False
    for row in rows:
        bare = without(row, "tab")
        if not bare:
            continue
        if joined and _goes_on(joined[-1], row, aligned):
            last = joined[-1]
            while last[-1].kind == "tab":
                last.pop()
            if last[-1].kind in INFIXES and last[-1].text == bare[0].text:
                last.pop()  # the sign is repeated after the break, as in Russian books
                if bare[0].is_a("sign", "-"):
                    bare[0] = replace(bare[0], kind="bad", text="a minus stands before a minus")
            start = row.index(without(row, "tab")[0])
            last += [replace(bare[0], space=0), *row[start + 1 :]]
        else:
            joined.append(list(row))
        aligned = aligned or any(
            {token.kind, at(row, k + 1).kind} == {"tab", "relation"} for k, token in enumerate(row)
        )
    return joined


def _goes_on(previous: Tokens, row: Tokens, aligned: bool) -> bool:
    first = next(token for token in row if token.kind != "tab")
    last = next(token for token in reversed(previous) if token.kind != "tab")
    if last.kind in _OPEN_ENDED and last.text != ":":
        return True
    if first.is_a("sign", "-"):
        indented = aligned and row[0].kind == "tab"
        return last.kind != "separator" and (indented or not holds(row, "relation"))
    return first.kind in ("sign", "operator")


def _pieces(row: Tokens) -> Iterator[Clause]:
    piece = Clause("row")
    related = False
    for position, token in enumerate(row):
        last = at(piece.tokens, len(piece.tokens) - 1)
        cause = _cut(last, token, row, position, related)
        if cause and (piece.tokens or piece.words):
            yield piece
            piece, related = Clause(cause), False
        elif token.kind == "keyword" and (
            cause in ("if", "for") or piece.cause not in ("if", "for")
        ):
            piece.cause = cause or piece.cause
        if cause == "text":
            yield Clause("text", words=token.text)
            piece = Clause(piece.cause if piece.cause in ("if", "for", "row") else "text")
        elif token.kind not in ("tab", "keyword", "separator") and not (
            cause and token.kind == "stop"
        ):
            piece.tokens.append(token)
            related = related or token.kind == "relation"
    if piece.tokens or piece.cause == "otherwise":
        yield piece


def _cut(last: Token, token: Token, row: Tokens, position: int, related: bool) -> str:
    """Why a new clause begins at `token`, or nothing if none does."""
    after = at(row, position + 1 + (at(row, position + 1).kind == "tab"))
    if token.kind == "keyword":
        return token.text
    if token.kind == "separator":
        return "comma"
    if token.kind == "stop":
        return (
            "gap" if after.kind in ("nothing", "text", "keyword") or after.space >= _SPACE else ""
        )
    if last.kind in _OPEN_ENDED or token.kind in (*INFIXES, *SCRIPTS, "tab"):
        wide = token.space >= WIDE and token.is_a("sign", "-") and related
        return (
            "gap"
            if wide and last.kind not in _OPEN_ENDED and holds(row[position:][:30], "relation")
            else ""
        )
    if token.kind == "text" and not (last.kind == "nothing" and after.kind in (*INFIXES, *SCRIPTS)):
        return "text"
    if last.kind == "nothing" or (not related and holds(row[max(0, position - 3) : position], "big")):
        return ""
    if token.space >= WIDE or at(row, position - 1).kind == "tab":
        return "gap"
    # In `a = 1 \; b = 2` the middle is no product.
    named = token.kind in NAMES and token.space >= _SPACE
    ahead = without(row[position + 1 : position + 4], *SCRIPTS)
    return "gap" if related and named and at(ahead, 0).kind == "relation" else ""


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
    return replace(pieces[0], tokens=tokens)
