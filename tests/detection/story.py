"""Builds a trace step by step, as an app would."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from ingest.merge import build_record
from tracelens_client.wire import Error, Flag, Span, Trace

START = datetime(2026, 5, 4, 9, tzinfo=UTC)


class Story:
    def __init__(self, request, *, fault=None, expected=None, type="chain"):
        self.spans, self.open, self.clock = [], [], 0
        self.fault, self.expected, self.cause, self.armed = fault, expected, None, False
        self.open.append(self._begin("app", type, request))

    def goes(self, fault):
        """Whether this run has the fault, which makes the next step to be added the cause."""
        hit = fault == self.fault and not self.cause
        self.armed = self.armed or hit
        return hit

    def step(self, name, type, input, output=None, *, error=None, sources=None, seconds=0.1, **attributes):
        span = self._begin(name, type, input)
        span.attributes, span.inputs_from = attributes or None, sources
        if self.armed:
            self.cause, self.armed = span.span_id, False
        self._end(span, output, error, seconds)
        return output

    @contextmanager
    def inside(self, name, type, input):
        """Set `.output` on what this yields."""
        self.open.append(span := self._begin(name, type, input))
        yield span
        self._end(self.open.pop(), span.output, None, 0)

    def end(self, answer, *, error=None):
        self._end(self.open.pop(), answer, error, 0)
        return self

    def record(self, *, flag=False, expected=None, span_id=None):
        flagged = flag or expected or span_id
        flags = [Flag(trace_id="t", reason="wrong", expected=expected, span_id=span_id)] if flagged else []
        return build_record(Trace(trace_id="t"), self.spans, flags)

    def _begin(self, name, type, input):
        taken = sum(span.name == name for span in self.spans)
        span = Span(trace_id="t", span_id=f"{name}{taken + 1}" if taken else name, name=name, type=type, input=input)
        span.parent_span_id, span.start_time = self.open[-1].span_id if self.open else None, self._tick(0.001)
        self.spans.append(span)
        return span

    def _end(self, span, output, error, seconds):
        span.output, span.end_time = output, self._tick(seconds)
        span.error = error and Error(type=error[0], message=error[1])

    def _tick(self, seconds):
        self.clock += seconds
        return START + timedelta(seconds=self.clock)
