"""The notation of probability: who is conditioned on what, and what its abbreviations stand for."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard

from gradproof._notes.scope import terms
from gradproof._notes.syntax import offsets, tree
from gradproof._notes.syntax.tree import Add, Call, Expectation, Name, Negative, Node, Relation

MOMENTS = ("Var", "Cov")
_DENSITIES = ("P", "p", "Pr", "q")
_WITH_A_BAR = ("Q", "pi", "mu", "rho", "beta", "g", "f", "r", "T")  # densities in `pi(a | s)`
_PARAMETERS = ("theta", "Theta", "phi", "Phi", "psi", "mu", "Sigma", "sigma", "pi", "eta", "lambda")


@dataclass(frozen=True, eq=False)
class Outer(Node):
    """`a b^T` for vectors, and `a b` for scalars."""

    left: Node
    right: Node


class Density(NamedTuple):
    """`law(subjects | given; parameters)`. An argument is a name, or an event such as `z = k`."""

    law: Name
    subjects: tuple[Node, ...]
    given: tuple[Node, ...]
    parameters: tuple[Node, ...]


def is_normal(call: Call) -> bool:
    is_named = replace(call.function, font="") in (Name("N"), Name("Normal"))
    return is_named and len(call.arguments) in (2, 3)


def is_density(call: Call) -> bool:
    text = call.function.text
    has_bar = "|" in call.separators
    if (
        text == "q"
        and not has_bar
        and [getattr(x, "text", "").lower() for x in call.arguments] == ["s", "a"]
    ):
        return False  # the value of an action
    is_posterior = text == "Q" and all(
        getattr(x, "text", "") in ("z", "x", "y", "Z") for x in call.arguments
    )
    return (
        is_posterior or text in _DENSITIES or (has_bar and text in _WITH_A_BAR) or is_normal(call)
    )


def density(call: Call) -> Density:
    return call.cached(_density)


def _density(call: Call) -> Density:
    ends = [at for at, each in enumerate(call.separators, 1) if each in ("|", "||", ";")]
    first = 1 if is_normal(call) else next(iter(ends), len(call.arguments))
    last = next((at for at in ends if call.separators[at - 1] == ";"), len(call.arguments))
    last = 1 if is_normal(call) else last
    between = call.arguments[first:last]
    greek = tuple(each for each in between if is_parameter(each))
    given = tuple(each for each in between if each not in greek)
    return Density(call.function, call.arguments[:first], given, greek + call.arguments[last:])


def is_parameter(node: Node) -> bool:
    base = node.base if isinstance(node, tree.Power) else node
    return isinstance(base, Name) and base.text in _PARAMETERS


def variable(argument: Node) -> Node:
    """What an argument is about: `z` for `z = k`, and `x` for `X = x`."""
    match argument:
        case Relation((Name() as name, Name() as value), ("=",)):
            return value if value.text == name.text.lower() != name.text else name
    return argument


def law_of(node: Expectation) -> tuple[tuple[Node, ...], Node | None]:
    """The variables that its subscript names, and the law that it names."""
    drawn: list[Node] = []
    for item in node.under:
        match item:
            case Relation((subject, law, *rest), ("sim", *_)):
                listed = subject.items if isinstance(subject, tree.Listing) else (subject,)
                return (*drawn, *listed), Relation((law, *rest), ("|",)) if rest else law
            case Call() if len(node.under) == 1:
                return tuple(map(variable, density(item).subjects)), item
            case Relation((subject, _), ("|",)):
                return (*drawn, subject), None
            case Name(text) if text in (*_DENSITIES, "Q", *_PARAMETERS, "D"):
                return tuple(drawn), item
            case Name("hat"):  # an average over the samples
                return (), item
            case _:
                drawn.append(item)
    return tuple(drawn), None


def _is_policy(node: Node) -> bool:
    """As `pi(a | s)` and `p(tau)` are. Nobody differentiates those by their argument."""
    if not (isinstance(node, Call) and (is_density(node) or node.function.text == "pi")):
        return False
    return {x.text for x in terms.names(*node.arguments)[:1]} <= {"tau", "a", "s", "A", "S"}


def _is_bare(node: Node) -> TypeGuard[tree.Derivative]:
    return isinstance(node, tree.Derivative) and not node.variables and node.order == 1


def policy_parameter(nodes: Iterable[Node]) -> Node | None:
    """The theta that a bare nabla means, in a document with `nabla pi_theta(a | s)`."""
    calls = (x for each in nodes if _is_bare(each) for x in terms.values(each) if _is_policy(x))
    shown = (
        x
        for call in calls
        if isinstance(call, Call)
        for x in (*call.function.lower, *density(call).parameters)
    )
    found = {terms.plain(x): x for x in shown if is_parameter(x)}
    return next(iter(found.values())) if len(found) == 1 else None


def by_parameter(node: Node, parameter: Node) -> Node:
    """With the variable of each bare nabla filled in, if it acts on a policy or on `R_theta`."""

    def filled(part: Node) -> Node:
        if not _is_bare(part):
            return part
        inside = terms.values(part)
        is_shown = any(isinstance(x, Name) and parameter in x.lower for x in inside)
        is_meant = is_shown or any(map(_is_policy, inside))
        return replace(part, variables=(parameter,)) if is_meant else part

    return terms.rewritten(node, filled)


def at_subject(left: Node, right: Node) -> Node:
    """After `p(x | z) =`, the law `N(m, S)` is its density at x."""
    if isinstance(left, Call) and isinstance(right, Call) and is_density(left) and is_normal(right):
        subjects = density(left).subjects
        if len(right.arguments) == 2 and len(subjects) == 1:
            return replace(right, arguments=(*subjects, *right.arguments), separators=(";", ","))
    return right


def of_a_law(subject: Node, law: Node) -> list[tuple[Node, Node]]:
    """The mean, the variance and the density that `x ~ N(m, S)` gives."""
    if not (isinstance(law, Call) and is_normal(law) and len(law.arguments) == 2):
        return []
    if isinstance(subject, Relation) and subject.relations == ("|",):
        call = Call(Name("p"), subject.operands, ("|",), certain=True)
        return [(call, at_subject(call, law))]
    call = Call(Name("p"), (subject,), certain=True)
    variance = _written_out(Call(Name("Var"), (subject,), certain=True))
    moments = zip((Expectation(subject), variance), law.arguments, strict=True)
    return [*moments, (call, at_subject(call, law))] if isinstance(subject, Name) else []


def written_out(node: Node) -> Node:
    """With each variance, covariance and divergence as an expectation."""
    return terms.rewritten(node, _written_out)


def _written_out(node: Node) -> Node:
    if isinstance(node, tree.Big) and tree.Dots() in node.variables:
        return replace(node, variables=_ranged(node.variables, ())[0])
    if not isinstance(node, Call):
        return node
    if tree.Dots() in node.arguments and is_density(node):
        arguments, separators = _ranged(node.arguments, node.separators)
        return replace(node, arguments=arguments, separators=separators)
    if is_divergence(node):
        q, p = node.arguments
        if not (isinstance(q, Call) and isinstance(p, Call)):
            return node
        if list(map(terms.plain, density(q).subjects)) != list(
            map(terms.plain, density(p).subjects)
        ):
            return node
        return Expectation(Add((_log(q), Negative(_log(p)))), (q,))
    if node.function.text not in MOMENTS or node.function.accents:
        return node
    count = node.separators.index("|") + 1 if "|" in node.separators else len(node.arguments)
    if count > 1 + (node.function.text == "Cov"):
        return node

    def mean(body: Node) -> Node:
        return Expectation(body, node.function.lower, node.arguments[count:])

    centred = [Add((each, Negative(mean(each)))) for each in node.arguments[:count]]
    return mean(Outer(centred[0], centred[-1]))


def _ranged(
    items: tuple[Node, ...], separators: tuple[str, ...]
) -> tuple[tuple[Node, ...], tuple[str, ...]]:
    """`x_1, x_2, ..., x_n` as `x_{1:n}`."""
    at = items.index(tree.Dots())
    last, begin = items[min(at + 1, len(items) - 1)], at

    def is_alike(node: Node) -> bool:
        return isinstance(node, Name) and isinstance(last, Name) and node.text == last.text

    while begin and is_alike(items[begin - 1]) and separators[begin - 1 : begin] in ((), (",",)):
        begin -= 1
    first = items[begin]
    if not (isinstance(first, Name) and isinstance(last, Name)):
        return items, separators
    ends = [(*each.upper, *each.lower) for each in (first, last)]
    if {*map(len, ends)} != {1}:
        return items, separators
    whole = replace(first, lower=(Relation((ends[0][0], ends[1][0]), (":",)),), upper=())
    found = (*items[:begin], whole, *items[at + 2 :]), (*separators[:begin], *separators[at + 1 :])
    return _ranged(*found) if tree.Dots() in found[0] else found


def parts(argument: Node, known: Collection[Node]) -> list[Node]:
    """`x_{0:T}` as `x_0` and `x_{1:T}`, if that is among the `known` variables."""
    match plain := terms.plain(argument):
        case Name(lower=(Relation((start, stop), (":",)),)):
            ways = (
                (start, (offsets.shifted(start, 1), stop)),
                (stop, (start, offsets.shifted(stop, -1))),
            )
            for end, others in ways:
                if (rest := replace(plain, lower=(Relation(others, (":",)),))) in known:
                    return [replace(plain, lower=(end,)), rest]
    return [argument]


def is_divergence(call: Call) -> bool:
    is_named = call.function == Name("KL") or (call.function.text, call.separators) == (
        "D",
        ("||",),
    )
    return is_named and len(call.arguments) == 2 and not call.function.lower


def _log(node: Node) -> Node:
    return Call(Name("log"), (node,), certain=True)
