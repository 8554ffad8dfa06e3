"""What each command, sign and word is, however it is spelled."""

from __future__ import annotations


def _spellings(table: dict[str, str]) -> dict[str, str]:
    """From each meaning and its spellings, to the meaning of each spelling."""
    return {spelling: meaning for meaning, all in table.items() for spelling in all.split()}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
GREEK = _GREEK_NAMES.split()
_LETTERS = {
    **{f"\\{form}{name}": name for name in GREEK for form in ("", "var", "up")},
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", GREEK, strict=True)),
    **_spellings({"ell": r"\ell ℓ", "infty": r"\infty \infin ∞", "i": r"\imath", "j": r"\jmath"}),
    r"\dd": "d",
    r"\eps": "epsilon",
    **_spellings({"Delta": r"\triangle \bigtriangleup ∆", "emptyset": r"\emptyset \varnothing ∅"}),
}

_SIGNS = {
    "sign": {"+": "+", "-": "- − –"},
    "operator": {
        "cdot": r"\cdot \cdotp \centerdot \bullet \sdot · ⋅ ∙ •",
        "times": r"\times ×",
        "*": r"* \ast \star ∗ ⋆",
        "odot": r"\odot ⊙",
        "circ": r"\circ ∘",
        "otimes": r"\otimes ⊗",
        "oslash": r"\oslash ⊘",
        "/": r"/ \div \slash ÷ ⁄ ∕",
    },
    "relation": {
        "=": r"= == \eq \equals",
        ":=": r":= \coloneqq \coloneq \colonequals \triangleq \doteq \defeq \eqdef ≔ ≜ ≝",
        "=:": r"=: \eqqcolon",
        "equiv": r"\equiv ≡",
        "<-": r"\leftarrow \gets \longleftarrow \larr \Leftarrow ←",
        "->": r"\to \rightarrow \longrightarrow \mapsto \longmapsto \rarr → ↦",
        "approx": r"\approx \simeq \cong \thickapprox \approxeq \asymp ≈ ≃ ≅",
        "propto": r"\propto \varpropto ∝",
        "sim": r"\sim \thicksim \backsim \lesssim \gtrsim ∼",
        "!=": r"\ne \neq ≠ !=",
        "<": r"< \lt",
        "<=": r"<= \le \leq \leqslant \leqq ≤ ⩽ ≦",
        ">": r"> \gt",
        ">=": r">= \ge \geq \geqslant \geqq ≥ ⩾ ≧",
        "<<": r"<< \ll ≪",
        ">>": r">> \gg ≫",
        "succ": r"\succ ≻",
        "succeq": r"\succeq \succcurlyeq ⪰ ≽",
        "prec": r"\prec ≺",
        "preceq": r"\preceq \preccurlyeq ⪯ ≼",
        "in": r"\in \isin ∈ ∊",
        "notin": r"\notin ∉",
        "subset": r"\subset \sub \sube \subseteq \subsetneq ⊂ ⊆",
        "perp": r"\perp \bot ⊥",
        ":": r": \colon \vcentcolon",
    },
    "keyword": {
        "implies": r"\Rightarrow \Longrightarrow \implies \therefore \Rarr \rArr \leadsto => ⇒ ⟹ ∴",
        "iff": r"\Leftrightarrow \Longleftrightarrow \iff \Lrarr \lrArr \leftrightarrow <=> ⇔ ⟺",
        "for": r"\forall ∀",
        "and": r"\land \wedge \& ∧",
        "or": r"\lor \vee ∨",
        "text": r"\because \exists \exist ∵ ∃",
    },
    "separator": {",": ", 、", ";": ";"},
    "stop": {".": ". 。"},
    "open": {
        "(": r"( \lparen \lgroup",
        "[": r"[ \lbrack \llbracket 【",
        "{": r"\{ \lbrace",
        "<": r"\langle \lang ⟨ 〈",
    },
    "close": {
        "(": r") \rparen \rgroup",
        "[": r"] \rbrack \rrbracket 】",
        "{": r"\} \rbrace",
        "<": r"\rangle \rang ⟩ 〉",
    },
    "either": {"+-": r"\pm \plusmn ±"},
    "rule": {"rule": r"\horzbar \vertbar \hrulefill ─ —"},
    "bar": {
        "|": r"| \vert \mid \lvert \rvert \arrowvert ∣",
        "||": r"\| \Vert \parallel \lVert \rVert \Arrowvert ‖ ∥",
    },
    "big": {
        "sum": r"\sum ∑",
        "prod": r"\prod ∏",
        "int": r"\int \intop ∫",
        "iint": r"\iint ∬",
        "iiint": r"\iiint ∭",
        "min": r"\min \inf \minimize",
        "max": r"\max \sup \maximize",
        "argmin": r"\argmin",
        "argmax": r"\argmax",
    },
    "nabla": {"nabla": r"\nabla \triangledown \bigtriangledown \grad ∇ ▽"},
    "partial": {"partial": r"\partial \part ∂"},
    "dots": {
        "...": r"... .. \dots \ldots \cdots \vdots \ddots \dotsc \dotsb \dotsm \hdots … ⋯ ⋮ ⋱"
    },
    "prime": {"'": r"' \prime ′ ’"},
    "factorial": {"!": "!"},
    "mark": {"T": r"\top \intercal \T \tran \transp \transpose ⊤", "dagger": r"\dagger \dag †"},
    "tab": {"&": "&"},
    "row": {"row": r"\\ \cr \newline"},
}

