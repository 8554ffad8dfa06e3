"""Limits on input and on work. docs/limits.md states them for users."""

FILE_BYTES = 1_000_000
BRACKET_DEPTH = 100
OPERATORS = 10_000  # in one statement
EXPONENT = 1_000  # magnitude of a constant exponent, as in x**1000 or 1e1000
NUMBER_BITS = 12_000  # numerator or denominator of a constant
AXES = 12
SIZE = 1_000_000_000  # a size given as an integer
DERIVATIVE_ORDER = 6

# Work is counted in steps, not seconds, so that a verdict does not depend on the machine.
KERNEL_STEPS = 80_000
REFUTER_STEPS = 3_000_000
