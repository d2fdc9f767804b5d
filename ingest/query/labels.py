"""The values that traces can be filtered by."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from accounts.models import Project
from ingest.models import COLUMN_LENGTH, Label, LabelKind, TraceLabel
from ingest.record import Record
from ingest.storage.database import chunks, insert

Labels = set[tuple[str, str]]
MOST_OF_A_KIND = 200  # Senders that put an id in every span's name must not flood the table or a menu.


def of_record(record: Record) -> Labels:
    trace = record.trace
    values: dict[LabelKind, Sequence[str | None]] = {
        LabelKind.COMPONENT: [span.component_key for span in record.spans],
        LabelKind.MODEL: [span.model for span in record.spans],
        LabelKind.TAG: trace.tags or (),
        LabelKind.VERSION: [trace.pipeline_version],
        LabelKind.APP: [trace.app],
        LabelKind.ENVIRONMENT: [trace.environment],
    }
    return {
        (kind.value, value[:COLUMN_LENGTH])
        for kind, found in values.items()
        for value in list(dict.fromkeys(found))[:MOST_OF_A_KIND]
        if value
    }


def write(project: Project, labels: Mapping[int, Labels]) -> None:
    """Replace the labels of some traces. Call inside a transaction."""
    TraceLabel.objects.filter(trace__in=list(labels)).delete()
    wanted = [(project.pk, *label) for label in sorted(set().union(*labels.values()))]
    found = "ON CONFLICT (project_id, kind, value) DO UPDATE SET kind = excluded.kind RETURNING kind, value, id"
    keys = {(kind, value): pk for kind, value, pk in insert(Label, ("project_id", "kind", "value"), wanted, found)}
    for part in chunks([(pk, keys[label]) for pk, own in labels.items() for label in own], 5000):
        insert(TraceLabel, ("trace_id", "label_id"), part)


def choices(project: Project) -> dict[str, list[str]]:
    """For menus: the values of each kind."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for kind in LabelKind.values:
        labels = Label.objects.filter(project=project, kind=kind).order_by("value")
        found[kind] += labels.values_list("value", flat=True)[:MOST_OF_A_KIND]
    return found
