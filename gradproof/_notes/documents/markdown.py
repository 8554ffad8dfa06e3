"""Markdown. A library finds the blocks; none keeps the places of maths, so that is done here."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token as Block
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from gradproof._notes.documents.collector import Collector
from gradproof._notes.documents.configs import configured
from gradproof._notes.documents.prose import OPENERS, PARAGRAPH_END, Prose
from gradproof._notes.documents.rst import read_rst
from gradproof._notes.documents.text import Text

_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?=[\w\"#][^\n]*[:=]).*?^(\1|\.\.\.) *$", re.M | re.S)
_SHORTCODE = (
    r"(?:\{\{[<%]|\{%-?) *(?:katex|math|latex)\b[^{}\n]*(?:[>%]\}\}|%\})"
    r"|<d-math\b[^<>]*>|<(?:div|span) class=.math\b[^<>]*>|\[latex\]"
)
_SHORTCODE_END = (
    r"(?:\{\{[<%] */ *|\{%-? *end)(?:katex|math|latex) *(?:[>%]\}\}|-?%\})"
    r"|</(?:d-math|div|span)>|\[/latex\]"
)
_OPENER = (
    r"(?P<comment><!--)|(?P<percent>^[ ]{0,3}%)|(?P<role>\{math\}`)|(?P<ticks>`+)"
    r"|(?P<colons>:{3,} ?\{math\}.*(?:\n[ >]*:[\w-]+:.*)*)"
    r"|(?P<include>\{\{< *include |\{%-? *include_relative |--8<--|:{3,} ?\{include\})"
    rf"|(?P<shortcode>{_SHORTCODE})"
    r"|(?P<script><script type=.math/tex[^<>]*>)"
    r"|<(?P<raw>(?i:pre|code|script|style|kbd|samp|tt|textarea))\b[^<>]*>"
    r"|(?P<liquid>\{%-? *(?:highlight|comment)\b)"
    r"|(?P<markup></?[A-Za-z][\w-]*(?:\s+[\w-]+=(?:\"[^\"<]*\"|'[^'<]*'))*\s*/?>"
    r"|\]\([^\s()\]]*\)|https?://(?:[!-#%-;=?-_a-~]|(?<=[?&=/])\$)+)"
    rf"|{OPENERS}"
)
_MATHS_FENCE = re.compile(r"(math|katex|\{math\}|\{=latex\})(\s.*)?", re.IGNORECASE)
_DIRECTIVE = re.compile(r"\{([a-z][\w:-]+)\}.*")
# MyST's directives that hold no prose, and the languages of Quarto's and R Markdown's chunks.
_CODE = re.compile(
    r"code.*|sourcecode|literalinclude|doctest|test\w+|raw|jupyter-\w+|mermaid|graphviz|dot|tikz"
    r"|toctree|bibliography|i?python\d?|julia|bash|sh|sql|stan|js|ojs|css|cpp|octave|matlab"
)
_MYST = re.compile(r"^ *(```+|:::+) ?\{[a-z]|\{(math|eq|ref|cite)\}`|format_name: myst", re.M)
_NESTED = 8  # directives within directives


def read_markdown(text: Text, found: Collector) -> None:
    _Reader(text, found).read()


class _Reader(Prose):
    def __init__(self, text: Text, found: Collector, depth: int = 0) -> None:
        super().__init__(text, found)
        self._depth = depth
        is_md = text.file.lower().endswith((".md", ".ipynb"))  # Quarto's chunks look alike
        self._is_myst = is_md and bool(depth or _MYST.search(text.content))

    def read(self) -> None:
        front = _FRONT_MATTER.match(self.text.content)
        offset = front.end() if front else 0
        self._configure(0, offset)
        for opener in re.compile(OPENERS).finditer(self.text.content, 0, offset):
            if opener["definition"]:  # as in Pandoc's header-includes
                self.maths_at(opener, self.text.until("\n", opener.start()))
        blocks = self._blocks()
        # Maths may run through what the library takes for indented code or an underlined title.
        walls = [len(self.text.content)] * (len(blocks) + 1)
        for index, block in reversed(list(enumerate(blocks))):
            is_wall = block.type == "fence" or block.markup.startswith("#")
            walls[index] = self._extent(block)[0] if is_wall else walls[index + 1]
        for block, wall in zip(blocks, walls, strict=False):
            start, end = self._extent(block)
            offset = self._words(offset, start, wall)
            if offset <= start:
                offset = self._block(block, start, end)
        self._words(offset, walls[-1], walls[-1])
        self.found.remarks += self.coverage.gaps()

    def _blocks(self) -> list[Block]:
        parser = MarkdownIt("commonmark", {"html": False}).use(admon_plugin).disable("inline")
        parser.use(footnote_plugin, move_to_end=False)  # or their later lines would be code
        kinds = ("fence", "code_block", "heading_open")
        return [block for block in parser.parse(self.text.content) if block.type in kinds]

    def _extent(self, block: Block) -> tuple[int, int]:
        assert block.map
        return self.text.start_of(block.map[0]), self.text.start_of(block.map[1])

    def _block(self, block: Block, start: int, end: int) -> int:
        line = self.text.line(start)
        if block.type == "heading_open":
            title = self.text.content[start : self.text.until("\n", start)]
            self.found.heading(title.strip("#> "), int(block.tag[1]), line)
            return start if self.text.until(_OPENER, start) < end else end  # it may hold maths
        if block.type == "code_block" and self._is_in_html(start):
            return start
        info = block.info.strip()
        directive = _DIRECTIVE.fullmatch(info)
        if _MATHS_FENCE.fullmatch(info):
            self._fenced(block, start, end)
        elif directive and not _CODE.fullmatch(directive[1]):
            self._directive(directive[1], block, start, end)
        elif block.type == "code_block":
            self.coverage.left_out(start, end, "an indented block is code")
        elif not self._is_closed(block, start, end):
            self.coverage.left_out(start, end, f"a closing {block.markup} is missing")
        elif re.search(r"\b(la)?tex\b", info, re.IGNORECASE):
            self.coverage.left_out(start, end, "it stands in code")
        else:
            self.coverage.code(start, end)
        self.found.prose("\n\n")
        return end

    def _is_closed(self, block: Block, start: int, end: int) -> bool:
        return self.text.content[start:end].rstrip().endswith(block.markup, len(block.markup))

    def _directive(self, name: str, block: Block, start: int, end: int) -> None:
        """Its content is a document of its own, which may hold more fences."""
        text, body = self.text, self.text.until("\n", start)
        if name == "include":
            self._not_included(start)
        elif self._depth >= _NESTED:
            self.coverage.left_out(start, end, "its directives are nested too deeply")
        elif block.content:
            self._words(text.content.index("}", start) + 1, body, body)  # its title
            self.coverage.read(body, end)
            top, content = text.row(start) + 1, block.content.removesuffix("\n")
            inner = Text(content, text.file, text.lines[top : top + content.count("\n") + 1])
            if name == "eval-rst":
                read_rst(inner, self.found)
            else:
                _Reader(inner, self.found, self._depth + 1).read()

    def _not_included(self, start: int) -> None:
        message = "not included: Markdown's includes are not opened; check that file by itself"
        self.found.remark(message, self.text.line(start))

    def _is_in_html(self, start: int) -> bool:
        """Whether an indented block follows an opening tag, as it does in a laid-out table."""
        previous = self.text.content[max(0, start - 200) : start].rstrip()
        return bool(re.search(r"<(div|center|details|/summary|td|p)\b[^<>]*>\Z", previous))

    def _fenced(self, block: Block, start: int, end: int) -> None:
        content = self.text.content
        first = self.text.until("\n", start)
        if not self._is_closed(block, start, end) and self.text.until(PARAGRAPH_END, first) < end:
            self.coverage.left_out(start, end, f"a closing {block.markup} is missing")
            return
        if options := re.compile(r"(\n[ >]*:[\w-]+:.*)+").match(content, first, end):
            first = options.end()
        last = content.rfind(block.markup, first, end)
        last = end if last < 0 else len(content[first:last].rstrip("`~")) + first
        if content[first:last].lstrip("\n\t >").startswith("$$"):
            self._words(first, last, last)
        else:
            self.formula(first, last, display=True)

    def _words(self, offset: int, end: int, wall: int) -> int:
        """Reads the prose up to `end`, or further if something that opens before it runs on."""
        while (opener := self.text.find(_OPENER, offset)) and opener.start() < end:
            self.found.prose(self.text.content[offset : opener.start()])
            offset = self._opened(opener, wall)
        self.found.prose(self.text.content[offset:end])
        return max(offset, end)

    def _opened(self, opener: re.Match[str], wall: int) -> int:
        text, start = self.text, opener.end()
        paragraph = min(wall, text.until(PARAGRAPH_END, start))
        match opener.lastgroup:
            case "comment":
                return self._comment(opener)
            case "role":
                return self.enclosed(start, "`", paragraph, display=False) or start
            case "script":
                return self.enclosed(start, "</script>", wall, "display" in opener[0]) or start
            case "shortcode":
                return self._shortcode(opener, wall)
            case "colons":
                return self.enclosed(start, r"\n[ \t>]*:{3,}", wall, display=True) or start
            case "include":
                self._not_included(start)
                return start
            case "ticks":
                return self._code(start, f"(?<!`){opener[0]}(?!`)", paragraph)
            case "raw":
                end = self._code(start, f"(?i)</{opener['raw'].lower()}>", len(text.content))
                if opener["raw"].lower() == "script":
                    self._configure(start, end)
                return end
            case "liquid":
                return self._code(start, r"\{%-? *end(highlight|comment)", len(text.content))
            case "percent" if self._is_myst:
                end = text.until("\n", start)
                self.coverage.read(start, end)
                self.found.comment(text, start, end)
                return end
            case "markup" | "percent":
                return start
        return self.maths_at(opener, wall)

    def _shortcode(self, opener: re.Match[str], wall: int) -> int:
        """Some hold bare maths, and some only shield maths that has its own delimiters."""
        start, content = opener.end(), self.text.content
        if re.compile(r"\s*(\$|<|\\\\?[(\[]|\\begin\{(?:align|equation))").match(content, start):
            return start
        if self.text.until(_SHORTCODE_END, start) > self.text.until(_SHORTCODE, start):
            return start  # it only loads the library
        is_block = "display" in opener[0] or "block" in opener[0] or content.startswith("\n", start)
        return self.enclosed(start, _SHORTCODE_END, wall, is_block) or start

    def _configure(self, start: int, end: int) -> None:
        for definition in configured(self.text.content[start:end]):
            self.found.macros.run(definition)

    def _code(self, start: int, closer: str, limit: int) -> int:
        closing = self.text.find(closer, start)
        if not closing or closing.end() > limit:
            return start
        self.coverage.code(start, closing.end())
        return closing.end()

    def _comment(self, opener: re.Match[str]) -> int:
        start = opener.end()
        if not (closing := self.text.find("-->", start)):
            self.found.remark("this comment is never closed", self.text.line(start))
            return start
        if self.text.until("<!--", start) < closing.start():
            self.coverage.left_out(start, closing.start(), "a comment before it lacks its -->")
        self.coverage.read(start, closing.start())
        self.found.comment(self.text, start, closing.start())
        return closing.end()
