"""A derivation as LaTeX to paste into a paper. Each name is defined before it is used."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from gradproof._api.derivation import Forms
from gradproof._api.forms import Form, Step
from gradproof._api.topic import evidence, exposition
from gradproof._expression.nodes import Expr
from gradproof._expression.operations.unknowns import Unknown
from gradproof._printing.latex import declaration_latex
from gradproof._printing.lines import wrapped
from gradproof._printing.notation import spelled, symbol_latex
from gradproof._printing.phrases import joined, stated
from gradproof._report.formats.latex import prose

_LINE = 62  # letters, which an article's line of 345 pt holds
_NOTATION = {
    r"\\sigma(\(|\\left|\\[bB]ig)": r"$\sigma(\cdot)$ is the logistic sigmoid",
    r"\\odot": r"$\odot$ marks a product or a power entry by entry",
    r"\\oslash": r"$\oslash$ divides entry by entry",
    r"\\mathbf\{1\}": r"$\mathbf{1}$ is a column of ones",
    r"\\mathbb\{I\}": r"$\mathbb{I}[\cdot]$ is 1 if its condition holds and 0 if not",
}


def appendix(derivation: Forms, steps: bool) -> str:
    """It needs only amsmath and amssymb."""
    with spelled(dict(derivation._context.spellings)):
        writer = _Writer(steps)
        setting = "\n".join(_setting(derivation, steps))
        results = ["\n".join(writer.form(name, form)) for name, form in derivation.forms.items()]
    shown = "".join([setting, *results])
    explained = [words for sign, words in _NOTATION.items() if re.search(sign, shown)]
    notation = f"\nHere {_listed(explained)}." if explained else ""
    return "\n\n".join([f"% Needs amsmath and amssymb.\n{setting}{notation}", *results])


def _setting(derivation: Forms, steps: bool) -> Iterator[str]:
    """The sheet's own symbols and definitions that the results use, in its order."""
    context = derivation._context
    used = [x for form in derivation.forms.values() for x in form._used(steps)]
    found = exposition.new_names(used, set())
    declared: list[Expr | Unknown] = [each for each in found if isinstance(each, Unknown)]
    symbols = {each.name: each for each in found if isinstance(each, Expr) and each.op == "symbol"}
    declared += [symbols[name] for name in dict.fromkeys(context.taken) if name in symbols]
    if listed := [f"${declaration_latex(each)}$" for each in declared]:
        yield f"Let {_listed(listed)}."
    # A variable that `stop_gradient` holds has an alias of its own name, which needs no definition.
    defined = [x for x in context.definitions if x in found and x.name not in symbols]
    if defined:
        yield "Define"
        yield from map(_displayed, dict.fromkeys(context.equations(defined)))


class _Writer:
    def __init__(self, steps: bool) -> None:
        self._steps = exposition.ShownSteps() if steps else None
        self._glosses: dict[str, str] = {}  # the latest equation for each left side

    def form(self, name: str, form: Form) -> Iterator[str]:
        what, _, variable = name.replace("hessian", "Hessian").partition(" by ")
        subject = f"the {what}" + (f" by ${symbol_latex(variable)}$" if variable else "")
        result, *glosses = form.equations[:-1] if form._finite_when else form.equations
        if self._steps and (steps := self._steps.unseen(form.steps)):
            yield from (f"These steps lead to {subject}.", r"\begin{enumerate}")
            yield from (line for step in steps for line in self._step(step))
            yield r"\end{enumerate}"
        yield f"% the {name}: {form.status}"
        needed = form._context.equations(form._new_names(*form._used(steps=False)))
        if lines := self._new([*needed, *glosses]):
            yield from ("With", *lines, f"{subject} is")
        else:
            yield f"{subject[0].upper()}{subject[1:]} is"
        yield _displayed(result)
        if form._finite_when:
            yield f"It is finite when {_sentences(map(stated, form._finite_when))}."
        needs = _sentences(form.conditions)
        verdict = "proved" if form.verdict == "proved" else "tested numerically, and not proved"
        yield f"This is {verdict}, given {needs}." if needs else f"This is {verdict}."

    def _step(self, step: Step) -> Iterator[str]:
        equation, *glosses = step.equations
        rule = prose(evidence.typeset(step.rule))
        # A rule such as "Chain rule through $r = X w - y$" is itself the definition.
        lines = self._new(glosses, said=rule)
        said = rule + ("." if step.verdict == "proved" else f" ({step.verdict}).")
        lead = "Let" if all(" = " in line for line in lines) else "Here"
        yield from (rf"\item {lead}", *lines, said) if lines else [rf"\item {said}"]
        yield _displayed(equation)

    def _new(self, equations: Iterable[str], said: str = "") -> list[str]:
        """Those that the reader has not met, displayed."""
        lines = []
        for equation in equations:
            name = equation.partition(" = ")[0]
            if self._glosses.get(name) != equation and f"${equation}$" not in said:
                lines.append(_displayed(equation))
            self._glosses[name] = equation
        return lines


def _displayed(equation: str) -> str:
    return rf"\[ {wrapped(equation, _LINE)} \]"


def _sentences(phrases: Iterable[str]) -> str:
    return prose(evidence.typeset(joined("; ", phrases)))


def _listed(parts: list[str]) -> str:
    separator = ";" if any(r"\text{," in each for each in parts) else ","
    return f"{separator}\n".join(parts[:-1]) + f"\nand {parts[-1]}" if parts[1:] else parts[0]
