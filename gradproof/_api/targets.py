"""Which of a sheet's formulas to differentiate, by what, and for which array library."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from gradproof._errors import InputError
from gradproof._expression.claims import Curvature, IllShaped, Optimiser, Optimum, bare, parts_of
from gradproof._expression.interchange import obstacle
from gradproof._expression.nodes import Expr, symbols, walk
from gradproof._expression.operations.arrays import grad
from gradproof._expression.operations.moments import averaged_symbols, has_moments
from gradproof._expression.stopping import with_alias
from gradproof._read.sheet import ParsedSheet
from gradproof._read.source import identifier
from gradproof._read.subscripts import classes

_LISTED = 12


Wrt = str | Sequence[str] | None


def choose(sheet: ParsedSheet, of: str | None = None, wrt: Wrt = None) -> tuple[Expr, list[Expr]]:
    """The formula, and the one or more variables to differentiate it by."""
    f, chosen = formula(sheet, of), []
    given = names(wrt if isinstance(wrt, list | tuple) else written(wrt)) if wrt is not None else ()
    for x in dict.fromkeys(
        [variable(sheet, f, name) for name in given] or [variable(sheet, f, None)]
    ):
        f, alias = with_alias(f, x)
        chosen.append(alias)
    if chosen[1:] and f.shape:
        raise InputError(f"{sheet.file}: only a scalar is differentiated by several variables")
    return f, chosen


def objective(sheet: ParsedSheet, of: str | None = None) -> Expr:
    return minimisable(sheet, formula(sheet, of))


def minimisable(sheet: ParsedSheet, f: Expr) -> Expr:
    if any(part.op == "stop_gradient" for part in walk(f)):
        cause = "with stop_gradient its slope is not that of its values, so it cannot be minimised"
        raise InputError(f"{sheet.file}: {cause}")
    return f


def formula(sheet: ParsedSheet, of: str | None = None) -> Expr:
    """A name or a formula. By default, the last scalar definition."""
    if of is None:
        scalars = [definition for definition in sheet.definitions if not definition.shape]
        if not scalars:
            raise InputError(f"{sheet.file}: defines no scalar, such as J = sum(e**2), to derive")
        return scalars[-1]
    if written(of).isidentifier() and identifier(of) not in sheet.scope:
        known = f"; it defines {_listed(sheet.definitions)}" * bool(sheet.definitions)
        raise InputError(f"{sheet.file}: has no name {of}{known}")
    return sheet.formula(of)


def variable(sheet: ParsedSheet, f: Expr, wrt: str | None) -> Expr:
    """A symbol or a definition. It may be left out when `f` depends on only one symbol."""
    candidates = _candidates(sheet, f)
    found = sheet.scope.get(identifier(written(wrt).strip())) if wrt is not None else None
    if found is not None and classes(found):
        raise InputError(f"{sheet.file}: {wrt} holds labels, by which there is no derivative")
    if found is not None and found.op != "size":
        return found
    if wrt is None and len(candidates) == 1:
        return candidates[0]
    if wrt is None and not candidates and has_moments(f):
        raise InputError(f"{sheet.file}: no closed form was found, and no symbol can vary")
    if wrt is None:
        cause = "name the variable with --wrt (in Python, wrt=)"
    elif len(names(wrt)) > 1 and all(identifier(name) in sheet.scope for name in names(wrt)):
        cause = f"{wrt} names several variables; give one here"
    else:
        cause = f"{wrt} is a size, not a variable" if found else f"has no symbol {wrt}"
    subject = f.name if f.op == "named" else "the formula"
    raise InputError(f"{sheet.file}: {cause}; {subject} depends on {_listed(candidates)}")


def _candidates(sheet: ParsedSheet, f: Expr) -> list[Expr]:
    used = set(symbols(f)) - set(averaged_symbols(f))
    return [symbol for symbol in sheet.symbols if symbol in used and not symbol.classes]


def is_only_averaged(sheet: ParsedSheet, of: str | None) -> bool:
    """Whether the formula has a moment, and no evident variable to differentiate it by."""
    f = formula(sheet, of)
    if not has_moments(f):
        return False
    candidates = _candidates(sheet, f)
    return len(candidates) != 1 or bool(obstacle([grad(f, *candidates)], sheet.assumptions))


def studied_objective(sheet: ParsedSheet) -> Expr | None:
    """The last scalar definition, unless the claims differentiate only others."""
    scalars = [each for each in sheet.definitions if not each.shape]
    varied = {f for f, _ in studied(sheet)}
    return next(reversed([f for f in scalars if f in varied] or scalars), None)


def studied_variables(sheet: ParsedSheet, f: Expr) -> list[Expr]:
    """Those that the claims vary. Failing that, every symbol of `f` that can vary."""
    varied = {x for _, x in studied(sheet)}
    possible = [x for x in _candidates(sheet, f) if not x.domain.is_discrete]
    return [x for x in possible if x in varied] or possible


def studied(sheet: ParsedSheet) -> Iterator[tuple[Expr, Expr]]:
    """Each function that a claim varies, with its variable."""
    for claim in (part for assertion in sheet.assertions for part in parts_of(assertion.claim)):
        if isinstance(claim, IllShaped):
            continue
        if isinstance(inner := bare(claim), Curvature | Optimiser | Optimum):
            varied = inner if isinstance(inner, Curvature) else inner.problem
            yield from ((varied.f, x) for x in varied.variables)
        yield from ((p.args[0], p.args[1]) for p in walk(*inner.exprs) if p.op == "grad")


def library(modules: Any) -> str:
    """The array library to compile for. As in SymPy: a name, a module, or a list of them."""
    given = modules if isinstance(modules, list | tuple) else [modules or "numpy"]
    packages = [str(getattr(each, "__name__", each)).partition(".")[0] for each in given]
    return next((name for name in packages if name not in ("numpy", "scipy", "math")), "numpy")


def names(given: str | Sequence[str]) -> Sequence[str]:
    """Several names, as a list or as one text such as "w, b"."""
    return given.replace(",", " ").split() if isinstance(given, str) else given


def written(value: object) -> str:
    """A name or a formula that the caller gave."""
    if not isinstance(value, str):
        raise InputError(f"a sheet takes one name or formula as text, not {type(value).__name__}")
    return value


def _listed(exprs: Sequence[Expr]) -> str:
    shown = [expr.name for expr in exprs[:_LISTED]] + ["..."] * (len(exprs) > _LISTED)
    return ", ".join(shown) or "no symbol"
