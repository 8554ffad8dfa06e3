"""Times compiled code beside its peers, and prints Markdown tables.

    python -m benchmarks.compiled
    python -m benchmarks.compiled sheets --only focal,cosine --to jax

Each figure is the best of several calls, and the contestants take turns, so that a busy moment
slows them all. In brackets is a target's lead: over JAX's autodiff under `jit` for `jax`, over
PyTorch's eager autograd for `torch`, and over the faster of JAX and scikit-learn for the others.
"""

import argparse
import statistics
import time
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from sklearn import _loss as losses
from sklearn.linear_model._linear_loss import LinearModelLoss

from benchmarks import tables
from benchmarks.naive import naive_function
from gradproof._compile.objective import compile_objective
from gradproof._compile.targets import target_names
from gradproof._expression.nodes import size_names, symbols, walk
from gradproof._read.sheet import read_sheet
from tests.oracles import random_values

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
# The domain of y, the loss of t = X @ w, and scikit-learn's class for it.
LOSSES = {
    "logistic": ("Binary", "softplus(t) - y*t", losses.HalfBinomialLoss),
    "poisson": ("NonNegative", "exp(t) - y*t", losses.HalfPoissonLoss),
    "gamma": ("Positive", "t + y*exp(-t)", losses.HalfGammaLoss),
    "huber": (
        "Real",
        "where(abs(t - y) <= 1, (t - y)**2 / 2, abs(t - y) - 1/2)",
        partial(losses.HuberLoss, delta=1.0),
    ),
    "cauchy": ("Real", "log(1 + (t - y)**2)", None),
    "squared_hinge": ("Sign", "maximum(0, 1 - y*t)**2", None),
    "probit": ("Sign", "-log(erfc(-y*t / sqrt(2)) / 2)", None),
}
SOFTMAX = "Y: OneHot[m, K]\nW: Real[K, n]\nJ = -sum(Y * log_softmax(X @ W.T, axis=1)) / m"
PEERS = {"jax": ["JAX"], "torch": ["PyTorch"]}
OTHER_PEERS = ["JAX", "scikit-learn"]
PAUSE = 0.1  # seconds in which the last library's threads stop spinning
SLOW = 1_000  # a call of more milliseconds gets only one turn

compiled = cache(compile_objective)


@dataclass
class Job:
    """One function of the objective `J` of a sheet."""

    name: str
    text: str
    sizes: dict
    function: str = "value_and_gradient"
    scikit_loss: object = None

    @cached_property
    def formula(self):
        """`J`, and the variable of the sheet's first gradient, or else its weights."""
        sheet = read_sheet(self.text)
        parts = (part for each in sheet.assertions for part in walk(*each.claim.exprs))
        variables = [part.args[1] for part in parts if part.op == "grad"]
        return sheet.scope["J"], (variables or [sheet.scope.get("w") or sheet.scope["W"]])[0]

    @cached_property
    def values(self):
        """By name, with the variable first."""
        f, x = self.formula
        values = random_values([f], self.sizes, np.random.default_rng(0))
        if x.name in ("w", "W", "W1"):
            values[x.name] /= np.sqrt(self.sizes["n"])  # scores of order 1
        return {x.name: values[x.name]} | values

    @cached_property
    def jax_arrays(self):
        return jax.block_until_ready([jnp.asarray(each) for each in self.values.values()])

    @cached_property
    def tensors(self):
        import torch

        return [torch.as_tensor(each) for each in self.values.values()]

    @property
    def title(self):
        names = size_names(*symbols(self.formula[0]))
        return f"{self.name}, " + ", ".join(f"{each} = {self.sizes[each]:,}" for each in names)

    def ours(self, target, through=None):
        """The call that a fitting loop makes, or the library's autodiff `through` our code."""
        objective, names = compiled(*self.formula, target), list(self.values)
        if through and target in PEERS and self.function != "hessian":
            return self._differentiated(self._scalar(objective, through), target)
        if target == "jax":
            function = getattr(objective, self.function)
            jitted = jax.jit(lambda *arrays: function(**dict(zip(names, arrays, strict=True))))
            return blocking(jitted, self.jax_arrays)
        at, *data = self.tensors if target == "torch" else self.values.values()
        bound = objective.bind(**dict(zip(names[1:], data, strict=True)))
        return partial(getattr(bound, self.function), **{names[0]: at})

    def peer(self, name):
        """Its call, or None if it does not have this loss."""
        if name == "scikit-learn":
            return self.scikit_loss and self._by_scikit()
        f, library = self.formula[0], "jax" if name == "JAX" else "torch"
        arguments = sorted(symbols(f), key=lambda each: list(self.values).index(each.name))
        return self._differentiated(naive_function(f, arguments, self.sizes, library), library)

    def _scalar(self, objective, through):
        """Our value as a function of the arrays by position."""
        names = list(self.values)
        if through == "value":
            value = objective.value.__wrapped__
            return lambda *arrays: value(**dict(zip(names, arrays, strict=True)))
        layer = objective.Loss.apply if hasattr(objective, "Loss") else objective.loss
        places = [names.index(name) for name in objective._module["_INPUTS"]]
        return lambda *arrays: layer(*(arrays[at] for at in places))

    def _differentiated(self, scalar, library):
        is_hessian = self.function == "hessian"
        if library == "jax":
            derivative = jax.hessian if is_hessian else jax.value_and_grad
            return blocking(jax.jit(derivative(scalar)), self.jax_arrays)
        import torch

        if is_hessian:
            return partial(torch.func.hessian(scalar), *self.tensors)
        at, data = self.tensors[0].clone().requires_grad_(), self.tensors[1:]

        def by_autograd():
            value = scalar(at, *data)
            return value.detach(), *torch.autograd.grad(value, at)

        return by_autograd

    def _by_scikit(self):
        loss = LinearModelLoss(self.scikit_loss(), fit_intercept=False)
        w, X = next(iter(self.values.values())), self.values["X"]
        y = self.values["y"] if w.ndim == 1 else self.values["Y"].argmax(axis=1).astype(float)
        if self.function != "hessian":
            return partial(loss.loss_gradient, w, X, y)

        def hessian():  # its classes vary fastest
            found = loss.gradient_hessian(w, X, y)[1]
            return found.reshape(w.shape[::-1] * 2).T

        return hessian

    def scores(self):
        """The one product that no contestant can do without."""
        return partial(np.matmul, self.values["X"], next(iter(self.values.values())).T)


