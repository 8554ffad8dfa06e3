"""Formulas that give a name its shape or its domain."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from gradproof._expression.domains import Domain
from gradproof._expression.sizes import Size, constant, plus
from gradproof._notes import hints
from gradproof._notes.scope.history import Declaration
from gradproof._notes.scope.names import Alphabet, Use, word
from gradproof._notes.scope.shapes import (
    MATRIX,
    ROW_VECTOR,
    SCALAR,
    VECTOR,
    read_size,
    written_vector,
)
from gradproof._notes.syntax import progression, tree
from gradproof._notes.syntax.tree import Dots, Listing, Matrix, Name, Node, Power, Space, literal

_SIGNS = {"": Domain.REAL, "+": Domain.NON_NEGATIVE, ">=0": Domain.NON_NEGATIVE}
_BOUNDS = {
    ">": Domain.POSITIVE,
    ">=": Domain.NON_NEGATIVE,
    "succ": Domain.POS_DEF,
    "succeq": Domain.SYMMETRIC,
}
_IN_WORDS = {
    r"one.?hot": Domain.ONE_HOT,
    r"sums? to|simplex": Domain.SIMPLEX,
    r"positive definite": Domain.POS_DEF,
    r"^\W*symmetric": Domain.SYMMETRIC,
}


def names_in(node: Node) -> list[Name]:
    """The names of `w` or of `w, x`, and none for anything else."""
    items = node.items if isinstance(node, Listing) and not node.brackets else (node,)
    names = [item for item in items if isinstance(item, Name)]
    return names if len(names) + items.count(Dots()) == len(items) else []


def is_a_block(name: Name) -> bool:
    """As `Sigma_{xy}` and `Sigma_{12}` are, which need not be symmetric."""
    scripts = "".join(word(each).replace("_", "") for each in name.lower)
    return (
        len(scripts) == 2
        and scripts[0] != scripts[1]
        and scripts.isalpha() != scripts.isdigit()
        and not isinstance(name.lower[0], tree.Add)
    )


def shaped(declaration: Declaration, lengths: tuple[Size | None, ...]) -> Declaration:
    """A matrix with one column is a column."""
    form = (SCALAR, VECTOR, MATRIX)[min(len(lengths), 2)]
    if len(lengths) == 2 and 1 in lengths:
        form = VECTOR if lengths[1] == 1 else ROW_VECTOR
        lengths = (lengths[form == ROW_VECTOR],)
    return replace(declaration, form=form, lengths=lengths)


def from_hint(position: int, use: Use, hint: hints.Declare) -> Declaration:
    return shaped(Declaration(position, use, domain=hint.domain, hinted=True), hint.sizes)


def member(position: int, use: Use, group: Node, remarks: str = "") -> Declaration:
    """What `x in group` says."""
    base = group
    sizes: tuple[Node, ...] = ()
    if isinstance(group, Power):
        base, sizes = group.base, tuple(_factors(group.exponent))
    elif isinstance(group, Space):
        sizes = group.sizes * (2 if group.letter == "S" and len(group.sizes) == 1 else 1)
    domain = _domain(base)
    for words, stated in _IN_WORDS.items():
        if re.search(words, remarks):
            domain = stated
            break
    found = Declaration(
        position, use, domain=domain, restricted=domain is None, integer=_is_of_integers(base)
    )
    if domain is Domain.UNIT and isinstance(base, Listing):
        found = replace(found, ends=_ends(*(each in "[]" for each in base.brackets or "()")))
    elif isinstance(base, Space) and (base.letter, base.sign) == ("S", "+"):
        found = replace(found, semidefinite=True)
    is_of_numbers = isinstance(base, Space) or (isinstance(base, Listing) and domain is not None)
    return shaped(found, tuple(map(read_size, sizes))) if is_of_numbers else found


def _ends(has_zero: bool, has_one: bool) -> tuple[int, ...]:
    return (0,) * has_zero + (1,) * has_one


def _factors(node: Node) -> Iterator[Node]:
    if isinstance(node, tree.Binary) and node.operator == "times":
        yield from _factors(node.left)
        yield from _factors(node.right)
    else:
        yield node


def _is_of_integers(group: Node) -> bool:
    match group:
        case Listing("{}", (*items, Dots())):
            return list(map(literal, items)) in ([0, 1], [0, 1, 2], [0, 1, 2, 3], [1, 2], [1, 2, 3])
    return isinstance(group, Space) and group.letter in ("N", "Z")


def _domain(group: Node) -> Domain | None:
    match group:
        case Space("R" | "Z", _, sign):
            return _SIGNS.get(sign, Domain.POSITIVE)
        case Space("N", _, sign):
            return Domain.POSITIVE if sign in ("+", ">0") else Domain.NON_NEGATIVE
        case Listing("{}", (tree.Number(first), *_, Dots())) if _is_of_integers(group):
            return Domain.POSITIVE if first else Domain.NON_NEGATIVE
        case Space("S", _, sign):
            return Domain.POS_DEF if sign == "++" else Domain.SYMMETRIC
        case Listing("{}", items) if None not in (values := set(map(literal, items))):
            return Domain.BINARY if values == {0, 1} else Domain.SIGN if values == {-1, 1} else None
        case Listing(brackets, (low, Name("infty"))) if literal(low) == 0:
            return Domain.POSITIVE if brackets[0] == "(" else Domain.NON_NEGATIVE
        case Listing(_, (low, high)) if literal(low) == 0 and literal(high) == 1:
            return Domain.UNIT
    return None


def bounded(
    position: int, sides: list[Node], relations: list[str], alphabet: Alphabet
) -> list[Declaration]:
    """What `x > 0`, `0 < p < 1`, `S = S^T` or `sum_k y_k = 1` says, if it is one of those."""
    domain, subject = None, sides[0]
    match sides, relations:
        case [_, bound], [relation] if literal(bound) == 0 and relation in _BOUNDS:
            domain = _BOUNDS[relation]
        case [low, subject, high], ["<" | "<=", "<" | "<="] if (
            literal(low) == 0 and literal(high) == 1
        ):
            domain = Domain.UNIT
        case [subject, tree.Transpose(other)] | [tree.Transpose(other), subject], ["="] if (
            subject == other
        ):
            domain = Domain.SYMMETRIC
        case [tree.Big("sum", (index,), Name() as entry, conditions=()), total], ["="]:
            if literal(total) == 1 and entry.lower[-1:] == (index,):
                domain, subject = Domain.SIMPLEX, entry
    names = [name for name in names_in(subject) if not alphabet.index(name)]
    ends = _ends(*(each == "<=" for each in relations)) if domain is Domain.UNIT else ()
    is_semidefinite = relations == ["succeq"]
    return [
        Declaration(position, use, domain=domain, ends=ends, semidefinite=is_semidefinite)
        for use in map(alphabet.use, names)
        if domain
    ]


def listed(position: int, use: Use, node: Node, alphabet: Alphabet) -> Declaration | None:
    """What `x = (x_1, ..., x_n)^T` says: a shape, when the entries tell no more than that."""
    is_transposed = isinstance(node, tree.Transpose)
    node = node.base if isinstance(node, tree.Transpose) else node
    if not isinstance(node, Listing | Matrix):
        return None
    found = Declaration(position, use)
    vector = written_vector(node)
    if vector is None:
        has_dots = isinstance(node, Matrix) and any(Dots() in row for row in node.rows)
        return (
            shaped(replace(found, restricted=_is_constant(node)), (None, None))
            if has_dots
            else None
        )
    items, is_column = vector
    rule = progression(items)
    entries = [rule.general] if rule else [each for each in items if each != Dots()]
    cores = [each.base if isinstance(each, tree.Transpose) else each for each in entries]
    uses = [alphabet.use(each) for each in cores if isinstance(each, Name)]
    if not rule and any(each.bold for each in uses) and not use.capital:
        return replace(
            shaped(found, (None,)), tuple_like=not (is_column or is_transposed)
        )  # of blocks
    is_own = len(uses) == len(cores) and all(
        each.name.text.lower() == use.name.text.lower() for each in uses
    )
    if (
        not is_own
        and not (rule and (rule.after or len(rule.before) > 1))
        and (rule or Dots() not in items)
    ):
        return None
    length: Size | None = len(items) if Dots() not in items and is_own else None
    if rule and (stop := read_size(rule.stop)) and (start := read_size(rule.start)) is not None:
        length = plus(stop, 1 - constant(start) + len(rule.before) + len(rule.after))
    if cores != entries or (
        use.capital and not all(each.capital for each in uses) and use.name.text != "Y"
    ):
        has_rows = is_column != is_transposed
        return shaped(found, (length, None) if has_rows else (None, length))
    is_tuple = not (is_column or is_transposed)
    return replace(shaped(found, (length,)), tuple_like=is_tuple, restricted=not is_own)


def _is_constant(node: Node) -> bool:
    return not any(isinstance(part, Name) for part in tree.walk(node))
