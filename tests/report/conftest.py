import pytest

from gradproof._read.sheet import read_sheet
from gradproof._report.sheets import sheets_document

SHEET = """
X: Real[m, n]
y: NonNegative[m]
θ: Real[n]
速度 = exp(X @ θ)
J = mean(速度 - y * (X @ θ))
assert grad(J, θ) == X.T @ (速度 - y) / m
assert (grad(J, θ) ==  # <script>alert(1)</script> $x$ \\input{nothing} ``` % -->
        X.T @ (y - 速度) / m)
assert hess(J, θ) == X @ X @ X
"""
NAME = "<b>a_$1$ & \\end{document}.sheet"


@pytest.fixture(scope="session")
def from_sheet():
    """A report on a sheet whose text would be markup in every format."""
    return sheets_document([read_sheet(SHEET, NAME)], lambda stage: None)
