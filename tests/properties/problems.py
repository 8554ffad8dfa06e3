"""The objectives and claims of every script in derivations/, and random data for them."""

from functools import cache, cached_property

import numpy as np
import sympy as sp
from hypothesis import Phase, settings
from hypothesis import strategies as st

import gradproof as gp
from gradproof._api.topic.blocks import Role
from gradproof._api.topic.entries import Assertion, Objective
from gradproof._api.topic.scripts import script_paths
from gradproof._expression.nodes import size_names, symbols
from gradproof._read.sympy_nodes import Concave, Convex
from gradproof._read.sympy_reader import Reader
from tests.oracles import random_values

SCRIPTS = {name: gp.load_derivation(name) for name in script_paths("derivations")}

seeds = st.integers(0, 2**32 - 1)


def examples(count):
    """Failures are not shrunk, since a smaller seed is no simpler."""
    phases = Phase.explicit, Phase.generate
    return settings(
        max_examples=count, phases=phases, derandomize=True, deadline=None, database=None
    )


class Problem:
    """A scalar `f` and its variables. A point maps each SymPy symbol of `f` to an array."""

    def __init__(self, script, f, *variables):
        self.label = f"{script}-{getattr(f, 'name', 'f')}-{'-'.join(map(str, variables))}"
        self.f, self.variables, self.x = f, variables, variables[0]
        self.compiled = cache(lambda expr: gp.lambdify(self.arguments, expr))

    def __repr__(self):
        return self.label

    @cached_property
    def _read(self):
        reader = Reader(self.f, *self.variables)
        return reader.array(self.f), reader.vocabulary

    @property
    def arguments(self):
        node, vocabulary = self._read
        return [vocabulary.objects[symbol] for symbol in symbols(node)]

    def draw(self, extents, seed):
        """The sizes, taken in turn from `extents`, and a point in the declared domains."""
        node, vocabulary = self._read
        named = dict(zip(size_names(node), extents, strict=False))
        sizes = {vocabulary.extent(name): size for name, size in named.items()}
        values = random_values([node], named, np.random.default_rng(seed))
        point = {}
        for user, value in zip(self.arguments, values.values(), strict=True):
            is_matrix = isinstance(user, sp.MatrixSymbol)
            point[user] = value.reshape(sp.Tuple(*user.shape).subs(sizes)) if is_matrix else value
        return sizes, point

    def evaluate(self, expr, point):
        return np.asarray(self.compiled(expr)(*point.values()), float)

    @cached_property
    def gradient_formula(self):
        return gp.gradient(self.f, self.x)

    @cached_property
    def hessian_formulas(self):
        return [[gp.hessian(self.f, a, b) for b in self.variables] for a in self.variables]

    def gradient(self, point):
        return self.evaluate(self.gradient_formula, point).ravel()

    def hessian(self, point):
        """By all the variables together, as one square matrix."""
        return np.block(
            [
                [self.evaluate(block, point).reshape(point[x].size, -1) for block in row]
                for x, row in zip(self.variables, self.hessian_formulas, strict=True)
            ]
        )


def extents(largest):
    return st.lists(st.integers(1, largest), min_size=6, max_size=6).map(tuple)


def _entries(kind):
    for name, script in SCRIPTS.items():
        yield from ((name, entry) for entry in script.topic._entries if isinstance(entry, kind))


OBJECTIVES = [Problem(name, entry.f, entry.x) for name, entry in _entries(Objective)]

# Each with the sign that should make its Hessian positive semidefinite.
CURVATURES = [
    (Problem(name, *entry.left.args), 1 if isinstance(entry.left, Convex) else -1)
    for name, entry in _entries(Assertion)
    if isinstance(entry.left, Convex | Concave) and entry.role is not Role.MISTAKE
]
