"""A sheet's statements: declarations, definitions and claims."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from itertools import chain, count

from gradproof._errors import InputError
from gradproof._expression import nodes
from gradproof._expression.claims import (
    Assumption,
    Claim,
    Conjunction,
)
from gradproof._expression.nodes import Expr
from gradproof._expression.operations.unknowns import Unknown
from gradproof._expression.sizes import Size
from gradproof._printing import user_latex
from gradproof._printing.notation import lookalikes, spelled, symbol_latex
from gradproof._read.array_calls import FILTERS
from gradproof._read.blocks import Blocks, assigned_in_loops
from gradproof._read.calls import CALLS
from gradproof._read.claims import ClaimReader
from gradproof._read.declarations import declared
from gradproof._read.formulas import CLAIM_WORDS, OTHER_IN_TORCH, FormulaReader, OwnFunction
from gradproof._read.source import LAMBDA_HINT, Source
from gradproof._read.values import Value, extent

_AFTER_COMMA = (
    "only a string may follow the comma; give each claim its own assert, and write decimals "
    "with a point"
)
_LATEX_FORM = 'give each name its LaTeX as a string, as in latex(w=r"\\theta", K=r"\\mathcal{K}")'
_SYNONYMS = (
    {"sigmoid", "expit", "logistic"},
    {"abs", "absolute", "fabs"},
    {"eye", "identity"},
    {"gammaln", "lgamma", "loggamma"},
    {"logsigmoid", "log_sigmoid", "log_expit"},
    {"silu", "swish"},
    {"digamma", "psi"},
    {"arctan", "atan"},
    {"arcsinh", "asinh"},
)


@dataclass(frozen=True)
class Assertion:
    """A claim and where it was made."""

    claim: Claim | Conjunction
    line: int
    end_line: int
    source: str


Made = Expr | Unknown | Assumption | Assertion


@dataclass(frozen=True)
class Statement:
    """What one statement has declared, defined, assumed or claimed."""

    syntax: ast.stmt
    made: tuple[Made, ...]


@dataclass
class ParsedSheet:
    file: str
    scope: dict[str, Expr] = field(default_factory=dict)  # sizes, symbols and definitions
    assertions: list[Assertion] = field(default_factory=list)
    bad_claims: list[InputError] = field(default_factory=list)  # of asserts that could not be read
    assumptions: list[Assumption] = field(default_factory=list)
    functions: dict[str, OwnFunction] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # the LaTeX that it sets, by name
    statements: list[Statement] = field(default_factory=list)
    source: Source | None = None

    @property
    def taken(self) -> tuple[str, ...]:
        """The names that a result must not coin: the sheet's, and those that print like them."""
        with spelled(self.spellings):
            alike = [each for name in (*self.scope, *self.spellings) for each in lookalikes(name)]
        return *self.scope, *alike

    @property
    def symbols(self) -> list[Expr]:
        return [expr for expr in self.scope.values() if expr.op == "symbol"]

    @property
    def definitions(self) -> list[Expr]:
        return [
            expr for name, expr in self.scope.items() if expr.op == "named" and expr.name == name
        ]

    def formula(self, text: str, file: str = "<formula>") -> Expr:
        """One expression in this sheet's names."""
        source = Source(text, file)
        match source.statements():
            case [ast.Expr(value)]:
                reader = FormulaReader(source, self.scope)
                reader.functions = self.functions
                return reader.read(value)
        raise InputError(f"{file}: expected one expression")


def read_sheet(text: str, file: str = "<sheet>", *, tolerant: bool = False) -> ParsedSheet:
    """If `tolerant`, a claim that cannot be read goes to `bad_claims`, and costs nothing else."""
    source = Source(text, file)
    bad_claims: list[InputError] = []
    statements = source.statements(bad_claims if tolerant else None)
    reader = _SheetReader(source, statements)
    reader.sheet.bad_claims = bad_claims
    for statement in statements:
        try:
            reader.read(statement)
        except InputError as error:
            error.place = error.place or source.place(statement)
            if not (tolerant and isinstance(statement, ast.Assert)):
                raise
            bad_claims.append(error)
    reader.set_spellings()
    bad_claims.sort(key=lambda error: error.place.line if error.place else 0)
    return reader.sheet


