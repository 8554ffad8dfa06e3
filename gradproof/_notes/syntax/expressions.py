"""The tokens of one side as a tree."""

from __future__ import annotations

import re
from dataclasses import replace
from fractions import Fraction

from gradproof import _limits
from gradproof._notes.syntax import operators, probability
from gradproof._notes.syntax.brackets import repairs
from gradproof._notes.syntax.calls import certain, closed, settle_calls, unscripted, with_core
from gradproof._notes.syntax.choices import UNCLOSED, UNOPENED, Choices, shallow
from gradproof._notes.syntax.integrals import INTEGRALS, integral
from gradproof._notes.syntax.operands import Item, Prefix
from gradproof._notes.syntax.reach import bind
from gradproof._notes.syntax.scripts import indices, is_position, scripted
from gradproof._notes.syntax.tables import condition, listing, table
from gradproof._notes.syntax.tokens import (
    BREAKS,
    SCRIPTS,
    TOO_DEEP,
    Malformed,
    Token,
    Tokens,
    at,
    holds,
    split,
    without,
)
from gradproof._notes.syntax.tree import (
    Add,
    Bars,
    Binary,
    Call,
    Derivative,
    Dots,
    Entry,
    Evaluated,
    Expectation,
    Factorial,
    Indicator,
    Listing,
    Logic,
    Matrix,
    Name,
    Node,
    Number,
    Power,
    Product,
    Relation,
    Transpose,
    children,
    map_children,
)
from gradproof._notes.syntax.vocabulary import FUNCTIONS

_ONE = Number(Fraction(1))
_BARE = ("log", "ln", "exp", "sin", "cos", "det", "tr", "Tr", "trace")  # often without brackets
_TWO = Number(Fraction(2))
_CONSTANT = re.compile(
    r"\W*(consts?|cst|cste|cte|常数|(a |some )?constants?( terms?| w\.?r\.?t.*| in .*| with .*)?"
    r"|.*(independent of|indep\.? of|not depend(ent|ing)? on|terms without) .*)\W*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(\d{1,50}(\.\d{1,50})?|\.\d{1,50})(e-\d{1,3})?")


def parse(tokens: Tokens, choices: Choices) -> Node:
    """An expression, a list or a condition."""
    tokens = without(tokens, *BREAKS)
    if fault := next((token for token in tokens if token.kind == "bad"), None):
        if not (repaired := _repaired(tokens, choices)):
            raise Malformed(fault.text)
        tokens = repaired
    if not tokens:
        raise Malformed("an operand is missing")
    factors = _Factors(tokens, choices)
    if holds(tokens, "relation", "keyword"):
        return condition(tokens, factors.parse)
    if holds(tokens, "separator"):
        return listing("", tokens, factors.parse)
    return bind(factors.items(), choices)


def _repaired(tokens: Tokens, choices: Choices) -> Tokens:
    """Without a stray bracket, if giving it a partner instead would mean the same."""
    if not choices.may_repair or not (ways := repairs(tokens)):
        return ()
    try:
        trees = [parse(way, Choices({}, may_repair=False)) for way in ways]
    except Malformed:
        return ()
    if len({_flat(settle_calls(shallow(tree), lambda call: False)) for tree in trees}) > 1:
        return ()
    is_open = any(token.kind == "bad" and token.facing == "left" for token in tokens)
    choices.taken.append(UNCLOSED if is_open else UNOPENED)
    return ways[0]


def _flat(tree: Node) -> Node:
    """Without the brackets in `(a + b) + c` and `a (b c)`."""
    node = map_children(tree, _flat)
    if not isinstance(node, Add | Product):
        return node
    nested = (children(each) if type(each) is type(node) else [each] for each in children(node))
    return type(node)(tuple(part for parts in nested for part in parts))


