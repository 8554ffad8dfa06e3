"""Generated code inside its library: autograd, vmap, jit and short types."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective
from gradproof._compile.targets import target_names
from gradproof._expression.nodes import symbols
from tests.compile.support import exact, objective

SCORES = "X: Real[m, n]; y: Binary[m]; w: Real[n]; b: Real; t = X @ w + b"
LOSSES = {
    "logistic": "mean(log(1 + exp(t)) - y*t)",
    "probit": "-sum(log((1 + erf((2*y - 1) * t / sqrt(2))) / 2))",
    "log-cosh": "sum(log(cosh(t)))",
    "log-softplus": "sum(log(softplus(t)))",
    "complement": "sum(y * log(1 - softmax(t)))",
    "softmax": "-sum(y * log(softmax(t)))",
    "branch": "sum((where(t > 1, sqrt(t), t) - 3)**2)",
}
ROUNDED = ("logistic", "softmax", "complement")  # with entries that are small by cancellation
DATA = {"X": np.array([[1.0, 0], [0, 1], [1, -1]]), "y": np.array([1.0, 0, 1]), "b": np.array(0.0)}
POINTS = np.array([[0.0, 0], [20, -20], [-40, 19], [800, 0.5]])


@cache
def loss(name, target):
    f, w = objective(f"{SCORES}; J = {LOSSES[name]}", "w")
    data = {each.name: DATA[each.name] for each in symbols(f) if each is not w}
    return compile_objective(f, w, target), data


def transforms(target):
    """A module with grad, jacfwd, jacrev and vmap, and what makes an array."""
    library = pytest.importorskip(target)
    if target == "torch":
        return library.func, library.tensor
    library.config.update("jax_enable_x64", True)
    return library, library.numpy.asarray


@pytest.mark.parametrize("target", ["jax", "torch"])
@pytest.mark.parametrize("name", LOSSES)
def test_autograd_gives_the_derivatives_of_the_module(name, target):
    t, array = transforms(target)
    compiled, data = loss(name, target)
    bound, reference = compiled.bind(**data), loss(name, "numpy")[0].bind(**data)

    def value(w):
        return bound.value(w=w)

    def derivatives(w):
        pair = t.grad(lambda w: compiled.value_and_gradient(**data, w=w)[0])
        return t.grad(value)(w), pair(w), t.hessian(value)(w), t.jacrev(t.grad(value))(w)

    found = getattr(t, "jit", lambda f: f)(t.vmap(derivatives))(array(POINTS))
    for each, key in zip(found, ["gradient"] * 2 + ["hessian"] * 2, strict=True):
        wanted = [getattr(reference, key)(w=w) for w in POINTS]
        assert_allclose(each, wanted, rtol=1e-12, atol=1e-15 * (name in ROUNDED))


@pytest.mark.parametrize("target", ["jax", "torch"])
@pytest.mark.parametrize("name", ["probit", "log-cosh", "log-softplus"])
def test_autograd_by_another_symbol_and_in_every_mode(name, target):
    t, array = transforms(target)
    compiled, data = loss(name, target)

    def value(w, b):
        return compiled.value(**data | {"w": w, "b": b})

    def derivatives(w, b):
        forward, both = t.jacfwd, (0, 1)
        mixed = forward(t.grad(value, both), 0)(w, b)[1], t.jacrev(t.grad(value), 1)(w, b)
        return (
            t.grad(value, 1)(w, b),
            forward(value, 1)(w, b),
            *mixed,
            forward(forward(value))(w, b),
        )

    formulas = ["grad(L, b)"] * 2 + ["grad(grad(L, b), w)"] * 2 + ["hess(L, w)"]
    derivatives = getattr(t, "jit", lambda f: f)(derivatives)
    for w in POINTS[:3]:
        for found, formula in zip(derivatives(array(w), array(DATA["b"])), formulas, strict=True):
            f, _ = objective(f"{SCORES}; L = {LOSSES[name]}; J = {formula}", "w")
            assert_allclose(found, exact(f, DATA | {"w": w}), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("wrap", ["plain", "vmap", "compile"])
def test_backward_in_pytorch(wrap):
    torch = pytest.importorskip("torch")
    compiled, data = loss("branch", "torch")
    data = {name: torch.tensor(each) for name, each in data.items()}
    w = torch.tensor(POINTS[1], requires_grad=True)

    def value(w):
        return compiled.value.__wrapped__(**data, w=w)

    {
        "plain": value,
        "vmap": lambda w: torch.vmap(value)(w[None]).sum(),
        "compile": lambda w: torch.compile(value, backend="aot_eager", fullgraph=True)(w),
    }[wrap](w).backward()
    assert w.grad.tolist() == compiled.gradient(**data, w=POINTS[1]).tolist()


def test_jax_can_transpose_the_hvp_by_a_weight():
    jax, array = transforms("jax")
    f, r = objective("r: Real[n]; t: Real[n]; J = log(sum(r*exp(t)))", "r")
    bound, r = compile_objective(f, r, "jax").bind(t=[1, 0]), array([0.0, 2])
    found = jax.jit(jax.jacrev(jax.grad(lambda r: bound.value(r=r))))(r)
    assert_allclose(found, -np.outer([np.e, 1], [np.e, 1]) / 4)


def test_vmap_over_labels_checks_only_their_shape():
    torch = pytest.importorskip("torch")
    compiled, data = loss("logistic", "torch")
    labels = torch.tensor([[0.0, 1, 1], [1, 0, 0]])
    for name in ("value", "gradient", "hessian"):

        def call(y, name=name):
            return getattr(compiled, name)(**data | {"y": y, "w": [1, 2]})

        assert_allclose(torch.vmap(call)(labels), torch.stack(list(map(call, labels))))


CONTRASTIVE = (
    "w: Real[m, d]; B: Real[m, d]; c: Positive; U = w / norm(w, axis=1)[:, None]; "
    "V = B / norm(B, axis=1)[:, None]; J = -mean(diag(log_softmax(U @ V.T / c, axis=1)))"
)
SHORT = {
    "contrastive": (CONTRASTIVE, {"w": (8, 256), "B": (8, 256)}, 0.5),
    "mean": ("w: Real[m]; c: Positive; J = mean((8*w)**2 + c*w**2/1e6)", {"w": (4096,)}, 100_000),
}


@pytest.mark.parametrize("case", SHORT)
@pytest.mark.parametrize(
    ("target", "kind"), [("numpy", "float16"), ("torch", "float16"), ("torch", "bfloat16")]
)
def test_half_precision_is_rounded_only_once(case, target, kind):
    library = pytest.importorskip(target)
    library = getattr(library, "numpy", library)
    (sheet, shapes, c), dtype = SHORT[case], getattr(library, kind)
    rng, compiled = np.random.default_rng(0), compile_objective(*objective(sheet, "w"), target)
    long = {name: np.round(16 * rng.normal(size=shape)) / 16 for name, shape in shapes.items()}
    short = {name: library.asarray(each, dtype=dtype) for name, each in long.items()}
    wanted = compile_objective(*objective(sheet, "w")).value_and_gradient(**long, c=c)
    for function in (compiled.value_and_gradient, compiled.bind(c=c).value_and_gradient):
        for found, right in zip(function(**short, c=c), wanted, strict=True):
            assert found.dtype == dtype
            assert_allclose(found.tolist(), right, rtol=float(library.finfo(dtype).eps), atol=1e-7)


def test_autocast_does_not_shorten_a_sum():
    torch = pytest.importorskip("torch")
    value = compile_objective(*objective("w: Real[m]; J = w @ w / m", "w"), "torch").value
    with torch.autocast("cpu", dtype=torch.float16):
        assert value(w=torch.full((4096,), 8.0)) == 64


def test_half_precision_under_jit():
    jax, array = transforms("jax")
    compiled = compile_objective(*objective(SHORT["mean"][0], "w"), "jax")
    found = jax.jit(jax.value_and_grad(lambda w: compiled.value(w=w, c=1e6)))(
        array(np.ones(4096), "float16")
    )
    assert [each.dtype for each in found] == [np.float16] * 2
    assert [found[0], found[1][0]] == [65, 130 / 4096]


@pytest.mark.parametrize(
    "given", [3_000_000_000, [3_000_000_000], np.array([3 * 10**9]), 3 * 10**20]
)
@pytest.mark.parametrize("target", target_names())
def test_a_large_integer_does_not_wrap(given, target):
    library = pytest.importorskip(target)
    f, x = objective("x: Real; J = 2*x", "x")
    function = compile_function([x], f, target)
    if target == "jax":
        library.config.update("jax_enable_x64", False)
    try:
        assert_allclose(function(given), 2 * np.array(given, float), rtol=1e-6)
    finally:
        if target == "jax":
            library.config.update("jax_enable_x64", True)


@pytest.mark.parametrize("target", target_names())
def test_a_definite_matrix_may_be_in_half_precision(target):
    pytest.importorskip(target)
    value = compile_objective(*objective("S: PosDef[n, n]; J = logdet(S)", "S"), target).value
    assert float(value(S=np.float16([[2, 1], [1, 2]]))) == pytest.approx(np.log(3), rel=1e-3)


@pytest.mark.parametrize("shape", [(3, 4), (500, 10), (20, 40)])
@pytest.mark.parametrize("target", ["jax", "torch"])
@pytest.mark.parametrize(
    "formula", ["-sum(Y*log_softmax(c*Z, axis=1))", "sum(Y*softmax(c*Z, axis=1))"]
)
def test_a_softmax_of_a_product_keeps_small_entries_at_any_shape(formula, target, shape):
    """Short and long axes take different code, and XLA may fuse the product with the shift."""
    t, array = transforms(target)
    Z = 100 * np.random.default_rng(0).normal(size=shape)
    values = {"Z": Z, "Y": np.eye(shape[1])[Z.argmax(axis=1)], "c": np.array(0.731)}
    sheet = f"Z: Real[m, K]; Y: OneHot[m, K]; c: Real; J = {formula}"
    gradient = getattr(t, "jit", lambda f: f)(by_z(sheet, target).gradient)
    found = gradient(**{name: array(each) for name, each in values.items()})
    assert_allclose(found, by_z(sheet, "numpy").gradient(**values), rtol=1e-12, atol=1e-300)


@cache
def by_z(sheet, target):
    return compile_objective(*objective(sheet, "Z"), target)


@pytest.mark.parametrize("target", ["jax", "torch"])
@pytest.mark.parametrize(
    ("formula", "points"),
    [
        ("sum(log(erfc(-Z/sqrt(2)) / 2))", [[-5.9, 0], [0.3, 7], [9, 30], [-6.1, 8]]),
        ("norm(Z)", [[3, 4], [3e-100, 4e-100], [3e200, 4e200]]),
        ("sum(tanh(Z))", [[0, 1e-3], [-20, 300]]),
    ],
)
def test_the_quick_form_for_ordinary_numbers_agrees_with_the_other(formula, points, target):
    t, array = transforms(target)
    sheet = f"Z: Real[n]; J = {formula}"
    function = getattr(t, "jit", lambda f: f)(by_z(sheet, target).value_and_gradient)
    for Z in np.array(points, float):
        wanted = by_z(sheet, "numpy").value_and_gradient(Z=Z)
        for found, right in zip(function(Z=array(Z)), wanted, strict=True):
            assert_allclose(found, right, rtol=1e-13)


@pytest.mark.parametrize("entry", ["value", "Loss"])
def test_pytorch_computes_the_gradient_with_the_value(entry):
    torch = pytest.importorskip("torch")
    compiled = by_z("X: Real[m, n]; Z: Real[n]; J = sum(exp(X @ Z))", "torch")
    X, Z = torch.tensor(DATA["X"]), torch.tensor([0.5, -1], dtype=float, requires_grad=True)
    products = []

    class Counting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args, kwargs=None):
            products.extend([function] * (function.__name__ == "matmul"))
            return function(*args, **kwargs or {})

    with Counting():
        result = compiled.value(X=X, Z=Z) if entry == "value" else compiled.Loss.apply(X, Z)
    assert len(products) == 2
    for _ in range(2):
        [found] = torch.autograd.grad(3 * result, Z, retain_graph=True)
        assert_allclose(found, 3 * compiled.gradient(X=X, Z=Z.detach()))


def test_pytorch_can_vectorise_the_hessian_of_a_softmax():
    torch = pytest.importorskip("torch")
    sheet = "Z: Real[m, K]; Y: OneHot[m, K]; c: Real; J = sum(Y*softmax(c*Z, axis=1))"
    bound = by_z(sheet, "torch").bind(Y=np.eye(1, 32), c=2)
    Z = torch.linspace(0, 1, 32, dtype=float)[None]
    found = torch.autograd.functional.hessian(lambda Z: bound.value(Z=Z), Z, vectorize=True)
    assert_allclose(found, bound.hessian(Z=Z), rtol=1e-12)


def test_a_gradient_that_fails_spares_the_value_in_pytorch():
    torch = pytest.importorskip("torch")
    Z = torch.ones(2, 2, requires_grad=True)
    assert by_z("Z: Real[n, n]; J = det(Z)", "torch").value(Z=Z) == 0
