"""The exported modules: right, standalone, clean, and strict about their arguments."""

import ast
import pickle
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gradproof._compile.function import compile_function
from gradproof._compile.objective import compile_objective, export_module
from gradproof._compile.targets import target_names
from gradproof._errors import InputError
from gradproof._expression.domains import Domain
from gradproof._expression.nodes import named, size, size_names, symbol, walk
from gradproof._expression.operations import functions
from gradproof._expression.operations.arrays import grad, total
from gradproof._read.sheet import read_sheet
from gradproof._refute.evaluate import Invalid
from tests.compile.support import array_library, computed, exact_derivatives, objective
from tests.oracles import random_value, random_values

CASES = Path(__file__).parent.parent / "cases"
LOGISTIC = "X: Real[m, n]; y: Binary[m]; w: Real[n]; t = X @ w; J = mean(log(1 + exp(t)) - y*t)"
DATA = {"X": [[1, 2], [3, -4], [0, 1]], "y": [0, 1, 1], "w": [0.5, -0.25]}


@cache
def objectives():
    """Each scalar that a case sheet differentiates, with each of its variables."""
    found = {}
    for path in sorted(CASES.rglob("*.sheet")):
        claims = (each.claim for each in read_sheet(path.read_text()).assertions)
        for part in walk(*(expr for claim in claims for expr in getattr(claim, "exprs", ()))):
            if part.op == "grad" and part.args[0].op == "named" and not part.args[0].shape:
                found[f"{path.stem}-{part.args[0].name}-{part.args[1].name}"] = part.args
    return found


@cache
def case(name):
    """A point, a direction, and the exact results there."""
    f, x = objectives()[name]
    sizes = {each: 3 - at % 2 for at, each in enumerate(size_names(f))}
    for rng in map(np.random.default_rng, range(20)):
        values = random_values([f], sizes, rng)
        direction = random_value(None, np.shape(values[x.name]), rng)
        with suppress(Invalid):  # the point is on a kink
            return values, direction, exact_derivatives(f, x, values, direction, [200, 1_400])
    raise AssertionError(f"{name} has no smooth point")


@cache
def compiled_case(name, target):
    return compile_objective(*objectives()[name], target)


# PyTorch takes every third sheet, since only the spelling of the calls differs.
CASE_TARGETS = [(name, target) for name in objectives() for target in ("numpy", "numba")]
CASE_TARGETS += [(name, "torch") for name in list(objectives())[::3]]


@pytest.mark.parametrize(("name", "target"), CASE_TARGETS)
def test_case_sheets_in_both_precisions(name, target):
    library = array_library(target)
    values, direction, wanted = case(name)
    compiled = compiled_case(name, target)
    for dtype, tolerance in ((library.float64, 1e-9), (library.float32, 2e-3)):
        given = {key: library.asarray(value, dtype=dtype) for key, value in values.items()}
        for key, found in computed(compiled, given, direction.tolist()).items():
            assert found.dtype == dtype, key
            assert tuple(found.shape) == wanted[key].shape, key
            scale = tolerance * (1 + np.abs(wanted[key]).max())
            np.testing.assert_allclose(found, wanted[key], rtol=0, atol=scale, err_msg=key)


@pytest.mark.parametrize("name", ["softmax-J-W", "huber-J-w", "gaussian-J-S", "poisson-J-w"])
def test_jax_under_jit(name):
    import jax

    values, direction, wanted = case(name)
    compiled = compile_objective(*objectives()[name], "jax")
    found = jax.jit(
        lambda v, given: (
            compiled.gradient(**given),
            compiled.hessian(**given),
            compiled.hvp(v, **given),
            compiled.value(**given),
        )
    )(direction, values)
    for key, each in zip(("gradient", "hessian", "hvp", "value"), found, strict=True):
        np.testing.assert_allclose(each, wanted[key], rtol=1e-9, atol=1e-12)
    single = {key: np.float32(value) for key, value in values.items()}
    assert jax.eval_shape(compiled.hessian, **single).dtype == np.float32


