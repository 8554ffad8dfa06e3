"""The built-in report: a chapter for each derivation, with the experiment of its name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gradproof._api.topic.blocks import Block, Chapter, Heading, Role, Statement
from gradproof._api.topic.scripts import load_script, script_paths
from gradproof._errors import InputError
from gradproof._report.document import Document


def topics_document(progress: Callable[[str], None], names: Sequence[str] = ()) -> Document:
    """With no names, every topic."""
    topics = {name: load_script("derivations", name).topic for name in _chosen(names)}
    chapters = []
    for name in sorted(topics, key=lambda name: topics[name]._order):
        progress(f"[{len(chapters) + 1}/{len(topics)}] {topics[name]._title}")
        chapter = topics[name]._chapter()
        if name in script_paths("numeric"):
            chapter = _with_experiment(chapter, load_script("numeric", name).topic._chapter())
        chapters.append(chapter)
    return Document("Linear models, derived and checked", tuple(chapters))


def _chosen(names: Sequence[str]) -> list[str]:
    known = list(script_paths("derivations"))
    chosen = [name.lower().replace("-", "_").replace(" ", "_") for name in names]
    for name, written in zip(chosen, names, strict=True):
        if name not in known:
            raise InputError(f"there is no topic {written}; the topics are {', '.join(known)}")
    return chosen or known


def _with_experiment(chapter: Chapter, experiment: Chapter) -> Chapter:
    """The mistakes close the chapter, so the experiment goes before their section."""
    cut = _start_of_mistakes(chapter.blocks)
    middle = (Heading(experiment.title), *experiment.blocks)
    return Chapter(chapter.title, (*chapter.blocks[:cut], *middle, *chapter.blocks[cut:]))


def _start_of_mistakes(blocks: Sequence[Block]) -> int:
    start = len(blocks)
    for position, block in enumerate(blocks):
        if isinstance(block, Heading):
            start = position
        elif isinstance(block, Statement) and block.role is Role.MISTAKE:
            return start
    return len(blocks)
