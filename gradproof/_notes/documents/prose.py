"""Finding maths among words, as people write it for GitHub, Jupyter, MathJax or Pandoc."""

from __future__ import annotations

import html
import re

from gradproof._notes.documents.collector import Collector
from gradproof._notes.documents.coverage import ENVIRONMENTS, Coverage
from gradproof._notes.documents.definitions import DEFINERS
from gradproof._notes.documents.text import Text
from gradproof._notes.documents.tokens import Stream

OPENERS = (
    r"(?P<dollars>\$\$)|(?P<quoted>\$`)|(?P<dollar>\$)|(?P<bracket>\\\\?[(\[])"
    rf"|\\begin\{{(?P<environment>(?:{ENVIRONMENTS}|aligned|split|gathered)\*?)\}}"
    rf"|(?P<definition>{'|'.join(map(re.escape, DEFINERS))})(?=[*{{\\])|\\[\\$`<]"
)

PARAGRAPH_END = r"\n[ \t>]*\n"
_INLINE = re.compile(r"(?:\\(?:text\w*|mbox)\{[^{}\n]{0,200}\}|\\[^\n]|[^$])*+\$")
_AMOUNT_BEFORE = re.compile(r"(?<=\d)\$(?=[\s,.])(?! *\\)")
_NOT_PROSE = re.compile(r"\\[A-Za-z]+|\{[^{}]*\}|%.*")
_WORD = re.compile(r"(?<![^\s(])[A-Za-z]{2,}(?![^\s,.;:)])|[^\W\d_A-Za-z\u0370-\u03ff]")
_SENTENCE = re.compile(r"\$|(?:\b[A-Za-z]{2,}[ ,]+){2}[A-Za-z]{2}|[\u0400-\u1fff\u3040-\ud7af]{2}")
_MATHS = re.compile(r"[\\^_=<>≤≥]")
_LIQUID = re.compile(r"\{%-? *(?:end)?raw *-?%\}|\A(?:latex )")
_ESCAPE = re.compile(
    r"\\\\[A-Za-z]+|\\\\|\\[*+=-]|\\_(?![A-Za-z]{2})|&(?:lt|gt|amp|nbsp);|<br ?/?>"
)


class Prose:
    """Reads the maths at an opener. A format adds its own openers, and keeps its code away."""

    def __init__(self, text: Text, found: Collector) -> None:
        self.text = text
        self.found = found
        self.coverage = Coverage(text)

    def maths_at(self, opener: re.Match[str], limit: int) -> int:
        """Where reading goes on. Nothing may reach past `limit`."""
        start = opener.end()
        paragraph = min(limit, self.text.until(PARAGRAPH_END, start))
        end = None
        match opener.lastgroup:
            case "dollars":
                end = self._display(opener, r"(?:(?<!\\)|(?<=\\\\))\$\$", limit, paragraph)
            case "quoted":
                end = self.enclosed(start, r"`\$", paragraph, display=False)
                start -= end is None
            case "dollar":
                end = self._inline(start, paragraph)
            case "bracket":
                end = self._bracketed(opener, limit, paragraph)
            case "environment":
                closer = re.escape(rf"\end{{{opener['environment']}}}")
                end = self._display(opener, closer, limit, paragraph)
            case "definition":
                end = self._definition(opener.start(), paragraph)
        if end is None:
            self.found.prose(self.text.content[opener.start() : start])
            return start
        self.coverage.read(opener.start(), end)
        return end

    def enclosed(self, start: int, closer: str, limit: int, display: bool) -> int | None:
        closing = self.text.find(closer, start)
        if not closing or closing.end() > limit:
            return None
        self.formula(start, closing.start(), display)
        return closing.end()

    def formula(self, start: int, end: int, display: bool) -> None:
        source = self._unquoted(start, end)
        self.coverage.read(start, end)
        self.found.maths(self.text, start, source, _unescaped(source), display)

    def _display(
        self, opener: re.Match[str], closer: str, limit: int, paragraph: int
    ) -> int | None:
        """It may hold blank lines, but no sentences after one: that is a lost delimiter."""
        content, closing = self.text.content, self.text.find(closer, opener.end())
        if closing and closing.end() <= limit and not self._runs_on(paragraph, closing.start()):
            if opener.lastgroup == "environment":
                self.formula(opener.start(), closing.end(), display=True)
            else:
                self.formula(opener.end(), closing.start(), display=True)
            return closing.end()
        if _MATHS.search(content, opener.end(), min(paragraph, opener.end() + 200)):
            message = f"this {opener[0]} is never closed, so what follows it was not checked"
            self.found.remark(message, self.text.line(opener.start()))
            self.coverage.read(opener.start(), paragraph)
        return None

    def _runs_on(self, paragraph: int, end: int) -> bool:
        rest = self.text.content[paragraph : min(end, paragraph + 2000)]
        return bool(_SENTENCE.search(_NOT_PROSE.sub(" ", rest)))

    def _bracketed(self, opener: re.Match[str], limit: int, paragraph: int) -> int | None:
        """In Markdown, \\[1\\] and \\(see below\\) are escaped brackets."""
        closer = re.escape(opener[0].replace("(", ")").replace("[", "]"))
        end = self.text.until(closer, opener.end())
        if self.text.until(r"(?<!\\)" + re.escape(opener[0]), opener.end()) < end:
            return None
        if opener[0].endswith("[") and self.text.until(_MATHS.pattern, opener.end()) < end:
            return self._display(opener, closer, limit, paragraph)
        if opener[0].endswith("[") or end >= paragraph:
            return None
        inside = self.text.content[opener.end() : end]
        if _has_words(inside) and not _MATHS.search(inside):
            return None
        return self.enclosed(opener.end(), closer, paragraph, display=False)

    def _inline(self, start: int, limit: int) -> int | None:
        content = self.text.content
        if _AMOUNT_BEFORE.match(content, start - 1):
            return None
        if not (found := _INLINE.match(content, start, limit)):
            return None
        end = found.end()
        if not _is_maths(content[start : end - 1], content[end : end + 1]):
            return None
        self.formula(start, end - 1, display=False)
        return end

    def _definition(self, start: int, limit: int) -> int:
        """Pandoc takes a definition that stands outside maths."""
        stream = Stream(self.text.content)
        stream.offset, stream.end = start, limit
        command = stream.take()
        assert command
        DEFINERS[command.text](stream, {})
        for span in stream.left_out:
            self.coverage.left_out(*span)
        self.formula(start, stream.position, display=False)
        return stream.position

    def _unquoted(self, start: int, end: int) -> str:
        """With spaces for the marks of a block quote."""
        source = self.text.content[start:end]
        if "\n" not in source:
            return source
        line = self.text.starts[self.text.row(start)]
        margin = re.compile(r"[ \t>*+\-\d.]*").match(self.text.content, line, start)
        depth = margin[0].count(">") if margin else 0
        marks = rf"(?<=\n)(?:[ \t]*>){{0,{min(depth, 20)}}}"
        return re.sub(marks, lambda found: " " * len(found[0]), source)


