"""The output of `gradproof derive`, in each notation. A writer also takes whether to show steps."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from gradproof._api.derivation import Forms
from gradproof._api.forms import Form, Step
from gradproof._api.optima import OPTIMA


def _json(derivation: Forms, steps: bool) -> str:
    fields: dict[str, Any] = {}
    for name, form in derivation.forms.items():
        if variable := name.partition("gradient by ")[2]:
            fields.setdefault("gradients", {})[variable] = _form_json(form)
        else:
            fields[name] = _form_json(form)
    if derivation.finite_when:
        fields["finite_when"] = derivation.finite_when
    if steps:
        forms = derivation.forms.items()
        fields["steps"] = [_step_json(name, step) for name, form in forms for step in form.steps]
    return json.dumps(fields)


def _form_json(form: Form) -> dict[str, Any]:
    keys = ("numpy", "where", "latex", "index_latex", "index_equation", "conditions", "verdict")
    more = {"points": form.points} if len(form.points) > 1 else {}
    return {key: getattr(form, key) for key in keys} | more


def _step_json(name: str, step: Step) -> dict[str, Any]:
    keys = ("rule", "before", "after", "where", "latex", "verdict")
    return {"of": name} | {key: getattr(step, key) for key in keys}


def _latex(derivation: Forms, steps: bool) -> str:
    from gradproof._report.appendix import appendix

    return appendix(derivation, steps)


def _sheet(derivation: Forms, steps: bool) -> str:
    """Lines to append to the sheet. Steps are comments, as they may use undeclared directions."""
    lines: list[str] = []
    defined: set[str] = set()
    for name, form in derivation.forms.items():
        lines += _commented(form) if steps else []
        lines += [f"{new} = {body}" for new, body in form.where.items() if new not in defined]
        defined.update(form.where)
        if name in OPTIMA:
            assumed = (f"assume({each})" for each in derivation.finite_when)
            lines += [line for line in assumed if line not in lines]
        lines.append(f"assert {form.claim}  # the {name}: {form.status}")
    return "\n".join(lines)


def _sympy(derivation: Forms, steps: bool) -> str:
    from gradproof._cli.sympy_script import preamble, source  # SymPy is slow to import

    lines = preamble(form.sympy for form in derivation.forms.values())
    for name, form in derivation.forms.items():
        lines += _commented(form) if steps else []
        lines.append(
            f"{name.replace(' ', '_')} = {source(form.sympy)}  # the {name}: {form.status}"
        )
    return "\n".join(lines)


def _commented(form: Form) -> list[str]:
    return [f"# {line}" for step in form.steps for line in repr(step).splitlines()]


WRITERS: dict[str, Callable[[Forms, bool], str]] = {
    "text": Forms.text,
    "json": _json,
    "latex": _latex,
    "sheet": _sheet,
    "sympy": _sympy,
}
