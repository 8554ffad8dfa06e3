"""Claims in sheet syntax, whose letters are filled with random expressions.

| Letters   | Stand for                                                  |
|-----------|------------------------------------------------------------|
| a b c     | anything, of one shape                                     |
| p q, g, u | positive, non-negative, between 0 and 1, of that shape     |
| y, s      | Binary and Sign symbols of that shape                      |
| t, r      | a scalar, a positive scalar                                |
| x z, v    | vectors [n], a vector [m]                                  |
| A B       | square [n, n]                                              |
| S, P Q    | symmetric, positive definite [n, n]                        |
| M N, U    | matrices [m, n], a matrix [n, m]                           |
| Y, T      | OneHot and Simplex symbols [m, n]                          |
| w, W, C   | the variables: Real[n], Real[m, n], PosDef[n, n]           |
"""

import ast

from gradproof._expression import nodes
from gradproof._expression.domains import Domain
from gradproof._read.sheet import ParsedSheet

VARIABLES = {
    "w": nodes.symbol("w", ("n",)),
    "W": nodes.symbol("W", ("m", "n")),
    "C": nodes.symbol("C", ("n", "n"), Domain.POS_DEF),
}


def fill(maker, *formulas, depth=2):
    """The formulas as expressions, with the same random expression for each use of a letter."""
    shape = maker.shape()
    shapes = {"abc": shape, "t": (), "xz": ("n",), "v": ("m",), "AB": ("n", "n")}
    shapes |= {"MN": ("m", "n"), "U": ("n", "m")}
    makers = {
        **{c: lambda s=s: maker.part(s, depth) for key, s in shapes.items() for c in key},
        **dict.fromkeys("pq", lambda: maker.positive(shape, depth)),
        **dict.fromkeys("PQ", lambda: maker.definite("n", depth - 1)),
        "r": lambda: maker.positive((), depth - 1),
        "g": lambda: maker.symbol(shape, Domain.NON_NEGATIVE),
        "u": lambda: maker.symbol(shape, Domain.UNIT),
        "y": lambda: maker.symbol(shape, Domain.BINARY),
        "s": lambda: maker.symbol(shape, Domain.SIGN),
        "S": lambda: maker.symbol(("n", "n"), Domain.SYMMETRIC),
        "Y": lambda: maker.symbol(("m", "n"), Domain.ONE_HOT),
        "T": lambda: maker.symbol(("m", "n"), Domain.SIMPLEX),
    }
    parts = (part for formula in formulas for part in ast.walk(ast.parse(formula)))
    letters = dict.fromkeys(part.id for part in parts if isinstance(part, ast.Name))
    scope = {letter: makers[letter]() for letter in letters if letter in makers}
    sheet = ParsedSheet("", {**scope, **VARIABLES, "m": nodes.size("m"), "n": nodes.size("n")})
    return [sheet.formula(formula) for formula in formulas]


def _rows(text):
    return [tuple(side.strip() for side in line.split(";")) for line in text.strip().splitlines()]


