"""What a decorated letter stands for: which array, and which of its entries.

A family is a letter with its accents and labels, named as a sheet would: `y_hat`, `S_w`.
`x`, `x_j`, `x^{(i)}` and `x_j^{(i)}` are uses of one family.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace

from gradproof._notes.scope import terms
from gradproof._notes.scope.terms import BOLD
from gradproof._notes.syntax import offsets, tree
from gradproof._notes.syntax.tree import Call, Name, Node, Number
from gradproof._printing.names import name_latex

Slot = str | int | Name  # an index letter, a position, or a class label as in `p_{y_i}`
Way = tuple[int, ...]  # of placing labels

_SCRIPTS = {"calligraphic": "mathcal", "blackboard": "mathbb", "fraktur": "mathfrak"}
_DENSITIES = ("P", "p", "Pr", "q")
_RELATIONS = {"=": "", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "in": "in"}
_OTHER = "_other"  # ends a family whose labels another has too, in other places
_SUPERSCRIPTS = {"star": "*", "plus": "+", "minus": "-", "dagger": r"\dagger"}


@dataclass(frozen=True)
class Use:
    """One appearance of a name. The sample's index is the first of `slots`."""

    name: Name
    family: str
    stem: str  # the family without its labels
    slots: tuple[Slot, ...] = ()
    upper: bool = False  # the first slot is a superscript
    entry: tuple[Slot, ...] = ()  # its slots as an entry of `stem`, when its labels are numbers
    hidden: tuple[str, ...] = ()  # index letters inside labels, as in `h_{t-1}`
    subjects: int = 0  # how many arguments of a call stand before its `|` or `;`
    events: tuple[str, ...] = ()  # index letters inside its events, as in `P(y_i = k)`

    @property
    def bold(self) -> bool:
        return self.name.font in BOLD

    @property
    def capital(self) -> bool:
        return self.name.text[0].isupper()

    @property
    def is_density(self) -> bool:
        return self.name.text in _DENSITIES

    @property
    def depth(self) -> int:
        return len(self.slots)

    def as_entry(self) -> Use:
        return replace(self, family=self.stem, slots=self.entry, entry=())


@dataclass(frozen=True)
class Alphabet:
    """How one document uses its letters."""

    indices: Collection[str] = ("i", "j", "k")
    twofold: Collection[str] = ()  # letters that it writes both plain and in a script font
    has_sigmoid_values: bool = False  # its sigma_n are values of the function sigma
    _uses: dict[Name, Use] = field(default_factory=dict)

    def telling_apart(self, names: Iterable[Name]) -> Alphabet:
        """With families of their own for `w^{(1)}` beside `w_1`, and `w_{j1}` beside `w_{1j}`."""
        uses = {name: self.use(name) for name in names}
        for aspect in (self._labels, self._order):
            keys = {name: aspect(use) for name, use in uses.items()}
            ways: dict[Hashable, set[Way]] = defaultdict(set)
            for group, way in keys.values():
                ways[group].add(way)
            for name, (group, way) in keys.items():
                if rank := sorted(ways[group]).index(way):
                    entry = uses[name].entry if aspect == self._order else ()
                    family = uses[name].family + _OTHER * rank
                    uses[name] = replace(uses[name], family=family, entry=entry)
        return replace(self, _uses=uses)

    def _labels(self, use: Use) -> tuple[Hashable, Way]:
        """How many labels stand above the name, and how many below."""
        places = use.name.upper, use.name.lower
        return use.family, tuple(sum(self._are_labels(scripts)) for scripts in places)

    def _order(self, use: Use) -> tuple[Hashable, Way]:
        """Where the labels stand among subscripts that are also indices."""
        are_labels = self._are_labels(use.name.lower)
        group = use.family, len(are_labels), sum(are_labels)
        return group, tuple(at for at, is_label in enumerate(are_labels) if is_label)

    def _are_labels(self, scripts: tuple[Node, ...]) -> list[bool]:
        return [_is_label(self._slot(part)) for script in scripts for part in _items(script)]

    def index(self, node: Node) -> str | None:
        """The letter, if the node is an index."""
        letter = letter_of(node)
        return letter if letter and letter.rstrip("'") in self.indices else None

    def unshifted(self, use: Use) -> Use:
        """`x_t` for `x_{t-1}`, which has its shape and its domain."""

        def plain(script: Node) -> Node:
            found = offsets.offset(script)
            if found is None or not found.names:
                return script
            letter = found.names[0][0]
            return replace(letter, font="") if letter.font == terms.FIXED else letter

        name = use.name
        own = replace(
            name, lower=tuple(map(plain, name.lower)), upper=tuple(map(plain, name.upper))
        )
        return use if own == name or use.family != self.use(name).family else self.use(own)

    def use(self, name: Name) -> Use:
        if name not in self._uses:
            self._uses[name] = self._use(name)
        return self._uses[name]

    def _use(self, name: Name) -> Use:
        scripts = [part for script in (*name.upper, *name.lower) for part in _items(script)]
        slots = [self._slot(script) for script in scripts]
        labels = [script for script, slot in zip(scripts, slots, strict=True) if _is_label(slot)]
        font = [name.font[:3]] * (name.font in _SCRIPTS and name.text in self.twofold)
        is_value = self.has_sigmoid_values and name.text == "sigma" and name.lower
        font += ["value"] if is_value else []
        stem = "_".join([name.text, *font, *name.accents, *["prime"] * name.primes])
        numbered = bool(labels) and None not in slots
        hidden = (self.index(part) for label in labels for part in tree.walk(label))
        return Use(
            name,
            "_".join([stem, *map(word, labels)]),
            stem,
            tuple(slot for slot in slots if slot is not None and not _is_label(slot)),
            bool(name.upper) and not _is_label(slots[0]),
            tuple(slot for slot in slots if slot is not None) if numbered else (),
            tuple(filter(None, hidden)),
        )

    def called(self, call: Call) -> tuple[Use, tuple[Node, ...]]:
        """The function and its arguments. In `P(y = 1 | x)` the event is part of the name."""
        use = self.use(call.function)
        events = [each for each in call.arguments if isinstance(each, tree.Relation)]
        ends = (n for n, each in enumerate(call.separators, 1) if each in ("|", ";"))
        subjects = call.arguments[: next(ends, None)]
        words = [self._event(event) for event in events if event in subjects]
        if use.is_density and not words:
            bar = call.separators.index("|") if "|" in call.separators else 0
            about = call.arguments[: bar + 1]
            words = [each.text for each in about if isinstance(each, Name)]
            words += ["given"] * ("|" in call.separators)
            if call.function.text == "p" and len(call.arguments) == 1 and words == ["x"]:
                words = []
        words += [self._event(event) for event in events if event not in subjects]
        letters = filter(None, (self.index(part) for each in events for part in tree.walk(each)))
        named = replace(
            use,
            family="_".join([use.family, *words]),
            entry=(),
            subjects=sum(each not in events for each in subjects),
            events=tuple(dict.fromkeys(letters)),
        )
        return named, tuple(each for each in call.arguments if each not in events)

    def _event(self, event: tree.Relation) -> str:
        first, *rest = event.operands
        words = [self.use(first).family if isinstance(first, Name) else word(first)]
        for relation, operand in zip(event.relations, rest, strict=True):
            words += filter(None, [_RELATIONS.get(relation, "is"), word(operand)])
        return "_".join(words)

    def families(self, node: Node) -> list[str]:
        """The families that a tree mentions, outside subscripts."""
        found: dict[str, None] = {}
        pending = [node]
        while pending:
            part = pending.pop()
            if isinstance(part, Name):
                found[self.use(part).family] = None
            elif isinstance(part, Call):
                function, arguments = self.called(part)
                found[function.family] = None
                pending += arguments
            else:
                pending += tree.children(part)
        return list(found)

    def _slot(self, script: Node) -> Slot | None:
        if isinstance(script, Number) and script.value.denominator == 1:
            return int(script.value)
        if letter := self.index(script):
            return letter
        if isinstance(script, Name) and not script.accents and not script.font:
            inner = (*script.upper, *script.lower)
            is_sampled = len(inner) == 1 and self.index(inner[0]) is not None
            if (is_sampled and script.text in "ytck") or script == Name("y"):
                return script
        return None


