"""A run as a conversation: who said what, and which tools were called with what."""

from typing import NamedTuple

import msgspec

from detection.run.view import is_log
from ingest.adapters.jsontext import as_text
from ingest.content import shapes as content
from ingest.record import Record
from tracelens.console.traces.highlights import Marker
from tracelens.console.traces.markdown import is_markdown
from tracelens_client.wire import Span

PREVIEW, LONGEST_SAID, LONGEST_CALL = 420, 1500, 200
SPEAKERS = ("user", "llm", "tool", "retriever", "guardrail")


class Turn(NamedTuple):
    said: str
    calls: list[str]  # The tools that it asks for, or how this tool was called.


def is_agent(record: Record) -> bool:
    """A model, and tools that it calls."""
    return {"llm", "tool"} <= {span.type for span in record.spans}


def speakers(record: Record, also: set[str]) -> list[Span]:
    """Without the spans that only wrap others, and a call's second recording. `also` must be shown in any case."""
    if is_log(record):
        return record.spans
    types = {span.span_id: span.type for span in record.spans}
    return [
        span
        for span in record.spans
        if span.span_id in also
        or (span.type in SPEAKERS and not span.type == "llm" == types.get(span.parent_span_id or ""))
    ]


def turn(span: Span, marker: Marker) -> Turn:
    if span.type in ("tool", "retriever"):
        error = span.error and ": ".join(filter(None, (span.error.type, span.error.message)))
        called = [] if span.input is None else [_cut(as_text(span.input) or "", LONGEST_CALL)]
        return Turn(_cut(error or _result(span), PREVIEW), called)
    value = span.input if span.output is None and span.type != "llm" else span.output
    messages = content.messages(value)
    asked = messages[-1].tool_calls if messages else []
    calls = [_cut(f"Calls {call.name} {as_text(call.arguments or None) or ''}", LONGEST_CALL) for call in asked]
    text = messages[-1].text if messages and asked else "" if value is None else content.main_text(value)
    if span.type != "user" and is_markdown(text[:LONGEST_SAID]):
        return Turn(marker.prose(text[:LONGEST_SAID] + "…" * (len(text) > LONGEST_SAID), kept=2 * LONGEST_SAID), calls)
    return Turn(_cut(text, PREVIEW), calls)


def _result(span: Span) -> str:
    """A tool's data is read by its keys, which its main text would drop."""
    if isinstance(span.output, dict) and not content.messages(span.output):
        return content.without_media(msgspec.json.encode(span.output)[: PREVIEW * 8].decode(errors="ignore"))
    return "" if span.output is None else content.main_text(span.output)


def _cut(text: str, longest: int) -> str:
    text = " ".join(text[: longest * 2].split())
    return text if len(text) <= longest else text[:longest] + "…"