def blocking(function, arrays):
    def call():
        result = function(*arrays)
        (result[-1] if isinstance(result, tuple) else result).block_until_ready()
        return result

    return call


def loss_job(loss, m=200_000, name=None, function="value_and_gradient"):
    domain, formula, scikit = LOSSES[loss]
    text = f"X: Real[m, n]\ny: {domain}[m]\nw: Real[n]\nt = X @ w\nJ = mean({formula})"
    return Job(name or loss, text, {"m": m, "n": 100}, function, scikit)


def softmax_job(m=20_000, name="softmax", function="value_and_gradient"):
    scikit = partial(losses.HalfMultinomialLoss, n_classes=SIZES["K"])
    return Job(name, f"X: Real[m, n]\n{SOFTMAX}", SIZES | {"m": m}, function, scikit)


def peer_jobs():
    yield from map(loss_job, LOSSES)
    yield softmax_job()
    yield loss_job("logistic", name="logistic_hessian", function="hessian")
    yield softmax_job(name="softmax_hessian", function="hessian")
    yield loss_job("logistic", 100, "logistic_small")
    yield softmax_job(100, "softmax_small")


def sheet_jobs():
    for path in sorted(CASES.glob("*.sheet")):
        if "\nJ = " in (text := path.read_text()):
            yield Job(path.stem, text, SIZES | SPECIAL_SIZES.get(path.stem, {}))


def chosen(jobs, options):
    wanted = (job for job in jobs if not options.only or job.name in options.only)
    return (job for job in wanted if job.name not in options.skip)


