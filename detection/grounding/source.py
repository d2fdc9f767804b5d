"""What a model was given, read once and indexed for the questions that its answer raises."""

import re
from collections import Counter
from functools import cached_property
from itertools import count, islice, pairwise
from typing import Any

import msgspec

from detection.grounding.fields import Fields
from detection.grounding.figures import Figures
from detection.grounding.timetable import TIMETABLE_TERMS, timetable
from detection.grounding.words import NOT, sentences, stems, terms, words
from ingest.content import messages, without_media

FEWEST_STATED_TERMS = 20  # Unlabelled prose is source material from about three sentences on.
FEWEST_DATA_FIELDS = 3
INSTRUCTION_REACH = 300  # A task is set at the start or the end of a prompt.

STOP = "0stop"  # Marks the end of a sentence among the terms.
_STOP = f" {STOP} "
_QUESTION = re.compile(r"[?？]|\b(?:[Qq]uestion|[Qq]uery|Q)\W{0,2}:")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_MATERIAL = (
    r"contexts?|passages?|documents?|docs|sources?|articles?|excerpts?|snippets?|chunks?|evidence|facts|results?"
    r"|observations?|transcript|records?|data|kontext|contexto|contexte|контекст"
)
_LABEL = re.compile(
    rf"""\b(?:{_MATERIAL})(?: ?#?\d+)?\\?['"*]*(?::|>|\]|\n)|(?:资料|文档|上下文|材料|資料|文脈|문서)[:：]"""
    rf"|\b(?:using|from|on|to|only) (?:only )?the (?:\w+ )?(?:{_MATERIAL})\b|\bsummari[sz]e\b"
)
_DATA_FIELD = re.compile(r"""['"]([\w -]{1,60})\\?['"]: ?[^\s{\[]""")
_SETTINGS = re.compile(
    r"model|temperature|top_|max_|stream|stop|seed|role|type|name|content|system|prompt|question|query|input|n$|user"
    r"|.*(?:_id|penalty)$"
)
_ADDRESSED = re.compile(
    r"\?|\b(?:you|your|i|my|me|please|user|assistant|should|must)\b|^\W*(?:answer|respond|reply|write|be|do|don't|use|keep"
    r"|never|always|avoid|if|when|give|explain|tell|make|return|output|provide|include|ask|help|act|list|only)\b|[你请我？]"
)
_OTHER_TASK = re.compile(
    r"""(?:^|[.:\n"] ?|\byou |\bto |\bplease |\band )(?:classif|categori[sz]e|route\b|translate|brainstorm|grade\b"""
    r"|(?:rewrite|rephrase|reformulate|expand|decompose|condense|break) (?:[\w'-]+ ){0,5}(?:question|query|task|request)"
    r"|(?:write|generate|make|create|produce|suggest|propose|draft|devise|output) (?:(?!the )[\w'-]+ ){0,4}"
    r"(?:plan|quer(?:y|ies)|(?:sub-?)?questions|poem|story|joke|code|sql|ideas|keywords|hypothetical)\b"
    r"|plan (?:the|your|how)\b|are an? (?:\w+ )?(?:planner|router|classifier|grader|translator)\b)"
)


class Source:
    def __init__(self, given: Any) -> None:
        self.chat = None if isinstance(given, str) else messages(given)
        self.text = _unescaped(self._flatten(given))
        self.words = words(self.text.replace(". ", _STOP).replace("\n", _STOP))
        self.vocabulary = set(self.words)
        self.sequence = stems(self.words)
        self.fields = Fields(self.text)
        self.terms = {*self.sequence, *self.fields.terms}
        self.timetable = timetable(self.text)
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
            parts.append(_printed(rest) if rest else "")
        return "\n".join(parts)

    @cached_property
    def pairs(self) -> dict[tuple[str, str], int]:
        """Where each pair of neighbouring terms last stands, counted from 1."""
        return dict(zip(pairwise(self.sequence), count(1)))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.words)

    def asserts(self, first: str, second: str) -> bool:
        """Whether the two terms stand together outside a question."""
        return (first, second) in self.pairs and (first, second) in self._asserted

    @cached_property
    def _asserted(self) -> set[tuple[str, str]]:
        stated = (self.text[start:end] for start, end in sentences(self.text))
        return {pair for text in stated if not _QUESTION.search(text) for pair in pairwise(terms(text))}

    @cached_property
    def _negators(self) -> list[int]:
        at = -1
        return [at := self.sequence.index(NOT, at + 1) for _ in range(self.sequence.count(NOT))]

    @cached_property
    def denied(self) -> set[str]:
        """The terms that stand near a negator."""
        return {term for at in self._negators for term in self.sequence[max(at - 1, 0) : at + 4]}

    @cached_property
    def negated(self) -> set[tuple[str, str]]:
        """The terms on either side of each negator."""
        last = len(self.sequence) - 1
        return {(self.sequence[at - 1], self.sequence[at + 1]) for at in self._negators if 0 < at < last}

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.text, self.vocabulary)

    @cached_property
    def roots(self) -> set[str]:
        """The first letters of each term: China and Chinese share theirs."""
        return {term[:4] for term in self.terms}

    @cached_property
    def initials(self) -> str:
        return "".join(re.findall(r"[A-Z]", self.text))

    @cached_property
    def capitals(self) -> set[str]:
        """Short forms such as CA and U.S."""
        return {found.replace(".", "") for found in re.findall(r"[A-Z](?<!\w.)\.?[A-Z](?:\.?[A-Z]){0,4}\b", self.text)}

    def sets_another_task(self) -> bool:
        """Whether the prompt asks for a plan, a query, a label or something invented, which no source would hold."""
        text = self.text
        if len(text) > 2 * INSTRUCTION_REACH:
            text = f"{text[:INSTRUCTION_REACH]} {text[-INSTRUCTION_REACH // 2 :]}"
        return _OTHER_TASK.search(text.lower()) is not None

    def holds_material(self) -> bool:
        """Whether there is anything to be faithful to, beyond instructions, a question and the model's own words."""
        if self.chat and any(message.role == "tool" for message in self.chat):
            return True
        text = self.text
        if self.chat and any(message.role == "assistant" for message in self.chat):
            text = "\n".join(message.text for message in self.chat if message.role != "assistant")
        lowered = text.lower()
        if _LABEL.search(lowered):
            return True
        data = (field for field in _DATA_FIELD.finditer(lowered) if not _SETTINGS.match(field[1]))
        if not (self.chat and "tools" in self.vocabulary) and any(islice(data, FEWEST_DATA_FIELDS - 1, None)):
            return True
        stated = 0
        for start, end in sentences(text):
            if not _ADDRESSED.search(sentence := text[start:end].lower()):
                stated += len(terms(sentence))
                if stated >= FEWEST_STATED_TERMS:
                    return True
        return False


def _printed(value: Any) -> str:
    """A value and the same value printed inside a prompt are then read by the same code."""
    return without_media(value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode())


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "\n", text) if "\\" in text else text
