"""Sheets, from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gradproof._api import targets
from gradproof._errors import InputError
from gradproof._expression.claims import Assumption, assumed, parts_of
from gradproof._expression.nodes import Expr
from gradproof._expression.operations.unknowns import Unknown
from gradproof._files import is_sheet, read_text
from gradproof._printing.notation import spelled
from gradproof._read.sheet import ParsedSheet, read_sheet

if TYPE_CHECKING:
    from gradproof._api.calling import SheetFunction
    from gradproof._api.verdicts import Verdicts


# Each method imports its own stage, so that a command loads only what it runs.
class Sheet:
    """Declarations, definitions and claims in the sheet language.

    `Sheet("x: Real[n] ...")` reads text, and `Sheet(Path("a.sheet"))` reads a file. In the
    methods, `of` is a name or a formula, by default the last scalar definition, and `wrt` names
    the variable, or several as in "W, b". Bad input raises `InputError`.
    """

    __module__ = "gradproof"  # with `__reduce__`, a pickle names nothing private

    def __init__(self, source: str | os.PathLike[str], *, name: str | None = None) -> None:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a sheet is text or a path, not {type(source).__name__}")
        if not isinstance(source, str) or (name is None and _is_file_name(source)):
            source, name = read_text(source), name or os.fspath(source)
        self._text, self._parsed = source, read_sheet(source, name or "<sheet>", tolerant=True)

    @classmethod
    def from_text(cls, text: str, name: str = "<sheet>") -> Sheet:
        """`name` stands for the file in messages."""
        return cls(text, name=name)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Sheet:
        return cls.from_text(read_text(path), os.fspath(path))

    def check(self) -> Verdicts:
        """A result for each claim, with its `file`, `line`, `end_line` and `source`.

        A claim that cannot be read raises `InputError`, whose `verdicts` are those of the others.
        """
        from gradproof._api.verdicts import BadClaim, Verdicts, check_assertion

        sheet = self._parsed
        verdicts = Verdicts(check_assertion(sheet, each) for each in sheet.assertions)
        if sheet.bad_claims:
            raise BadClaim(sheet.bad_claims[0].cause, sheet.bad_claims[0].place, verdicts)
        return verdicts

    def derive(
        self, of: str | None = None, wrt: targets.Wrt = None, *, hessian: bool = False
    ) -> Any:
        """The derivatives in textbook form, with their steps. By several variables, `gradients`.

        It also has the optimum, and the `value` of an expectation, if they have closed forms.
        """
        from gradproof._api.derivation import value

        sheet = self._parsed
        if wrt is None and not hessian and targets.is_only_averaged(sheet, of):
            f = targets.formula(sheet, of)
            with spelled(sheet.spellings):
                found = value(f, sheet.definitions, sheet.taken, sheet.assumptions)
            if found.value:
                return found
        return self._derivatives(of, wrt, hessian)

    def _derivatives(self, of: str | None, wrt: targets.Wrt, hessian: bool = False) -> Any:
        from gradproof._api.derivation import derivation, gradients

        sheet = self._parsed
        names, taken, given = sheet.definitions, sheet.taken, sheet.assumptions
        f, (x, *others) = targets.choose(sheet, of, wrt)
        if others and hessian:
            raise InputError(f"{sheet.file}: a Hessian is derived by one variable at a time")
        with spelled(sheet.spellings):
            if others:
                return gradients(f, (x, *others), names, taken, given)
            return derivation(f, x, hessian=hessian, names=names, taken=taken, assumptions=given)

    def gradient(self, of: str | None = None, wrt: targets.Wrt = None) -> Any:
        """The gradient as a SymPy expression. By several variables, a dictionary of those."""
        found = self._derivatives(of, wrt)
        if hasattr(found, "gradients"):
            return {name: form.sympy for name, form in found.gradients.items()}
        return found.gradient.sympy

    def hessian(self, of: str | None = None, wrt: str | None = None) -> Any:
        """The Hessian as a SymPy expression."""
        return self.derive(of, wrt, hessian=True).hessian.sympy

    def lambdify(
        self, args: str | Sequence[str], expr: str | Sequence[str], modules: Any = "numpy"
    ) -> SheetFunction:
        """A function of the symbols `args`, as in `lambdify("X, y, w", "grad(J, w)")`."""
        from gradproof._api.calling import SheetFunction
        from gradproof._compile.function import compile_function

        arguments = [self._argument(name) for name in targets.names(args)]
        is_list = isinstance(expr, list | tuple)
        exprs = list(map(self._formula, expr)) if is_list else self._formula(expr)
        function = compile_function(arguments, exprs, targets.library(modules))
        return SheetFunction(tuple(each.name for each in arguments), function)

    def objective(
        self, of: str | None = None, wrt: targets.Wrt = None, modules: Any = "numpy"
    ) -> Any:
        """`value`, `gradient`, `value_and_gradient`, `hessian` and `hvp`, as `export` has them."""
        from gradproof._compile.objective import Objective

        return Objective(self.export(of, wrt, targets.library(modules)))

    def export(self, of: str | None = None, wrt: targets.Wrt = None, to: str = "numpy") -> str:
        """The source of a standalone module for NumPy, Numba, JAX or PyTorch."""
        from gradproof._compile.objective import export_gradients, export_module

        f, variables = targets.choose(self._parsed, of, wrt)
        order = list(self._parsed.scope)
        return (
            export_gradients(f, variables, to, order)
            if variables[1:]
            else export_module(f, variables[0], to, order=order)
        )

    def _formula(self, text: object) -> Expr:
        return self._parsed.formula(targets.written(text))

    def _argument(self, name: str) -> Expr:
        found = self._formula(name)
        if found.op not in ("symbol", "size"):
            raise InputError(f"{self._parsed.file}: {name} is not a declared symbol or a size")
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_text, (self._text, self._parsed.file)

    def __repr__(self) -> str:
        return f"<Sheet {self._parsed.file}: {', '.join(self._parsed.scope)}>"

    def _repr_markdown_(self) -> str:
        with spelled(self._parsed.spellings):
            return self._markdown()

    def _markdown(self) -> str:
        from gradproof._api.verdicts import stated
        from gradproof._printing import notebook
        from gradproof._printing.latex import claim_latex, declaration_latex, latex

        sheet, taken = self._parsed, tuple(self._parsed.scope)
        functions = [each for each in sheet.functions.values() if isinstance(each, Unknown)]
        groups: list[Sequence[Expr | Unknown]] = [sheet.symbols, functions]
        lines = [r", \quad ".join(map(declaration_latex, group)) for group in groups if group]
        lines += [f"{latex(each)} = {latex(each.args[0], taken)}" for each in sheet.definitions]

        def assumption(each: Assumption) -> str:
            return f"- Assumed from here on: ${claim_latex(each, taken)}$"

        listed, shown = [], set[Assumption]()
        for each in sheet.assertions:
            given = [x for part in parts_of(each.claim) for x in assumed(part)]
            listed += [assumption(x) for x in dict.fromkeys(given) if x not in shown]
            listed.append(f"- Claimed: {notebook.prose(stated(each.source, each.claim, taken))}")
            shown.update(given)
        listed += [assumption(x) for x in sheet.assumptions if x not in shown]
        return notebook.paragraphs(notebook.displayed(lines), "\n".join(listed))


def parsed(sheet: Sheet | str | os.PathLike[str]) -> ParsedSheet:
    """The contents of a sheet, or of what `Sheet` would read."""
    return (sheet if isinstance(sheet, Sheet) else Sheet(sheet))._parsed


def _is_file_name(text: str) -> bool:
    """No valid sheet is one line that ends in .sheet, unless that is in a comment."""
    return is_sheet(text) and not {"\n", "#"} & set(text)
