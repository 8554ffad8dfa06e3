"""reStructuredText.

Docutils drops the content of Sphinx's directives and the lines of inline maths, so it is not used.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator

from gradproof._notes.documents import grids
from gradproof._notes.documents.collector import Collector
from gradproof._notes.documents.prose import OPENERS, PARAGRAPH_END, Prose
from gradproof._notes.documents.text import Text

_OPENER = (
    r"(?P<explicit>^[ \t]*(?:(?:[-*+]|\d+\.|#\.) +)?\.\.(?=\s))"
    r"|(?P<underline>^(?P<rule>[=\-~^\"'`#*+_])(?P=rule){2,}[ \t]*$)"
    r"|(?P<doctest>^[ \t]*>>> )|(?P<literal>::[ \t]*\n[ \t]*\n)|(?P<code>``)"
    r"|(?P<role>(?::[\w:.-]{1,40}:)?`)"
    rf"|(?P<grid>{grids.BORDER})|(?P<simple>{grids.SIMPLE_BORDER})|{OPENERS}"
)
_DIRECTIVE = re.compile(r"[ \t]+(?:\|[^|\n]*\| +)?([\w:-]+?) ?::(?=\s|\Z)|[ \t]+\[[^\]\n]+\]")
_OPTIONS = re.compile(r"^[ \t]*:[\w-]+:.*", re.MULTILINE)
_PARAGRAPH = re.compile(r"\S.*(?:\n[ \t]*\S.*)*")
_CODE = re.compile(
    r"code.*|sourcecode|parsed-literal|literalinclude|doctest|test\w+|raw|ipython|jupyter-\w+"
    r"|plot|graphviz|tikz|highlight|image|toctree|todo"
)
_NO_DIRECTIVE = "a directive is written `.. math::`, at the start of its line"


def read_rst(text: Text, found: Collector) -> None:
    _Reader(text, found).read()


class _Reader(Prose):
    def __init__(self, text: Text, found: Collector, table: _Reader | None = None) -> None:
        super().__init__(text, found)
        self._is_cell = table is not None
        self._levels: dict[str, int] = {}  # of the characters that underline titles
        self._default_role: str = table._default_role if table else ""

    def read(self) -> None:
        offset, content = 0, self.text.content
        while opener := self.text.find(_OPENER, offset):
            self.found.prose(content[offset : opener.start()])
            offset = self._opened(opener)
        self.found.prose(content[offset:])
        self.found.remarks += self.coverage.gaps()

    def _opened(self, opener: re.Match[str]) -> int:
        text, start = self.text, opener.end()
        paragraph = text.until(PARAGRAPH_END, start)
        match opener.lastgroup:
            case "explicit":
                return self._explicit(start)
            case "underline":
                self._heading(opener["rule"], max(0, text.row(start) - 1))
                return start
            case "grid" if not self._is_cell:
                return self._table(
                    opener.start(), text.past(grids.TABLE, opener.start()), grids.cells
                )
            case "simple" if not self._is_cell and (last := text.find(grids.SIMPLE_END, start)):
                return self._table(opener.start(), last.end(), grids.simple_cells)
            case "grid" | "simple":
                return start
            case "doctest":
                self.coverage.code(start, paragraph)
                return paragraph
            case "literal":
                self.found.prose(":\n\n")
                line = text.content[text.starts[text.row(opener.start())] : opener.start()]
                margin = re.match(r"\s*(([-*+]|\d+\.|#\.) +)?", line.expandtabs())
                end = self._block_end(opener.start(), margin.end() if margin else 0)
                if line.rstrip().endswith("math"):  # a directive that is miswritten
                    self.coverage.left_out(opener.start() - len(line), end, _NO_DIRECTIVE)
                self.coverage.code(start, end)
                return end
            case "code":
                end = text.past("``", start) if text.until("``", start) < paragraph else start
                self.coverage.code(start, end)
                return end
            case "role":
                return self._interpreted(opener, paragraph)
        return self.maths_at(opener, paragraph)

    def _table(
        self, start: int, end: int, cells: Callable[[Text, int, int], Iterator[Text]]
    ) -> int:
        self.coverage.read(start, end)
        for cell in cells(self.text, start, end):
            _Reader(cell, self.found, self).read()
            self.found.prose("\n\n")
        return end

    def _heading(self, rule: str, row: int) -> None:
        title = self.text.content[self.text.starts[row] : self.text.start_of(row + 1)]
        if title.strip(f"{rule} \n"):  # or it is an overline
            level = self._levels.setdefault(rule, len(self._levels) + 1)
            self.found.heading(title, level, self.text.lines[row])

    def _interpreted(self, opener: re.Match[str], paragraph: int) -> int:
        closing = self.text.find(r"`(:[\w:.-]{1,40}:|_)?", opener.end())
        if not closing or closing.end() > paragraph:
            return opener.end()
        if (opener[0][:-1] or closing[1] or self._default_role).strip(":") == "math":
            self.formula(opener.end(), closing.start(), display=False)
        return closing.end()

    def _explicit(self, start: int) -> int:
        """What follows two dots: a directive, a footnote or a comment."""
        text = self.text
        margin = text.content[text.starts[text.row(start - 1)] : start - 2]
        directive = _DIRECTIVE.match(text.content, start)
        name = (directive[1] or "footnote").lower() if directive else ""
        if directive and name not in ("math", "gradproof") and not _CODE.fullmatch(name):
            argument = text.content[directive.end() : text.until("\n", start)].strip()
            if name == "default-role":
                self._default_role = argument
            elif name == "include":
                self._include(argument, start)
            return directive.end()  # the content is prose
        if re.compile(r"[ \t]*\n[ \t]*\n").match(text.content, start):
            return start  # an empty comment
        end = self._block_end(start, len(margin.expandtabs()))
        if directive and name == "math":
            self.coverage.read(start, end)
            self._equations(directive.end(), end)
        elif re.compile(r" *math\b").match(text.content, start):
            self.coverage.left_out(start - 2, end, _NO_DIRECTIVE)
        elif not directive or name == "gradproof":
            self.coverage.read(start, end)
            self.found.comment(text, start, end)
        elif name in ("raw", "todo", "tikz", "parsed-literal"):
            self.coverage.left_out(start, end, f"the directive {name} is not read")
        else:
            self.coverage.code(start, end)
        self.found.prose("\n\n" * bool(directive))
        return end

    def _equations(self, start: int, end: int) -> None:
        """Blank lines separate them, unless the block brings its own environment."""
        block = _OPTIONS.sub(lambda option: " " * len(option[0]), self.text.content[start:end])
        spans = [paragraph.span() for paragraph in _PARAGRAPH.finditer(block)]
        first = None
        depth = 0
        for left, right in spans:
            first = left if first is None else first
            depth += block.count(r"\begin{", left, right) - block.count(r"\end{", left, right)
            if depth <= 0 or right == spans[-1][1]:
                self.formula(start + first, start + right, display=True)
                first, depth = None, 0

    def _include(self, name: str, at: int) -> None:
        if name.startswith("<"):
            return  # one of Docutils' own
        if not name.endswith((".rst", ".txt", ".inc")):
            message = f"not included: {name} is not reStructuredText"
            self.found.remark(message, self.text.line(at))
            return
        path = os.path.join(os.path.dirname(self.text.file), name)
        with self.found.files.include([path], self.text.line(at)) as text:
            if text:
                self.found.files.included.append(os.path.realpath(text.file))
                read_rst(text, self.found)

    def _block_end(self, start: int, margin: int) -> int:
        """The end of the last line that is indented further than `margin`."""
        text = self.text
        end = text.until("\n", start)
        for row in range(text.row(start) + 1, len(text.starts)):
            line = text.content[text.starts[row] : text.start_of(row + 1)].rstrip()
            if line and line.expandtabs()[: margin + 1].strip():
                break
            end = text.starts[row] + len(line) if line else end
        return end
