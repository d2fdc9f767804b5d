"""Finds the content inside the envelopes, encodings and bookkeeping that clients record with it."""

import ast
import re
from typing import Any

import msgspec

from ingest.content import shapes as content
from ingest.content.shapes import Path

Scalars = list[tuple[Path, Any]]
SHORTEST_VECTOR, DEEPEST = 16, 64
LONGEST_LITERAL = 200_000
ENVELOPES = ("result", "output", "outputs", "inputs", "input", "return")
# An API's reply: one of these keys, beside nothing but what the API stamps on every reply.
CARGO = (*ENVELOPES, "data", "response", "payload")
STAMPS = frozenset(
    ("request_id", "requestId", "trace_id", "cached", "timestamp", "took_ms", "latency_ms", "elapsed_ms")
)
MOST_ENVELOPE_KEYS = 6
_ENVELOPE_KEYS = frozenset((*CARGO, "args", "kwargs"))
# Keys whose values describe a call and are not what it says.
BOOKKEEPING = frozenset(
    (
        *("usage", "usage_metadata", "token_usage", "response_metadata", "llm_output", "generation_info", "logprobs"),
        *("finish_reason", "stop_reason", "system_fingerprint", "tool_call_id", "tool_use_id", "call_id", "role", "lc"),
        *("temperature", "max_tokens", "latency", "latency_ms", "elapsed", "elapsed_ms", "duration_ms", "request_id"),
        *("took", "took_ms", "time_ms", "ts", "timestamp", "timeout", "trace_id", "run_id", "span_id"),
        *("relevance_score", "rerank_score", "similarity", "_score", "confidence"),
    )
)
CHAT_BOOKKEEPING = BOOKKEEPING | {"id", "type", "object", "created", "model", "index", "tools", "functions", "status"}
# Under these a message holds a tool's own arguments or result, whose keys are all content.
CARRIED = ("response", "result", "arguments", "args", "value")
BLOCKS = ("text", "tool_use", "thinking")
REPR = re.compile(
    r"<[\w.]+(?:\((?:[^<>]{0,80}?\bid_?='?(?P<id>[^'),\s]+))?[^<>]{0,400}\)| object at 0x\w+)>|<\d+-dimensional vector>"
)
QUERY_LANGUAGE = re.compile(r"\s*(?:select|with|match)\b.{1,400}?\b(?:from|return)\b", re.I | re.S)
_PAGING = re.compile(r"page|limit|offset|size|status|code|took|ms$|(?:\b|_)(?:k|id)$|ok$|success|max", re.I)
_FENCE = re.compile(r"\s*```\w*\s*(.*?)(?:```\s*)?\Z", re.DOTALL)
_OPENING = re.compile(r"""[\[{]\s{0,40}(?:["'{\]}]|\[(?!\s*#))""")
_LITERAL = re.compile(r"[\[{]+\s*['(]")


def parse_literal(raw: str) -> Any:
    """The value of which this is Python's `repr`, as JSON would hold it; else None."""
    if len(raw) > LONGEST_LITERAL or not _LITERAL.match(raw):
        return None
    try:
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(raw)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, OverflowError):
        return None


def unwrapped(value: Any) -> tuple[Path, Any]:
    """The structure inside `{"result": ...}` or `{"args": [...], "kwargs": {}}`, and the path to it."""
    path: Path = ()
    while isinstance(value, dict) and 0 < len(value) <= MOST_ENVELOPE_KEYS and len(path) < 6:
        if _ENVELOPE_KEYS.isdisjoint(value):
            break
        step: Path = tuple(key for key in value if key not in ("args", "kwargs") or value[key])
        if len(step) > 1 and len(kept := tuple(key for key in step if key not in STAMPS)) == 1 and kept[0] in CARGO:
            step, inner = kept, value[kept[0]]
        elif step == ("args",) and isinstance(value["args"], list) and len(value["args"]) == 1:
            step, inner = ("args", 0), value["args"][0]
        elif len(step) == 1 and step[0] in (*ENVELOPES, "kwargs") and isinstance(value[step[0]], dict):
            inner = value[step[0]]
        else:
            break
        if inner is None:
            break
        path, value = (*path, *step), inner
    return path, value


