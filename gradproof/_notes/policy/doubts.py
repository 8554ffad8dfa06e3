"""Why a reading that is false may still be no mistake."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from gradproof._expression.claims import Comparison, Optimiser, WellShaped
from gradproof._expression.nodes import Expr, grad_variables, symbols, walk
from gradproof._expression.operations.functions import COMPARISONS, FUNCTIONS, OPERATORS
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Array, Caveat
from gradproof._notes.scope import prose
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Binary, Name, Node, Number
from gradproof._printing.text import declaration

_PIECEWISE = (*COMPARISONS, "where", "abs", "sign", "maximum", "minimum", "clip", "norm1")
_ACTIVATIONS = ("a", "p", "h", "o")  # often functions of z
_PLAIN_DECIMAL = 20  # 0.75 and 0.01 are meant exactly, and 0.37 may not be

LABELS = ("y", "t", "z", "r", "c", "l", "d", "s")

EQUATION = Caveat("It is no identity, and may be an equation or a constraint.", "claim")

STALE = Caveat("It may not mean the definitions of earlier sections.", "claim")


def has_derivative(*exprs: Expr) -> bool:
    return any(part.op == "grad" for part in _written(*exprs))


def is_piecewise(*exprs: Expr) -> bool:
    return any(part.op in _PIECEWISE for part in walk(*exprs))


def _written(*exprs: Expr) -> list[Expr]:
    return walk(*exprs, into=lambda part: () if part.op == "named" else part.args)


def doubts(read: Read, question: Question, scope: Scope) -> Iterator[Caveat]:
    """Those that cost nothing to find. A hint that calls the step a claim lifts most of them."""
    assert read.claim is not None
    yield from read.context.doubts
    used = {each.name for each in symbols(*read.claim.exprs)}
    arrays = [array for array in read.context.arrays.values() if array.name in used]
    if question.stance is Stance.STATED:
        yield from (
            _undefined(each) for each in arrays if each.depends or _is_left_free(each, scope)
        )
        return
    yield from _about_symbols(read, question, arrays)
    yield from _about_relatives(read, arrays)
    yield from _about_conventions(read, question, scope)
    yield from _about_letters(read, arrays)
    yield from _about_words(read, question, scope)


def _undefined(array: Array, where: str = "") -> Caveat:
    family = array.use.family.partition("_of_")[0]
    return Caveat(f"{family}{where} is not defined.", f"{family} = ...")


def _about_conventions(read: Read, question: Question, scope: Scope) -> Iterator[Caveat]:
    assert read.claim is not None
    exprs, (left, right) = read.claim.exprs, read.indices
    has_diagonal = any(part.op in ("diag", "eye") for part in _written(exprs[-1]))
    if has_diagonal and any(x.domain.is_symmetric for x in grad_variables(*exprs)):
        yield Caveat("A derivative by a symmetric matrix has several conventions.", "claim")
    if left and _may_imply_a_sum(question, scope):
        yield Caveat("A repeated index may be summed over.", "claim")
    if strays := [index.letter for index in right if index not in left]:
        yield Caveat(f"The index {strays[0]} stands on one side only.", "claim")
    numbers = [node.value for node in question.nodes if isinstance(node, Number)]
    if symbols(*exprs):
        numbers = [x for x in numbers if x.denominator > _PLAIN_DECIMAL and x.numerator > 1]
    if any(value.denominator > 1 for value in numbers):
        yield Caveat("Its decimals may be rounded.", "claim")
    crossed = [n.right for n in question.nodes if isinstance(n, Binary) and n.operator == "times"]
    if (
        any(isinstance(each, Name) for each in crossed)
        and read.context.guessed
        and not has_derivative(*exprs)
    ):
        yield Caveat("The sign × has several meanings.", "claim")
    if read.context.sections and _is_algebraic(exprs[0]) and not _is_algebraic(exprs[-1]):
        yield STALE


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


def _about_letters(read: Read, arrays: list[Array]) -> Iterator[Caveat]:
    """Letters that may be more than free symbols."""
    assert read.claim is not None
    left = read.claim.exprs[0]
    variables = [x.name for x in grad_variables(left)]
    constants = {each.name for each in symbols(left)} - {*variables} if variables else set()
    for array in arrays:
        family = array.use.family
        is_output = family == "y_hat" or ("z" in variables and family in _ACTIVATIONS)
        stated = array.declaration
        if stated and (stated.restricted or (stated.integer and _may_need_integers(read.claim))):
            hint = declaration(array.symbol(read.context.sizes))
            yield Caveat(f"The values of {array.name} are not understood.", hint)
        elif not array.declaration and is_output and array.name in constants:
            yield Caveat(f"{family} may depend on {variables[0]}.", f"{family} = ...")
        elif not array.declaration and family in ("i", "j"):
            yield Caveat(f"{family} may be the imaginary unit.", f"{family}: Real")


def _may_need_integers(claim: WellShaped) -> bool:
    """A smooth identity that is wrong between the integers is wrong at them, unless periodic."""
    is_equality = isinstance(claim, Comparison) and claim.relation == "=="
    is_periodic = any(
        part.op in ("sin", "cos") or (part.op == "pow" and not symbols(part.args[0]))
        for part in walk(*claim.exprs)
    )
    return not is_equality or is_periodic or is_piecewise(*claim.exprs)


def _about_symbols(read: Read, question: Question, arrays: list[Array]) -> Iterator[Caveat]:
    """A symbol on one side only may be defined in words, or be solved for."""
    claim = read.claim
    if not isinstance(claim, Comparison | Optimiser):
        return
    left, right = claim.exprs[0], claim.exprs[-1]
    if has_derivative(right) and not has_derivative(left):
        left, right = right, left
    first, second = ({x.name for x in symbols(side)} for side in (left, right))
    extra = [each for each in arrays if each.name not in first]
    missing = [each for each in arrays if each.name not in second]
    is_equality = not isinstance(claim, Comparison) or claim.relation == "=="
    is_calculation = is_equality and (has_derivative(left) or isinstance(claim, Optimiser))
    is_zero = right.value == 0 or right.op == "zeros"
    if is_calculation and (is_zero or _are_unrelated(left, right)):
        yield EQUATION
    if extra and (is_calculation or question.stance is Stance.CHAINED):
        yield _undefined(extra[0], ", which stands on one side only,")
    if is_calculation:
        if second - first:  # a size that no array has
            yield Caveat(f"{min(second - first)} stands on one side only.", "claim")
        intercepts = [each for each in missing if each.use.entry or each.use.family == "b"]
        if intercepts and read.context.is_stacking_guessed:
            yield Caveat(f"{intercepts[0].name} may be stacked into a matrix.", "claim")
        if (
            read.context.defined
            and missing[1:]
            and second == {x.name for x in grad_variables(left)}
        ):
            name = list(read.context.defined)[-1]
            words = f"Its result has no other symbol of {name}, which may mean something else here."
            yield Caveat(words, "claim")
        yield from _about_values(missing, read.context.scope)
    else:
        is_unsure = not is_equality and not all(array.declaration for array in arrays)
        is_open = first != second or not first or _is_about_one_unknown(read, question, arrays)
        if is_unsure or is_open or _is_no_calculation(read, question):
            yield EQUATION


def _are_unrelated(left: Expr, right: Expr) -> bool:
    """Whether the sides differentiate different named functions, as `f'(x) = g'(x)` does."""
    first, second = (
        [f.args[0] if f.op == "sum" else f for f in differentiated if f.op != "grad"]
        for side in (left, right)
        for differentiated in [[part.args[0] for part in _written(side) if part.op == "grad"]]
    )
    is_named = all(each.op == "named" for each in (*first, *second))
    is_shared = any(f in walk(g) or g in walk(f) for f in first for g in second)
    return bool(first and second) and is_named and not is_shared


def _is_no_calculation(read: Read, question: Question) -> bool:
    """A lone relation may be an equation if it has nothing to work out, as `a x + b = b x + a`
    has not, or if we cannot read the words that introduce it."""
    survey = read.context.scope.survey
    if question.stance is not Stance.ALONE or len(survey.passages[question.position].trees) > 2:
        return False
    terms = [term for side in question.trees for term in tree.terms(side)]
    is_data = not any(each.mentions for each in read.context.defined.values())
    is_worked_out = is_data and all(map(_is_monomial, terms))
    return is_worked_out or prose.is_foreign(survey.words(question.position))


def _is_monomial(node: Node) -> bool:
    match node:
        case tree.Product() | Binary("cdot") | tree.Transpose(Name()):
            return all(map(_is_monomial, tree.children(node)))
    return isinstance(node, Name | Number)


def _is_about_one_unknown(read: Read, question: Question, arrays: list[Array]) -> bool:
    """As `x^2 = 2x + 3` and `A^T A = A A^T` are."""
    assert read.claim is not None
    if question.stance is not Stance.ALONE or len(arrays) != 1 or arrays[0].declaration:
        return False
    ops = {part.op for part in walk(*read.claim.exprs)}
    return ops.isdisjoint({"named", *FUNCTIONS} - {*OPERATORS})


def _about_values(missing: list[Array], scope: Scope) -> Iterator[Caveat]:
    """A symbol that one side lacks may have been given a value."""
    is_of_a_class = prose.CLASS.search(scope.survey.sentence(scope.position))
    for array in missing:
        families = array.use.family, array.use.stem
        cases = (each for family in families for each in scope.definitions(family))
        is_set = any(each.standing is Standing.CASE and scope.is_beside(each) for each in cases)
        if is_set or (is_of_a_class and array.use.name.text in LABELS[:2]):
            yield Caveat(f"It may be meant for one value of {array.name}.", "claim")


def _about_relatives(read: Read, arrays: list[Array]) -> Iterator[Caveat]:
    """Symbols that are read as independent, though their names suggest that they are not."""
    assert read.claim is not None
    exprs = read.claim.exprs
    variables = [x.name for x in grad_variables(*exprs)]
    shared = {x.name for x in symbols(exprs[0]) if x in symbols(exprs[-1])}
    for array, other in permutations(arrays, 2):
        use = array.use
        if other.use.name.text.lower() != use.name.text.lower():
            continue
        is_part = use.family.lower().startswith(f"{other.use.family.lower()}_")
        is_intercept = variables and array.name in shared and _is_an_intercept(array, read)
        is_part &= len(array.axes) < len(other.axes) and not is_intercept
        is_moved = not variables or array.name in variables or other.name in variables
        is_mean = not variables and "bar" in use.name.accents
        if (
            (is_part and (is_moved or use.entry))
            or is_mean
            or use.family == other.use.family
            or use.hidden
        ):
            words = f"{array.name} is read as independent of {other.name}."
            yield Caveat(words, f"{array.name} = ...")
    is_sampled = not variables and any(each.use.slots for each in arrays)
    if is_sampled and any(each.use.family == "mu" and not each.declaration for each in arrays):
        yield Caveat("mu may be the mean of the samples.", "mu = ...")


def _is_an_intercept(array: Array, read: Read) -> bool:
    """An entry 0 is a symbol of its own when no sum over the other entries may take it in."""
    context, use = read.context, array.use
    starts = {
        index.start
        for index, _, stem in context.accesses
        if stem == use.stem and index not in context.free.values()
    }
    return use.entry == (0,) and (starts <= {1} or starts == {None})


def _about_words(read: Read, question: Question, scope: Scope) -> Iterator[Caveat]:
    assert read.claim is not None
    survey, exprs = scope.survey, read.claim.exprs
    sentence = survey.sentence(question.position)
    is_derivative = has_derivative(*exprs)
    if prose.INEXACT.search(sentence):
        yield Caveat("The words around it say that it is not exact.", "claim")
    if read.context.defined and prose.RENAMING.search(survey.words(question.position)):
        yield Caveat("The words around it may give a name a new meaning.", "claim")
    if prose.SPECIAL.search(sentence if is_derivative else survey.words(question.position)):
        yield Caveat("The words around it may assume more than its formulas say.", "claim")
    if (
        not is_derivative
        and question.stance is Stance.ALONE
        and survey.is_introduced_as_equation(question.position)
    ):
        yield EQUATION
