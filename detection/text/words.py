"""Turns text into comparable words, in any script: the one tokeniser and the one stemmer."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Set
from functools import cache, lru_cache
from itertools import filterfalse

from Stemmer import Stemmer
from text_to_num import text2num

from detection.text.lexicon import BASE_FORMS, CJK_PARTICLES, NEGATORS, STOP_WORDS
from tracelens_client.redact import MARKER

# Scripts written without spaces, or whose particles cling to the word. They are read as overlapping pairs.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
NOT = "¬"  # The stem of every negator.
STEM_LENGTH = 6  # Cutting a stem here joins most inflections of the languages that get no stemmer of their own.
MOST_STEMS, LONGEST_WORD = 200_000, 40
_POINT = "\x01"  # Stands for a decimal point while punctuation is removed.
_FOLD = bytes(46 if c == 1 else c if c > 127 else ord(chr(c).lower()) if chr(c).isalnum() else 32 for c in range(256))
_BLANK_DIGITS = bytes.maketrans(b"0123456789", b" " * 10)
_RUN = re.compile(f"[{UNSPACED}]+")
_ESCAPE = re.compile(r"\\\\?(?:u([0-9a-fA-F]{4})|[nrt])")
_ACCENT = re.compile("[\u0300-\u036f\u064b-\u0652]")
_NOT_A_WORD = re.compile(r"[^\w\x00-\x7f\u0900-\u0963\u0966-\u0dff\u0e00-\u0e7f]")  # Vowel signs are not \w.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f](?:[\x00-\x7f]{0,80}+[^\x00-\x7f]++)*+")  # With the short gaps in between.
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_TIME_MARK = re.compile(r"T(?<=[0-9]T)(?=[0-9][0-9]:)")
_PLAIN = r"(?<!0)[0-9]*+(?!\w|[.,][0-9])"  # Such a number needs no rewriting.
_NUMBER = re.compile(rf"[0-9](?<![A-Za-z0-9].)(?!{_PLAIN})[0-9]*+(?:[.,][0-9]++)*+(?=[A-Za-z]*+(?![0-9]))")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:(,[0-9]{3})+(?:\.[0-9]+)?|(?:\.[0-9]{3})+(?:,[0-9]+|\.[0-9]{3}))")
_LETTER = r"\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"[{UNSPACED}]|(?:(?![{UNSPACED}_])[{_LETTER}])+(?:[.,]\d+)*(?:['’]t\b)?")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:[.,]\d+)*(?:'t\b)?", re.A)  # The same, in a third of the time.
_HUMP = re.compile(r"[A-Z](?<=[a-z].)")
_ENGLISH, _RUSSIAN = Stemmer("english", 0), Stemmer("russian", 0)


def tokenise(raw: str) -> list[str]:
    """Lower-case words without accents. Numbers are in one form, so `1,200.50` and `1200.5` are the same word.

    What masking left in a secret's place is no word.
    """
    if raw.isalnum() and raw.isascii() and (raw.isalpha() or (raw[0] != "0" and raw.isdigit())):
        return [raw.lower()]
    if "[" in raw:
        raw = MARKER.sub(" ", raw)
    raw = unescaped(raw).replace("n't", " not")
    if not raw.isascii():
        raw = _BEYOND_ASCII.sub(_simplify, raw.replace("n’t", " not").casefold())
    data = raw.encode("utf-8", "ignore")
    if data.translate(_BLANK_DIGITS) != data:
        raw = _TIME_MARK.sub(" ", raw) if ":" in raw and "T" in raw else raw
        data = _NUMBER.sub(_plain_number, raw).encode("utf-8", "ignore")
    return data.translate(_FOLD).decode().split()


def unescaped(raw: str) -> str:
    """JSON that is printed inside a string keeps its escapes."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "\n", raw) if "\\" in raw else raw


def _simplify(match: re.Match[str]) -> str:
    raw = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", match[0])))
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
    if grouped := _GROUPED.fullmatch(written):
        written = written.replace("," if grouped[1] else ".", "")
    whole, *rest = written.replace(",", ".").split(".")
    if len(rest) > 1:  # A date, a version or a list.
        return " ".join(part.lstrip("0") or "0" for part in (whole, *rest)) + " "
    fraction = rest[0].rstrip("0") if rest else ""
    return (whole.lstrip("0") or "0") + (_POINT + fraction if fraction else "") + " "