def test_jax_checks_values_outside_jit_and_shapes_inside():
    import jax

    compiled = compile_objective(*objective(LOGISTIC, "w"), "jax")
    with pytest.raises(ValueError, match="y must be 0 or 1"):
        compiled.value(**DATA | {"y": [0, 2, 1]})
    with pytest.raises(ValueError, match="w must have shape"):
        jax.jit(compiled.value)(X=np.ones((3, 2)), y=np.ones(3), w=np.ones(3))


@pytest.mark.parametrize("name", ["softmax-J-W", "hinge-J-w", "gaussian_process-J-v"])
def test_torch_keeps_the_device(name):
    torch = pytest.importorskip("torch")
    values = {key: torch.as_tensor(value).to("meta") for key, value in case(name)[0].items()}
    compiled = compiled_case(name, "torch")
    results = [*compiled.value_and_gradient(**values), compiled.hessian(**values)]
    assert [each.device.type for each in results] == ["meta"] * 3


CLASHES = (
    "np: Real[l, special]; torch: Binary[l]; jnp: Real[special]; O: Positive; math: Real; "
    "v: Real; rows: Real; float: Real; _blocks: Real; value: Real; loss: Real; θ: Real; "
    "I = np @ jnp + math + v + rows + float + _blocks + value + loss + θ; "
    "J = sum(log(1 + exp(I)) - torch*I) / sqrt(l) / l**2 + O * jnp @ jnp"
)


@pytest.mark.parametrize("target", target_names())
def test_any_name_can_be_a_symbol(target):
    pytest.importorskip(target)
    f, x = objective(CLASHES, "jnp")
    values = random_values([f], {"l": 3, "special": 2}, np.random.default_rng(0))
    found = computed(compile_objective(f, x, target), values, [1.0, 2.0])
    for key, wanted in exact_derivatives(f, x, values, [1.0, 2.0]).items():
        np.testing.assert_allclose(found[key], wanted, rtol=1e-10)


def test_a_name_is_never_code():
    names = [r"\theta", "x^2", "lambda", "2", 'a"""\nraise SystemExit #', "x_2", "$xp"]
    args = [symbol(name) for name in names]
    f = named('J"""\nraise SystemExit', sum((at + 1) * each**2 for at, each in enumerate(args)))
    assert compile_function(args, f)(*[1] * len(args)) == 28
    tree = ast.parse(export_module(f, args[4]))
    assert "SystemExit" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


BESIDE = {"numpy": ["scipy"], "numba": ["numpy", "scipy", "threadpoolctl"]}


def test_modules_are_clean_and_standalone(tmp_path):
    sources = [
        (target, compiled_case(name, target).source)
        for name, target in CASE_TARGETS
        if target != "torch"
    ]
    for target in target_names():
        chosen = [
            objective(CLASHES, "jnp"),
            objective("t: Real; J = log(erfc(t))", "t"),
            objective("t: Real[n]; J = norm(t)**3 + sum(t - sin(t)) + det(diag(t))", "t"),
            objective("a_b: Real; J = 1e30 * a_b**3 + log(softplus(a_b)) + 2**-a_b", "a_b"),
            objective("x: Real[n]; a: Real[n]; J = -sum(x**3 * a) * sum(exp(-(x**2)))", "x"),
            *map(objectives().get, ["softmax-J-W", "gaussian-J-S"]),
        ]
        sources += [(target, export_module(f, x, target)) for f, x in chosen]
    for at, (target, source) in enumerate(sources):
        (tmp_path / f"module{at}.py").write_text(source, "utf-8")
        imports = set(re.findall(r"^(?:import|from) (\w+)", source, re.MULTILINE))
        assert imports <= {*sys.stdlib_module_names, target, *BESIDE.get(target, ())}
    for task in (["check"], ["check", "--select", "E,F,W,I,B"], ["format", "--diff"]):
        command = [sys.executable, "-m", "ruff", *task, "--isolated", "--no-cache", "."]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-3000:]


def test_a_data_frame_may_have_columns_of_several_types():
    pandas = pytest.importorskip("pandas")
    value = compile_objective(*objective(LOGISTIC, "w")).value
    X = pandas.DataFrame({"a": [True, False, True], "b": pandas.array([2, -4, 1], "Int64")})
    assert value(**DATA | {"X": X}) == value(**DATA | {"X": [[1, 2], [0, -4], [1, 1]]})
    X.loc[0, "b"] = pandas.NA
    with pytest.raises(ValueError, match="X must hold real numbers"):
        value(**DATA | {"X": X})


