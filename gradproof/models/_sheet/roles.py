"""Which of a sheet's symbols are the data, which are fitted, and which the user must give."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gradproof._api import targets
from gradproof._checking.verdicts import are_equal
from gradproof._compile.closed_forms import computable
from gradproof._errors import InputError
from gradproof._expression.conditions import dependent
from gradproof._expression.domains import Domain
from gradproof._expression.lowering import lower, lowered
from gradproof._expression.nodes import (
    Expr,
    elementwise,
    rewrite,
    size_names,
    substitute,
    symbol,
    symbols,
    walk,
    with_args,
)
from gradproof._expression.operations import arrays, labels
from gradproof._expression.shapes import Shape
from gradproof._expression.sizes import Size
from gradproof._read.sheet import ParsedSheet
from gradproof._read.source import identifier

FITTED_DOMAINS = (Domain.REAL, Domain.POSITIVE, Domain.NON_NEGATIVE, Domain.UNIT)
QUICK_PROOF = 20_000  # steps, for a proof that is only a convenience


@dataclass(frozen=True)
class Linear:
    """The loss sees X through `product`, which is `X @ weights` or `X @ weights.T`."""

    product: Expr
    weights: Expr
    intercept: Expr | None = None

    @property
    def score(self) -> Expr:
        return self.product + self.intercept if self.intercept else self.product

    @property
    def is_transposed(self) -> bool:
        """Whether the features lie along the first axis of the weights."""
        return self.product.args[1] is self.weights


@dataclass(frozen=True)
class Roles:
    """`loss` holds no definitions, and any intercept only within `linear.score`."""

    loss: Expr
    X: Expr
    y: Expr
    variables: tuple[Expr, ...]
    constants: tuple[Expr, ...]
    linear: Linear | None
    adds_intercept: bool

    @property
    def is_classifier(self) -> bool:
        return self.y.domain.is_discrete

    @property
    def outside_product(self) -> list[Expr]:
        """The parts of the loss, without the factors of `X @ w`."""
        product = self.linear.product if self.linear else None
        return walk(self.loss, into=lambda part: () if part is product else part.args)

    def is_per_row(self, each: Expr) -> bool:
        return each.shape[:1] == self.X.shape[:1]

    def adapted(self, expr: Expr) -> Expr:
        """A formula of the sheet, with the intercept that the sheet itself may lack."""
        plain = unfolded(*computable([expr]))
        if self.linear and self.adds_intercept:
            return substitute(plain, {self.linear.product: self.linear.score})
        return plain


def assign_roles(
    sheet: ParsedSheet,
    of: str | None,
    wrt: str | Sequence[str] | None,
    constants: Collection[str],
    fit_intercept: bool,
) -> Roles:
    loss = unfolded(*computable([targets.objective(sheet, of)]))
    if loss.shape:
        raise InputError(f"{sheet.file}: the loss must be a scalar; sum it or take its mean")
    for part in walk(loss):
        if part.op in ("max", "min", "argmax"):
            raise InputError(f"{sheet.file}: the solver cannot round the corners of {part.op}")
    used = [each for each in sheet.symbols if each in symbols(loss)]
    X, y = data_of(sheet, used)
    unknown = [each for each in used if each not in (X, y) and each.name not in constants]
    if y.classes and y.ndim == 1:
        loss, y = _with_one_hot(loss, y, y.classes)
    if left := [each.name for each in symbols(loss) if each.classes]:
        cause = "a Label must be the target, with one class for each row, and serve as an index"
        raise InputError(f"{sheet.file}: {cause}; declare {left[0]} as OneHot or Real")
    named = None if wrt is None else _named(sheet, wrt, unknown)
    unknown = [each for each in unknown if each.shape[:1] != X.shape[:1] or each in (named or ())]
    linear = _linear(loss, X, named or unknown)
    usual = (linear.weights, linear.intercept) if linear else _of_curve(loss, X, y, unknown)
    fitted = named or usual or unknown[:1]
    if missing := [each.name for each in unknown if each not in fitted]:
        names = ", ".join(each.name for each in unknown)
        raise InputError(
            f"{sheet.file}: no value for {', '.join(missing)}; give constants={{'{missing[0]}': "
            f"...}}, or fit {'them' if missing[1:] else 'it'} too with wrt='{names}'"
        )
    if not unknown:
        raise InputError(f"{sheet.file}: the loss depends on no symbol that is left to fit")

    variables = tuple(each for each in unknown if each in fitted)
    for each in variables:
        if each.domain not in FITTED_DOMAINS:
            known = ", ".join(domain.value for domain in FITTED_DOMAINS)
            cause = f"{each.name} is {each.domain.value}, and a fitted symbol must be {known}"
            raise InputError(f"{sheet.file}: {cause}")
    if fit_intercept and linear is None:
        raise InputError(f"{sheet.file}: fit_intercept needs a loss that holds {X.name} @ w once")
    adds_intercept = fit_intercept and not (linear and linear.intercept)
    if linear and linear.intercept:
        loss = _without(loss, linear.intercept)
    elif linear and fit_intercept:
        intercept = fresh("intercept", linear.product.shape[1:], sheet.scope)
        linear, variables = (
            Linear(linear.product, linear.weights, intercept),
            (*variables, intercept),
        )
    if linear:
        loss = substitute(loss, {linear.product: linear.score})
    given = tuple(each for each in sheet.symbols if each.name in constants)
    return Roles(loss, X, y, variables, given, linear, adds_intercept)


def _of_curve(loss: Expr, x: Expr, y: Expr, unknown: list[Expr]) -> list[Expr]:
    """The a and b of a*x/(b + x), and not a width or a penalty's factor, which meet x only by y."""
    holding, seeing = (dependent([loss], (each,)) for each in (x, y))
    curves = [part for part in holding - seeing if part.shape[:1] == x.shape]
    # In y - a*x - b the curve is in pieces.
    sums = [part for part in holding & seeing if part.shape[:1] == x.shape and _adds(part, y)]
    return [each for each in unknown if x.ndim == 1 and each in symbols(*curves, *sums)]