FUNCTIONS = _set(
    "log ln lg exp sin cos tan cot sec csc sech tanh sinh cosh arctan arcsin arccos det tr Tr "
    "trace Trace diag Diag sign sgn sigmoid Sigmoid softmax Softmax softplus logsumexp logit "
    "logdet relu ReLU Relu RELU erf sqrt abs rank vec Var Cov var cov"
)
"""Names that are always functions, so that they need no brackets."""

WORDS = FUNCTIONS | _set(
    "min max arg argmin argmax logistic cost Cost loss Loss MSE RMSE MAE RSS SSE SSR SST TSS NLL "
    "BCE KL LSE ELBO MLE MAP OLS net out err obj Obj reg sum avg std old new Pr eta phi psi rho "
    "tau cst DKL"
)
"""Names that are one word even when they are written as bare letters."""

SYMBOLS: dict[str, tuple[str, str]] = {
    **{f"\\{name}": ("word", name) for name in FUNCTIONS | {"arg", "Pr", "dim"}},
    **{spelling: ("letter", name) for spelling, name in _LETTERS.items()},
    **{
        spelling: (kind, meaning)
        for kind, table in _SIGNS.items()
        for spelling, meaning in _spellings(table).items()
    },
}
"""The kind of token and its text."""

KEYWORDS = {
    spelling.replace("_", " "): meaning
    for spelling, meaning in _spellings(
        {
            "if": "if when whenever provided 若 如果 当 si wenn falls если se jika",
            "for": "for for_all forall for_each for_every for_any 对于 pour für для para",
            "otherwise": "otherwise else o.w ow o/w elsewhere other others 其他 其它 否则 sinon "
            "sonst иначе",
            "where": "where with let since 其中 où avec wobei где donde onde",
            "subject to": "s.t st subject_to such_that s._t",
            "and": "and 且 和 et und и",
            "or": "or 或 ou oder или",
            "implies": "so then thus hence therefore i.e and_so and_thus and_hence and_therefore "
            "so_that which_gives which_implies implies 则 即 所以 因此",
            "iff": "iff if_and_only_if",
        }
    ).items()
}
BARE_KEYWORDS = _set("if for otherwise else where with when and or then")
OPTIMA = _spellings(
    {
        "min": "min minimize minimise Minimize inf",
        "max": "max maximize maximise Maximize sup",
        "argmin": "argmin Argmin ArgMin argMin arginf",
        "argmax": "argmax Argmax ArgMax argMax argsup",
    }
)

