"""What a model was given, read once and indexed for the questions that its answer raises."""

import re
from collections import Counter
from itertools import count, pairwise
from typing import Any

import msgspec

from detection.grounding.fields import Fields
from detection.grounding.figures import Figures
from detection.grounding.timetable import DAY_WORDS, TIMETABLE_TERMS, timetable
from detection.grounding.words import NOT, sentences, stems, terms, words
from detection.lazy import lazy
from ingest.content import messages, without_media

STOP = "0stop"  # Marks the end of a sentence among the terms.
_STOP = f" {STOP} "
LONGEST_QUESTION = 300
_SENTENCE_START = re.compile(r'[.!\n"]')
_QUESTION = re.compile(r"[?？]|\b(?:[Qq]uestion|[Qq]uery|Q)\W{0,2}:")
_ESCAPE = re.compile(r"\\\\?(?:u([0-9a-fA-F]{4})|[nrt])")


class Source:
    def __init__(self, given: Any) -> None:
        self.chat = None if isinstance(given, str) else messages(given)
        self.beside_chat = ""
        self.text = _unescaped(self._flatten(given))
        self.words = words(self.text.replace(". ", _STOP).replace("\n", _STOP))
        self.vocabulary = set(self.words)
        self.sequence = stems(self.words)
        self.fields = Fields(self.text)
        self.terms = {*self.sequence, *self.fields.terms}
        self.timetable = timetable(self.text) if not DAY_WORDS.isdisjoint(self.vocabulary) else {}
        if self.timetable:
            self.terms |= TIMETABLE_TERMS

    def _flatten(self, given: Any) -> str:
        if not self.chat:
            return _printed(given)
        parts = [message.text for message in self.chat]
        parts += [_printed(call.arguments) for message in self.chat for call in message.tool_calls]
        if isinstance(given, dict) and all(message.path for message in self.chat):
            read = {message.path[0] for message in self.chat}
            rest = {key: item for key, item in given.items() if key not in read and isinstance(item, str | list | dict)}
            self.beside_chat = f"\n{_printed(rest)}" if rest else ""
        return "\n".join(parts) + self.beside_chat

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

    @lazy
    def _asserted(self) -> set[tuple[str, str]]:
        stated = (self.text[start:end] for start, end in sentences(self.text))
        return {pair for text in stated if not _QUESTION.search(text) for pair in pairwise(terms(text))}

    @lazy
    def _negators(self) -> list[int]:
        at = -1
        return [at := self.sequence.index(NOT, at + 1) for _ in range(self.sequence.count(NOT))]

    @lazy
    def denied(self) -> set[str]:
        """The terms that stand near a negator."""
        return {term for at in self._negators for term in self.sequence[max(at - 1, 0) : at + 4]}

    @lazy
    def negated(self) -> set[tuple[str, str]]:
        """The terms on either side of each negator."""
        last = len(self.sequence) - 1
        return {(self.sequence[at - 1], self.sequence[at + 1]) for at in self._negators if 0 < at < last}

    @lazy
    def figures(self) -> Figures:
        return Figures(self.text, self.vocabulary)

    @lazy
    def roots(self) -> set[str]:
        """The first letters of each term: China and Chinese share theirs."""
        return {term[:4] for term in self.terms}

    @lazy
    def initials(self) -> str:
        return "".join(re.findall(r"[A-Z]", self.text))

    @lazy
    def capitals(self) -> set[str]:
        """Short forms such as CA and U.S."""
        return {found.replace(".", "") for found in re.findall(r"[A-Z](?<!\w.)\.?[A-Z](?:\.?[A-Z]){0,4}\b", self.text)}


def _printed(value: Any) -> str:
    """A value and the same value printed inside a prompt are then read by the same code."""
    return without_media(value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode())


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "\n", text)
