"""Reads the common shapes of span inputs and outputs: text, chats, tool calls and documents."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal

from msgspec import Struct

from ingest.content.chats import Message, Path, ToolCall, find_messages
from ingest.content.media import without_media

__all__ = ["Document", "Message", "Path", "ToolCall", "documents", "leaves", "main_text", "messages", "without_media"]

Side = Literal["input", "output"]
MOST_WRAPPERS = 6
WRAPPER_KEYS = ("output", "outputs", "result", "value", "data", "artifact", "update")
LIST_KEYS = (
    *("documents", "docs", "source_documents", "retrieved_documents", "retrieved_docs", "chunks", "passages"),
    *("results", "hits", "matches", "nodes", "source_nodes", "points", "context", "contexts", "sources"),
)
TEXT_KEYS = ("content", "page_content", "pageContent", "text", "document", "chunk", "passage", "snippet", "body")
ID_KEYS = ("id", "doc_id", "document_id", "chunk_id", "id_", "_id", "source", "url")
SCORE_KEYS = ("score", "relevance_score", "relevanceScore", "rerank_score", "similarity", "_score")
# Where LangChain, LlamaIndex, Cohere, Elasticsearch, Qdrant and Pinecone put a document's own fields.
HOLDER_KEYS = ("kwargs", "node", "document", "_source", "payload", "metadata")
# Each in order of preference.
ANSWER_KEYS = (
    *("final_answer", "answer", "final_output", "final_response", "response", "reply", "generation", "completion"),
    *("replies", "output", "outputs", "output_text", "result"),
)
QUESTION_KEYS = (
    *("question", "query", "user_query", "user_input", "user_message", "input", "inputs", "prompt", "task", "q"),
)
PLAIN_KEYS = ("text", "content", "message", "value")
_ANSWER_LIKE = re.compile(r"(?:^|_)(?:answer|response|reply|summary)(?:$|_text$)")


class Document(Struct, kw_only=True):
    text: str  # Empty where only an id or a score was recorded.
    path: Path  # Of the text inside the value.
    id: str | None = None
    score: float | None = None
    metadata: dict[str, Any] = {}


def leaves(value: Any) -> Iterator[tuple[Path, str | int | float | bool]]:
    """Every scalar in a JSON value with its path, in order, without nulls and without base64 media."""
    stack: list[tuple[Path, Any]] = [((), value)]
    while stack:
        path, item = stack.pop()
        if isinstance(item, str):
            if (text := without_media(item)) or not item:
                yield path, text
        elif isinstance(item, dict):
            stack += [((*path, key), child) for key, child in reversed(item.items())]
        elif isinstance(item, list | tuple):
            stack += [((*path, index), item[index]) for index in range(len(item) - 1, -1, -1)]
        elif item is not None:
            yield path, item


def messages(value: Any) -> list[Message] | None:
    """The chat messages in a value, in any client's dialect, or None if it is not a chat."""
    return find_messages(value, (), MOST_WRAPPERS)


def documents(value: Any) -> list[Document] | None:
    """The documents in a value, or None if it holds no list of documents. An empty list is an empty result."""
    return _find_documents(value, (), MOST_WRAPPERS)


def main_text(value: Any, side: Side | None = None) -> str:
    """What a person would call the question or the answer: the last message of a chat, else the value's text.

    A graph's state holds both the question and the answer; `side` says which is meant.
    """
    for _ in range(MOST_WRAPPERS):
        if isinstance(value, str):
            return without_media(value)
        chat = messages(value)
        if isinstance(value, dict) and not (chat and "messages" not in value) and (key := _main_key(value, side, chat)):
            value = value[key]
        elif chat:
            return _last_words(chat, side)
        else:
            break
    if side == "output" and isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in QUESTION_KEYS} or value
    found = documents(value)
    if found and not (isinstance(value, dict) and len(value) > 1):
        return "\n\n".join(document.text for document in found)
    return "\n".join(str(leaf) for _, leaf in leaves(value))


def _last_words(chat: list[Message], side: Side | None) -> str:
    if side == "input":
        chat = [message for message in chat if message.role == "user" and message.text] or chat
    # OpenAI's Responses API gives one turn as several items: its words, then each of its calls.
    turn = takewhile(lambda message: message.role == chat[-1].role, reversed(chat))
    return next((message.text for message in turn if message.text or not message.tool_calls), "")


