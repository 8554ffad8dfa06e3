"""From files to formulas and hints."""

from gradproof._notes.documents.hint_file import read_hint_file, with_hints
from gradproof._notes.documents.reading import outermost, parse_document, read_document
from gradproof._notes.documents.records import Document, Formula, Heading, Line, Remark

__all__ = [
    "Document",
    "Formula",
    "Heading",
    "Line",
    "Remark",
    "outermost",
    "parse_document",
    "read_document",
    "read_hint_file",
    "with_hints",
]
