"""Brackets and bars paired up. One without a partner spoils only the side that it is in."""

from __future__ import annotations

from dataclasses import replace

from gradproof._notes.syntax.tokens import (
    BREAKS,
    INFIXES,
    SCRIPTS,
    Token,
    Tokens,
    at,
    holds,
    without,
)

_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}
_AWAITING = (*INFIXES, "separator", "big", "nabla", "partial", "bar")


def match_brackets(tokens: Tokens) -> Tokens:
    out: list[Token] = []
    opened: list[int] = []
    for token in _with_angles(tokens):
        if token.kind == "open":
            opened.append(len(out))
        elif token.kind == "close" and opened:
            start = opened.pop()
            out[start:] = _enclosed(out[start], out[start + 1 :], token)
            continue
        out.append(token)
    return _match_bars(_unpaired(out))


def is_compound(tokens: Tokens) -> bool:
    """Whether these are a whole expression of more than one factor."""
    bare = without(tokens, *SCRIPTS)
    if len(bare) < 2 or tokens[0].kind in (*SCRIPTS, "operator") or bare[-1].kind in _AWAITING:
        return False
    if tokens[0].kind == "partial" or (tokens[0].text == "d" and len(bare) == 2):
        return False  # half of {dy}/{dx}
    return not holds(bare, "bad", "bar", "relation", "separator", "keyword", "stop", *BREAKS)


def _with_angles(tokens: Tokens) -> Tokens:
    """In `<w, x> + b` the two signs are brackets, but not in `a < b, c > d`."""
    out = list(tokens)
    marks = [k for k, token in enumerate(tokens) if token.kind in ("relation", "separator")]
    for left, middle, right in zip(marks, marks[1:], marks[2:], strict=False):
        if (tokens[left].text, tokens[middle].text, tokens[right].text) != ("<", ",", ">"):
            continue
        before, after = at(tokens, left - 1), at(tokens, right + 1)
        opens = before.kind in ("nothing", "open", *INFIXES)
        if opens or after.kind in ("nothing", "close", "relation", "^") or after.text == "+":
            out[left] = replace(tokens[left], kind="open")
            out[right] = replace(tokens[right], kind="close", text="<")
    return out


def _enclosed(opening: Token, inside: Tokens, closing: Token) -> list[Token]:
    brackets = opening.text + _CLOSING[closing.text]
    interval = brackets in ("[)", "(]") and sum(each.kind == "separator" for each in inside) == 1
    if opening.text != closing.text and not interval:
        reason = f"the bracket {brackets[0]} is closed by {brackets[1]}"
        return [replace(opening, kind="bad", text=reason, end=closing.end)]
    parts = (_match_bars(inside),)
    return [replace(opening, kind="bracket", text=brackets, end=closing.end, parts=parts)]


def _unpaired(tokens: Tokens) -> list[Token]:
    """A lone brace before rows makes them cases. Any other lone bracket is a fault."""
    out: list[Token] = []
    for token in tokens:
        if token.kind == "environment" and out and out[-1].is_a("open", "{"):
            out[-1] = replace(token, text="cases", start=out[-1].start, space=out[-1].space)
        else:
            out.append(token)
    return [_lone(token) if token.kind in ("open", "close") else token for token in out]


def _lone(token: Token) -> Token:
    if token.kind == "open":
        return replace(token, kind="bad", text=f"the bracket {token.text} is never closed")
    return replace(token, kind="bad", text=f"the bracket {_CLOSING[token.text]} was never opened")


def _match_bars(tokens: Tokens) -> Tokens:
    """A bar closes where it can. One that stays alone means "given", or "evaluated at"."""
    out: list[Token] = []
    opened: list[int] = []
    position = 0
    while position < len(tokens):
        token, after = tokens[position], at(tokens, position + 1)
        position += 1
        if token.kind in ("relation", *BREAKS):
            opened.clear()
        if token.kind != "bar":
            out.append(token)
            continue
        innermost = out[opened[-1]].text if opened else ""
        may_close = token.facing != "left" and at(out, len(out) - 1).kind not in _AWAITING
        if token.text == "|" and after.is_a("bar", "|") and not (may_close and innermost == "|"):
            token = replace(token, text="||", end=after.end)
            position += 1
        if may_close and token.text == innermost:
            start = opened.pop()
            parts = (out[start + 1 :],)
            out[start:] = [replace(out[start], kind="bars", end=token.end, parts=parts)]
            continue
        if token.facing != "right" and at(tokens, position).kind != "_":
            opened.append(len(out))
        out.append(token)
    return out
