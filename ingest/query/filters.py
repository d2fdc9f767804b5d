"""The one filter and period of every list, chart, group, alert and export."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.db.models.expressions import RawSQL
from django.db.models.lookups import In
from msgspec import Meta, Struct

from accounts.models import Project
from ingest.content.scores import Condition, read_condition
from ingest.delivery import BadInput
from ingest.models import COLUMN_LENGTH, Label, LabelKind, Status, Trace, TraceLabel
from ingest.query import labels, search
from ingest.query.periods import Window, start_of
from ingest.query.selectors import visible
from ingest.writing.aliases import stored_as

State = Literal["pending", "healthy", "degraded", "failed"]
Key = Annotated[int, Meta(ge=1, le=2**62)]
LOOKUPS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte", "=": "exact", "!=": "exact"}
MOST_CONDITIONS = 20
# Where a trace came from, and its column. Rollups and scores are kept apart by these.
SOURCES = {"app": "app", "environment": "environment", "version": "pipeline_version"}
FEW = 1000  # Up to this many matches of a word, label or score, a query starts from them and does not scan traces.
FEW_IF_ALL_ARE_READ = 20_000  # The same, for a query that cannot stop at the first page of matches.
LABELS = [kind.value for kind in LabelKind if kind not in SOURCES]


class Selection(Struct, kw_only=True, omit_defaults=True):
    """A filter without a status, for failure groups, which have a status of their own."""

    q: Annotated[str, Meta(description="Words that all appear in the trace's inputs, outputs or errors.")] = ""
    health: Annotated[State | None, Meta(description="Detection's view, whatever flags and reviews say.")] = None
    flagged: bool | None = None
    window: Annotated[Window | None, Meta(description="Up to now, from a whole 5 minutes, hour or day in UTC.")] = None
    since: Annotated[datetime | None, Meta(description="UTC unless it has an offset. It replaces `window`.")] = None
    until: datetime | None = None
    session: str = ""
    user: str = ""
    component: Annotated[str, Meta(description="A component that ran.")] = ""
    cause: Annotated[str, Meta(description="The component that is blamed.")] = ""
    family: str = ""
    group: Annotated[Key | None, Meta(description="A failure group's id.")] = None
    model: str = ""
    version: str = ""
    tag: str = ""
    app: str = ""
    environment: str = ""
    score: Annotated[list[str], Meta(description="A name, or a condition: `helpfulness<0.5`. May be repeated.")] = []
    metadata: Annotated[dict[str, str], Meta(description="Written `metadata.plan=free`.")] = {}

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        """The earliest start, and the start that is too late, in whole seconds."""
        since = self.since or (start_of(self.window) if self.window else None)
        return since and _in_utc(since), self.until and _in_utc(self.until)

    @property
    def narrowing(self) -> set[str]:
        """The names of the filters in use, apart from the period."""
        used = {
            name
            for name, value in self.fields().items()
            if (value.strip() if isinstance(value, str) else value) or value is False
        }
        return used - {"window", "since", "until"}

    @property
    def sources(self) -> dict[str, str]:
        """Those of `SOURCES` that are in use, as they are stored."""
        return {name: value for name in SOURCES if (value := getattr(self, name).strip()[:COLUMN_LENGTH])}

    def default_to(self, window: Window) -> None:
        if not (self.window or self.since or self.until):
            self.window = window

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Selection.__struct_fields__}

    def of_traces(self, **changes: Any) -> "TraceFilter":
        return TraceFilter(**self.fields() | changes)


class TraceFilter(Selection, kw_only=True):
    status: Annotated[State | None, Meta(description="By a review, else a flag, else detection.")] = None

    def fields(self) -> dict[str, Any]:
        return super().fields() | {"status": self.status}


class Words(NamedTuple):
    """SQL that selects, as `rowid`, the traces that hold a search's words."""

    sql: str
    parameters: list[Any]

    def held(self, *, few: bool) -> Q:
        among = In(F("pk"), RawSQL(self.sql, self.parameters))
        return Q(among if few else search.Tested(among))

    def held_by(self, trace_pks: list[int]) -> list[int]:
        """In the order given. Left to join the two, PostgreSQL's planner can take seconds."""
        with connection.cursor() as cursor:
            cursor.execute(self.sql + search.among(trace_pks), self.parameters)
            found = {pk for (pk,) in cursor.fetchall()}
        return [pk for pk in trace_pks if pk in found]

    def are_common(self) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(f"{self.sql} LIMIT 1 OFFSET {FEW}", self.parameters)
            return cursor.fetchone() is not None


class Plan(NamedTuple):
    """A filter in the form that is quickest for this project's data."""

    unsearched: QuerySet[Trace]  # All of it but the words.
    words: Words | None
    few: bool  # Some part of it leaves so few traces that a query should start from those.

    @property
    def traces(self) -> QuerySet[Trace]:
        return self.unsearched.filter(self.words.held(few=self.few)) if self.words else self.unsearched