def letter_of(node: Node) -> str | None:
    """The text of a name that has no decoration but primes."""
    if isinstance(node, Name) and node == Name(node.text, primes=node.primes):
        return node.text + "'" * node.primes
    return None


def capitalised(family: str) -> str:
    """The matrix that would stack a family: `X` for `x`, `Theta` for `theta`."""
    return family[0].upper() + family[1:]


def spelling(use: Use) -> str:
    """The LaTeX of a name without its indices, in the author's font."""
    name = use.name
    written = name_latex(name.text)
    if name.font == "arrow":
        written = rf"\vec{{{written}}}"
    elif name.font:
        bold = "boldsymbol" if written.startswith("\\") else "mathbf"
        written = rf"\{_SCRIPTS.get(name.font, bold)}{{{written}}}"
    for accent in name.accents:
        above = _SUPERSCRIPTS.get(accent)
        written = f"{{{written}^{{{above}}}}}" if above else rf"\{accent}{{{written}}}"
    written += "'" * name.primes
    labelled = use.family.removeprefix(use.stem).replace(_OTHER, "")
    words = labelled.split("_") if name.lower or name.upper else []
    labels = ",".join(word if word.isdecimal() else name_latex(word) for word in words if word)
    if not labels:
        return written
    return (
        f"{{{written}^{{({labels})}}}}"
        if name.upper and not use.upper
        else f"{written}_{{{labels}}}"
    )


def _items(script: Node) -> tuple[Node, ...]:
    return script.items if isinstance(script, tree.Listing) else (script,)


def _is_label(slot: Slot | None) -> bool:
    return slot is None or isinstance(slot, int)


def word(node: Node) -> str:
    """A label as a part of an identifier: `t+1` is `t_1`, and `t-1` is `t_m1`."""
    match node:
        case Number(value):
            return str(value).replace("/", "over")
        case Name(text, _, accents, lower, upper, primes):
            return "_".join([text, *accents, *map(word, (*upper, *lower)), *["p"] * primes])
        case tree.Negative(operand):
            return f"m{word(operand)}"
        case tree.Relation((left, right), ("=",)) if isinstance(left, Name):
            return f"{left.text}_{word(right)}"
        case tree.Add(terms):
            return "_".join(map(word, terms))
    words = list(map(word, tree.children(node)))
    return "_".join(words) if words else "any"
