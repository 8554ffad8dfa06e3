"""From files to formulas and hints."""

from gradproof._notes.documents.reading import parse_document, read_document
from gradproof._notes.documents.records import Document, Formula, Heading, Line, Remark

__all__ = ["Document", "Formula", "Heading", "Line", "Remark", "parse_document", "read_document"]
