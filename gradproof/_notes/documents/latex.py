"""LaTeX. Macros are expanded in the prose too, since one may open a formula."""

from __future__ import annotations

import os
import re

from gradproof._notes.documents.books import books_of
from gradproof._notes.documents.collector import Collector
from gradproof._notes.documents.coverage import ENVIRONMENTS, Coverage
from gradproof._notes.documents.text import Text
from gradproof._notes.documents.tokens import Stream, Token, joined, nesting

_WORDS = re.compile(r"[^\\$%{}~]+")
_DISPLAY = re.compile(rf"\\begin\{{({ENVIRONMENTS})\*?\}}")
_CODE = re.compile(
    r"\\begin\{((\w*[vV]erbatim|lstlisting|minted|comment|alltt|tikzpicture|filecontents"
    r"|pycode|python|code|Shaded)\*?)\}"
)
_INLINE_CODE = re.compile(r"\*?(?:\[[^\]\n]{0,200}\])?(?:\{[^}\n]*\}?|(.)[^\n]*?(?:\1|$))", re.M)
_ROOT = re.compile(r"% *! *TEX root *= *(.*\S)", re.IGNORECASE)
_CLOSERS = {"$": "$", r"\(": r"\)", r"\[": r"\]"}
_LEVELS = {
    f"\\{name}": level
    for level, names in enumerate(["part chapter", "section", "subsection", "subsubsection"], 1)
    for name in names.split()
}
_STYLES = {r"\usepackage": ".sty", r"\RequirePackage": ".sty", r"\documentclass": ".cls"}
_INCLUDES = (r"\input", r"\include", r"\subfile", r"\subfileinclude", r"\InputIfFileExists")
_IMPORTS = tuple(
    f"\\{sub}{name}" for sub in ("", "sub") for name in ("import", "inputfrom", "includefrom")
)
_NOT_PROSE = (r"\label", r"\ref", r"\eqref", r"\cite", r"\index", r"\includegraphics")


def read_latex(text: Text, found: Collector) -> None:
    folder = os.path.dirname(text.file)
    root = _ROOT.search(text.content, 0, 1000)  # editors' name for the file with the preamble
    books = [os.path.join(folder, root[1])] if root else books_of(text.file, text.content)
    if books[1:]:
        example = f"% !TEX root = {os.path.relpath(books[0], folder or os.curdir)}"
        cause = f"no book's macros were read, since {len(books)} include this file"
        found.remark(f"{cause}; name one in its first line, as in `{example}`", text.line(0))
    elif books and os.path.realpath(books[0]) != os.path.realpath(text.file):
        folder, name = os.path.split(books[0])
        _Reader(text, found, folder).include(name, ".tex", 0, preamble=True)
    _Reader(text, found, folder).read()