FONTS = _spellings(
    {
        "bold": r"\mathbf \boldsymbol \bm \pmb \bold \mathbfit \symbf \Bold \mathbold \vb",
        "arrow": r"\vec \Vec \overrightarrow \overarrow",
        "calligraphic": r"\mathcal \mathscr",
        "blackboard": r"\mathbb \mathbbm \mathds \Bbb",
        "fraktur": r"\mathfrak",
        "upright": r"\mathrm \mathit \mathsf \mathtt \mathnormal \mathup",
    }
)
FONT_SWITCHES = _spellings(
    {"bold": r"\bf \boldmath", "calligraphic": r"\cal", "upright": r"\rm \it \sf \tt"}
)
BLACKBOARD = {
    **_spellings({"R": r"\R \RR \Reals \reals \Re \real", "N": r"\N \natnums", "Z": r"\Z"}),
    r"\E": "E",
}
ACCENTS = _spellings(
    {
        "hat": "\\hat \\Hat \\widehat \u0302",
        "bar": "\\bar \\Bar \\widebar \\overbar \\overline \u0304 \u0305",
        "tilde": "\\tilde \\Tilde \\widetilde \u0303",
        "dot": "\\dot \\Dot \u0307",
        "ddot": "\\ddot \u0308",
        "check": r"\check \breve",
        "underline": r"\underline",
    }
)

SPACES = {
    **dict.fromkeys((r"\,", r"\thinspace"), 3),
    **dict.fromkeys((r"\:", r"\>", r"\medspace"), 4),
    **dict.fromkeys((r"\;", r"\thickspace"), 5),
    **dict.fromkeys(("\\ ", "\\\n", "\\\t", "~", r"\space", r"\nobreakspace"), 6),
    r"\enspace": 9,
    **dict.fromkeys((r"\quad", r"\qquad", r"\hfill"), 18),
}
"""Widths, of which 18 make a quad."""

TEXTS = {
    **dict.fromkeys(_set(r"\text \textrm \textit \textsf \texttt \textnormal \textup"), ""),
    **dict.fromkeys(_set(r"\textsc \mbox \hbox \emph \intertext"), ""),
    r"\textbf": "bold",
    **dict.fromkeys(_set(r"\operatorname \operatornamewithlimits"), "operator"),
}
"""Commands whose argument is text, with its font."""

FRACTIONS = _set(r"\frac \dfrac \tfrac \cfrac \nicefrac \sfrac")
STACKS = {r"\overset": "^", r"\stackrel": "^", r"\underset": "_"}
EXTENSIBLE = {
    r"\xlongequal": "=",
    r"\xrightarrow": r"\to",
    r"\xleftarrow": r"\gets",
    r"\xRightarrow": r"\implies",
}
ENCLOSING = {r"\norm": "||", r"\abs": "|"}
DERIVATIVES = _set(r"\pdv \dv \odv \partialderivative \derivative")
BINOMIALS = _set(r"\binom \dbinom \tbinom")
SIZES = _set(
    r"\left \right \middle \mleft \mright \big \Big \bigg \Bigg \bigl \Bigl \biggl \Biggl \bigr "
    r"\Bigr \biggr \Biggr \bigm \Bigm \biggm \Biggm"
)
INVISIBLE = _set(
    r"\! \limits \nolimits \displaystyle \textstyle \scriptstyle \scriptscriptstyle \nonumber "
    r"\notag \hline \hdashline \tiny \scriptsize \footnotesize \small \normalsize \large \Large "
    r"\LARGE \huge \Huge \strut \mathstrut \allowbreak \nobreak \displaybreak \relax \qed \qedhere "
    r"\negthinspace \negmedspace \negthickspace \square \blacksquare \Box \checkmark \noindent \/ "
    r"\qty \MoveEqLeft \smallskip \medskip \bigskip \centering \allowdisplaybreaks \eqno "
    r"\delimsize \normalfont \numberthis "
    "$ \\( \\) \\[ \\] \\- \u200b \u2061 \u2062 \ufeff"
)
DROPPED = {
    **dict.fromkeys(
        _set(
            r"\tag \label \color \phantom \vphantom \hphantom \vspace \mspace \eqref \ref \require "
            r"\cite \citep \citet \footnote \noalign \cline \cref \Cref \autoref \stepcounter "
            r"\refstepcounter \raisetag \tikzmark"
        ),
        1,
    ),
    **dict.fromkeys(_set(r"\addtocounter \setcounter \setlength"), 2),
    r"\definecolor": 3,
}
"""Commands that are left out, with the number of their arguments."""

