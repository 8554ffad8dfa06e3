"""Free symbols: their shapes, from a declaration or else from how they are written."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from gradproof._expression.domains import Domain
from gradproof._expression.nodes import size, symbol
from gradproof._expression.sizes import Polynomial
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading.context import Array, Caveat, Frame, Whole
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.scope.declarations import is_a_block
from gradproof._notes.scope.history import Declaration, Scope
from gradproof._notes.scope.names import Use, letter_of
from gradproof._notes.scope.shapes import MATRIX, ROW_VECTOR, SCALAR, VECTOR, Form
from gradproof._notes.scope.survey import Survey

Options = list[tuple[Form, int]]

_MOSTLY_SCALARS = ("alpha", "lambda", "eta", "gamma", "epsilon", "sigma", "tau", "rho", "pi", "e")
_CAPITAL_SCALARS = ("C", "J", "L", "N", "E", "Z", "T")
_STALE = 2  # the cost of setting aside the declarations of other sections
_TOGETHER = 8  # statements within which two declarations of a name describe one thing


def free_symbol(
    own: Use,
    frame: Frame,
    depends: tuple[str, ...] = (),
    letters: Sequence[str] = (),
    is_random: bool = False,
    forms: Options | None = None,
) -> Whole:
    """`letters` are indices that it has before its own. `forms` replace the guess at its shape."""
    context = frame.context
    use = own if frame.scope.declarations(own.family) else frame.alphabet.unshifted(own)
    key = (use.family, use.bold, use.depth, use.upper)
    stated, cost = frame.scope.remembered(key, lambda: _shape_declaration(use, frame.scope))
    is_far = stated and cost == _STALE and not frame.scope.is_near(stated)
    is_overruled = cost and frame.choices.either("stale" if is_far else ("overrule", key), cost)
    is_number = not cost and _may_be_a_number(use, stated, frame.scope)
    is_number = is_number and frame.choices.either(("number", key), _STALE)
    is_overruled = is_overruled or is_number
    declaration = None if is_overruled else stated
    context.assumed.overruled |= bool(is_overruled)
    if declaration and declaration.lengths and cost:
        context.assumed.soft_shapes.append(use)
    if declaration and len(declaration.lengths) > 2 + use.depth:
        raise UnclearError(f"{use.family} has more axes than a matrix")
    is_count = declaration is None and _is_count(use, frame.scope.survey)
    if is_count and not frame.variable(use.name) and letter_of(use.name) not in frame.indices:
        return Whole(_count(use, frame))
    if declaration is None:
        context.symbols.guessed.append(own.family)
    if is_random and use.name.text in ("X", "Y", "Z") and not use.bold:
        forms = [(SCALAR, 0), (VECTOR, 0), (MATRIX, 1)]
    options = _declared(use, declaration, frame.scope.survey) if declaration else forms
    options = _as_before(options or _guessed(use, frame.scope.survey), key, frame)
    form = SCALAR if is_number else frame.choices.choose(("form", key), options)
    if not (form or declaration) and frame.scope.survey.is_array(use, frame.scope.position):
        context.strain(f"{use.family} is a scalar")
    if not (form or declaration) and _may_not_commute(use, frame):
        form = MATRIX if context.rival("matrices", "its capitals are scalars") else form
    context.symbols.forms[key] = form
    slots = (*letters, *own.slots)
    array = _array(own, use, len(slots), form, frame)
    array.depends, array.is_random = depends, is_random
    if is_overruled and stated and _is_telling(stated, array, use, frame.scope):
        context.assumed.liberties.append(
            Caveat(f"{stated} no longer holds", f"forget {use.family}")
        )
    if declaration:
        _impose(declaration, array, frame, own.depth + len(form))
    labels: list[Label] = [object() for _ in slots]
    order = [*labels, *form]
    is_slice = use.capital and len(slots) == own.depth == len(form) == 1 and not use.upper
    if is_slice and frame.choices.either(("columns", use.family), cost=form == ROW_VECTOR):
        order.reverse()
    closed = array.declaration.ends if array.declaration else ()
    ends = [x for x in closed if context.rival((use.family, x), f"{use.family} is not {x}")]

    def build() -> Labelled:
        value = (array.stacked_in or array).symbol(frame.sizes)
        value = 0 * value + ends[0] if ends else value
        return Labelled(value, tuple(order[:: -1 if array.as_columns else 1]))

    tensor = Tensor(dict(zip(order, array.axes, strict=True)), build)
    return Whole(tensor, labels, slots, use.stem, array)


def _as_before(options: Options, key: Hashable, frame: Frame) -> Options:
    """Among equally likely shapes, the one with which an earlier step was proved comes first."""
    known = frame.scope.history.forms.get(key)
    return sorted(options, key=lambda option: option[0] != known)


def _may_not_commute(use: Use, frame: Frame) -> bool:
    text = use.name.text
    is_usual = text in ("X", "Y", "Z", "N", "J") or text[1:2].isupper()
    return use.capital and not is_usual and use.depth < 2 and "log" not in use.family


def _may_be_a_number(use: Use, stated: Declaration | None, scope: Scope) -> bool:
    """The plain letter of a vector may be used again for a scalar, in the next problem."""
    is_vector = stated is not None and stated.form == VECTOR and not (use.slots or use.bold)
    return bool(is_vector and stated and not (stated.hinted or scope.is_beside(stated)))


def _is_telling(declaration: Declaration, array: Array, use: Use, scope: Scope) -> bool:
    """Whether a proof that sets the declaration aside could hide a slip.

    That is so if it is close by, or if it counts an intercept, as n + 1 does.
    """
    if (declaration.use.bold, declaration.use.depth) != (use.bold, use.depth):
        return False
    has_intercept = any(isinstance(length, Polynomial) for length in declaration.lengths)
    is_close = (
        bool(declaration.lengths) and scope.is_near(declaration) and not declaration.tuple_like
    )
    return is_close or (
        has_intercept and declaration.rank == len(array.axes) and not declaration.tuple_like
    )


def _array(own: Use, use: Use, depth: int, form: Form, frame: Frame) -> Array:
    """`use` is the name whose declarations it follows."""
    arrays, rank = frame.symbols.arrays, depth + len(form)
    if (own.family, rank) not in arrays:
        if any(family == own.family for family, _ in arrays):
            frame.choices.charge(("two arrays", own.family), 1)
        axes = tuple(frame.sizes.axis() for _ in range(rank))
        declaration = domain_declaration(use.family, own.depth + len(form), frame.scope)
        declaration = declaration or _usual_domain(use, form, frame.scope)
        array = arrays[own.family, rank] = Array(own, axes, declaration)
        if array.domain.is_symmetric and len(form) == 1:
            raise MisfitError(f"{use.family} is a matrix", certain=False)
        if array.domain.is_symmetric and not axes[-2].match(axes[-1]):
            raise MisfitError(f"{use.family} is not square")
    return arrays[own.family, rank]


def _usual_domain(use: Use, form: Form, scope: Scope) -> Declaration | None:
    """Where there are normal laws, sigma is a deviation and Sigma a covariance matrix."""
    domain = {("sigma", SCALAR): Domain.POSITIVE, ("Sigma", MATRIX): Domain.POS_DEF}
    if (
        (use.name.text, form) not in domain
        or not scope.survey.has_variances
        or is_a_block(use.name)
    ):
        return None
    return Declaration(scope.position, use, domain=domain[use.name.text, form])


def _impose(declaration: Declaration, array: Array, frame: Frame, rank: int) -> None:
    """The last axes get the declared lengths: x in R^n also describes each sample of x."""
    for axis, length in zip(array.axes[::-1][:rank], reversed(declaration.lengths), strict=False):
        if length and not axis.match(frame.sizes.axis(length)):
            raise MisfitError(f"{array.use.family} has both {axis} and {length} entries", False)


def _is_count(use: Use, survey: Survey) -> bool:
    others = (survey.transposed, survey.variables)
    plain = not (use.slots or use.bold or any(use.family in names for names in others))
    return plain and use.family in survey.sizes


def _count(use: Use, frame: Frame) -> Tensor:
    frame.symbols.counts[use.family] = use

    def build() -> Labelled:
        name = use.family
        return Labelled(size(name) if frame.sizes.has(name) else symbol(name, (), Domain.POSITIVE))

    return Tensor({}, build)


def _shape_declaration(use: Use, scope: Scope) -> tuple[Declaration | None, int]:
    """The declaration that gives this use its shape, and the cost of overruling it."""
    shaped = [each for each in scope.declarations(use.family) if each.form is not None]
    if not shaped or (_is_count(use, scope.survey) and not shaped[0].lengths):
        return None, 0
    shaped = [
        each
        for each in shaped
        if _declared(use, each, scope.survey)
        and (each.hinted or each.use.bold == use.bold or not scope.sections_since(each))
    ]
    if not shaped:
        return None, 0
    alike = [each for each in shaped if each.hinted or each.use.bold == use.bold] or shaped
    recent = [each for each in alike if abs(each.position - alike[0].position) <= _TOGETHER]
    found = next((each for each in recent if each.use.depth == use.depth), alike[0])
    return found, _cost_of_overruling(found, shaped, use, scope)


def _is_label(declaration: Declaration) -> bool:
    return declaration.domain is not None and declaration.domain.is_discrete


def _cost_of_overruling(
    found: Declaration, others: list[Declaration], use: Use, scope: Scope
) -> int:
    """0 when the declaration decides."""
    is_label = _is_label(found)
    if found.hinted:
        is_for_entries = not found.lengths and found.domain is not Domain.REAL
        return 2 * (is_for_entries or (is_label and use.family in scope.survey.sampled))
    if found.use.bold != use.bold or (is_label and not found.lengths) or found.tuple_like:
        return 1
    if any(each.lengths != found.lengths for each in others) and not scope.is_beside(found):
        return 1
    is_current = scope.is_beside(found) if scope.history.redeclares else scope.is_near(found)
    return 0 if is_current else _STALE


def _declared(use: Use, declaration: Declaration, survey: Survey) -> Options:
    is_row = declaration.tuple_like or declaration.form == ROW_VECTOR or (use.capital and use.depth)
    as_row = [(ROW_VECTOR, 0)] if is_row else [(ROW_VECTOR, 1)] * survey.has_rows
    if use.depth == declaration.use.depth and len(declaration.lengths) <= 2:
        assert declaration.form is not None
        return [(declaration.form, 0), *as_row * (declaration.form == VECTOR)]
    rank = declaration.rank
    # With more indices it is an entry, or one of many. With fewer it is all of them, or any one.
    ranks = (rank, rank + 1) if use.depth > declaration.use.depth else (rank, rank - 1)
    if (use.upper or (use.bold and not declaration.hinted)) and use.depth == rank == 1:
        ranks = ranks[::-1]
    forms: dict[int, Options] = {
        0: [(SCALAR, 0)],
        1: [(VECTOR, 0), *as_row],
        2: [(MATRIX, 0)],
    }
    return [option for each in ranks for option in forms.get(each - use.depth, [])]


def is_matrix_letter(use: Use) -> bool:
    text = use.name.text
    return use.capital and not (use.slots or text in _CAPITAL_SCALARS or text[1:2].isupper())


def _guessed(use: Use, survey: Survey) -> Options:
    """The shapes that a letter may have, with how unusual each is for the way it is written."""
    row = ROW_VECTOR, int(not survey.has_rows)
    if use.depth > 1:
        return [(SCALAR, 0), (VECTOR, 1 if use.bold else 2)]
    if use.capital and use.depth:
        return [(SCALAR, int(use.bold)), (VECTOR, 0), (MATRIX, 0), (ROW_VECTOR, 0)]
    if use.bold:
        if use.capital:
            return [(MATRIX, 0), (VECTOR, int(use.stem[0] != "Y")), (SCALAR, 3)]
        return [(VECTOR, 0), row, (SCALAR, 1 if use.depth else 3), (MATRIX, 2)]
    is_transposed = use.family in survey.transposed
    text = use.name.text
    if use.capital and (is_transposed or is_matrix_letter(use)):
        return [(MATRIX, 0), (VECTOR, int(text != "Y")), (SCALAR, 1), (ROW_VECTOR, 2)]
    if use.capital:
        return [(MATRIX, 0), (SCALAR, 0), (VECTOR, 1)]
    if is_transposed:
        return [(VECTOR, 0), (SCALAR, 0), row, (MATRIX, 2)]
    if text in _MOSTLY_SCALARS:
        return [(SCALAR, 0), (VECTOR, 1)]
    return [(SCALAR, 0), (VECTOR, 0), row, (MATRIX, 2)]


def domain_declaration(family: str, rank: int, scope: Scope) -> Declaration | None:
    """The latest word on the values of an array. `y in R^m` does not undo `y_i in {0, 1}`."""
    stated = [each for each in scope.declarations(family) if each.domain or each.restricted]
    if family in scope.survey.variables:  # w > 0 was a constraint of another problem
        stated = [
            each
            for each in stated
            if each.hinted or scope.is_near(each) or (each.form is not None and not _is_label(each))
        ]
    if hinted := [each for each in stated if each.hinted]:  # a later y in R^m does not undo a hint
        stated = [each for each in stated if each is hinted[0] or each.domain is not Domain.REAL]
    latest: dict[tuple[int, bool, bool], Declaration] = {}
    for each in stated:
        if abs(each.position - stated[0].position) <= _TOGETHER:
            latest.setdefault((each.use.depth, each.use.bold, each.form is None), each)
    fitting = [each for each in latest.values() if _can_hold(each.domain, rank)]
    fitting = [each for each in fitting if each.rank == rank or each.form is None] or fitting
    narrow = [each for each in fitting if each.domain is not Domain.REAL]
    if narrow and fitting[0].hinted:
        return fitting[0]
    if {Domain.BINARY, Domain.SIMPLEX} <= {each.domain for each in narrow}:
        return replace(narrow[0], domain=Domain.ONE_HOT)
    return next(iter(narrow or fitting), None)


def _can_hold(domain: Domain | None, rank: int) -> bool:
    if domain and domain.is_symmetric:
        return rank >= 2
    return rank > 0 or not (domain and domain.sums_to_one)
