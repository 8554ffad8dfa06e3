"""Expanding an author's macros and conditionals, within a budget."""

from __future__ import annotations

import re
from dataclasses import replace

from gradproof import _limits
from gradproof._notes.documents.definitions import DEFINERS, Macro, Parameter
from gradproof._notes.documents.tokens import Stream, Token, joined

_SILENT = (r"\xspace", r"\relax", r"\protect", r"\global", r"\long", r"\noexpand", r"\expandafter")
# Commands that take their two branches as arguments, by the number of arguments before those.
_BRANCHING = {
    f"\\{name}": count
    for count, names in enumerate(
        [
            "ifthenelse iftoggle ifbool ifdef ifundef ifcsdef ifstrempty ifblank ifdefempty "
            "iflanguage IfFileExists @ifundefined @ifpackageloaded @ifclassloaded",
            "ifstrequal ifdefstring IfStrEq",
        ],
        1,
    )
    for name in names.split()
}
_CONDITIONAL = re.compile(rf"(?!({'|'.join(map(re.escape, _BRANCHING))})$)\\if(?!f$).*")
# Layout that packages add, in terms of what the grammar reads.
_PRELUDE = r"""
\def\intertext#1{} \def\shortintertext#1{} \def\mathchoice#1#2#3#4{#1}
\newenvironment{IEEEeqnarray}[2][]{\begin{align}}{\end{align}}
\newenvironment{IEEEeqnarray*}[2][]{\begin{align}}{\end{align}}
\newenvironment{empheq}[2][]{\begin{align}}{\end{align}}
"""
_BOLD = re.compile(r"\\(bold\w+|mathbf|bm|bf)\b")
_LOOKS = re.compile(rf"{_BOLD.pattern}|\\(ensuremath|mathchoice|mbox|\w+style)\b|[{{}}$\s]")
_SECTIONING = re.compile(r"\\(chapter|(sub)*(section|paragraph)|caption|item|maketitle)")
_LEAST_TOKENS = 200  # what a formula may add even after others have used up the document's credit


