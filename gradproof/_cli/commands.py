"""The commands and their options. Each imports its work when it runs, so that --help is instant."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from gradproof._cli.inputs import read_source
from gradproof._cli.terminal import Status, emit, guarded, progress, say, warn
from gradproof._compile.targets import target_names
from gradproof._errors import InputError
from gradproof._outputs import Outputs
from gradproof._report.formats import format_names
from gradproof._report.parts import Choice, Part, parts_named

if TYPE_CHECKING:
    from gradproof._api.sheet import Sheet

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep the last value of a repeated option, and drop the others."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one = not (option.multiple or getattr(option, "is_flag", True))
            if takes_one and given.count(option) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, and was given more than once.")
        return super().parse_args(ctx, args)


class Notation(StrEnum):
    TEXT = "text"
    LATEX = "latex"
    SHEET = "sheet"
    SYMPY = "sympy"


class Listing(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


SheetPath = Annotated[
    str, typer.Argument(metavar="SHEET", help="A sheet, or - for standard input.")
]
Of = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The objective. Default: the last scalar definition."),
]
Wrt = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="The variable, or several as in W,b.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that is not as gradproof wrote it.")
]


def _joined(names: list[str] | None) -> str | None:
    return ",".join(names) if names else None


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"gradproof {version('gradproof')}")
        raise typer.Exit


@app.callback()
def gradproof(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Derive, prove and compile the gradients and Hessians of a loss.

    \b
    A sheet states a loss in NumPy notation. Save this as logistic.sheet:
      X: Real[m, n]
      y: Binary[m]
      w: Real[n]
      p = sigmoid(X @ w)
      J = -mean(y*log(p) + (1 - y)*log(1 - p))
      assert grad(J, w) == X.T @ (p - y) / m

    \b
    Examples:
      gradproof check logistic.sheet
      gradproof derive logistic.sheet --wrt w --hessian --steps
      gradproof export logistic.sheet --wrt w --out logistic.py
      gradproof report logistic.sheet
      gradproof check notes.md

    Exit status: 0 nothing refuted, 1 something refuted, 2 bad input, 3 an internal error.
    """


@app.command(cls=_Command)
def check(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Sheets, notes (.md, .tex, .ipynb, .rst), folders, or - for a sheet on standard "
            "input.",
        ),
    ],
    hints: Annotated[
        str | None, typer.Option(metavar="FILE", help="Hints for notes, by line number.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail unless all is proved.")] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="List only failures and notices.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List every step and definition of notes.")
    ] = False,
    as_json: Json = False,
    listing: Annotated[
        Listing, typer.Option("--format", help="github writes annotations for GitHub Actions.")
    ] = Listing.TEXT,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write the notes as an annotated page.")
    ] = None,
    force: Force = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            metavar="N",
            min=1,
            help="Check N files at once. Default: as many as repay the start.",
        ),
    ] = None,
) -> None:
    """Prove or refute each claim of sheets and of notes.

    \b
    Examples:
      gradproof check logistic.sheet
      gradproof check notes.md --html checked.html
      gradproof check notes.md --verbose
      gradproof check paper.tex --hints paper.hints
      gradproof check --strict --json sheets/
      gradproof check --format github .

    \b
    In notes, a hint says what the formulas leave out:
      <!-- gradproof: y: Binary[m] -->
      % gradproof: skip
    """
    with guarded():
        from gradproof._cli.checking import check_paths
        from gradproof._cli.listings import LISTINGS

        if as_json and listing is Listing.GITHUB:
            raise InputError("give --json or --format, not both")
        if quiet and verbose:
            raise InputError("give --quiet or --verbose, not both")
        shown = LISTINGS[Listing.JSON if as_json else listing](strict, quiet, verbose)
        status = check_paths(paths, shown, hints=hints, html=html, force=force, workers=jobs)
        raise typer.Exit(status)


