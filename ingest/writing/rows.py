"""Writes what a delivery says of each trace, in a few statements, and marks those traces as due."""

from collections import defaultdict
from datetime import datetime

import msgspec
from django.utils import timezone

from accounts.models import Project
from ingest import models
from ingest.content.summary import PREVIEW_LENGTH
from ingest.delivery import TooLarge
from ingest.logged_messages import is_logged
from ingest.merge import has_ended, merge_trace
from ingest.models import COLUMN_LENGTH, PENDING
from ingest.storage.database import chunks, insert, stamp, update
from ingest.storage.messages import NewMessage
from ingest.writing import flags, scores
from ingest.writing.schedule import ABANDONED, QUIET, Before, lane_of, paced
from tracelens_client.wire import Flag, Trace

MAX_SPANS_PER_TRACE = 100_000

DESCRIPTION = ("details", "app", "pipeline_version", "environment", "session_id", "user_id")
NEW_TRACE = (
    *("project_id", "trace_id", *DESCRIPTION, "name", "received_at", "started_at", "span_count", "stored_bytes"),
    *("sent_bytes", "flagged", "closed", "revision", "due_at", "lane", "health"),
)
NEW_SPAN = ("trace_id", "span_id", "digest", "name", "global_id", "payload", "body", "parts")
# The update takes the row's lock, so that deliveries to one trace follow each other on PostgreSQL too.
CLAIM = (
    "ON CONFLICT (project_id, trace_id) DO UPDATE SET revision = ingest_trace.revision + 1 "
    "RETURNING trace_id, id, revision"
)
REPLACED = (*DESCRIPTION, "span_count", "sent_bytes", "flagged", "closed", "due_at", "lane", "running")
EXTEND = ", ".join(f"{column} = %s" for column in REPLACED) + (
    ", stored_bytes = stored_bytes + %s, health = COALESCE(%s, health), attempts = 0"
)


class TraceFull(TooLarge):
    def __init__(self, trace_id: str, count: int) -> None:
        super().__init__(f"trace {trace_id} would have {count:,} spans; the limit is {MAX_SPANS_PER_TRACE:,}")
        self.trace_id = trace_id


class PartsMissing(Exception):
    """The messages were packed to share parts that the trace will not have. They are to be packed again."""


class Arrival:
    """What one delivery says of one trace."""

    def __init__(self, trace_id: str) -> None:
        self.trace = Trace(trace_id=trace_id)
        self.messages: dict[tuple[str, int], NewMessage] = {}
        self.shares_with: int | None = None  # The stored trace whose parts the messages name.
        self.flags: list[Flag] = []
        self.scores: list[scores.Given] = []
        self.complete = self.root_ended = self.described = False
        self.root_name = ""

    def describe(self, trace: Trace) -> None:
        self.trace = merge_trace(self.trace, trace) if self.described else trace
        self.described = True

    def add(self, message: NewMessage, global_ids: bool) -> None:
        span = message.span
        self.messages[span.span_id, message.digest] = message
        if is_logged(span):  # It says nothing of its span's parent.
            return
        # Some senders give a root its trace's id as parent. In LangSmith that id is the root run's own.
        if span.parent_span_id is None or (span.parent_span_id == span.trace_id and not global_ids):
            self.root_name = span.name or self.root_name
            is_root = not global_ids or span.span_id == span.trace_id
            self.root_ended |= is_root and (has_ended(span) or span.output is not None)

    @property
    def size(self) -> int:
        return sum(message.size for message in self.messages.values())

    @property
    def sent_bytes(self) -> int:
        return sum(message.sent_bytes for message in self.messages.values())

    def due(self, now: datetime, closed: bool) -> datetime:
        if self.complete or (self.flags and not self.messages):
            return now
        return now + (QUIET if closed or self.flags else ABANDONED)


class Arrivals(dict[str, Arrival]):
    def __missing__(self, trace_id: str) -> Arrival:
        return self.setdefault(trace_id, Arrival(trace_id))


def write(project: Project, arrivals: Arrivals, *, global_ids: bool, actor: str) -> set[str]:
    """Call inside a transaction. Returns the payload files that rows now name."""
    now = timezone.now()
    # Sorted, so that concurrent deliveries lock traces in the same order.
    rows = [_new_trace(project, arrivals[trace_id], now) for trace_id in sorted(arrivals)]
    claimed = insert(models.Trace, NEW_TRACE, rows, CLAIM)
    by_key = {pk: arrivals[trace_id] for trace_id, pk, _ in claimed}
    if any(arrival.shares_with not in (None, pk) for pk, arrival in by_key.items()):
        raise PartsMissing  # That trace has been deleted since.
    _extend({pk: by_key[pk] for _, pk, revision in claimed if revision > 1}, now)
    spans = [
        (pk, *key, (m.span.name or "")[:COLUMN_LENGTH], global_ids, m.payload, m.body, m.parts)
        for pk, arrival in by_key.items()
        for key, m in arrival.messages.items()
    ]
    if spans:
        insert(models.Span, NEW_SPAN, spans, binary=True)
    flags.write(((pk, flag) for pk, arrival in by_key.items() for flag in arrival.flags), actor)
    scores.write(project, [given for arrival in arrivals.values() for given in arrival.scores])
    return {row[5] for row in spans if row[5]}