class Macros:
    """The macros in force. `problem` says why an expansion since `start` is unusable."""

    def __init__(self) -> None:
        self.problem = ""
        self._table: dict[str, Macro] = {}
        self._hidden: list[dict[str, Macro]] = []  # by the definitions of each open group
        self._decided: list[bool] = []  # of each open conditional
        self._undecided = 0  # of them
        self._credit = 10 * _limits.MACRO_TOKENS
        self._allowance = 0
        self._in_maths = False
        self.run(_PRELUDE)

    def run(self, definitions: str) -> None:
        stream = Stream(definitions)
        while self.next(stream):
            pass

    @property
    def is_in_doubt(self) -> bool:
        """Whether TeX may never come to this place."""
        return self._undecided > 0

    def earn(self, characters: int) -> None:
        """The credit grows with the text, so the work stays in line with its size."""
        self._credit += 10 * characters

    def start(self, in_maths: bool) -> None:
        self.problem, self._in_maths = "", in_maths
        self._allowance = max(_LEAST_TOKENS, min(_limits.MACRO_TOKENS, self._credit))

    def open_group(self) -> None:
        self._hidden.append({})

    def close_group(self) -> None:
        """New names outlive their group, which may be the argument of a command that runs it."""
        self._table.update(self._hidden.pop() if self._hidden else {})

    def next(self, stream: Stream) -> Token | None:
        """The next token that stands for itself. `\\begin{name}` and `\\end{name}` are one each."""
        while token := stream.take():
            if not token.text.startswith("\\"):
                return token
            if token.text in (r"\begin", r"\end") and stream.accept("{"):
                token = token._replace(text=f"{token.text}{{{joined(stream.until('}'))}}}")
            if not self._obey(token, stream):
                return token
        return None

    def _obey(self, token: Token, stream: Stream) -> bool:
        if token.text in self._table and not token.frozen:
            self._expand(token, stream)
        elif token.text in DEFINERS:
            defined = DEFINERS[token.text](stream, self._table)
            is_internal = any(self._is_internal(*each) for each in defined.items())
            for name, macro in defined.items():
                meaning = Macro([Token(name, 0, frozen=True)]) if is_internal else macro
                self._define(name, meaning, everywhere=token.text in (r"\gdef", r"\xdef"))
            stream.definitions.append((token.at, stream.position))
        elif token.text in _BRANCHING:
            for _ in range(_BRANCHING[token.text]):
                stream.argument()
            first, second, third = (
                Token(text, token.at, 1) for text in (r"\ifx", r"\else", r"\fi")
            )
            stream.put_back([first, *stream.argument(), second, *stream.argument(), third])
        elif _CONDITIONAL.fullmatch(token.text):
            return self._branch(token, stream)
        elif token.text in (r"\else", r"\fi") and self._decided:
            decided = self._decided[-1]
            if token.text == r"\fi" or (decided and _skip_branch(stream)):
                self._undecided -= not self._decided.pop()
            return decided
        elif token.text == r"\ensuremath" and self._in_maths:
            stream.put_back(stream.argument())
        else:
            return token.text in _SILENT
        return True

    def _is_internal(self, name: str, macro: Macro) -> bool:
        """Whether it is a class's layout, which would swallow text if it were half understood."""
        unknown = {part.text for part in macro.body} - self._table.keys() - _BRANCHING.keys()
        uses_kernel = any(text.startswith("\\@") and text[2:] for text in unknown)
        return bool(_SECTIONING.fullmatch(name)) or (uses_kernel and "@" not in name)

    def _define(self, name: str, macro: Macro, everywhere: bool) -> None:
        earlier = self._table.get(name)
        if self.is_in_doubt and earlier:
            differs = earlier.is_unsure or _meaning(earlier) != _meaning(macro)
            macro = replace(macro, is_unsure=differs)
        if self._hidden and name in self._table and not everywhere:
            self._hidden[-1].setdefault(name, self._table[name])
        self._table[name] = macro

    def _expand(self, call: Token, stream: Stream) -> None:
        macro = self._table[call.text]
        if macro.is_unsure and _CONDITIONAL.fullmatch(call.text):
            stream.put_back([Token(r"\ifx", call.at, 1)])
            return
        if macro.is_unsure:
            self.problem = self.problem or (
                f"The macro {call.text} has two meanings, under a condition that is not understood"
            )
        if macro.opener:
            stream.accept(macro.opener)
        arguments = {
            f"#{number}": _argument(parameter, call, stream)
            for number, parameter in enumerate(macro.parameters, 1)
        }
        uses = (len(arguments.get(part.text, "#")) for part in macro.body)
        is_affordable = len(macro.body) < self._allowance and call.depth < _limits.MACRO_DEPTH
        cost = 1 + sum(uses) + sum(map(len, arguments.values())) if is_affordable else 0
        if not is_affordable or cost > self._allowance:
            self.problem = self.problem or f"The macro {call.text} expands without end, or too far"
            stream.pending.clear()
            return
        for unused in arguments.keys() - {part.text for part in macro.body}:
            stream.leave_out(arguments[unused], f"{call.text} drops its argument")
        self._allowance -= cost
        self._credit -= cost
        for part in reversed(macro.body):
            if part.text in arguments:
                stream.put_back(arguments[part.text])
            else:
                text = part.text[1:] if part.text.startswith("##") else part.text
                stream.pending.append(Token(text, call.at, call.depth + 1, part.frozen))

    def _branch(self, token: Token, stream: Stream) -> bool:
        """Whether the condition is known. If not, both branches are read and it stays in sight."""
        known = {r"\iftrue": True, r"\iffalse": False, r"\ifmmode": self._in_maths}
        holds = False if token.text == r"\if" and stream.accept("0") else known.get(token.text)
        if holds is not False or _skip_branch(stream) == r"\else":
            self._decided.append(holds is not None)
            self._undecided += holds is None
        return holds is not None


def _meaning(macro: Macro) -> str:
    """Two ways to print an argument in bold mean the same."""
    body = joined(macro.body)
    rest = _LOOKS.sub("", body)
    return "bold" if rest and not rest.replace("#1", "") and _BOLD.search(body) else body


def _argument(parameter: Parameter, call: Token, stream: Stream) -> list[Token]:
    if parameter.default is None:
        return stream.until(parameter.closer) if parameter.closer else stream.argument()
    if (given := stream.optional()) is not None:
        return given
    return [Token(part.text, call.at, call.depth + 1) for part in parameter.default]


def _skip_branch(stream: Stream) -> str:
    """The token that ends it."""
    depth, skipped = 0, []
    on_comment, stream.on_comment = stream.on_comment, lambda start, end: None
    while (token := stream.take()) and (depth or token.text not in (r"\else", r"\fi")):
        depth += bool(_CONDITIONAL.fullmatch(token.text)) - (token.text == r"\fi")
        skipped.append(token)
    stream.on_comment = on_comment
    stream.leave_out(skipped, "a conditional turns it off" if token else r"a \fi is missing")
    return token.text if token else r"\fi"
