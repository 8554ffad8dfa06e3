"""The `gradproof` command."""

import gc

from gradproof._cli import terminal
from gradproof._cli.commands import app


def main() -> None:
    gc.set_threshold(50_000)  # the default spends a sixth of a long check on looking for cycles
    terminal.prepare()
    app(prog_name="gradproof")
