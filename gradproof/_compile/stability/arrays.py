"""Makes every formula of some arrays accurate, and finds the softmaxes among their sums.

The scalar formulas are handed to `search` with a symbol for each entry. An entry of a softmax is
there the sigmoid of its log-odds, so that 1 - p and log(p) need no rules of their own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, product

from gradproof._calculus.build import ONE, add, factors, mul
from gradproof._compile.stability.exponents import splits
from gradproof._compile.stability.reading import is_exponential
from gradproof._compile.stability.search import Stabiliser
from gradproof._compile.tensors.entries import (
    CLOSED,
    SOFTMAXES,
    Index,
    along,
    atom_of,
    entries,
    entry,
    fresh,
    indices_of,
    opened,
    own_indices,
    parts,
    renamed,
    replaced,
    sibling,
)
from gradproof._compile.tensors.sums import rewritten, summed, unit_indices
from gradproof._expression.domains import Domain
from gradproof._expression.functions import exp, log, sigmoid, softplus
from gradproof._expression.nodes import Expr, node, symbol, symbols, walk, with_args

_TRIALS = 8
_ENTRY_DOMAINS = {
    Domain.ONE_HOT: Domain.BINARY,
    Domain.SIMPLEX: Domain.NON_NEGATIVE,
    Domain.SYMMETRIC: Domain.REAL,
    Domain.POS_DEF: Domain.REAL,
}


class ArrayStabiliser:
    """Remembers its proofs, since a formula comes back in each derivative."""

    def __init__(self) -> None:
        self._data: set[Expr] = set()
        self._odds: set[Expr] = set()
        self._scalar = Stabiliser(self._data, self._odds)
        self._normalisers: list[Expr] = []  # the logsumexp of each softmax met
        self._divisors: set[Expr] = set()

    def __call__(self, roots: Sequence[Expr], centring: bool = False) -> list[Expr]:
        """With `centring`, the results may hold `centred`, which has no derivative."""
        nodes = walk(*roots)
        self._normalisers = [sibling("logsumexp", part) for part in nodes if part.op in SOFTMAXES]
        self._divisors = {atom for part in nodes if part.op in CLOSED for atom in _divisors(part)}
        return rewritten(roots, partial(self._formula, centring=centring), self._sum)

    def _sum(self, atom: Expr, body: Expr, over: Sequence[Index]) -> Expr | None:
        return self._sum_of_exponentials(atom, body, over) or self._sum_of_scores(body, over)

    def _sum_of_exponentials(self, atom: Expr, body: Expr, over: Sequence[Index]) -> Expr | None:
        """exp(z) is softmax(z) * exp(logsumexp(z)), and the last factor leaves the sum."""
        ways = list(splits(body, over))
        if not ways:
            return None
        axes = [index for index in over if index in indices_of(ways[0][0])]
        if axes and atom in self._divisors:
            totals = [along("logsumexp", scores, axes).args[0] for scores, _ in ways]
            self._normalisers += totals[-1:] * (totals[0] not in self._normalisers)
        choices = (axes, *([index] for index in axes)) if axes else ()
        for (scores, rest), chosen in product(ways, choices):
            normaliser = along("logsumexp", scores, chosen)
            if normaliser.args[0] in self._normalisers:
                return summed(mul(rest, along("softmax", scores, chosen), exp(normaliser)), over)
        return None

    def _sum_of_scores(self, body: Expr, over: Sequence[Index]) -> Expr | None:
        """In sum(y * z) with labels y, z is log_softmax(z) + logsumexp(z)."""
        powers = factors(body).powers
        for base, index in product(powers, over):
            labels = [each for each in powers if each is not base and index in indices_of(each)]
            wide = indices_of(base)
            if powers[base] != 1 or index not in wide or not labels:
                continue
            if not set(indices_of(*labels)) <= set(wide) or not any(
                map(_is_label, entries(*labels))
            ):
                continue
            for scores in self._scores_with(base, index):
                rest = mul(body / scores)
                halves = (along(op, scores, [index]) for op in ("log_softmax", "logsumexp"))
                return add(*(summed(mul(rest, half), over) for half in halves))
        return None

    def _scores_with(self, base: Expr, index: Index) -> Iterator[Expr]:
        """The multiples of `base` by scalars that have a softmax along `index`."""
        for normaliser in self._normalisers:
            coefficient, powers = factors(normaliser.args[0].args[0])
            scalars = {each: k for each, k in powers.items() if not indices_of(each)}
            if not coefficient or any(k > 0 and _may_vanish(each) for each, k in scalars.items()):
                continue  # the sum would be divided by it
            scale = mul(coefficient, *(each**k for each, k in scalars.items()))
            for scores in (mul(scale, base), mul(base, scale)):
                if along("logsumexp", scores, [index]).args[0] is normaliser:
                    yield scores

    def _formula(self, formula: Expr, centring: bool) -> Expr:
        if not any(is_exponential(p.op) or p.op in ("add", "sub") for p in parts(formula)):
            return formula
        formula = _with_softmaxes(formula)
        best = self._stable(formula)
        for leaf, meaning in islice(_substitutes(formula, centring), _TRIALS):
            trial = replaced(formula, {leaf: meaning}.get)
            result = self._stable(trial, insist=True)
            is_better = _size(result) < _size(best) and _overflows(result) <= _overflows(best)
            if is_better and _cancels(meaning, result):
                formula, best = trial, result
        return best

    def _stable(self, formula: Expr, insist: bool = False) -> Expr:
        leaves: dict[Expr, Expr] = {}  # the symbol that stands for each entry
        # In softmax(Z) - eye(m) the delta is a label. One that chooses a branch is left alone.
        deltas = any(atom_of(each, "softmax") for each in entries(formula))
        deltas = deltas and not any(part.op == "where" for part in parts(formula))
        done: dict[Expr, Expr] = {}
        for part in _outer_parts(formula):
            if part.op in ("entry", "centred"):
                done[part] = self._abstracted(part, leaves, deltas)
            else:
                done[part] = with_args(part, map(done.__getitem__, part.args))
        scalar = done[formula]
        stable = (insist and self._scalar.proved(scalar)) or self._scalar(scalar)
        return formula if stable is scalar else self._restored(stable, leaves)

    def _abstracted(self, leaf: Expr, leaves: dict[Expr, Expr], deltas: bool) -> Expr:
        logarithm = atom_of(leaf, "log_softmax")
        if logarithm or atom_of(leaf, "softmax") or _picked(leaf):
            key = entry(sibling("softmax", logarithm), leaf.data) if logarithm else leaf
            odds = leaves.setdefault(key, symbol(f"odds{len(leaves)}"))
            self._odds.add(odds)
            return -softplus(-odds) if logarithm else sigmoid(odds)
        declared = atom_of(leaf, "symbol")
        domain = _ENTRY_DOMAINS.get(declared.domain, declared.domain) if declared else Domain.REAL
        domain = Domain.BINARY if deltas and atom_of(leaf, "eye") else domain
        # A total of labels, such as sum(Y, axis=1), is as likely to be exact as they are.
        is_data = declared or all(each.domain is not Domain.REAL for each in symbols(leaf))
        result = leaves.setdefault(
            leaf, symbol(f"{'data' if is_data else 'part'}{len(leaves)}", (), domain)
        )
        if is_data:
            self._data.add(result)
        return result

    def _restored(self, scalar: Expr, leaves: dict[Expr, Expr]) -> Expr:
        done: dict[Expr, Expr] = {}
        for leaf, name in leaves.items():
            done |= _probability_forms(name, leaf) if name in self._odds else {name: leaf}
        for part in walk(scalar, into=lambda part: () if part in done else part.args):
            if part not in done:
                new = with_args(part, map(done.__getitem__, part.args))
                done[part] = mul(new) if part.op in ("mul", "neg") else new
        return done[scalar]


def _outer_parts(formula: Expr) -> list[Expr]:
    return walk(formula, into=lambda part: () if part.op in ("entry", "centred") else part.args)


def _size(formula: Expr) -> int:
    return len(_outer_parts(formula))


def _overflows(formula: Expr) -> bool:
    return any(part.op == "exp" for part in _outer_parts(formula))


def _cancels(meaning: Expr, result: Expr) -> bool:
    """Whether what a `centred` was subtracted from is gone. If not, it would cancel later."""
    for part in _outer_parts(meaning):
        if part.op == "centred" and part.data == "balanced":
            linear = ("add", "sub", "mul", "neg", "where")
            others = (each for each in _outer_parts(result) if each.op not in linear)
            return all(part not in walk(*each.args[each.op == "div" :]) for each in others)
        if part.op == "centred":
            own = (each for each in entries(part.args[0]) if not atom_of(each, *SOFTMAXES))
            return not set(own) & set(_outer_parts(result))
    return True


def _may_vanish(scalar: Expr) -> bool:
    atom = atom_of(scalar, "symbol") or scalar
    return atom.op != "size" and atom.domain not in (Domain.POSITIVE, Domain.UNIT)


def _is_label(leaf: Expr) -> bool:
    atom = leaf.args[0]
    return atom.op in ("softmax", "eye") or atom.domain is not Domain.REAL


def _divisors(array: Expr) -> list[Expr]:
    """The sums that its formula divides by or takes the logarithm of.

    A weighted sum counts only as a factor. Beside other terms, its normaliser would not cancel.
    """
    found = []
    for part in parts(array.args[0]):
        if part.op in ("log", "log1p", "div"):
            found.append(part.args[-1])
        elif part.op == "pow" and (part.args[1].value or -1) < 0:
            found.append(part.args[0])
    bare = {base for each in found for base in factors(each).powers}
    sums = (each for each in entries(*found) if atom_of(each, "contraction"))
    return [each.args[0] for each in sums if each in bare or _is_unweighted(each.args[0])]


def _is_unweighted(total: Expr) -> bool:
    return any(rest is ONE for _, rest in splits(total.args[0], own_indices(total)[1]))


def _probability_forms(odds: Expr, leaf: Expr) -> dict[Expr, Expr]:
    """What each function of the log-odds is, when `leaf` is their sigmoid."""
    picked = _picked(leaf)
    p = picked[1] if picked else leaf
    pick: Callable[[Expr], Expr] = picked[0] if picked else lambda formula: formula
    log_p, log_q = pick(entry(sibling("log_softmax", p.args[0]), p.data)), pick(log(1 - p))
    forms = {sigmoid(odds): leaf, sigmoid(-odds): pick(1 - p), odds: log_p - log_q}
    return forms | {softplus(-odds): -log_p, softplus(odds): -log_q}


def _expectation(leaf: Expr, taken: Sequence[Index]) -> tuple[Expr, Expr, tuple[Index, ...]] | None:
    """(u, p, k), when the leaf is the sum of p * u over the axes k of a softmax p."""
    atom = atom_of(leaf, "contraction") if leaf.op == "entry" else None
    if atom is None:
        return None
    over = fresh(atom.data.summed, (*taken, *leaf.data))
    body = opened(atom, leaf.data, over)
    for p, power in factors(body).powers.items():
        if power == 1 and atom_of(p, "softmax") and set(unit_indices(p)) == set(over):
            u = mul(body / p)
            if set(indices_of(u)) <= set(p.data) and len(set(p.data)) == len(p.data):
                return u, p, over
    return None


def _picked(leaf: Expr) -> tuple[Callable[[Expr], Expr], Expr] | None:
    """When the leaf is the probability p of a one-hot label: a function that picks so, and p."""
    u, p, over = _expectation(leaf, ()) or (ONE, ONE, ())
    labels = atom_of(u, "symbol")
    if labels and labels.domain is Domain.ONE_HOT and unit_indices(u) == over:
        return (lambda formula: summed(u * formula, over)), p
    return None


def _placements(sizes: Sequence[object], formula: Expr) -> Iterator[tuple[Index, ...]]:
    present = indices_of(formula)
    return product(*([index for index in present if index.size == size] for size in sizes))


def _scores(formula: Expr) -> Iterator[tuple[Expr, Expr, tuple[Index, ...]]]:
    """Each logsumexp in the formula, with its scores at each index there, and that position."""
    for leaf in entries(formula):
        if atom := atom_of(leaf, "logsumexp"):
            for over in _placements(atom.args[0].shape[atom.ndim :], formula):
                at = (*leaf.data, *over)
                yield leaf, opened(atom.args[0], at), at


def _with_softmaxes(formula: Expr) -> Expr:
    known = {
        exp(scores): entry(sibling("softmax", leaf.args[0]), at) * exp(leaf)
        for leaf, scores, at in _scores(formula)
    }
    return replaced(formula, known.get) if known else formula


def _substitutes(formula: Expr, centring: bool) -> Iterator[tuple[Expr, Expr]]:
    """Entries and their equals, in terms of something else that the formula may cancel."""
    present = set(entries(formula))
    for leaf, scores, at in _scores(formula):
        if present & set(entries(scores)):
            yield leaf, scores - entry(sibling("log_softmax", leaf.args[0]), at)
    is_jacobian = any(atom_of(each, "eye") for each in present)
    for leaf in entries(formula) if centring and not is_jacobian else ():
        u, p, over = _expectation(leaf, indices_of(formula)) or (ONE, ONE, ())
        for at in _placements([index.size for index in over], formula) if over else ():
            placed = [renamed(each, dict(zip(over, at, strict=True))) for each in (u, p)]
            if present & set(entries(placed[0])) and len(set(placed[1].data)) == len(p.data):
                yield leaf, placed[0] - node("centred", tuple(placed), (), "centred")
        for p in (each for each in entries(formula) if atom_of(each, "softmax")):
            if a := _summand(leaf, p):
                yield leaf, (a - node("centred", (a, p), (), "balanced")) / p


def _summand(leaf: Expr, p: Expr) -> Expr | None:
    """What the leaf sums, at the place of the softmax entry p, if it sums along that softmax."""
    atom, over = atom_of(leaf, "contraction"), unit_indices(p)
    if atom is None or atom.data.summed != tuple(index.size for index in over):
        return None
    is_row = set(leaf.data) == set(p.data) - set(over) and len(set(p.data)) == len(p.data)
    return opened(atom, leaf.data, over) if is_row else None