# Equal wherever both sides are defined.
IDENTITIES = _rows("""
a*(b + c) ; c*a + a*b
(a + b)**2 ; a**2 + 2*a*b + b**2
(a - b)*(a + b) ; a**2 - b**2
(a**3 - b**3) / (a - b) ; a**2 + a*b + b**2
1/a + 1/b ; (a + b) / (a*b)
a / (b / c) ; a*c / b
a / (a + b) ; 1 - b / (b + a)
exp(a + b) ; exp(a) * exp(b)
exp(a)**b ; exp(a*b)
exp(log(a)) ; a
log(exp(a) * p) ; a + log(p)
log(a*b) ; log(abs(a)) + log(abs(b))
log(a / b) ; log(a) - log(b)
log(a**2) ; 2*log(abs(a))
log(p**a) ; a*log(p)
log1p(expm1(a)) ; a
p**a * p**b ; p**(a + b)
(p*q)**a ; p**a * q**a
(p**a)**b ; p**(a*b)
a**n * a ; a**(n + 1)
(a**2)**b ; abs(a)**(2*b)
sqrt(a**2) ; abs(a)
sqrt(a)**2 ; a
sqrt(a*b) ; sqrt(abs(a)) * sqrt(abs(b))
sqrt(g**2 * p) ; g * sqrt(p)
a / sqrt(a) ; a**0.5
(a**4)**0.25 ; abs(a)
1 / (sqrt(p + 1) + sqrt(p)) ; sqrt(p + 1) - sqrt(p)
sigmoid(a) + sigmoid(-a) ; 1 + 0*a
sigmoid(a) ; (1 + tanh(a/2)) / 2
sigmoid(a) ; exp(a) / (1 + exp(a))
log(sigmoid(a)) ; -softplus(-a)
softplus(a) - softplus(-a) ; a
softplus(a) ; maximum(a, 0) + log1p(exp(-abs(a)))
sigmoid(log(u / (1 - u))) ; u
logaddexp(a, b) ; b + softplus(a - b)
cosh(a)**2 - sinh(a)**2 ; 1 + 0*a
log(cosh(a)) ; a + softplus(-2*a) - log(2)
tanh(a) ; sinh(a) / cosh(a)
sin(a)**2 ; 1 - cos(a)**2
sin(a + b) ; sin(a)*cos(b) + cos(a)*sin(b)
erf(a - b) + arctan(-a) ; -erf(b - a) - arctan(a)
gammaln(p + 1) ; gammaln(p) + log(p)
digamma(p + 1) ; polygamma(0, p) + 1/p
abs(a*b) ; abs(a) * abs(b)
abs(a) ; maximum(a, -a)
abs(a)**2 ; a*a
sign(a)**3 ; sign(a)
sign(a*p) ; sign(a)
sign(a) ; (a > 0) - (a < 0)
maximum(a, b) + minimum(a, b) ; a + b
maximum(a, b) ; (a + b + abs(a - b)) / 2
maximum(a + c, b + c) ; maximum(b, a) + c
maximum(p*a, 0) ; p * maximum(0, a)
maximum(a, 0) * maximum(-a, 0) ; 0*a
clip(a, -p, p) ; sign(a) * minimum(abs(a), p)
(a >= b) ; (a > b) + (a == b)
(a < b) ; (exp(a) < exp(b))
(a > 1) * (a > 0) ; (a > 1)
(abs(a) <= p) ; (a <= p) * (a >= -p)
(sigmoid(a) >= 0.5) ; (a >= 0)
where(a > b, a, b) ; where(a >= b, a, b)
where(a < c, b, c) ; where(a >= c, c, b)
exp(where(a > 0, b, c)) ; where(a > 0, exp(b), exp(c))
where(a > 0, sqrt(a), 0) ; sqrt(maximum(a, 0))
where(a > 0, log(a), log(-a)) ; log(abs(a))
where(a != 0, a / a, 0) ; sign(a)**2
where(g > 0, g * log(g), 0) ; log(g**g)
where(y, a, b) ; y*a + (1 - y)*b
y**2 * a ; y * a
p**y * q**(1 - y) ; y*p + (1 - y)*q
log(y*p + (1 - y)*q) ; y*log(p) + (1 - y)*log(q)
softplus((1 - 2*y) * a) ; softplus(a) - y*a
abs(y * a) ; y * abs(a)
a / s ; a * s
tanh(s * a) ; s * tanh(a)
sum(a + b) ; sum(a) + sum(b)
mean(x - mean(x)) ; 0*sum(x)
mean((x - mean(x))**2) ; mean(x**2) - mean(x)**2
sum(x + t) ; sum(x) + n*t
sum(x) * sum(v) ; sum(outer(v, x))
sum(x / sum(x)) ; 1 + 0*sum(x)
norm(x - z)**2 ; x @ x - 2 * x @ z + z @ z
norm(t * x) ; abs(t) * norm(x)
norm(x, 1) ; x @ sign(x)
norm(M)**2 ; trace(M.T @ M)
softmax(x + t) ; softmax(x)
log_softmax(M, axis=1) ; log(softmax(M, axis=1))
logsumexp(M) ; logsumexp(logsumexp(M, axis=0))
sum(softmax(M, axis=0), axis=0) ; ones(n)
sum(Y * v[:, None]) ; sum(v)
sum(Y * exp(M), axis=1) ; exp(sum(Y * M, axis=1))
Y.T @ Y ; diag(sum(Y, axis=0))
T @ (x + t) ; T @ x + t
(M @ U).T ; U.T @ M.T
(M @ A) @ x ; M @ (A @ x)
trace(M @ U) ; sum(M.T * U)
trace(A @ B @ A.T) ; trace(A.T @ A @ B)
x @ A @ x ; x @ (A + A.T) @ x / 2
x @ S @ z ; z @ S @ x
diag(x) @ U ; x[:, None] * U
diag(A @ B) ; sum(A * B.T, axis=1)
diag(diag(A)) ; A * eye(n)
outer(x, v) @ M ; outer(x, M.T @ v)
einsum("ij,jk,ki->", A, U, M) ; trace(A @ U @ M)
inv(A @ B) ; inv(B) @ inv(A)
inv(A.T) ; inv(A).T
inv(t * A) ; inv(A) / t
inv(inv(A)) ; A
inv(diag(x)) ; diag(1 / x)
inv(P) ; inv(P).T
A @ solve(A, x) ; x
inv(A) - inv(B) ; inv(A) @ (B - A) @ inv(B)
inv(eye(n) + U @ M) @ U ; U @ inv(eye(m) + M @ U)
inv(A + U @ M) ; inv(A) - inv(A) @ U @ inv(eye(m) + M @ inv(A) @ U) @ M @ inv(A)
inv(eye(n) + outer(x, z)) ; eye(n) - outer(x, z) / (1 + z @ x)
det(A @ B) ; det(A) * det(B.T)
det(t * A) ; t**n * det(A)
det(inv(A)) ; 1 / det(A)
det(eye(n) + U @ M) ; det(eye(m) + M @ U)
logdet(P @ Q) ; logdet(P) + logdet(Q)
logdet(r * A) ; n*log(r) + logdet(A)
logdet(A @ A.T) ; 2*log(abs(det(A)))
logdet(diag(exp(x))) ; sum(x)
""")

