"""Why a reading that is false may still be no mistake."""

from __future__ import annotations

from itertools import pairwise, permutations

from gradproof._expression.claims import Curvature, Optimiser, Optimum
from gradproof._expression.nodes import Expr, grad_variables, symbols, unnamed, walk
from gradproof._expression.operations.functions import COMPARISONS, FUNCTIONS, OPERATORS
from gradproof._notes.reading.claims import Read
from gradproof._notes.reading.context import Array, Caveat
from gradproof._notes.reading.routes import DEFINED
from gradproof._notes.scope import facts, probability, prose, terms
from gradproof._notes.scope.history import Scope, Standing
from gradproof._notes.scope.names import spelling
from gradproof._notes.scope.questions import Question, Stance
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Binary, Name, Node, Number

_PIECEWISE = (*COMPARISONS, "where", "abs", "sign", "maximum", "minimum", "clip", "norm1")
_ACTIVATIONS = ("a", "p", "h", "o")  # often functions of z
_PLAIN_DECIMAL = 20  # 0.75 and 0.01 are meant exactly, and 0.37 may not be

LABELS = ("y", "t", "z", "r", "c", "l", "d", "s")

EQUATION = Caveat("It is no identity, and may be an equation or a constraint.")


def has_derivative(*exprs: Expr) -> bool:
    return any(part.op == "grad" for part in _written(*exprs))


def is_piecewise(*exprs: Expr) -> bool:
    return any(part.op in _PIECEWISE for part in walk(*exprs))


def _written(*exprs: Expr) -> list[Expr]:
    return walk(*exprs, into=lambda part: () if part.op == "named" else part.args)


def _undefined(array: Array, where: str = "") -> Caveat:
    array = array.slope[0] if array.slope else array
    name = array.use.name
    family = array.use.family.removeprefix("log_").removeprefix("of_").partition("_of_")[0]
    hint = f"let ${spelling(array.use)}(x) = ...$" if array.term else f"{family} = ..."
    return Caveat(
        f"{family}{where} is not defined.",
        "" if name.text in ("p", "q", "P") and array.term else hint,
    )


def _derivative_first(read: Read) -> tuple[Expr, Expr]:
    left, right = read.sides
    return (right, left) if has_derivative(right) and not has_derivative(left) else (left, right)


def _on_each_side(read: Read) -> list[set[str]]:
    """The names of the symbols of each side."""
    return [{x.name for x in symbols(side)} for side in _derivative_first(read)]


def _is_equality(read: Read) -> bool:
    return read.question.relation in ("=", "propto")


def _is_calculation(read: Read) -> bool:
    """Whether it works out a derivative or an optimum, in which symbols may vanish."""
    is_optimum = isinstance(read.claim, Optimiser | Optimum)
    return _is_equality(read) and (has_derivative(*read.sides) or is_optimum)


def _is_comparison(read: Read) -> bool:
    return not isinstance(read.claim, Curvature) and not read.route.assumptions


def unsure_text(read: Read) -> Caveat | None:
    return next(iter(read.context.assumed.unsure), None)


def unsure_notation(read: Read) -> Caveat | None:
    return next(iter(read.context.assumed.doubts), None)


def unknown_term(read: Read) -> Caveat | None:
    """An unknown function refutes only if both sides have it, and at one point only."""
    first, second = _on_each_side(read)
    unknown = [x for x in read.arrays if (x.term or x.slope) and x.use.name.text != "in"]
    functions = [x.use.name.text for x in unknown if x.term]
    for each in unknown:
        is_shared = each.name in first and each.name in second
        is_repeated = each.term and functions.count(each.use.name.text) > 1
        is_worked_out = len({has_derivative(side) for side in read.sides}) > 1 and (
            each.slope or each.is_moving
        )
        if not is_shared or is_repeated or is_worked_out or not _is_equality(read):
            return _undefined(each)
    outline = read.context.outline
    is_integral = any(
        (isinstance(x, tree.Big) and x.operator == "int") or isinstance(x, tree.Expectation)
        for x in outline.nodes
    )
    has_variable = any(outline.variable(x.use.name) for x in read.arrays if not x.term)
    if is_integral and has_variable and not outline.has_one_law:
        return Caveat("An integral is only known to be linear.")
    return None