class _Stems(dict[str, str]):
    """A word's stem, or "" for a stop word. Twice as fast as `lru_cache`, which reorders a list on each hit."""

    def __missing__(self, word: str) -> str:
        if len(word) > LONGEST_WORD:
            return word
        if len(self) > MOST_STEMS:
            self.clear()
        self[word] = found = _stem(word)
        return found


def _stem(word: str) -> str:
    if word in NEGATORS:
        return NOT
    if word in STOP_WORDS or not CJK_PARTICLES.isdisjoint(word) or (len(word) == 1 and "a" <= word < "\u0e00"):
        return ""
    if not word.isalpha():
        return word
    if (number := _spelled(word, "en")) is not None:
        return str(number)
    stemmer = _RUSSIAN if "а" <= word[0] <= "я" else _ENGLISH
    return str(stemmer.stemWord(BASE_FORMS.get(word, word)))[:STEM_LENGTH]


stem = _Stems().__getitem__


def _spelled(words: str, language: str) -> int | None:
    """The number that the words spell."""
    try:
        return int(text2num(words, language))
    except ValueError:
        return None


spelled = lru_cache(maxsize=1 << 12)(_spelled)


class _NumberWords(dict[str, bool]):
    def __init__(self, language: str) -> None:
        self.language = language

    def __missing__(self, word: str) -> bool:
        if len(self) > MOST_STEMS:
            self.clear()
        self[word] = found = _spelled(word, self.language) is not None
        return found


@cache
def spells_a_number(language: str) -> Callable[[str], bool]:
    """A test of one word in lower case, quick enough for every word of a text."""
    return _NumberWords(language).__getitem__


def stems(words: Iterable[str]) -> list[str]:
    """In order, without stop words, and with `NOT` for each negator."""
    return list(filter(None, map(stem, words)))


@lru_cache(maxsize=1 << 14)
def stems_of(phrase: str) -> tuple[str, ...]:
    """For a word or a name, which will come up again."""
    return tuple(stems(tokenise(phrase)))


def words_apart(raw: str) -> tuple[str, ...]:
    """With identifiers such as `totalCents` or `get_order` taken apart."""
    return tuple(tokenise(_HUMP.sub(r" \g<0>", raw)))


words_of_name = lru_cache(maxsize=1 << 12)(words_apart)


def is_number(word: str) -> bool:
    return word[0] <= "9" and word.replace(".", "", 1).isdecimal()


def numbers_among(words: Iterable[str]) -> set[str]:
    return {word for word in filterfalse(str.isalpha, words) if word.isascii() or word[0] <= "9"}


def is_unspaced(raw: str) -> bool:
    return not raw.isascii() and _RUN.search(raw) is not None


def locate(raw: str, wanted: Set[str]) -> list[tuple[int, int]]:
    """Where the wanted stems stand. Those with only stop words between them make one stretch."""
    found: list[tuple[int, int]] = []
    joined, unspaced = False, is_unspaced(raw)
    for word in (_ASCII_WORD if raw.isascii() else _WORD).finditer(raw):
        written = word[0]
        is_pair = unspaced and is_unspaced(written) and is_unspaced(raw[word.end() : word.end() + 1])
        if written.isalpha() and written.isascii():
            own: tuple[str, ...] = (term,) if (term := stem(written.lower())) else ()
        else:
            own = stems_of(raw[word.start() : word.end() + 1] if is_pair else written)
        if not wanted.isdisjoint(own):
            found.append((found.pop()[0] if joined else word.start(), word.end() + is_pair))
            joined = True
        elif own:
            joined = False
    return found


def absent(terms: set[str], others: set[str]) -> set[str]:
    """The terms not among the others. A pair that straddles two words which are counts as there."""
    missing = terms - others
    if "".join(missing).isascii():
        return missing
    characters = set("".join(term for term in others if _RUN.match(term)))
    return {term for term in missing if not (_RUN.match(term) and characters.issuperset(term))}


def share(part: Set[str], whole: Set[str]) -> float:
    """How much of `part` is in `whole`: 1 if `part` is empty."""
    return len(part & whole) / len(part) if part else 1.0
