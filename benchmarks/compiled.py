"""Times compiled code beside its peers, and prints Markdown tables.

Run `python -m benchmarks.compiled`, with names of tables to choose some. Each figure is the best
of several calls, and the contestants take turns, so that a busy moment slows them all.
"""

import sys
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special
from sklearn._loss import HalfBinomialLoss, HalfMultinomialLoss
from sklearn.linear_model._linear_loss import LinearModelLoss

from benchmarks import tables
from gradproof._compile.objective import compile_objective
from gradproof._expression.nodes import symbols, walk
from gradproof._read.sheet import read_sheet
from tests.oracles import jax_function, random_values

CASES = Path(__file__).parent.parent / "tests" / "cases"
SIZES = {"m": 20_000, "n": 50, "K": 10, "k": 10, "h": 30, "d": 32, "e": 32, "s": 256}
SPECIAL_SIZES = {
    "attention": {"m": 2_000},
    "cosine": {"n": 1_000_000},
    "gaussian_process": {"m": 1_000},
    "info_nce": {"m": 1_000},
    "layer_norm": {"n": 1_000_000},
    "logsumexp": {"n": 1_000_000},
    "rayleigh": {"n": 2_000},
    "reported": {"m": 2_000, "n": 500},
}
TURN = 0.3  # seconds for which one contestant repeats its call