def name_left_free(read: Read) -> Caveat | None:
    """A name that has a definition, or a relation to others, is read as free."""
    scope, question, alphabet = read.scope, read.question, read.scope.survey.alphabet
    for array in read.arrays:
        use = array.use
        if alphabet.unshifted(use) != use and read.route is DEFINED:
            stated = (each for each in scope.facts(use.name, question.start) if each.defines)
            if any(facts.instance(each, use.name, alphabet) for each in stated):
                return _undefined(array)
        is_defined = any(
            each is not question.hidden and each.standing is Standing.FIRM
            for each in scope.definitions(use.family)
        )
        is_free = not (array.declaration or read.route.assumptions or array.term)
        is_kept = read.context.outline.is_stated or array.depends or array.is_moving
        if is_defined and is_free and is_kept:
            return _undefined(array)
    return None


def set_to_zero(read: Read) -> Caveat | None:
    left, right = _derivative_first(read)
    is_zero = (right.value == 0 or right.op == "zeros") and read.question.relation == "="
    is_set = is_zero or _are_unrelated(left, right)
    return EQUATION if _is_comparison(read) and _is_calculation(read) and is_set else None


def symbol_on_one_side(read: Read) -> Caveat | None:
    """It may be defined in words."""
    is_calculation = _is_calculation(read)
    if not _is_comparison(read) or not (is_calculation or read.question.stance is Stance.CHAINED):
        return None
    first, second = _on_each_side(read)
    known = {_stem(x, read) for x in read.arrays if x.name in first}
    for each in read.arrays:
        if _stem(each, read) not in known:
            return _undefined(each, ", which stands on one side only,")
    if sizes := is_calculation and second - first - {each.name for each in read.arrays}:
        return Caveat(f"{min(sizes)} stands on one side only.")
    return None


def _stem(array: Array, read: Read) -> str:
    """A term that is split off a sum belongs to the rest."""
    is_split = any(x.text in read.scope.survey.sizes for x in terms.names(*array.use.name.lower))
    is_split = is_split and not array.use.hidden
    return array.use.stem if is_split or array.use.family == array.use.stem else array.name


def _missing(read: Read) -> list[Array]:
    """The symbols that vanish from a derivative."""
    second = _on_each_side(read)[1]
    return [x for x in read.arrays if x.name not in second] if _is_calculation(read) else []


def stacked_intercept(read: Read) -> Caveat | None:
    intercepts = [each for each in _missing(read) if each.use.entry or each.use.family == "b"]
    if intercepts and read.context.assumed.is_stacking_guessed:
        return Caveat(f"{intercepts[0].name} may be stacked into a matrix.")
    return None


def letter_used_again(read: Read) -> Caveat | None:
    defined, variables = read.context.symbols.defined, {x.name for x in grad_variables(*read.sides)}
    if defined and _missing(read)[1:] and _on_each_side(read)[1] == variables:
        *_, name = defined
        return Caveat(f"Its result has no other symbol of {name}, which may mean something else.")
    return None


def other_units(read: Read) -> Caveat | None:
    """`o_j` may be a hidden unit, and `o_k` an output that the words describe."""
    own = {each.text for each in terms.names(*read.question.trees)}
    is_said = prose.says_something(read.scope.survey.passages[read.question.position].lead[-1])
    for name, definition in read.context.symbols.defined.items():
        letters = {each for each in definition.use.slots if isinstance(each, str)}
        if is_said and letters and own.isdisjoint(letters) and read.indices[0] and name in own:
            return Caveat(f"{name} is defined with another index, which may tell two kinds apart.")
    return None


