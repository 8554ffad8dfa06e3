"""LaTeX as MathML that a browser spaces and breaks much as TeX would."""

from __future__ import annotations

import html
import re
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol

from gradproof._printing import lines

_INLINE, _DISPLAYED = 22, 30  # letters, beyond which a phone needs a break inside brackets

_THIN, _THICK = "0.17em", "0.28em"
_SPACED = {"~": "∼", "∼": "∼", "⪰": "⪰", ":": ":"}  # relations that latex2mathml takes for letters
_ENDS_OPERAND = tuple(")]}|‖!∞")
_TIGHT = tuple("∞‖|/∇∂!()[]")
_TALL = ("mfrac", "mtable", "msqrt")
_ROWS = ("math", "mrow", "mstyle", "mtd", "msqrt")
_DROPPED = ("xmlns", "href", "style", "class")


def inline(latex: str) -> str:
    return _converted(latex, "inline")


def in_text(latex: str) -> str:
    """A long formula is several elements, since browsers never break a line inside one."""
    is_short = lines.width(latex) <= _INLINE
    pieces = [latex] if is_short else lines.pieces(lines.parts(latex, _INLINE, apart=True))
    return "<wbr>".join(_safely(piece, "inline") for piece in pieces)


def displayed(latex: str) -> str:
    """One element for each outer term."""
    pieces = lines.pieces(lines.parts(latex, apart=True))
    return "".join(_converted(piece, "block") for piece in pieces)


def nested(latex: str) -> str:
    """Displayed, in boxes that wrap, so that a line breaks at a relation before anywhere else."""
    return _boxed(lines.parts(latex, _DISPLAYED, apart=True))


def _boxed(parts: lines.Parts) -> str:
    if isinstance(parts, str):
        return _safely(parts, "block")
    first, second, *others = parts
    if isinstance(first, str) and isinstance(second, list) and lines.width(first) < _INLINE / 2:
        parts = [[first, *second], *others]  # a lone term should not get a line to itself
    return f"<span>{''.join(map(_boxed, parts))}</span>"


def _safely(latex: str, display: str) -> str:
    """A topic's prose may hold any LaTeX. What cannot be converted is shown as it was written."""
    try:
        return _converted(latex, display)
    except Exception:  # the converter's errors have no common base
        return f"<code>{html.escape(latex)}</code>"


def _converted(latex: str, display: str) -> str:
    latex = re.sub(r"\\mathrm(?=\{[A-Za-z]\})", r"\\text", latex)  # or one letter stays italic
    root = convert_to_element(latex, display=display)  # its strings would let \text hold markup
    for node in root.iter():
        node.text = node.text and html.unescape(node.text)
        if node.get("minsize") and node.text:  # it leaves a bracket after \big as it was written
            code = convert_symbol(node.text) if node.text.startswith("\\") else None
            node.text = chr(int(code, 16)) if code else node.text.removeprefix("\\").strip(".")
            node.attrib.update(stretchy="true", symmetric="true")
        node.attrib = {key: value for key, value in node.items() if key not in _DROPPED}
    for row in root.iter():
        if row.tag in _ROWS:
            for before, item, after in zip([None, *row], row, [*row[1:], None], strict=False):
                _space(before, item, after)
            _settle_brackets(row)
        if row.tag == "msubsup" and row[0].text == "∑":  # inside brackets too
            row.tag = "munderover"
        if row.tag == "mn" and row.get("mathvariant") == "bold":  # MathML Core has no variants
            row.text = "".join(chr(ord("𝟎") + int(digit)) for digit in row.text or "")
        if row.tag == "mover" and row[1].text == "¯":
            row.set("accent", "true")
            row[1].set("stretchy", "false")
        if row.tag in ("mi", "mo") and row.text in _SPACED:
            row.tag, row.text = "mo", _SPACED[row.text]
            row.attrib.update(lspace=_THICK, rspace=_THICK)
        if row.tag == "mo" and row.text == "*":
            row.text = "∗"
    return tostring(root, encoding="unicode", short_empty_elements=False)


def _settle_brackets(row: Element) -> None:
    """Chromium leaves room for the widest size of any bracket that may stretch."""
    if not any(node.tag in _TALL or node.text == "∑" for node in row.iter()):
        for item in row.iterfind("mo[@stretchy='true']"):
            item.set("stretchy", "true" if item.get("minsize") else "false")


def _space(before: Element | None, item: Element, after: Element | None) -> None:
    """latex2mathml spaces signs as binary operators, and function names in several ways."""
    follows_operand = before is not None and (before.tag != "mo" or before.text in _ENDS_OPERAND)
    item = item[0] if item.tag in ("msub", "msup", "munder") else item
    text = item.text or ""
    if item.tag in ("mi", "mo") and re.fullmatch(r"\\arg|[A-Za-z]{2,}", text):
        is_called = after is None or "".join(after.itertext()).startswith("(")
        item.tag, item.text = "mo", text.removeprefix("\\")
        item.attrib.update(
            lspace=_THIN if follows_operand else "0", rspace="0" if is_called else _THIN
        )
    elif item.tag == "mo" and (text in _TIGHT or (text in ("−", "+") and not follows_operand)):
        item.attrib.update(lspace="0", rspace="0")
