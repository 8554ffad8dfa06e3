"""From a syntax tree to its value."""

from __future__ import annotations

from dataclasses import dataclass, replace

from gradproof import _limits
from gradproof._expression.operations import arrays, functions
from gradproof._indexed.labelled import Label
from gradproof._notes.reading import (
    arithmetic,
    branches,
    derivatives,
    laws,
    listings,
    norms,
    optima,
    series,
    tensors,
)
from gradproof._notes.reading.context import Caveat, Frame
from gradproof._notes.reading.differentials import Differential, differential
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.functions import speaks_of_softmax, standard_value
from gradproof._notes.reading.indexing import indexed, opened, slots_of
from gradproof._notes.reading.sheets import sheet_value
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Tensor
from gradproof._notes.reading.unfolding import name_value, resolve
from gradproof._notes.reading.unknowns import is_random, opaque
from gradproof._notes.scope import terms
from gradproof._notes.scope.hinted import SheetText
from gradproof._notes.scope.history import Standing
from gradproof._notes.scope.names import letter_of
from gradproof._notes.scope.probability import Outer
from gradproof._notes.scope.shapes import MATRIX, VECTOR
from gradproof._notes.scope.standard import is_definable, standard_word
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Call, Derivative, Entry, Name, Negative, Node

_UNREAD = {
    tree.Dots: "the pattern of an ellipsis is not understood",
    tree.Blank: "a side is missing",
}


def evaluate(node: Node, frame: Frame) -> Tensor:
    frame.choices.work += 1
    if frame.choices.work > _limits.STEP_PARTS:
        raise UnclearError("with its definitions written out it is too long")
    before = len(frame.choices.log)
    try:
        return _value(node, frame)
    except MisfitError as error:
        error.since = before if error.since is None and error.certain else error.since
        raise
    except UnclearError as error:
        if frame.choices.work > _limits.STEP_PARTS or not _is_whole(node):
            raise
        try:
            return indexed(opaque(node, error, frame), frame)
        except UnclearError:
            raise error from None


def _is_whole(node: Node) -> bool:
    """Whether it has one value, whatever that is. A part of `a + ... + z` has not."""
    if isinstance(
        node,
        _Term | optima.Change | SheetText | Name | tree.Unreadable | tree.Blank | tree.Relation,
    ):
        return False
    return not any(isinstance(part, tree.Dots | tree.Space) for part in terms.values(node))


def _value(node: Node, frame: Frame) -> Tensor:
    match node:
        case tree.Number(value, font) if font and value == 1:
            form = frame.choices.choose("ones", [(VECTOR, 0), (MATRIX, 1)])
            axes: dict[Label, Axis] = {label: frame.sizes.axis() for label in form}
            return tensors.array(frame.sizes, axes, lambda *lengths: arrays.ones(lengths))
        case tree.Number(value):
            return tensors.constant(value)
        case Name():
            return _name(node, frame)
        case Call():
            return _call(node, frame)
        case Entry():
            return _entry(node, frame)
        case Negative(operand):
            return arithmetic.negated(frame.value(operand))
        case tree.Add():
            return arithmetic.summed([_as_term(term) for term in node.terms], frame)
        case tree.Expectation():
            return laws.expectation(node, frame)
        case Outer(left, right):
            return arithmetic.chained(
                [frame.value(left), tensors.transposed(frame.value(right))], frame
            )
        case _Term(derivative):
            return derivatives.differentiated(derivative, frame, is_term=True)
        case tree.Product(factors):
            return derivatives.linked(_factors(node), frame) or arithmetic.multiplied(
                factors, frame
            )
        case tree.Binary():
            return derivatives.linked(_factors(node), frame) or arithmetic.operated(node, frame)
        case tree.Evaluated():
            return derivatives.at_point(node, frame)
        case tree.Power():
            return arithmetic.raised(node, frame)
        case tree.Transpose(base) | tree.Prime(base):
            return _transposed(base, frame, isinstance(node, tree.Prime))
        case tree.Factorial(base):
            return tensors.entrywise(arithmetic.factorial, frame.value(base))
        case tree.Bars():
            return norms.barred(node, frame)
        case tree.Big():
            return series.accumulated(node, frame)
        case Differential():
            return differential(node, frame)
        case optima.Change():
            return optima.change(node, frame)
        case Derivative():
            return derivatives.differentiated(node, frame)
        case tree.Indicator():
            return _indicator(node, frame)
        case tree.Cases():
            return branches.branched(node, frame)
        case tree.Listing("<>", (left, right)):
            return arithmetic.dot(frame.value(left), frame.value(right), frame)
        case tree.Listing() | tree.Matrix():
            return listings.written_out(node, frame)
        case SheetText(text):
            return sheet_value(text, frame)
        case tree.Unreadable(reason):
            raise UnclearError(reason)
    raise UnclearError(_UNREAD.get(type(node), "a set or a relation is not a value"))


@dataclass(frozen=True, eq=False)
class _Term(Node):
    """A derivative that is a whole term of a sum."""

    derivative: Derivative


def _factors(node: Node) -> list[Node]:
    match node:
        case tree.Product() | tree.Binary("cdot" | "times" | "*"):
            return [each for part in tree.children(node) for each in _factors(part)]
    return [node]


def _as_term(node: Node) -> Node:
    if isinstance(node, Negative):
        return Negative(_as_term(node.operand))
    return _Term(node) if isinstance(node, Derivative) else node


