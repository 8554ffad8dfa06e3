"""The objectives of every script in derivations/, and random data for them."""

from functools import cache, cached_property

import numpy as np
import sympy as sp
from hypothesis import Phase, settings
from hypothesis import strategies as st

import gradproof as gp
from gradproof._api.topic.entries import Objective
from gradproof._api.topic.scripts import script_paths
from gradproof._expression.nodes import size_names, symbols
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
    """A scalar `f` and its variable. A point maps each SymPy symbol of `f` to an array."""

    def __init__(self, script, f, x):
        self.label = f"{script}-{getattr(f, 'name', 'f')}-{x}"
        self.f, self.x = f, x
        self.compiled = cache(lambda expr: gp.lambdify(self.arguments, expr))

    def __repr__(self):
        return self.label

    @cached_property
    def _read(self):
        reader = Reader(self.f, self.x)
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
    def formulas(self):
        return gp.gradient(self.f, self.x), gp.hessian(self.f, self.x)


def extents(largest):
    return st.lists(st.integers(1, largest), min_size=6, max_size=6).map(tuple)


OBJECTIVES = [
    Problem(name, entry.f, entry.x)
    for name, script in SCRIPTS.items()
    for entry in script.topic._entries
    if isinstance(entry, Objective)
]
