"""Separates a claim's own words from the traced text that it quotes."""

import re
from collections.abc import Callable
from typing import NamedTuple

from detection.text.words import tokenise

QUOTE = "\ue001"  # Stands for a quotation once it has been read.
MOST_NESTED = 8  # Quotation marks inside one quotation.

_MARK = re.compile(r"""["“”`]|['‘’](?:(?<!\w.)(?=\S)|(?<=\S.)(?!\w))""")
_CLOSING = {"“": "”", "‘": "’", '"': '"', "'": "'", "`": "`"}
_ELLIPSIS = re.compile(r"\[?(?:…|\.\.\.)\]?")


class Quoted(NamedTuple):
    prose: str
    quotations: list[str]


def read(text: str, *, is_name: Callable[[str], bool], is_traced: Callable[[str], bool]) -> Quoted:
    """Traced text has quotation marks of its own, so a quotation runs to the last mark up to which it is traced."""
    text = text.replace(QUOTE, " ")
    marks = [mark.start() for mark in _MARK.finditer(text)]
    prose, quotations, done = "", [], 0
    for index, start in enumerate(marks):
        if start < done or (text[start] == "'" and text[start - 1 : start].isalnum()):
            continue
        ends = [end for end in marks[index + 1 : index + 2 + MOST_NESTED] if text[end] == _CLOSING.get(text[start])]
        if not ends:
            continue
        end = next((end for end in reversed(ends[1:]) if is_traced(text[start + 1 : end])), ends[0])
        inside = text[start + 1 : end]
        if is_name(inside) and (text[start] == "`" or not start or text.startswith((" step", " span"), end + 1)):
            prose += f"{text[done:start]}`{inside}`"
        else:
            prose += text[done:start] + QUOTE
            quotations.append(inside)
        done = end + 1
    return Quoted(prose + text[done:], quotations)


def holds(text: str, quotation: str) -> bool:
    """Word for word, whatever the case and punctuation, and with gaps where it has an ellipsis."""
    if not any(map(str.isalnum, quotation)):
        return quotation.strip() in text
    at = text.find(quotation)
    if at >= 0 and not _splits_a_word(text, at) and not _splits_a_word(text, at + len(quotation)):
        return True
    known, at = _spaced(text), 0
    *pieces, last = _ELLIPSIS.split(quotation)
    # An ellipsis may cut a word short.
    for piece in [*(_spaced(piece).rstrip() for piece in pieces), _spaced(last)]:
        if piece.strip() and (at := known.find(piece, at)) < 0:
            return False
    return True


def _splits_a_word(text: str, at: int) -> bool:
    """Neither "30" nor "0.5" is in "130.5"."""
    return at > 0 and _INSIDE.match(text, at) is not None


_INSIDE = re.compile(r"(?<=[A-Za-z0-9])[A-Za-z0-9]|(?<=\d)[.,]\d|(?<=\d[.,])\d")
_DECIMAL_MARK = re.compile(r"[.,](?<=\d.)(?=\d)")


def _spaced(text: str) -> str:
    return f" {' '.join(tokenise(_DECIMAL_MARK.sub(lambda mark: 'x' if mark[0] == '.' else '', text)))} "
