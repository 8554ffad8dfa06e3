"""Right derivatives of common losses, written in the styles that people use."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy import eye
from scipy import special
from scipy.special import expit, gammaln, log_softmax, logsumexp, softmax, xlogy

BINARY = "X: Real[m, n]; y: Binary[m]; w: Real[n]; b: Real; lam: Positive"
SIGNED = "X: Real[m, n]; y: Sign[m]; w: Real[n]; b: Real; C: Positive"
COLUMNS = "X: Real[m, n]; y: Binary[m, 1]; w: Real[n, 1]; lam: NonNegative"
REAL = "X: Real[m, n]; y: Real[m]; w: Real[n]; s: NonNegative[m]; lam: Positive; delta: Positive"
COUNTS = "X: Real[m, n]; y: NonNegative[m]; w: Real[n]"
CLASSES = "X: Real[m, n]; Y: OneHot[m, K]; W: Real[n, K]; b: Real[K]; lam: Positive"
FACTORS = "R: Real[m, n]; M: Binary[m, n]; U: Real[m, k]; V: Real[n, k]; lam: Positive"
NORMAL = "X: Real[m, n]; mu: Real[n]; S: PosDef[n, n]"
PROCESS = "K: PosDef[n, n]; y: Real[n]; noise: Positive"
NETWORK = "X: Real[m, n]; Y: OneHot[m, K]; W1: Real[n, h]; b1: Real[1, h]; W2: Real[h, K]"
SCORES = "z: Real[m]; y: Binary[m]; t: Real[m]"


class Case(NamedTuple):
    loss: Any
    derivative: Any
    symbols: str
    wrt: str
    order: int = 1


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def cross_entropy(X, y, w):
    p = sigmoid(X @ w)
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def cross_entropy_gradient(X, y, w):
    return X.T @ (sigmoid(X @ w) - y) / X.shape[0]


def cross_entropy_hessian(X, w):
    p = sigmoid(X @ w)
    return X.T @ np.diag(p * (1 - p)) @ X / X.shape[0]


def column_cost(X, y, w, lam):
    m = y.size
    h = expit(np.dot(X, w))
    cost = (-y.T.dot(np.log(h)) - (1 - y).T.dot(np.log(1 - h))) / m
    return np.squeeze(cost + lam / (2 * m) * np.sum(np.square(w[1:])))


def column_gradient(X, y, w, lam):
    shrunk = w.copy()
    shrunk[0] = 0
    return (1 / y.size) * (X.T.dot(expit(X.dot(w)) - y) + lam * shrunk)


def checked_loss(X, y, w, b, lam):
    X, y = np.asarray(X, dtype=float), np.asarray(y).ravel()
    if X.ndim != 2 or X.shape[0] != y.shape[0] or not isinstance(w, np.ndarray):
        raise ValueError("bad shapes")
    z = X @ w
    z += b
    return float(np.mean(np.logaddexp(0, z) - y * z)) + 0.5 * lam * float(w @ w)


def two_sided_sigmoid(z):
    out = np.empty_like(z)
    positive = z >= 0
    out[positive] = 1 / (1 + np.exp(-z[positive]))
    out[~positive] = np.exp(z[~positive]) / (1 + np.exp(z[~positive]))
    return out


def probabilities(Z):
    E = np.exp(Z - np.max(Z, axis=1).reshape(-1, 1))
    E /= E.sum(axis=1)[:, np.newaxis]
    return E


def shifted_loss(X, Y, W, b, lam):
    Z = X.dot(W) + b
    top = Z.max(axis=1, keepdims=True)
    normaliser = top.squeeze(1) + np.log(np.exp(Z - top).sum(axis=1))
    return (normaliser - np.einsum("ik,ik->i", Y, Z)).mean() + lam * np.sum(W * W)


def softmax_hessian(X, W, b, lam):
    P = softmax(X @ W + b, axis=-1)
    return (np.diag(P.sum(0)) - P.T @ P) / X.shape[0]


def huber(X, y, w, delta):
    r = y - X @ w
    return np.where(np.abs(r) <= delta, 0.5 * r**2, delta * (np.abs(r) - 0.5 * delta)).mean()


def huber_gradient(X, y, w, delta):
    r = y - X @ w
    slope = np.zeros_like(r)
    inside = np.abs(r) <= delta
    slope[inside] = r[inside]
    slope[~inside] = delta * np.sign(r[~inside])
    return -X.T @ slope / r.size


def hinge_gradient(X, y, w, b, C):
    active = y * (X @ w + b) < 1
    return w - C * X[active].T @ y[active]


def quantile(X, y, w, tau):
    r = y - X @ w
    return np.mean(np.maximum(tau * r, (tau - 1) * r))


def factor_loss(R, M, U, V, lam):
    penalty = np.linalg.norm(U, "fro") ** 2 + np.linalg.norm(V) ** 2
    return 0.5 * np.sum((M * (R - U @ V.T)) ** 2) + lam / 2 * penalty


def normal_loss(X, mu, S):
    m, n = X.shape
    D = X - mu
    _, logdet = np.linalg.slogdet(S)
    return 0.5 * (m * n * math.log(2 * math.pi) + m * logdet + np.sum(D @ np.linalg.inv(S) * D))


def normal_gradient(X, mu, S):
    P, D = scipy.linalg.inv(S), X - mu[None, :]
    return 0.5 * (X.shape[0] * P - P @ D.T @ D @ P)


def whitened_loss(X, mu, S):
    L = scipy.linalg.cholesky(S, lower=True)
    Z = scipy.linalg.solve_triangular(L, (X - mu).T, lower=True)
    return 0.5 * np.sum(Z**2) + X.shape[0] * np.log(L.diagonal()).sum()


def factored_evidence(K, y, noise):
    factor = scipy.linalg.cho_factor(K + noise * np.eye(y.size))
    return 0.5 * y @ scipy.linalg.cho_solve(factor, y) + np.log(np.diag(factor[0])).sum()


def factored_gradient(K, y, noise):
    L = np.linalg.cholesky(K + noise * np.eye(y.size))
    alpha, root = np.linalg.solve(L.T, np.linalg.solve(L, y)), np.linalg.inv(L)
    return 0.5 * (np.trace(root.T @ root) - alpha @ alpha)


def observed_gradient(R, M, U, V):
    errors = np.zeros(R.shape)
    errors[M == 1] = (U @ V.T - R)[M == 1]
    return 2 * errors @ V / np.count_nonzero(M == 1)


def softmax_jacobian(z):
    p = softmax(z)
    jacobian = -np.tile(p, (z.size, 1)) * np.repeat(p[:, None], z.size, axis=1)
    np.fill_diagonal(jacobian, p * (1 - p))
    return jacobian


def evidence(K, y, noise):
    A = K + noise * eye(y.shape[0])
    return 0.5 * y @ np.linalg.solve(A, y) + 0.5 * np.linalg.slogdet(A)[1]


def evidence_gradient(K, y, noise):
    inverse = np.linalg.inv(K + noise * np.identity(K.shape[0]))
    alpha = inverse @ y
    return 0.5 * np.trace(inverse - np.outer(alpha, alpha))


class Network:
    """The backward pass reads what the forward pass kept."""

    def forward(self, X, Y, W1, b1, W2):
        self.hidden = np.maximum(0, X @ W1 + b1)
        self.P = probabilities(self.hidden @ W2)
        return -np.sum(Y * np.log(self.P)) / X.shape[0]

    def backward(self, X, Y, W2):
        scores = (self.P - Y) / X.shape[0]
        hidden = scores @ W2.T
        hidden[self.hidden <= 0] = 0
        return {"W1": X.T @ hidden, "b1": hidden.sum(axis=0, keepdims=True)}


def network_case(wrt):
    network = Network()
    return Case(network.forward, lambda X, Y, W2: network.backward(X, Y, W2)[wrt], NETWORK, wrt)


def tanh_gradient(X, Y, W1, b1, W2):
    H = np.tanh(X @ W1 + b1)
    return np.matmul(X.T, np.matmul(H @ W2 - Y, W2.T) * (1 - np.power(H, 2)))


def focal(z, y, gamma=2.0):
    p = expit(z)
    right = y * p + (1 - y) * (1 - p)
    return -np.sum((1 - right) ** gamma * np.log(right))


def focal_gradient(z, y, gamma=2.0):
    p = expit(z)
    right = np.where(y == 1, p, 1 - p)
    return (2 * y - 1) * (1 - right) ** gamma * (gamma * right * np.log(right) + right - 1)


def cosine_gradient(z, t):
    a, b = np.linalg.norm(z), np.linalg.norm(t)
    return t / (a * b) - np.dot(z, t) * z / (a**3 * b)


def rosenbrock_gradient(x):
    a, b = x
    return np.array([-400 * a * (b - a**2) - 2 * (1 - a), 200 * (b - a**2)])


def standardised(z):
    return (z - z.mean()) / np.sqrt(z.var() + 1e-5)


def standardised_gradient(z, t):
    u = standardised(z)
    return (t - t.mean() - u * np.mean(t * u)) / np.sqrt(np.var(z) + 1e-5)


def by_labels(X, Y, W, lam):
    m, y = X.shape[0], Y.argmax(axis=1)
    p = softmax(X @ W, axis=1)
    value = -np.log(p[range(m), y]).mean() + lam * np.sum(W.ravel() ** 2)
    p[np.arange(m), y] -= 1
    return value, X.T @ p / m + 2 * lam * W


CASES = {
    "logistic": Case(cross_entropy, cross_entropy_gradient, BINARY, "w"),
    "logistic Hessian": Case(cross_entropy, cross_entropy_hessian, BINARY, "w", 2),
    "logistic on columns": Case(column_cost, column_gradient, COLUMNS, "w"),
    "logistic with checks": Case(
        checked_loss,
        lambda X, y, w, b, lam: np.mean((expit(X @ w + b) - y)[:, None] * X, axis=0) + lam * w,
        BINARY,
        "w",
    ),
    "logistic intercept": Case(
        checked_loss, lambda X, y, w, b: (two_sided_sigmoid(X @ w + b) - y).mean(), BINARY, "b"
    ),
    "logistic in bits": Case(
        lambda X, y, w: np.sum(np.log2(1 + np.exp(-y * (X @ w)))),
        lambda X, y, w: -X.T @ (y * sigmoid(-y * (X @ w))) / np.log(2),
        SIGNED,
        "w",
    ),
    "probit": Case(
        lambda X, y, w: -special.log_ndtr(y * (X @ w)).sum(),
        lambda X, y, w: (
            -X.T
            @ (y * np.exp(-0.5 * (X @ w) ** 2) / np.sqrt(2 * np.pi) / special.ndtr(y * (X @ w)))
        ),
        SIGNED,
        "w",
    ),
    "softmax with a shift": Case(
        shifted_loss,
        lambda X, Y, W, b, lam: X.T @ (probabilities(X @ W + b) - Y) / Y.shape[0] + 2 * lam * W,
        CLASSES,
        "W",
    ),
    "softmax from SciPy": Case(
        lambda X, Y, W: -(Y * log_softmax(X @ W, axis=1)).sum(),
        lambda X, Y, W: X.T @ (np.exp(X @ W - logsumexp(X @ W, axis=1, keepdims=True)) - Y),
        CLASSES,
        "W",
    ),
    "softmax Hessian": Case(shifted_loss, softmax_hessian, CLASSES, "b", 2),
    "Huber": Case(huber, huber_gradient, REAL, "w"),
    "Huber Hessian": Case(
        huber,
        lambda X, y, w, delta: X.T * (abs(y - X @ w) <= delta).astype(float) @ X / X.shape[0],
        REAL,
        "w",
        2,
    ),
    "hinge": Case(
        lambda X, y, w, b, C: w @ w / 2 + C * np.maximum(0, 1 - y * (X @ w + b)).sum(),
        hinge_gradient,
        SIGNED,
        "w",
    ),
    "squared hinge": Case(
        lambda X, y, w: np.sum(np.clip(1 - y * (X @ w), 0, None) ** 2),
        lambda X, y, w: -2 * (y * (1 - y * (X @ w)).clip(min=0)) @ X,
        SIGNED,
        "w",
    ),
    "quantile": Case(
        partial(quantile, tau=0.95),
        lambda X, y, w: X.T @ ((y < X @ w) - 0.95) / X.shape[0],
        REAL,
        "w",
    ),
    "weighted ridge": Case(
        lambda X, y, w, s, lam: np.average((X @ w - y) ** 2, weights=s + 1) + lam * np.inner(w, w),
        lambda X, y, w, s, lam: 2 * X.T @ ((s + 1) * (X @ w - y)) / np.sum(s + 1) + 2 * lam * w,
        REAL,
        "w",
    ),
    "ridge Hessian": Case(
        lambda X, y, w, lam, m: np.linalg.norm(X @ w - y, 2) ** 2 / (2 * m) + lam / 3 * w.T @ w,
        lambda X, lam, m, n: X.T @ X / m + (2 / 3) * lam * np.eye(n),
        REAL,
        "w",
        2,
    ),
    "lasso": Case(
        lambda X, y, w, lam: ((y - X @ w) ** 2).mean() + lam * np.linalg.norm(w, ord=1),
        lambda X, y, w, lam: -2.0 / X.shape[0] * (y - X @ w) @ X + lam * np.sign(w),
        REAL,
        "w",
    ),
    "log cosh": Case(
        lambda z, t: np.log(np.cosh(z - t)).sum(), lambda z, t: np.tanh(z - t), SCORES, "z"
    ),
    "Poisson": Case(
        lambda X, y, w: np.sum(np.exp(X @ w) - y * (X @ w) + gammaln(y + 1)),
        lambda X, y, w: np.dot(np.exp(X @ w) - y, X),
        COUNTS,
        "w",
    ),
    "Poisson deviance": Case(
        lambda X, y, w: 2 * np.mean(xlogy(y, y / np.exp(X @ w)) - y + np.exp(X @ w)),
        lambda X, y, w: 2 * X.T @ (np.exp(X @ w) - y) / y.shape[0],
        COUNTS,
        "w",
    ),
    "factorisation": Case(
        factor_loss, lambda R, M, U, V, lam: (M * (U @ V.T - R)).T @ U + lam * V, FACTORS, "V"
    ),
    "normal covariance": Case(normal_loss, normal_gradient, NORMAL, "S"),
    "normal mean": Case(
        normal_loss, lambda X, mu, S: -np.linalg.solve(S, (X - mu).sum(axis=0)), NORMAL, "mu"
    ),
    "Gaussian process": Case(evidence, evidence_gradient, PROCESS, "noise"),
    "normal by Cholesky": Case(whitened_loss, normal_gradient, NORMAL, "S"),
    "Gaussian process by Cholesky": Case(factored_evidence, factored_gradient, PROCESS, "noise"),
    "observed entries": Case(
        lambda R, M, U, V: np.mean((U @ V.T - R)[M == 1] ** 2), observed_gradient, FACTORS, "U"
    ),
    "Jacobian": Case(lambda z: softmax(z), softmax_jacobian, SCORES, "z"),
    "ReLU network": network_case("W1"),
    "ReLU network bias": network_case("b1"),
    "tanh network": Case(
        lambda X, Y, W1, b1, W2: 0.5 * np.sum((np.tanh(X @ W1 + b1) @ W2 - Y) ** 2),
        tanh_gradient,
        NETWORK,
        "W1",
    ),
    "focal": Case(focal, focal_gradient, SCORES, "z"),
    "cosine": Case(
        lambda z, t: z @ t / np.sqrt(z @ z) / np.sqrt(t @ t), cosine_gradient, SCORES, "z"
    ),
    "layer norm": Case(lambda z, t: t @ standardised(z), standardised_gradient, SCORES, "z"),
    "Rosenbrock": Case(
        lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2,
        rosenbrock_gradient,
        "x: Real[2]",
        "x",
    ),
    "integer labels": Case(
        lambda X, Y, W, lam: by_labels(X, Y, W, lam)[0],
        lambda X, Y, W, lam: by_labels(X, Y, W, lam)[1],
        CLASSES,
        "W",
    ),
}