def one_value(read: Read) -> Caveat | None:
    """A symbol that one side lacks may have been given a value."""
    scope = read.scope
    for array in _missing(read):
        families = array.use.family, array.use.stem
        cases = (each for family in families for each in scope.definitions(family))
        is_set = any(each.standing is Standing.CASE and scope.is_beside(each) for each in cases)
        is_label = array.use.name.text in LABELS[:2]
        if is_set or (is_label and prose.CLASS.search(scope.survey.sentence(scope.position))):
            return Caveat(f"It may be meant for one value of {array.name}.")
    return None


def no_identity(read: Read) -> Caveat | None:
    if not _is_comparison(read) or _is_calculation(read):
        return None
    first, second = (
        {_stem(x, read) for x in read.arrays if x.name in side}
        | (side - {x.name for x in read.arrays})
        for side in _on_each_side(read)
    )
    is_unsure = not _is_equality(read) and not all(array.declaration for array in read.arrays)
    is_open = first != second or not first or _is_about_one_unknown(read)
    return EQUATION if is_unsure or is_open or _is_no_calculation(read) else None


def related_names(read: Read) -> Caveat | None:
    """Symbols that are read as independent, though their names suggest that they are not."""
    variables = [x.name for x in grad_variables(*read.sides)]
    first, second = _on_each_side(read)
    for array, other in permutations([x for x in read.arrays if not (x.term or x.slope)], 2):
        use = array.use
        if other.use.name.text.lower() != use.name.text.lower() or (
            _stem(array, read) == _stem(other, read) and use.family != other.use.family
        ):
            continue
        is_part = use.family.lower().startswith(f"{other.use.family.lower()}_")
        is_intercept = variables and array.name in first & second and _is_an_intercept(array, read)
        is_part &= len(array.axes) < len(other.axes) and not is_intercept
        is_moved = not variables or array.name in variables or other.name in variables
        is_mean = not variables and "bar" in use.name.accents
        is_alike = use.family == other.use.family or use.hidden or array.is_random
        if (is_part and (is_moved or use.entry)) or is_mean or is_alike:
            return Caveat(
                f"{array.name} is read as independent of {other.name}.", f"{array.name} = ..."
            )
    return None


def mean_of_samples(read: Read) -> Caveat | None:
    is_sampled = not has_derivative(*read.sides) and any(
        x.use.slots or x.is_random for x in read.arrays
    )
    if is_sampled and any(x.use.family == "mu" and not x.declaration for x in read.arrays):
        return Caveat("mu may be the mean of the samples.", "mu = ...")
    return None


def independent_samples(read: Read) -> Caveat | None:
    """No excuse can state that the entries of one array are independent."""
    is_summed = any(isinstance(each, tree.Big) for each in read.context.outline.nodes)
    is_open = is_summed and any(each.is_random and each.use.slots for each in read.arrays)
    return Caveat("The entries of a random symbol may be independent.") if is_open else None


def symmetric_variable(read: Read) -> Caveat | None:
    has_diagonal = any(part.op in ("diag", "eye") for part in _written(read.sides[1]))
    if has_diagonal and any(unnamed(x).domain.is_symmetric for x in grad_variables(*read.sides)):
        return Caveat("A derivative by a symmetric matrix has several conventions.")
    return None


def implied_sum(read: Read) -> Caveat | None:
    is_implied = read.indices[0] and _may_imply_a_sum(read.question, read.scope)
    return Caveat("A repeated index may be summed over.") if is_implied else None


def index_on_one_side(read: Read) -> Caveat | None:
    left, right = read.indices
    strays = [index.letter for index in right if index not in left]
    return Caveat(f"The index {strays[0]} stands on one side only.") if strays else None


def rounded_decimals(read: Read) -> Caveat | None:
    numbers = [node.value for node in read.question.nodes if isinstance(node, Number)]
    if read.arrays:
        numbers = [x for x in numbers if x.denominator > _PLAIN_DECIMAL and x.numerator > 1]
    is_rounded = any(value.denominator > 1 for value in numbers)
    return Caveat("Its decimals may be rounded.") if is_rounded else None


