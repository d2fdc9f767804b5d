"""Turns text into comparable words, in any script. Each text of a trace goes through here once."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from detection.lazy import lazy
from detection.lexicon import CJK_PARTICLES, GERMAN, NUMBER_WORDS, STOP_WORDS

# Scripts written without spaces, or whose particles cling to the word. They are read as overlapping pairs.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
MOST_SOUGHT = 30
MOST_STEMS = 200_000
SHORTEST_STEM, LONGEST_ENDING = 3, 6
_POINT = "\x01"  # Stands for a decimal point while punctuation is removed.
_FOLD = bytes(46 if c == 1 else c if c > 127 else ord(chr(c).lower()) if chr(c).isalnum() else 32 for c in range(256))
_NOT_DIGITS = bytes(c for c in range(256) if not 48 <= c <= 57)
_RUN = re.compile(f"[{UNSPACED}]+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_ACCENT = re.compile("[\u0300-\u036f\u064b-\u0652]")
_NOT_A_WORD = re.compile(r"[^\w\x00-\x7f\u0900-\u0963\u0966-\u0dff\u0e00-\u0e7f]")  # Vowel signs are not \w.
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_TIME_MARK = re.compile(r"T(?<=[0-9]T)(?=[0-9][0-9]:)")
_PLAIN = r"(?<!0)[0-9]*+(?!\w|[.,][0-9])"  # Such a number needs no rewriting.
_NUMBER = re.compile(rf"[0-9](?<![A-Za-z0-9].)(?!{_PLAIN})[0-9]*+(?:[.,][0-9]++)*+(?=[A-Za-z]*+(?![0-9]))")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+(?:\.[0-9]+)?|(?:\.[0-9]{3})+(?:,[0-9]+|\.[0-9]{3}))")
_ENDING = re.compile(
    r"(?:ations?|ions?|ings?|ies|ied|ated|ates?|ers?|ed|es|en|ly|al|[aeiouy]s?|(?<!s)s"
    r"|[аяо]ми?|[ыи][хеим]|ого|ему|[ое][ви]|ая|[аеиоуыьюя])$"
)
_SENTENCE = re.compile(r"[^\s](?:[^.!?。！？।\n]++|[.!?](?!\s)|(?<=\b[A-Z])\.|\.(?= [a-z]))*+[.!?。！？।]*")
_CAPITALISED = re.compile(r"[A-ZÀ-ÞΑ-ΩЁА-Я](?<![\w'’\[<].)\w+(?: [A-ZÀ-ÞΑ-ΩЁА-Я]\w+)*")
_SENTENCE_OPENERS = frozenset(".!?:\n-*#>•¿¡")


def tokenise(raw: str) -> list[str]:
    """Lower-case words without accents. Numbers are in one form, so `1,200.50` and `1200.5` are the same word."""
    if "\\" in raw:
        raw = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", raw)
    if not raw.isascii():
        raw = _simplify(raw)
    data = raw.encode(errors="ignore")
    if data.translate(None, _NOT_DIGITS):
        raw = _TIME_MARK.sub(" ", raw) if ":" in raw and "T" in raw else raw
        data = _NUMBER.sub(_plain_number, raw).encode(errors="ignore")
    return data.translate(_FOLD).decode().split()


def _simplify(raw: str) -> str:
    raw = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", raw.casefold())))
    raw = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), _NOT_A_WORD.sub(" ", raw))
    return _RUN.sub(_pairs, raw)


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(map(str.__add__, run, run[1:])) or run} "


def _plain_number(match: re.Match[str]) -> str:
    written = match[0]
    if written.isdigit():
        return (written.lstrip("0") or "0") + " "
    if match.start() and match.string[match.start() - 1] == "," and "," in written:  # Cells of a CSV row.
        return " ".join(_NUMBER.sub(_plain_number, cell) for cell in written.split(","))
    if _GROUPED.fullmatch(written):
        separator = next(character for character in written if not character.isdigit())
        written = written.replace(separator, "")
    whole, *rest = re.split("[.,]", written)
    if len(rest) > 1:  # A date, a version or a list.
        return " ".join(part.lstrip("0") or "0" for part in (whole, *rest)) + " "
    fraction = rest[0].rstrip("0") if rest else ""
    return (whole.lstrip("0") or "0") + (_POINT + fraction if fraction else "") + " "


class _Stems(dict[str, str]):
    """A word without its ending, or "" for a word that says nothing of the subject."""

    def __missing__(self, word: str) -> str:
        if len(self) > MOST_STEMS:
            self.clear()
        if word in NUMBER_WORDS:
            found = NUMBER_WORDS[word]
        elif word in STOP_WORDS or not CJK_PARTICLES.isdisjoint(word) or (len(word) == 1 and "a" <= word < "\u0e00"):
            found = ""
        else:
            found = _without_endings(word) if word.isalpha() and len(word) < 40 else word
        if len(word) < 40:
            self[word] = found
        return found


def _without_endings(word: str) -> str:
    """Twice, so that "centers" and "centered" meet."""
    for _ in range(2 if word.isascii() else 1):
        if not (ending := _ENDING.search(word, max(len(word) - LONGEST_ENDING, SHORTEST_STEM))):
            break
        word = word[: ending.start()]
    return word[:-1] if len(word) > 4 and word[-1] == word[-2] else word


stem = _Stems().__getitem__


def is_number(word: str) -> bool:
    return word[0] <= "9" and word.replace(".", "", 1).isdecimal()


def numbers_among(words: Iterable[str]) -> set[str]:
    return {word for word in filterfalse(str.isalpha, words) if word.isascii() or word[0] <= "9"}


class Text:
    """One string and what is derived from it, each part when first asked for."""

    def __init__(self, raw: str) -> None:
        self.raw = raw

    @lazy
    def words(self) -> list[str]:
        return tokenise(self.raw)

    @lazy
    def terms(self) -> set[str]:
        """The stems of the words that carry meaning, and the numbers."""
        found = set(map(stem, self.words))
        found.discard("")
        return found

    @lazy
    def numbers(self) -> set[str]:
        """The words that start with a digit or mix letters and digits: amounts, dates, identifiers."""
        if not self.raw.encode(errors="ignore").translate(None, _NOT_DIGITS) and self.raw.isascii():
            return set()
        return numbers_among(self.words)

    @lazy
    def names(self) -> set[str]:
        """The terms written with a capital other than at the start of a sentence."""
        raw, found = self.raw, []
        every_noun = not GERMAN.isdisjoint(self.words[:30])  # German: only two capitals in a row make a name.
        for match in _CAPITALISED.finditer(raw):
            before = raw[max(match.start() - 3, 0) : match.start()].rstrip(" \"'(")
            opens = not before or before[-1] in _SENTENCE_OPENERS
            several = " " in match[0]
            if several or match[0] == raw.strip(" .") or not (opens or every_noun):
                found.append(match[0])
        return set(map(stem, tokenise(" ".join(found)))) - {""}

    @lazy
    def spaced(self) -> str:
        """The words between spaces, so that `a.spaced in b.spaced` finds a phrase."""
        return f" {' '.join(self.words)} "

    @lazy
    def sentences(self) -> list["Text"]:
        found = _SENTENCE.findall(self.raw)
        return [self] if len(found) == 1 and len(found[0]) == len(self.raw) else [Text(raw) for raw in found]

    def earliest(self, terms: set[str]) -> int:
        """A place in a long text before which none of the terms stands. A stem begins its word, so it can be sought."""
        if len(self.raw) < 200 or len(terms) > MOST_SOUGHT or not self.raw.isascii():
            return 0
        lower = self.raw.lower()
        places = [lower.find(term) for term in terms & self.terms]
        return lower.rfind(" ", 0, min(places)) + 1 if places and min(places) > 0 else 0

    def sentences_with(self, terms: set[str], least: int = 1) -> list["Text"]:
        """Those that may hold so many of the terms. The rest need not be tokenised."""
        if len(terms) > MOST_SOUGHT or not self.raw.isascii() or "\\" in self.raw:
            return self.sentences
        plain = [term for term in terms if term.isalpha() or (term.isdecimal() and len(term) > 2 and term in self.raw)]
        least -= len(terms) - len(plain)
        return [s for s in self.sentences if sum(map(s.raw.lower().__contains__, plain)) >= least]


def capitalised(raw: str) -> list[str]:
    """The runs of words that begin with capitals, wherever they stand."""
    return _CAPITALISED.findall(raw)


def sentence_ranges(raw: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _SENTENCE.finditer(raw))


def absent(terms: set[str], others: set[str]) -> set[str]:
    """The terms not among the others. A pair that straddles two words which are counts as there."""
    missing = terms - others
    if all(map(str.isascii, missing)):
        return missing
    characters = set("".join(term for term in others if _RUN.match(term)))
    return {term for term in missing if not (_RUN.match(term) and characters.issuperset(term))}


def share(part: set[str], whole: set[str]) -> float:
    """How much of `part` is in `whole`: 1 if `part` is empty."""
    return len(part & whole) / len(part) if part else 1.0
