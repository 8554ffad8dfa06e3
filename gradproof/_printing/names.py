"""A user's name in LaTeX. Whatever it holds, it stays text."""

from __future__ import annotations

import re

_WORDS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _WORDS.split(), strict=True))
_LETTERS = {
    **GREEK,
    **{word: word for word in GREEK.values()},
    **dict.fromkeys(("lam", "lamda", "lmbda", "lambda_"), "lambda"),
    "eps": "varepsilon",
    "ell": "ell",
}
_ACCENTED = re.compile(r"(.+?)_?(hat|bar|tilde)")
_SUBSCRIPTED = re.compile(r"([^\W\d_]+)(?:_|(?=\d))([^\W_]+(?:_[^\W_]+)*)")
_ESCAPES = {
    **{char: f"\\{char}" for char in "_{}#$%& "},
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": r"\langle ",
    ">": r"\rangle ",
    **{char: f"\\{word} " for char, word in GREEK.items()},
}


def name_latex(name: str) -> str:
    """`alpha`, `W1`, `theta_0`, `y_hat`, `w_star` and `dw` as mathematics; other words upright."""
    if notation := _notation(name):
        return notation
    differential = name.startswith("d") and _notation(name[1:])
    return rf"\mathrm{{d}}{differential}" if differential else word_latex(name)


def _notation(name: str) -> str | None:
    if letter := letter_latex(name):
        return letter
    if name.endswith("_star") and (letter := letter_latex(name.removesuffix("_star"))):
        return f"{letter}^{{*}}"
    parts = _SUBSCRIPTED.fullmatch(name)
    if parts and (letter := letter_latex(parts[1])):
        subscripts = (
            each if each.isdecimal() else word_latex(each) for each in parts[2].split("_")
        )
        return f"{letter}_{{{','.join(subscripts)}}}"
    return None


def letter_latex(name: str) -> str | None:
    if len(name) == 1 and name.isascii() and name.isalpha():
        return name
    if word := _LETTERS.get(name.removeprefix("\\")):
        return f"\\{word}"
    parts = _ACCENTED.fullmatch(name)
    if (
        parts
        and (len(parts[1]) == 1 or parts[1] in _LETTERS)
        and (letter := letter_latex(parts[1]))
    ):
        return f"\\{parts[2]}{{{letter}}}"
    return None


def word_latex(name: str) -> str:
    return letter_latex(name) or rf"\mathrm{{{''.join(map(_character, name))}}}"


def _character(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    if not char.isprintable():
        return "?"
    return char if char.isascii() else rf"\text{{{char}}}"
