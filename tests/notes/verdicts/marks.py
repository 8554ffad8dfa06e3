"""Short notes whose formulas are marked with the verdict that they must get.

| Mark    | The steps that end on its line               |
|---------|----------------------------------------------|
| `true`  | are all proved, and there is one             |
| `false` | include a refuted one                        |
| `open`  | are not refuted, and not all proved          |

Nothing on any other line may be refuted. A heading of level 1 starts another note.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from gradproof._notes.documents import parse_document
from gradproof._notes.findings import Fault, Notice, Remark, Step
from gradproof._notes.policy import findings_in

_MARK = re.compile(r"(?:<!--|%) (true|false|open)(?: -->)?$")


def check_document(document):
    """The findings by their kind, each in the order of the document."""
    places = {id(item): place for place, item in enumerate(document.items)}
    found = sorted(findings_in(document), key=lambda each: (places[id(each.formula)], each.start))
    kinds = {"steps": Step, "remarks": Remark, "notices": Notice, "faults": Fault}
    return SimpleNamespace(
        **{name: tuple(x for x in found if isinstance(x, kind)) for name, kind in kinds.items()}
    )


def findings(text, suffix=".md"):
    return check_document(parse_document(text, f"notes{suffix}"))


def line_of(step):
    return step.formula.line_at(step.end - 1).number


@dataclass
class Note:
    name: str
    text: str
    suffix: str

    def faults(self, may_skip=False):
        lines = self.text.split("\n")
        marks = {n: found[1] for n, line in enumerate(lines, 1) if (found := _MARK.search(line))}
        steps = findings("\n".join(_MARK.sub("", line) for line in lines), self.suffix).steps
        for number, line in enumerate(lines, 1):
            here = [step for step in steps if line_of(step) == number]
            verdicts = {str(step.result.verdict) for step in here}
            is_right = {
                "true": verdicts == {"proved"},
                "false": "refuted" in verdicts,
                "open": "refuted" not in verdicts and verdicts != {"proved"},
                None: "refuted" not in verdicts,
            }[marks.get(number)]
            if may_skip and number in marks:
                wrong = {"refuted"} if marks[number] == "true" else {"proved", "tested"}
                is_right = not verdicts & wrong
            is_broken = any("internal error" in step.result.reason for step in here)
            if is_broken or not is_right:
                yield line, [(str(s.result.verdict), s.result.reason, s.reading) for s in here]


def notes_in(path: Path):
    for text in filter(str.strip, re.split(r"(?m)^(?=# )", path.read_text(encoding="utf-8"))):
        title = text.split("\n")[0].removeprefix("# ") if text.startswith("# ") else ""
        yield Note(f"{path.stem}: {title}".rstrip(": "), text, path.suffix)
