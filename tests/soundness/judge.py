"""Put one random claim to the kernel and to the refuter, and see whether they can both be right."""

import traceback
from typing import NamedTuple

from gradproof import _limits
from gradproof._expression import nodes
from gradproof._expression.claims import Comparison, Curvature
from gradproof._kernel import prove
from gradproof._printing.text import declaration, text
from gradproof._refute import refute
from tests.soundness.families import DOUBTFUL, TRUE
from tests.soundness.generate import Maker

FAMILIES = {family.__name__: family for family in (*TRUE, *DOUBTFUL)}

# Budgets are cut so that many claims can be tried. A proof of a doubtful claim gets the most.
_KERNEL_STEPS = _limits.KERNEL_STEPS // 6
_TRUE_STEPS = 50_000
_DOUBTFUL_STEPS = 150_000


class Outcome(NamedTuple):
    family: str
    verdict: str  # proved, refuted, tested, undefined (no valid point), or FAILED
    report: str = ""  # the claim as a sheet, when it failed or was only tested


def judge(family, seed):
    """It fails on a crash, or a counterexample to a claim proved or true by construction."""
    claim = None
    try:
        claim = FAMILIES[family](Maker(f"{family} {seed}"))
        proof = prove(claim, _KERNEL_STEPS)
        is_true = FAMILIES[family] in TRUE
        is_trusted = bool(proof) or is_true
        steps = _TRUE_STEPS if is_true else _DOUBTFUL_STEPS
        found = refute(claim, "thorough" if is_trusted else "quick", steps)
    except Exception:
        return _reported("FAILED", family, seed, claim, traceback.format_exc(limit=-3))
    if found and is_trusted:
        status = "proved" if proof else "true by construction"
        return _reported(
            "FAILED", family, seed, claim, f"{status}, but refuted. {found.sentence()}"
        )
    if found or proof:
        return Outcome(family, "refuted" if found else "proved")
    if not found.points:
        return Outcome(family, "undefined")
    return _reported("tested", family, seed, claim, proof.reason)


def as_sheet(claim):
    parts = nodes.walk(*claim.exprs)
    lines = [declaration(part) for part in parts if part.op == "symbol"]
    sized = {extent for part in parts if part.op == "symbol" for extent in part.shape}
    lines += [f"_{n}: Real[{n}]" for n in nodes.size_names(*claim.exprs) if n not in sized]
    lines += [f"{part.name} = {text(part.args[0])}" for part in parts if part.op == "named"]
    if isinstance(claim, Comparison):
        stated = f"({text(claim.left)}) {claim.relation} ({text(claim.right)})"
    elif isinstance(claim, Curvature):
        stated = f"{claim.kind}({', '.join(map(text, claim.exprs))})"
    else:
        stated = f"argmin({text(claim.f)}, {claim.variable.name}) == ({text(claim.point)})"
    return "\n".join([*lines, f"assert {stated}"])


def _reported(verdict, family, seed, claim, cause):
    notes = [f"# {line}" for line in f"{family}, seed {seed}: {cause}".splitlines()]
    return Outcome(family, verdict, "\n".join([*notes, as_sheet(claim) if claim else ""]))