class Counts(Struct):
    traces: int
    pending: int
    failed: int
    degraded: int
    tokens: int
    cost: float | None

    @property
    def failure_rate(self) -> float | None:
        return self.failed / (self.traces - self.pending) if self.traces > self.pending else None


def matching(project: Project, chosen: Selection, few: int = FEW) -> QuerySet[Trace]:
    return plan(project, chosen, few).traces


def count(project: Project, chosen: Selection) -> Counts:
    statuses = {s.value: Count("pk", filter=Q(status=s)) for s in (Status.PENDING, Status.FAILED, Status.DEGRADED)}
    found = matching(project, chosen).aggregate(traces=Count("pk"), used=Sum("tokens"), spent=Sum("cost"), **statuses)
    return Counts(tokens=int(found.pop("used") or 0), cost=found.pop("spent"), **found)


def plan(project: Project, chosen: Selection, few: int = FEW) -> Plan:
    if len(chosen.score) + len(chosen.metadata) > MOST_CONDITIONS:
        raise BadInput(f"a filter may have {MOST_CONDITIONS} conditions on scores and metadata at most")
    (since, until), text, words = chosen.period, chosen.q.strip(), None
    is_id = bool(text) and project.traces.filter(trace_id=text).exists()
    narrow = {
        "trace_id": text if is_id else None,
        "session_id__in": _spellings(project, chosen.session),
        "user_id__in": _spellings(project, chosen.user),
    }
    columns = {"status": chosen.fields().get("status"), "health": chosen.health, "flagged": chosen.flagged}
    columns |= {"started_at__gte": since, "started_at__lt": until, "failure_group": chosen.group, **narrow}
    columns |= {SOURCES[name]: value for name, value in chosen.sources.items()}
    parts = [_having(rows, few) for rows in label_rows(project, chosen)]
    parts += [_scored(project, read_condition(one), few) for one in chosen.score]
    given = {name: value for name, value in columns.items() if value is not None}
    traces = visible(project).filter(*(condition for condition, _ in parts), **given)
    if chosen.group:  # For the index.
        traces = traces.filter(status=Status.FAILED)
    if text and not is_id:
        found = search.matching(text)
        traces, words = (traces, Words(*found)) if found else (traces.none(), None)
    are_few = any(narrow.values()) or any(short for _, short in parts) or bool(words and not words.are_common())
    return Plan(traces, words, are_few)


def label_rows(project: Project, chosen: Selection) -> Iterator[QuerySet[TraceLabel]]:
    """For each of `LABELS` in the filter, the rows that give it to traces."""
    wanted = [labels.of_metadata(key, value) for key, value in chosen.metadata.items()]
    for kind in map(LabelKind, LABELS):
        if kind != LabelKind.METADATA and (value := getattr(chosen, kind)).strip():
            wanted.append(labels.label(kind, value))
    for kind_name, value in wanted:
        label = Label.objects.filter(project=project, kind=kind_name, value=value).values_list("pk", flat=True).first()
        yield TraceLabel.objects.filter(label=label or 0)


def _having(rows: QuerySet[Any], few: int) -> tuple[Q, bool]:
    """The traces that have one of these rows, and whether those are few."""
    if rows[few : few + 1].exists():
        return Q(Exists(rows.filter(trace=OuterRef("pk")))), False
    return Q(pk__in=rows.values("trace")), True


def meeting(condition: Condition) -> Q:
    """The scores for which `condition.holds`."""
    if not condition.operator:
        return Q(name=condition.name)
    numbers = (
        Q(pk__in=[]) if condition.number is None else Q(**{f"number__{LOOKUPS[condition.operator]}": condition.number})
    )
    if condition.operator == "=":
        return Q(numbers | Q(label=condition.text), name=condition.name)
    if condition.operator == "!=":
        other_numbers = numbers if condition.number is None else Q(~numbers, number__isnull=False)
        return Q(other_numbers | Q(~Q(label=condition.text), label__isnull=False), name=condition.name)
    return Q(numbers, name=condition.name)


def _scored(project: Project, condition: Condition, few: int) -> tuple[Q, bool]:
    """The trace, one of its spans, or its session has such a score."""
    scores = project.scores.filter(meeting(condition))
    (own, are_few), of_sessions = _having(scores, few), scores.filter(session_id__isnull=False)
    if of_sessions.exists():
        return own | Q(session_id__in=of_sessions.values("session_id")), False
    return own, are_few


def _spellings(project: Project, sent_id: str) -> list[str] | None:
    """Spaces around an id are most likely a slip, but some ids really have them."""
    if not sent_id.strip():
        return None
    return [stored for spelling in dict.fromkeys((sent_id, sent_id.strip())) for stored in stored_as(project, spelling)]


def _in_utc(moment: datetime) -> datetime:
    try:
        return (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)).replace(microsecond=0)
    except OverflowError:
        raise BadInput(f"{moment.isoformat()} is outside the years 1 to 9999 in UTC") from None