def _main_key(value: dict[str, Any], side: Side | None, chat: list[Message] | None) -> str | None:
    if side != "input":
        # Beside a conversation that ends with a reply, a summary is of the conversation.
        is_answered = chat and chat[-1].role == "assistant"
        alike = (key for key in value if _ANSWER_LIKE.search(key) and not (is_answered and "summary" in key))
        for key in (*ANSWER_KEYS, *alike):
            if value.get(key) is not None and (value[key] != "" or (side == "output" and not chat)):
                return key
    if chat:
        return None
    for key in PLAIN_KEYS if side == "output" else QUESTION_KEYS + PLAIN_KEYS:
        if value.get(key) not in (None, ""):
            return key
    filled = [key for key, item in value.items() if item not in (None, [], {})]
    return filled[0] if len(filled) == 1 else None


def _find_documents(value: Any, path: Path, wrappers: int) -> list[Document] | None:
    if isinstance(value, list):
        return _read_list(value, path)
    if not isinstance(value, dict) or not wrappers:
        return None
    empty: list[Document] | None = None
    for key in LIST_KEYS + WRAPPER_KEYS:
        if key in value and (found := _find_documents(value[key], (*path, key), wrappers - 1)) is not None:
            if found:
                return _with_column_ids(found, value)
            if key == "documents":
                return found
            empty = found
    if empty is None and len(value) == 1:
        # Under a key of the app's own, a list of plain strings could be anything.
        [(key, inner)] = value.items()
        if isinstance(inner, dict) or (isinstance(inner, list) and inner and isinstance(inner[0], dict)):
            found = _find_documents(inner, (*path, key), wrappers - 1)
            return found if found and found[0].text else None
    return empty


def _with_column_ids(found: list[Document], value: dict[str, Any]) -> list[Document]:
    """Chroma returns ids in a list of their own."""
    ids = value.get("ids")
    ids = ids[0] if isinstance(ids, list) and len(ids) == 1 and isinstance(ids[0], list) else ids
    if isinstance(ids, list) and len(ids) == len(found):
        for document, sent in zip(found, ids, strict=True):
            document.id = document.id or str(sent)
    return found


def _read_list(items: list[Any], path: Path) -> list[Document] | None:
    if len(items) == 1 and isinstance(items[0], list) and not _is_scored(items[0]):
        items, path = items[0], (*path, 0)
    found = []
    for index, item in enumerate(items):
        scored = _is_scored(item)
        document = _read_document(item[0], (*path, index, 0)) if scored else _read_document(item, (*path, index))
        if document is None:
            return None
        if scored:
            document.score = float(item[1])
        found.append(document)
    return found


def _is_scored(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str | dict) and _is_score(item[1])


def _is_score(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**63)


def _read_document(item: Any, path: Path) -> Document | None:
    if isinstance(item, str):
        # LlamaIndex's repr of a node has its id and score, and none of its text.
        return Document(text="" if item.startswith("<NodeWithScore") else without_media(item), path=path)
    if not isinstance(item, dict) or "role" in item or item.get("type") in ("text", "human", "ai", "system", "tool"):
        return None
    holders, fields = [(path, item)], item
    for key in HOLDER_KEYS:
        if key in item and isinstance(item[key], dict):
            holders.append(((*path, key), item[key]))
            fields = item[key] | (fields if key != "kwargs" else {})
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    document = Document(text="", path=path, metadata=metadata)
    _identify(document, fields)
    if metadata:
        _identify(document, metadata)
    for where, holder in holders:
        for key in ("page_content", "pageContent") if "lc" in item else TEXT_KEYS:
            if key in holder and isinstance(holder[key], str):
                document.text, document.path = without_media(holder[key]), (*where, key)
                return document
    return document if item and item.keys() <= {"id", "score", "metadata", "content"} else None


def _identify(document: Document, fields: dict[str, Any]) -> None:
    for key in ID_KEYS:
        if document.id is None and key in fields and type(fields[key]) in (str, int):
            document.id = str(fields[key])
    for key in SCORE_KEYS:
        if document.score is None and key in fields and _is_score(fields[key]):
            document.score = float(fields[key])
