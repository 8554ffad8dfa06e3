"""Conditions under which a step is claimed: beside it, or in the sentence that holds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gradproof._notes.reading import branches
from gradproof._notes.reading.context import Argument, Caveat, Frame
from gradproof._notes.reading.failures import UnclearError
from gradproof._notes.reading.indexing import delta, is_first
from gradproof._notes.reading.tensors import Index, Tensor
from gradproof._notes.scope import prose
from gradproof._notes.scope.calls import settled
from gradproof._notes.scope.history import Scope
from gradproof._notes.scope.questions import Question
from gradproof._notes.syntax import tree
from gradproof._notes.syntax.tree import Name, Node, Relation, literal

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


def assumed(question: Question, frame: Frame) -> tuple[Frame, list[Tensor]]:
    """The frame with `y = 1` put in, and the tests that say where the step is claimed."""
    conditions = [each for each in question.conditions if not _is_range(each, frame.scope)]
    spoken = frame.scope.remembered("spoken", lambda: _in_the_sentence(question, frame.scope))
    if spoken and not frame.choices.either("without its condition"):
        conditions.append(spoken)
    tests: list[Tensor] = []
    for condition in (settled(each, frame.scope) for each in conditions):
        match condition:
            case Relation((Name() as name, value), ("=",)) if literal(
                value
            ) is not None and not frame.alphabet.index(name):
                use = frame.alphabet.use(name)
                frame = replace(
                    frame,
                    arguments={**frame.arguments, use.family: Argument(use, frame.value(value))},
                )
            case Relation((left, _), ("=",)) if not frame.alphabet.index(left):
                frame.assumed.doubts.append(Caveat("It is claimed under an equation."))
                continue
            case _:
                try:
                    tests.append(branches.condition(condition, frame))
                except UnclearError:
                    frame.assumed.unsure.append(Caveat("Its condition is not understood."))
                    continue
        frame.assumed.conditions.append("the condition that it is stated under")
    return frame, tests


def _is_range(condition: Node, scope: Scope) -> bool:
    """Whether it only says what an index or a name runs through."""
    if not isinstance(condition, Relation):
        return not isinstance(condition, tree.Logic | tree.Unreadable)
    indices = [scope.survey.alphabet.index(part) for part in tree.walk(condition)]
    is_bounded = len(condition.operands) > 2 and any(indices)
    is_total = isinstance(condition.operands[0], tree.Big)
    return (
        is_bounded
        or is_total
        or "in" in condition.relations
        or isinstance(condition.operands[-1], tree.Listing)
    )


def _in_the_sentence(question: Question, scope: Scope) -> Relation | None:
    """The comparison after the nearest "if" or "when", or one between indices."""
    survey, position = scope.survey, question.position
    following = [position + 1] if scope.horizon > position else []
    for each in [*survey.companions(position), *following]:
        passage = survey.passages[each]
        if not passage.statement or len(passage.trees) != 2 or passage.is_display:
            continue
        found = Relation(tuple(passage.trees), (passage.statement.links[0].relation,))
        if found.relations[0] not in _COMPARISONS or _is_range(found, scope):
            continue
        if each > position and (
            len(passage.lead) > 1
            or len(passage.before) > 16
            or survey.passages[position].is_display
        ):
            continue
        is_of_indices = survey.alphabet.index(passage.trees[0]) is not None
        is_definition = found.relations == ("=",) and literal(passage.trees[1]) is None
        if is_of_indices or (prose.CONDITION.search(passage.lead[-1]) and not is_definition):
            return found
    return None


def index_cases(question: Question, free: Sequence[Index], frame: Frame) -> list[Tensor]:
    """A step about entries i and j may be meant only for i = j, or only for i != j, or j > 0."""
    indices = list(dict.fromkeys(free))
    survey = frame.scope.survey
    tests: list[Tensor] = []
    if frame.assumed.conditions:
        return tests
    if len(indices) == 2:
        is_split = frame.scope.remembered(
            "split", lambda: survey.may_split_indices(question.position)
        )
        # Two letters suggest two different entries, even if nothing says so.
        is_apart = is_split or (len(free) == 4 and not any(map(_tells_cases, question.nodes)))
        cases = [("", 0), *[("=", 1)] * is_split, *[("!=", 1)] * is_apart]
        case = frame.choices.choose("diagonal", cases)
        if case:
            first, second = indices
            same = delta(first, second, frame)
            tests.append(same if case == "=" else branches.opposite(same))
            frame.assumed.liberties.append(
                Caveat(f"it is meant for {first.letter} {case} {second.letter} only")
            )
    stems = {stem for index, _, stem in frame.symbols.accesses if index in indices}
    if len(indices) != 1 or not stems & survey.from_zero:
        return tests
    letter = indices[0].letter
    if any(_starts_at_one(each, letter) for each in question.conditions):
        frame.assumed.conditions.append(f"{letter} > 0")
    elif frame.choices.either("after entry 0", 1):
        frame.assumed.liberties.append(Caveat(f"it is meant for {letter} > 0 only"))
    else:
        return tests
    return [*tests, branches.opposite(is_first(indices[0], frame))]


def _tells_cases(node: Node) -> bool:
    is_delta = isinstance(node, Name) and node.text == "delta" and len(node.lower) == 2
    return is_delta or isinstance(node, tree.Indicator | tree.Cases)


def _starts_at_one(condition: Node, letter: str) -> bool:
    match condition:
        case Relation((index, tree.Listing(_, (first, *_))), ("=" | "in",)) | Relation(
            (first, index, _), ("<=", "<=")
        ):
            return index == Name(letter) and literal(first) == 1
    return False
