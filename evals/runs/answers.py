"""Finds the answer in what an app returned, and the question in what it was given.

A preview may guess, and a gate may not: the expected text is nearly always somewhere in the sources beside the answer.
"""

import re
from contextlib import suppress
from typing import Any

import msgspec

from ingest.content.shapes import ANSWER_KEYS, LIST_KEYS, QUESTION_KEYS, leaves, messages, without_media
from ingest.content.summary import top_spans
from ingest.record import Record

WHOLE = "."
MOST_WRAPPERS, PARTS_NAMED = 8, 8
BOOKKEEPING = (
    *("id", "status", "ok", "success", "model", "usage", "tokens", "cost", "latency", "latency_ms", "confidence"),
    *("score", "meta", "metadata", "citations", "references", "evidence", "trace_id", "session_id", "history"),
)
_NEVER_THE_ANSWER = frozenset((*QUESTION_KEYS, *LIST_KEYS, *BOOKKEEPING))
_ANSWER_LIKE = re.compile(r"(?:^|_)(?:answer|response|reply|summary)(?:_text)?$")
_FENCE = re.compile(r"\A\s*```(?:json)?\s*\n(.*)```\s*\Z", re.DOTALL)
_HOW_TO_POINT = "with --answer PATH or the dataset's “Where the answer is”"


class Unclear(Exception):
    """The answer cannot be told from the rest of the output. The message says how to point at it."""


def answer_text(output: Any, path: str = "") -> str:
    """`path` is keys and positions joined by dots. Without one, only a shape that leaves no doubt is read."""
    if path:
        part = part_at(output, path)
        return _last_reply(part) if path != WHOLE and messages(part) else _all_text(part)
    value, taken = output, list[str]()
    for _ in range(MOST_WRAPPERS):
        parsed = as_json(value)
        if not isinstance(parsed, dict | list) or not parsed:
            return _all_text(value)
        key = _answer_key(parsed)
        if key is None and messages(parsed):
            value = _last_reply(parsed)
            continue
        key = _only_candidate(parsed) if key is None else key
        if key is None:
            break
        value = parsed[key]  # type: ignore[index]
        taken.append(str(key))
    raise Unclear(f"The answer cannot be told from the rest of the output. Point at it {_choices(value, taken)}")


def part_at(output: Any, path: str) -> Any:
    value, taken = output, list[str]()
    for step in filter(None, path.split(".")):
        parsed = as_json(value)
        try:
            value = parsed[int(step)] if isinstance(parsed, list) else parsed[step]
        except (LookupError, TypeError, ValueError):
            raise Unclear(f"The output has no “{path}”. Point at the answer {_choices(value, taken)}") from None
        taken.append(step)
    return value


def as_json(output: Any) -> Any:
    """Text that holds a JSON value, fenced or not, stands for it."""
    if isinstance(output, str):
        fenced = _FENCE.match(output)
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(fenced[1] if fenced else output)
    return output


def input_of(record: Record) -> Any:
    asked = (record.trace.metadata or {}).get("question")
    tops = top_spans(record)
    given = [tops[0].input, asked] if len(tops) == 1 else [asked]
    return next((value for value in (*given, *(span.input for span in record.spans)) if value is not None), None)


def recorded_output(record: Record) -> Any:
    """What a traced run gave its user. One that crashed, or ended on a source, gave nothing."""
    tops = top_spans(record)
    last = next((span for span in reversed([*record.spans, *tops]) if span.output is not None), None)
    if last is None or any(span is last for span in tops):
        return last and last.output
    return None if last.type in ("retriever", "tool") or any(span.status == "error" for span in tops) else last.output


def plain_question(input: Any) -> str | None:
    """The input as text, where a framework or a parameter's name has only wrapped it."""
    if isinstance(input, str):
        return input
    if chat := messages(input):
        return next((message.text for message in reversed(chat) if message.role == "user"), None)
    return plain_question(*input.values()) if isinstance(input, dict) and len(input) == 1 else None


def shaped_like(first: Any, input: Any) -> Any:
    """A traced call's input is {"question": "…"} and a spreadsheet's is "…". An app should be sent one of the two."""
    if isinstance(first, str) and _wraps_text(input):
        return next(iter(input.values()))
    return dict.fromkeys(first, input) if _wraps_text(first) and isinstance(input, str) else input


def _wraps_text(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(next(iter(value.values())), str)


def _answer_key(value: dict[str, Any] | list[Any]) -> str | int | None:
    """A key whose name says that it holds the answer. Even an empty one is the answer, unless a chat holds it."""
    if isinstance(value, list):
        return None
    is_chat = bool(messages(value))
    if is_chat and "messages" not in value:
        return None
    named = [key for key in ANSWER_KEYS if key in value]
    if not named and len(alike := list(filter(_ANSWER_LIKE.search, value))) == 1 and not is_chat:
        named = alike
    return next((key for key in named if value[key] or not is_chat), None)


def _only_candidate(value: dict[str, Any] | list[Any]) -> str | int | None:
    if isinstance(value, list):
        # As from `return answer, documents`.
        if not isinstance(as_json(value[0]), dict | list) and all(map(_is_attachment, value[1:])):
            return 0
        places = [index for index, part in enumerate(value) if not _are_records(part)]
        return places[0] if len(places) == 1 else None
    left = [key for key, part in value.items() if key.lower() not in _NEVER_THE_ANSWER and not _are_records(part)]
    holders = [key for key in left if isinstance(value[key], dict) and _answer_key(value[key]) is not None]
    return next((keys[0] for keys in (left, holders) if len(keys) == 1), None)


def _is_attachment(part: Any) -> bool:
    return part is None or isinstance(part, list) or (isinstance(part, dict) and part.keys() <= _NEVER_THE_ANSWER)


def _are_records(part: Any) -> bool:
    """A list of objects that is not a chat: documents, rows or steps."""
    return bool(part) and isinstance(part, list) and all(isinstance(item, dict) for item in part) and not messages(part)


def _last_reply(chat: Any) -> str:
    """A chat that ends in a tool's result or the user's words has no answer yet."""
    for message in reversed(messages(chat) or []):
        if message.role in ("user", "tool", "system"):
            break
        if message.text:
            return message.text
    return ""


def _all_text(value: Any) -> str:
    return without_media(value) if isinstance(value, str) else "\n".join(str(leaf) for _, leaf in leaves(value))


def _choices(value: Any, taken: list[str]) -> str:
    parsed = as_json(value)
    steps = parsed if isinstance(parsed, dict) else range(len(parsed)) if isinstance(parsed, list) else ()
    paths = [f"“{'.'.join([*taken, str(step)[:40]])}”" for step in list(steps)[:PARTS_NAMED]]
    whole = f"“{'.'.join(taken) or WHOLE}” for all of it"
    return f"{_HOW_TO_POINT}: {', '.join([*paths, f'or {whole}']) if paths else whole}."
