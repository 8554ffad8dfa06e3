"""Formulas and the trees that they have. Readings are joined by OR, and statements by ;;."""

import pytest

from tests.notes.syntax.outline import outline

NAMES = {
    r"e_k^{-T} + P^{-T} + Q^\pi(s, a) + x[i] + \sigma^{2(t)}": (
        "(T(e.minus_[k]) + T(pow(P,-1)) + Q@[pi]<s,a> + x_[i] + pow(sigma@[t],2))"
    ),
    r"\vx\T \mW \btheta + \evx_i + \half \yhat + \mbox{\boldmath$x$}": (
        "((T(bold:x) bold:W bold:theta) + x_[i] + ((1 / 2) y.hat) + bold:x)"
    ),
    r"\pd{f}{x} + \E{x} + \KL{q}{p} + \N(0, 1)": (
        "(D1[x](f) + E[](x) + KL<q||p> + calligraphic:N<0,1>)"
    ),
    r"H(z|a, x; z|b) + p(x \| z)": "(H<z|a,x;z|b> + p<x|z>)",
    r"\operatorname{erfc}(x) + \text{rate}(x)": "(erfc<x> + rate?<x>)",
    r"\text{var} - 1 + \exp -x": "(var + -1 + exp<-x>)",
    "x^{(i)} + a^{[l]} + w^{(t+1)} + w^{new}": "(x@[i] + a@[l] + w@[(t + 1)] + w@[new])",
    "p^{(1-y)} + e^{(x)} + w^{t+1}": "(pow(p,(1 + -y)) + pow(e,x) + pow(w,(t + 1)))",
    r"a_{ijkl} + A_{ln} + w_{\text{in}} + \theta_{ML} + x_{k_i} + w_{t+1}": (
        "(a_[i,j,k,l] + A_[l,n] + w_[in] + theta_[ML] + x_[k_[i]] + w_[(t + 1)])"
    ),
    r"[Wx]_k + \sigma(z)_k + (1-z)_+": "({(W x)}_[k] + {sigma?<z>}_[k] + {(1 + -z)}_[+])",
    "ycos{t}_1(z) + error + XAx": "((y cost_[1]?<z>) + error + (X A x))",
    r"\text{loss} = -\text{learning rate} \cdot x": "loss = -(learning rate cdot x)",
    r"\log^2 x + \log_2 x + \sigma^{-1}(p)": "(pow(log<x>,2) + log_[2]<x> + pow(sigma,-1)?<p>)",
    r"x^{\odot 2} + \sqrt[3]{x} + n!": ("(eachpow(x,2) + pow(x,(1 / 3)) + Factorial(n))"),
    r"|a||b| + \lambda||w||_1 + D_{KL}(p \| q)": (
        "((abs(a) abs(b)) + (lambda norm(w,1)) + KL<p||q>)"
    ),
    r"\Sigma_k^{-1} x_k + \Sigma w + \sum^{-1} x": (
        "((pow(Sigma_[k],-1) x_[k]) + (Sigma w) + (pow(Sigma,-1) x))"
    ),
    r"S \in \mathbb{S}^n_{++}, p \in [0, 1), a \in \mathbb{R}_{>0}": (
        "S in S++[n] ;; p in list[0,1) ;; a in R>0[]"
    ),
}
OPERATORS = {
    r"\max_{\|w\| = 1} \int x^{<t>} \text{dx}": "max[w if norm(w) = 1](int[x](x@[t]))",
    r"\frac{\partial f}{w_i} \hspace{1mm} x": "(D1[w_[i]](f) x)",
    r"\begin{bmatrix} x_1 \cdots x_n \end{bmatrix}": "matrix(x_[1],...,x_[n])",
    r"\int p \, dx_1 \ldots dx_n": "int[x_[1],...,x_[n]](p)",
    r"\sum_{i=1, i \ne k}^n x_i": "sum[i from 1 to n if i != k](x_[i])",
    r"\sum_{i: y_i = 1} x_i": "sum[i if y_[i] = 1](x_[i])",
    r"\sum_{i,j} -a_{ij}": "sum[i,j](-a_[i,j])",
    r"\frac{\partial L}{\partial \sigma^2}": "D1[pow(sigma,2)](L)",
    r"\frac{\partial^2 J}{\partial w \partial w^T}": "D2[w,T(w)](J)",
    r"\frac{d_1}{d_2} + \frac{d}{d + 1}": "((d_[1] / d_[2]) + (d / (d + 1)))",
    r"\theta_0 + \theta_1 x_1 + \theta_2 x_2 + \dots + \theta_n x_n + b": (
        "(theta_[0] + sum[i from 1 to n]((theta_[i] x_[i])) + b)"
    ),
    r"a_1 + a_3 + \dots + a_n": "(a_[1] + a_[3] + ... + a_[n])",
    r"1 + \dots + 2^n": "(1 + ... + pow(2,n))",
    r"[x_1 \ x_2]^T": "T(list[x_[1] x_[2]])",
    r"\begin{bmatrix} - & x_1^T & - \\ & \vdots & \\ - & x_m^T & - \end{bmatrix}": (
        "matrix(T(x_[1]);...;T(x_[m]))"
    ),
    r"J \to \min_w": "J -> min[w](_)",
    r"\int a + b \, dx + \int_0^1 f \mathrm{d}x": "(int[x]((a + b)) + int[x from 0 to 1](f))",
    r"\int dx\, f = \int_z z = \int \frac{dx}{x}": "int[x](f) = int[z](z) = int[x]((1 / x))",
    r"\int_{-\infty}^\infty \int_A f \, dx \, dy": "int[x,y if A](f)",
    r"\int_x p \int_y g \, dx \, dy": "int[x]((p int[y](g)))",
    r"\underset{z \sim q}{\mathbb{E}}[f | x] + E^2[x] + E(w)": (
        "(E[z sim q](f|x) + pow(E[](x),2) + E?<w>)"
    ),
    r"\mathbb{V}_q[x] + cov(x, y) + \mathcal{D}_{KL}[q \mid\mid p]": (
        "(Var_[q]<x> + Cov<x,y> + KL<q||p>)"
    ),
    r"a + \text{(terms independent of w)} = a + const.": "(a + const) = (a + const)",
    r"x_{1:T} + x_{<t} + x_{t|s}": "(x_[1 : T] + x_[_ < t] + x_[t | s])",
    r"\sum_{z_i=1}^K \sum_{(x,y) \in D} x": (
        "sum[z_[i] from 1 to K](sum[x,y if list(x,y) in D](x))"
    ),
}
READINGS = {
    r"\log a \phi(x; m)": "log<(a phi<x;m>)> OR (log<a> phi<x;m>)",
    r"E[(a b] + c": "(E[]((a b)) + c)",
    r"\frac{p(z))}{2}": "(p?<z> / 2) OR ...",
    r"\cancelto{0}{a} + b": "(a + b) OR ...",
    r"\mathbb{E} x y": "E[]((x y)) OR (E[](x) y)",
    r"\mathbb{E}(x - m)^2": "E[](pow((x + -m),2)) OR pow(E[]((x + -m)),2)",
    r"\sum_i a_i + b_i": "sum[i]((a_[i] + b_[i])) OR (sum[i](a_[i]) + b_[i])",
    r"\sum_i a_i + b": "(sum[i](a_[i]) + b) OR sum[i]((a_[i] + b))",
    r"\sum_i (a_i + b_i) + c": "(sum[i]((a_[i] + b_[i])) + c)",
    r"\sum_i a_i - \sum_i b_i": "(sum[i](a_[i]) + -sum[i](b_[i]))",
    r"\sum a_i + b_i": "sum[]((a_[i] + b_[i])) OR (sum[](a_[i]) + b_[i])",
    r"\prod_i p_i \, c": "prod[i]((p_[i] c)) OR (prod[i](p_[i]) c)",
    r"\min_w f + g": "min[w]((f + g)) OR (min[w](f) + g)",
    r"\max_j z_j + c": "(max[j](z_[j]) + c) OR max[j]((z_[j] + c))",
    r"\log x y": "log<(x y)> OR (log<x> y)",
    r"\log p(1-p)": "log<p?<(1 + -p)>> OR (log<p> (1 + -p))",
    r"\log p / q": "(log<p> / q) OR log<(p / q)>",
    r"\log(x)^2": "pow(log<x>,2) OR log<pow(x,2)>",
    r"tr (a - b)^T c": "tr<(T((a + -b)) c)> OR (T(tr<(a + -b)>) c) OR (tr<T((a + -b))> c)",
    r"\log \sum_j z_j \, y": "log<sum[j]((z_[j] y))> OR (log<sum[j](z_[j])> y)",
    r"\log \frac1c \exp(z)": "log<((1 / c) exp<z>)> OR (log<(1 / c)> exp<z>)",
    r"\log p(y|x) p(x|z)": "log<(p<y|x> p<x|z>)> OR (log<p<y|x>> p<x|z>)",
    r"\log h(x) y": "(log<h?<x>> y) OR log<(h?<x> y)>",
    r"\sin x \cos x": "(sin<x> cos<x>)",
    r"1/2m \sum x": "((1 / (2 m)) sum[](x)) OR ((1 / 2) m sum[](x))",
    r"\frac{d}{dx} u v": "D1[x]((u v)) OR (D1[x](u) v)",
    r"\frac{d}{dx} u + \frac{d}{dy} x": "(D1[x](u) + D1[y](x))",
    "a/bc": "(a / (b c)) OR ((a / b) c)",
    "1/2 x^2": "((1 / 2) pow(x,2)) OR (1 / (2 pow(x,2)))",
    "1/m(a - b)": "(1 / m?<(a + -b)>) OR ((1 / m) (a + -b))",
    r"1/m \sum_i x_i": "((1 / m) sum[i](x_[i]))",
    r"W d \odot s": "((W d) odot s) OR (W (d odot s))",
    r"\nabla f(x)^T d": "(T(nabla1[](f?<x>)) d)",
    r"\nabla_x x^T A x": "nabla1[x]((T(x) A x))",
    r"\nabla_w L \cdot x": "(nabla1[w](L) cdot x) OR nabla1[w]((L cdot x))",
    r"\frac{d}{dx} x^2 + 3x": "(D1[x](pow(x,2)) + (3 x)) OR D1[x]((pow(x,2) + (3 x)))",
    r"\nabla_w J(w) + \alpha w": "(nabla1[w](J?<w>) + (alpha w))",
    r"\frac{\partial L}{\partial z}(x)": "at[x](D1[z](L)) OR (D1[z](L) x)",
    r"\Sigma_i x_i": "sum[i](x_[i]) OR (Sigma_[i] x_[i])",
    "{a + b}^2": "pow((a + b),2) OR (a + pow(b,2))",
    "3(2x + 1)^2(2)": "(3 pow(((2 x) + 1),2)) OR (3 pow(((2 x) + 1),2) 2)",
}
STATEMENTS = {
    r"a = b && \leftarrow \text{why} \\ = c \; (\text{Jensen}) \\ (b) \quad x = f(\text{up})": (
        r'a = b = c "why" "(\text{Jensen})" ;; x = f?<up>'
    ),
    r"a :&= b \\ \vdots \\ &= c \text{ + const}": "a := b = (c + const)",
    r"a = b \quad (\text{since } A = A^T)": "a = b <if A = T(A)>",
    r"a = b \quad A \text{ is symmetric}": 'a = b "A" "is symmetric"',
    r"x | z \sim N(z, 1)": "x | z sim N<z,1>",
    r"\begin{align} a &= b \\ &\le c \\ d &= e & f &= g \end{align}": (
        "a = b <= c ;; d = e ;; f = g"
    ),
    r"a &= b \\ &\quad - c = d": "a = (b + -c) = d",
    r"a = b \\ -c = d": "a = b ;; -c = d",
    r"a &= b, \quad c = d \\ &= e": "a = b = e ;; c = d",
    r"a = b \Rightarrow c = d \\ = e": "a = b ;; <implies> c = d = e",
    r"a = 0 \longrightarrow b = c": "a = 0 ;; <implies> b = c",
    r"w, x \in \R^d, b = 1 \; c = 2": "list~w,x~ in R[d] ;; b = 1 ;; c = 2",
    r"\min_w f \quad \text{s.t.} \quad g \le 0, \ h = 0": (
        "min[w](f) ;; <subject to> g <= 0 ;; h = 0"
    ),
    r"y = f \text{ where } f = 2": "y = f ;; <where> f = 2",
    r"w_j = 0, \quad j = 1, \ldots, n": "w_[j] = 0 <if j = list~1,...,n~>",
    r"w_j = 0 \, (j = 1, \ldots, n)": "w_[j] = 0 <if j = list~1,...,n~>",
    r"a = b \quad \text{if $y = 1$ and $x > 0$}": "a = b <if y = 1> <if x > 0>",
    r"a_{ik} = 0, \quad i \ne k": "a_[i,k] = 0 <if i != k>",
    r"a = b \\ \forall i: c_i = 0": "a = b ;; c_[i] = 0 <if i>",
    r"a = b \quad \text{(chain rule)} \\ = c && \text{by (3)}": (
        'a = b = c "(chain rule)" "by (3)"'
    ),
    r"a = b \\ \text{with binary labels } c = d": (
        'a = b "with binary labels" ;; c = d "with binary labels"'
    ),
    r"y = Xw \quad (n \times 1)": r'y = (X w) "(n \times 1)"',
    r"a \xlongequal{y \in \{0, 1\}} b": "a =[y in list{0,1}] b",
    r"\left\{ \begin{aligned} a &= b \\ c &= d \end{aligned} \right.": "a = b ;; c = d",
    r"J \text{ is convex in } w, b": "J convex list~w,b~",
    r"f(i) = 0, \quad i = j": "f?<i> = 0 <if i = j>",
    r"a = b \text{ if } y = 1, a = c \text{ if } y = 0": "a = b <if y = 1> ;; a = c <if y = 0>",
    r"n!=m, \quad i!=j": "Factorial(n) = m <if i != j>",
    "a != b": "a != b",
    "= a =": "_ = a = _",
}
FAULTS = {
    r"a = \overline{x^2}": "a = !a bar is understood only on a name!",
    r"a = x\_i": r"a = !\_ is not understood!",
    r"\frac{\partial f^2}{\partial x^2}": "!the square in this derivative may be its order!",
    "a = 2(b + c = d": "a = !the bracket ( is never closed! = d",
    "a = b + c)^2 = d": "a = !the bracket ) was never opened! = d",
    r"a &= 2(b + c \\ &= b + c)^2": (
        "a = !the bracket ( is never closed! = !the bracket ) was never opened!"
    ),
    r"a = \foo{b = c} = d": r"a = !\foo is not understood! = d",
    r"a = b \quad c \\ = d": (
        "a = !it is not clear whether what stands apart from this side belongs to it! = d"
    ),
    "a = (b] = d": "a = !the bracket ( is closed by ]! = d",
    "a = |b = d": "a = !a | has no partner! = d",
    r"a = \frac{b = d": "!a closing } is missing! = !a closing } is missing!",
    r"a = \foo b = d": r"a = !\foo is not understood! = d",
    "a = b + = d": "a = !+= is not read; write the update in full!",
    "a = x^10 = d": "a = !^10 needs braces to show where it ends! = d",
    r"a = \oint f = d": "a = !contour integrals are not checked! = d",
    r"a = \partial f = d": r"a = !\partial stands outside a derivative! = d",
    r"a = \overline{xy} = d": "a = !a bar is understood only on a name! = d",
    "a = 1 2 = d": "a = !two numbers stand side by side! = d",
    r"a = b \\ c": ("a = !it is not clear whether what stands apart from this side belongs to it!"),
    r"a = b - \\ - c": "a = !a minus stands before a minus!",
    "x = 1. y = 2": "x = !a full stop may end a statement here! = 2",
    r"a = \begin{cases} 1 & \text{when it rains} \\ 0 & \text{otherwise} \end{cases}": (
        "a = !the condition of one of the cases is in words!"
    ),
    r"\begin{align} a \end{gather}": "!the environment align is ended by another!",
}


@pytest.mark.parametrize(("latex", "expected"), NAMES.items())
def test_names_and_scripts(latex, expected):
    assert outline(latex) == expected


@pytest.mark.parametrize(("latex", "expected"), OPERATORS.items())
def test_operators_and_lists(latex, expected):
    assert outline(latex) == expected


@pytest.mark.parametrize(("latex", "expected"), READINGS.items())
def test_every_reading_is_given_with_the_usual_one_first(latex, expected):
    assert outline(latex) == expected


@pytest.mark.parametrize(("latex", "expected"), STATEMENTS.items())
def test_statements_and_their_conditions(latex, expected):
    assert outline(latex) == expected


@pytest.mark.parametrize(("latex", "expected"), FAULTS.items())
def test_a_fault_has_a_reason_and_spoils_only_its_side(latex, expected):
    assert outline(latex) == expected
