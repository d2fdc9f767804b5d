"""Imports a file into a dataset, and exports one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from msgspec import Struct, structs
from msgspec.json import decode, encode

from accounts import audit
from accounts.models import Project
from evals.datasets import cases, columns, files, tables
from evals.datasets import services as datasets
from evals.datasets.columns import Use
from evals.models import Dataset, FrozenTrace
from evals.specs import Diagnosed
from forensics.results import Diagnosis
from ingest.adapters.jsontext import as_text
from ingest.delivery import BadInput
from ingest.merge import build_record
from ingest.storage.database import chunks, writing
from ingest.writing.aliases import with_aliases
from ingest.writing.clean import redactor_of
from ingest.writing.masking import mask_flag, mask_span, mask_trace

SAMPLES, SAMPLE_LENGTH, ROWS_SAMPLED, MOST_COLUMNS_SHOWN = 3, 120, 1000, 100


class Column(Struct):
    name: str
    use: Use
    samples: list[str]


class Preview(Struct):
    """What importing a file would do."""

    columns: list[Column]
    sheet: str | None  # The one that is read, in a workbook.
    counts: datasets.Imported | None  # If it counts any as `replaced`, importing needs `replace`.
    problem: str | None


def preview(dataset: Dataset, data: bytes, chosen: Mapping[str, Use]) -> Preview:
    table, counts, problem = tables.read(data), None, None
    samples: dict[str, list[str]] = {label: [] for label in table.labels or ()}
    with suppress(BadInput):  # The error is reported below; the samples read before it are still shown.
        for _, values in islice(table.rows, ROWS_SAMPLED):
            for label, value in values.items():
                if not files.holds_trace({label: value}) and len(seen := samples.setdefault(label, [])) < SAMPLES:
                    seen.append((as_text(value) or "")[:SAMPLE_LENGTH])
    try:
        incoming, repeated = _read(dataset, data, chosen)
        new, edited = datasets.changes(dataset, incoming)
        counts = _counted(datasets.Imported(len(new), len(edited), 0), incoming, repeated)
    except BadInput as error:
        problem = str(error)
    uses = columns.suggest(list(samples)[:MOST_COLUMNS_SHOWN], chosen)
    return Preview([Column(label, use, samples[label]) for label, use in uses.items()], table.sheet, counts, problem)


def import_file(
    dataset: Dataset, data: bytes, chosen: Mapping[str, Use], *, replace: bool, actor: str
) -> datasets.Imported:
    """All of the file or none of it. Without `replace`, a case that the dataset holds in another form is refused."""
    project, (incoming, repeated) = dataset.project, _read(dataset, data, chosen)
    with writing():
        datasets.lock(project)
        stored = datasets.store(dataset, _with_known_traces(project, incoming), replacing=replace)
        counts = {"added": stored.added, "replaced": stored.replaced}
        audit.record(project, actor=actor, action="dataset.import", target=dataset.name, **counts)
    return _counted(stored, incoming, repeated)


def _counted(stored: datasets.Imported, incoming: list[datasets.Incoming], repeated: int) -> datasets.Imported:
    stored.unchanged = len(incoming) + repeated - stored.added - stored.replaced
    stored.unchecked = sum(not (item.spec.expected or item.spec.checks or item.spec.component_key) for item in incoming)
    return stored


def _read(dataset: Dataset, data: bytes, chosen: Mapping[str, Use]) -> tuple[list[datasets.Incoming], int]:
    """The file's cases, and how many rows only repeat one."""
    project = dataset.project
    incoming: dict[str, datasets.Incoming] = {}
    repeated, keyless = 0, []
    for place, sent, trace in files.read(data, chosen):
        try:
            spec = cases.cleaned(project, sent)
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from error
        if (twin := incoming.get(spec.key)) is None:
            incoming[spec.key] = datasets.incoming(spec, _frozen(project, trace) if trace else None, place)
            keyless += [] if sent.key.strip() else [spec.key]
        elif twin.spec == spec:
            repeated += 1
        elif spec.key.startswith(cases.MADE_KEY):
            raise BadInput(f"{place}: the same input and answer as {twin.place}; give each row an `id` to keep both")
        else:
            raise BadInput(f"{place}: the key “{spec.key}” is also on {twin.place}")
    if not incoming:
        raise BadInput("the file has no cases")
    for made, held in _earlier_keys(dataset, incoming, keyless):
        spec, _, frozen, place = incoming[made]
        incoming[made] = datasets.incoming(structs.replace(spec, key=held), frozen, place)
    return list(incoming.values()), repeated


def _earlier_keys(
    dataset: Dataset, incoming: Mapping[str, datasets.Incoming], keyless: list[str]
) -> Iterator[tuple[str, str]]:
    """A row with no id is known by its input, so that one whose answer was changed is the same case."""
    held = dataset.cases.filter(key__startswith=cases.MADE_KEY).order_by("-pk")
    keys = dict(held.values_list("key", "pk"))
    unplaced = [key for key in keyless if key not in keys]
    free: defaultdict[bytes, list[str]] = defaultdict(list)
    for page in chunks([pk for key, pk in keys.items() if key not in incoming] if unplaced else []):
        for case in held.filter(pk__in=page):
            free[encode(case.spec.input, order="sorted")].append(case.key)
    for key in unplaced:
        if same_input := free.get(encode(incoming[key].spec.input, order="sorted")):
            yield key, same_input.pop()


def _frozen(project: Project, trace: Diagnosed) -> FrozenTrace:
    redactor, sent = redactor_of(project), trace.record
    spans = [mask_span(span, redactor)[0] for span in sent.spans]
    described = with_aliases(project, sent.trace, mask_trace(sent.trace, redactor))
    record = build_record(described, spans, [mask_flag(flag, redactor) for flag in sent.flags])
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