def _has_words(latex: str) -> bool:
    return bool(_WORD.search(_NOT_PROSE.sub("_", latex)))


def _is_maths(inside: str, following: str) -> bool:
    """Whether two dollar signs are delimiters, and not prices or a shell's variables."""
    if not inside.strip():
        return False
    is_amount = bool(re.match(r" ?[\d.]", inside))
    is_lopsided = inside[0].isspace() != inside[-1].isspace()
    is_loose = inside[0].isspace() or inside[-1].isspace()
    if following.isdigit() and (inside[-1].isspace() or is_amount) and "\\" not in inside:
        return False
    if inside.lstrip()[0] in ",;:)，。；：）" or re.fullmatch(r"[\d.,]+[^\w\\]+", inside):
        return bool(_MATHS.search(inside)) and not _has_words(inside)
    if not (is_amount or is_loose) or not _has_words(inside):
        return True
    if is_amount and is_lopsided:
        return "\\" in inside and not _SENTENCE.search(_NOT_PROSE.sub(" ", inside))
    return bool(_MATHS.search(inside))


def _unescaped(source: str) -> str:
    """Without what people add to get LaTeX past Markdown, and as long as before."""

    def plain(found: re.Match[str]) -> str:
        written = found[0]
        if written.startswith("\\\\"):
            return " " + written[1:] if is_doubled and written[2:] else written
        meant = "" if written.startswith("<") else html.unescape(written).lstrip("\\")
        return meant.ljust(len(written))

    is_doubled = not re.search(r"(?<!\\)\\[A-Za-z]", source) and bool(
        re.search(r"\\\\[A-Za-z]{3}", source)
    )
    if "\\\\}" in source and source.count("\\\\{") == source.count("\\\\}"):
        source = re.sub(r"\\(\\[{}])", r"\1 ", source)
    source = _LIQUID.sub(lambda found: " " * len(found[0]), source)
    # Where rows end otherwise, or there are none, \\, is a thin space and \\| a norm.
    if re.search(r"\\{3}|\\(newline|cr)\b", source) or not re.search(r"&|\\\\\s|\\begin", source):
        source = re.sub(r"(?<!\\)\\(\\[,;:!|])", r" \1", source)
    if "\\_{" in source:  # then every underscore is escaped
        source = source.replace("\\_", "_ ")
    if not source.lstrip().startswith("\\["):
        source = re.sub(r"(?<!\\)\\([\[\]])", r" \1", source)
        if 0 < source.count("\\\\]") == source.count("\\\\["):
            source = re.sub(r"\\\\([\[\]])", r"  \1", source)
    return _ESCAPE.sub(plain, source)
