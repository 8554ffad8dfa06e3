"""Plant slips in any folder of notes, one at a time, and count those that `check` finds.

A slip flips one sign on the right of a formula that has a derivative or a chain of equalities. It
is chosen from the text alone, before anything is checked.

    python benchmarks/slips.py FOLDER [--each 5] [--seed 0]
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gradproof._files import notes_format
from gradproof._notes.documents import outermost, read_document
from gradproof._notes.documents.records import Document, Formula
from gradproof._notes.policy import check_document

DERIVATIVE = re.compile(r"\\partial|\\nabla|\\frac\{\s*d")
SCRIPT = re.compile(r"[_^]\{[^{}]*\}|\\(?:label|tag|text)\{[^{}]*\}")
FLIPPED = {"+": "-", "-": "+"}


def signs(formula: Formula) -> list[int]:
    plain = SCRIPT.sub(lambda script: " " * len(script[0]), formula.latex)
    if plain.count("=") < (1 if DERIVATIVE.search(plain.partition("=")[0]) else 2):
        return []
    return [at for at in range(plain.index("="), len(plain)) if plain[at] in FLIPPED]


def outcomes(document: Document, count: int, rng: random.Random) -> Iterator[tuple[str, Formula]]:
    formulas = [each for each in document.formulas if each.display and signs(each)]
    chosen = rng.sample(formulas, min(count, len(formulas)))
    slips = [(each, rng.choice(signs(each))) for each in chosen]
    alarms = refuted(document) if slips else set()
    for formula, at in slips:
        latex = formula.latex
        wrong = replace(formula, latex=latex[:at] + FLIPPED[latex[at]] + latex[at + 1 :])
        items = tuple(wrong if item is formula else item for item in document.items)
        steps = check_document(replace(document, items=items)).steps
        own = [step for step in steps if step.formula is wrong and step.start <= at < step.end]
        verdicts = {str(step.result.verdict) for step in own}
        if any((formula, step.start) in alarms for step in own):
            yield "refuted before", formula
        elif any(step.formula is wrong and is_new(step, formula, alarms) for step in steps):
            yield "refuted", formula
        else:
            yield min(verdicts, default="not a step"), formula


def refuted(document: Document) -> set:
    steps = check_document(document).steps
    return {(step.formula, step.start) for step in steps if step.result.verdict == "refuted"}


def is_new(step, formula: Formula, alarms: set) -> bool:
    return step.result.verdict == "refuted" and (formula, step.start) not in alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=5, help="slips in each document, at most")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.rglob("*") if notes_format(str(path)))
    counts: Counter[str] = Counter()
    for document in outermost([read_document(path) for path in paths if path.is_file()]):
        rng = random.Random(f"{options.seed} {Path(document.path).name}")
        for outcome, formula in outcomes(document, options.each, rng):
            counts[outcome] += 1
            print(f"{formula.file}:{formula.line}: {outcome}", flush=True)
    found = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    print(f"{counts.total()} slips: {found}")


if __name__ == "__main__":
    main()
