"""Runs the checks over one trace and gives its health."""

from collections.abc import Mapping

from msgspec import Struct

from detection.baselines import Baseline
from detection.results import CheckSetting, Edge, Health, Signal
from ingest.record import Record


class Detection(Struct, kw_only=True):
    record: Record
    health: Health
    signals: list[Signal]
    edges: list[Edge]


def detect(
    record: Record, *, settings: Mapping[str, CheckSetting] = {}, baselines: Mapping[str, Baseline] = {}
) -> Detection:
    signals = [
        Signal(
            span_id=s.span_id, check="span_error", severity="error", score=1, family="step_error", message="It failed."
        )
        for s in record.spans
        if s.status == "error"
    ]
    edges = [Edge(source, s.span_id, "declared") for s in record.spans for source in s.inputs_from or ()]
    return Detection(record=record, health="failed" if signals else "healthy", signals=signals, edges=edges)