def test_a_module_shows_the_formula_and_holds_only_what_it_uses():
    source = export_module(*objective(LOGISTIC, "w"))
    for expected in ("# t = X @ w", "y: Binary[m]", "t = X[rows] @ w", "of shape (n, n)"):
        assert expected in source
    assert "_Softmax" not in source
    assert "_is_symmetric" not in source


def test_lists_and_integers_take_the_floating_type():
    compiled = compile_objective(*objective(LOGISTIC, "w"))
    floats = {name: np.array(value, float) for name, value in DATA.items()}
    assert compiled.value(**DATA) == compiled.value(**floats)
    assert compiled.gradient(**DATA | {"w": np.array([1, 2])}).dtype == np.float64
    single = DATA | {"X": np.float32(DATA["X"]), "y": np.array(DATA["y"], bool)}
    assert compiled.hessian(**single).dtype == np.float32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": [1, 2, 3]}, r"w must have shape \(n,\), not \(3,\); X has n = 2"),
        ({"y": [[0], [1], [1]]}, r"y must have shape \(m,\), not \(3, 1\)"),
        ({"X": np.ones((0, 2))}, "X must have shape"),
        ({"X": [[1, 2], [3]]}, "X has rows of unequal lengths"),
        ({"w": ["a", "b"]}, "w must hold real numbers"),
        ({"y": [0, -1, 1]}, "y must be 0 or 1"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        compile_objective(*objective(LOGISTIC, "w")).value(**DATA | change)


OUTSIDE = {
    Domain.POSITIVE: [[1, 0], [1, 1]],
    Domain.NON_NEGATIVE: [[1, np.nan], [0, 1]],
    Domain.UNIT: [[0.5, 1], [0.5, 0.5]],
    Domain.BINARY: [[0, 0.5], [1, 1]],
    Domain.SIGN: [[1, 0], [-1, 1]],
    Domain.ONE_HOT: [[1, 1], [0, 1]],
    Domain.SIMPLEX: [[0.5, 0.6], [0, 1]],
    Domain.SYMMETRIC: [[1, 2], [3, 1]],
    Domain.POS_DEF: [[1, 2], [2, 1]],
}


@pytest.mark.parametrize("target", target_names())
@pytest.mark.parametrize("domain", OUTSIDE)
def test_domains_are_checked(domain, target):
    pytest.importorskip(target)
    A = symbol("A", ("n", "n"), domain)
    function = compile_function([A], A + 1, target)
    inside = random_value(domain, (2, 2), np.random.default_rng(0))
    np.testing.assert_allclose(function(inside), inside + 1)
    with pytest.raises(ValueError, match="A must be"):
        function(OUTSIDE[domain])


def test_bind_checks_the_data_once():
    compiled = compile_objective(*objective(LOGISTIC, "w"))
    y = np.array(DATA["y"], float)
    bound = compiled.bind(X=DATA["X"], y=y)
    np.testing.assert_array_equal(bound.hvp([1, 0], w=DATA["w"]), compiled.hvp([1, 0], **DATA))
    with pytest.raises(ValueError, match="w must have shape"):
        bound.value(w=[[1], [2]])
    y[0] = 0.5
    assert np.isfinite(bound.value(w=DATA["w"]))
    with pytest.raises(ValueError, match="y must be 0 or 1"):
        compiled.bind(y=y)
    with pytest.raises(InputError, match="but not z"):
        compiled.bind(z=1)


@pytest.mark.parametrize("target", target_names())
def test_bound_integers_take_the_type_of_each_call(target):
    library = array_library(target)
    bound = compile_objective(*objective(LOGISTIC, "w"), target).bind(X=DATA["X"], y=DATA["y"])
    for dtype in [library.float32, library.float64] * 2:
        w = library.asarray(DATA["w"], dtype=dtype)
        assert bound.gradient(w=w).dtype == bound.hvp(w, w=w).dtype == dtype


def test_a_bound_function_checks_each_new_argument():
    sheet = "a: Real[n]; s: Positive[n]; J = a @ log(s)"
    value = compile_objective(*objective(sheet, "s")).bind(a=np.ones(2)).value
    assert value(s=np.ones(2)) == value(s=np.ones(2)) == 0
    with pytest.raises(ValueError, match="s must be positive"):
        value(s=np.zeros(2))
    with pytest.raises(ValueError, match="s must have shape"):
        value(s=np.ones(1))
    assert value(a=[1, 0], s=np.full(2, np.e)) == 1


def test_a_bound_function_works_under_jit_and_after_it():
    import jax

    compiled = compile_objective(*objective(LOGISTIC, "w"), "jax")
    value, w = compiled.bind(X=DATA["X"], y=DATA["y"]).value, np.float32(DATA["w"])
    found = [jax.jit(value)(w=w), jax.jit(lambda w: value(w=w))(w), value(w=w)]
    np.testing.assert_allclose(found, compiled.value(**DATA), rtol=1e-6)


def test_compiled_code_pickles():
    compiled = compile_objective(*objective(LOGISTIC, "w"))
    assert pickle.loads(pickle.dumps(compiled)).value(**DATA) == compiled.value(**DATA)
    x = symbol("x")
    assert pickle.loads(pickle.dumps(compile_function([x], x**2)))(3) == 9


def test_a_result_never_shares_memory_with_an_argument():
    f, x = objective("x: Real[n]; a: Real[n]; J = a @ x", "x")
    a = np.ones(2)
    assert not np.shares_memory(compile_objective(f, x).gradient(x=a, a=a), a)


def test_functions_take_sizes_and_lists_of_expressions():
    x, s = symbol("x", ("n",)), symbol("s")
    first, second = compile_function([x, size("k")], [grad(total(x**2), x), size("k") * x])(
        [1, 2], 3
    )
    assert (first.tolist(), second.tolist()) == ([2, 4], [3, 6])
    assert compile_function([s], s**2)([1, 2]).tolist() == [1, 4]
    with pytest.raises(InputError, match="needs s, k among"):
        compile_function([x], s * size("k"))


def test_a_result_that_cancels_keeps_its_shape():
    x, s = symbol("x", ("n",)), symbol("s")
    assert compile_function([x, s], x * (s - s))([1, 2], 3).tolist() == [0, 0]


def test_refusals():
    f, x = objective(LOGISTIC, "w")
    with pytest.raises(InputError, match="use one of jax, numba, numpy, torch"):
        export_module(f, x, "fortran")
    with pytest.raises(InputError, match="an objective is a scalar"):
        export_module(x, x)


@pytest.mark.parametrize(
    "record",
    [
        {"library": "arcsinh"},
        {},
        {"stable": lambda x: functions.log1p(x + x**2 / (1 + functions.sqrt(1 + x**2)))},
    ],
)
def test_a_new_function_needs_only_its_record(record, monkeypatch):
    name = f"arcsinh_by_{next(iter(record), 'definition')}"
    known = functions.arcsinh
    new = functions.Function(name, known.partials, known.definition, **record)
    monkeypatch.setitem(functions.FUNCTIONS, name, new)
    x, at = symbol("x", ("n",)), np.array([0.5, 2.0])
    value, gradient = compile_objective(total(new(x)), x).value_and_gradient(x=at)
    np.testing.assert_allclose([value, *gradient], [np.arcsinh(at).sum(), *(1 + at**2) ** -0.5])


def test_what_the_audit_cannot_evaluate_is_not_compiled(monkeypatch):
    new = functions.Function("novel", functions.arcsinh.partials, library="arcsinh")
    monkeypatch.setitem(functions.FUNCTIONS, "novel", new)
    with pytest.raises(NotImplementedError, match="no rule for novel"):
        compile_objective(total(new(x := symbol("x", ("n",)))), x)


def test_source_does_not_depend_on_the_hash_seed():
    script = (
        "import sys; from gradproof._cli import main; "
        f"sys.argv[1:] = ['export', {str(CASES / 'two_layer.sheet')!r}, '--wrt', 'W1']; main()"
    )
    runs = [
        subprocess.run(
            [sys.executable, "-c", script],
            env={"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        )
        for seed in "12"
    ]
    assert runs[0].stdout == runs[1].stdout != b""
