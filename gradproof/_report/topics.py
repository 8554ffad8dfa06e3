"""The built-in report: a chapter for each derivation, followed by the experiment of its name."""

from __future__ import annotations

from collections.abc import Callable

from gradproof._api.topic.blocks import Chapter, Heading
from gradproof._api.topic.scripts import load_script, script_paths
from gradproof._report.document import Document


def topics_document(progress: Callable[[str], None]) -> Document:
    topics = {name: load_script("derivations", name).topic for name in script_paths("derivations")}
    experiments = script_paths("numeric")
    chapters = []
    for name, topic in sorted(topics.items(), key=lambda item: item[1]._order):
        progress(topic._title)
        chapter = topic._chapter()
        if name in experiments:
            sequel = load_script("numeric", name).topic._chapter()
            chapter = Chapter(
                chapter.title, (*chapter.blocks, Heading(sequel.title), *sequel.blocks)
            )
        chapters.append(chapter)
    return Document("Linear models, derived and checked", tuple(chapters))
