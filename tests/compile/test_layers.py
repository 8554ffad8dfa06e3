"""The `autograd.Function` and the `custom_vjp` function of an exported module."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradproof import Sheet

SHEET = Sheet("w: Real[n]\nX: Real[m, n]\ny: Label[m, K]\nb: Real\nJ = sum(y * sin(X @ w + b)) / K")
W, X, Y, B = np.array([0.5, -1]), np.array([[1.0, 2], [3, -1]]), np.array([2, 1]), np.array(0.25)


@pytest.mark.parametrize("wrt", ["w", "b, w"])
def test_torch_has_two_derivatives_by_every_input(wrt):
    torch = pytest.importorskip("torch")
    Loss = SHEET.objective(wrt=wrt, modules="torch").Loss

    def loss(w, X, b):
        return Loss.apply(w, X, torch.tensor(Y), b, 3)

    inputs = [torch.tensor(each, requires_grad=True) for each in (W, X, B)]
    assert torch.autograd.gradcheck(loss, inputs)
    assert torch.autograd.gradgradcheck(loss, inputs)
    with pytest.raises(ValueError, match="w must be one tensor"):
        loss(list(inputs[0]), X, B)
    with pytest.raises(TypeError, match="takes w, X, y, b, K, in that order"):
        Loss.apply(*inputs)


@pytest.mark.parametrize("wrt", ["w", "b, w"])
def test_jax_has_two_derivatives_by_every_input(wrt):
    loss = SHEET.objective(wrt=wrt, modules="jax").loss

    def plain(w, X, y, b, K):
        return (y * jax.numpy.sin(X @ w + b)).sum() / K

    def derivatives(f):
        first, second = jax.value_and_grad(f, (0, 1, 3)), jax.jacfwd(jax.grad(f), (0, 1))
        found = jax.jit(lambda *a: (first(*a, 3), second(*a, 3)))(W, X, Y, B)
        return np.concatenate([each.ravel() for each in jax.tree.leaves(found)])

    assert_allclose(derivatives(loss), derivatives(plain), rtol=1e-12)


def test_a_loss_may_be_changed_in_place_or_checkpointed():
    torch = pytest.importorskip("torch")
    from torch.utils.checkpoint import checkpoint

    compiled = Sheet("w: Real\nJ = exp(w)").objective("J", "w", "torch")

    def checkpointed(w):
        return checkpoint(lambda w: compiled.value(w=w), w, use_reentrant=False)

    for function in (compiled.Loss.apply, lambda w: compiled.value(w=w), checkpointed):
        loss = function(w := torch.zeros((), requires_grad=True))
        loss /= 4
        loss.backward()
        assert w.grad == 0.25
