"""A span's input or output, read as texts, fields and documents, with the way back to its exact characters."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from detection.lazy import lazy
from detection.results import Excerpt, Field
from detection.run.envelopes import (
    BOOKKEEPING,
    CHAT_BOOKKEEPING,
    REPR,
    Scalars,
    documents_within,
    is_empty_page,
    is_ranking,
    is_vector,
    json_text,
    nearest_key,
    parse_json,
    parse_literal,
    printed,
    scalars,
    unwrapped,
    with_role,
)
from detection.text import Text, Texts
from detection.text.sentences import sentences
from detection.text.words import locate, numbers_among, unescaped
from ingest.content import shapes as content
from ingest.content.chats import ROLES
from ingest.content.shapes import Message, Path, ToolCall

LONGEST_QUOTE = 240
MOST_TERMS_SOUGHT = 20  # More than this is a whole passage, and its beginning shows it as well as any part.


class RunTexts(Texts):
    """Frameworks record some objects as their `repr`. One stands for the document whose id it shows, if any."""

    def __init__(self) -> None:
        self.documents: dict[str, str] = {}

    def __missing__(self, raw: str) -> Text:
        if raw[:1] == "<" and (found := REPR.fullmatch(raw)):
            return self[self.documents.get(found["id"] or "", "")]
        self[raw] = text = Text(raw)
        return text


class Piece(NamedTuple):
    path: Path
    text: Text


class Doc(NamedTuple):
    text: Text
    id: str | None
    score: float | None
    metadata: Mapping[str, Any]


class Payload:
    """`value` is None when nothing was recorded, which is never the same as empty."""

    def __init__(self, span_id: str, field: Field, value: Any, texts: Texts, *, unpack: bool = False) -> None:
        """With `unpack`, JSON that was sent as a string is read as if it had been sent as it is."""
        self.span_id, self.field, self.texts = span_id, field, texts
        self.recorded = value is not None
        self.packed: str | None = None
        self.offsets: dict[Path, int] = {}  # For a list of which only the tail is held: where that starts.
        if isinstance(value, str) and value[:1] in ("[", "{"):
            parsed = parse_json(value)
            if parsed is None:
                parsed, unpack = parse_literal(value), True
            if parsed is not None and (unpack or content.messages(with_role(parsed))):
                self.packed, value = value, parsed
        self.base, self.value = unwrapped(value)

    @classmethod
    def of_chat(cls, span_id: str, said: list[tuple[str, Text]], texts: Texts) -> "Payload":
        """An input made of roles and texts that have been read already."""
        found = cls(span_id, "input", [{"role": role, "content": text.raw} for role, text in said], texts)
        found.pieces = [Piece((place, "content"), text) for place, (_, text) in enumerate(said) if text.raw]
        found.chat = [
            Message(role=ROLES.get(role.lower(), role), text=text.raw, path=(place,))
            for place, (role, text) in enumerate(said)
        ]
        return found

    def part(self, value: Any, offsets: dict[Path, int], path: Path = ()) -> "Payload":
        """Some of what stands at a path of this payload, which can still be quoted."""
        found = Payload(self.span_id, self.field, value, self.texts)
        found.packed, found.base, found.offsets = self.packed, (*self.base, *path, *found.base), offsets
        return found

    @lazy
    def chat(self) -> list[Message]:
        if not isinstance(self.value, dict | list):
            return []
        return content.messages(with_role(self.value) if self.field == "output" else self.value) or []

    @lazy
    def text(self) -> Text:
        """All that it says as one text, in which a field's value stands beside its name."""
        if not isinstance(self.data, dict | list):
            return self.main
        return self.texts[unescaped(printed(self.data))]

    @lazy
    def is_unknown(self) -> bool:
        """Whether some of it was not recorded, was masked, or is an object of which only the name is known."""
        return not self.recorded or any(text.is_masked or not text.raw for _, text in self.pieces)

    @lazy
    def _scalars(self) -> Scalars:
        return scalars(self.value, BOOKKEEPING)

    @lazy
    def pieces(self) -> list[Piece]:
        """Each string and number that is content, in order."""
        if isinstance(self.value, str):
            return [Piece((), self.texts[raw])] if (raw := content.without_media(self.value)) else []
        found = []
        for path, leaf in scalars(self.value, CHAT_BOOKKEEPING) if self.chat else self._scalars:
            if isinstance(leaf, str):
                if raw := content.without_media(leaf):
                    found.append(Piece(path, self.texts[raw]))
            elif isinstance(leaf, int | float) and not isinstance(leaf, bool) and not is_ranking(path):
                found.append(Piece(path, self.texts[repr(leaf)]))
        return found

    @lazy
    def terms(self) -> set[str]:
        pieces = self.pieces
        return pieces[0].text.terms if len(pieces) == 1 else set().union(*[text.terms for _, text in pieces])

    @lazy
    def numbers(self) -> set[str]:
        return self.pieces[0].text.numbers if len(self.pieces) == 1 else numbers_among(self.terms)

    @lazy
    def size(self) -> int:
        return sum([len(text.words) for _, text in self.pieces])

    @lazy
    def main(self) -> Text:
        """What a person would call the question, or the answer."""
        if isinstance(self.value, str):
            return self.pieces[0].text if self.pieces else self.texts[""]
        if len(self.pieces) > 400 or not self.recorded:
            return self.texts[""]
        raw = content.main_text(
            *((self.value, "input") if self.field == "input" else (with_role(self.value), "output"))
        )
        if self.field == "input" and not self.chat and raw not in self.texts:
            # No key said which argument is the request: it is the first that reads like one.
            wordy = (text for path, text in self.pieces if len(path) <= 2 and len(text.words) > 2)
            return next(wordy, None) or self.texts[raw]
        return self.texts[raw]

    @lazy
    def said(self) -> Text:
        """The main text; or, where that is JSON around one string, the string."""
        if isinstance(self.data, dict) and not self.calls and json_text(self.main.raw):
            inner = content.main_text(self.data, "output")
            if any(leaf == inner for _, leaf in self.fields):
                return self.texts[inner]
        return self.main

    @lazy
    def calls(self) -> list[ToolCall]:
        """The tools that the last message asks for."""
        return self.chat[-1].tool_calls if self.chat else []

    @lazy
    def data(self) -> Any:
        """The value, out of its message and parsed if it is JSON in a string."""
        value = self.value
        if self.calls:
            return self.calls[0].arguments if len(self.calls) == 1 else [call.arguments for call in self.calls]
        if self.chat and self.field == "output":
            value = self.chat[-1].text
        if isinstance(value, dict) and len(value) == 1:
            [(key, inner)] = value.items()
            if key in ("input", "output", "outputs", "text") and isinstance(inner, str | dict | list):
                value = inner
        parsed = parse_json(value) if isinstance(value, str) else None
        return value if parsed is None else parsed

    @lazy
    def fields(self) -> list[tuple[str, Any]]:
        """Each scalar or empty container of `data` with its nearest key, in lower case."""
        if self.chat and self.field == "input":
            return []
        found = self._scalars if self.data is self.value else scalars(self.data, BOOKKEEPING)
        return [(nearest_key(path), leaf) for path, leaf in found]

    @lazy
    def substance(self) -> list[Text]:
        """Its texts, without the small talk that a model adds to its tool calls."""
        if not self.calls:
            return [text for _, text in self.pieces]
        return [self.texts[leaf] for _, leaf in self.fields if isinstance(leaf, str)]

    @lazy
    def documents(self) -> list[Doc] | None:
        if not isinstance(self.data, dict | list) or self.calls or (self.chat and self.data is self.value):
            return None
        found = content.documents(self.data)
        if found is None:
            inner = self.data.values() if isinstance(self.data, dict) else self.data
            inner = (
                [*inner, self.data]
                if isinstance(self.data, list) and not any(isinstance(i, list) for i in inner)
                else inner
            )
            lists = [listed for item in inner if isinstance(item, list) and (listed := documents_within(item))]
            found = [document for listed in lists for document in listed] if lists or is_empty_page(self.data) else None
        return None if found is None else [Doc(self.texts[d.text], d.id, d.score, d.metadata) for d in found]

    @lazy
    def passages(self) -> list[Text]:
        """The units that state one thing each: the sentences of prose, and the records of structured data."""
        found: list[Text] = []
        records: dict[Path, list[str]] = {}
        for path, text in self.pieces if self.data is self.value or self.calls else self._parsed_pieces():
            if len(text.words) > 8 or not path or isinstance(path[-1], int):
                found += text.sentences
            else:
                records.setdefault(path[:-1], []).append(text.raw)
        return found + [self.texts[" | ".join(values)] for values in records.values()]

    def _parsed_pieces(self) -> list[Piece]:
        return Payload(self.span_id, self.field, self.data, self.texts).pieces

    @lazy
    def vector(self) -> list[Any] | None:
        """The embedding that the value is or wraps."""
        value = self.value
        for _ in range(5):
            if is_vector(value):
                return list(value)
            inner = value.values() if isinstance(value, dict) else value[:1] if isinstance(value, list) else ()
            value = next((item for item in inner if isinstance(item, list | dict)), None)
        return None

    @lazy
    def is_empty(self) -> bool:
        """Recorded, and holding no text, number or truth value."""
        if not self.recorded or self.calls:
            return False
        if isinstance(self.data, str):
            return not self.data.strip()
        return all(leaf in (None, [], {}) or (isinstance(leaf, str) and not leaf.strip()) for _, leaf in self.fields)

    def excerpt(self, about: set[str] | str | None = None) -> Excerpt | None:
        """The characters that best show `about`: an exact string, or some terms. By default, the main text."""
        if not self.pieces:  # An empty list can still be shown.
            shown = printed(self.value) if self.value in ([], {}) and not self.base and not self.packed else ""
            return Excerpt(span_id=self.span_id, field=self.field, quote=shown, end=len(shown)) if shown else None
        if isinstance(about, str):
            if exact := self.locate(about, 0, len(about)):
                return exact
            about = self.texts[about].terms
        terms = about or set()
        path, text = (
            self.pieces[0]
            if len(self.pieces) == 1
            else max(self.pieces, key=lambda p: (len(terms & p.text.terms), p.text is self.main, len(p.text.raw)))
        )
        raw = self._string_at(path)
        if raw != text.raw:  # Media was cut out, or it is a `repr`: offsets into the text are not offsets into it.
            return self.locate(text.raw.strip()[:40], 0, len(text.raw.strip()[:40])) or self._cut(path, 0, 80)
        return self._cut(path, *_best_range(text, terms & text.terms if terms else terms))

    def locate(self, raw: str, start: int, end: int) -> Excerpt | None:
        """The characters `raw[start:end]`, where one of the payload's strings holds all of `raw`."""
        for path, _ in self.pieces if raw else ():
            if (at := self._string_at(path).find(raw)) >= 0:
                return self._cut(path, at + start, at + end)
        return None

    def _string_at(self, path: Path) -> str:
        value = self.value
        for key in path:
            value = value[key]
        return value if isinstance(value, str) else repr(value)

    def _cut(self, path: Path, start: int, end: int) -> Excerpt | None:
        end = min(end, start + LONGEST_QUOTE)
        quote = self._string_at(path)[start:end]
        for depth, key in enumerate(path[:2]):
            if isinstance(key, int) and (offset := self.offsets.get(path[:depth])):
                path = (*path[:depth], key + offset, *path[depth + 1 :])
        if not quote.strip():
            return None
        path = (*self.base, *path)
        if self.packed is not None:
            written = (json.dumps(quote, ensure_ascii=False)[1:-1], json.dumps(quote)[1:-1], repr(quote)[1:-1], quote)
            quote = next((form for form in written if form in self.packed), "")
            path, start = (), self.packed.find(quote)
            end = start + len(quote)
        return (
            Excerpt(span_id=self.span_id, field=self.field, quote=quote, path=path, start=start, end=end)
            if quote
            else None
        )


def _best_range(text: Text, terms: set[str]) -> tuple[int, int]:
    raw = text.raw
    if len(raw) <= LONGEST_QUOTE // 2 and "\n" not in raw:
        return 0, len(raw)
    if not terms or len(terms) > MOST_TERMS_SOUGHT:
        return next(sentences(raw), (0, 0))
    sentence = max(text.sentences, key=lambda sentence: len(terms & sentence.terms), default=text)
    start = raw.find(sentence.raw)
    end = start + len(sentence.raw)
    hits = locate(sentence.raw, terms) if end - start > LONGEST_QUOTE else []
    if hits and hits[0][0] > LONGEST_QUOTE // 2:
        start = raw.find(" ", start + hits[0][0] - LONGEST_QUOTE // 2, start + hits[0][0]) + 1 or start + hits[0][0]
    return start, end