@app.command(cls=_Command)
def derive(
    sheet: SheetPath,
    of: Of = None,
    wrt: Wrt = None,
    hessian: Annotated[bool, typer.Option("--hessian", help="Derive the Hessian too.")] = False,
    steps: Annotated[bool, typer.Option("--steps", help="Show each step and its rule.")] = False,
    as_json: Json = False,
    notation: Annotated[Notation, typer.Option("--format", help="The notation.")] = Notation.TEXT,
) -> None:
    """Print derivatives as a textbook would.

    \b
    Examples:
      gradproof derive logistic.sheet --wrt w
      gradproof derive softmax.sheet --of J --wrt W --hessian --format latex
    """
    with guarded():
        from gradproof._cli.deriving import WRITERS

        if as_json and notation is not Notation.TEXT:
            raise InputError("give --json or --format, not both")
        with progress():
            derivation = _open(sheet).derive(of, _joined(wrt), hessian=hessian)
            written = WRITERS["json" if as_json else notation](derivation, steps)
        if as_json or notation is not Notation.TEXT:
            emit(written + "\n")
        else:
            say(written)


@app.command(cls=_Command)
def export(
    sheet: SheetPath,
    of: Of = None,
    wrt: Wrt = None,
    to: Annotated[
        str, typer.Option(metavar="|".join(target_names()), help="The array library.")
    ] = "numpy",
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a standalone Python module for a loss.

    It has value, gradient, value_and_gradient, hessian and hvp.

    \b
    Example:
      gradproof export logistic.sheet --wrt w --to jax --out logistic.py
    """

    def source() -> str:
        with progress():
            return _open(sheet).export(of, _joined(wrt), to)

    with guarded():
        if out is None or out == "-":
            emit(source())
        else:
            outputs = Outputs([sheet], force, warn)
            outputs.test(out)
            outputs.write({out: source()})


@app.command(cls=_Command)
def report(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Sheets, and topic scripts (.py), which are run. Default: the built-in topics.",
        ),
    ] = None,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")] = "reports",
    kind: Annotated[
        str, typer.Option("--format", metavar="|".join(format_names()), help="The file format.")
    ] = "html",
    of: Of = None,
    wrt: Wrt = None,
    added: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="PARTS", help=f"Add parts, or all: {', '.join(Part)}."),
    ] = None,
    omitted: Annotated[
        list[str] | None, typer.Option("--without", metavar="PARTS", help="Leave parts out.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The report's title.")] = None,
    topics: Annotated[
        list[str] | None,
        typer.Option("--topic", metavar="NAME", help="Only this built-in topic. May be repeated."),
    ] = None,
    force: Force = False,
) -> None:
    """Write a handout from your sheets and scripts, or the built-in report.

    A sheet's docstring gives the title, its comments the prose, and the message of an assert the
    title of that claim.

    \b
    Examples:
      gradproof report my.sheet --out handout
      gradproof report my.sheet --wrt w --with hessian,code --without steps
      gradproof report a.sheet b.sheet --title "Problem set 2" --format latex
      gradproof report my_topic.py
      gradproof report --topic ridge
    """
    with guarded():
        from gradproof._read.sheet import read_sheet
        from gradproof._report.writing import write_report

        sources = [
            Path(path) if path.lower().endswith(".py") else read_sheet(*read_source(path))
            for path in files or ()
        ]
        choice = Choice(
            of, _joined(wrt), parts_named(added or ()), parts_named(omitted or ()), title
        )
        outputs = Outputs(files or (), force, warn)
        written = write_report(sources, out, kind, warn, topics or (), outputs, choice)
        say("\n".join([*written.failures, written.summary, f"Wrote {written.path}"]))
        raise typer.Exit(Status.REFUTED if written.failures else Status.OK)


def _open(path: str) -> Sheet:
    from gradproof._api.sheet import Sheet

    return Sheet.from_text(*read_source(path))
