"""Derivatives, in either layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import add, truediv

from gradproof._expression.nodes import Expr, named, substitute, walk
from gradproof._expression.operations import arrays
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading import tensors
from gradproof._notes.reading.context import Argument, Array, Caveat, Frame, Whole
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.indexing import indexed
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.reading.unfolding import resolve
from gradproof._notes.scope import prose, terms
from gradproof._notes.scope.history import ANYTHING
from gradproof._notes.scope.shapes import COLUMN, MATRIX, ROW, ROW_VECTOR, VECTOR, Form
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Call, Derivative, Name, Node, Transpose

# The kinds of derivative that have two layouts.
GRADIENT, MATRIX_GRADIENT, JACOBIAN, NABLA = "gradient", "by a matrix", "Jacobian", "nabla"

_USUAL_VARIABLES = ("w", "theta", "beta", "W", "Theta", "x")
_POINT = Name("point")  # stands for the argument at which a derivative is taken


def differentiated(node: Derivative, frame: Frame, is_term: bool = False) -> Tensor:
    """A term of a sum may be the derivative of a constant. Elsewhere that is not believed."""
    if not node.variables:
        return _by_its_argument(node.operand, node.order, frame)
    value = replace(frame, order=frame.order + node.order).value(node.operand)
    if len(value.form) == 1:
        frame.symbols.jacobians.append(node)
    variables = node.variables * (node.order if len(node.variables) == 1 else 1)
    if (
        len(variables) == 2
        and isinstance(first := variables[0], Name)
        and variables[1] == replace(first, primes=1)
    ):
        variables = first, Transpose(first)
    if len(variables) == 2 and isinstance(variables[0], Transpose):
        variables = variables[::-1]
    for variable in variables:
        is_fixed = node.nabla or len(variables) > 1
        value = by_one(value, variable, frame, is_fixed, is_term)
    return _as_nabla(value, len(variables), frame) if node.nabla else value


def linked(factors: Sequence[Node], frame: Frame) -> Tensor | None:
    """`dL/dY dY/dW` summed over the entries of Y, which needs no layout and no matrices."""
    links = [x for x in factors if type(x) is Derivative and len(x.variables) == 1]
    if len(links) < max(len(factors), 2):
        return None
    for chain in (links, links[::-1]):
        names = [each.variables[0] for each in chain]
        uses = [frame.alphabet.use(each) for each in names if isinstance(each, Name)]
        is_whole = len(uses) == len(names) and not any(each.slots for each in uses)
        if is_whole and [*map(terms.plain, names[:-1])] == [
            terms.plain(x.operand) for x in chain[1:]
        ]:
            has_arrays = any(frame.value(each).form for each in names[:-1])
            is_meant = has_arrays and frame.choices.either("chain of arrays")
            return _contracted(chain, frame) if is_meant else None
    return None


def _contracted(chain: Sequence[Derivative], frame: Frame) -> Tensor:
    inner = replace(frame, order=frame.order + 1)
    result, own = tensors.constant(1), dict[Label, Label]()
    for link in chain:
        f, x = inner.value(link.operand), frame.value(link.variables[0])
        if (f.form and link is chain[0]) or f.indices or x.indices:
            raise MisfitError("a chain of derivatives starts at a scalar", certain=False)
        f, own = tensors.relabelled(f, own), {label: object() for label in x.form}
        slope = gradient(f, tensors.relabelled(x, own), frame, is_term=False)
        result = tensors.contracted(frame.sizes, [result, slope], f.axes)
    frame.assumed.premises.append(Caveat("a chain of derivatives is summed over inner entries"))
    frame.assumed.doubts.append(Caveat("The order of a chain of Jacobians is a convention."))
    return tensors.relabelled(result, {new: old for old, new in own.items()})


def at_point(node: tree.Evaluated, frame: Frame) -> Tensor:
    """`df/dx` at `x = 2`."""
    match node.at:
        case (tree.Relation((Name() as name, value), ("=",)),) if name not in tree.walk(value):
            use = frame.alphabet.use(name)
            given = Argument(use, _point(frame.value(value), frame))
            found = replace(frame, arguments={**frame.arguments, use.family: given}).value(
                node.operand
            )
            if given.is_used:
                return found
    raise UnclearError("this evaluation at a point is not understood")


def _point(value: Tensor, frame: Frame) -> Tensor:
    """With a name. The engine does not differentiate by what it sees to be a constant."""
    if value.literal:
        value = tensors.entrywise(add, value, tensors.scalar(arrays.total(arrays.zeros((1,)))))
    return tensors.with_name(frame.sizes, "u", value)


def _as_nabla(value: Tensor, order: int, frame: Frame) -> Tensor:
    if not value.form:
        frame.context.unusual("gradient by a scalar", 1)
    is_row = order == 1 and value.form == VECTOR and _is_unusual(NABLA, frame)
    return tensors.transposed(value) if is_row else value


def by_one(
    f: Tensor, variable: Node, frame: Frame, is_fixed: bool, is_term: bool = False
) -> Tensor:
    is_transposed = isinstance(variable, Transpose)
    variable = variable.base if isinstance(variable, Transpose) else variable
    if isinstance(variable, Call) and not variable.function.text.startswith(("log", "ln")):
        x = resolve(frame.alphabet.called(variable)[0], frame, variable)
    elif isinstance(variable, Name):
        x = resolve(frame.alphabet.use(variable), frame)
    else:
        return _by_a_function(f, variable, frame)
    value = tensors.transposed(x.tensor) if is_transposed else x.tensor
    if is_transposed and not value.form:
        frame.context.unusual("transposed scalar", 3)
    return _laid_out(f, x._replace(tensor=value), frame, is_fixed or is_transposed, is_term)


def _by_a_function(f: Tensor, variable: Node, frame: Frame) -> Tensor:
    """By `sigma^2` or `log s`, which is a function of one scalar."""
    names = [each for each in tree.walk(variable) if isinstance(each, Name)]
    names = [
        each for each in names if each.text not in ("log", "ln") and not frame.alphabet.index(each)
    ]
    g = frame.value(variable)
    if len(names) != 1 or g.form or not isinstance(variable, tree.Power | Call):
        raise UnclearError("a derivative is taken by something that is not a name")
    above, below = (by_one(each, names[0], frame, True) for each in (f, g))
    return tensors.entrywise(truediv, above, below)


def _laid_out(f: Tensor, x: Whole, frame: Frame, is_fixed: bool, is_term: bool) -> Tensor:
    own: dict[Label, Label] = {label: object() for label in x.tensor.axes}
    raw = gradient(f, tensors.relabelled(x.tensor, own), frame, is_term)
    form = x.tensor.form
    if len(f.form) + len(form) > 2:
        raise MisfitError("a derivative has more axes than a matrix", certain=False)
    places: dict[Label, Label] = {own[label]: label for label in form}
    if f.form and not form:
        frame.context.unusual("array by a scalar", 1)
    elif f.form:
        places = _jacobian(f, own[form[0]], form, frame, is_fixed)
    elif (
        form
        and not is_fixed
        and _is_unusual(MATRIX_GRADIENT if form == MATRIX else GRADIENT, frame)
    ):
        places = {own[label]: ROW if label == COLUMN else COLUMN for label in form}
    places |= {own[label]: label for label in x.tensor.indices}
    labels = [own[label] for label in x.labels]
    return indexed(Whole(tensors.relabelled(raw, places), labels, x.slots, x.stem), frame)


def _jacobian(
    f: Tensor, label: Label, form: Form, frame: Frame, is_fixed: bool
) -> dict[Label, Label]:
    (own,) = f.form
    if {f.form, form} == {VECTOR, ROW_VECTOR}:
        return {label: form[0]}
    if not is_fixed and frame.choices.either("entrywise derivative", 2):
        frame.assumed.liberties.append(Caveat("a vector is differentiated entry by entry"))
        return {label: own}
    if _is_unusual(JACOBIAN, frame):
        return {own: COLUMN, label: ROW}
    return {own: ROW, label: COLUMN}


def _is_unusual(kind: str, frame: Frame) -> bool:
    """Usually a gradient has the shape of its variable, and a Jacobian a row for each output."""
    stated = frame.scope.numerator_layout()
    if stated is not None:
        return kind != NABLA and stated != (kind == JACOBIAN)
    frame.assumed.layouts[kind] = frame.choices.either(("layout", kind))
    return frame.assumed.layouts[kind]


def gradient(f: Tensor, x: Tensor, frame: Frame, is_term: bool) -> Tensor:
    def build() -> Labelled:
        function, variable = f.build(), x.build()
        if variable.array.op not in ("symbol", "named"):
            raise UnclearError("a derivative is taken by something that is not a variable")
        _check_dependence(function.array, variable.array, frame, is_term)
        return Labelled(
            _grad(function.array, variable.array, frame), function.labels + variable.labels
        )

    return Tensor(f.axes | x.axes, build)


def _grad(f: Expr, x: Expr, frame: Frame) -> Expr:
    """By a symmetric matrix, books differ on whether its two triangles move together."""
    if x.domain.is_symmetric and frame.choices.either("entries move alone"):
        free = named(x.name, x)
        return arrays.grad(substitute(f, {x: free}), free)
    return arrays.grad(f, x)


def _check_dependence(f: Expr, x: Expr, frame: Frame, is_term: bool) -> None:
    """A name that the prose defines may depend on the variable, though its formula does not."""
    context = frame.context
    parts = walk(f, into=lambda part: () if part is x else part.args)
    names = {part.name for part in parts if part.op == "symbol"}
    inside = [array for array in context.symbols.arrays.values() if array.name in names]
    own = [a.use.family.lower() for a in context.symbols.arrays.values() if a.name == x.name] or [
        x.name.lower()
    ]
    for array in inside:
        if array.name != x.name and {ANYTHING, *own} & {each.lower() for each in array.depends}:
            family = array.use.family.partition("_of_")[0]
            reason = context.symbols.unread.get(family, f"{family} is not defined")
            raise UnclearError(reason, f"{family} = ...")
    if x.domain.is_discrete:
        raise UnclearError(f"{x.name} is a label, and has no derivative")
    if x in parts:
        earlier = ((each, frame.alphabet.unshifted(each.use)) for each in inside)
        for array, use in earlier:
            if use != array.use and x.name in frame.scope.reached([use.family])[1:]:
                is_shared = _is_shared(x, array, frame)
                caveats = context.assumed.liberties if is_shared else context.assumed.premises
                caveats.append(Caveat(f"{array.name} is held fixed"))
        return
    unknown = [array.use.family for array in inside if not array.slope]
    # Another reading has the variable in it.
    context.assumed.is_fallback |= any(
        each.lower() in own or (frame.scope.definitions(each) and not is_term) for each in unknown
    )
    if not is_term or any(array.use.name.accents for array in inside if len(inside) == 1):
        if len(unknown) == 1:
            raise UnclearError(
                f"{unknown[0]} is not defined in terms of {x.name}", f"{unknown[0]} = ..."
            )
        raise UnclearError(f"what is differentiated is not shown to depend on {x.name}")
    context.assumed.has_constants = True
    if unknown:
        context.assumed.premises.append(Caveat(f"{x.name} does not change {', '.join(unknown)}"))
        context.assumed.doubts.append(Caveat(f"{', '.join(unknown)} may depend on {x.name}."))


def _is_shared(x: Expr, earlier: Array, frame: Frame) -> bool:
    """Whether x acts at every step, and so on an earlier state, and no words set that aside."""

    def scripts(name: Name) -> set[str]:
        return {each.text for each in terms.names(*name.lower, *name.upper)}

    own = [each.use.name for each in frame.symbols.arrays.values() if each.name == x.name]
    words = frame.scope.survey.words(frame.scope.position, reach=2)
    is_said = prose.HOLDING.search(words) or prose.IMMEDIATE.search(words)
    return not is_said and any(scripts(each).isdisjoint(scripts(earlier.use.name)) for each in own)


def _by_its_argument(operand: Node, order: int, frame: Frame) -> Tensor:
    """`nabla f(x)`, where the variable is left to the reader."""
    parameters: tuple[Node, ...] = ()
    if isinstance(operand, Call | Name):
        function = operand.function if isinstance(operand, Call) else operand
        definitions = frame.scope.functions(frame.alphabet.use(function))
        parameters = (definitions and definitions[0].parameters) or ()
        labels = [each for each in function.lower if isinstance(each, Name)]
        parameters = parameters or tuple(each for each in labels if not frame.alphabet.index(each))
    if isinstance(operand, Call) and len(operand.arguments) == 1 and len(parameters) == 1:
        if not isinstance(operand.arguments[0], Name):
            return _at_argument(operand, order, frame, is_entrywise=False)
        parameters = operand.arguments
    elif isinstance(operand, Call) and all(isinstance(each, Name) for each in operand.arguments):
        parameters = operand.arguments
    if order == 1 and parameters[1:] and frame.choices.either("by all its arguments"):
        return frame.value(tree.Matrix(tuple((Derivative(operand, (x,)),) for x in parameters)))
    value = replace(frame, order=frame.order + order).value(operand)
    candidates = list(parameters) or [
        replace(array.use.name, lower=(), upper=()) if array.use.slots else array.use.name
        for array in frame.symbols.arrays.values()
        if not array.term
    ]
    if not candidates or operand in candidates:  # the f of a bare nabla f is not defined
        raise UnclearError("the variable of a gradient is not stated")
    variable = frame.choices.choose(("variable", operand), _ranked(candidates, frame))
    for _ in range(order):
        value = by_one(value, variable, frame, is_fixed=True)
    return _as_nabla(value, order, frame)


def _ranked(candidates: list[Node], frame: Frame) -> list[tuple[Node, int]]:
    def rank(node: Node) -> int:
        text = node.text if isinstance(node, Name) else ""
        return _USUAL_VARIABLES.index(text) if text in _USUAL_VARIABLES else len(_USUAL_VARIABLES)

    ordered = sorted(dict.fromkeys(candidates), key=rank)
    return [(node, int(rank(node) > rank(ordered[0]))) for node in ordered]


def primed(call: Call, frame: Frame) -> Tensor:
    """`f'(z)`, the derivative of f at z."""
    if len(call.arguments) != 1:
        raise UnclearError("a prime on a function of several arguments is not understood")
    plain = replace(call, function=replace(call.function, primes=0))
    return _at_argument(plain, call.function.primes, frame, is_entrywise=True)


def _at_argument(call: Call, order: int, frame: Frame, is_entrywise: bool) -> Tensor:
    """The argument gets a name, and the derivative is the partial one by that name."""
    sizes, argument = frame.sizes, frame.value(call.arguments[0])
    point = argument if _is_variable(call, frame) else _point(argument, frame)
    given = Argument(frame.alphabet.use(_POINT), point)
    inner = replace(frame, order=frame.order + order)
    if point is not argument:
        inner = replace(inner, arguments={**frame.arguments, _POINT.text: given})
        call = replace(call, arguments=(_POINT,))
    value = inner.value(call)
    if any(index not in point.axes for index in value.indices):
        raise UnclearError("a prime on one of many functions is not understood")
    for _ in range(order):
        if value.form == point.form and (is_entrywise or not value.form):
            value = gradient(tensors.contracted(sizes, [value], value.axes), point, frame, False)
        elif point.indices:
            raise UnclearError("a gradient at one of many points is not understood")
        else:
            value = _laid_out(value, Whole(point), frame, True, False)
    return value


def _is_variable(call: Call, frame: Frame) -> bool:
    argument = call.arguments[0]
    return isinstance(argument, Name) and not (argument.lower or argument.upper or frame.arguments)