def _new_trace(project: Project, arrival: Arrival, now: datetime) -> tuple[object, ...]:
    trace, closed = arrival.trace, arrival.complete or arrival.root_ended
    started = min([now, *(m.span.start_time for m in arrival.messages.values() if m.span.start_time)])
    count = _within_limit(trace, len({span_id for span_id, _ in arrival.messages}))
    sent_bytes, flagged = arrival.sent_bytes, bool(arrival.flags)
    return (
        *(project.pk, trace.trace_id, *_description(trace), (trace.name or arrival.root_name)[:PREVIEW_LENGTH]),
        *(stamp(now), stamp(started), count, arrival.size, sent_bytes, flagged, closed, 1),
        *(
            stamp(arrival.due(now, closed) if count else None),
            lane_of(count, sent_bytes, flagged=flagged).value,
            PENDING,
        ),
    )


def _extend(arrivals: dict[int, Arrival], now: datetime) -> None:
    """For the traces that were stored before."""
    known, changes = _drop_repeats(arrivals), {}
    for keys in chunks(list(arrivals)):
        for pk, *columns in models.Trace.objects.filter(pk__in=keys).values_list("pk", *Before._fields):
            if change := _change(arrivals[pk], Before(*columns), known[pk], now):
                changes[pk] = (*change, pk)
    if changes:
        update(models.Trace, EXTEND, changes.values())
    # A repeat or a score is no new revision, which would outdate an analysis that is under way.
    if unchanged := arrivals.keys() - changes:
        update(models.Trace, "revision = revision - 1", zip(unchanged))


def _change(arrival: Arrival, before: Before, known: set[str], now: datetime) -> tuple[object, ...] | None:
    stored = msgspec.json.decode(before.details, type=Trace)
    trace = merge_trace(stored, arrival.trace)
    if not (arrival.messages or arrival.flags or arrival.complete or trace != stored):
        return None
    closed, flagged = before.closed or arrival.complete or arrival.root_ended, before.flagged or bool(arrival.flags)
    count = _within_limit(trace, before.span_count + len({span_id for span_id, _ in arrival.messages} - known))
    sent_bytes = before.sent_bytes + arrival.sent_bytes
    due = settled = arrival.due(now, closed)
    if arrival.messages and before.span_count and closed == before.closed and not arrival.flags:
        due = paced(before, settled, now)
    running = due < settled and not (closed or flagged)
    return (
        *(*_description(trace), count, sent_bytes, flagged, closed, stamp(due if count else None)),
        *(lane_of(count, sent_bytes, flagged=flagged).value, running),
        *(arrival.size, PENDING if arrival.messages else None),
    )


def _description(trace: Trace) -> tuple[object, ...]:
    sources = (trace.app, trace.pipeline_version, trace.environment)
    app, version, environment = ((text or "").strip()[:COLUMN_LENGTH] for text in sources)
    session, user = ((text or "")[:COLUMN_LENGTH] for text in (trace.session_id, trace.user_id))
    return msgspec.json.encode(trace), app, version, environment, session or None, user or None


def _within_limit(trace: Trace, count: int) -> int:
    if count > MAX_SPANS_PER_TRACE:
        raise TraceFull(trace.trace_id, count)
    return count


def _drop_repeats(arrivals: dict[int, Arrival]) -> defaultdict[int, set[str]]:
    """Remove the messages that are stored already, and return each trace's span ids that were known before."""
    known: defaultdict[int, set[str]] = defaultdict(set)
    dropped = []
    for part in chunks([(pk, span_id) for pk, arrival in arrivals.items() for span_id, _ in arrival.messages], 100):
        stored = models.Span.objects.filter(trace__in={pk for pk, _ in part}, span_id__in={name for _, name in part})
        for pk, span_id, message_digest in stored.values_list("trace_id", "span_id", "digest"):
            known[pk].add(span_id)
            dropped.append(arrivals[pk].messages.pop((span_id, message_digest), None))
    if any(message and message.parts for message in dropped):
        raise PartsMissing
    return known
