"""Letters joined into words, digits into numbers, and spaces into the token after them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from gradproof._notes.syntax import vocabulary as known
from gradproof._notes.syntax.tokens import Token, Tokens, holds

_LONGEST_FIRST = sorted(
    {*known.FUNCTIONS, *known.OPTIMA, "cost", "loss", "Loss", "MSE", "logistic"}
    - {"sec", "var", "lg", "inf", "sup"},
    key=lambda word: (-len(word), word),
)
# `ylogp` is y log p, but `using` holds no sine.
_AFFIXED = re.compile(rf"([A-Za-z]??)({'|'.join(_LONGEST_FIRST)})([a-z]?|[A-Z]+)|(if)([A-Za-z])")
_WORDLIKE = re.compile(r"(?=.*[aeiou])(?=.{4})(?!abc)(?:[A-Z]?[a-z]{2,})+")
_DECIMAL = re.compile(r"\.\d|e-\d")
_CURVATURE = re.compile("is (convex|concave) in")
_IDENTIFIER = re.compile(r"[A-Za-z][\w-]*", re.ASCII)


def join_words(loose: Tokens, words: Collection[str]) -> list[Token]:
    joined: list[Token] = []
    for run in _runs(_spaced(loose)):
        if run[0].kind == "digit" or (run[0].kind == "stop" and run[1:]):
            joined.append(_merged(run, "number"))
        elif holds(run, "foreign") and run[0].font != "upright":
            whole = _merged(run, "text")
            joined.append(
                replace(prose_token(whole.text, whole.start, whole.end), space=whole.space)
            )
        else:
            joined += _words(run, words) if run[1:] or holds(run, "foreign") else run
    return _phrases([_stray(token) for token in joined])


def prose_token(written: str, start: int, end: int) -> Token:
    r"""What `\text{...}` holds: a keyword, a name, or other text."""
    plain = re.sub(r"\\(?:[A-Za-z]+|[ ,;:!])|[~{}]", " ", written).replace("\\", "")
    text = " ".join(plain.split())
    if keyword := known.KEYWORDS.get(text.strip(" ,.:;，：()").lower()):
        return Token("keyword", keyword, start, end)
    if curvature := _CURVATURE.fullmatch(text):
        return Token("relation", curvature[1], start, end)
    if (unspaced := text.replace(" ", "")) in known.WORDS:
        text = unspaced
    if optimum := known.OPTIMA.get(unspaced):
        return Token("big", optimum, start, end)
    is_name = text in known.WORDS or _IDENTIFIER.fullmatch(plain)
    return Token("word" if is_name else "text", text, start, end, font="upright")


def _stray(token: Token) -> Token:
    """An underscore is a letter only inside a word."""
    stray = token.is_a("letter", "_")
    return replace(token, kind="bad", text=r"\_ is not understood") if stray else token


def _spaced(loose: Tokens) -> list[Token]:
    tokens, width, blank = [], 0, False
    for token in loose:
        if token.kind == "space":
            width, blank = width + token.space * (token.space > 1), True
        else:
            tokens.append(replace(token, space=max(width, 1)) if blank else token)
            width, blank = 0, False
    return tokens


def _runs(tokens: Tokens) -> Iterator[list[Token]]:
    run: list[Token] = []
    for position, token in enumerate(tokens):
        if run and not _extends(run, token, tokens[position + 1 : position + 3]):
            yield run
            run = []
        run.append(token)
    if run:
        yield run


def _extends(run: Tokens, token: Token, ahead: Tokens) -> bool:
    last = run[-1]
    if token.space or token.font != last.font:
        return False
    if token.font == "bold" and token.text == last.text == "1":
        return False  # two vectors of ones
    if run[0].kind in ("digit", "stop"):
        rest = "".join(" " * each.space + each.text for each in (token, *ahead))
        goes_on = last.text == "e" or (last.kind == "digit" and _DECIMAL.match(rest))
        return token.kind == "digit" or bool(goes_on)
    numbered = token.kind == "digit" and token.font == "upright"
    return _is_spelled(run[0]) and (_is_spelled(token) or numbered)


def _is_spelled(token: Token) -> bool:
    return token.kind == "foreign" or (token.kind == "letter" and len(token.text) == 1)


def _merged(run: Tokens, kind: str) -> Token:
    return replace(run[0], kind=kind, text="".join(each.text for each in run), end=run[-1].end)


def _words(run: Tokens, words: Collection[str]) -> list[Token]:
    text = "".join(token.text for token in run)
    if text in words:
        return [_merged(run, "word")]
    if text in known.BARE_KEYWORDS or (not text.isascii() and text in known.KEYWORDS):
        return [replace(_merged(run, "keyword"), text=known.KEYWORDS[text])]
    if text in known.OPTIMA:
        return [replace(_merged(run, "big"), text=known.OPTIMA[text])]
    if text in known.WORDS:
        return [_merged(run, "word")]
    upright = run[0].font == "upright"
    if not upright and (match := _AFFIXED.fullmatch(text)):
        spans = (match.span(group) for group in range(1, 6) if match[group])
        pieces = (run[start:end] for start, end in spans)
        return [each for piece in pieces for each in (_words(piece, words) if piece[1:] else piece)]
    differential = len(text) == 2 and text[0] == "d"
    is_word = (upright and not differential) or _WORDLIKE.fullmatch(text)
    return [_merged(run, "word")] if is_word else list(run)


def _phrases(tokens: Tokens) -> list[Token]:
    r"""`\arg\min`, `s.t.`, `:&=` and `\cdot\cdot\cdot` as one token each."""
    joined: list[Token] = []
    for token in tokens:
        if token.is_a("relation", "=") and [each.text for each in joined[-2:]] == [":", "&"]:
            joined[-2:] = joined[-1], joined[-2]
        joined.append(token)
        for length in (2, 3):
            if phrase := known.PHRASES.get(tuple(each.text for each in joined[-length:])):
                first = joined[-length:][0]
                joined[-length:] = [replace(first, kind=phrase[0], text=phrase[1], end=token.end)]
                break
    return joined
