"""Expressions as sheet text, LaTeX and SymPy."""