def cross_product(read: Read) -> Caveat | None:
    crossed = [
        n.right for n in read.question.nodes if isinstance(n, Binary) and n.operator == "times"
    ]
    is_open = read.context.symbols.guessed and not has_derivative(*read.sides)
    if is_open and any(isinstance(each, Name) for each in crossed):
        return Caveat("The sign × has several meanings.")
    return None


def name_with_d(read: Read) -> Caveat | None:
    """Where `dS` is a whole side somewhere, it is no product, though d is also a size."""
    if not any(x.op in ("size", "symbol") and x.name == "d" for x in _written(*read.sides)):
        return None
    products = (x for x in read.question.nodes if isinstance(x, tree.Product))
    pairs = {pair for x in products for pair in pairwise(x.factors) if pair[0] == Name("d")}
    firsts = (side for passage in read.scope.survey.passages for side in passage.trees[:1])
    if any(isinstance(side, tree.Product) and side.factors in pairs for side in firsts):
        return Caveat("The letter d may be part of a name, or the sign of a differential.")
    return None


def unknown_values(read: Read) -> Caveat | None:
    for array in read.arrays:
        stated = array.declaration
        if stated and (stated.restricted or (stated.integer and _may_need_integers(read))):
            return Caveat(f"The values of {array.name} are not understood.")
    return None


def output_of_a_model(read: Read) -> Caveat | None:
    left = read.sides[0]
    variables = [x.name for x in grad_variables(left)]
    constants = {each.name for each in symbols(left)} - {*variables} if variables else set()
    for array in read.arrays:
        family = array.use.family
        is_output = family == "y_hat" or ("z" in variables and family in _ACTIVATIONS)
        if is_output and not array.declaration and array.name in constants:
            return Caveat(f"{family} may depend on {variables[0]}.", f"{family} = ...")
    return None


def normaliser(read: Read) -> Caveat | None:
    """It is a constant only in the variable of its density."""
    outline, scope = read.context.outline, read.scope
    head = read.question.head
    densities = [*outline.densities, *[head] * isinstance(head, tree.Call)]
    subjects = {
        outline.use(x).family
        for each in densities
        if isinstance(each, tree.Call) and probability.is_density(each)
        for x in terms.names(*probability.density(each).subjects)
    }
    if subjects.issuperset(outline.variables):
        return None
    divisors = [x.right for x in outline.nodes if isinstance(x, Binary) and x.operator == "/"]
    for array in read.arrays:
        use = array.use
        is_free = not (array.axes or array.term or array.depends or array.is_moving)
        if (
            is_free
            and use.name in divisors
            and use.family not in (*outline.variables, *scope.survey.sizes)
        ):
            is_said = use.capital and prose.NORMALISER.search(scope.survey.words(scope.position))
            if use.name.text == "Z" or is_said:
                return Caveat(f"{use.family} may be a normaliser.", f"{use.family} = ...")
    return None


def imaginary_unit(read: Read) -> Caveat | None:
    for array in read.arrays:
        if not (array.declaration or array.axes) and (family := array.use.family) in ("i", "j"):
            return Caveat(f"{family} may be the imaginary unit.")
    return None


def called_inexact(read: Read) -> Caveat | None:
    survey, position = read.scope.survey, read.question.position
    is_held = has_derivative(*read.sides) and prose.HOLDING.search(survey.words(position, reach=1))
    is_said = is_held or prose.INEXACT.search(survey.sentence(position))
    return Caveat("The words around it say that it is not exact.") if is_said else None


def called_false(read: Read) -> Caveat | None:
    is_said = prose.DENYING.search(read.scope.survey.sentence(read.question.position))
    return Caveat("The words around it say that it is false.") if is_said else None


def renamed(read: Read) -> Caveat | None:
    words = read.scope.survey.words(read.question.position)
    if (read.context.symbols.defined or read.route.facts) and prose.RENAMING.search(words):
        return Caveat("The words around it may give a name a new meaning.")
    return None


