"""Diagnoses a set of traces with no server or database."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from detection.baselines import Baseline, learn
from detection.detect import Detection, detect
from detection.results import CheckSetting
from forensics.diagnose import diagnose
from forensics.lineage.elsewhere import Similar
from forensics.results import Diagnosis
from ingest.query import words
from ingest.record import Record

log = logging.getLogger(__name__)
Diagnoser = Callable[[Detection, Similar], Diagnosis]
SIMILAR_TRACES = 8
# Judging a trace against the baselines reuses the work of learning from it, which takes about 25 KB a span to keep.
SPANS_KEPT = 20_000


def by_rules(detection: Detection, similar: Similar) -> Diagnosis:
    """If tracing the cause fails on some odd trace, what detection found is kept, and the result says so."""
    try:
        return diagnose(detection, similar=similar)
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        log.exception("a diagnosis failed")
        reason = f"No cause could be traced: the analysis raised {type(error).__name__}."
    return Diagnosis(
        trace_id=detection.record.trace.trace_id,
        health=detection.health,
        root_cause=None,
        signals=detection.signals,
        edges=detection.edges,
        verdict=reason,
        explanation=reason,
        notes=detection.notes,
    )


def diagnose_all(
    records: Sequence[Record], *, settings: Mapping[str, CheckSetting] | None = None, diagnoser: Diagnoser = by_rules
) -> Iterator[Diagnosis]:
    """One diagnosis for each record, in order. The sound steps of the unflagged ones are the baselines of all."""
    baselines: defaultdict[str | None, dict[str, Baseline]] = defaultdict(dict)
    first_looks = _learn(baselines, records, settings or {}) if len(records) > 1 else {}
    index = _Index(records)
    for position, record in enumerate(records):
        earlier = first_looks.pop(position, None)
        detection = detect(record, settings=settings or {}, baselines=baselines[record.trace.app], earlier=earlier)
        diagnosis = diagnoser(detection, partial(index.similar, record))
        detection.view.release()
        yield diagnosis


def _learn(
    baselines: Mapping[str | None, dict[str, Baseline]], records: Sequence[Record], settings: Mapping[str, CheckSetting]
) -> dict[int, Detection]:
    """Returns the detections that there was room to keep, by position."""
    unflagged = ((place, detect(record, settings=settings)) for place, record in enumerate(records) if not record.flags)
    kept, room = dict[int, Detection](), SPANS_KEPT
    by_app: defaultdict[str | None, list[Detection]] = defaultdict(list)
    for place, detection in unflagged:
        kept[place] = detection
        by_app[detection.record.trace.app].append(detection)
        if (room := room - len(detection.record.spans)) < 0:
            break
    for app, detections in by_app.items():
        learn(baselines[app], *detections)
    for _, detection in unflagged:
        learn(baselines[detection.record.trace.app], detection)
    return kept


class _Index:
    """Finds traces by their words, as the server's search does. Built when first asked."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records

    @cached_property
    def positions(self) -> dict[str, set[int]]:
        positions: defaultdict[str, set[int]] = defaultdict(set)
        for position, record in enumerate(self.records):
            for word in words.of_spans(record.spans).split(" "):
                positions[word].add(position)
        return positions

    def similar(self, asking: Record, text: str) -> Iterator[Record]:
        holders = sorted((self.positions.get(word, set()) for word in words.of_query(text)), key=len)
        found = sorted(set.intersection(*holders))[-SIMILAR_TRACES:] if holders else []
        return (self.records[position] for position in found if self.records[position] is not asking)
