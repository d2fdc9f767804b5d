"""Creates, fills, edits and removes datasets and their cases."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from accounts import audit
from accounts.models import Project
from evals.datasets import cases
from evals.models import NAME_LENGTH, Case, Dataset, FrozenTrace, Pipeline
from evals.specs import CaseSpec, Diagnosed, Label
from forensics.models import Diagnosis
from ingest.delivery import BadInput, TooLarge
from ingest.models import COLUMN_LENGTH, Trace
from ingest.query.selectors import load_records
from ingest.storage.database import chunks, insert, stamp, update, writing

MOST_CASES = 20_000
DESCRIPTION_LENGTH = 2000


class DatasetChange(Struct, forbid_unknown_fields=True):
    name: str | UnsetType = UNSET
    description: str | UnsetType = UNSET
    pipeline: str | UnsetType | None = UNSET  # The name of the pipeline that its runs call by default.
    answer_path: Label | UnsetType = UNSET  # Where the answer is in the app's output, such as `0` or `data.text`.


class Incoming(NamedTuple):
    spec: CaseSpec
    columns: dict[str, Any]  # Worked out before the write lock is taken.
    frozen: FrozenTrace | None
    place: str  # Where a file has it, for messages.


class Imported(Struct):
    added: int
    replaced: int
    unchanged: int
    unchecked: int = 0  # Cases in the file with no expected answer, check or component: is a column misnamed?


def incoming(spec: CaseSpec, frozen: FrozenTrace | None = None, place: str = "") -> Incoming:
    return Incoming(spec, cases.columns(spec), frozen, place)


def clean_name(name: str, field: str = "name") -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_LENGTH or not name.isprintable():
        raise BadInput(f"{field}: give a name of 1 to {NAME_LENGTH} printable characters")
    return name


def find(project: Project, name: str) -> Dataset:
    """Raises `Dataset.DoesNotExist`, with a note for the user."""
    try:
        return project.datasets.get(name=clean_name(name, "dataset"))
    except Dataset.DoesNotExist as error:
        known = ", ".join(project.datasets.order_by("name").values_list("name", flat=True)[:10])
        error.add_note(f"it has: {known}" if known else "confirm a diagnosis, or import cases, to make the first")
        raise


def listed(project: Project) -> QuerySet[Dataset]:
    counts = {"case_count": Count("cases"), "confirmed_count": Count("cases", filter=Q(cases__confirmed=True))}
    return project.datasets.select_related("pipeline").annotate(**counts).order_by("name")


def named(project: Project, name: str, *, actor: str) -> Dataset:
    """Made if it is new. Call inside a transaction."""
    dataset, made = project.datasets.get_or_create(name=clean_name(name, "dataset"))
    if made:
        audit.record(project, actor=actor, action="dataset.create", target=dataset.name)
    return dataset


def create(project: Project, change: DatasetChange, *, actor: str) -> Dataset:
    return _save(Dataset(project=project), replace(change, name=change.name or ""), "dataset.create", actor)


def edit(dataset: Dataset, change: DatasetChange, *, actor: str) -> Dataset:
    return _save(dataset, change, "dataset.edit", actor)


def _save(dataset: Dataset, change: DatasetChange, action: str, actor: str) -> Dataset:
    project = dataset.project
    if change.name is not UNSET:
        dataset.name = clean_name(change.name)
    if change.description is not UNSET:
        if len(change.description) > DESCRIPTION_LENGTH:
            raise BadInput(f"description: at most {DESCRIPTION_LENGTH:,} characters")
        dataset.description = change.description.strip()
    if change.answer_path is not UNSET:
        if len(change.answer_path) > COLUMN_LENGTH:
            raise BadInput(f"answer_path: at most {COLUMN_LENGTH} characters")
        dataset.answer_path = change.answer_path.strip()
    if change.pipeline is not UNSET:
        dataset.pipeline = find_pipeline(project, change.pipeline) if change.pipeline else None
    with writing():
        lock(project)
        if project.datasets.filter(name=dataset.name).exclude(pk=dataset.pk).exists():
            raise BadInput(f"name: there is already a dataset named “{dataset.name}”")
        dataset.save()
        audit.record(project, actor=actor, action=action, target=dataset.name)
    return dataset


def find_pipeline(project: Project, name: str) -> Pipeline:
    if pipeline := project.pipelines.filter(name=clean_name(name, "pipeline")).first():
        return pipeline
    raise BadInput(f"pipeline: none named “{name}” is registered")


def delete(dataset: Dataset, *, actor: str) -> None:
    """With its cases and runs."""
    with writing():
        count = dataset.cases.count()
        audit.record(dataset.project, actor=actor, action="dataset.delete", target=dataset.name, cases=count)
        dataset.delete()
        cases.drop_unused_traces(dataset.project)


def search(dataset: Dataset, text: str) -> QuerySet[Case]:
    held = (
        Q(question__icontains=text)
        | Q(expected__icontains=text)
        | Q(key__icontains=text)
        | Q(component_key__icontains=text)
    )
    return dataset.cases.filter(held if text else Q()).order_by("pk")


def find_case(project: Project, case_id: int) -> Case:
    return Case.objects.select_related("dataset__project").get(dataset__project=project, pk=case_id)


def add_case(dataset: Dataset, spec: CaseSpec, *, actor: str) -> Case:
    _expect_input(spec)
    keyless, spec = not spec.key.strip(), cases.cleaned(dataset.project, spec)
    new = incoming(spec)
    with writing():
        lock(dataset.project)
        twins = dataset.cases.filter(digest=new.columns["digest"])
        if twin := (twins if keyless else twins.filter(key=spec.key)).first():
            raise BadInput(f"input: the dataset already has this case, as “{twin.key}”")
        store(dataset, [new], replacing=False)
        audit.record(dataset.project, actor=actor, action="case.create", target=spec.key, dataset=dataset.name)
    return dataset.cases.get(key=spec.key)


def _expect_input(spec: CaseSpec) -> None:
    if isinstance(spec.input, str) and not spec.input.strip():
        raise BadInput("input: give what the app is asked")


def changed(spec: CaseSpec, fields: dict[str, Any]) -> CaseSpec:
    try:
        return msgspec.convert(msgspec.to_builtins(spec) | fields, CaseSpec)
    except msgspec.ValidationError as error:
        raise BadInput(str(error)) from error


def edit_case(case: Case, spec: CaseSpec, *, actor: str) -> Case:
    dataset = case.dataset
    spec = cases.cleaned(dataset.project, replace(spec, key=spec.key or case.key))
    if spec.input != case.spec.input:
        _expect_input(spec)
    cases.refuse_if_blind(spec, case.frozen.diagnosed.record if case.frozen else None, dataset.answer_path)
    with writing():
        lock(dataset.project)
        if dataset.cases.filter(key=spec.key).exclude(pk=case.pk).exists():
            raise BadInput(f"key: the dataset already has a case “{spec.key}”")
        dataset.cases.filter(pk=case.pk).update(**cases.columns(spec))
        audit.record(dataset.project, actor=actor, action="case.edit", target=spec.key, dataset=dataset.name)
    return dataset.cases.get(pk=case.pk)


def delete_case(case: Case, *, actor: str) -> None:
    project = case.dataset.project
    with writing():
        audit.record(project, actor=actor, action="case.delete", target=case.key, dataset=case.dataset.name)
        case.delete()
        cases.drop_unused_traces(project)


def add_traces(project: Project, name: str, traces: Sequence[Trace], *, actor: str) -> tuple[Dataset, int]:
    """One unconfirmed case for each trace that the dataset does not hold yet."""
    held = set(
        Case.objects.filter(dataset__project=project, dataset__name=clean_name(name, "dataset")).values_list(
            "key", flat=True
        )
    )
    new = list({trace.pk: trace for trace in traces if trace.trace_id not in held}.values())
    diagnoses = {d.trace_id: d for d in Diagnosis.objects.filter(trace__in=new, current=True)}
    items = []
    for trace, record in zip(new, load_records(new), strict=True):
        diagnosis = diagnoses.get(trace.pk)
        frozen = cases.freeze(project, record, diagnosis.result if diagnosis else None)
        items.append(incoming(cases.cleaned(project, cases.from_trace(record)), frozen))
    with writing():
        dataset = named(project, name, actor=actor)
        added = store(dataset, items, replacing=False).added
        audit.record(project, actor=actor, action="dataset.add_traces", target=dataset.name, added=added)
    return dataset, added


def changes(dataset: Dataset, items: Sequence[Incoming]) -> tuple[list[Incoming], list[tuple[Incoming, Case]]]:
    """The items that are new, and those that differ from the case of their key."""
    held: dict[str, Case] = {}
    for keys in chunks([item.spec.key for item in items]):
        held |= {case.key: case for case in dataset.cases.filter(key__in=keys)}
    edited = [(item, old) for item in items if (old := held.get(item.spec.key)) and old.spec != item.spec]
    for item, old in edited:
        if item.place and (frozen := item.frozen or old.frozen):
            cases.refuse_if_blind(item.spec, frozen.diagnosed.record, dataset.answer_path, item.place)
    return [item for item in items if item.spec.key not in held], edited


def store(dataset: Dataset, items: Sequence[Incoming], *, replacing: bool) -> Imported:
    """Adds cleaned cases with distinct keys. Call inside a transaction."""
    lock(dataset.project)
    new, pairs = changes(dataset, items)
    edited = [item for item, _ in pairs]
    if edited and not replacing:
        place, key = edited[0].place, edited[0].spec.key
        advice = "; import with “replace” to overwrite it" if place else ""
        raise BadInput(f"{place or 'key'}: the dataset already has a different case “{key}”{advice}")
    if dataset.cases.count() + len(new) > MOST_CASES:
        raise TooLarge(f"a dataset holds at most {MOST_CASES:,} cases")
    frozen = [item.frozen for item in (*new, *edited) if item.frozen]
    FrozenTrace.objects.bulk_create([trace for trace in frozen if trace.pk is None], 200)
    now = stamp(timezone.now())
    rows = [(*item.columns.values(), item.frozen and item.frozen.pk, dataset.pk, now) for item in new]
    insert(Case, (*cases.CASE_FIELDS, "dataset_id", "created_at"), rows)
    if edited:
        rows = [
            (*item.columns.values(), item.frozen.pk if item.frozen else old.frozen_id, old.pk) for item, old in pairs
        ]
        update(Case, ", ".join(f'"{name}" = %s' for name in cases.CASE_FIELDS), rows)
        cases.drop_unused_traces(dataset.project)
    return Imported(len(new), len(edited), len(items) - len(new) - len(edited))


def contents(dataset: Dataset, *, traces: bool) -> Iterator[tuple[CaseSpec, Diagnosed | None]]:
    """Every case in order, a few in memory at a time."""
    for page in chunks(list(dataset.cases.order_by("pk").values_list("pk", flat=True)), 100):
        rows = Case.objects.filter(pk__in=page).order_by("pk")
        for case in rows.select_related("frozen") if traces else rows:
            yield case.spec, case.frozen.diagnosed if traces and case.frozen else None


def lock(project: Project) -> None:
    """Names and keys are checked before they are written, so one project's writers take turns."""
    Project.objects.select_for_update(no_key=True).filter(pk=project.pk).values_list("pk").get()
