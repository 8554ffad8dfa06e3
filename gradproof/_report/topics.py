"""The built-in report: a chapter for each derivation, with the experiment of its name."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from operator import itemgetter

from joblib import Parallel, cpu_count, delayed

from gradproof import _workers
from gradproof._api.topic.blocks import Block, Chapter, Heading, Kind, Role, Statement
from gradproof._api.topic.scripts import load_script, script_paths
from gradproof._errors import InputError
from gradproof._report.document import Document

_MOST_WORKERS = 4  # each spends seconds on its imports


def topics_document(
    progress: Callable[[str], None], names: Sequence[str] = (), pictures: Kind | None = None
) -> Document:
    """With no names, every topic. The figures are drawn ahead, as `pictures`."""
    chosen = _chosen(names)
    progress("Deriving, checking and training")
    workers = min(len(chosen), cpu_count(), _MOST_WORKERS)
    # The longest scripts start first, so that no worker is left with one at the end.
    chosen.sort(key=lambda name: -script_paths("derivations")[name].stat().st_size)
    tasks = (delayed(_built)(name, pictures) for name in chosen)
    # joblib would warn of unfinished tasks when the run is terminated.
    warnings.filterwarnings("ignore", ".*tasks", UserWarning, "joblib")
    with _workers.starting():
        finished = Parallel(
            workers,
            return_as="generator_unordered",
            batch_size=1,
            initializer=_workers.end_with,
            initargs=(os.getpid(),),
        )(tasks)
    built = []
    for place, chapter in finished:
        built.append((place, chapter))
        progress(f"[{len(built)}/{len(chosen)}] {chapter.title}")
    chapters = tuple(chapter for _, chapter in sorted(built, key=itemgetter(0)))
    return Document("Linear models, derived and checked", chapters)


def _built(name: str, pictures: Kind | None) -> tuple[tuple[float, str], Chapter]:
    """A chapter, after the key of its place in the report."""
    topic = load_script("derivations", name).topic
    chapter = topic._chapter()
    if name in script_paths("numeric"):
        chapter = _with_experiment(chapter, load_script("numeric", name).topic._chapter())
    if pictures:
        for plot in chapter.plots:
            plot.picture(pictures)
    return (topic._order, name), chapter


def _chosen(names: Sequence[str]) -> list[str]:
    known = list(script_paths("derivations"))
    chosen = [name.lower().replace("-", "_").replace(" ", "_") for name in names]
    for name, written in zip(chosen, names, strict=True):
        if name not in known:
            raise InputError(f"there is no topic {written}; the topics are {', '.join(known)}")
    return list(dict.fromkeys(chosen)) or known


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
