"""The tool agent's runs as plain chat logs: what an app that has no tracing can still hand over."""

from ingest.adapters.files import chat
from ingest.merge import assemble
from ingest.record import Record


def as_chat_log(record: Record) -> Record:
    last = next(span for span in reversed(record.spans) if span.type == "llm")
    (log,) = assemble(
        [chat.translate({"trace_id": record.trace.trace_id, "messages": [*last.input["messages"], last.output]})]
    )
    log.flags = record.flags
    return log


def message_of(record: Record, span_id: str) -> str:
    """The number of the message that holds a span's output. The agent calls one tool at a time."""
    number = 0
    for span in record.spans:
        if span.type == "llm":
            number = len(span.input["messages"])
        if span.span_id == span_id:
            return str(number + (span.type == "tool"))
    raise LookupError(span_id)
