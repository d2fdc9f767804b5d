"""A span's input or output as HTML: chats as chats, documents as documents, and the rest as a tree."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from ingest.content import shapes as content
from ingest.content.shapes import Document, Message, Path, ToolCall
from tracelens.console.traces.highlights import Mark, Marker, left_out
from tracelens.console.traces.markdown import is_markdown

MOST_NODES, MOST_CARDS, DEEPEST = 2000, 200, 24
OPEN_DEPTH, OPEN_ITEMS = 3, 20
LARGEST_IMAGE = 2**20
_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+={0,2}")


def value_html(
    value: Any, marks: Sequence[Mark] = (), *, raw: bool = False, lists_documents: bool = False, is_said: bool = False
) -> str:
    """`lists_documents` says that bare strings in a list are documents, as they are for a retriever.

    `is_said` says that bare text is a model's or an agent's, and so may be Markdown.
    """
    if value is None:
        return _aside("Not recorded")
    if not raw:
        writer = _Writer(marks, raw=False)
        readable = (
            writer.said(value, ()) if is_said and isinstance(value, str) else writer.whole(value, lists_documents)
        )
        # Evidence that was asked for is always shown, even from a field that the readable form leaves out.
        if all(mark.placed for mark in marks if mark.kind == "focus" and mark.excerpt.quote):
            return readable
    return _Writer(marks, raw=True).tree(value, ())


class _Writer:
    def __init__(self, marks: Sequence[Mark], *, raw: bool) -> None:
        self.marker, self.raw, self.nodes_left = Marker(marks), raw, MOST_NODES

    def whole(self, value: Any, lists_documents: bool) -> SafeString:
        if chat := content.messages(value):
            return _join([self._cards(chat), self._rest(value, chat)])
        found = content.documents(value)
        if found and (lists_documents or any(document.text and document.id for document in found)):
            return _join([self._rest(value, found), self._cards(found)])
        return self.tree(value, ())

    def said(self, text: str, path: Path) -> SafeString:
        is_prose = is_markdown(text) and not _json_in(text)
        return self._text(text, path, self.marker.prose) if is_prose else self.tree(text, path)

    def _rest(self, value: Any, items: Sequence[Message | Document]) -> str:
        """The fields beside a chat or a list of documents."""
        if not isinstance(value, dict) or not all(item.path for item in items):
            return ""
        shown = {item.path[0] for item in items}
        rest = {key: item for key, item in value.items() if key not in shown and item is not None}
        return self.tree(rest, ()) if rest else ""

    def _cards(self, items: Sequence[Message | Document]) -> SafeString:
        cards = [
            self._message(item) if isinstance(item, Message) else self._document(rank, item)
            for rank, item in enumerate(items, 1)
            if rank <= MOST_CARDS or rank == len(items) or self.marker.below(item.path)
        ]
        rest = left_out(len(items) - len(cards), "items") if len(cards) < len(items) else ""
        return format_html('<ol class="cards">{}</ol>{}', _join(cards), rest)

    def _message(self, message: Message) -> SafeString:
        write = self.said if message.role == "assistant" else self.tree
        said = write(message.text, message.path) if message.text or not message.tool_calls else ""
        return format_html(
            '<li class="message" data-role="{0}"><header><b>{0}</b><span class="clip">{1}</span></header>{2}{3}</li>',
            *(message.role, message.name or "", said),
            _join(self._call(call, message.path) for call in message.tool_calls),
        )

    def _call(self, call: ToolCall, path: Path) -> SafeString:
        return format_html(
            '<div class="call"><header>Calls <code>{}</code>{}</header>{}</div>',
            self.marker.html(call.name, path),
            "" if call.valid else mark_safe('<span class="badge bad">Not valid JSON</span>'),
            self.tree(call.arguments, path, parsed=True),
        )

    def _document(self, rank: int, document: Document) -> SafeString:
        return format_html(
            '<li class="document"><header><b>{}</b><code class="clip grow">{}</code>{}</header>{}{}</li>',
            rank,
            document.id or "",
            "" if document.score is None else f"score {document.score:.4g}",
            self._text(document.text, document.path) if document.text else _aside("Text not recorded"),
            self._branch("metadata", document.metadata, ("",), OPEN_DEPTH, True) if document.metadata else "",
        )

    def tree(self, value: Any, path: Path, depth: int = 0, parsed: bool = False) -> SafeString:
        """Inside JSON that was `parsed` out of a string, `path` stays that of the string."""
        if isinstance(value, str) and not self.raw and (inner := _json_in(value)):
            value, parsed = inner, True
        if isinstance(value, str):
            return self._text(value, path)
        if not isinstance(value, dict | list) or not value or depth > DEEPEST:
            literal = self.marker.html(msgspec.json.encode(value).decode(), path)
            return format_html('<code class="literal">{}</code>', literal)
        rows = []
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            where = path if parsed else (*path, key)
            if self.nodes_left > 0 or (not parsed and self.marker.below(where)):
                self.nodes_left -= 1
                rows.append(self._row(key, item, where, depth + 1, parsed))
        rest = left_out(len(value) - len(rows), "items") if len(rows) < len(value) else ""
        return format_html('<div class="tree">{}{}</div>', _join(rows), rest)

    def _row(self, key: str | int, item: Any, path: Path, depth: int, parsed: bool) -> SafeString:
        if isinstance(item, dict | list) and item:
            return self._branch(key, item, path, depth, parsed)
        leaf = self.tree(item, path, depth, parsed)
        return format_html('<div class="leaf"><span class="key">{}</span>{}</div>', key, leaf)

    def _branch(self, key: str | int, item: Any, path: Path, depth: int, parsed: bool) -> SafeString:
        is_open = (depth < OPEN_DEPTH and len(item) <= OPEN_ITEMS) or self.marker.below(path)
        size = f"{{{len(item):,}}}" if isinstance(item, dict) else f"[{len(item):,}]"
        return format_html(
            '<details{}><summary><span class="key">{}</span> <span class="size">{}</span></summary>{}</details>',
            *(" open" if is_open else "", key, size, self.tree(item, path, depth, parsed)),
        )

    def _text(self, text: str, path: Path, write: Callable[[str, Path], str] | None = None) -> SafeString:
        if not text:
            return _aside("Empty text")
        if len(text) <= LARGEST_IMAGE and _IMAGE.fullmatch(text):
            return format_html('<img class="media" src="{}" alt="An image in the trace">', text)
        words = content.without_media(text)
        media = len(text) - len(words)
        note = _aside(f" {filesizeformat(media)} of base64 data is in the download.") if media else ""
        return format_html('<div class="text">{}{}</div>', (write or self.marker.html)(words, path), note)


def _json_in(text: str) -> Any:
    if not text.startswith(("{", "[")):
        return None
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def _aside(text: str) -> SafeString:
    return format_html('<span class="aside">{}</span>', text)


def _join(pieces: Iterable[str]) -> SafeString:
    """Every piece is HTML already."""
    return mark_safe("".join(pieces))