def _hides_a_call(alias: ast.alias) -> bool:
    """Whether an import such as `log2 as log` gives a function of ours another meaning."""
    names = {alias.name, alias.asname}
    return alias.asname in CALLS and len(names) > 1 and not any(names <= same for same in _SYNONYMS)


def _differing(module: str, imported: Sequence[ast.alias]) -> str | None:
    others = {"torch": OTHER_IN_TORCH, "scipy": (*FILTERS, "cholesky")}.get(
        module.partition(".")[0], ()
    )
    return next((each.name for each in imported if each.name in others), None)


class _SheetReader:
    def __init__(self, source: Source, statements: Sequence[ast.stmt]) -> None:
        self.sheet = ParsedSheet(source.file, source=source)
        self._source = source
        self._reader = FormulaReader(source, self.sheet.scope)
        self._formula, self.sheet.functions = self._reader.read, self._reader.functions
        self._blocks, self._claims = Blocks(self._reader), ClaimReader(self._reader)
        self._lines: dict[str, int] = {}
        self._made: list[Made] = []
        self._spelled: list[ast.keyword] = []
        self._versions: dict[str, list[str]] = {}  # of each name that a loop defines
        # A name that a loop defines has many values, and each gets a number that is not in use.
        self._numbers = {name: count() for name in assigned_in_loops(statements)}
        parts = (part for each in statements for part in ast.walk(each) if self._numbers)
        declared = (ast.walk(each) for each in statements if isinstance(each, ast.AnnAssign))
        bound = (p for p in parts if isinstance(getattr(p, "ctx", None), ast.Store))
        self._typed = {p.id for p in chain(bound, *declared) if isinstance(p, ast.Name)}

    def read(self, statement: ast.stmt) -> None:
        self._made = []
        self._read(statement)
        self.sheet.statements.append(Statement(statement, tuple(self._made)))

    def _read(self, statement: ast.stmt) -> None:
        match statement:
            case ast.AnnAssign(ast.Name() as target, annotation, None):
                self._declare(target, annotation)
            case ast.Assign([ast.Name() as target], value):
                self._define(target, self._formula(value))
            case ast.Assign([target], value):
                self._blocks.unpack(target, self._reader.value(value), self._define)
            case ast.For():
                self._blocks.run([statement], self._reader, partial(self._define, again=True))
            case ast.FunctionDef(name):
                self._reserve(name, statement.lineno)
                self._blocks.define(statement)
            case ast.Expr(ast.Call(ast.Name("assume")) as call):
                assumed = self._claims.assumptions(call)
                self.sheet.assumptions += assumed
                self._made += assumed
            case ast.Expr(ast.Call(ast.Name("latex"), args, keywords)):
                if args or not keywords or not all(each.arg for each in keywords):
                    raise InputError(_LATEX_FORM)
                self._spelled += keywords
            case ast.Assert(test, None | ast.Constant(str()) | ast.JoinedStr()):
                needs = dict(self._reader.needs)
                try:
                    self._assert(test, statement)
                finally:  # what one claim needs says nothing about the next
                    self._reader.needs.clear()
                    self._reader.needs.update(needs)
            case ast.Assert(_, ast.expr() as message):
                raise self._source.error(message, _AFTER_COMMA)
            case ast.ImportFrom(_, names) if renamed := next(filter(_hides_a_call, names), None):
                cause = f"{renamed.asname} is a function of the sheet language, and imports are"
                raise InputError(f"{cause} ignored; write {renamed.name} where it is meant")
            case ast.ImportFrom(str(module), names) if other := _differing(module, names):
                cause = f"the {other} of {module} has other defaults than NumPy's, and imports are"
                raise InputError(f"{cause} ignored; remove it, and write NumPy's arguments")
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant(str())):
                pass  # imports and docstrings, as pasted from a script
            case ast.Expr(ast.Lambda()):
                raise InputError(LAMBDA_HINT)
            case ast.AugAssign():
                raise InputError("a name has one meaning in a sheet; define a new one")
            case ast.Expr(ast.Compare() | ast.Call()):
                raise InputError("a claim starts with assert")
            case _:
                raise InputError(
                    "expected a declaration (x: Real[n]), a definition (t = X @ w), an assert, "
                    "an assume, a def or a for"
                )

    def _define(self, target: ast.Name, value: Value, again: bool = False) -> None:
        name, scope = target.id, self.sheet.scope
        if not isinstance(value, Expr):
            raise self._source.error(target, f"{name} must be an array or a number")
        if name in self._numbers:
            numbered = (f"{target.id}_{k}" for k in self._numbers[name])
            name = next(each for each in numbered if each not in self._typed)
            scope[name] = nodes.named(name, value)
            self._versions.setdefault(target.id, []).append(name)
            if again and target.id in scope and scope[target.id].op == "named":
                del scope[target.id]
        self._bind(target, nodes.named(name, value))

    def _bind(self, target: ast.Name, expr: Expr) -> None:
        if target.id in self.sheet.functions:
            raise self._source.error(target, f"{target.id} is a function of this sheet")
        if earlier := self.sheet.scope.get(target.id):
            kind = {"size": "a size", "symbol": "declared", "named": "defined"}[earlier.op]
            cause = f"{target.id} is already {kind} on line {self._lines[target.id]}"
            raise self._source.error(target, f"{cause}; a name has one meaning in a sheet")
        self.sheet.scope[target.id] = expr
        self._lines[target.id] = target.lineno
        self._made += [] if expr.op == "size" else [expr]

    def _size(self, part: ast.expr) -> Size:
        names = (each for each in ast.walk(part) if isinstance(each, ast.Name))
        for name in sorted(names, key=lambda name: (name.lineno, name.col_offset)):
            if name.id not in self.sheet.scope:
                self._bind(name, nodes.size(name.id))
        try:
            found = extent(self._formula(part))
        except InputError:
            cause = "a size is a positive integer, or a name that is not a symbol, or a sum or"
            raise self._source.error(
                part, f"{cause} product of those that can be positive"
            ) from None
        self._reader.needs[found] = None
        return found

    def _declare(self, target: ast.Name, annotation: ast.expr) -> None:
        found = declared(target.id, annotation, self._reader, self._size)
        if isinstance(found, Expr):
            self._bind(target, found)
        else:
            self._reserve(target.id, target.lineno)
            self.sheet.functions[target.id] = found
            self._made.append(found)

    def _reserve(self, name: str, line: int) -> None:
        if name in self._lines or name in CLAIM_WORDS:
            raise InputError(f"{name} is taken; a name has one meaning in a sheet")
        self._lines[name] = line

    def _assert(self, test: ast.expr, statement: ast.stmt) -> None:
        lines = statement.lineno, statement.end_lineno or statement.lineno
        for claim, written in self._claims.claims(test, self.sheet.assumptions):
            self.sheet.assertions.append(assertion := Assertion(claim, *lines, written))
            self._made.append(assertion)

    def set_spellings(self) -> None:
        """At the end, so that `latex(...)` may stand before or after the names that it sets."""
        spellings = self.sheet.spellings
        for each in self._spelled:
            name, written = str(each.arg), self._spelling(each)
            if name in spellings:
                raise self._source.error(each, f"the LaTeX of {name} is already set")
            spellings[name] = written
            stem = f"{{{written}}}" if "_" in written else written
            for version in self._versions.get(name, ()):
                spellings.setdefault(version, f"{stem}_{{{version.rpartition('_')[2]}}}")
        if self._spelled:
            self._refuse_lookalikes()

    def _spelling(self, given: ast.keyword) -> str:
        if given.arg not in self._lines:
            close = get_close_matches(str(given.arg), self._lines, 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise self._source.error(given, f"this sheet has no name {given.arg}{hint}")
        if not (isinstance(given.value, ast.Constant) and isinstance(given.value.value, str)):
            raise self._source.error(given.value, _LATEX_FORM)
        try:
            return user_latex.symbol(re.sub(r"^\$(.*)\$$", r"\1", self._source.string(given.value)))
        except InputError as error:
            cause = f"this cannot be the LaTeX of {given.arg}: {error.cause}"
            raise self._source.error(given.value, cause) from None

    def _refuse_lookalikes(self) -> None:
        """Two names that print alike would make a false formula of a true one."""
        with spelled(self.sheet.spellings):
            every = dict.fromkeys([*self._lines, *self.sheet.scope])
            looks = {name: re.sub(r"[{} ]", "", symbol_latex(name)) for name in every}
        for each in self._spelled:
            alike = (name for name, look in looks.items() if look == looks[str(each.arg)])
            if other := next((name for name in alike if name != each.arg), None):
                cause = f"{each.arg} would be printed just as {other} is; set the LaTeX of that too"
                raise self._source.error(each.value, cause)
