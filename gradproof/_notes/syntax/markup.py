"""Commands and their arguments as nested tokens. What only changes the look is left out."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from gradproof import _limits
from gradproof._notes.syntax import vocabulary as known
from gradproof._notes.syntax.brackets import is_compound, match_brackets
from gradproof._notes.syntax.conventions import usual_meaning
from gradproof._notes.syntax.lexer import Lexeme, lex
from gradproof._notes.syntax.physics import fraction_parts
from gradproof._notes.syntax.tokens import TOO_DEEP, Malformed, Token, Tokens, at, holds, without
from gradproof._notes.syntax.words import join_words, prose_token

_FACING = {r"\lvert": "left", r"\rvert": "right"}
_SPELLED = ("letter", "foreign", "digit", "word")
_INFIX = {r"\over": "fraction", r"\choose": "binomial"}
_AVERAGES = ("E", "V", "Var", "Cov")
_NEGATED = {"=": "!=", "in": "notin"}
_WITH_COLUMNS = ("array", "alignat", "alignedat", "subarray", "tabular")
_PROSE = re.compile(r"[A-Za-z]{2}|[A-Za-z][. ][A-Za-z]|[^\W\x00-\x7fΑ-ω]")
_SIGNED_TERM = re.compile(r"\+\w|-(?i:const)")
_UNITS = {"pt": 1.8, "em": 18, "ex": 8, "mm": 5, "cm": 50, "in": 130, "mu": 1, "px": 1}
_LENGTH = re.compile(r" ?-?(\d+\.?\d*|\.\d+)? ?(pt|em|ex|mm|cm|in|mu|px) ?")


def tokenize(latex: str, words: Collection[str]) -> Tokens:
    reader = _Reader(latex, words)
    return reader.finished(reader.sequence(until=""))


class _Reader:
    """Methods give loose tokens; `finished` joins their letters and pairs their brackets."""

    def __init__(self, latex: str, words: Collection[str]) -> None:
        self._latex = latex
        self._words = words
        self._pending = lex(latex)[::-1]
        self._end = 0
        self._depth = 0

    def finished(self, loose: Tokens) -> Tokens:
        return match_brackets(join_words(loose, self._words))

    def sequence(self, until: str) -> list[Token]:
        tokens: list[Token] = []
        font = ""
        while self._next() != until:
            if not self._pending:
                raise Malformed(f"a closing {until} is missing")
            if self._next() in known.FONT_SWITCHES:
                font = known.FONT_SWITCHES[self._take().text]
            else:
                tokens += _in_font(self._item(), font)
        if until:
            self._take()
        for position, token in enumerate(tokens):
            if token.kind in _INFIX:
                parts = self.finished(tokens[:position]), self.finished(tokens[position + 1 :])
                return [Token(_INFIX[token.kind], "", tokens[0].start, tokens[-1].end, parts)]
        return tokens

    def _next(self) -> str:
        return self._pending[-1].text if self._pending else ""

    def _take(self) -> Lexeme:
        if not self._pending:
            raise Malformed("it ends where an argument is due")
        self._end = self._pending[-1].end
        return self._pending.pop()

    def _skip(self, text: str) -> bool:
        """Take `text` if it comes next, after any blank."""
        ahead = [each.text for each in self._pending[:-3:-1]]
        if ahead == [" ", text]:
            self._take()
        return self._next() == text and bool(self._take())

    def _argument(self) -> list[Token]:
        while self._next() == " ":
            self._take()
        if self._next() in ("}", "^", "_"):
            raise Malformed(f"{self._next()} stands where an argument is due")
        return self.sequence("}") if self._skip("{") else self._item()

    def _optional(self) -> list[Token]:
        return self.sequence("]") if self._skip("[") else []

    def _verbatim(self) -> list[Lexeme]:
        """An argument that is not mathematics."""
        if not self._skip("{"):
            self._skip(" ")
            return [self._take()]
        inside, depth = [], 1
        while depth:
            if not self._pending:
                raise Malformed("a closing } is missing")
            inside.append(self._take())
            depth += {"{": 1, "}": -1}.get(inside[-1].text, 0)
        return inside[:-1]

    def _token(self, kind: str, text: str, start: int, *parts: Tokens) -> list[Token]:
        return [Token(kind, text, start, self._end, tuple(map(self.finished, parts)))]

    def _item(self) -> list[Token]:
        self._depth += 1
        if self._depth > _limits.FORMULA_DEPTH:
            raise Malformed(TOO_DEEP)
        text, start, _ = self._take()
        for read in (self._decoration, self._construct, self._stacked, self._symbol):
            if (tokens := read(text, start)) is not None:
                break
        self._depth -= 1
        if not tokens:
            return []
        # A side begins and ends with whole commands, so that its source is valid LaTeX.
        first = 1 if tokens[1:] and tokens[0].kind == "space" else 0
        tokens[first] = _widened(tokens[first], start, tokens[first].end)
        last = -2 if tokens[1:] and tokens[-1].kind == "space" else -1
        tokens[last] = _widened(tokens[last], tokens[last].start, self._end)
        return tokens

    def _decoration(self, text: str, start: int) -> list[Token] | None:
        if text in known.INVISIBLE:
            return []
        if text == " " or text in known.SPACES:
            return [Token("space", "", start, self._end, space=known.SPACES.get(text, 1))]
        if text in known.FONTS:
            tokens = _in_font(self._argument(), known.FONTS[text])
            if known.FONTS[text] == "arrow" and _count_letters(tokens) > 1:
                return self._token("bad", "an arrow between two points is not understood", start)
            ends_word = known.FONTS[text] == "upright" and bool(tokens)
            return [*tokens, *[Token("space", "", self._end, self._end)] * ends_word]
        if text in known.DROPPED:
            self._skip("*")
            self._optional()
            for _ in range(known.DROPPED[text]):
                self._verbatim()
            return []
        if text == r"\hspace":
            self._skip("*")
            width = _width("".join(each.text for each in self._verbatim()))
            return [Token("space", "", start, self._end, space=width)]
        if text in known.KERNS:
            self._skip_length()
            return []
        if text == r"\rule":
            self._optional()
            self._verbatim()
            self._verbatim()
            return self._token("rule", "rule", start)
        if text in known.WRAPPERS:
            self._optional()
            for _ in range(known.WRAPPERS[text]):
                self._verbatim()
            return self._wrapped(self._argument(), start)
        if text in (r"\underbrace", r"\overbrace", r"\underbracket", r"\overbracket"):
            inside = self._argument()
            if self._skip("_") or self._skip("^"):
                self._argument()
            return self._grouped(inside, start)
        return self._sized(text, start) if text in known.SIZES else None

    def _wrapped(self, inside: list[Token], start: int) -> list[Token]:
        r"""The script of `\mathop{=}\limits_{iid}` is a note on the relation."""
        if [each.kind for each in inside] == ["relation"]:
            self._skip(r"\limits")
            if self._skip("_") or self._skip("^"):
                return self._token("relation", inside[0].text, start, self._argument())
        return self._grouped(inside, start)

    def _grouped(self, inside: list[Token], start: int) -> list[Token]:
        """Braces are kept only where they may tell what belongs together."""
        if len(inside) > 1 and is_compound(finished := self.finished(inside)):
            return [Token("group", "", start, self._end, (finished,))]
        return inside

    def _sized(self, size: str, start: int) -> list[Token]:
        if self._skip("."):
            return []
        for angle, kind in (("<", "open"), (">", "close")):
            if self._skip(angle):
                return self._token(kind, "<", start)
        tokens = self._argument()
        facing = "left" if size.endswith(("left", "l")) else "right" * size.endswith(("right", "r"))
        return [replace(each, facing=facing) for each in tokens]

    def _construct(self, text: str, start: int) -> list[Token] | None:
        if text == "{":
            return self._grouped(self.sequence("}"), start)
        if text in ("^", "_"):
            return self._script(text, start)
        if text in known.ACCENTS:
            return self._token("accent", known.ACCENTS[text], start, self._argument())
        if text in known.FRACTIONS or text in known.BINOMIALS:
            kind = "fraction" if text in known.FRACTIONS else "binomial"
            return self._token(kind, "", start, self._argument(), self._argument())
        if text in (r"\sqrt", "√"):
            degree = self._optional()
            return self._token("root", "", start, self._argument(), degree)
        if text in known.DERIVATIVES:
            return self._derivative(start)
        if text in known.ENCLOSING and self._skip("{"):
            return self._token("bars", known.ENCLOSING[text], start, self.sequence("}"))
        if text in known.TEXTS:
            self._skip("*")
            return _in_font(self._text(), known.TEXTS[text])
        return self._environment(start) if text == r"\begin" else None

    def _derivative(self, start: int) -> list[Token]:
        self._skip("*")
        order, arguments = self.finished(self._optional()), [self._argument()]
        while self._next() == "{" and len(arguments) <= _limits.DERIVATIVE_ORDER:
            arguments.append(self._argument())
        mark = Token("partial", "partial", start, self._end)
        return self._token("fraction", "", start, *fraction_parts(mark, order, arguments))

    def _script(self, text: str, start: int) -> list[Token]:
        runs_on = "".join(each.text for each in self._pending[:-3:-1])
        argument = self._argument()
        if len(runs_on) == 2 and runs_on.isdecimal():
            return self._token("bad", f"{text}{runs_on} needs braces to show where it ends", start)
        return self._token(text, "", start, argument) if without(argument, "space") else []

    def _text(self) -> list[Token]:
        pieces: list[list[Lexeme]] = [[]]
        for lexeme in self._verbatim():
            if lexeme.text in ("$", r"\(", r"\)"):
                pieces.append([])
            else:
                pieces[-1].append(lexeme)
        tokens = []
        is_bold = any(each.text == r"\boldmath" for each in pieces[0])
        for position, piece in enumerate(pieces):
            shown = [each for each in piece if each.text != " "]
            if position % 2 == 0 and shown and _SIGNED_TERM.match("".join(x.text for x in shown)):
                tokens += self._symbol(shown[0].text, shown[0].start)
                piece = piece[piece.index(shown[1]) :]
            if not piece:
                continue
            written = self._latex[piece[0].start : piece[-1].end]
            bare = re.sub(r"\\[A-Za-z]+", "", written)
            is_prose = piece[1:] and _PROSE.search(bare) and not re.search("[=<>]", bare)
            if position % 2 == 0 and is_prose:
                tokens.append(prose_token(written, piece[0].start, piece[-1].end))
            else:
                self._pending += [Lexeme("}", self._end, self._end), *reversed(piece)]
                tokens += self.sequence("}")
        return _in_font(tokens, "bold") if is_bold else tokens

    def _environment(self, start: int) -> list[Token]:
        name = self._environment_name()
        if self._ahead().startswith(("[t]", "[b]", "[c]", "[r]", "[l]")):
            self._optional()
        if name in _WITH_COLUMNS:
            self._verbatim()
        inside = self.sequence(r"\end")
        if self._environment_name() != name:
            raise Malformed(f"the environment {name} is ended by another")
        return self._token("environment", name, start, inside)

    def _environment_name(self) -> str:
        return "".join(each.text for each in self._verbatim()).strip("* ")

    def _stacked(self, text: str, start: int) -> list[Token] | None:
        """A relation keeps what is over it as a note. On anything else that is a script."""
        if text in known.EXTENSIBLE:
            note = self._optional() + self._argument()
            return self._token(*known.SYMBOLS[known.EXTENSIBLE[text]], start, note)
        if text not in known.STACKS:
            return None
        note = self._argument()
        is_braced = bool(re.match(r" ?\{? ?\\(under|over)brace", self._ahead()))
        base = self._argument()
        if is_braced:
            return base
        sign = at(without(base, "space"), 0)
        if sign.kind in ("relation", "keyword"):
            return self._token(sign.kind, sign.text, start, note)
        finished = self.finished(base)
        if not holds(finished, "big", "nabla", "bad") and at(finished, 0).text not in _AVERAGES:
            return self._token("bad", f"the meaning of {text} here is not known", start)
        return base + self._token(known.STACKS[text], "", start, note)

    def _symbol(self, text: str, start: int) -> list[Token]:
        if text in (r"\E", r"\N") and (tokens := self._applied(text, start)):
            return tokens
        if text in known.SYMBOLS:
            kind, meaning = known.SYMBOLS[text]
            if kind == "row":
                self._skip_row_height()
            return [Token(kind, meaning, start, self._end, facing=_FACING.get(text.lower(), ""))]
        if text in known.BLACKBOARD:
            return _in_font(self._token("letter", known.BLACKBOARD[text], start), "blackboard")
        if text == r"\not" and (meaning := _NEGATED.get(at(self._argument(), 0).text, "")):
            return self._token("relation", meaning, start)
        if text in _INFIX:
            return self._token(text, "", start)
        if text.isalnum() or text == r"\_":
            kind = "foreign" if not text.isascii() else "digit" if text.isdigit() else "letter"
            return self._token(kind, text[-1], start)
        if text in known.UNREAD or not text.startswith("\\"):
            return self._token("bad", known.UNREAD.get(text, f"{text} is not understood"), start)
        return self._undefined(text, start)

    def _applied(self, text: str, start: int) -> list[Token]:
        r"""`\E{x}` has an argument, and `\N(0, 1)` is no set of numbers."""
        if text == r"\E":
            return self._undefined(r"\EE", start) if self._next() == "{" else []
        called = re.match(r" ?(\\left|\\[bB]igg?l?)? ?\(", self._ahead())
        return self._undefined(r"\normal", start) if called else []

    def _undefined(self, command: str, start: int) -> list[Token]:
        """Its usual meaning. If it has none, it takes the braces after it out of the chain."""
        groups: list[list[Lexeme]] = []
        end = self._end
        while self._next() == "{":
            opening = self._pending[-1]
            groups.append([opening, *self._verbatim(), Lexeme("}", self._end - 1, self._end)])
        if not (usual := usual_meaning(command, len(groups))):
            return self._token("bad", f"{command} is not understood", start)
        meaning, taken = usual
        end = groups[taken - 1][-1].end if taken else end
        lexemes: list[Lexeme] = []
        for position, piece in enumerate(re.split(r"#(\d)", meaning)):
            own = [Lexeme(each.text, start, end) for each in lex(piece)]
            lexemes += groups[int(piece) - 1][1:-1] if position % 2 else own
        later = [each for group in groups[taken:] for each in group]
        self._pending += reversed([*lexemes, Lexeme("}", end, end), *later])
        return self.sequence("}")

    def _ahead(self) -> str:
        return "".join(each.text for each in self._pending[:-12:-1])

    def _skip_length(self) -> None:
        if length := _LENGTH.match(self._ahead()):
            for _ in length[0]:
                self._take()
        else:
            self._verbatim()

    def _skip_row_height(self) -> None:
        ahead = self._ahead().lstrip()
        if ahead.startswith("[") and _LENGTH.fullmatch(ahead[1:].partition("]")[0]):
            self._optional()


def _width(length: str) -> int:
    """A quad, unless the length is known to be shorter."""
    quad = known.SPACES[r"\quad"]
    if not (found := _LENGTH.fullmatch(length)):
        return quad
    return 0 if "-" in length else round(min(quad, float(found[1] or 1) * _UNITS[found[2]]))


def _widened(token: Token, start: int, end: int) -> Token:
    return (
        token if (start, end) == (token.start, token.end) else replace(token, start=start, end=end)
    )


def _count_letters(tokens: Tokens) -> int:
    return sum(
        _count_letters(token.inner) if token.kind == "group" else token.kind in ("letter", "accent")
        for token in tokens
    )


def _in_font(tokens: Tokens, font: str) -> list[Token]:
    """Scripts keep their own font. A bold calligraphic letter is calligraphic."""
    if not font:
        return list(tokens)

    def changed(token: Token) -> Token:
        if token.kind in ("accent", "group", "bracket", "bars", "fraction"):
            return replace(token, parts=tuple(_in_font(part, font) for part in token.parts))
        takes = token.kind in _SPELLED and token.font in ("", "upright")
        return replace(token, font=font) if takes else token

    return list(map(changed, tokens))
