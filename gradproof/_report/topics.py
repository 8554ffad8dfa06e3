"""Chapters from topic scripts, each with its experiment: the built-in ones, and the user's."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from gradproof import _workers
from gradproof._api.topic.authoring import Topic, topic_of
from gradproof._api.topic.blocks import Block, Chapter, Heading, Kind, Role, Statement, plain
from gradproof._api.topic.scripts import (
    blaming,
    experiment_path,
    load_script,
    run_script,
    script_paths,
)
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
        progress(f"[{len(built)}/{len(chosen)}] {plain(chapter.title)}")
    chapters = tuple(chapter for _, chapter in sorted(built, key=itemgetter(0)))
    return Document("Linear models, derived and checked", chapters)


def _built(name: str, pictures: Kind | None) -> tuple[tuple[float, str], Chapter]:
    """A chapter, after the key of its place in the report."""
    topic = load_script("derivations", name).topic
    chapter = topic._chapter()
    if name in script_paths("numeric"):
        chapter = _with_experiment(chapter, load_script("numeric", name).topic._chapter())
    return (topic._order, name), _drawn(chapter, pictures)


def script_chapter(path: Path, progress: Callable[[str], None], pictures: Kind | None) -> Chapter:
    """Of a user's script. Its experiment is its own `experiment`, or the script in `numeric/`."""
    progress(str(path))
    names = run_script(path)
    chapter = _checked(topic_of(names, path), path, pictures)
    if isinstance(experiment := getattr(names, "experiment", None), Topic):
        return _with_experiment(chapter, _checked(experiment, path, pictures))
    if other := experiment_path(path):
        progress(str(other))
        return _with_experiment(
            chapter, _checked(topic_of(run_script(other), other), other, pictures)
        )
    return chapter


def _checked(topic: Topic, path: Path, pictures: Kind | None) -> Chapter:
    chapter = topic._chapter()
    with blaming(path):  # Matplotlib finds a bad label only when it draws
        return _drawn(chapter, pictures)


def _drawn(chapter: Chapter, pictures: Kind | None) -> Chapter:
    if pictures:
        for plot in chapter.plots:
            plot.picture(pictures)
    return chapter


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
    joined = (*chapter.blocks[:cut], *middle, *chapter.blocks[cut:])
    return Chapter(chapter.title, joined, chapter.is_read_back and experiment.is_read_back)


def _start_of_mistakes(blocks: Sequence[Block]) -> int:
    start = len(blocks)
    for position, block in enumerate(blocks):
        if isinstance(block, Heading):
            start = position
        elif isinstance(block, Statement) and block.role is Role.MISTAKE:
            return start
    return len(blocks)
