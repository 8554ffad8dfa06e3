"""What subscripts, superscripts and primes mean."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from gradproof._notes.syntax.calls import MINUS_ONE
from gradproof._notes.syntax.tokens import (
    NAMES,
    SCRIPTS,
    Malformed,
    Token,
    Tokens,
    at,
    holds,
    split,
    split_at,
)
from gradproof._notes.syntax.tree import (
    Add,
    Blank,
    Entry,
    Name,
    Negative,
    Node,
    Number,
    Power,
    Prime,
    Product,
    Relation,
    Space,
    Transpose,
)

Parse = Callable[[Tokens], Node]

_MARKS = {"*": "star", "dagger": "dagger", "+": "plus", "-": "minus"}
_E = Name("e")
_OF_A_POLICY = frozenset([*"QVAJPRTBGqvdpr", "rho", "mu", "eta"])
_SIGNS = ("+", "++", ">0", ">=0")
_INDEX_LETTERS = frozenset("ijklmnpqrstabc")
_POSITION = re.compile(r"[i-nt]([+-]1)?(,[i-nt]([+-]1)?)*")
_INDICES = re.compile("[i-n]+")


def scripted(base: Node, scripts: Tokens, parse: Parse, named: bool) -> Node:
    """`base` under its scripts. Those that label a name become part of it when it is `named`."""
    if isinstance(base, Name) and base.font == "blackboard" and base.text in tuple("RNZCS"):
        return _space(base.text, scripts, parse)
    labels = _Labels(base, named)
    raised: list[Tokens] = []
    for script in scripts:
        if script.kind == "_":
            labels.add(lower=indices(script.inner, parse))
        elif script.kind == "prime":
            raised.append([script])
        else:
            raised += _pieces(script.inner)
    for piece in raised:
        _raise(labels, piece, parse)
    return labels.node


def indices(tokens: Tokens, parse: Parse) -> tuple[Node, ...]:
    """`ij` and `i,j` are two indices, `t+1` is one, and `new` is a word."""
    if len(tokens) == 1 and (tokens[0].kind == "_" or tokens[0].is_a("bracket", "()", "[]")):
        tokens = tokens[0].inner  # c_{_2} only sets the subscript lower
    pieces = split_at(tokens, "separator")
    if len(pieces) > 1:
        return tuple(_index(piece, parse) for piece in pieces)
    if word := _label(tokens):
        return (word,)
    first = at(tokens, 0)
    if (
        len(tokens) == 1
        and first.kind == "word"
        and not first.font
        and _INDICES.fullmatch(first.text)
    ):
        return tuple(map(Name, first.text))
    index = _index(tokens, parse)
    simple = all(token.kind in (*NAMES, "number", "_", "prime") for token in tokens)
    return index.factors if simple and isinstance(index, Product) else (index,)


def is_position(bracket: Token) -> bool:
    """Whether it selects an entry, as in `x[i]`, `A[i, j]` and `x[n-1]`."""
    if not bracket.is_a("bracket", "[]") or bracket.space:
        return False
    written = "".join(token.text if not token.font else "?" for token in bracket.inner)
    return bool(_POSITION.fullmatch(written))


def _index(tokens: Tokens, parse: Parse) -> Node:
    first = at(tokens, 0)
    if len(tokens) == 1 and not first.parts and first.kind not in ("letter", "number", "bad"):
        return Name(first.text)  # a word, or a sign as in x_+, X_{:,j} and w_{\max}
    return subscript(tokens, parse)


def subscript(tokens: Tokens, parse: Parse) -> Node:
    """One item of a subscript, which may also be `t|t-1`, `<t` or `t:`."""
    pieces, cuts = split(tokens, lambda token: token.is_a("bar", "|"))
    if not cuts:
        pieces, cuts = split(tokens, lambda token: token.kind == "relation")
        if not cuts or all(pieces):
            return parse(tokens)
    operands = tuple(subscript(piece, parse) if piece else Blank() for piece in pieces)
    return Relation(operands, tuple(cut.text for cut in cuts))


def _label(tokens: Tokens) -> Name | None:
    """Letters that spell a word, as `old` and `ML` do."""
    word = "".join(each.text for each in tokens if each.kind == "letter" and len(each.text) == 1)
    long = len(word) > 2 and not _INDEX_LETTERS.issuperset(word)
    capitals = len(word) == 2 and word.isupper() and not word.endswith("T")
    return Name(word) if len(word) == len(tokens) and (long or capitals) else None


class _Labels:
    """A node that takes labels as part of its name, for as long as it is a bare name."""

    def __init__(self, node: Node, named: bool) -> None:
        self.node = node
        self._named = named

    @property
    def name(self) -> Name | None:
        return self.node if self._named and isinstance(self.node, Name) else None

    def add(self, lower: tuple[Node, ...] = (), upper: tuple[Node, ...] = ()) -> None:
        if name := self.name:
            self.node = replace(name, lower=name.lower + lower, upper=name.upper + upper)
        else:
            self.node = Entry(self.node, lower, upper)


def _is_transpose(token: Token) -> bool:
    return token.is_a("word", "tr") or (token.text == "T" and token.kind in ("letter", "mark"))


def _is_mark(token: Token) -> bool:
    return token.kind in ("prime", "mark") or token.is_a("operator", "*")


def _pieces(tokens: Tokens) -> list[Tokens]:
    r"""Several superscripts in one: `(i)T`, `(k)^T`, `(i)2`, `*T`, `\prime\prime`."""
    first, rest = at(tokens, 0), tokens[1:]
    if len(tokens) == 1 and first.kind == "^":
        return _pieces(first.inner)
    if len(tokens) == 1 and first.kind == "group":
        return _pieces(first.inner)
    if not rest or len(rest) > 3:
        return [tokens]
    if _is_mark(first):
        return [[first], *_pieces(rest)]
    for label, power in ((first, rest), (tokens[-1], tokens[:-1])):  # (t)-1 and 2(t)
        is_label = label.is_a("bracket", "()") and [x.kind for x in label.inner] == ["letter"]
        if is_label and "".join(each.text for each in power) in ("2", "-1"):
            return [[label], power]
    if first.kind == "bracket" and len(first.inner) <= 3 and len(rest) == 1:
        second = rest[0].inner[0] if rest[0].kind == "^" and len(rest[0].inner) == 1 else rest[0]
        if _is_transpose(second) or _is_mark(second) or second.kind == "number":
            return [[first], [second]]
    return [tokens]


def _raise(labels: _Labels, tokens: Tokens, parse: Parse) -> None:
    first, node, name = tokens[0], labels.node, labels.name
    alone = len(tokens) == 1
    if alone and _is_transpose(first):
        labels.node = Transpose(node)
    elif len(tokens) == 2 and first.kind == "sign" and _is_transpose(tokens[1]) and node != _E:
        # A vector has no inverse: e_k^{-T} is the transpose of a filter's e_k^-.
        is_marked = first.text == "+" or (name and name.text.islower())
        if is_marked:
            _raise(labels, [first], parse)
        labels.node = Transpose(labels.node if is_marked else Power(node, MINUS_ONE))
    elif name and name.text in _OF_A_POLICY and _is_policy(tokens):
        labels.add(upper=(parse(tokens),))
    elif alone and first.kind == "prime":
        labels.node = replace(name, primes=name.primes + 1) if name else Prime(node)
    elif alone and first.text in _MARKS:
        if name is None:
            raise Malformed(f"the superscript {first.text} is understood only on a name")
        labels.node = replace(name, accents=(*name.accents, _MARKS[first.text]))
    elif first.is_a("operator", "odot", "circ") and not alone:
        labels.node = Power(node, parse(tokens[1:]), entrywise=True)
    elif not isinstance(node, Number) and node != _E and (upper := _upper(tokens, parse)):
        labels.add(upper=upper)
    else:
        labels.node = Power(node, parse(tokens))


def _is_policy(tokens: Tokens) -> bool:
    r"""As in `Q^\pi` and `V^{\pi_\theta}`."""
    return tokens[0].is_a("letter", "pi") and all(each.kind in SCRIPTS for each in tokens[1:])


def _upper(tokens: Tokens, parse: Parse) -> tuple[Node, ...]:
    """The labels in `x^{(i)}`, `w^{(t+1)}` or `w^{new}`. `p^{(1-y)}` has none: it is a power."""
    first = tokens[0]
    if len(tokens) > 1:
        return (word,) if (word := _label(tokens)) else ()
    if first.kind in ("word", "text", "big"):
        return (Name(first.text.strip("()")),)
    if not first.is_a("bracket", "()", "[]", "<>") or holds(first.inner, "fraction", "^"):
        return ()
    found = indices(first.inner, parse)
    return found if all(map(_counts, found)) else ()


def _counts(node: Node) -> bool:
    if isinstance(node, Add):
        steps = (term.operand if isinstance(term, Negative) else term for term in node.terms[1:])
        return isinstance(node.terms[0], Name) and all(isinstance(step, Number) for step in steps)
    return isinstance(node, Name | Number)


def _space(letter: str, scripts: Tokens, parse: Parse) -> Space:
    sizes: list[Node] = []
    sign = ""
    for script in scripts:
        inner = script.inner if script.parts else [script]
        written = "".join(token.text for token in inner)
        if written in _SIGNS:
            sign = written
        elif (letter, script.kind, written) == ("N", "_", "0"):
            sign = ">=0"
        elif script.kind == "^":
            sizes += map(parse, _sizes(inner))
        else:
            raise Malformed(f"this subscript of the set {letter} is not understood")
    return Space(letter, tuple(sizes), sign)


def _sizes(tokens: Tokens) -> list[list[Token]]:
    if len(tokens) == 1 and tokens[0].kind in ("bracket", "group"):
        tokens = tokens[0].inner
    if len(tokens) == 3 and tokens[1].is_a("letter", "x"):
        return [[tokens[0]], [tokens[2]]]
    return split_at(tokens, "operator", "separator")