def with_role(value: Any) -> Any:
    """A reply that is only a list of content blocks is still a message."""
    blocks = value.get("content") if isinstance(value, dict) else value
    if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict) and blocks[0].get("type") in BLOCKS:
        return {"role": "assistant", **(value if isinstance(value, dict) else {"content": value})}
    return value


def json_text(raw: str) -> str | None:
    """The part of a string that sets out to be a JSON object or list, valid or not."""
    if "```" in raw[:20] and (fenced := _FENCE.match(raw)):
        raw = fenced[1]
    raw = raw.strip()
    return raw if _OPENING.match(raw) else None


def parse_json(raw: str) -> Any:
    try:
        return msgspec.json.decode(found) if (found := json_text(raw)) else None
    except (ValueError, RecursionError):
        return None


def printed(value: Any) -> str:
    """A value and the same value printed inside a prompt are then read by the same code."""
    return content.without_media(value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode())


def is_vector(value: Any) -> bool:
    return (
        isinstance(value, list)
        and len(value) >= SHORTEST_VECTOR
        and (type(value[0]) is type(value[-1]) is float or value[0] == value[-1] in (0, "NaN"))
    )


def scalars(value: Any, skipped: frozenset[str]) -> Scalars:
    """Unlike `content.leaves`, this has nulls and empty containers, and passes over vectors and bookkeeping."""
    found: Scalars = []
    _gather(found, (), value, skipped)
    return found


def _gather(found: Scalars, path: Path, item: Any, skipped: frozenset[str]) -> None:
    if not item or not isinstance(item, (dict, list)):
        found.append((path, item))
    elif len(path) > DEEPEST or (isinstance(item, list) and is_vector(item)):
        found.append((path, True))
    elif isinstance(item, list):
        for index, child in enumerate(item):
            _gather(found, (*path, index), child, skipped)
    else:
        before = len(found)
        for key, child in item.items():
            if key not in skipped or _is_prose(child):
                _gather(found, (*path, key), child, BOOKKEEPING if path and key in CARRIED else skipped)
        if len(found) == before and len(path) < 2 and skipped.issuperset(item):
            found.append((path, True))


def _is_prose(value: Any) -> bool:
    """An app may use a key such as `llm_output` for content of its own."""
    return isinstance(value, str) and value.count(" ") > 2


def nearest_key(path: Path) -> str:
    for key in reversed(path):
        if isinstance(key, str):
            return key.lower()
    return ""


def is_empty_page(value: Any) -> bool:
    """An empty list beside nothing but zeros and the numbers of a request. Any other figure is a result."""
    items = value.items() if isinstance(value, dict) else ()
    return [item for key, item in items if not (isinstance(item, int) and (not item or _PAGING.search(key)))] == [[]]


def is_ranking(path: Path) -> bool:
    return len(path) > 1 and path[-1] in ("score", "rank", "distance")


def documents_within(items: list[Any]) -> list[content.Document]:
    """Documents under a key of the app's own, or in several lists. Short plain strings could be anything."""
    lists = items if items and all(isinstance(item, list) for item in items) else [items]
    found = [document for listed in lists for document in content.documents(listed) or ()]
    found = found or _unlabelled_documents(items)
    return found if any(document.id or len(document.text) > 40 for document in found) else []


def _unlabelled_documents(items: list[Any]) -> list[content.Document]:
    """Small records with one long string each are documents, whatever language their keys are in."""
    found = []
    for item in items:
        texts = (
            [leaf for leaf in item.values() if isinstance(leaf, str)]
            if isinstance(item, dict) and len(item) <= 5
            else []
        )
        text = max(texts, key=len, default="")
        if len(text.encode(errors="ignore")) <= 40 or (text.isascii() and " " not in text):
            return []
        ids = (str(leaf) for key, leaf in item.items() if key.lower().endswith("id"))
        found.append(content.Document(text=text, path=(), id=next(ids, None)))
    return found