# What a careless rule would prove. Some fillings make one true.
NEAR_MISSES = _rows("""
sqrt(a**2) ; a
(a**2)**1.5 ; a**3
(a**2)**b ; a**(2*b)
(a**n)**(1/n) ; a
(a**2)**(n/2) ; a**n
(-a)**n ; -(a**n)
(-1)**n * a ; a
g**a * g**b ; g**(a + b) + (g == 0)
g**y ; g
g**g ; g**g * (g > 0)
(a**0) ; sign(a)**2
sqrt(a*b) * sign(a) ; sqrt(abs(a*b))
sqrt(a**2 * p) ; a * sqrt(p)
sqrt(a / b) * b ; sqrt(a * b)
sqrt(a**2 + 2*a*b + b**2) ; a + b
sqrt(p + q) ; sqrt(p) + sqrt(q)
1 / sqrt(1 / a**2) ; a
exp(log(a**2) / 2) ; a
exp(log(a*b)) * sign(a) ; a*b
log(a*b) * (a > 0) ; log(a*b)
log(p + q) ; log(p) + log(q)
exp(a*b) ; exp(a) * exp(b)
exp(a**2) ; exp(a)**2
abs(a*b) ; a * abs(b)
abs(a + b) ; abs(a) + abs(b)
abs(a**3) ; a**3
abs(log(p)) ; log(p)
abs(sin(p)) ; sin(p)
abs(gammaln(p)) ; gammaln(p)
abs(1 - p) ; 1 - p
sign(a)**2 ; 1 + 0*a
sign(g) ; 1 + 0*g
sign(a**2) ; 1 + 0*a
sign(a + b) ; sign(a) + sign(b)
sign(y - u) ; sign(y)
(a > b) ; (a >= b)
(a > 0) + (a < 0) ; 1 + 0*a
(a*g > 0) ; (a > 0)
(a*b > 0) ; (a > 0) * (b > 0)
(a**2 > b**2) ; (a > b)
(1/a < 1) ; (a > 1)
(a > 0) * (a > 1) ; (a > 0)
(a >= 1) * (a <= 1) ; 0*a
(a > 0) * (a < 0.001) ; 0*a
(maximum(a, 0) > 0) ; (maximum(a, 0) >= 0)
maximum(a*b, 0) ; b * maximum(a, 0)
maximum(a, b)**2 ; maximum(a**2, b**2)
minimum(a, 1000) ; a
clip(a, b, c) ; maximum(minimum(a, c), b)
where(a > 0, b, c) ; where(a < 0, c, b)
where(a, b, c) ; a*b + (1 - a)*c
where(a > 0, sqrt(a)**2, -a) ; a
where(a > 0, exp(log(a)), 0) ; a
where(a > 0, log(a), abs(a)) ; where(a > 0, log(a), a)
where(a != 0, a / a, 0) ; 1 + 0*a
where(a > 0, sqrt(a), 0) * sign(a) + sign(a) ; sqrt(abs(a)) * (a > 0) + 1
where(y, 1 / y, 2) ; 1 + 0*y
where(g > 0, g**-1 * g, 0) ; 1 + 0*g
u**2 ; u
y**a ; y
s**3 ; s**2
s**n ; s
sigmoid(s * a) ; s * sigmoid(a)
cos(a - b) + sin(a - b) ; cos(b - a) + sin(b - a)
arctan(1 / a) ; pi/2 - arctan(a)
sum(x * z) ; sum(x) * sum(z)
sum(x)**2 ; sum(x**2)
sum(x + t) ; sum(x) + t
sum(x / z) ; sum(x) / sum(z)
sum(x * (1 - eye(n))) ; sum(x)
sum(M / sum(M, axis=0), axis=1) ; ones(m) * n / m
sum(M) / m ; mean(M)
norm(t * x) ; t * norm(x)
norm(x) ; norm(x, 1)
sign(norm(x)) ; 1 + 0*sum(x)
softmax(A, axis=0) ; softmax(A, axis=1)
softmax(M + x, axis=1) ; softmax(M, axis=1)
sum(Y, axis=0) ; ones(n)
Y @ Y.T ; eye(m)
T * T ; T
sign(T) ; ones((m, n))
sum(T * exp(M), axis=1) ; exp(sum(T * M, axis=1))
sum(Y * exp(M)) ; exp(sum(Y * M))
A @ B ; B @ A
S @ P ; P @ S
(S @ P).T ; S @ P
trace(A @ B @ A.T @ B) ; trace(A @ A.T @ B @ B)
trace(A @ A @ A) ; 3/2 * trace(A) * trace(A @ A) - trace(A)**3 / 2
diag(x) @ A ; A @ diag(x)
diag(A @ B) ; diag(A) * diag(B)
abs(P) ; P
abs(x @ S @ x) ; x @ S @ x
sign(x @ P @ x) ; 1 + 0*sum(x)
abs(x @ P @ z) ; x @ P @ z
abs(x @ P @ Q @ x) ; x @ P @ Q @ x
exp(eye(n)) ; eye(n) * exp(1)
inv(A @ B) ; inv(A) @ inv(B)
inv(A + B) ; inv(A) + inv(B)
inv(A).T ; inv(A)
inv(P * Q) ; inv(P) * inv(Q)
diag(inv(P)) ; 1 / diag(P)
inv(A) @ A.T ; eye(n)
inv(M @ U) @ M @ A @ U ; M @ A @ U @ inv(M @ U)
U @ inv(M @ U) @ M ; eye(n)
det(-A) ; det(A)
det(t * A) ; t * det(A)
det(A + B) ; det(A) + det(B)
det(M @ U) ; det(U @ M)
sqrt(det(A @ A)) ; det(A)
abs(det(S)) ; det(S)
sign(det(U @ U.T)) ; 1 + 0*sum(U)
logdet(P) ; sum(log(diag(P)))
""")

