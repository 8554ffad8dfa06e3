"""Pages to read: the built-in report, a report on sheets, and annotated notes."""
