"""Why a sign that makes a step false may be meant."""

from __future__ import annotations

from functools import partial

from gradproof._expression.claims import Comparison
from gradproof._expression.nodes import has_grad, without_names
from gradproof._notes.policy.doubts import EQUATION
from gradproof._notes.policy.excuses import may_be_scaled
from gradproof._notes.reading.choices import Choices
from gradproof._notes.reading.claims import Read, read_step
from gradproof._notes.reading.context import Caveat
from gradproof._notes.reading.outline import Outline
from gradproof._notes.scope import probability, prose, terms
from gradproof._notes.scope.questions import Stance
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Big, Call, Name, Node
from gradproof._refute.search import fails_at_once

_NOISES = ("epsilon", "sigma", "xi", "eta", "nu")


def _is_anew(read: Read) -> bool:
    return read.question.stance is Stance.RESTATED and not read.route.solves


def _is_far(read: Read) -> bool:
    return bool(read.context.assumed.sections) or not all(map(read.scope.is_near, read.route.facts))


def variant(read: Read, mended: Read) -> Caveat | None:
    """A formula that is an earlier one but for a sign may be the other case, root or convention."""
    question, survey = read.question, read.scope.survey
    left, right, *_ = map(terms.plain, mended.context.outline.trees)
    stated = [{terms.plain(x.left), terms.plain(x.right)} for x in read.route.assumptions]
    is_same = not has_grad(*mended.sides) and len({*map(without_names, mended.sides)}) == 1
    is_copy = left == right or {left, right} in stated or (is_same and question.is_first)
    is_recalled = prose.RECALLING.search(survey.passages[question.position].lead[-1])
    is_carried = not question.is_first and not read.context.assumed.is_opaque
    return EQUATION if is_copy and not (is_recalled or is_carried) else None


def other_case(read: Read, mended: Read) -> Caveat | None:
    """A new line is held to an earlier one only if the words between them just carry on."""
    question, survey = read.question, read.scope.survey
    if not question.is_first or not (read.route.facts or _is_anew(read)):
        return None
    is_defined = all(each.defines for each in read.route.facts) and not _is_anew(read)
    if is_defined and (question.has_derivative or not survey.is_contrasted(question.position)):
        return None
    is_next = survey.carries_on(question.position) and not (question.conditions or _is_far(read))
    return None if is_next else EQUATION


def overall_sign(read: Read, mended: Read) -> Caveat | None:
    """That of a whole side is dropped before = 0, and tells a likelihood from a loss."""
    route, scope = read.route, read.scope
    pairs = zip(read.sides, mended.sides, strict=True)
    if route.assumptions or all(a is b or fails_at_once(Comparison(a, "==", -b)) for a, b in pairs):
        return None
    is_loose = prose.INEXACT.search(scope.survey.sentence(scope.position))
    is_given = any(not each.defines for each in route.facts)
    is_open = _is_anew(read) or _is_far(read) or is_loose or may_be_scaled(read) or is_given
    return EQUATION if is_open else None


def implicit_function(read: Read, mended: Read) -> Caveat | None:
    """Unknown functions that depend on each other may do so through an equation."""
    variables = read.context.outline.variables
    moving = [each for each in read.arrays if each.is_moving]
    is_implicit = any(x.use.family in variables and not x.depends for x in moving)
    is_bare = all(isinstance(x, tree.Derivative) for x in _factors(*read.context.outline.trees[:2]))
    return EQUATION if is_implicit and is_bare else None


def _factors(*nodes: Node) -> list[Node]:
    found: list[Node] = []
    for node in nodes:
        is_part = isinstance(node, tree.Add | tree.Negative | tree.Product | tree.Binary)
        found += (
            _factors(*terms.operands(node)) if is_part else [node] * (tree.literal(node) is None)
        )
    return found


def symmetry(read: Read, mended: Read) -> Caveat | None:
    """The sides may differ by `v -> -v`, for a variable that runs over both signs alike."""
    question, scope = read.question, read.scope
    changed = question.right if mended.question.left is question.left else question.left
    for variable in _symmetric(Outline((changed.tree,), scope)):
        if _unknowns_of(variable, read) != _unknowns_of(variable, mended):
            return EQUATION
        other = question.with_side(changed, changed.changed(partial(_negated, variable=variable)))
        claim = read_step(other, scope, Choices(read.context.choices.taken), read.route).claim
        if claim and not fails_at_once(claim):
            return EQUATION
    return None


def _unknowns_of(variable: Node, read: Read) -> list[Node]:
    """The calls with it inside, of functions whose symmetries we do not know."""
    calls = (x for x in read.question.nodes if isinstance(x, Call))
    unknown = (x for x in calls if not standard_word(x.function))
    return [x for x in unknown if variable in map(terms.plain, tree.walk(x))]


def _symmetric(outline: Outline) -> list[Node]:
    """The variables of optima, and those of sums and expectations that no density weights."""
    found: list[Node] = []
    for node in terms.values(outline.trees[0]):
        if isinstance(node, Big) and not node.operator.startswith("arg"):
            is_optimum = node.operator in ("min", "max")
            found += (
                terms.names(*node.variables, *node.conditions)
                if is_optimum
                else outline.bound_by(node)
            )
        elif isinstance(node, tree.Expectation):
            found += [x for x in terms.names(node) if x.text in _NOISES] + outline.drawn(node)
    weighted = {
        terms.plain(each)
        for call in outline.densities
        if not probability.is_normal(call)
        for each in probability.density(call).subjects
    }
    return [
        x
        for x in dict.fromkeys(map(terms.plain, found))
        if x not in weighted or getattr(x, "text", "") in _NOISES
    ]


def _negated(node: Node, variable: Node) -> Node:
    if isinstance(node, Name) and isinstance(variable, Name) and node.text == variable.text:
        return tree.Negative(node)
    return terms.map_operands(node, lambda part: _negated(part, variable))


def centred_data(read: Read, mended: Read) -> Caveat | None:
    """The term with that sign may be a sum that vanishes."""
    is_summed = any(isinstance(each, Big | tree.Expectation) for each in read.question.nodes)
    is_said = prose.CENTRED.search(read.scope.survey.sentence(read.question.position))
    return EQUATION if is_summed and is_said else None