# left <= right, true or nearly so.
INEQUALITIES = _rows("""
0 ; a**2 + g
2*a*b ; a**2 + b**2
3*a*b ; a**2 + b**2
a ; abs(a)
a ; a**2
1 + a ; exp(a)
1.001 + a ; exp(a)
log(a) ; a - 1
maximum(a, 0) ; softplus(a)
softplus(a) ; maximum(a, 0) + 0.69
sigmoid(a) * sigmoid(-a) ; 0.25
sigmoid(a) * sigmoid(-a) ; 0.249
tanh(a) ; 1
sin(a) * cos(b) ; 1
abs(a + b) ; abs(a) + abs(b)
u**2 ; u
p ; p**2
log(u) * y ; 0
log(p) * y ; 0
0 ; gammaln(p)
0 ; digamma(p)
0 ; s * a**2
0 ; a**n
0 ; 1 / a
0 ; (a - b) * (sigmoid(a) - sigmoid(b))
0 ; (a - b) * (cos(a) - cos(b))
(x @ z)**2 ; (x @ x) * (z @ z)
norm(x) ; norm(x, 1)
norm(x, 1) ; 2 * norm(x)
mean(x)**2 ; mean(x**2)
sum(x)**2 ; sum(x**2)
x ; logsumexp(x)
softmax(M, axis=0) ; 1
T ; 1
sum(T) ; n
0 ; n - 2
0 ; m*n - 1
0 ; x @ P @ x
0 ; x @ inv(P) @ x
0 ; x @ S @ x
0 ; x @ A @ A @ x
0 ; trace(P @ Q)
0 ; trace(A @ A)
0 ; P
0 ; diag(P)
0 ; det(A @ A.T)
0 ; logdet(P)
0 ; M.T @ M
""")

