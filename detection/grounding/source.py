"""What a model was given, read once and indexed for the questions that its answer raises."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import count, pairwise
from typing import Any

import msgspec

from detection.grounding.fields import Fields
from detection.grounding.languages import language
from detection.grounding.lexicon import NEGATORS, SIGNS
from detection.grounding.quantities import Quantities
from detection.grounding.timetable import DAY_WORDS, TIMETABLE_TERMS, Timetable, timetable
from detection.grounding.words import NOT, sentences, stem, stems, terms, uncontracted, words
from detection.lazy import lazy
from detection.text import Text
from ingest.content.shapes import Message, messages, without_media

MOST_PARTS = 200  # A value with more keys than this is faster to tokenise whole than to take apart.
SHORTEST_SHARED = 40  # Characters.
REACH = 12  # The words on either side of a negator in which its terms are sought.
LONGEST_QUESTION = 300
_SENTENCE_START = re.compile(r'[.!\n"]')
_QUESTION = re.compile(r"[?？]|\b(?:[Qq]uestion|[Qq]uery|Q)\W{0,2}:")
_ESCAPE = re.compile(r"\\\\?(?:u([0-9a-fA-F]{4})|[nrt])")


class Source:
    def __init__(self, given: Any, texts: Mapping[str, Text] | None = None, chat: list[Message] | None = None) -> None:
        self.chat = messages(given) if chat is None and not isinstance(given, str) else chat
        self.beside_chat = ""
        self._texts = texts or {}
        self._parts = self._parts_of(given)
        self.text = _unescaped("\n".join(self._parts))

    def _parts_of(self, given: Any) -> list[str]:
        if not self.chat:
            return _lines(given)
        parts = [message.text for message in self.chat]
        parts += [_printed(call.arguments) for message in self.chat for call in message.tool_calls]
        if isinstance(given, dict) and all(message.path for message in self.chat):
            read = {message.path[0] for message in self.chat}
            rest = {key: item for key, item in given.items() if key not in read and isinstance(item, str | list | dict)}
            self.beside_chat = f"\n{_printed(rest)}" if rest else ""
        return [*parts, self.beside_chat]

    @lazy
    def words(self) -> list[str]:
        found: list[str] = []
        for part in filter(None, self._parts):
            found += self.words_of(part)
        return found

    def words_of(self, text: str) -> list[str]:
        """Those that the trace holds, unless they have split an "n't"."""
        known = self._texts.get(text)
        return known.words if known and uncontracted(text) == text else words(_unescaped(text))

    @lazy
    def vocabulary(self) -> set[str]:
        return set(self.words)

    @lazy
    def sequence(self) -> list[str]:
        return stems(self.words)

    @lazy
    def language(self) -> str:
        return language(self.words)

    @lazy
    def fields(self) -> Fields:
        return Fields(self.text)

    @lazy
    def timetable(self) -> Timetable:
        return {} if self.vocabulary.isdisjoint(DAY_WORDS) else timetable(self.text)

    @lazy
    def terms(self) -> set[str]:
        found = {
            *map(stem, self.vocabulary),
            *self.fields.terms,
            *(stem(name) for sign, name in SIGNS.items() if sign in self.text),
        }
        return found | TIMETABLE_TERMS if self.timetable else found

    @lazy
    def pairs(self) -> dict[tuple[str, str], int]:
        """Where each pair of neighbouring terms last stands, counted from 1."""
        return dict(zip(pairwise(self.sequence), count(1)))

    @lazy
    def counts(self) -> Counter[str]:
        """How often each word is used, but for its uses in asking."""
        asked = [_SENTENCE_START.split(part[-LONGEST_QUESTION:])[-1] for part in self.text.split("?")[:-1]]
        if self.has_tool_replies:
            asked = [message.text for message in self.chat or () if message.role in ("user", "assistant")]
        counts = Counter(self.words)
        counts.subtract(words(" ".join(asked)))
        return counts

    @property
    def has_tool_replies(self) -> bool:
        return any(message.role == "tool" for message in self.chat or ())

    def asserts(self, first: str, second: str) -> bool:
        """Whether the two terms stand together outside a question."""
        return (first, second) in self.pairs and (first, second) in self._asserted

    def denies(self, first: str, second: str) -> bool:
        """Whether one sentence has a negator between the two terms."""
        return (first, NOT, second) in self._triples

    @lazy
    def _triples(self) -> set[tuple[str, str, str]]:
        return {each for _, own in self._sentences if NOT in own for each in zip(own, own[1:], own[2:], strict=False)}

    @lazy
    def _sentences(self) -> list[tuple[str, list[str]]]:
        return [(text := self.text[start:end], terms(text)) for start, end in sentences(self.text)]

    @lazy
    def _asserted(self) -> set[tuple[str, str]]:
        return {pair for text, own in self._sentences if not _QUESTION.search(text) for pair in pairwise(own)}

    @lazy
    def _negations(self) -> list[tuple[list[str], list[str]]]:
        """The term before each negator, and the terms after it."""
        own, found = self.words, []
        for negator in NEGATORS & self.vocabulary:
            at = -1
            for _ in range(own.count(negator)):
                at = own.index(negator, at + 1)
                found.append((stems(own[max(at - REACH, 0) : at])[-1:], stems(own[at + 1 : at + 1 + REACH])[:3]))
        return found

    @lazy
    def denied(self) -> set[str]:
        """The terms that stand near a negator."""
        return {term for before, after in self._negations for term in before + after}

    @lazy
    def negated(self) -> set[tuple[str, str]]:
        """The terms on either side of each negator."""
        return {(before[0], after[0]) for before, after in self._negations if before and after}

    @lazy
    def figures(self) -> Quantities:
        return Quantities(self.text, self.vocabulary)

    @lazy
    def roots(self) -> set[str]:
        """The first letters of each term: China and Chinese share theirs."""
        return {term[:4] for term in self.terms}

    @lazy
    def _names(self) -> list[tuple[str, str]]:
        return re.findall(r"([A-Z]\w+) (?=([A-Z]\w+))", self.text)

    @lazy
    def name_starts(self) -> set[str]:
        """The words with a capital that another such follows."""
        return {first for first, _ in self._names if stem(first.lower())}

    @lazy
    def name_ends(self) -> set[str]:
        return {last for first, last in self._names if stem(first.lower())}

    @lazy
    def initials(self) -> str:
        return "".join(re.findall(r"[A-Z]", self.text))

    @lazy
    def countries(self) -> set[str]:
        """The two-letter codes that it says are a country's."""
        return set(re.findall(r"ountry\w{0,9}\W{1,8}([A-Z]{2})\b", self.text))

    @lazy
    def capitals(self) -> set[str]:
        """Short forms such as CA and U.S."""
        return {found.replace(".", "") for found in re.findall(r"[A-Z](?<!\w.)\.?[A-Z](?:\.?[A-Z]){0,4}\b", self.text)}


def _lines(value: Any) -> list[str]:
    """The value as it is printed, with each long string near its top as a part of its own."""
    if not isinstance(value, dict) or len(value) > MOST_PARTS:
        return [_printed(value)]
    parts: list[str] = []
    rest = {}
    for key, item in value.items():
        if isinstance(item, str) and len(item) >= SHORTEST_SHARED:
            parts += (f'"{key}": "', without_media(item))
        else:
            rest[key] = item
    return [*parts, _printed(rest)] if rest else parts


def _printed(value: Any) -> str:
    """A value and the same value printed inside a prompt are then read by the same code."""
    return without_media(value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode())


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "\n", text)
