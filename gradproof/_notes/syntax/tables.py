"""Things of several parts: lists, conditions, matrices and cases."""

from __future__ import annotations

from gradproof._notes.syntax.scripts import Parse
from gradproof._notes.syntax.tokens import (
    BREAKS,
    INFIXES,
    SPACE,
    Malformed,
    Token,
    Tokens,
    at,
    holds,
    split,
    split_at,
    trimmed,
    without,
)
from gradproof._notes.syntax.tree import (
    Bars,
    Cases,
    Listing,
    Logic,
    Matrix,
    Negative,
    Node,
    Relation,
)
from gradproof._notes.syntax.vocabulary import CASES, MATRICES


def listing(brackets: str, tokens: Tokens, parse: Parse) -> Node:
    """The items in brackets, or the one expression that they group."""
    if brackets == "{}" and at(tokens, 0).kind == "either":
        return Listing(brackets, (Negative(parse(tokens[1:])), parse(tokens[1:])), (",",))
    pieces, cuts = split(_with_separators(brackets, tokens), lambda t: t.kind == "separator")
    if not cuts:
        if brackets == "<>":
            return _bra_ket(tokens, parse)
        return parse(tokens)
    return Listing(brackets, tuple(map(parse, pieces)), tuple(cut.text for cut in cuts))


def _bra_ket(tokens: Tokens, parse: Parse) -> Node:
    pieces = split_at(tokens, "bar")
    return Listing("<>", tuple(map(parse, pieces)), (",",) * (len(pieces) - 1))


def _with_separators(brackets: str, tokens: Tokens) -> list[Token]:
    r"""With the separators that `[a \; b]` and `1, 2 \dots n` leave out."""
    spaced = brackets in ("[]", "()") and not holds(tokens, "separator", "bar", "big", *INFIXES)
    listed = holds(tokens, "separator") or (spaced and brackets == "[]" and holds(tokens, "dots"))
    out: list[Token] = []
    for token in tokens:
        pair = {token.kind, out[-1].kind} if out else {"separator"}
        beside_dots = listed and "dots" in pair and not pair & {"separator", *INFIXES}
        if beside_dots or (out and spaced and token.space >= SPACE):
            out.append(Token("separator", "," if listed else " ", token.start, token.start))
        out.append(token)
    return out


def condition(tokens: Tokens, parse: Parse) -> Node:
    """Relations, perhaps joined by "or", "and" or commas."""
    for operator in ("or", "and"):
        pieces, cuts = split(tokens, lambda token: token.is_a("keyword", operator))  # noqa: B023
        if cuts:
            return Logic(operator, tuple(parse(trimmed(piece)) for piece in pieces))
    if holds(tokens, "keyword"):
        raise Malformed("words stand inside an expression")
    clauses = split_at(tokens, "separator")
    if len(clauses) > 1 and all(holds(clause, "relation") for clause in clauses):
        return Logic("and", tuple(map(parse, clauses)))
    pieces, cuts = split(tokens, lambda token: token.kind == "relation")
    operands = tuple(listing("", _dotted(piece), parse) for piece in pieces)
    return Relation(operands, tuple(cut.text for cut in cuts))


def _dotted(tokens: Tokens) -> Tokens:
    """`1..n` as a list."""
    if at(tokens, 1).kind == "dots" and not holds(tokens, "separator"):
        return [tokens[0], Token("separator", ",", 0, 0), *tokens[1:]]
    return tokens


def table(environment: Token, parse: Parse) -> Node:
    """A matrix, cases, or one expression that is broken over rows."""
    rows = [row for row in split_at(environment.inner, "row") if trimmed(row)]
    if not rows:
        raise Malformed(f"the environment {environment.text} is empty")
    if environment.text in CASES:
        return _cases(rows, parse)
    if environment.text not in MATRICES:
        return parse(environment.inner)
    matrix = Matrix(tuple(filter(None, (_cells(row, parse, not rows[1:]) for row in rows))))
    if not matrix.rows:
        raise Malformed("a matrix has no entries")
    if environment.text in ("vmatrix", "Vmatrix"):
        return Bars(matrix, double=environment.text == "Vmatrix")
    return matrix


def _cells(row: Tokens, parse: Parse, is_only: bool) -> tuple[Node, ...]:
    cells = [trimmed(cell) for cell in split_at(row, "tab")]
    if not holds(row, "tab") and holds(trimmed(row), "separator"):
        cells = list(split_at(trimmed(row), "separator"))
    elif not holds(row, "tab") and is_only:  # as in x_1 \cdots x_n
        cells = list(split_at(_with_separators("[]", trimmed(row)), "separator"))
    if ruled := _is_rule(trimmed(row)[-1]):
        cells = [_unruled(cell) for cell in cells]
    sketched = ruled or holds(row, "dots")
    return tuple(parse(cell) for cell in cells if cell or not sketched)


def _is_rule(token: Token) -> bool:
    return token.kind in ("rule", "bar") or token.is_a("sign", "-")


def _unruled(cell: Tokens) -> Tokens:
    """Without the lines that show an entry to be a whole row or column."""
    kept = [position for position, token in enumerate(cell) if not _is_rule(token)]
    return cell[kept[0] : kept[-1] + 1] if kept else []


def _cases(rows: list[list[Token]], parse: Parse) -> Cases:
    values, conditions = [], []
    for row in rows:
        value, test = _value_and_test(trimmed(row))
        values.append(parse(value))
        if not any(token.is_a("keyword", "otherwise") for token in test):
            conditions.append(_test(test, parse))
        elif row is not rows[-1]:
            raise Malformed('"otherwise" is not the last of the cases')
    return Cases(tuple(values), tuple(conditions))


def _value_and_test(row: Tokens) -> tuple[Tokens, Tokens]:
    for position, token in enumerate(row):
        follows = position > 0 and row[position - 1].kind not in INFIXES
        apart = token.space >= SPACE and token.kind not in INFIXES
        if follows and (apart or token.kind in ("tab", "separator", "keyword")):
            return row[:position], trimmed(row[position:])
    raise Malformed("one of the cases has no condition")


def _test(tokens: Tokens, parse: Parse) -> Node:
    tokens = without(tokens, *BREAKS)
    if at(tokens, 0).is_a("keyword", "if", "for", "where") or at(tokens, 0).is_a("relation", ":"):
        tokens = tokens[1:]
    if len(tokens) == 1 and tokens[0].kind == "bracket":
        tokens = tokens[0].inner
    if not holds(tokens, "relation") or holds(tokens, "text"):
        raise Malformed("the condition of one of the cases is in words")
    return parse(tokens)
