"""Reads an answer as clauses of words and values, each affirmed or denied."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from detection.text import Text
from detection.text.dates import calendar_names
from detection.text.sentences import sentences
from detection.text.units import unit_of
from detection.text.values import Value
from detection.text.words import NOT, STEM_LENGTH, stem, tokenise
from evals.matching.vocabulary import ARTICLES, LIGHT, LONGEST_PHRASE, Sense, key_of, senses

LONGEST_ENDING, LONGEST_CLAUSE = 3, 60
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"[*`]+", ""),
        (r"\bcan(?:['’]t|not)\b|\bunable\b", "can not"),
        (r"\bwon['’]t\b", "will not"),
        (r"\bhalf an hour\b", "30 minutes"),
        (r"\bup(?= (?:by )?[\d.]+ ?(?:%|percent))", "rose"),
        (r"\bdown(?= (?:by )?[\d.]+ ?(?:%|percent))", "fell"),
        *(
            (rf"\b(?:the )?{word} quarter\b", f"Q{n}")
            for n, word in enumerate(("first", "second", "third", "fourth"), 1)
        ),
        (r"\bthe (?-i:US)\b", "the USA"),
        (r"(?<=\d) (?=not\b)", ", "),
        (r"\btwice\b", "2 times"),
        (r"\b(?:12 )?(?:noon|midday)\b", "12:00 pm"),
        (r"\b(?:12 )?midnight\b", "12:00 am"),
        (r"\bminus (?=\d)|−", "-"),
        (r"\b(?:no (?:problem|worries)|not only)\b", ""),
        (r"\b(?:rather than|instead of|unlike|except(?: for)?|other than|used to be|previously|formerly)\b", ", not"),
    )
]
_PIECE = re.compile(r"[,;:()—，；、>]|\s[-–]\s|[^\s!-/:-@\[-`{-~’“”‘—–，；、。]+(?:['’]\w+)?")
_OPENS_CLAUSE = frozenset(("and", "but", "while", "whereas", "because", "although", "though", "if", "without", "so"))
_DOUBT = re.compile(
    r"\?\W*$|\bwhether\b|\b(?:not|n['’]t) (?:sure|certain|know|confirm)\b|\b(?:unsure|unclear|maybe|perhaps)\b",
    re.IGNORECASE,
)
_NEGATING_PREFIX = re.compile(r"(?:un(?!der|i[^nm]|til|less|cle$)|non)(\w{4,})")
_ORDINALS = {"1st": "first", "2nd": "second", "3rd": "third", "4th": "fourth", "5th": "fifth"}


@dataclass(eq=False)
class Clause:
    words: list["Word"] = field(default_factory=list)
    denies: bool = False
    doubts: bool = False  # It asks or guesses, and so asserts nothing.


@dataclass(eq=False)
class Word:
    """A word, a phrase of the thesaurus, or a value."""

    text: str
    key: str
    clause: Clause
    place: int = 0  # In its clause.
    is_filler: bool = False  # A stop word.
    is_name: bool = False
    is_reversed: bool = False  # As in "unpaid".
    sense: Sense | None = None
    value: Value | None = None

    @property
    def is_light(self) -> bool:
        return self.is_filler or (self.key in LIGHT and not self.is_name)

    @property
    def denied(self) -> bool:
        return self.clause.denies != self.is_reversed

    def beside(self, step: int) -> "Word | None":
        at = self.place + step
        return self.clause.words[at] if 0 <= at < len(self.clause.words) else None

    def key_beside(self, step: int) -> str:
        return word.key if (word := self.beside(step)) else ""


def are_forms_of_one(first: str, second: str) -> bool:
    """Tells apart words that share a truncated stem, such as "hypertension" and "hyperthyroid"."""
    shorter = min(len(first), len(second))
    shared = next((at for at in range(shorter) if first[at] != second[at]), shorter)
    return shared < STEM_LENGTH or shorter - shared < LONGEST_ENDING


def read(raw: str, language: str) -> list[Clause]:
    for pattern, plain in _REWRITES:
        raw = pattern.sub(plain, raw)
    text = Text(raw)
    text.language = language  # A short answer has too few words to detect its language from.
    values, clauses = [value for value in reversed(text.values) if value.written != "ones"], []
    for start, end in sentences(raw):
        own = []
        while values and values[-1].start < end:
            own.append(values.pop())
        found = [clause for clause in _clauses(raw, start, end, own) if clause.words]
        doubts = _DOUBT.search(raw[start:end]) is not None
        for before, clause in zip([None, *found], found, strict=False):
            _settle(clause, before)
            clause.doubts = doubts
        clauses += found
    return clauses


def _clauses(raw: str, start: int, end: int, values: list[Value]) -> Iterator[Clause]:
    clause, opening = Clause(), True
    for value in (*values, None):
        for piece in _PIECE.findall(raw, start, value.start if value else end):
            words = tokenise(piece)
            is_stop = piece.strip() in ",;:()—，；、>-–" or len(clause.words) > LONGEST_CLAUSE
            if is_stop or (piece.lower() in _OPENS_CLAUSE and not (piece == "and" and _is_in_range(clause))):
                yield clause
                clause = Clause()
            for word in words:
                clause.words.append(_word(word, piece, clause, opening=opening))
            opening = opening and not words
        if value:
            if len(clause.words) > LONGEST_CLAUSE:
                yield clause
                clause = Clause()
            clause.words += _value(value, clause)
            start, opening = value.end + 2 * _is_ordinal(value), False
    yield clause


def _is_in_range(clause: Clause) -> bool:
    return any(word.key == "between" for word in clause.words[-4:])


def _word(word: str, written: str, clause: Clause, *, opening: bool) -> Word:
    # The C of "vitamin C" is a name, and the A of "A dog" is not.
    is_letter = len(written) == 1 and written.isupper() and written != "I" and not (opening and written == "A")
    is_name = is_letter or (written[0].isupper() and not opening and bool(stem(word)))
    if not is_name and (prefixed := _NEGATING_PREFIX.fullmatch(word)):
        return Word(prefixed[1], key_of(prefixed[1]), clause, is_reversed=True)
    is_filler = stem(word) in ("", NOT) and not is_letter and not (len(written) > 1 and written.isupper())
    return Word(word, key_of(word), clause, is_filler=is_filler, is_name=is_name)


def _is_ordinal(value: Value) -> bool:
    return value.kind == "number" and value.raw.startswith(("st", "nd", "rd", "th"), value.end)


def _value(value: Value, clause: Clause) -> list[Word]:
    if _is_ordinal(value) and (word := _ORDINALS.get(value.raw[value.start : value.end + 2])):
        return [Word(word, key_of(word), clause)]
    key = f"{value.kind} {value.written.lower() if value.kind == 'code' else value.amount}"
    found = [Word(value.phrase, key, clause, value=value)]
    if value.kind == "date":  # Its month can be an answer by itself.
        month = calendar_names()[0][value.days[0].month - 1]
        found.append(Word(month, key_of(month), clause, is_filler=True))
    return found


def _settle(clause: Clause, before: Clause | None) -> None:
    """Joins phrases, folds units into their values, and decides whether the clause denies."""
    words, kept, at = clause.words, list[Word](), 0
    while at < len(words):
        word, length = _phrase(words[at : at + LONGEST_PHRASE])
        at += length
        if word.text in ("minimum", "maximum", "limit") and kept and kept[-1].key == "the":
            word.sense = None  # After "the" it is a noun, and no comparison.
        if word.value and word.value.unit:
            ahead = [other.text for other in words[at : at + 2]]
            units = [n for n, text in enumerate(ahead) if unit_of(text) == word.value.unit]
            if units and _phrase(words[at : at + 2])[1] == 1:
                del words[at + units[0]]
            at += ahead[:1] in (["degree"], ["degrees"])
        if word.key == "non" and at < len(words):
            words[at].is_reversed = True
        elif stem(word.key) == NOT and not word.sense:
            clause.denies = not clause.denies
        else:
            word.place = len(kept)
            kept.append(word)
    # "We don't take Visa, Amex or PayPal": a bare item goes on with the clause before it.
    bare = [word for word in kept if word.key not in (*ARTICLES, "and", "or")]
    if before and before.words and len(kept) == len(words) and len(bare) <= 2:
        clause.denies |= before.denies and not any(word.is_filler or word.value for word in bare)
    clause.words = kept


def _phrase(words: list[Word]) -> tuple[Word, int]:
    for length in range(len(words), 0, -1):
        part = words[:length]
        last, sense = senses().get(tuple(word.key for word in part), ("", None))
        if sense and are_forms_of_one(last, part[-1].text):
            word = part[0]
            word.sense, word.text = sense, " ".join(each.text for each in part)
            word.is_filler = all(each.is_filler for each in part)
            word.key = "_".join(each.key for each in part)
            return word, length
    return words[0], 1
