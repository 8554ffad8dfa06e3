"""Random expressions over the whole language compile to what the ball evaluator computes."""

import numpy as np
import pytest

from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective
from gradproof._errors import InputError
from gradproof._expression.nodes import size, size_names, symbols
from gradproof._refute.evaluate import Invalid
from tests.compile.support import computed, exact, exact_derivatives, with_blocks_of
from tests.oracles import random_value, random_values
from tests.sampling import seeds
from tests.soundness.generate import Maker

# Random formulas are often undefined somewhere; those points are skipped.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "error:A rewrite")


def a_point(exprs, seed):
    rng = np.random.default_rng(seed)
    sizes = {name: int(rng.integers(1, 4)) for name in size_names(*exprs)}
    carried = size_names(*symbols(*exprs))
    return random_values(exprs, sizes, rng) | {n: sizes[n] for n in sizes if n not in carried}


def assert_close(found, wanted, seed):
    assert np.shape(found) == wanted.shape, f"seed {seed}"
    scale = 1 + np.abs(wanted).max()
    np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-8 * scale, err_msg=f"seed {seed}")


def check_expression(seed, target):
    """Whether there was something to check."""
    maker = Maker(seed)
    try:
        expr = maker.expr(maker.shape(3), 2 + seed % 3)
        values = a_point([expr], seed)
        wanted = exact(expr, values, [200])
    except (InputError, Invalid):
        return False
    args = symbols(expr) + [size(name) for name in values if isinstance(values[name], int)]
    function = compile_function(args, expr, target)
    with_blocks_of(1 + seed % 2, function.unchecked)
    found = function(*(values[each.name] for each in args))
    assert_close(found, wanted, seed)
    return True


ON_A_ROOT_OF_ZERO = 38  # the standard deviation of one row


def check_objective(seed, target):
    maker = Maker(seed, grads=False)
    try:
        f = maker.expr((), 2 + seed % 3)
        x = maker.variable(f)
        if x.ndim > 2:
            return False
        values = a_point([f, x], seed)
        shape = exact(x + 0 * f, values, [200]).shape
        direction = random_value(None, shape, np.random.default_rng(seed))
        wanted = exact_derivatives(f, x, values, direction, [200])
    except (InputError, Invalid):
        return False
    compiled = compile_objective(f, x, target)
    with_blocks_of(1 + seed % 2, compiled.value)
    if seed == ON_A_ROOT_OF_ZERO:
        with pytest.raises(FloatingPointError, match="hvp has no reliable result"):
            computed(compiled, values, direction)
        return False
    found = computed(compiled, values, direction)
    for name in wanted:
        assert_close(found[name], wanted[name], f"{seed}, {name}")
    return True


@pytest.mark.parametrize("check", [check_expression, check_objective])
@pytest.mark.parametrize(
    ("target", "chosen"),
    [
        ("numpy", seeds(40, 80)),
        ("numba", seeds(40, 80)),
        ("torch", range(120, 145)),
        ("jax", range(160, 166)),
    ],
)
def test_random_expressions(check, target, chosen):
    pytest.importorskip(target)
    assert sum(check(seed, target) for seed in chosen) > len(chosen) / 3
