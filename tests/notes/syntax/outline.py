"""Syntax trees as short text with every bracket shown, for tests to compare."""

from gradproof._notes.syntax import parse_formula
from gradproof._notes.syntax import tree as t


def outline(latex, words=()):
    return " ;; ".join(map(statement, parse_formula(latex, words)))


def statement(found):
    parts = [f"<{found.connective}>"] * bool(found.connective) + [side(found.sides[0])]
    for link, right in zip(found.links, found.sides[1:], strict=True):
        parts += [link.relation + (f"[{items(link.given)}]" if link.given else ""), side(right)]
    parts += [f"<if {show(condition)}>" for condition in found.conditions]
    return " ".join(parts + [f'"{remark}"' for remark in found.remarks])


def side(found):
    return " OR ".join(show(each.tree) for each in found.readings) + " OR ..." * (
        not found.exhaustive
    )


def items(nodes, separators=None):
    separators = separators or [","] * len(nodes)
    return "".join(
        show(n) + s for n, s in zip(nodes, [*separators[: len(nodes) - 1], ""], strict=False)
    )


def labels(node):
    lower = f"_[{items(node.lower)}]" if node.lower else ""
    return lower + (f"@[{items(node.upper)}]" if node.upper else "")


def show(node):
    match node:
        case t.Number(value, font):
            return f"{font}:" * bool(font) + str(value)
        case t.Name(text, font, accents):
            decorated = ".".join([text, *accents]) + labels(node) + "'" * node.primes
            return f"{font}:" * bool(font) + decorated
        case t.Entry(base):
            return f"{{{show(base)}}}{labels(node)}"
        case t.Power(base, exponent, entrywise):
            return f"{'each' * entrywise}pow({show(base)},{show(exponent)})"
        case t.Transpose(x) | t.Prime(x) | t.Factorial(x) | t.Indicator(x):
            return f"{'T' if isinstance(node, t.Transpose) else type(node).__name__}({show(x)})"
        case t.Negative(operand):
            return f"-{show(operand)}"
        case t.Add(terms):
            return f"({' + '.join(map(show, terms))})"
        case t.Product(factors):
            return f"({' '.join(map(show, factors))})"
        case t.Binary(operator, left, right):
            return f"({show(left)} {operator} {show(right)})"
        case t.Call(function, arguments, separators, _, certain, script):
            return (
                f"{show(script or function)}{'?' * (not certain)}<{items(arguments, separators)}>"
            )
        case t.Listing(brackets, nodes, separators):
            return f"list{brackets[:1] or '~'}{items(nodes, separators)}{brackets[1:] or '~'}"
        case t.Bars(operand, double, order):
            return f"{'norm' if double else 'abs'}({items([operand, order][: 1 + bool(order)])})"
        case t.Big(operator, variables, body, start, stop, conditions):
            bounds = f" from {show(start)}" if start else ""
            bounds += (f" to {show(stop)}" if stop else "") + (
                f" if {items(conditions)}" if conditions else ""
            )
            return f"{operator}[{items(variables)}{bounds}]({show(body)})"
        case t.Expectation(body, under, given):
            return f"E[{items(under)}]({show(body)}{'|' * bool(given)}{items(given)})"
        case t.Derivative(operand, variables, order, nabla):
            return f"{'nabla' if nabla else 'D'}{order}[{items(variables)}]({show(operand)})"
        case t.Evaluated(operand, at):
            return f"at[{items(at)}]({show(operand)})"
        case t.Relation(operands, relations):
            return items(operands, [f" {each} " for each in relations])
        case t.Logic(operator, operands):
            return f"{operator}({items(operands)})"
        case t.Cases(values, conditions):
            return f"cases({items(values)} if {items(conditions)})"
        case t.Matrix(rows):
            return f"matrix({';'.join(map(items, rows))})"
        case t.Space(letter, sizes, sign):
            return f"{letter}{sign}[{items(sizes)}]"
        case t.Unreadable(reason):
            return f"!{reason}!"
    return {t.Dots: "...", t.Blank: "_"}[type(node)]