def _adds(part: Expr, y: Expr) -> bool:
    """Whether it is y plus or minus other terms."""
    return y in walk(part, into=lambda each: each.args if each.op in ("add", "sub") else ())


def _with_one_hot(loss: Expr, y: Expr, classes: Size) -> tuple[Expr, Expr]:
    """The loss in a one-hot symbol of the same name as the labels `y`, and that symbol."""
    hot = symbol(y.name, (*y.shape, classes), Domain.ONE_HOT)
    sides = {arrays.expand(y, (1,)), arrays.arange(classes)}

    def step(part: Expr) -> Expr | None:
        if part.op in ("equal", "not_equal") and set(part.args) == sides:
            return hot if part.op == "equal" else 1 - hot
        return lower(part) if part.op in labels.RECORDS and y in part.args else None

    return lowered(loss, step), hot


def is_multiclass(y: Expr) -> bool:
    """Whether a target has a column for each class. One column is only a vector set upright."""
    return y.domain.is_discrete and y.shape[1:] not in ((), (1,))


def fresh(name: str, shape: Shape, taken: Collection[str], domain: Domain = Domain.REAL) -> Expr:
    """A symbol whose name is not taken."""
    while name in taken:
        name += "_"
    return symbol(name, shape, domain)


def names_in(*exprs: Expr) -> list[str]:
    return [each.name for each in symbols(*exprs)] + size_names(*exprs)


def unfolded(expr: Expr) -> Expr:
    """The expression with each definition replaced by its body, and each product left bare."""

    def rule(_: Expr, part: Expr) -> Expr:
        if part.op == "matmul":
            return _bare_product(*part.args)
        return part.args[0] if part.op == "named" else part

    return rewrite(expr, rule)


def _bare_product(*factors: Expr) -> Expr:
    """With signs and scalars outside it, as `-X @ w` is `(-X) @ w`, and `w @ X.T` as `X @ w`."""
    for at, factor in enumerate(factors):
        cores = [arg for arg in factor.args if arg.shape]
        is_scaled = factor.op in ("neg", "mul") or (factor.op == "div" and factor.args[0].shape)
        if is_scaled and len(cores) == 1:
            inner = _bare_product(*factors[:at], *cores, *factors[at + 1 :])
            return elementwise(factor.op, *(inner if arg.shape else arg for arg in factor.args))
    left, right = factors
    if left.ndim == 1 and right.ndim == 2 and right.op == "transpose":
        return right.args[0] @ left
    return left @ right


