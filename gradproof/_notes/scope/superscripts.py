r"""Letters that label, as in `x^i`, `\delta^l` and `V^\pi(s)`, where they could be powers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from gradproof._notes.scope import terms
from gradproof._notes.scope.standard import standard_word
from gradproof._notes.syntax import offsets
from gradproof._notes.syntax.tree import Call, Name, Node, Power

_RATES = ("e", "gamma", "lambda", "beta", "rho")  # which are raised to the power of a step
_USUAL = ("i", "j", "k", "l", "L", "ell", "t", "n", "m")


class Superscripts:
    """A letter labels if it stands on an array or a function, or on several names and no more."""

    def __init__(self, trees: Iterable[Node]) -> None:
        bases: dict[Name, set[str]] = defaultdict(set)
        self._sure: set[Name] = set()
        powers: set[Name] = set()
        steps = False
        for node in (part for each in trees for part in terms.values(each)):
            power = node.script if isinstance(node, Call) else node
            if not (isinstance(power, Power) and (letter := _letter(power.exponent))):
                continue
            steps |= letter == Name("t") != power.exponent
            base = _name(power.base)
            if base is None:
                powers.add(letter)
            elif base.text not in _RATES or base.font:
                bases[letter].add(base.text)
                is_called = isinstance(node, Call) or isinstance(power.base, Call)
                if base.font in terms.BOLD or (is_called and letter.text == "pi"):
                    self._sure.add(letter)
        several = {each for each in bases if len(bases[each]) > 1 and each.text in _USUAL}
        self._labels = (several - powers) | self._sure
        if (not steps and all(text[0].isupper() for text in bases[Name("t")])) or (
            not steps and Name("t") in powers
        ):
            self._labels -= {Name("t")}  # it transposes

    def labelled(self, node: Node) -> Node:
        return terms.rewritten(node, self._labelled) if self._labels else node

    def _labelled(self, node: Node) -> Node:
        match node:
            case Call(script=Name() as function):
                return replace(node, function=function, script=None)
            case Power(base, exponent) if _letter(exponent) in self._labels:
                name = _name(base)
                if name and (name.text not in _RATES or name.font):
                    name = replace(name, upper=(*name.upper, exponent))
                    return replace(base, function=name) if isinstance(base, Call) else name
        return node


def _letter(exponent: Node) -> Name | None:
    """The l of `l` and of `l - 1`."""
    found = offsets.offset(exponent)
    if found is None or len(found.names) != 1 or found.names[0][1] != 1:
        return None
    letter = found.names[0][0]
    return None if letter.text in ("T", "H", "y") or letter.upper else letter


def _name(base: Node) -> Name | None:
    if isinstance(base, Call) and base.certain and standard_word(base.function) is None:
        is_density = base.function.text in ("p", "P", "q", "N") or "|" in base.separators
        return None if is_density else base.function
    return base if isinstance(base, Name) and not base.upper else None