def special_matrices(read: Read) -> Caveat | None:
    """Words such as "eigenvector", for which no excuse can be evaluated."""
    survey, position = read.scope.survey, read.question.position
    words = survey.sentence(position) if has_derivative(*read.sides) else survey.words(position)
    if any(each.axes for each in read.arrays) and prose.SPECIAL.search(words):
        return Caveat("The words around it may assume more than its formulas say.")
    return None


def called_an_equation(read: Read) -> Caveat | None:
    question, survey = read.question, read.scope.survey
    if question.stance is not Stance.ALONE or has_derivative(*read.sides) or read.route.facts:
        return None
    trees = survey.passages[question.position].trees
    is_lone = len(trees) == 2 or tree.literal(trees[2]) is not None
    return EQUATION if is_lone and survey.is_introduced_as_equation(question.position) else None


def defined_anew(read: Read) -> Caveat | None:
    """A name may get a new definition, unless the words say that it is the old one."""
    question = read.question
    passages = read.scope.survey.passages
    stated = (passages[each.position].trees for each in read.context.symbols.defined.values())
    is_lone = question.stance is Stance.ALONE and len(passages[question.position].trees) == 2
    is_turned = is_lone and any(
        each[:1] == [question.left.tree]
        for each in stated
        if not isinstance(each[0] if each else None, Name | tree.Call | tree.Derivative)
    )
    if not (question.stance is Stance.RESTATED or is_turned) or read.route.solves:
        return None
    lead = read.scope.survey.passages[question.position].lead[-1]
    is_recalled = prose.RECALLING.search(lead) and not read.context.assumed.sections
    return None if is_recalled else Caveat("It differs from the definition.")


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
    parts = [
        term for side in sides for term in (side.terms if isinstance(side, tree.Add) else [side])
    ]
    return any(letters(term) and not repeated <= set(letters(term)) for term in parts)


def _may_need_integers(read: Read) -> bool:
    """A smooth identity that is wrong between the integers is wrong at them, unless periodic."""
    is_periodic = any(
        part.op in ("sin", "cos") or (part.op == "pow" and not symbols(part.args[0]))
        for part in walk(*read.sides)
    )
    return not _is_equality(read) or is_periodic or is_piecewise(*read.sides)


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


def _is_no_calculation(read: Read) -> bool:
    """A lone relation may be an equation if it has nothing to work out, as `a x + b = b x + a`
    has not, or if we cannot read the words that introduce it."""
    question, survey = read.question, read.scope.survey
    if question.stance is not Stance.ALONE or len(survey.passages[question.position].trees) > 2:
        return False
    parts = [term for side in question.trees for term in tree.terms(side)]
    is_data = not any(each.mentions for each in read.context.symbols.defined.values())
    is_worked_out = is_data and all(map(_is_monomial, parts))
    return is_worked_out or prose.is_foreign(survey.words(question.position))


def _is_monomial(node: Node) -> bool:
    match node:
        case tree.Product() | Binary("cdot") | tree.Transpose(Name()):
            return all(map(_is_monomial, tree.children(node)))
    return isinstance(node, Name | Number)


def _is_about_one_unknown(read: Read) -> bool:
    """As `x^2 = 2x + 3` and `A^T A = A A^T` are."""
    question, arrays = read.question, read.arrays
    if question.stance is not Stance.ALONE or len(arrays) != 1 or arrays[0].declaration:
        return False
    ops = {part.op for part in walk(*read.sides)}
    return ops.isdisjoint({"named", *FUNCTIONS} - {*OPERATORS})


def _is_an_intercept(array: Array, read: Read) -> bool:
    """An entry 0 is a symbol of its own when no sum over the other entries may take it in."""
    context, use = read.context, array.use
    starts = {
        index.start
        for index, _, stem in context.symbols.accesses
        if stem == use.stem and index not in context.symbols.free.values()
    }
    return use.entry == (0,) and (starts <= {1} or starts == {None})