class _Factors:
    """Reads factors, each with its scripts and arguments, and the operators between them."""

    def __init__(self, tokens: Tokens, choices: Choices) -> None:
        self._tokens = list(tokens)
        self._position = 0
        self._choices = choices
        self._items: list[Item] = []

    def parse(self, tokens: Tokens) -> Node:
        return parse(tokens, self._choices)

    def items(self) -> list[Item]:
        if len(self._tokens) == 1 and self._next().is_a("operator", "cdot"):
            return [Dots()]
        while self._position < len(self._tokens):
            if fraction := operators.slashed(self._tokens, self._position):
                token, self._position = fraction
            else:
                token = self._take()
            if token.kind == "group" and self._opens(token):
                self._tokens[self._position : self._position] = token.inner
            elif token.is_a("bar", "|") and self._next().kind == "_":
                self._evaluate()
            else:
                self._items.append(self._item(token))
        return self._items

    def _next(self) -> Token:
        return at(self._tokens, self._position)

    def _ahead(self) -> Tokens:
        return self._tokens[self._position : self._position + 12]

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _scripts(self) -> list[Token]:
        scripts = []
        while self._next().kind in SCRIPTS or self._next().is_a("mark", "T"):
            token = self._take()  # \T is often defined with its caret
            scripts.append(
                replace(token, kind="^", parts=([token],)) if token.kind == "mark" else token
            )
        if len(scripts) > _limits.DERIVATIVE_ORDER:
            raise Malformed(TOO_DEEP)
        return scripts

    def _opens(self, group: Token) -> bool:
        """Whether braces are to be read as they are shown, which is not at all."""
        before = self._items[-1] if self._items else "+"
        question = "whether braces stand for brackets"
        if self._next().kind in SCRIPTS:
            return self._choices.pick(question, (False, True))
        if isinstance(before, Prefix) or before == "/":
            return False
        alone = before == "+" and self._next().kind in ("sign", "nothing")
        if alone or not holds(group.inner, "sign"):
            return True
        signed = group.inner[0].kind == "sign"
        return self._choices.pick(question, (signed, not signed))

    def _evaluate(self) -> None:
        """An evaluation bar applies to the whole term before it."""
        scripts = self._scripts()
        if len(scripts) > 1:
            raise Malformed("a difference between two limits is not checked")
        signs = [k + 1 for k, item in enumerate(self._items) if item in ("+", "-")]
        start = max(signs, default=0)
        points = tuple(map(self.parse, split(scripts[0].inner, _is_separator)[0]))
        self._items[start:] = [Evaluated(bind(self._items[start:], self._choices), points)]

    def _item(self, token: Token) -> Item:
        match token.kind:
            case "sign" | "operator":
                return token.text
            case "stop":
                return "cdot"
            case "either":
                raise Malformed("a formula with two signs is not checked")
            case "big":
                return self._big(token.text)
            case "nabla" | "partial":
                if token.kind == "partial" and not holds([self._next()], "_", "^"):
                    raise Malformed(r"\partial stands outside a derivative")
                return operators.nabla(token.kind, self._scripts(), self.parse)
            case "letter" if big := operators.stands_for_big(token, self._ahead(), self._choices):
                return operators.big(big, self._scripts(), self.parse)
            case "letter" if probability.is_expectation(token, self._ahead()):
                return self._expectation()
            case "letter" | "word" | "text" | "accent" | "number":
                return self._indicator(token) or self._named(token)
            case "fraction":
                return self._fraction(*token.parts)
            case "bars":
                return self._bars(token)
        node = self._enclosed(token)
        return (
            self._at_point(node) if isinstance(node, Derivative) else self._postfixed(closed(node))
        )

    def _postfixed(self, node: Node) -> Node:
        node = scripted(node, self._scripts(), self.parse, named=False)
        if isinstance(node, Call) and node.certain and is_position(self._next()):
            node = Entry(node, indices([self._take()], self.parse))
        if self._next().kind == "factorial":
            self._take()
            return Factorial(node)
        return node

    def _enclosed(self, token: Token) -> Node:
        match token.kind:
            case "bracket" | "group":
                node = listing(token.text, token.inner, self.parse)
                if isinstance(node, Relation | Logic):
                    return Listing("{}", (node,), ()) if token.text == "{}" else Indicator(node)
                return node
            case "binomial":
                return Binary("binom", *map(self.parse, token.parts))
            case "root":
                degree = self.parse(token.parts[1]) if token.parts[1] else _TWO
                return Power(closed(self.parse(token.inner)), Binary("/", _ONE, degree))
            case "environment":
                return table(token, self.parse)
            case "dots":
                return Dots()
            case "^" | "_" | "prime":
                raise Malformed("a script has nothing to stand on")
            case "bar":
                raise Malformed(f"a {token.text} has no partner")
        raise Malformed(f"{token.text} is not understood here")

    def _big(self, operator: str) -> Item:
        scripts = self._scripts()
        if operator in INTEGRALS:
            found, rest = integral(scripts, self._tokens[self._position :], self.parse)
            self._tokens[self._position :] = rest
            return found
        ahead = self._next()
        if operator in ("min", "max") and not scripts and ahead.kind == "bracket":
            return self._postfixed(self._call(Name(operator), self._take(), known=True))
        if (
            operator == "sum"
            and [s.kind for s in scripts] == ["^"]
            and holds(scripts[0].inner[:1], "sign")
        ):
            return scripted(Name("Sigma"), scripts, self.parse, named=True)
        return operators.big(operator, scripts, self.parse)

    def _expectation(self) -> Item:
        scripts = self._scripts()
        under = probability.under(scripts, self.parse)
        raised = scripted(Node(), without(scripts, "_"), self.parse, named=False)
        if isinstance(raised, Power) and isinstance(raised.exponent, Name):  # as in E^\pi[G]
            under, raised = (*under, raised.exponent), raised.base
        ahead, after = self._next(), at(self._tokens, self._position + 1)
        bracketed = ahead.kind == "bracket"
        if bracketed and after.kind in ("^", "bracket") and not holds(ahead.inner, "bar"):
            # E(x - m)^2 is a variance more often than a square.
            wide = ahead.text == "()" and holds(ahead.inner, "sign")
            if ahead.text == "()" or holds(ahead.inner, "sign"):
                bracketed = self._choices.pick("how far the expectation reaches", (not wide, wide))
        if bracketed:
            found = probability.expectation(self._take().inner, under, self.parse)
            return self._postfixed(with_core(raised, found))
        variables = probability.drawn(under)
        return Prefix("expectation", lambda x: with_core(raised, Expectation(x, under)), variables)

    def _indicator(self, token: Token) -> Node | None:
        if token.text not in ("1", "I", "chi", "delta", "Ind"):
            return None
        ahead = self._next()
        inside = ahead.inner if ahead.kind in ("bracket", "_") else []
        if len(inside) == 1 and inside[0].kind == "bracket":
            inside = inside[0].inner
        if not holds(inside, "relation"):
            return None
        self._take()
        return self._postfixed(Indicator(condition(inside, self.parse)))

    def _named(self, token: Token) -> Item:
        base = self._leaf(token)
        if not isinstance(unscripted(base), Name):
            if self._next().kind == "number" and not (token.font or self._next().font):
                raise Malformed("two numbers stand side by side")
            return self._postfixed(base)
        head = scripted(base, self._scripts(), self.parse, named=True)
        name, ahead = unscripted(head), self._next()
        if not isinstance(name, Name):
            return self._postfixed(head)
        if ahead.kind == "bracket" and (standard := probability.standard_name(name, ahead)):
            name, head = standard, with_core(head, standard)
        known = name.text in (*FUNCTIONS, "KL") or (name.font, name.text) == ("blackboard", "V")
        script = None if head == name else head
        if not (known or script) and token.font != "operator" and is_position(ahead):
            self._tokens[self._position] = replace(ahead, kind="_", text="", parts=([ahead],))
            return self._postfixed(scripted(name, self._scripts(), self.parse, named=True))
        called = ahead.kind == "bracket" and (known or _takes_arguments(head, ahead))
        if called and not self._only_groups(name):
            known = known or token.font == "operator"
            return self._postfixed(self._call(name, self._take(), known, script))
        signed = ahead.kind == "sign" and name.text not in _BARE
        if known and ahead.kind not in ("nothing", "operator") and not signed:
            return Prefix("function", lambda x: certain(Call(name, (x,), script=script)))
        return self._postfixed(head)

    def _leaf(self, token: Token) -> Node:
        font = "" if token.font in ("upright", "operator") else token.font
        if token.kind == "number":
            if not _NUMBER.fullmatch(token.text):
                raise Malformed(f"{token.text[:20]} is not a number that can be read")
            return Number(Fraction(token.text), font)
        if token.kind != "accent":
            if _CONSTANT.fullmatch(token.text):
                return Name("const")
            return Name(token.text, font)
        node = self.parse(token.inner)
        if token.text == "underline":
            return closed(node)
        if token.text == "bar" and isinstance(node, Listing) and len(node.items) == 2:
            return Listing("", (node.items[0], Dots(), node.items[1]), (",", ","))
        name = node if token.text == "bar" else unscripted(node)  # a mean of squares is no square
        if not isinstance(name, Name):
            raise Malformed(f"a {token.text} is understood only on a name")
        return with_core(node, replace(name, accents=(token.text, *name.accents)))

    def _call(self, name: Name, bracket: Token, known: bool, script: Node | None = None) -> Node:
        pieces, cuts = split(bracket.inner, lambda token: token.kind in ("separator", "bar"))
        arguments = tuple(map(self.parse, pieces))
        separators = tuple(cut.text for cut in cuts)
        if separators == ("||",) and name.text in ("p", "P", "q", "Pr"):
            separators = ("|",)  # a bare bar would begin a table in Markdown
        call = Call(name, arguments, separators, bracket.text[0], script=script)
        plain = len(arguments) == 1 and not isinstance(arguments[0], Relation | Logic | Dots)
        return call if plain and not known else certain(call)

    def _only_groups(self, function: Name) -> bool:
        r"""Whether the bracket after a function is a first factor, as in `\log (1 - p)^y`."""
        bracket, after = self._next(), at(self._tokens, self._position + 1)
        if function.text not in _BARE or after.kind != "^" or holds(bracket.inner, "separator"):
            return False
        is_trace = function.text.lower() in ("tr", "trace")
        return self._choices.pick("what the function applies to", (is_trace, not is_trace))

    def _fraction(self, above: Tokens, below: Tokens) -> Item:
        found = operators.derivative(above, below, self.parse)
        if isinstance(found, Prefix):
            return found
        if not isinstance(found, Derivative):
            return self._postfixed(Binary("/", self.parse(above), self.parse(below)))
        return self._at_point(found)

    def _at_point(self, found: Derivative) -> Node:
        r"""`(\nabla f)(x)`, or the derivative alone."""
        ahead = self._next()
        if ahead.is_a("bracket", "()") and not holds(ahead.inner, "sign", "operator", "fraction"):
            point = listing("()", ahead.inner, self.parse)
            points = point.items if isinstance(point, Listing) else (point,)
            options = (True,) if len(points) > 1 else (True, False)
            at_point = isinstance(point, Name | Listing | Matrix)
            if at_point and self._choices.pick("whether the bracket is an argument", options):
                self._take()
                if not found.variables and isinstance(found.operand, Name):
                    call = self._call(found.operand, ahead, known=True)
                    return self._postfixed(replace(found, operand=call))
                wholes = [replace(x, lower=()) for x in found.variables if isinstance(x, Name)]
                same = any(each in points for each in (*found.variables[:1], *wholes[:1]))
                return self._postfixed(found if same else Evaluated(found, points))
        return self._postfixed(found)

    def _bars(self, token: Token) -> Node:
        scripts = self._scripts()
        orders = [self.parse(script.inner) for script in scripts if script.kind == "_"]
        bars = Bars(self.parse(token.inner), token.text == "||", orders[0] if orders else None)
        if len(orders) > 1:
            raise Malformed("a norm has two subscripts")
        return scripted(bars, without(scripts, "_"), self.parse, named=False)


def _is_separator(token: Token) -> bool:
    return token.kind == "separator"


def _takes_arguments(head: Node, bracket: Token) -> bool:
    """Whether the bracket after a name may hold its arguments."""
    if bracket.text == "()" and at(bracket.inner, 0).is_a("environment", "pmatrix", "bmatrix"):
        return True  # it has brackets of its own
    if bracket.text not in ("()", "[]", "{}") or holds(bracket.inner, "environment", "dots"):
        return bracket.text == "()" and holds(bracket.inner, "separator")
    if isinstance(head, Power) and head.base == Name("e"):
        return False
    several = holds(bracket.inner, "separator", "relation")
    return not (several and (isinstance(head, Transpose) or bracket.text == "[]"))
