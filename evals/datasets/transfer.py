"""Imports a file into a dataset, and exports one."""

from collections.abc import Iterator

from msgspec.json import decode, encode

from accounts import audit
from accounts.models import Project
from evals.datasets import cases, files
from evals.datasets import services as datasets
from evals.models import Dataset, FrozenTrace
from evals.specs import Diagnosed
from forensics.results import Diagnosis
from ingest.delivery import BadInput
from ingest.merge import build_record
from ingest.storage.database import chunks, writing
from ingest.writing.clean import redactor_of
from ingest.writing.masking import mask_flag, mask_span, mask_trace


def import_file(dataset: Dataset, data: bytes, *, replace: bool, actor: str) -> datasets.Imported:
    """All of the file or none of it. Without `replace`, a case that the dataset holds in another form is refused."""
    project = dataset.project
    incoming: dict[str, datasets.Incoming] = {}
    repeated = 0
    for place, spec, trace in files.read(data):
        try:
            spec = cases.cleaned(project, spec)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from error
        if (twin := incoming.get(spec.key)) is None:
            incoming[spec.key] = datasets.incoming(spec, _frozen(project, trace) if trace else None, place)
        elif twin.spec == spec:
            repeated += 1
        elif spec.key.startswith(cases.MADE_KEY):
            raise BadInput(f"{place}: the same input and answer as {twin.place}; give each row an `id` to keep both")
        else:
            raise BadInput(f"{place}: the key “{spec.key}” is also on {twin.place}")
    if not incoming:
        raise BadInput("the file has no cases")
    with writing():
        datasets.lock(project)
        stored = datasets.store(dataset, _with_known_traces(project, list(incoming.values())), replacing=replace)
        counts = {"added": stored.added, "replaced": stored.replaced}
        audit.record(project, actor=actor, action="dataset.import", target=dataset.name, **counts)
    stored.unchanged += repeated
    specs = (item.spec for item in incoming.values())
    stored.unchecked = sum(not (spec.expected or spec.checks or spec.component_key) for spec in specs)
    return stored


def _frozen(project: Project, trace: Diagnosed) -> FrozenTrace:
    redactor, sent = redactor_of(project), trace.record
    spans = [mask_span(span, redactor)[0] for span in sent.spans]
    record = build_record(mask_trace(sent.trace, redactor), spans, [mask_flag(flag, redactor) for flag in sent.flags])
    return cases.freeze(project, record, decode(redactor.json(encode(trace.diagnosis)), type=Diagnosis | None))


def _with_known_traces(project: Project, incoming: list[datasets.Incoming]) -> list[datasets.Incoming]:
    """CSV carries no traces, but a case finds its own again in the project that it was exported from."""
    known: dict[str | None, FrozenTrace] = {}
    for ids in chunks([item.spec.trace_id for item in incoming if item.spec.trace_id and not item.frozen]):
        known |= {
            row.trace_id: row for row in project.frozen_traces.filter(trace_id__in=ids).defer("body").order_by("pk")
        }
    return [item._replace(frozen=item.frozen or known.get(item.spec.trace_id)) for item in incoming]


def export(dataset: Dataset, kind: files.Format) -> Iterator[bytes]:
    if kind == "csv":
        return files.write_csv(datasets.contents(dataset, traces=False))
    return files.write_jsonl(datasets.contents(dataset, traces=True))
