"""Diagnoses a set of traces with no server or database."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from detection.baselines.baseline import Baseline
from detection.baselines.learning import learn
from detection.detect import EARLIER_TURNS, Detection, Knowledge, detect, judge_again
from detection.results import CheckSetting
from detection.run.tree import start_of
from forensics.diagnose import diagnose
from forensics.lineage.other_traces import Similar
from forensics.results import Diagnosis
from ingest.query import words
from ingest.record import Record

log = logging.getLogger(__name__)
Diagnoser = Callable[[Detection, Similar], Diagnosis]
SIMILAR_TRACES = 8
# Judging a trace against the baselines reuses the work of learning from it, which takes about 20 bytes a character.
CHARACTERS_KEPT, CHARACTERS_A_SPAN = 8_000_000, 600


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
        edges=detection.view.edges(),
        verdict=reason,
        explanation=reason,
        notes=detection.notes,
    )


def diagnose_all(
    records: Sequence[Record], *, settings: Mapping[str, CheckSetting] | None = None, diagnoser: Diagnoser = by_rules
) -> Iterator[Diagnosis]:
    """One diagnosis for each record, in order. The sound steps of the unflagged ones are the baselines of all."""
    for detection, similar in detect_all(records, settings or {}):
        diagnosis = diagnoser(detection, similar)
        detection.view.release()
        yield diagnosis


def detect_all(records: Sequence[Record], settings: Mapping[str, CheckSetting]) -> Iterator[tuple[Detection, Similar]]:
    baselines: defaultdict[str | None, dict[str, Baseline]] = defaultdict(dict)
    first_looks, room = dict[int, Detection](), CHARACTERS_KEPT
    for position, record in enumerate(records if len(records) > 1 else ()):
        if not record.flags:
            learn(baselines[record.trace.app], detection := detect(record, Knowledge(settings=settings)))
            room -= sum(map(len, detection.view.texts)) + CHARACTERS_A_SPAN * len(record.spans)
            if room >= 0:
                first_looks[position] = detection
            else:
                detection.view.release()
    index = _Index(records)
    for position, record in enumerate(records):
        known = Knowledge(
            settings=settings,
            baselines=baselines[record.trace.app],
            earlier=partial(index.earlier, position, record.trace.session_id),
        )
        first = first_looks.pop(position, None)
        yield judge_again(first, known) if first else detect(record, known), partial(index.similar, position)


class _Index:
    """Finds traces by their words and their sessions, as the server does. Built when first asked."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records

    @cached_property
    def positions(self) -> dict[bytes, set[int]]:
        positions: defaultdict[bytes, set[int]] = defaultdict(set)
        for position, record in enumerate(self.records):
            for word in words.of_spans(record.spans):
                positions[word].add(position)
        return positions

    @cached_property
    def sessions(self) -> dict[str | None, list[int]]:
        """The positions of each session's turns, in their order."""
        turns = sorted((start_of(r), position, r.trace.session_id) for position, r in enumerate(self.records))
        sessions: defaultdict[str | None, list[int]] = defaultdict(list)
        for _, position, session_id in turns:
            sessions[session_id].append(position)
        return sessions

    def earlier(self, asking: int, session_id: str | None) -> list[Record]:
        turns = self.sessions[session_id] if session_id else [asking]
        return [self.records[position] for position in turns[: turns.index(asking)][-EARLIER_TURNS:]]

    def similar(self, asking: int, text: str) -> Iterator[Record]:
        holders = sorted((self.positions.get(word.encode(), set()) for word in words.of_query(text)), key=len)
        found = sorted(set.intersection(*holders))[-SIMILAR_TRACES:] if holders else []
        return (self.records[position] for position in found if position != asking)
