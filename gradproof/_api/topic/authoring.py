"""The public way to write a chapter."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from gradproof._api.topic import blocks, exposition
from gradproof._api.topic.blocks import Chapter, Role, Standing
from gradproof._api.topic.entries import Assertion, Entry, Given, Objective, Optimisation, checked
from gradproof._api.topic.scripts import place_of
from gradproof._api.topic.terminal import terminal_text
from gradproof._errors import InputError
from gradproof._printing.sympy_names import Sympy, sympy_input
from gradproof._read.sympy_claims import assumed_input

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Topic:
    """A chapter, stated call by call. Any text but the title may hold `$maths$`.

    Nothing is derived or checked until the topic is run or put in a report, where chapters are
    sorted by `order`.
    """

    def __init__(self, title: str, order: float = 0) -> None:
        self._title, self._order = _text(title), order
        self._entries: list[Entry] = []
        self._lines: list[tuple[str, int]] = []  # the file and line that stated each entry

    def section(self, heading: str) -> None:
        self._add(blocks.Heading(_text(heading)))

    def say(self, paragraph: str) -> None:
        self._add(blocks.Paragraph(_text(paragraph)))

    def given(self, *names: Sympy) -> None:
        """Show these symbols and definitions here, and not where they are first used."""
        self._add(Given(tuple(map(sympy_input, names))))

    def derive(self, f: Sympy, x: Sympy, *, assume: Sympy = ()) -> None:
        """Show the gradient and Hessian of an objective, with their steps and generated code.

        By a list of variables, show the gradient by each, and the optimum if one is found.
        """
        given = assumed_input(assume)
        is_list = isinstance(x, list | tuple)
        self._add(Optimisation(f, tuple(x), given) if is_list else Objective(f, x, given))

    def claim(
        self, title: str, left: Sympy, right: Sympy | None = None, *, assume: Sympy = ()
    ) -> None:
        """A claim in any form that `check` takes. The topic fails if it is refuted."""
        self._add(Assertion(_text(title), left, right, Role.CLAIM, assumed_input(assume)))

    def result(
        self, title: str, left: Sympy, right: Sympy | None = None, *, assume: Sympy = ()
    ) -> None:
        """A claim that stands out, as what the chapter has been leading to."""
        self._add(Assertion(_text(title), left, right, Role.RESULT, assumed_input(assume)))

    def mistake(
        self, title: str, left: Sympy, right: Sympy | None = None, *, assume: Sympy = ()
    ) -> None:
        """A false claim. The topic fails unless it is refuted."""
        self._add(Assertion(_text(title), left, right, Role.MISTAKE, assumed_input(assume)))

    def cite(self, name: str, theorem: str) -> None:
        """A known theorem, labelled as taken on trust."""
        self._add(blocks.Statement(Standing.CITED, f"{name}. {theorem}"))

    def confirm(self, title: str, holds: object) -> None:
        """A fact about an experiment's numbers. The topic fails unless it holds."""
        standing = Standing.MEASURED if holds else Standing.REFUTED
        self._add(blocks.Statement(standing, _text(title)))

    def table(self, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
        """Floats are shown to eight decimal places."""
        cells = tuple(tuple(map(_cell, row)) for row in rows)
        titles = tuple(map(str, header))
        if uneven := [row for row in cells if len(row) != len(titles)]:
            raise InputError(f"the header has {len(titles)} cells, and a row {len(uneven[0])}")
        self._add(blocks.Table(titles, cells))

    def figure(self, caption: str, xlabel: str, ylabel: str) -> Axes:
        """Matplotlib axes with a colour-blind-safe palette. What has a label joins the legend."""
        return self.panels(caption, xlabel, ylabel, [""])[0]

    def panels(self, caption: str, xlabel: str, ylabel: str, titles: Sequence[str]) -> list[Axes]:
        """One figure with a panel for each title. They share their scales and their legend."""
        from gradproof._api.topic.figures import new_figure  # slow, and derivations draw nothing

        figure = new_figure(xlabel, ylabel, titles)
        self._add(blocks.Plot(_text(caption), figure))
        return figure.axes

    def run(self) -> None:
        """Check everything and print the results. Exit with status 1 if a check fails."""
        chapter = self._chapter()
        print(terminal_text(chapter))
        if failures := sum(statement.failed for statement in chapter.statements):
            raise SystemExit(f"Failed checks: {failures}")

    def _add(self, entry: Entry) -> None:
        frame = sys._getframe()
        while frame.f_back and frame.f_globals is globals():
            frame = frame.f_back
        self._entries.append(entry)
        self._lines.append((frame.f_code.co_filename, frame.f_lineno))

    def _chapter(self) -> Chapter:
        """An entry is checked long after it was stated, so its error is given that line."""
        begun: list[tuple[str, int]] = []

        def entries() -> Iterator[Entry]:
            for entry, line in zip(self._entries, self._lines, strict=True):
                begun.append(line)
                yield entry

        try:
            return exposition.chapter(blocks.escaped(self._title), checked(entries()))
        except InputError as error:
            if not error.place and os.path.isfile(begun[-1][0]):
                error.place = place_of(*begun[-1])
            raise


def topic_of(names: object, script: object) -> Topic:
    """The `topic` among the names that a script defines."""
    if not isinstance(topic := getattr(names, "topic", None), Topic):
        raise InputError(f'{script}: defines no topic; write topic = gradproof.Topic("A title")')
    return topic


def _text(given: object) -> str:
    if not isinstance(given, str):
        raise InputError(f"expected text as the first argument, not {type(given).__name__}")
    return given


def _cell(value: object) -> str:
    return f"{value:z.8f}".replace("-", "−") if isinstance(value, float) else str(value)
