"""The commands that define a macro. Each reads its definition from a stream."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gradproof._notes.documents.tokens import Stream, Token, joined, tokenised


@dataclass(frozen=True)
class Parameter:
    default: Sequence[Token] | None = None  # makes it optional, in square brackets
    closer: str = ""  # for \def\f(#1){...}


@dataclass(frozen=True)
class Macro:
    body: Sequence[Token]
    parameters: Sequence[Parameter] = ()
    opener: str = ""  # what must follow the name and is dropped, if it is there
    is_unsure: bool = False  # it replaced another under a condition that is not understood


Table = Mapping[str, Macro]
Definer = Callable[[Stream, Table], Table]


def _command(stream: Stream, known: Table) -> Table:
    name = _name(stream)
    parameters = _parameters(stream)
    return {name: Macro(stream.argument(), parameters)}


def _provided(stream: Stream, known: Table) -> Table:
    return {name: macro for name, macro in _command(stream, known).items() if name not in known}


def _environment(stream: Stream, known: Table) -> Table:
    name = _name(stream)
    parameters = _parameters(stream)
    return {
        rf"\begin{{{name}}}": Macro(stream.argument(), parameters),
        rf"\end{{{name}}}": Macro(stream.argument()),
    }


def _def(stream: Stream, known: Table) -> Table:
    name = joined(stream.argument())
    pattern = [token.text for token in stream.until("{") if not token.text.isspace()]
    body = stream.until("}")
    opener, *closers = re.split("#{1,8}[1-9]", "".join(pattern))
    if any(len(tokenised(delimiter)) > 1 for delimiter in (opener, *closers)):
        return {name: _unreadable(name)}
    return {name: Macro(body, [Parameter(closer=closer) for closer in closers], opener)}


def _let(stream: Stream, known: Table) -> Table:
    name = joined(stream.argument())
    stream.accept("=")
    if not (meaning := stream.visible()):
        return {}
    return {name: known.get(meaning.text, Macro([meaning._replace(frozen=True)]))}


def _operator(stream: Stream, known: Table) -> Table:
    head = r"\operatorname*" if stream.accept("*") else r"\operatorname"
    name = _name(stream)
    return {name: Macro([*tokenised(head + "{"), *stream.argument(), *tokenised("}")])}


def _delimiters(stream: Stream, known: Table) -> Table:
    name, left, right = _name(stream), joined(stream.argument()), joined(stream.argument())
    body = tokenised(rf"\left{left} #2 \right{right}")
    return {name: Macro(body, [Parameter(default=()), Parameter()], opener="*")}


def _delimiters_with_body(stream: Stream, known: Table) -> Table:
    name, parameters = _name(stream), _parameters(stream)
    left, right, inside = (joined(stream.argument()) for _ in range(3))
    # The size in square brackets comes first.
    inside = re.sub("#([1-8])", lambda found: f"#{int(found[1]) + 1}", inside)
    body = tokenised(rf"\left{left} {inside} \right{right}")
    return {name: Macro(body, [Parameter(default=()), *parameters], opener="*")}


def _document_command(stream: Stream, known: Table) -> Table:
    name, signature, body = _name(stream), Stream(joined(stream.argument())), stream.argument()
    parameters = []
    while kind := signature.visible():
        if kind.text not in ("m", "O"):
            return {name: _unreadable(name)}
        parameters.append(Parameter(signature.argument() if kind.text == "O" else None))
    return {name: Macro(body, parameters)}


def _switch(stream: Stream, known: Table) -> Table:
    name = joined(stream.argument()).removeprefix(r"\if")
    setters = {
        f"\\{name}{value}": Macro(tokenised(rf"\let\if{name}\if{value}"))
        for value in ("true", "false")
    }
    return {rf"\if{name}": Macro(tokenised(r"\iffalse")), **setters}


def _unreadable(name: str) -> Macro:
    """A macro that needs more of TeX than we have stays as it is written."""
    return Macro([token._replace(frozen=True) for token in tokenised(name)])


def _name(stream: Stream) -> str:
    stream.accept("*")
    return joined(stream.argument())


def _parameters(stream: Stream) -> list[Parameter]:
    count = joined(stream.optional() or ())
    if not re.fullmatch("[1-9]", count):
        return []
    return [Parameter(stream.optional()), *[Parameter()] * (int(count) - 1)]


DEFINERS: Mapping[str, Definer] = {
    f"\\{name}": definer
    for names, definer in [
        ("newcommand renewcommand DeclareRobustCommand newrobustcmd", _command),
        ("providecommand", _provided),
        ("newenvironment renewenvironment", _environment),
        ("def gdef edef xdef", _def),
        ("let", _let),
        ("DeclareMathOperator", _operator),
        ("DeclarePairedDelimiter", _delimiters),
        ("DeclarePairedDelimiterX", _delimiters_with_body),
        ("NewDocumentCommand RenewDocumentCommand DeclareDocumentCommand", _document_command),
        ("newif", _switch),
    ]
    for name in names.split()
}
