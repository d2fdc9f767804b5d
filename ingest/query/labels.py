"""The values that traces can be filtered by."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from accounts.models import Project
from ingest.content.scores import shown
from ingest.models import COLUMN_LENGTH, Label, LabelKind, TraceLabel
from ingest.record import Record
from ingest.storage.database import chunks, insert
from ingest.storage.parts import digest

Labels = set[tuple[str, str]]
MOST_IN_A_MENU = 200


def label(kind: LabelKind, value: str) -> tuple[str, str]:
    return kind.value, value.strip()[:COLUMN_LENGTH]


@lru_cache(maxsize=1024)
def key_of(text: str) -> int:
    """Stands for a text where an index has no room for it."""
    return digest(text.encode()) if text else 0


def of_metadata(key: str, value: str) -> tuple[str, str]:
    """A digest, since values can be long, and are often somebody's id."""
    return LabelKind.METADATA.value, hashlib.sha256(f"{key.strip()}\0{value.strip()}".encode()).hexdigest()[:20]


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
    named = {label(kind, value) for kind, found in values.items() for value in set(found) if value}
    return named | {of_metadata(*leaf) for key, value in (trace.metadata or {}).items() for leaf in _leaves(key, value)}


def _leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Nested keys are joined by dots, and a list matches each of its items."""
    if isinstance(value, dict):
        yield from (leaf for inner, item in value.items() for leaf in _leaves(f"{key}.{inner}", item))
    elif isinstance(value, list):
        yield from (leaf for item in value for leaf in _leaves(key, item))
    elif value is not None:
        yield key, str(value) if type(value) is int else shown(value)


def write(project: Project, labels: Mapping[int, Labels], *, replacing: Sequence[str] | None = None) -> None:
    """Replace some traces' labels, or those of some kinds. Call inside a transaction."""
    held = TraceLabel.objects.filter(trace__in=list(labels))
    if replacing:
        held = TraceLabel.objects.filter(
            pk__in=[pk for pk, kind in held.values_list("pk", "label__kind") if kind in replacing]
        )
    held.delete()
    wanted = [(project.pk, *label) for label in sorted(set().union(*labels.values()))]
    found = "ON CONFLICT (project_id, kind, value) DO UPDATE SET kind = excluded.kind RETURNING kind, value, id"
    keys = {(kind, value): pk for kind, value, pk in insert(Label, ("project_id", "kind", "value"), wanted, found)}
    for part in chunks([(pk, keys[label]) for pk, own in labels.items() for label in own], 5000):
        insert(TraceLabel, ("trace_id", "label_id"), part)


def choices(project: Project) -> dict[str, list[str]]:
    """For menus: the values of each kind."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for kind in (kind for kind in LabelKind.values if kind != LabelKind.METADATA):
        labels = Label.objects.filter(project=project, kind=kind).order_by("value")
        found[kind] += labels.values_list("value", flat=True)[:MOST_IN_A_MENU]
    return found
