"""The change that a failure group began with, and what sets its traces apart from the rest."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from django.db.models import Count, Max, Min, QuerySet
from msgspec import Struct

from forensics.models import FailureGroup
from ingest.content.shapes import leaves
from ingest.models import LabelKind, Status, Trace, TraceLabel
from ingest.query.filters import TraceFilter, matching
from ingest.query.samples import some
from ingest.query.selectors import details, visible
from tracelens.reporting.changes.history import READ_PER_SLICE, Entry, history
from tracelens.reporting.changes.significance import Share, chance_of_more

LOOK_BACK, EARLIEST = timedelta(days=14), datetime.min.replace(tzinfo=UTC)
FEWEST_TRACES, FEWEST_QUESTIONS, ENOUGH_BEFORE = 3, 3, 20_000
RISK = 0.005  # Low, since a project has many groups.
READ_PER_SIDE, MOST_TRAITS, SMALLEST_GAP = 300, 5, 0.2


class Trait(Struct):
    filter: str  # As in the trace list: tag, model, version, environment or metadata.KEY.
    value: str
    in_group: float
    in_others: float

    @property
    def sentence(self) -> str:
        return f"{self.filter} = {self.value} ({self.in_group:.0%}, against {self.in_others:.0%})"


class Origin(Struct):
    began_with: Entry | None
    traits: list[Trait]
    traces: int

    @property
    def sentences(self) -> tuple[list[str], list[str]]:
        """The changes, its own component's first, and the traits."""
        changes = self.began_with.changes if self.began_with else []
        return [change.sentence for change in changes], [trait.sentence for trait in self.traits]


def origin(group: FailureGroup) -> Origin:
    own = matching(group.project, TraceFilter(group=group.pk))
    size, first, last = own.aggregate(Count("pk"), Min("started_at"), Max("started_at")).values()
    if not size:
        return Origin(None, [], 0)
    of_app = visible(group.project).filter(app=group.app).exclude(status=Status.PENDING)
    questions = set(own.values_list("question", flat=True)[:READ_PER_SIDE])
    # A group of one or two questions is there whenever they are asked, so only other askings of them tell anything.
    alike = of_app.filter(question__in=questions) if len(questions) < FEWEST_QUESTIONS else of_app
    meanwhile = alike.filter(started_at__range=(first, last))
    share = Share(size, max(meanwhile.count(), size))
    others = some(meanwhile, READ_PER_SIDE, share.of - size).exclude(pk__in=own.values("pk"))
    if began_with := _began_with(of_app, alike, share, first):
        began_with.changes.sort(key=lambda change: change.component != group.component_key)
    return Origin(began_with, _traits(some(own, READ_PER_SIDE, size), others), size)


def _began_with(of_app: QuerySet[Trace], alike: QuerySet[Trace], share: Share, first: datetime) -> Entry | None:
    """The last change before its first trace, unless the group may have gone unseen before it, or began much later."""
    if share.hits < FEWEST_TRACES:
        return None
    following = of_app.filter(started_at__gte=first).order_by("started_at").values_list("started_at", flat=True)
    recent = of_app.filter(started_at__gte=max(first, EARLIEST + LOOK_BACK) - LOOK_BACK)
    found = history(recent.filter(started_at__lte=max(following[: 2 * READ_PER_SLICE], default=first)))
    entry = next((entry for entry in found.entries if entry.at <= first), None)
    if entry is None:
        return None
    wait = alike.filter(started_at__gte=entry.at, started_at__lt=first).count()
    before = (recent & alike).filter(started_at__lt=entry.at)[:ENOUGH_BEFORE].count()
    is_new = chance_of_more(Share(share.hits, share.of + wait), Share(0, before)) < RISK
    # Its first and last traces are failures by definition, so they say nothing about its rate.
    came_late = chance_of_more(Share(share.hits - 2, share.of - 2), Share(0, wait)) < RISK
    return entry if is_new and not came_late else None


def _traits(own: QuerySet[Trace], others: QuerySet[Trace]) -> list[Trait]:
    (ours, read), (theirs, read_of_others) = _features(own), _features(others)
    tested = sum(count >= FEWEST_TRACES for count in (ours + theirs).values()) or 1
    found = []
    for feature, count in ours.items():
        here, there = Share(count, read), Share(theirs[feature], read_of_others)
        if here.rate - there.rate >= SMALLEST_GAP and chance_of_more(here, there) < RISK / tested:
            found.append(Trait(*feature, here.rate, there.rate))
    return sorted(found, key=lambda trait: (trait.in_others - trait.in_group, trait.filter, trait.value))[:MOST_TRAITS]


def _features(traces: QuerySet[Trace]) -> tuple[Counter[tuple[str, str]], int]:
    read, found = list(traces.only("details")), Counter[tuple[str, str]]()
    for trace in map(details, read):
        named = {("version", trace.pipeline_version), ("environment", trace.environment)}
        named |= {("tag", tag) for tag in trace.tags or ()}
        for path, value in leaves(trace.metadata):
            key = ".".join(part for part in path if isinstance(part, str))
            named.add((f"metadata.{key}", str(value).lower() if isinstance(value, bool) else str(value)))
        found.update((name, value) for name, value in named if value)
    labels = TraceLabel.objects.filter(trace__in=[trace.pk for trace in read]).values_list(
        "label__kind", "label__value"
    )
    found.update((kind, value) for kind, value in labels if kind == LabelKind.MODEL)
    return found, len(read)
