"""Brackets and bars paired up. One without a partner spoils only the side that it is in."""

from __future__ import annotations

from collections import Counter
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
    tokens = _with_angles(tokens)
    unclosed = Counter[str]()  # by kind, the openings that outnumber the closings
    for token in tokens:
        unclosed[token.text] += (token.kind == "open") - (token.kind == "close")
    for position, token in enumerate(tokens):
        if token.kind == "relation" and _begins_row(tokens, position):
            opened.clear()
        if token.kind == "open":
            opened.append(len(out))
        elif token.kind == "close" and opened:
            inner = out[opened[-1]].text
            if inner != token.text and unclosed[token.text] < 0 == unclosed[inner]:
                out.append(token)  # it is the stray one in [a) + b]
                continue
            is_stray = inner != token.text and unclosed[inner] > 0 == unclosed[token.text]
            if is_stray and opened[1:] and out[opened[-2]].text == token.text:
                opened.pop()  # as in [(a + b]
            start = opened.pop()
            out[start:] = _enclosed(out[start], out[start + 1 :], token)
            continue
        out.append(token)
    return _match_bars(_unpaired(out))


def _begins_row(tokens: Tokens, position: int) -> bool:
    before = without(tokens[max(0, position - 3) : position], "tab")
    return at(before, len(before) - 1).kind == "row"


def repairs(tokens: Tokens) -> tuple[Tokens, Tokens] | None:
    """If one bracket has no partner: the tokens without it, and with a partner at their far end."""
    faults = [position for position, token in enumerate(tokens) if token.kind == "bad"]
    if len(faults) != 1 or not (lone := tokens[faults[0]]).facing:
        return None
    before, after = tokens[: faults[0]], tokens[faults[0] + 1 :]
    inside = after if lone.facing == "left" else before
    pair = Token("bracket", "()", lone.start, lone.end, (inside,))
    return [*before, *after], [*before, pair] if lone.facing == "left" else [pair, *after]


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
    is_label = at(out, 0).is_a("relation", "<") and not holds(out[1:-1], "relation")
    if is_label and out[-1].is_a("relation", ">"):  # as in x^{<t>}
        return [replace(out[0], kind="open"), *out[1:-1], replace(out[-1], kind="close", text="<")]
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
        return [replace(opening, kind="bad", text=reason, end=closing.end, facing="")]
    parts = (_match_bars([_lone(each) for each in inside]),)
    return [replace(opening, kind="bracket", text=brackets, end=closing.end, parts=parts)]


def _unpaired(tokens: Tokens) -> list[Token]:
    """A lone brace before rows makes them cases. Any other lone bracket is a fault."""
    out: list[Token] = []
    for token in tokens:
        if token.kind == "environment" and out and out[-1].is_a("open", "{"):
            out[-1] = replace(token, text="cases", start=out[-1].start, space=out[-1].space)
        else:
            out.append(token)
    return list(map(_lone, out))


def _lone(token: Token) -> Token:
    if token.kind == "open":
        reason = f"the bracket {token.text} is never closed"
        return replace(token, kind="bad", text=reason, facing="left")
    if token.kind == "close":
        reason = f"the bracket {_CLOSING[token.text]} was never opened"
        return replace(token, kind="bad", text=reason, facing="right")
    return token


def _match_bars(tokens: Tokens) -> Tokens:
    """A bar closes where it can. One that stays alone means "given", or "evaluated at"."""
    out: list[Token] = []
    opened: list[int] = []
    position = 0
    while position < len(tokens):
        token, after = tokens[position], at(tokens, position + 1)
        position += 1
        if token.kind in ("relation", "separator", *BREAKS):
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
