"""Gives the pure detection a project's settings and baselines, and stores what it finds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

import msgspec
from django.db.models.functions import Coalesce

from accounts.models import Project
from detection import models
from detection.baselines.baseline import Baseline
from detection.baselines.learning import learn
from detection.detect import EARLIER_TURNS, Detection, Knowledge, detect
from detection.results import CheckSetting, Signal
from detection.run.tree import NO_START, start_of
from detection.scoring.lessons import Lessons
from ingest.models import COLUMN_LENGTH, Trace
from ingest.query.selectors import load_records, visible
from ingest.record import Record
from ingest.storage.database import chunks, insert
from ingest.storage.packing import pack, unpack

SIGNAL_COLUMNS = ("trace_id", "span_id", "check_name", "severity", "score", "message", "decided_by")
# A trace with more distinct components than this has ids in its span names, and they will not come again.
MOST_WAITING_TURNS = 200
MOST_COMPONENTS_LEARNED = 500


def check_settings(project: Project) -> dict[str, CheckSetting]:
    return msgspec.convert(project.check_settings, dict[str, CheckSetting])


def lessons_of(project: Project) -> Lessons:
    row = models.ProjectLessons.objects.filter(project=project).first()
    return unpack(row.body, Lessons) if row else Lessons()


def save_lessons(project: Project, lessons: Lessons) -> None:
    models.ProjectLessons.objects.update_or_create(project=project, defaults={"body": pack(lessons)})


class Detector:
    """Detects over a run of one project's traces, reading each baseline once."""

    def __init__(self, project: Project, *, taught: bool = True) -> None:
        self.project = project
        self.lessons = lessons_of(project) if taught else Lessons()
        self.settings = check_settings(project)
        self._baselines: defaultdict[str, dict[str, Baseline]] = defaultdict(dict)
        self._looked_up: defaultdict[str, set[str]] = defaultdict(set)
        self._changed: set[tuple[str, str]] = set()

    def detect(self, record: Record, trace: Trace | None = None) -> Detection:
        """`trace` is the record's row, by which the earlier turns of its session are found."""
        app = _app(record)
        if missing := _components(record) - self._looked_up[app]:
            self._looked_up[app] |= missing
            for keys in chunks(list(missing)):
                rows = models.Baseline.objects.filter(project=self.project, app=app, component_key__in=keys)
                self._baselines[app] |= {row.component_key: unpack(row.body, Baseline) for row in rows}
        earlier = partial(self._earlier, record, trace) if trace and trace.session_id else tuple
        known = Knowledge(settings=self.settings, baselines=self._baselines[app], lessons=self.lessons, earlier=earlier)
        return detect(record, known)

    def _earlier(self, record: Record, trace: Trace) -> list[Record]:
        """A turn that has not been analysed has no start in its row yet, so the records are asked."""
        others = visible(self.project).filter(session_id=trace.session_id).exclude(pk=trace.pk)
        own = _place(record, trace)
        dated = others.filter(analysed_revision__gt=0).alias(start=Coalesce("started_at", "received_at"))
        rows = [
            *dated.filter(start__lte=own[0]).order_by("-start", "-pk")[:EARLIER_TURNS],
            *others.filter(analysed_revision=0).order_by("pk")[:MOST_WAITING_TURNS],
        ]
        turns = sorted((_place(turn, row), turn) for row, turn in zip(rows, load_records(rows), strict=True))
        return [turn for place, turn in turns if place < own][-EARLIER_TURNS:]

    def learn(self, detection: Detection) -> None:
        app, components = _app(detection.record), _components(detection.record)
        if len(components) <= MOST_COMPONENTS_LEARNED:
            learn(self._baselines[app], detection)
            self._changed |= {(app, key) for key in components if key in self._baselines[app]}

    def save_baselines(self) -> None:
        """Two workers may overwrite each other's samples; a baseline is a sample either way."""
        rows = [(self.project.pk, app, key, pack(self._baselines[app][key])) for app, key in sorted(self._changed)]
        replacing = "ON CONFLICT (project_id, app, component_key) DO UPDATE SET body = excluded.body"
        insert(models.Baseline, ("project_id", "app", "component_key", "body"), rows, replacing)


def write_signals(signals: Mapping[int, Sequence[Signal]]) -> None:
    """Replace the signals of some traces. Call inside a transaction."""
    models.Signal.objects.filter(trace__in=list(signals)).delete()
    rows = [
        (pk, s.span_id, s.check, s.severity, s.score, s.message, s.decided_by)
        for pk, own in signals.items()
        for s in own
    ]
    insert(models.Signal, SIGNAL_COLUMNS, rows)


def _place(record: Record, trace: Trace) -> tuple[datetime, int]:
    """A turn that states no time took place when it arrived."""
    start = start_of(record)
    return start if start > NO_START else trace.received_at, trace.pk


def _app(record: Record) -> str:
    return (record.trace.app or "")[:COLUMN_LENGTH]


def _components(record: Record) -> set[str]:
    return {key for span in record.spans if (key := span.component_key) and len(key) <= COLUMN_LENGTH}
