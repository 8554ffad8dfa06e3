"""The `gradproof` command."""

from gradproof._cli import terminal
from gradproof._cli.commands import app


def main() -> None:
    terminal.prepare()
    app(prog_name="gradproof")
