"""Moves traces between files and a project, with a bounded amount in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from accounts.models import Project
from ingest.delivery import Delivery, TooLarge
from ingest.logged_messages import is_logged
from ingest.models import Trace
from ingest.query import scores
from ingest.query.selectors import load_records
from ingest.record import Record
from ingest.writing.store import ingest
from tracelens_client.wire import Batch, Score

SPANS_AT_ONCE = 1000
BYTES_AT_ONCE = 8 * 2**20
_encode = msgspec.json.Encoder().encode


class Importer:
    """Stores a file's deliveries many to a transaction, since a file may hold one span a line."""

    def __init__(self, project: Project, report: Callable[[str], None]) -> None:
        self.project, self.report = project, report
        self.waiting: list[Delivery] = []
        self.waiting_spans = self.stored_bytes = self.stored_spans = 0
        self.unfinished: set[str] = set()

    def add(self, delivery: Delivery, bytes_read: int) -> None:
        """`bytes_read` counts from the start of the first file."""
        if self.waiting and delivery.global_span_ids != self.waiting[0].global_span_ids:
            self._store()
        self.waiting.append(delivery)
        self.waiting_spans += len(delivery.spans)
        if self.waiting_spans >= SPANS_AT_ONCE or bytes_read - self.stored_bytes >= BYTES_AT_ONCE:
            self.stored_bytes = bytes_read
            self._store()

    def finish(self) -> None:
        self._store()
        if self.unfinished:
            ingest(self.project, Delivery(complete=list(self.unfinished)))

    def _store(self) -> None:
        waiting, self.waiting, self.waiting_spans = self.waiting, [], 0
        try:
            self._ingest(waiting)
        except TooLarge:
            for delivery in waiting:
                try:
                    self._ingest([delivery])
                except TooLarge as error:
                    self.report(str(error))

    def _ingest(self, deliveries: list[Delivery]) -> None:
        if not deliveries:
            return
        spans = [span for delivery in deliveries for span in delivery.spans]
        # A file has no more to wait for, so a trace is analysed at once, but for the last, which may go on.
        named = {span.trace_id for span in spans if span.trace_id and not is_logged(span)}
        last = {spans[-1].trace_id} & named if spans else self.unfinished
        said = {trace_id for delivery in deliveries for trace_id in delivery.complete}
        joined = Delivery(
            traces=[trace for delivery in deliveries for trace in delivery.traces],
            spans=spans,
            flags=[flag for delivery in deliveries for flag in delivery.flags],
            scores=[score for delivery in deliveries for score in delivery.scores],
            complete=list(said | (named | self.unfinished) - last),
            global_span_ids=deliveries[0].global_span_ids,
        )
        ingest(self.project, joined, actor="import")
        self.stored_spans += len(spans)
        self.unfinished = last - said


def exported(pages: Iterable[Sequence[Trace]]) -> Iterator[list[bytes]]:
    """The lines of each trace. A session's scores go with the first of its turns."""
    sessions_seen: set[str | None] = set()
    for page in pages:
        scored = scores.of_traces(page)
        for trace, record in zip(page, load_records(page), strict=True):
            own = [score for score in scored[trace.pk] if score.session_id not in sessions_seen]
            sessions_seen |= {score.session_id for score in own if score.session_id}
            yield list(lines(record, [score.as_sent(trace.trace_id) for score in own]))


def lines(record: Record, given: Iterable[Score] = ()) -> Iterator[bytes]:
    """A trace as JSON Lines: one batch, or several for a trace too large to be read as one."""
    groups = list(_groups(_encode(span) for span in record.spans))
    for number, spans in enumerate(groups, 1):
        batch = Batch(spans=spans)  # type: ignore[arg-type]
        if number == 1:
            batch.traces = [record.trace]
        if number == len(groups):
            batch.flags, batch.scores, batch.complete = record.flags, list(given), [record.trace.trace_id]
        yield _encode(batch) + b"\n"


def _groups(encoded: Iterable[bytes]) -> Iterator[list[msgspec.Raw]]:
    group: list[msgspec.Raw] = []
    size = 0
    for span in encoded:
        if group and size + len(span) > BYTES_AT_ONCE:
            yield group
            group, size = [], 0
        group.append(msgspec.Raw(span))
        size += len(span)
    yield group