KERNS = _set(r"\kern \mkern \hskip \mskip \raise \lower")
"""Commands that are left out together with a length, which needs no braces."""

WRAPPERS = {
    **dict.fromkeys(_set(r"\raisebox \scalebox \mathcolor \cssId \htmlId \htmlStyle"), 1),
    **dict.fromkeys(_set(r"\fcolorbox \resizebox"), 2),
    **dict.fromkeys(_set(r"\textcolor \colorbox \class \style \href \htmlClass \cancelto"), 1),
    **dict.fromkeys(
        _set(
            r"\boxed \fbox \bbox \mathop \mathbin \mathrel \mathord \mathopen \mathclose \smash "
            r"\mathclap \mathllap \mathrlap \ensuremath \cancel \bcancel \xcancel \substack "
            r"\lefteqn \shoveleft \shoveright \displaylines \red \blue \green \orange \purple "
            r"\mathsmaller \mathlarger \Aboxed \mathinner \mathpunct \vcenter \hl"
        ),
        0,
    ),
}
"""Commands that stand for their last argument, with the number of arguments before it."""

MATRICES = _set(
    "psmallmatrix bsmallmatrix matrix pmatrix bmatrix Bmatrix vmatrix Vmatrix smallmatrix array"
)
CASES = _set("cases dcases rcases")

UNREAD = _spellings(
    {
        "contour integrals are not checked": r"\oint ∮",
        "limits are not checked": r"\lim \limsup \liminf",
        "a formula with two signs is not checked": r"\mp ∓",
        "operations on sets are not checked": r"\cup \cap \bigcup \bigcap \setminus \backslash ∪ ∩",
        "rounding is not checked": r"\lfloor \rfloor \lceil \rceil",
        "a closing brace has no opening one": "}",
    }
)
"""Why a sign has no reading."""

PHRASES: dict[tuple[str, ...], tuple[str, str]] = {
    ("arg", "min"): ("big", "argmin"),
    ("arg", "max"): ("big", "argmax"),
    ("V", "a", "r"): ("word", "Var"),
    ("C", "o", "v"): ("word", "Cov"),
    ("const", "."): ("word", "const"),
    ("s", ".", "t"): ("keyword", "subject to"),
    ("subject to", "."): ("keyword", "subject to"),
    ("cdot", "cdot", "cdot"): ("dots", "..."),
    (".", ".", "."): ("dots", "..."),
    ("...", "..."): ("dots", "..."),
    ("...", "."): ("dots", "..."),
    ("perp", "perp"): ("relation", "perp"),
    (":", "="): ("relation", ":="),
    ("+", "="): ("bad", "+= is not read; write the update in full"),
    ("-", "="): ("bad", "-= is not read; write the update in full"),
    ("-", "-", "-"): ("rule", "rule"),
    (".", "*"): ("operator", "odot"),
    (".", "/"): ("operator", "oslash"),
}
"""Neighbours that make one token."""