def best_times(calls, options):
    """The best time of each call, in milliseconds."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(options.rounds):
        for name, call in calls.items():
            if SLOW < best[name] < np.inf:
                continue
            time.sleep(PAUSE)
            end = time.perf_counter() + options.turn
            while (before := time.perf_counter()) < end:
                call()
                best[name] = min(best[name], 1e3 * (time.perf_counter() - before))
    return best


def assert_agree(job, calls):
    """This also keeps compiling out of the times."""
    results = {name: jax.tree.leaves(call()) for name, call in calls.items()}
    first = next(iter(results))
    for name, result in results.items():
        for found, wanted in zip(result, map(np.asarray, results[first]), strict=True):
            message = f"{job.name}: {name} differs from {first}"
            error = 1e-9 * np.abs(wanted).max()
            np.testing.assert_allclose(found, wanted, rtol=0, atol=error, err_msg=message)


def cell_text(cell):
    if isinstance(cell, str):
        return cell
    return f"{cell:#.3g}" if cell < 99.9 else f"{cell:,.0f}"


print_table = partial(tables.print_table, cell_text=cell_text)


def race(jobs, options, are_linear):
    """A row for each job. Linear models have scikit-learn as a peer, and a floor."""
    others = OTHER_PEERS if are_linear else OTHER_PEERS[:1]
    rivals = {target: PEERS.get(target, others) for target in options.to}
    peers = list(dict.fromkeys(name for names in rivals.values() for name in names))
    floor = ["Scores alone"] if are_linear and set(options.to) - PEERS.keys() else []
    leads = {target: [] for target in options.to}

    def rows():
        for job in chosen(jobs, options):
            calls = {name: call for name in peers if (call := job.peer(name))}
            calls |= {target: job.ours(target, options.through) for target in options.to}
            assert_agree(job, calls)
            times = best_times(calls | {name: job.scores() for name in floor}, options)
            row = [job.title, *(times.get(name, "") for name in floor + peers)]
            for target in options.to:
                lead = min(times.get(name, np.inf) for name in rivals[target]) / times[target]
                row.append(f"{cell_text(times[target])} ({lead:.2f}×)")
                if job.name != "gaussian":  # as written it builds an m x m matrix
                    leads[target].append(lead)
            yield row
        if not are_linear and all(leads.values()):
            means = (f"{statistics.geometric_mean(each):.2f}×" for each in leads.values())
            yield ["Geometric mean, without `gaussian`", *[""] * len(peers), *means]

    print_table(["Job, in ms", *floor, *peers, *(f"`{each}`" for each in options.to)], rows())


def peers(options):
    race(peer_jobs(), options, are_linear=True)


def sheets(options):
    race(sheet_jobs(), options, are_linear=False)


def first(options):
    """The time from the formula to the first gradient."""

    def seconds(make, name):
        compiled.cache_clear()
        start = time.perf_counter()
        make(name)()
        return time.perf_counter() - start

    def rows():
        for job in chosen(sheet_jobs(), options):
            assert job.jax_arrays  # the data is made before the clock starts
            times = (seconds(job.ours, target) for target in options.to)
            yield [job.name, seconds(job.peer, "JAX"), *times]

    print_table(["First result, in s", "JAX", *(f"`{each}`" for each in options.to)], rows())


def growth(options):
    def rows():
        for make, m in ((partial(loss_job, "logistic"), 50_000), (softmax_job, 20_000)):
            for function in ("value_and_gradient", "hessian"):
                jobs = list(chosen((make(k * m, function=function) for k in (1, 10)), options))
                for target in options.to if jobs else ():
                    calls = {at: job.ours(target) for at, job in enumerate(jobs)}
                    for call in calls.values():
                        call()
                    small, large = best_times(calls, options).values()
                    title = f"{jobs[0].title}: `{function}`"
                    yield [title, f"`{target}`", small, large, f"{large / small:.1f}×"]

    print_table(["Job, in ms", "Target", "At m", "At 10 m", "Growth"], rows())


def checks(options):
    def rows():
        for job in chosen(
            [loss_job("logistic", 100), loss_job("logistic"), softmax_job()], options
        ):
            for target in (each for each in options.to if each not in PEERS):
                checked = partial(compiled(*job.formula, target).value_and_gradient, **job.values)
                calls = {"bound": job.ours(target), "checked": checked}
                assert_agree(job, calls)
                yield [job.title, f"`{target}`", *best_times(calls, options).values()]

    heading = ["Value and gradient, in ms", "Target", "After `bind`", "Checked on each call"]
    print_table(heading, rows())


TABLES = {table.__name__: table for table in (peers, sheets, first, growth, checks)}


def main():
    def names(text):
        return text.split(",")

    parser = argparse.ArgumentParser(description="Times compiled code beside its peers.")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    parser.add_argument(
        "--only", type=names, default=[], help="the jobs to run, such as focal,cosine"
    )
    parser.add_argument("--skip", type=names, default=[], help="jobs to leave out")
    parser.add_argument("--to", type=names, default=target_names(), help="such as numpy,jax")
    parser.add_argument(
        "--through", choices=["value", "loss"], help="time JAX's and PyTorch's autodiff of ours"
    )
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contestant")
    parser.add_argument("--turn", type=float, default=0.15, help="seconds in a turn")
    options = parser.parse_args()
    jobs = {job.name for job in (*peer_jobs(), *sheet_jobs())}
    for given, known in (
        (options.tables, TABLES),
        (options.to, target_names()),
        (options.only + options.skip, jobs),
    ):
        if unknown := set(given).difference(known):
            parser.error(f"unknown: {', '.join(sorted(unknown))}; use {', '.join(sorted(known))}")
    for table in options.tables or TABLES:
        TABLES[table](options)


if __name__ == "__main__":
    main()
