"""What a run was asked, what it answered, and which step wrote that answer."""

from msgspec import Struct

from detection.assist.fitting import terms
from ingest.content import main_text
from ingest.record import Record
from ingest.summary import answer_of, question_of
from tracelens_client.wire import Span

LAST_CALLS = 5


class Exchange(Struct):
    question: str
    answer: str
    author: Span


def exchange_of(record: Record) -> Exchange:
    answer = answer_of(record)
    spoke = [span for span in record.spans if span.output is not None] or record.spans
    # The last model call may be a guardrail's, so it is the one whose words the answer has.
    calls, said = [span for span in spoke if span.type == "llm"][-LAST_CALLS:], terms([answer])
    author = max(reversed(calls), key=lambda span: _overlap(said, span), default=spoke[-1])
    return Exchange(question_of(record), answer, author)


def _overlap(said: set[str], span: Span) -> float:
    own = terms([main_text(span.output, "output")]) if span.output is not None else set()
    return len(said & own) / (len(said | own) or 1)
