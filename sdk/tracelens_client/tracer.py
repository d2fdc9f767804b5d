"""A tracer holds what the settings decide. A scope adds what the traces started in it have in common."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Raw, Struct, ValidationError, convert
from msgspec.structs import replace

from tracelens_client import wire
from tracelens_client.exporters.base import Exporter, Packet
from tracelens_client.exporters.sampling import Sampler
from tracelens_client.log import never_raises, report_once
from tracelens_client.recording import ID, RecordedSpan, Run, describe
from tracelens_client.settings import Settings
from tracelens_client.spans import Span
from tracelens_client.values import to_json

if TYPE_CHECKING:
    from tracelens_client.redact import Redactor
    from tracelens_client.replay.session import Session


class Tracer:
    def __init__(self, settings: Settings, exporter: Exporter) -> None:
        self.settings = settings
        self.exporter = exporter
        self.redactor = _redactor(settings.redact, tuple(settings.redact_patterns.items()))
        self.sampler = Sampler(exporter, settings.sample_rate)
        self.common = wire.Trace(trace_id="")
        common = {name: getattr(settings, name) for name in ("app", "pipeline_version", "environment")}
        describe(self.common, common)

    def snapshot(self, value: Any) -> Raw:
        if serializer := self.settings.serializer:
            try:
                value = serializer(value)
            except Exception as error:
                # Its job may be to leave something out, so the value itself is no fallback.
                report_once("The serializer given to TraceLens raised:", error, stack=True)
                value = f"<{type(value).__qualname__}>"
        return Raw(to_json(value))

    @never_raises
    def flag(self, trace_id: str, reason: str, expected: str | None, span_id: str | None) -> None:
        if not ID.fullmatch(trace_id):
            report_once("A flag was not sent. Outside a span, flag() needs a trace id first; it got", repr(trace_id))
            return
        answer = None if expected is None else str(expected)
        flag = wire.Flag(trace_id=trace_id, reason=str(reason or ""), expected=answer, span_id=span_id or None)
        self.sampler.keep(trace_id)
        self.exporter.export([Packet("flags", flag, len(flag.reason) + len(answer or ""), self.redactor)])

    @never_raises
    def score(self, value: Any, **texts: Any) -> None:
        fields = {name: str(text) for name, text in texts.items() if text is not None}
        value = value.item() if hasattr(value, "item") else value  # NumPy's numbers and booleans.
        try:
            score = convert({"score_id": os.urandom(16).hex(), "value": value} | fields, wire.Score)
            if isinstance(value, float) and not math.isfinite(value):
                raise ValidationError(f"its value is {value}")
        except ValidationError as error:
            report_once("A score was not sent. It needs a name, a value, and outside a span a trace or session:", error)
            return
        score.created_at = datetime.now(timezone.utc)
        if score.trace_id:
            self.sampler.keep(score.trace_id)
        self.exporter.export([Packet("scores", score, len(score.comment or ""), self.redactor)])

    def url(self, trace_id: str) -> str | None:
        if self.settings.exporter == "langsmith":
            return None
        return f"{self.settings.endpoint}/traces/{trace_id}"


class Scope(Struct):
    tracer: Tracer
    fields: wire.Trace | None = None
    trace_id: str | None = None
    remote_parent: str | None = None  # The calling service's span.
    sampled: bool | None = None  # The calling service's decision.
    replay: Session | None = None

    @property
    def scope(self) -> Scope:
        return self

    def nested(self, fields: Mapping[str, Any], trace_id: str | None = None) -> Scope:
        message = replace(self.fields or self.tracer.common)
        describe(message, fields)
        if trace_id is not None and not ID.fullmatch(trace_id := str(trace_id)):
            report_once("A trace id must be 1 to 128 letters, digits and _.:- so a random one replaces", repr(trace_id))
            trace_id = None
        return Scope(self.tracer, message, trace_id, replay=self.replay)

    def child(
        self,
        name: str,
        type: str = "chain",
        input: Any = None,
        inputs_from: Iterable[Span | str] | None = None,
        component_key: str | None = None,
        model: str | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> RecordedSpan:
        return self.open(name, type, input, inputs_from, component_key, model, attributes).begin()

    def open(self, name: str, type: str, *details: Any) -> RecordedSpan:
        return RecordedSpan(Run(self), None, name, type, *details)


@lru_cache(maxsize=8)
def _redactor(personal: tuple[str, ...], custom: tuple[tuple[str, str], ...]) -> Redactor:
    from tracelens_client.redact import Redactor

    return Redactor(personal, dict(custom))