def best_times(calls, rounds=4):
    """The best time of each call, in milliseconds."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.1)  # lets the last library's threads stop spinning
            end = time.perf_counter() + TURN
            while (before := time.perf_counter()) < end:
                jax.block_until_ready(call())
                best[name] = min(best[name], 1e3 * (time.perf_counter() - before))
    return best


def cell_text(cell):
    if isinstance(cell, str):
        return cell
    return f"{cell:#.3g}" if cell < 99.9 else f"{cell:,.0f}"


print_table = partial(tables.print_table, cell_text=cell_text)


def objective_of(name):
    """`J` of a case sheet, and the variable of its first gradient."""
    sheet = read_sheet((CASES / f"{name}.sheet").read_text())
    grads = (part for each in sheet.assertions for part in walk(*each.claim.exprs))
    return sheet.scope["J"], next(part.args[1] for part in grads if part.op == "grad")


def problem(name, **sizes):
    """The objective, its variable, the sizes, and values for its symbols."""
    f, x = objective_of(name)
    sizes = SIZES | SPECIAL_SIZES.get(name, {}) | sizes
    values = random_values([f], sizes, np.random.default_rng(0))
    if x.name in ("w", "W", "W1"):
        values[x.name] /= np.sqrt(sizes["n"])  # scores of order 1
    return f, x, sizes, values


def ours(f, x, values):
    """The functions that a fitting loop calls, with the variable given."""
    data = {name: value for name, value in values.items() if name != x.name}
    bound = compile_objective(f, x).bind(**data)
    return {name: partial(call, **{x.name: values[x.name]}) for name, call in vars(bound).items()}


def jitted(function, *args):
    return partial(jax.jit(function), *map(jnp.asarray, args))


def logistic_jobs(m):
    f, x, _, values = problem("logistic", m=m, n=100)
    X, y, w = values["X"], values["y"], values["w"]
    compiled, scikit = ours(f, x, values), LinearModelLoss(HalfBinomialLoss(), fit_intercept=False)

    def loss(w, X, y):
        return jnp.mean(jax.nn.softplus(X @ w) - y * (X @ w))

    def by_hand():
        t = X @ w
        return np.mean(np.logaddexp(0, t) - y * t), X.T @ (special.expit(t) - y) / m

    def hessian_by_hand():
        p = special.expit(X @ w)
        return X.T @ ((p * (1 - p))[:, None] * X) / m

    first = {
        "gradproof": compiled["value_and_gradient"],
        "JAX": jitted(jax.value_and_grad(loss), w, X, y),
        "scikit-learn": lambda: scikit.loss_gradient(w, X, y),
        "NumPy": by_hand,
        "BLAS": lambda: X.T @ (X @ w),
    }
    second = {
        "gradproof": compiled["hessian"],
        "JAX": jitted(jax.hessian(loss), w, X, y),
        "scikit-learn": lambda: scikit.gradient_hessian(w, X, y)[1],
        "NumPy": hessian_by_hand,
        "BLAS": lambda: X.T @ X,
    }
    return first, second


def softmax_jobs(m):
    f, x, _, values = problem("softmax", m=m)
    X, Y, W = values["X"], values["Y"], values["W"]
    (K, n), y = W.shape, Y.argmax(axis=1).astype(float)
    compiled = ours(f, x, values)
    scikit = LinearModelLoss(HalfMultinomialLoss(n_classes=K), fit_intercept=False)

    def loss(W, X, Y):
        return -jnp.sum(Y * jax.nn.log_softmax(X @ W.T)) / m

    def by_hand():
        log_p = special.log_softmax(X @ W.T, axis=1)
        return -np.sum(Y * log_p) / m, (np.exp(log_p) - Y).T @ X / m

    def hessian_by_hand():
        Z = (special.softmax(X @ W.T, axis=1)[:, :, None] * X[:, None]).reshape(m, K * n)
        H = -(Z.T @ Z).reshape(K, n, K, n)
        H[range(K), :, range(K)] += (Z.T @ X).reshape(K, n, n)
        return H / m

    # The fewest products that the Hessian needs: one for each pair of classes and of features.
    left, right = np.ones((1_000, K * (K + 1) // 2)), np.ones((1_000, n * (n + 1) // 2))
    first = {
        "gradproof": compiled["value_and_gradient"],
        "JAX": jitted(jax.value_and_grad(loss), W, X, Y),
        "scikit-learn": lambda: scikit.loss_gradient(W, X, y),
        "NumPy": by_hand,
        "BLAS": lambda: (X @ W.T).T @ X,
    }
    second = {
        "gradproof": compiled["hessian"],
        "JAX": jitted(jax.hessian(loss), W, X, Y),
        "scikit-learn": lambda: scikit.gradient_hessian(W, X, y)[1],
        "NumPy": hessian_by_hand,
        "BLAS": lambda: [left.T @ right for _ in range(m // 1_000)],
    }
    return first, second


def assert_agree(calls, peers):
    wanted = jax.tree.leaves(calls["gradproof"]())
    for peer in peers:
        for found, each in zip(jax.tree.leaves(calls[peer]()), wanted, strict=True):
            np.testing.assert_allclose(found, each, rtol=1e-7, atol=1e-9)


def peer_row(job, calls):
    assert_agree(calls, ["JAX", "NumPy"])
    times = best_times(calls)
    lead = min(times["JAX"], times["scikit-learn"]) / times["gradproof"]
    return [job, *times.values(), f"{lead:.2f}×", f"{times['gradproof'] / times['BLAS']:.2f}×"]


def peers():
    def rows():
        for title, jobs, m in (
            ("Logistic, m = 200,000, n = 100", logistic_jobs, 200_000),
            ("Softmax, m = 20,000, n = 50, K = 10", softmax_jobs, 20_000),
        ):
            first, second = jobs(m)
            yield peer_row(f"{title}: value and gradient", first)
            yield peer_row("Its Hessian", second)
        yield peer_row("Logistic, m = 100: value and gradient", logistic_jobs(100)[0])
        yield peer_row("Softmax, m = 100: value and gradient", softmax_jobs(100)[0])

    names = ["gradproof", "JAX", "scikit-learn", "Plain NumPy", "BLAS alone"]
    print_table(["Job, in ms", *names, "Lead over the faster peer", "Time over BLAS"], rows())


def floors():
    """The NumPy calls that two jobs cannot do without, beside the bar that each is held to."""

    def row(job, parts, name, bar):
        *times, limit = best_times(parts | {name: bar}).values()
        listed = " + ".join(f"{k} {cell_text(v)}" for k, v in zip(parts, times, strict=True))
        return [job, listed, f"{name} {cell_text(limit)}", f"{sum(times) / limit:.2f}×"]

    def rows():
        first, _ = softmax_jobs(20_000)
        scores = -np.random.default_rng(0).exponential(size=(20_000, SIZES["K"]))
        parts = {"products": first["BLAS"], "`exp`": partial(np.exp, scores, out=scores.copy())}
        yield row("Softmax value and gradient", parts, "JAX", first["JAX"])
        values = problem("logistic", m=200_000, n=100)[-1]
        X, w = values["X"], values["w"]
        block, weights = X[:5_000], np.ones((5_000, 1))
        parts = {
            "scores": lambda: X @ w,
            "weighting": lambda: [(weights * block).size for _ in range(len(X) // len(block))],
            "products": lambda: [block.T @ block for _ in range(len(X) // len(block))],
        }
        yield row("Logistic Hessian", parts, "XᵀX", lambda: X.T @ X)

    print_table(["Job, in ms", "NumPy calls alone", "Bar", "Their time over it"], rows())


def sheet_row(name):
    f, x, sizes, values = problem(name)
    data = {each.name: jnp.asarray(values[each.name]) for each in symbols(f) if each is not x}
    written = jax_function(f, sizes)
    theirs = jax.jit(jax.value_and_grad(lambda at, data: written(**data, **{x.name: at})))
    calls = {"JAX": partial(theirs, jnp.asarray(values[x.name]), data)}

    start = time.perf_counter()
    jax.block_until_ready(calls["JAX"]())
    middle = time.perf_counter()
    calls["gradproof"] = ours(f, x, values)["value_and_gradient"]
    calls["gradproof"]()
    first = [1e3 * (time.perf_counter() - middle), 1e3 * (middle - start)]

    times = best_times(calls, rounds=2)
    used = dict.fromkeys(size for each in symbols(f) for size in each.shape)
    described = ", ".join(f"{size} = {sizes[size]:,}" for size in used)
    lead = f"{times['JAX'] / times['gradproof']:.2f}×"
    return [name, described, times["gradproof"], times["JAX"], lead, *first]


def sheets():
    names = [path.stem for path in sorted(CASES.glob("*.sheet")) if "\nJ = " in path.read_text()]
    heading = ["Value and gradient, in ms", "Sizes", "gradproof", "JAX", "Lead"]
    print_table([*heading, "First result", "First result in JAX"], map(sheet_row, names))


def growth():
    def rows():
        for name, m in (("logistic", 100_000), ("softmax", 20_000)):
            problems = (problem(name, m=each) for each in (m, 10 * m))
            small, large = (ours(f, x, values) for f, x, _, values in problems)
            for job in ("value_and_gradient", "hessian"):
                times = best_times({"small": small[job], "large": large[job]})
                ratio = f"{times['large'] / times['small']:.1f}×"
                yield [f"{name} `{job}`, m = {m:,}", *times.values(), ratio]

    print_table(["Job, in ms", "At m", "At 10 m", "Growth"], rows())


def checks():
    def rows():
        for name, m in (("logistic", 100), ("logistic", 200_000), ("softmax", 20_000)):
            f, x, _, values = problem(name, m=m)
            checked = partial(compile_objective(f, x).value_and_gradient, **values)
            times = best_times(
                {"bound": ours(f, x, values)["value_and_gradient"], "checked": checked}
            )
            yield [f"{name}, m = {m:,}, n = {SIZES['n']}", *times.values()]

    print_table(["Value and gradient, in ms", "After `bind`", "Checked on each call"], rows())


TABLES = {table.__name__: table for table in (peers, floors, sheets, growth, checks)}

if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