def _indicator(node: tree.Indicator, frame: Frame) -> Tensor:
    """An event about something random is 0 or 1, and no more is known of it."""
    names = terms.names(node.condition)
    is_event = is_random(names, frame) or any(map(frame.variable, names))
    if is_event and any(map(frame.alphabet.index, terms.values(node.condition))):
        raise UnclearError("the event of a random label is not understood")
    return branches.condition(node.condition, frame)


def _name(name: Name, frame: Frame) -> Tensor:
    scope, use = frame.scope, frame.alphabet.use(name)
    if name.text == "infty":
        raise UnclearError("infinity is not a number")
    is_known = scope.definitions(use.family) or scope.declarations(use.family)
    if name.primes and not (is_known or frame.variable(name) or letter_of(name) in frame.indices):
        plain = replace(name, primes=0)
        definitions = scope.definitions(frame.alphabet.use(plain).family)
        if definitions and len(parameters := definitions[0].parameters or ()) == 1:
            return derivatives.primed(Call(name, parameters, certain=True), frame)
        is_habit = scope.survey.has_primes
        is_usual = is_habit or use.capital
        if name.primes == 1 and frame.choices.either(("prime", is_usual), is_habit) != is_usual:
            return _transposed(plain, frame, is_prime=True)
    return name_value(name, frame)


def _transposed(base: Node, frame: Frame, is_prime: bool) -> Tensor:
    value = frame.value(base)
    if value.form:
        return tensors.transposed(value)
    if is_prime:
        return _derivative_in_one_variable(base, frame)
    if isinstance(base, Name) and frame.alphabet.use(base).slots:  # one of many, and no entry
        frame.choices.charge(("unusual", "transposed scalar"), 3)
    elif not isinstance(base, tree.Product) and not norms.has_inner_product(base):
        frame.context.unusual("transposed scalar", 3)
    return value


def _derivative_in_one_variable(base: Node, frame: Frame) -> Tensor:
    """`(x^2)'`."""
    names = [part for part in tree.walk(base) if isinstance(part, Name)]
    variables = [each for each in dict.fromkeys(names) if each in map(Name, "xzt")]
    if len(variables) != 1 or isinstance(base, Name):
        raise UnclearError("the variable of a prime is not stated")
    return derivatives.differentiated(Derivative(base, (variables[0],)), frame)


def _call(call: Call, frame: Frame) -> Tensor:
    if call.script is not None:
        raise UnclearError("the inverse of a function is not understood")
    use, arguments = frame.alphabet.called(call)
    defined = [
        each
        for each in frame.scope.functions(use)
        if each is not frame.outline.hidden and each.standing is not Standing.CASE
    ]
    if call.function.primes and not defined:
        return derivatives.primed(call, frame)
    if (
        defined
        and call.function == Name("sigma")
        and len(arguments) == 1
        and speaks_of_softmax(frame.scope)
    ):
        value = frame.value(arguments[0])
        if value.form and not frame.choices.either("sigma is as defined"):
            frame.assumed.premises.append(Caveat("sigma of a vector is the softmax"))
            return standard_value(Name("softmax"), [value], frame)
    is_own = (defined and is_definable(call.function)) or frame.scope.renamed(use.family)
    if is_own or standard_word(call.function) is None:
        return indexed(resolve(use, frame, call), frame)
    if standard_word(call.function) in ("log", "ln") and len(arguments) == 1:
        inside = arguments[0]
        if (
            isinstance(inside, Call)
            and inside.function == Name("Gamma")
            and len(inside.arguments) == 1
        ):
            return tensors.entrywise(functions.gammaln, frame.value(inside.arguments[0]))
    if standard_word(call.function) == "softmax" and use.slots:  # softmax_k(z)
        whole = replace(call, function=Name(call.function.text))
        return indexed(opened(frame.value(whole), use.slots), frame)
    if standard_word(call.function) == "diag" and len(arguments) > 1:
        arguments = (tree.Listing("()", arguments, (";",)),)
        return standard_value(call.function, [frame.value(arguments[0])], frame)
    return standard_value(call.function, [frame.value(each) for each in call.arguments], frame)


def _entry(node: Entry, frame: Frame) -> Tensor:
    match node:
        case Entry(tree.Listing("<>") as product):
            return frame.value(product)  # the subscript names the space
        case Entry(tree.Number(0), (_,)):
            return tensors.constant(0)
        case Entry(tree.Number(1) as one, (_,)):
            return frame.value(replace(one, font="bold"))
    if node.lower == (Name("+"),):
        return tensors.entrywise(lambda x: functions.maximum(x, 0), frame.value(node.base))
    if isinstance(node.base, Call) and not node.base.function.lower:
        # softmax(z)_k may be defined entry by entry
        function = replace(node.base.function, lower=node.lower)
        definitions = frame.scope.functions(frame.alphabet.use(function))
        if definitions and definitions[0].use.slots and not node.upper:
            return frame.value(replace(node.base, function=function))
    if not isinstance(node.base, Call) and (array := listings.entries(node, frame)):
        return array
    if frame.choices.either(("no entry", node), 1):
        raise UnclearError("a subscript on an expression is not understood")
    use = slots_of(Name("entry", lower=node.lower, upper=node.upper), frame)
    return indexed(opened(frame.value(node.base), use.slots), frame)
