"""Fused code: passes over blocks of rows on all cores, with Numba kernels for the small steps.

`primitives` spells out what a kernel cannot call, `passes` decides what each pass computes,
`steps` shares a pass between kernels and NumPy, and `kernels` writes the loops. Any operation
that has no loop here stays a call of NumPy, so nothing needs a rule to be compiled.
"""