# Functions of w, W or C: convex, concave, or neither. `E` is the vector M @ w - v.
CURVED = [
    row[0].replace("E", "(M @ w - v)")
    for row in _rows("""
sum(E)
sum(E**2)
sum(v * E**2)
sum(E**3)
sum(E**4)
sum(1 / E**2)
sum(1 / E)
sum(abs(E)**r)
sum(abs(E)**(1 + r))
sum(sqrt(abs(E)))
sum(sqrt(r + E**2))
sum(log(E))
sum(log(E**2))
sum(log(1 + E**2))
sum(E * log(E))
sum(exp(E) - v*E)
sum(exp(-E**2))
sum(softplus(E))
sum(softplus(E)**2)
sum((softplus(E) - 1)**2)
sum(log(sigmoid(E)))
sum(sigmoid(E)**2)
sum(log(cosh(E)))
sum(gammaln(E))
sum(E**2 + sin(E))
sum(E**2 + 3*cos(E))
sum(maximum(0, 1 - E))
sum(maximum(0, E)**2)
sum(maximum(-1, E)**2)
sum(maximum(t*E, r*E))
sum(minimum(E**2, r))
sum(abs(E**2 - 1))
sum(clip(E, -r, r))
sum(E * sign(E))
sum(E * abs(E))
sum(E > 0)
sum(E**2 + (E == 0))
sum(E**2 - (E == 0))
sum(where(abs(E) <= r, E**2 / 2, r*(abs(E) - r/2)))
sum(where(abs(E) <= r, E**2, r*abs(E)))
sum(where(abs(E) <= 1, E**2 / 2, abs(E)))
sum(where(E > 0, E**2, -E))
sum(where(E > 0, E**2, exp(E) - 1))
sum(where(E > 0, r*E, t*E))
norm(E)
norm(E, 1)
norm(E, 1)**2
norm(E)**3
sqrt(norm(E))
log(norm(E))
(norm(E) - 1)**2
logsumexp(E)
logsumexp(E)**2
logsumexp(E**2)
sum(E)**2 - m * sum(E**2)
sum(E)**2 - sum(E**2)
sum(softmax(E)**2)
sum(v * log_softmax(E))
w @ P @ w
w @ inv(P) @ w
w @ S @ w
w @ A @ A.T @ w
w @ P @ Q @ w
w @ (P * Q) @ w
w @ abs(P) @ w
sqrt(w @ P @ w)
(w @ x) * (w @ z)
(w @ w) / (w @ x)
(w @ w) / (w @ x)**2
sum(Y * log_softmax(W + M, axis=1))
sum(N * log_softmax(W, axis=1))
sum(T * log(softmax(W * M, axis=0)))
sum(norm(W, axis=1))
trace(W @ P @ W.T)
trace(W @ U @ W @ U)
norm(W.T @ W - A)**2
logdet(W.T @ W + P)
logdet(C)
logdet(C + P)
logdet(C + A)
logdet(M @ C @ M.T)
det(C)
trace(inv(C) @ P)
trace(inv(C) @ S)
x @ solve(C, x)
x @ solve(C, z)
trace(C @ C)
trace(C @ A @ C @ A)
logdet(C) + x @ inv(C) @ x
""")
]

# A function of w, and its minimiser or a point that is only nearly one.
MINIMISERS = _rows("""
norm(w - x)**2 ; x
t * norm(w - x)**2 ; x
norm(w - x, 1) ; x
sum((w - x)**3) ; x
sum((w - x)**4) ; x
sum((w - x)**2 - (w - x)**4 / 1000) ; x
sum(z * (w - x)**2) ; x
sum(cos(w - x)) ; x
sum(1 / (w - x + 1) + w - x) ; x
sum(exp(w) - exp(x) * w) ; x
sum(softplus(w) - sigmoid(x) * w) ; x
sum(w - exp(x) * log(w)) ; exp(x)
sum(w - exp(x) * log(abs(w))) ; exp(x)
sum((M - w)**2) ; mean(M, axis=0)
sum(abs(M - w)) ; mean(M, axis=0)
norm(M @ w - v)**2 ; solve(M.T @ M, M.T @ v)
norm(M @ w - v)**2 + r * w @ w ; solve(M.T @ M + r*eye(n), M.T @ v)
norm(M @ w - v)**2 + t * w @ w ; solve(M.T @ M + t*eye(n), M.T @ v)
norm(M @ w - v)**2 + r * w @ w ; M.T @ solve(M @ M.T + r*eye(m), v)
w @ P @ w / 2 - x @ w ; solve(P, x)
w @ S @ w / 2 - x @ w ; solve(S, x)
norm(w - x)**2 / 2 + r * norm(w, 1) ; sign(x) * maximum(abs(x) - r, 0)
norm(w - x)**2 / 2 + r * norm(w, 1) ; x - r * sign(x)
sum(maximum(w - x, 0) - w / 2) ; x
sum((w - x)**2 - 10 * (w > x + 2)) ; x
""")
