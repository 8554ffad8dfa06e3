"""Why a reading that is false may still be no mistake."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product

from gradproof import _limits
from gradproof._expression.arrays import ones
from gradproof._expression.claims import Comparison, Curvature, Minimiser, WellShaped, substituted
from gradproof._expression.domains import Domain
from gradproof._expression.functions import COMPARISONS, FUNCTIONS, OPERATORS
from gradproof._expression.nodes import Expr, grad_variables, symbol, symbols, walk
from gradproof._kernel import prove
from gradproof._notes.meaning import prose
from gradproof._notes.meaning.claims import Read
from gradproof._notes.meaning.context import Array, Caveat
from gradproof._notes.meaning.questions import Question, Stance
from gradproof._notes.meaning.scope import Scope, Standing
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Binary, Name, Node, Number
from gradproof._printing.text import declaration
from gradproof._refute.search import NotRefuted, fails_at_once, refute

_PIECEWISE = (*COMPARISONS, "where", "abs", "sign", "maximum", "minimum", "clip", "norm1")
_LABELS = ("y", "t", "z", "r", "c", "l", "d", "s")
_WEIGHTS = (*_LABELS[:4], "p", "q", "pi", "alpha", "gamma", "a")

EQUATION = Caveat("It is no identity, and may be an equation or a constraint.", "claim")

STALE = Caveat("It may not mean the definitions of earlier sections.", "claim")


def has_derivative(*exprs: Expr) -> bool:
    return any(part.op == "grad" for part in _written(*exprs))


def is_piecewise(*exprs: Expr) -> bool:
    return any(part.op in _PIECEWISE for part in walk(*exprs))


def _written(*exprs: Expr) -> list[Expr]:
    return walk(*exprs, into=lambda part: () if part.op == "named" else part.args)


def doubts(read: Read, question: Question, scope: Scope) -> Iterator[Caveat]:
    """Those that cost nothing to find."""
    claim, context = read.claim, read.context
    assert claim is not None
    yield from context.doubts
    used = {each.name for each in symbols(*claim.exprs)}
    arrays = [array for array in context.arrays.values() if array.name in used]
    if question.stance is Stance.STATED:
        for array in (each for each in arrays if each.depends or _is_left_free(each, scope)):
            family = array.use.family.partition("_of_")[0]
            yield Caveat(f"{family} is not defined.", f"{family} = ...")
        return
    yield from _about_symbols(read, question, arrays)
    for array in arrays:
        if array.declaration and array.declaration.restricted:
            yield Caveat(f"The values of {array.name} are not understood.", _hint(array, read))
    yield from _about_relatives(arrays, is_derivative=has_derivative(*claim.exprs))
    variables = grad_variables(*claim.exprs)
    if any(x.domain.is_symmetric for x in variables) and any(
        p.op in ("diag", "eye") for p in _written(claim.exprs[-1])
    ):
        yield Caveat("A derivative by a symmetric matrix has several conventions.")
    left, right = read.indices
    if left and _may_imply_a_sum(question, scope):
        yield Caveat("A repeated index may be summed over.", "claim")
    if strays := [index.letter for index in right if index not in left]:
        yield Caveat(f"The index {strays[0]} stands on one side only.", "claim")
    numbers = [node.value for node in question.nodes if isinstance(node, Number)]
    if any(value.denominator > (20 if used else 1) and _is_decimal(value) for value in numbers):
        yield Caveat("Its decimals may be rounded.", "claim")
    if context.sections and _is_algebraic(claim.exprs[0]) and not _is_algebraic(claim.exprs[-1]):
        yield STALE
    yield from _about_letters(read, question, arrays)
    yield from _about_words(read, question, scope)


def _is_left_free(array: Array, scope: Scope) -> bool:
    is_defined = any(each.standing is Standing.FIRM for each in scope.definitions(array.use.family))
    return is_defined and not array.declaration


def _may_imply_a_sum(question: Question, scope: Scope) -> bool:
    """Whether an index stands twice in a product, and in some other term not at all."""

    def letters(node: Node) -> list[str]:
        names = [part for part in tree.walk(node) if isinstance(part, Name)]
        return [
            each
            for name in names
            for each in scope.survey.alphabet.use(name).slots
            if isinstance(each, str)
        ]

    if any(isinstance(node, tree.Big) for node in question.nodes):
        return False
    products = [node for node in question.nodes if isinstance(node, tree.Product)]
    repeated = {
        each for node in products for each in letters(node) if letters(node).count(each) > 1
    }
    sides = question.left.tree, question.right.tree
    terms = [
        term for side in sides for term in (side.terms if isinstance(side, tree.Add) else [side])
    ]
    return any(letters(term) and not repeated <= set(letters(term)) for term in terms)


def _is_algebraic(side: Expr) -> bool:
    return not any(part.op in ("exp", "log", "sigmoid", "softmax", "tanh") for part in walk(side))


def _about_letters(read: Read, question: Question, arrays: list[Array]) -> Iterator[Caveat]:
    """Undeclared letters that may be more than free symbols."""
    assert read.claim is not None
    left = read.claim.exprs[0]
    variables = [x.name for x in grad_variables(left)]
    inside = {each.name for each in symbols(left)}
    for array in (each for each in arrays if not each.declaration):
        family = array.use.family
        is_output = family in ("p", "h", "o", "y_hat") or (
            family == "a" and {"z", "w"} & {*variables}
        )
        if is_output and variables and array.name in inside and array.name not in variables:
            yield Caveat(f"{family} may depend on {variables[0]}.", f"{family} = ...")
        if family in ("i", "j"):
            yield Caveat(f"{family} may be the imaginary unit.", f"{family}: Real")
    for node in question.nodes:
        if isinstance(node, Binary) and node.operator == "times" and read.context.guessed:
            if isinstance(node.right, Name) and not has_derivative(*read.claim.exprs):
                yield Caveat("The sign × has several meanings.", "claim")


def _is_decimal(value: Fraction) -> bool:
    return 10**12 % value.denominator == 0


def _about_symbols(read: Read, question: Question, arrays: list[Array]) -> Iterator[Caveat]:
    """A symbol on one side only may be defined in words, or be solved for."""
    match read.claim:
        case Comparison(left, relation, right):
            if has_derivative(right) and not has_derivative(left):
                left, right = right, left
        case Minimiser(left, _, right):
            relation = "=="
        case _:
            return
    first, second = symbols(left), symbols(right)
    is_calculation = has_derivative(left) or isinstance(read.claim, Minimiser)
    if (
        (is_calculation
        and right.value == 0)
        or (has_derivative(left) and not second and right.op == "zeros")
    ):
        yield EQUATION
    extra = [each for each in second if each not in first]
    if extra and (is_calculation or question.stance is Stance.CHAINED):
        name = extra[0].name
        yield Caveat(f"{name} stands on one side only, and is not defined.", f"{name} = ...")
    missing = [each for each in first if each not in second]
    if is_calculation and relation == "==":
        yield from _about_values(
            [each for each in arrays if each.name in {x.name for x in missing}], read.context.scope
        )
        if missing and read.context.is_stacking_guessed:
            yield Caveat(f"{missing[0].name} may be stacked into a matrix.", "claim")
    elif (
        extra
        or missing
        or left.value is not None
        or (right.value is not None
        and question.stance is Stance.ALONE)
    ) or (relation != "==" and not all(array.declaration for array in arrays)):
        yield EQUATION
    elif question.stance is Stance.ALONE and len(first) == 1 and not arrays[0].declaration:
        parts = walk(left, right)
        if not any(p.op == "named" or (p.op in FUNCTIONS and p.op not in OPERATORS) for p in parts):
            yield EQUATION


def _about_values(missing: list[Array], scope: Scope) -> Iterator[Caveat]:
    """A symbol that one side lacks may have been given a value."""
    is_of_a_class = prose.CLASS.search(scope.survey.sentence(scope.position))
    for array in missing:
        families = array.use.family, array.use.stem
        cases = (each for family in families for each in scope.definitions(family))
        is_set = any(each.standing is Standing.CASE and scope.is_beside(each) for each in cases)
        if is_set or (is_of_a_class and array.use.name.text in _LABELS[:2]):
            yield Caveat(f"It may be meant for one value of {array.name}.", "claim")


def _about_relatives(arrays: list[Array], is_derivative: bool) -> Iterator[Caveat]:
    """Symbols that are read as independent, though their names suggest that they are not."""
    for array in arrays:
        use = array.use
        for other in arrays:
            if other is array or other.use.name.text.lower() != use.name.text.lower():
                continue
            is_part = use.family != use.stem and len(array.axes) < len(other.axes)
            is_variant = (
                not is_derivative
                and use.name.accents != other.use.name.accents
                and "bar" in use.name.accents
            )
            if is_part or is_variant or use.family == other.use.family or use.hidden:
                yield Caveat(
                    f"{array.name} is read as independent of {other.name}.", f"{array.name} = ..."
                )
        if (
            use.family == "mu"
            and not is_derivative
            and not array.declaration
            and any(each.use.slots for each in arrays)
        ):
            yield Caveat("mu may be the mean of the samples.", "mu = ...")


def _about_words(read: Read, question: Question, scope: Scope) -> Iterator[Caveat]:
    assert read.claim is not None
    survey, exprs = scope.survey, read.claim.exprs
    sentence = survey.sentence(question.position)
    is_derivative = has_derivative(*exprs)
    if prose.INEXACT.search(sentence):
        yield Caveat("The words around it say that it is not exact.", "claim")
    if prose.SPECIAL.search(sentence if is_derivative else survey.words(question.position)):
        yield Caveat("The words around it may assume more than its formulas say.", "claim")
    if (
        not is_derivative
        and question.stance is Stance.ALONE
        and survey.is_introduced_as_equation(question.position)
    ):
        yield EQUATION


def rescue(read: Read, scope: Scope) -> Caveat | None:
    """A usual domain, which the prose may state, in which the claim is not false."""
    claim = read.claim
    assert claim is not None
    if scope.survey.is_introduced(scope.position) and not read.context.conditions:
        if any(_may_hold(substituted(claim, changes)) for changes in _branches(claim)):
            return Caveat("It holds on one side of a kink only, which the prose may say.", "claim")
    for changes in _redeclarations(read, scope):
        if _may_hold(substituted(claim, changes)):
            declared = [part for each in changes.values() for part in symbols(each)]
            hint = "; ".join(map(declaration, declared))
            return Caveat(f"It is false in general, and may hold given {hint}.", hint)
    return None


def _may_hold(claim: WellShaped) -> bool:
    if fails_at_once(claim):
        return False
    if not isinstance(claim, Comparison):  # its counterexamples are slow to find
        return bool(prove(claim, _limits.KERNEL_STEPS // 4))
    found = refute(claim, steps=_limits.REFUTER_STEPS // 50)
    return isinstance(found, NotRefuted) and found.points > 0


def _branches(claim: WellShaped) -> Iterator[Mapping[Expr, Expr]]:
    """Ways to take one piece of each piecewise part of the left side."""
    pieces: dict[Expr, Sequence[Expr]] = {}
    for part in walk(claim.exprs[0]):
        if part.op in ("abs", "maximum", "minimum", "where"):
            taken = (part.args[0], -part.args[0]) if part.op == "abs" else part.args[-2:]
            pieces[part] = [
                each if each.shape == part.shape else each * ones(part.shape) for each in taken
            ]
    if 0 < len(pieces) <= 2 and not is_piecewise(claim.exprs[-1]):
        for chosen in product(*pieces.values()):
            yield dict(zip(pieces, chosen, strict=True))


def _redeclarations(read: Read, scope: Scope) -> Iterator[Mapping[Expr, Expr]]:
    assert read.claim is not None
    exprs, sizes = read.claim.exprs, read.context.sizes
    present = symbols(*exprs)
    variables = grad_variables(*exprs)
    arrays = {a.symbol(sizes): a for a in read.context.arrays.values() if not a.stacked_in}
    if not isinstance(read.claim, Comparison):
        variables += exprs[1:] if isinstance(read.claim, Curvature) else exprs[1:2]
    for domain in (
        Domain.SYMMETRIC,
        Domain.BINARY,
        Domain.SIGN,
        Domain.SIMPLEX,
        Domain.ONE_HOT,
        Domain.POSITIVE,
        Domain.UNIT,
        Domain.POS_DEF,
    ):
        changes = {
            x: symbol(x.name, x.shape, domain)
            for x, array in arrays.items()
            if x in present
            and _is_usual(domain, x, array, read, scope)
            and not (domain.is_discrete and x in variables)
        }
        yield from ({x: new} for x, new in changes.items())
        if len(changes) > 1 and not domain.is_discrete:
            yield changes
        for x in changes:
            if (
                domain.sums_to_one and x.ndim == 2 and x not in variables
            ):  # the classes may be its rows
                yield {x: symbol(f"{x.name}_T", x.shape[::-1], domain).T}


def _is_usual(domain: Domain, x: Expr, array: Array, read: Read, scope: Scope) -> bool:
    if domain is x.domain or (domain.sums_to_one and not x.shape):
        return False
    if domain.is_symmetric and (x.ndim != 2 or x.shape[0] != x.shape[1]):
        return False
    survey, declared = scope.survey, array.declaration
    is_said = prose.may_state(domain, survey.words(scope.position))
    if declared and declared.hinted:
        return False
    if declared:
        is_narrower = x.domain is Domain.REAL or (x.domain, domain) in _NARROWER
        others = {each.domain for each in scope.declarations(array.use.family)}
        is_stale = not scope.is_near(declared) and domain in others
        is_said |= prose.may_state(domain, survey.words(declared.position, reach=2))
        return is_stale or (is_narrower and is_said)
    letter = array.use.name.text.lower()
    if domain.is_symmetric:
        return is_said or array in read.square or letter in ("s", "sigma", "k", "h", "lambda")
    if domain.is_discrete:
        return letter in _LABELS or (is_said and letter not in ("w", "theta"))
    return letter in _WEIGHTS or is_said or not domain.sums_to_one


_NARROWER = (
    (Domain.BINARY, Domain.ONE_HOT),
    (Domain.SIMPLEX, Domain.ONE_HOT),
    (Domain.SYMMETRIC, Domain.POS_DEF),
    (Domain.UNIT, Domain.SIMPLEX),
    (Domain.NON_NEGATIVE, Domain.SIMPLEX),
    (Domain.POSITIVE, Domain.SIMPLEX),
)


def _hint(array: Array, read: Read) -> str:
    return declaration(array.symbol(read.context.sizes))
