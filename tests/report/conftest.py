import pytest

from gradproof._read.sheet import read_sheet
from gradproof._report.handout import handout
from gradproof._report.parts import Choice, Part

SHEET = r'''"""<b>A_title</b> & \end{document} $\xi^2$

[A link](x) <script>alert(1)</script> ``` % --> costs $5 or $6, the $i$th of $\hat{y}_i < a*b$.
$\input{nothing}$ $^^5cinput$ $\text{</math>}$ $\href{x}{y}$ $x^2^3$ $}$ $\text{a$ $`$ $\% \| x$
$$\begin{aligned} a &= \begin{cases} 1 & x \\ 2 & y \end{cases} \\ &= b \end{aligned}$$
"""
X: Real[m, n]  # <i>the data</i> $\def\x{}$
y: NonNegative[m]
θ: Real[n]
latex(θ=r"\boldsymbol\vartheta^{(1)}")
速度 = exp(X @ θ)
J = mean(速度 - y * (X @ θ))
## <h1>A heading \section{x}
assert grad(J, θ) == X.T @ (速度 - y) / m, "<u>Right</u> \input{nothing}"
assert (grad(J, θ) ==  # <script>alert(1)</script> $x$ \input{nothing} ``` % -->
        X.T @ (y - 速度) / m)
assert hess(J, θ) == X @ X @ X
first_part, second_part: Real
a_long_formula = log(1 + exp(-2*(first_part - second_part)**2 + first_part/2 + sin(first_part
    - 3*second_part + tanh(first_part + second_part)))) / (first_part**2 + 1)
'''
NAME = "<b>a_$1$ & \\end{document}.sheet"


@pytest.fixture(scope="session")
def from_sheet():
    """A report with every part, on a sheet whose text would be markup in every format."""
    return handout([read_sheet(SHEET, NAME)], lambda stage: None, Choice(added=frozenset(Part)))
