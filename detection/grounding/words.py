"""Turns text into terms: the stems of its content words, in order, with every negator as `NOT`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from detection.grounding import lexicon
from detection.text import UNSPACED, tokenise

NOT = "¬"
SHORTEST_STEM, STEM_LENGTH, LONGEST_SUFFIX = 3, 6, 5
MOST_STEMS, LONGEST_KEPT = 100_000, 40
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_LETTER = r"\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # Accents and Indic vowel signs are not \w.
_WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}_])[{_LETTER}])+(?:['’]t\b)?")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:'t\b)?")
_SUFFIX = re.compile(r"(?:l(?:y|ie[sd]|ying)|i?e[sd]|(?<![aeo])y(?:ing)?|ings?|(?<!s)s|e)$")
_BREAK = re.compile(r"""[.!?\n。！？](?:(?<![.!?])\s*|["'”’)*]{0,4}\s++(?![a-z])|["'”’)*]{0,4}[ \t\r]*+\n\s*)""")
_ABBREVIATION = re.compile(r"\b(?:[A-Za-z]|Mrs?|Ms|Dr|St|Jr|Sr|Lt|Mt|No|vs|Sen|Rep|Gov|Gen|Sgt|Rev|Prof|Inc|Co|Ave)$")
_SHORT_MONTHS = ("Jan", "Feb", "Aug", "Sep", "Sept", "Oct", "Nov", "Dec")
_FULL_FORMS = lexicon.SHORT_FORMS | lexicon.IRREGULAR
_FIXED = {
    **{word: str(value) for word, value in lexicon.CARDINALS.items()},
    **dict.fromkeys(lexicon.ENGLISH | lexicon.FOREIGN | {"nd", "th"}, ""),
    **dict.fromkeys(lexicon.NEGATORS, NOT),
}


def words(text: str) -> list[str]:
    return tokenise(uncontracted(text))


def uncontracted(text: str) -> str:
    return text.replace("n't", " not").replace("n’t", " not")


def terms(text: str) -> list[str]:
    return stems(words(text))


def stems(plain: list[str]) -> list[str]:
    return list(filter(None, map(stem, plain)))


class _Stems(dict[str, str]):
    """A word's stem, or "" for a function word. Twice as fast as `lru_cache`, which reorders a list on each hit."""

    def __missing__(self, word: str) -> str:
        if len(self) > MOST_STEMS:
            self.clear()
        found = _FIXED[word] if word in _FIXED else _stem(word)
        if len(word) <= LONGEST_KEPT:
            self[word] = found
        return found


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    word = word[:-1] if word.endswith("ings") else word
    word = _FULL_FORMS.get(word, word)
    if word[-1] in "degsy" and (suffix := _SUFFIX.search(word, max(len(word) - LONGEST_SUFFIX, SHORTEST_STEM))):
        word = word[: suffix.start()]
    if len(word) > 3 and word[-1] == word[-2]:
        word = word[:-1]
    return word[:STEM_LENGTH]


stem = _Stems().__getitem__
FRAMING = frozenset(map(stem, lexicon.FRAMING)) | {NOT}
GENERAL = frozenset(map(stem, lexicon.GENERAL))


def is_unspaced(text: str) -> bool:
    return not text.isascii() and _UNSPACED_RUN.search(text) is not None


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence or line."""
    start = 0
    for stop in _BREAK.finditer(text):
        at = stop.start()
        shortened = text[at] == "." and (_ABBREVIATION.search(text, at - 4, at) or text.endswith(_SHORT_MONTHS, 0, at))
        if shortened and "\n" not in stop[0]:
            continue
        yield start, at + len(stop[0].rstrip())
        start = stop.end()
    if start < len(text):
        yield start, len(text)


def locate(text: str, wanted: set[str]) -> list[tuple[int, int]]:
    """Where the wanted terms stand. Those with only function words between them make one stretch."""
    found: list[tuple[int, int]] = []
    joined, unspaced = False, is_unspaced(text)
    for word in (_ASCII_WORD if text.isascii() else _WORD).finditer(text):
        start, end = word.span()
        own = terms_of(word[0])
        if unspaced and is_unspaced(word[0]) and is_unspaced(text[end : end + 1]):
            own, end = terms_of(text[start : end + 1]), end + 1
        if not wanted.isdisjoint(own):
            found.append((found.pop()[0] if joined else start, end))
            joined = True
        elif own:
            joined = False
    return found


@lru_cache(maxsize=1 << 14)
def terms_of(word: str) -> tuple[str, ...]:
    """For a word or a name, which will come up again."""
    return tuple(terms(word))
