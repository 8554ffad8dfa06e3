"""However a thing is spelled, it has one tree."""

import pytest

from gradproof._notes.syntax import parse_formula
from tests.notes.syntax.outline import outline

SPELLINGS = {
    "T(X)": [
        "X^T",
        r"X^\top",
        r"X^{\intercal}",
        r"X^\mathrm{T}",
        r"X^{\mathsf T}",
        r"X^{\text{T}}",
        r"{X}^{\rm T}",
        "Xᵀ",
        r"X^{\!\top}",
        "X{}^T",
        r"X^{\mkern-1.5mu\mathsf{T}}",
        r"X^{\kern -.5pt \top}",
        r"X^{\raisebox{1pt}{$\intercal$}}",
    ],
    "bold:x": [
        r"\mathbf{x}",
        r"\boldsymbol x",
        r"{\bf x}",
        r"\pmb{x}",
        r"\bm x",
        r"\textbf{x}",
        "𝐱",
    ],
    "bold:y.hat_[i]": [
        r"\hat{\mathbf{y}}_i",
        r"\mathbf{\hat y}_i",
        r"\widehat{\boldsymbol{y_i}}",
    ],
    "y.hat": [r"\hat y", "ŷ", "y\u0302"],
    "T(x_[j]@[i])": [
        "x_j^{(i)T}",
        r"x^{(i)\top}_j",
        "{x_j^{(i)}}^T",
        "x_j^{(i)^T}",
        "(x_j^{(i)})^T",
    ],
    "T(pow(A,-1))": ["A^{-T}", r"A^{-\top}", "(A^{-1})^T", "{A^{-1}}^T", "(A⁻¹)ᵀ"],
    "theta.star": [r"\theta^*", r"\theta^{\ast}", r"{\vartheta}^\star", "θ^*"],
    "f'": ["f'", r"f^\prime", "f^{'}", "f′"],
    "a_[i,j]": ["a_{ij}", "a_{i,j}", "a_{i j}", "{a}_{i, j}", "aᵢⱼ"],
    "w_[old]": ["w_{old}", r"w_\text{old}", r"w_{\mathrm{old}}"],
    "MSE": ["MSE", r"\text{MSE}", r"\mathrm{MSE}", r"\operatorname{M S E}", r"{\rm MSE}", "MS{E}"],
    "(y log<p>)": [r"y\log p", "ylog(p)", "y logp", r"y \log{p}", r"y\,\text{log}\left[p\right]"],
    "tr<A>": [r"\operatorname{tr} A", "tr(A)", r"\text { tr }(A)", r"\mathrm{tr}\mathrm{A}", "trA"],
    "(1 / 2)": [r"\frac12", r"\tfrac{1}{2}", r"{1 \over 2}", "1/2", "½", r"\dfrac 1 2"],
    "1/100000": ["0.00001", ".00001", "1e-5"],
    "(2 bold:1 T(bold:1))": [r"2\mathbf{1}\mathbf{1}^T", r"2 \mathbf{11}^\top"],
    "(n binom k)": [r"\binom nk", r"{n \choose k}"],
    "pow(norm(w,2),2)": [
        r"\|w\|_2^2",
        "||w||^2_2",
        r"\left\lVert w \right\rVert_{2}^{2}",
        "‖w‖₂²",
        "||w|{|}_2^2",
        r"\left|\left| w \right|\right|_2^2",
        r"\big\Vert w \big\Vert_2^2",
        r"\norm{w}_2^2",
    ],
    "list<w,x>": [
        r"\langle w, x \rangle",
        "<w, x>",
        r"\left< w, x \right>",
        r"\langle w | x \rangle",
    ],
    "Indicator(y = k)": [
        r"1\{y=k\}",
        r"\mathbb{1}[y = k]",
        "I(y=k)",
        r"\mathbf{1}_{y=k}",
        r"\mathbb{I}_{\{y=k\}}",
        "[y = k]",
    ],
    "P<y|x;theta>": [
        r"P(y|x;\theta)",
        r"P(y \mid x; \theta)",
        r"P\left(y \middle| x; \theta\right)",
    ],
    "sum[i from 1 to n](x_[i])": [
        r"\sum_{i=1}^n x_i",
        r"\sum\limits^{n}_{i=1}{x_i}",
        r"{\Sigma }_{i=1}^n{x}_{i}",
        r"\sum_{1 \le i \le n} x_i",
        r"\sum_{i=1,\dots,n} x_i",
        r"\sum_{i \in [n]} x_i",
        r"\sum_{i \in \{1, 2, \dots, n\}} x_i",
        r"x_1 + x_2 + \cdots + x_n",
        r"\underset{i=1}{\overset{n}{\sum}} x_i",
        r"\displaystyle∑_{i=1}^n x_i",
    ],
    "prod[i from 1 to n](x_[i])": [r"\prod_{i=1}^n x_i", r"\Pi_{i=1}^n x_i", r"x_1 x_2 \cdots x_n"],
    "argmin[w](f)": [
        r"\arg\min_w f",
        r"\underset{w}{\operatorname{arg\,min}} f",
        r"\mathop{argmin}\limits_w f",
        r"\operatorname*{argmin}_{w} f",
        r"\text{arg}\min_w f",
        r"\argmin_w \quad f",
    ],
    "D1[w](J)": [
        r"\frac{\partial J}{\partial w}",
        r"\frac{\partial}{\partial w} J",
        r"\partial_w J",
        "dJ/dw",
        r"\pdv{J}{w}",
        r"\dv{w} \qty(J)",
        r"\frac{\mathrm{d}J}{\mathrm{d}w}",
        r"{\partial J}/{\partial w}",
        r"\frac{{\partial J}}{∂w}",
        r"\frac{\delta J}{\delta w}",
        r"\frac{\partial J}{\partial w}(w)",
        r"(\partial_w J)(w)",
    ],
    "nabla1[](f<x>)": [r"(\nabla f)(x)"],
    "D2[w,w](J)": [
        r"\frac{\partial^2 J}{\partial w^2}",
        r"\frac{d^2}{dw^2} J",
        r"\partial_w^2 J",
        r"\pdv[2]{J}{w}",
        r"\pdv{J}{w}{w}",
    ],
    "at[w = 0](D1[w](J))": [
        r"\left.\frac{\partial J}{\partial w}\right|_{w=0}",
        r"\frac{dJ}{dw}\Big|_{w=0}",
    ],
    "X in R[m,n]": [
        r"X \in \mathbb{R}^{m \times n}",
        r"X\in\R^{m*n}",
        "X ∈ ℝ^{m×n}",
        r"X \in R^{m x n}",
        r"X \in {\rm I\!R}^{m \times n}",
    ],
    "y in list{-1,1}": [r"y \in \{-1, +1\}", r"y \in \left\{ \pm 1 \right\}"],
    "a := b": [
        r"a \triangleq b",
        r"a \mathop{=}\limits_{def} b",
        r"a \overset{def}{=} b",
        r"a \stackrel{\text{def}}{=} b",
        "a : = b",
    ],
    "cases(x,0 if x > 0)": [
        r"\begin{cases} x, & \text{if } x > 0, \\ 0 & \text{otherwise}. \end{cases}",
        r"\left\{ \begin{aligned} & x \quad (x \gt 0) \\ & 0 \quad else \end{aligned} \right.",
    ],
    "matrix(a,b;c,d)": [
        r"\begin{bmatrix} a & b \\ c & d \\ \end{bmatrix}",
        r"\left( \begin{array}{cc} {a} & {b} \\[2pt] c & d \end{array} \right)",
    ],
    "a = (b + c)": [
        r"a = \textcolor{red}{b} + {\color{blue} c}",
        r"\boxed{a = b + c} \tag{1} \label{eq:a}",
        r"a = \underbrace{b}_{\text{bias}} + c \,.",
        r"a = b + c \qquad (3.1)",
        "a = b + c，",
        "a = b + c。",
        r"\begin{split} a = {} & b \\ & + c \nonumber \end{split}",
        r"a = b + \\ + c",
        r"a = \\ = b + c",
    ],
}


@pytest.mark.parametrize(
    ("latex", "expected"), [(latex, tree) for tree, each in SPELLINGS.items() for latex in each]
)
def test_spelling(latex, expected):
    assert outline(latex).partition(" OR ")[0] == expected


def test_a_side_spans_whole_commands():
    latex = r"\mathbf{w}^T x &= \textcolor{red}{a + b} \\ &\le \mathrm{c} \tag{1}"
    (statement,) = parse_formula(latex)
    written = [latex[side.start : side.end] for side in statement.sides]
    assert written == [r"\mathbf{w}^T x", r"\textcolor{red}{a + b}", r"\mathrm{c}"]


def test_given_words_are_one_name():
    assert outline("dW = x") == "(d W) = x"
    assert outline(r"dW = \frac{dJ}{dW}", words=["dW"]) == "dW = D1[W](J)"
