"""From files to formulas and hints."""

from gradproof._notes.documents.records import Document, Formula, Heading, Line, Remark

__all__ = ["Document", "Formula", "Heading", "Line", "Remark"]
