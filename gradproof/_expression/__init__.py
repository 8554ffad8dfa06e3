"""The expression as written: immutable, shaped, and with the names that its author gave."""