def data_of(sheet: ParsedSheet, used: list[Expr]) -> tuple[Expr, Expr]:
    """Those named X and y, or else the first matrix, and the next array with its rows."""
    matrices = [each for each in used if each.ndim == 2]
    heights = [each.shape[0] for each in matrices]
    X = next((each for each in matrices if each.name == "X"), matrices[0] if matrices else None)
    x = _abscissa(used)
    if X is None or (x and x.name == "x" and X.name != "X" and x.shape[0] not in heights):
        X = x
    if X is None:
        wanted = "X: Real[m, n], or for a curve x: Real[m] with a target named y"
        raise InputError(f"{sheet.file}: the loss needs features, such as {wanted}")
    rows = [each for each in used if each is not X and each.shape[:1] == X.shape[:1]]
    y = next((each for each in rows if each.name in ("y", "Y")), rows[0] if rows else None)
    if y is None or y.ndim > 2:
        cause = f"the loss needs a target for each row of {X.name}, such as y: Real[{X.shape[0]}]"
        raise InputError(f"{sheet.file}: {cause}")
    return X, y


def _abscissa(used: list[Expr]) -> Expr | None:
    """The x of a curve. It or the target must have its usual name, or they might be swapped."""
    vectors = [each for each in used if each.ndim == 1]
    shapes = [each.shape for each in vectors if each.name in ("y", "Y")]
    others = [each for each in vectors if each.shape in shapes and each.name not in ("y", "Y")]
    return next((each for each in vectors if each.name in ("x", "X")), next(iter(others), None))


def _named(sheet: ParsedSheet, wrt: str | Sequence[str], unknown: list[Expr]) -> list[Expr]:
    names = targets.names(wrt)
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise InputError(f"wrt must be names, as in 'w, b', not {wrt!r}")
    known = {each.name: each for each in unknown}
    for name in names:
        if identifier(name) not in known:
            choice = ", ".join(known) or "none"
            raise InputError(
                f"{sheet.file}: cannot fit {name}; the symbols without a value are {choice}"
            )
    return [known[identifier(name)] for name in names]


def _linear(loss: Expr, X: Expr, candidates: list[Expr]) -> Linear | None:
    found = [
        Linear(part, weights)
        for part in walk(loss)
        for weights in candidates
        if part.op == "matmul" and weights.ndim <= 2 and part.args in [(X, weights), (X, weights.T)]
    ]
    if len(found) != 1 or X.ndim == 1:
        return None
    product, weights = found[0].product, found[0].weights
    intercept = next((each for each in candidates if _shifts(loss, product, each)), None)
    return Linear(product, weights, intercept)


def _shifts(loss: Expr, product: Expr, b: Expr) -> bool:
    """Whether the loss sees `b` only as a term added to the product: a free intercept."""
    if b.shape != product.shape[1:] or b.domain is not Domain.REAL or b in symbols(product):
        return False
    moved = substitute(_without(loss, b), {product: product + b})
    return are_equal(loss, moved, QUICK_PROOF)


def _without(loss: Expr, b: Expr) -> Expr:
    """The loss at b = 0, with no sum that has a 0 in it."""

    def rule(old: Expr, new: Expr) -> Expr:
        if old.op in ("add", "sub") and old.args[1] is b and old.args[0].shape == old.shape:
            return new.args[0]
        if old.op == "add" and old.args[0] is b and old.args[1].shape == old.shape:
            return new.args[1]
        return new

    return rewrite(loss, rule, done={b: arrays.zeros(b.shape)})


def varying_terms(loss: Expr, variables: tuple[Expr, ...]) -> Expr:
    """The loss, less terms that do not depend on these and would swallow the digits of the rest."""
    moving, done = dependent([loss], variables), {}
    for part in walk(loss):
        varying = [arg for arg in part.args if arg in moving]
        is_scaled = len(varying) == 1 and (
            part.op == "mul" or (part.op == "div" and varying[0] is part.args[0])
        )
        if part not in moving:
            done[part] = arrays.zeros(part.shape)
        elif part.op in ("add", "sub", "neg", "sum", "mean"):
            done[part] = with_args(part, (done[arg] for arg in part.args))
        elif is_scaled:
            done[part] = with_args(part, (done[x] if x in moving else x for x in part.args))
        else:
            done[part] = part
    return done[loss]
