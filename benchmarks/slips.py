"""Plant slips in any folder of notes, one at a time, and count those that `check` finds.

A slip flips one sign in a displayed chain of equalities, or in what a derivative is said to equal.
It is chosen from the text alone, before anything is checked.

    python benchmarks/slips.py FOLDER [--each 5] [--seed 0]
"""

import argparse
import random
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from gradproof._files import notes_format
from gradproof._notes.documents import outermost, read_document
from gradproof._notes.documents.records import Document, Formula
from gradproof._notes.findings import Step
from gradproof._notes.policy import findings_in
from gradproof._notes.syntax import parse_formula

DERIVATIVE = re.compile(r"\\partial|\\nabla|\\frac\{\s*d")
SCRIPT = re.compile(r"(?:_|\\(?:label|tag|text))\{[^{}]*\}|\^\{[(\[]?[^{}]{0,5}\}|[_^][+-]")
FLIPPED = {"+": "-", "-": "+"}


def signs(formula: Formula) -> list[int]:
    latex = formula.latex
    plain = SCRIPT.sub(lambda script: " " * len(script[0]), latex)
    found = []
    for statement in parse_formula(latex) if formula.display and latex.strip() else ():
        first, *others = statement.sides
        left = latex[first.start : first.end]
        equalities = sum(link.relation == "=" for link in statement.links)
        if equalities > (not DERIVATIVE.search(left) and bool(left.strip(" &\n"))):
            found += [at for x in others for at in range(x.start, x.end) if plain[at] in FLIPPED]
    return found


def steps(document: Document, last: Formula) -> list[Step]:
    """Those up to the formula after `last`, which may carry on its chain."""
    formulas = document.formulas
    later = formulas[formulas.index(last) + 2 :]
    found = takewhile(lambda each: each.formula not in later, findings_in(document))
    return [each for each in found if isinstance(each, Step)]


def outcome(document: Document, formula: Formula, at: int, before: list[Step]) -> str:
    latex = formula.latex
    wrong = replace(formula, latex=latex[:at] + FLIPPED[latex[at]] + latex[at + 1 :])
    items = tuple(wrong if item is formula else item for item in document.items)
    after = steps(replace(document, items=items), wrong)
    alarms = {(x.formula.line, x.start) for x in before if x.result.verdict == "refuted"}
    own = [x for x in after if x.formula is wrong and x.left <= at < x.end]
    if any((formula.line, step.start) in alarms for step in own):
        return "refuted before"
    if any(
        x.result.verdict == "refuted" and (x.formula.line, x.start) not in alarms for x in after
    ):
        return "refuted"
    verdicts = {str(step.result.verdict) for step in own}
    return "proved" if verdicts == {"proved"} else min(verdicts - {"proved"}, default="not a step")


def outcomes(path: str, count: int, seed: int) -> list[tuple[str, str]]:
    document, rng = read_document(path), random.Random(f"{seed} {Path(path).name}")
    formulas = [each for each in document.formulas if signs(each)]
    chosen = sorted(rng.sample(formulas, min(count, len(formulas))), key=formulas.index)
    before = steps(document, chosen[-1]) if chosen else []
    slips = [(each, rng.choice(signs(each))) for each in chosen]
    return [
        (f"{each.file}:{each.line_at(at).number}", outcome(document, each, at, before))
        for each, at in slips
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=5, help="slips in each document, at most")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.rglob("*") if notes_format(str(path)))
    documents = outermost([read_document(path) for path in paths if path.is_file()])
    counts: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        planted = partial(outcomes, count=options.each, seed=options.seed)
        for found in pool.map(planted, [each.path for each in documents]):
            for place, verdict in found:
                counts[verdict] += 1
                print(f"{place}: {verdict}", flush=True)
    told = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    print(f"{counts.total()} slips: {told}")


if __name__ == "__main__":
    main()
