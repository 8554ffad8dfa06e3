"""Accurate spellings of scalar formulas, found from their meaning.

`reading` turns a formula into a factored quotient of polynomials in exponentials and logarithms,
`spelling` writes a quotient so that no step cancels or overflows, and `search` has the kernel
prove the two equal. `arrays` does so for each formula of some arrays, after `normalisers` has
found their softmaxes.
"""
