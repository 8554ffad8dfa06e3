"""From the LaTeX of one formula to its syntax tree."""
