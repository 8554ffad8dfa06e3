"""Whether `a(b + c)` is a call or a product, once it is known which names are functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction

from gradproof._notes.syntax.tree import (
    Call,
    Entry,
    Factorial,
    Negative,
    Node,
    Number,
    Power,
    Prime,
    Product,
    Transpose,
    map_children,
)

MINUS_ONE = Negative(Number(Fraction(1)))
Scripted = Power | Transpose | Entry | Prime | Factorial


def settle_calls(tree: Node, is_function: Callable[[Call], bool]) -> Node:
    """`tree` with each call that is not certain made certain, or else made a product.

    In the product, a script after the bracket belongs to the bracket: `a(b + c)^2`.
    """

    def settled(node: Node) -> Node:
        parts = node.factors if isinstance(node, Product) else (node,)
        return product(each for part in parts for each in factors(part))

    def factors(node: Node) -> list[Node]:
        if isinstance(node, Product):
            return [settled(node)]
        call = unscripted(node)
        if not isinstance(call, Call) or call.certain:
            return [map_children(node, settled)]
        if is_function(call):
            return [settled(with_core(node, certain(call)))]
        scripts = settled(with_core(node, Node()))
        bracket = with_core(scripts, settled(call.arguments[0]))
        return [settled(call.script or call.function), bracket]

    return settled(tree)


def product(factors: Iterable[Node]) -> Node:
    first, *rest = factors
    return Product((first, *rest)) if rest else first


def certain(call: Call) -> Node:
    """The call of a name that is known to be a function: `f^2(x)` is the square of `f(x)`."""
    script = call.script
    if script is None or (isinstance(script, Power) and script.exponent == MINUS_ONE):
        return replace(call, certain=True)
    return with_core(script, replace(call, certain=True, script=None))


def unscripted(node: Node) -> Node:
    """What is under the powers, transposes and other scripts of `node`."""
    while isinstance(node, Scripted):
        node = node.base
    return node


def with_core(node: Node, core: Node) -> Node:
    """The scripts of `node`, on `core`."""
    return replace(node, base=with_core(node.base, core)) if isinstance(node, Scripted) else core


def closed(node: Node) -> Node:
    """What was in brackets, so that in `(a(b + c))^2` the power is not moved to `b + c`."""
    call = unscripted(node)
    return Product((node,)) if isinstance(call, Call) and not call.certain else node
