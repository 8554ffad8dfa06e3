"""Densities and expectations.

An integral is a sum over the values of its variable, however many there are, so it is linear and
nothing more. A density is positive, and sums to 1. Densities with one letter are first taken as
unrelated, and then as the marginals and conditionals of one joint density.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from operator import mul, sub, truediv
from typing import NamedTuple

from gradproof._expression.nodes import PI, size
from gradproof._expression.operations import arrays, functions, moments
from gradproof._indexed.labelled import Label, Labelled
from gradproof._notes.reading import arithmetic, tensors
from gradproof._notes.reading.context import Caveat, Frame, Whole
from gradproof._notes.reading.failures import MisfitError, UnclearError
from gradproof._notes.reading.functions import of_matrix
from gradproof._notes.reading.indexing import indexed
from gradproof._notes.reading.outline import OUTCOME, letter
from gradproof._notes.reading.sizes import Axis
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.reading.unknowns import Term, term, unknown_value
from gradproof._notes.scope import probability, prose, terms
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.names import letter_of
from gradproof._notes.scope.probability import Density
from gradproof._notes.scope.shapes import MATRIX, ROW, SCALAR
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Call, Expectation, Name, Node, Relation


class _Variable(NamedTuple):
    node: Node
    letter: str | None  # of the index that runs through its values, if any does


def expectation(node: Expectation, frame: Frame) -> Tensor:
    outline = frame.outline
    if outline.has_one_law:
        return tensors.entrywise(moments.expectation, frame.value(node.body))
    drawn = outline.drawn(node)
    indices = [Index(letter(each), frame.sizes.axis()) for each in drawn]
    inner = frame.binding(*indices)
    call = _law(node, drawn, inner)
    weights = indexed(density(call, inner), inner)
    over: dict[Label, Axis] = {index: index.axis for index in indices}
    factors = [*measure(drawn, inner), weights, inner.value(node.body)]
    return tensors.contracted(frame.sizes, factors, over)


def _law(node: Expectation, drawn: Sequence[Name], frame: Frame) -> Call:
    """The density that an expectation is under."""
    _, law = probability.law_of(node)
    given = node.given
    for each in node.under:
        given += each.operands[1:] if isinstance(each, Relation) and "|" in each.relations else ()
    subjects = tuple(drawn)
    if isinstance(law, Call) and not given:
        own = probability.density(law).subjects
        if tuple(terms.plain(probability.variable(each)) for each in own) == subjects:
            return law
        if probability.is_normal(law) and len(law.arguments) == 2:
            return replace(law, arguments=(*drawn, *law.arguments), separators=(";", ","))
    if isinstance(law, Name) and not given:
        if call := frame.outline.density_of(law, subjects):
            return call
        others = {
            terms.plain(each): each
            for each in frame.outline.densities
            if tuple(map(terms.plain, probability.density(each).subjects)) == subjects
        }
        if len(others) == 1 and frame.choices.either(("law", law)):
            frame.assumed.premises.append(Caveat(f"{letter(drawn[0])} has its density in the step"))
            return others.popitem()[1]
    if OUTCOME in drawn or not isinstance(law, Name):
        frame.assumed.doubts.append(Caveat("The law of an expectation is not known."))
    function = law if isinstance(law, Name) else Name("p", lower=(law,) if law else ())
    if OUTCOME in drawn:
        function = replace(function, upper=(*function.upper, *node.under))
    separators = (",",) * (len(drawn) - 1) + ("|", *[","] * len(given))[: len(given)]
    return Call(function, (*drawn, *given), separators, certain=True)


def measure(variables: Sequence[Name], frame: Frame) -> list[Tensor]:
    """The weight of each value. Some inequalities hold for sums, and not for integrals."""
    outline = frame.outline
    if not outline.is_inequality:
        return []
    sums = [x for x in outline.nodes if isinstance(x, tree.Big) and x.operator == "sum"]
    counted = {each.text for node in sums for each in outline.bound_by(node)}
    keys = [Name("width", lower=(Name(x.text),)) for x in variables]
    return [
        _positive(Term(key, (letter(each),), ()), key, frame)
        for key, each in zip(keys, variables, strict=True)
        if each.text not in counted
    ]


def density(call: Call, frame: Frame) -> Whole:
    if probability.is_normal(call) and len(call.arguments) == 3:
        is_alone = len({terms.plain(x) for x in frame.outline.densities}) == 1
        if frame.choices.either("normal density") != is_alone:
            return Whole(_normal(*call.arguments, frame))
        frame.assumed.doubts.append(Caveat("The normal density is not written out."))
    own = probability.density(call)
    frame.assumed.premises.append(Caveat(f"{own.law.text} is a positive density"))
    alike = [x for x in frame.outline.densities if _is_related(x, call)]
    if len({terms.plain(each) for each in (*alike, call)}) > 1 and not probability.is_normal(call):
        frame.assumed.doubts.append(Caveat("It may rely on more than the rules of probability."))
        if frame.choices.either(("joint", own.law.text.lower())):
            return Whole(_conditional(own, [own, *map(probability.density, alike)], frame))
    subjects, given = ([_variable(x, frame) for x in each] for each in (own.subjects, own.given))
    key = _call(own.law, subjects, given, own.parameters)
    if all(each.letter for each in subjects) and "tilde" not in own.law.accents:
        return Whole(_normalised(key, own.law, subjects, subjects, given, frame))
    return Whole(_positive(_term(key, [*subjects, *given], frame), own.law, frame))


def _is_related(first: Call, second: Call) -> bool:
    one, other = first.function, second.function
    is_normalised = "tilde" not in (*one.accents, *other.accents)
    return is_normalised and one.text[0].lower() == other.text[0].lower()


def _variable(argument: Node, frame: Frame) -> _Variable:
    name = terms.plain(probability.variable(argument))
    if isinstance(argument, Relation) and name == terms.plain(argument.operands[0]):
        value = argument.operands[1]
        is_index = frame.alphabet.index(value) or letter_of(value) in frame.indices
        return (
            _Variable(name, letter_of(value))
            if is_index
            else _Variable(terms.plain(argument), None)
        )
    if isinstance(name, Name) and frame.variable(name) == name:
        return _Variable(replace(name, primes=0), letter(name))
    return _Variable(name, frame.alphabet.index(name))


def _call(
    law: Name, subjects: Sequence[_Variable], given: Sequence[_Variable], parameters: Sequence[Node]
) -> Call:
    """The key of a density. A variable with an index of its own stands as a word."""
    listed = [_marked(each) for each in (*subjects, *given)]
    separators = [","] * (len(subjects) - 1) + ["|"] + [","] * (len(given) + len(parameters))
    count = len(listed) + len(parameters) - 1
    return Call(law, (*listed, *parameters), tuple(separators[:count]), certain=True)


def _marked(variable: _Variable) -> Node:
    if variable.letter and isinstance(variable.node, Name):
        return replace(variable.node, font=terms.MARKED)
    return variable.node


def _term(key: Call, variables: Sequence[_Variable], frame: Frame) -> Term:
    """With the indices of the variables last, whatever their letters."""
    found = term(key, frame)
    letters = (each.letter for each in variables if each.letter)
    return found._replace(letters=(*found.letters, *letters))


def _positive(found: Term, law: Name, frame: Frame, named: Sequence[str] = ()) -> Tensor:
    use = frame.alphabet.use(law)
    key = Call(Name("log"), (found.key,)) if isinstance(found.key, Call) else found.key
    whole = unknown_value(found._replace(key=key), use, frame, [(SCALAR, 0)], named)
    return tensors.entrywise(functions.exp, indexed(whole, frame))


def _normalised(
    key: Call,
    law: Name,
    summed: Sequence[_Variable],
    kept: Sequence[_Variable],
    given: Sequence[_Variable],
    frame: Frame,
    named: Sequence[str] = (),
) -> Tensor:
    """A density of the variables `summed`, and of it the marginal of those that are `kept`."""

    def total(over: Sequence[_Variable]) -> Tensor:
        indices = {
            each: Index(f"{each.letter}*{n}", frame.sizes.axis()) for n, each in enumerate(over)
        }
        frame.symbols.totals += [each.axis for each in indices.values()]
        inner = frame.binding(*indices.values())
        own = [x._replace(letter=indices[x].letter) if x in indices else x for x in summed]
        factors = [_positive(_term(key, [*own, *given], inner), law, inner, named)]
        for each, index in indices.items():
            if isinstance(each.node, Name) and frame.variable(each.node):
                at = replace(frame, indices={**frame.indices, letter(each.node): index})
                factors += measure([each.node], at)
        return tensors.contracted(frame.sizes, factors, {x: x.axis for x in indices.values()})

    return tensors.entrywise(truediv, total([x for x in summed if x not in kept]), total(summed))


def _conditional(own: Density, alike: Sequence[Density], frame: Frame) -> Tensor:
    """`p(a | b)` as `p(a, b) / p(b)`."""
    key = ("law", frame.outline, own)
    law, related = frame.scope.remembered(
        key, lambda: _related([*dict.fromkeys(alike)], frame.scope)
    )
    known = {terms.plain(x) for each in related for x in (*each.subjects, *each.given)}
    if len({(x.law, x.parameters) for x in related}) > 1:
        frame.assumed.premises.append(Caveat(f"each {own.law.text} belongs to one joint law"))
    groups = [
        [_variable(part, frame) for x in group for part in probability.parts(x, known)]
        for each in related
        for group in (each.subjects + each.given, each.given)
    ]
    if any(len({each.node for each in group}) < len(group) for group in groups):
        raise UnclearError("a density has one variable twice")
    mentioned = terms.names(*(x for each in related for x in (each.law, *each.parameters)))
    named = [
        x for x in frame.outline.variables if x in (frame.alphabet.use(y).family for y in mentioned)
    ]
    above, below = (_marginal(law, each, groups, named, frame) for each in groups[:2])
    return tensors.entrywise(truediv, above, below)


def _related(alike: Sequence[Density], scope: Scope) -> tuple[Name, list[Density]]:
    """The law of the first, and all that have it."""
    drawn = {terms.plain(probability.variable(x)) for each in alike for x in each.subjects}
    alike = [_with_priors(each, drawn) for each in alike]
    is_apart = bool(prose.DATA_LAW.search(scope.survey.words(scope.position)))
    laws = [_name(each, alike, is_apart) for each in alike]
    return laws[0], [each for each, law in zip(alike, laws, strict=True) if law == laws[0]]


def _with_priors(own: Density, drawn: set[Node]) -> Density:
    """A parameter that has a density is a variable."""
    priors = tuple(each for each in own.parameters if terms.plain(each) in drawn)
    others = tuple(each for each in own.parameters if each not in priors)
    return own._replace(given=own.given + priors, parameters=others)


def _name(own: Density, alike: Sequence[Density], is_apart: bool) -> Name:
    """Authors leave parameters out. They tell laws apart only where there are several values."""

    def parameters(each: Density) -> set[Node]:
        return {
            *map(terms.plain, (*each.parameters, *filter(probability.is_parameter, each.law.lower)))
        }

    def initial(node: Node) -> list[str]:
        return [each.text for each in terms.names(node)[:1]]

    sets = [parameters(each) for each in alike]
    every = {x for each in sets for x in each}
    rivals = ({a, b} for a in every for b in every if a != b and initial(a) == initial(b))
    are_several = (
        is_apart
        or any(not any(pair <= each for each in sets) for pair in rivals)
        or any(
            (a[1:3] == b[1:3] and (first, a.law.text) != (second, b.law.text))
            or (a.law.lower and b.law.lower and a.law.lower != b.law.lower and first and second)
            for a, first in zip(alike, sets, strict=True)
            for b, second in zip(alike, sets, strict=True)
        )
    )
    labels = [each for each in own.law.lower if not probability.is_parameter(each)]
    labels += sorted(parameters(own), key=repr) if are_several else []
    text = own.law.text if are_several else own.law.text[0].lower()
    return replace(own.law, text=text, font="", lower=tuple(labels))


def _order(variable: _Variable) -> str:
    return variable.node.cached(repr)


def _marginal(
    law: Name,
    group: Sequence[_Variable],
    groups: Sequence[Sequence[_Variable]],
    named: Sequence[str],
    frame: Frame,
) -> Tensor:
    """The density of the variables that have one value, times that of the others given those."""

    def fixed(variables: Sequence[_Variable]) -> list[_Variable]:
        return sorted((each for each in variables if not each.letter), key=_order)

    given, kept = fixed(group), [each for each in group if each.letter]
    value = tensors.constant(1)
    if given:
        value = _positive(_term(_call(law, given, (), ()), (), frame), law, frame, named)
    if not kept:
        return value
    others = {x.node: x for each in groups if fixed(each) == given for x in each if x.letter}
    summed = sorted((others | {each.node: each for each in kept}).values(), key=_order)
    key = _call(law, summed, given, ())
    return tensors.entrywise(mul, value, _normalised(key, law, summed, kept, given, frame, named))


def _normal(point: Node, mean: Node, spread: Node, frame: Frame) -> Tensor:
    x, centre = frame.value(point), frame.value(mean)
    if (x.form != centre.form and not centre.literal) or x.form not in (SCALAR, (ROW,)):
        raise MisfitError("a normal density has a mean like its argument", certain=False)
    error = tensors.entrywise(sub, x, centre)
    variance = frame.value(_without_identity(spread))
    if isinstance(spread, Name) and spread.text == "sigma":
        frame.assumed.doubts.append(Caveat("A normal density may be given its deviation."))
        if not frame.choices.either("variance"):
            variance = tensors.entrywise(lambda s: s**2, variance)
    frame.assumed.premises.append(Caveat("N is the normal density"))
    count = tensors.constant(1)
    if x.form:
        count = Tensor({}, lambda: Labelled(size(frame.sizes.extent(x.axes[ROW]))))
    if variance.form == MATRIX and x.form:
        inverse = of_matrix(arrays.inv, variance, frame, keeps_axes=True)
        square = arithmetic.chained([tensors.transposed(error), inverse, error], frame)
        volume = tensors.entrywise(functions.log, of_matrix(arrays.det, variance, frame))
    elif variance.form:
        raise MisfitError("a normal density has a variance or a covariance matrix", certain=False)
    else:
        square = tensors.entrywise(truediv, arithmetic.dot(error, error, frame), variance)
        volume = tensors.entrywise(lambda n, v: n * functions.log(v), count, variance)
    return tensors.entrywise(
        lambda n, v, s: functions.exp(-(n * functions.log(2 * PI) + v + s) / 2),
        count,
        volume,
        square,
    )


def _without_identity(spread: Node) -> Node:
    match spread:
        case Name("I"):
            return tree.Number(Fraction(1))
        case tree.Product((*rest, Name("I"))):
            return tree.Product(tuple(rest)) if rest[1:] else rest[0]
        case tree.Binary("cdot" | "*", scale, Name("I")):
            return scale
    return spread
