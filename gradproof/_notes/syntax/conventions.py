r"""Macros that authors define outside the document, where the name leaves no doubt of the meaning.

They apply only to commands that neither the document nor the grammar defines.
"""

from __future__ import annotations

import re

from gradproof._notes.syntax.vocabulary import FUNCTIONS, GREEK

_PLAIN = {
    r"\frac{1}{2}": "half",
    r"\mid": "given cond",
    r"\mathbb{E}": "EE Ex bbE Ebb Expect expect Expectation expectation",
    r"\mathbb{P}": "P PP Prob prob",
    r"\mathbb{R}": "bbR Rbb",
    r"\mathbb{1}": "ind indic indicator Ind",
    r"\mathbf{1}": "1 one ones vone bone bfone",
    r"\mathbf{0}": "0 zero zeros vzero bzero bfzero",
    r"\mathcal{N}": "normal Normal gauss Gauss gaussian Gaussian",
    r"\mathcal{L}": "Ls Loss loss",
    r"\mathrm{KL}": "KL kl Dkl DKL",
    r"\mathrm{ELBO}": "ELBO elbo",
    r"\mathrm{const}": "const",
    r"\mathrm{d}": "d rmd ud dif diff",
    r"\partial": "pa pd",
    r"\odot": "hadamard",
    r"\otimes": "kron",
    r"\top": "tp trans Trans",
    r"\sim": "iid simiid",
    **{rf"\mathrm{{d}} {letter}": f"d{letter}" for letter in "txyz"},
    r"\mathrm{d} \theta": "dtheta",
}
_WITH_ARGUMENTS = {
    r"\mathbf{#1}": "b v bb bs mb mbf bfm ve vv vc vect vek vecb bvec mat mtx matr mx",
    r"\mathcal{#1}": "mc mcal",
    r"\mathbb{#1}": "mbb",
    r"\hat{#1}": "wh",
    r"\tilde{#1}": "wt",
    r"\bar{#1}": "ol",
    r"\left(#1\right)": "paren parens pr rbr",
    r"\left[#1\right]": "bracket brackets sbr",
    r"\left\{#1\right\}": "set braces cbr",
    r"\mathbb{E}[#1]": "EE Ex Expect expect Expectation expectation",
    r"\mathbb{E}_{#1}[#2]": "EE Ex Expect expect Expectation expectation underE",
    r"\mathbb{P}(#1)": "P PP Prob prob",
    r"\mathbb{1}[#1]": "ind indic indicator Ind",
    r"\mathrm{KL}(#1)": "KL kl Dkl DKL",
    r"\mathrm{KL}(#1 \| #2)": "KL kl Dkl DKL kldiv infdiv",
    r"\mathcal{N}(#1, #2)": "normal Normal gauss Gauss gaussian Gaussian",
    r"\langle #1 \rangle": "inner ip inprod innerprod dotp",
    r"\langle #1, #2 \rangle": "inner ip inprod innerprod dotp",
    r"\frac{\partial #1}{\partial #2}": "pd pp pder pderiv pdiff pfrac parder fracpartial",
    r"\frac{d #1}{d #2}": "deriv der od",
    r"\begin{bmatrix}#1\end{bmatrix}": "bmat pmat pmatrix bmatrix",
    r"\begin{matrix}#1\end{matrix}": "matrix",
    r"\begin{aligned}#1\end{aligned}": "eqalign",
    r"\begin{cases}#1\end{cases}": "cases",
}
_MEANINGS = {
    (f"\\{name}", len(set(re.findall(r"#\d", meaning)))): meaning
    for meaning, names in (_PLAIN | _WITH_ARGUMENTS).items()
    for name in names.split()
}
_LETTER = rf"(?P<letter>(?:var)?(?:{'|'.join(GREEK)})|[A-Za-z])"
_CAPITAL = r"(?P<letter>[A-Z])"
# The prefixes of one letter are those of the Deep Learning Book: \vx, \mW, \evx, \gL, \sR.
_LETTERS = {
    re.compile(pattern): command
    for pattern, command in {
        rf"(?:ev|em|erv|erm|et|r){_LETTER}": r"\mathnormal",
        rf"(?:c|g|cal|mc){_CAPITAL}": r"\mathcal",
        rf"{_CAPITAL}cal": r"\mathcal",
        rf"(?:s|bb){_CAPITAL}": r"\mathbb",
        rf"(?:b|bf|bm|bs|bold|mb|v|vec|rv){_LETTER}": r"\mathbf",
        rf"(?:m|rm|t|mat)(?=[A-Z]){_LETTER}": r"\mathbf",
        rf"{_LETTER}(?:b|bf|v|vec)": r"\mathbf",
        r"(?P<letter>[huwxyzABFGHIKMQUWXY])(?P=letter)?": r"\mathbf",
        rf"{_LETTER}hat": r"\hat",
        rf"hat{_LETTER}": r"\hat",
        rf"{_LETTER}bar": r"\bar",
        rf"{_LETTER}tilde": r"\tilde",
    }.items()
}
# TeX's own commands, and fonts, that only look like a letter with a prefix.
_NO_LETTERS = re.compile(r"\\(bs|mbf?|[acls]b|lv|r[qbv]|hbar|pb|ss|vs|br|ev)")


def usual_meaning(command: str, groups: int) -> tuple[str, int] | None:
    """The LaTeX for a command that this many pairs of braces follow, and how many it takes."""
    for taken in range(groups, 0, -1):
        if meaning := _MEANINGS.get((command, taken)):
            return meaning, taken
    if meaning := _MEANINGS.get((command, 0)):
        return meaning, 0
    if groups or _NO_LETTERS.fullmatch(command):
        return None
    if command[1:].lower() in FUNCTIONS:
        return f"\\{command[1:].lower()}", 0
    for pattern, style in _LETTERS.items():
        if found := pattern.fullmatch(command[1:]):
            letter = "\\" + found["letter"] if found["letter"][1:] else found["letter"]
            return f"{style}{{{letter}}}", 0
    return None