class _Reader:
    """Of a preamble or a style file, only the definitions count."""

    def __init__(self, text: Text, found: Collector, folder: str, preamble: bool = False) -> None:
        self._text = text
        self._found = found
        self._folder = folder
        self._preamble = preamble
        self._macros = found.macros
        self._stream = Stream(text.content, self._comment)
        self._coverage = Coverage(text)

    def read(self) -> None:
        self._read_tokens()
        if self._preamble:
            return
        for span in self._stream.definitions:
            self._coverage.read(*span)
        for start, end, cause in self._stream.left_out:
            self._coverage.left_out(start, end, cause)
        self._found.remarks += self._coverage.gaps()

    def _read_tokens(self) -> None:
        stream, macros = self._stream, self._macros
        macros.earn(len(stream.content))
        last = r"\begin{document}" if self._preamble else r"\end{document}"
        while True:
            if not stream.pending:
                macros.start(in_maths=False)
                if words := _WORDS.match(stream.content, stream.offset):
                    self._prose(words[0])
                    stream.offset = words.end()
            token = macros.next(stream)
            if token is None:
                return
            if token.text in (last, r"\endinput") and not (
                macros.is_in_doubt and token.text != last
            ):
                cause = f"it comes after {token.text}"
                self._coverage.left_out(stream.position, len(stream.content), cause)
                return
            self._structure(token)

    def include(self, name: str, suffix: str, at: int, preamble: bool) -> None:
        names = [name] if name.endswith((suffix, ".sty", ".def")) else [name + suffix]
        names += [name] * (suffix == ".tex")  # as TeX does, for tab.txt
        folders = (self._folder, os.path.dirname(self._text.file))
        candidates = [os.path.join(folder, name) for folder in folders for name in names]
        is_computed = preamble and "\\" in name
        if (suffix != ".tex" or is_computed) and not any(map(os.path.isfile, candidates)):
            return  # an installed package, or one of its files
        with self._found.files.include(candidates, self._text.line(at)) as text:
            if text:
                if not preamble:
                    self._found.files.included.append(os.path.realpath(text.file))
                _Reader(text, self._found, self._folder, preamble).read()

    def _comment(self, start: int, end: int) -> None:
        self._coverage.read(start, end)
        self._found.comment(self._text, start, end)

    def _prose(self, words: str) -> None:
        if not self._preamble:
            self._found.prose(words)

    def _structure(self, token: Token) -> None:
        name, stream = token.text, self._stream
        if name in _STYLES:
            stream.optional()
            for style in joined(stream.argument()).split(","):
                self.include(style.strip(), _STYLES[name], token.at, preamble=True)
        elif name in (*_INCLUDES, *_IMPORTS):
            self.include(self._file_name(name), ".tex", token.at, self._preamble)
        elif code := _CODE.fullmatch(name):
            self._pass_environment(token, code[1])
        elif name in (r"\verb", r"\lstinline", r"\mintinline", r"\url", r"\href", r"\path"):
            self._pass_code(times=1 + (name == r"\mintinline"))
        elif not self._preamble:
            self._content(token)

    def _content(self, token: Token) -> None:
        name, stream = token.text, self._stream
        if name in _CLOSERS or _DISPLAY.fullmatch(name):
            self._formula(token)
        elif name == r"\ensuremath":
            stream.put_back([token._replace(text="$"), *stream.argument(), Token("$", token.at, 1)])
        elif name in _LEVELS:
            stream.accept("*")
            stream.optional()
            title = [part for part in stream.argument() if part.text[0] not in "\\{}$"]
            self._found.heading(joined(title), _LEVELS[name], self._text.line(token.at))
        elif name in _NOT_PROSE:
            stream.optional()
            stream.argument()
        elif name in ("{", r"\begingroup") or name.startswith(r"\begin{"):
            self._macros.open_group()
        elif name in ("}", r"\endgroup") or name.startswith(r"\end{"):
            self._macros.close_group()
        elif name in (r"\par", r"\item"):
            self._prose("\n\n")
        else:
            self._prose(" " if name.startswith(("\\", "~")) else name)

    def _file_name(self, command: str) -> str:
        stream = self._stream
        if command in _IMPORTS:
            return os.path.join(joined(stream.argument()), joined(stream.argument()))
        closer = "}" if stream.accept("{") else ""
        name: list[Token] = []
        while (token := self._macros.next(stream)) and token.text != closer:
            if token.text.isspace() and name and not closer:
                break
            name.append(token)
        return joined(name).strip('"')

    def _pass_environment(self, opener: Token, name: str) -> None:
        """Verbatim text is not TeX. A picture is, and a macro may hold either of its ends."""
        stream, closer = self._stream, rf"\end{{{name}}}"
        if name == "tikzpicture" or opener.depth or stream.pending:
            is_closed = self._pass_tokens(closer)
        else:
            is_closed = bool(self._text.find(re.escape(closer), stream.offset))
            stream.offset = self._text.past(re.escape(closer), stream.offset)
        span = opener.at, stream.position
        if not is_closed:
            self._coverage.left_out(*span, f"a {closer} is missing")
        elif name == "tikzpicture":
            self._coverage.left_out(*span, "it stands in a picture")
        elif name == "comment":
            self._coverage.read(*span)
        else:
            self._coverage.code(*span)

    def _pass_tokens(self, closer: str) -> bool:
        while token := self._macros.next(self._stream):
            if token.text == closer:
                return True
            if not self._stream.pending:
                self._macros.start(in_maths=False)
        return False

    def _pass_code(self, times: int) -> None:
        stream = self._stream
        for _ in range(times):
            if stream.pending:
                stream.argument()
            elif code := _INLINE_CODE.match(stream.content, stream.offset):
                stream.offset = code.end()
                self._coverage.read(*code.span())

    def _formula(self, opener: Token) -> None:
        stream = self._stream
        is_doubled = opener.text == "$" and self._dollar_follows()
        closer = _CLOSERS.get(opener.text, opener.text.replace("begin", "end", 1))
        display = is_doubled or opener.text not in ("$", r"\(", r"\begin{math}")
        is_kept = opener.text not in _CLOSERS
        start = opener.at + (0 if is_kept or opener.depth else len(opener.text) + is_doubled)
        comments: list[tuple[int, int]] = []
        stream.on_comment = lambda *span: comments.append(span)
        self._macros.start(in_maths=True)
        tokens, closing = self._body(closer, display)
        stream.on_comment = self._comment
        problem = self._macros.problem or ("" if closing else f"Its {opener.text} is never closed")
        end = stream.offset if closing else stream.position
        if closing and is_kept:
            tokens = [opener, *tokens, closing]
        elif closing and not closing.depth:
            end = closing.at
        if closing and is_doubled:
            self._dollar_follows()
        self._macros.start(in_maths=False)
        self._coverage.read(opener.at, stream.position)
        placed = [token._replace(at=token.at - start) for token in tokens]
        source = stream.content[start:end]
        self._found.formula(self._text, start, source, placed, display, comments, problem)

    def _dollar_follows(self) -> bool:
        if (token := self._stream.take()) and token.text != "$":
            self._stream.put_back([token])
            return False
        return True

    def _body(self, closer: str, display: bool) -> tuple[list[Token], Token | None]:
        """The tokens of a formula, and its closer unless that is missing."""
        tokens: list[Token] = []
        depth = 0
        while token := self._macros.next(self._stream):
            if token.text == closer and (depth <= 0 or closer != "$"):
                return tokens, token
            is_lost = token.text in (*_LEVELS, r"\end{document}", r"\[") or (
                closer != "$" and _DISPLAY.fullmatch(token.text) and token.text != r"\begin{math}"
            )
            if is_lost or (token.ends_paragraph and (closer == "$" or not display)):
                self._stream.put_back([token])
                break
            depth += nesting(token)
            tokens.append(token)
        return tokens, None
