"""Datasets, their cases and files, and the pipelines that runs may call."""

from typing import Annotated, Any

import msgspec
from django.http import StreamingHttpResponse
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from msgspec import Meta, Struct
from msgspec.structs import asdict

from evals.datasets import files, transfer
from evals.datasets import services as datasets
from evals.datasets.columns import FIELDS, Use
from evals.models import Case, Dataset, Pipeline
from evals.runs import pipelines
from evals.specs import CaseSpec, Diagnosed
from ingest.delivery import BadInput
from ingest.query.selectors import visible
from tracelens.api import bodies
from tracelens.api.base import Endpoint, operation
from tracelens.api.reviews import Slice
from tracelens_client import wire

MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}
FILE_TYPES = dict.fromkeys(("application/x-ndjson", "text/csv", "application/octet-stream"))


class DatasetRow(Struct):
    id: int
    name: str
    description: str
    pipeline: str | None
    cases: int
    confirmed: int
    answer_path: str


class DatasetList(Struct):
    results: list[DatasetRow]


class StoredCase(CaseSpec, kw_only=True):
    id: int
    dataset_id: int
    has_trace: bool


class CaseWithTrace(StoredCase, kw_only=True):
    trace: Diagnosed | None


class CaseQuery(Slice):
    q: str = ""


class CaseList(Struct):
    count: int
    results: list[StoredCase]


class ChosenTraces(Struct):
    trace_ids: Annotated[list[wire.Id], Meta(min_length=1, max_length=500)]


class AddedCases(Struct):
    added: int


class ImportQuery(Struct):
    replace: bool = False
    # What columns are, where their names do not say: {"Frage": "input", "Notes": "ignore", "Family": "extra"}.
    columns: str = "{}"

    @property
    def chosen(self) -> dict[str, Use]:
        try:
            return msgspec.json.decode(self.columns, type=dict[str, Use])
        except msgspec.DecodeError as error:
            raise BadInput(f"columns: {error}; a column is one of {', '.join(FIELDS)}, extra or ignore") from error


class DatasetExportQuery(Struct):
    format: files.Format = "jsonl"


class PipelineRow(Struct):
    id: int
    name: str
    url: str
    has_token: bool


class PipelineList(Struct):
    results: list[PipelineRow]


def download(dataset: Dataset, kind: files.Format) -> StreamingHttpResponse:
    name = f"{slugify(dataset.name, allow_unicode=True) or 'dataset'}.{kind}"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(transfer.export(dataset, kind), content_type=MEDIA_TYPES[kind], headers=headers)


def _dataset_row(counted: Any) -> DatasetRow:
    pipeline = counted.pipeline.name if counted.pipeline else None
    return DatasetRow(
        counted.pk,
        counted.name,
        counted.description,
        pipeline,
        counted.case_count,
        counted.confirmed_count,
        counted.answer_path,
    )


def _case_row(case: Case) -> StoredCase:
    return StoredCase(**asdict(case.spec), id=case.pk, dataset_id=case.dataset_id, has_trace=bool(case.frozen_id))


def _pipeline_row(pipeline: Pipeline) -> PipelineRow:
    return PipelineRow(pipeline.pk, pipeline.name, pipeline.url, bool(pipeline.token))


class OfDatasets(Endpoint):
    def dataset(self, dataset_id: int) -> Dataset:
        return self.project.datasets.get(pk=dataset_id)

    def row(self, dataset_id: int) -> DatasetRow:
        return _dataset_row(datasets.listed(self.project).get(pk=dataset_id))


class Datasets(OfDatasets):
    @operation("List datasets", reply=DatasetList)
    def get(self) -> DatasetList:
        return DatasetList([_dataset_row(dataset) for dataset in datasets.listed(self.project)])

    @operation("Create a dataset", body=datasets.DatasetChange, reply=DatasetRow, status=201)
    def post(self, body: datasets.DatasetChange) -> DatasetRow:
        return self.row(datasets.create(self.project, body, actor=self.actor).pk)


class OneDataset(OfDatasets):
    @operation("Get a dataset", reply=DatasetRow)
    def get(self, dataset_id: int) -> DatasetRow:
        return self.row(dataset_id)

    @operation("Rename or describe a dataset, or set its defaults", body=datasets.DatasetChange, reply=DatasetRow)
    def patch(self, dataset_id: int, body: datasets.DatasetChange) -> DatasetRow:
        return self.row(datasets.edit(self.dataset(dataset_id), body, actor=self.actor).pk)

    @operation("Delete a dataset with its cases and runs", status=204)
    def delete(self, dataset_id: int) -> None:
        datasets.delete(self.dataset(dataset_id), actor=self.actor)


class DatasetCases(OfDatasets):
    @operation("List a dataset's cases", query=CaseQuery, reply=CaseList)
    def get(self, dataset_id: int, query: CaseQuery) -> CaseList:
        found = datasets.search(self.dataset(dataset_id), query.q)
        return CaseList(found.count(), [_case_row(case) for case in found[query.rows]])

    @operation("Add a case", body=CaseSpec, reply=StoredCase, status=201)
    def post(self, dataset_id: int, body: CaseSpec) -> StoredCase:
        return _case_row(datasets.add_case(self.dataset(dataset_id), body, actor=self.actor))


class DatasetTraces(OfDatasets):
    @operation("Add traces to a dataset as unconfirmed cases", body=ChosenTraces, reply=AddedCases, status=201)
    def post(self, dataset_id: int, body: ChosenTraces) -> AddedCases:
        dataset, traces = self.dataset(dataset_id), list(visible(self.project).filter(trace_id__in=body.trace_ids))
        if missing := set(body.trace_ids) - {trace.trace_id for trace in traces}:
            raise BadInput(f"trace_ids: this project has no trace “{min(missing)}”")
        return AddedCases(datasets.add_traces(self.project, dataset.name, traces, actor=self.actor)[1])


class OfFiles(OfDatasets):
    def file(self) -> bytes:
        if self.request.content_type.startswith("multipart/"):
            raise BadInput("send the file as the body itself (curl --data-binary @FILE), not as a form")
        return bodies.decompress(self.request, bodies.read_raw(self.request))


class DatasetImport(OfFiles):
    @operation(
        "Import cases: the body is a JSON Lines, JSON, CSV or .xlsx file",
        query=ImportQuery,
        consumes=FILE_TYPES,
        reply=datasets.Imported,
    )
    def post(self, dataset_id: int, query: ImportQuery) -> datasets.Imported:
        """All of the file is stored, or none. `replace` overwrites the cases with the same key, or else input."""
        dataset = self.dataset(dataset_id)
        return transfer.import_file(dataset, self.file(), query.chosen, replace=query.replace, actor=self.actor)


class DatasetImportPreview(OfFiles):
    @operation("See how a file would be imported", query=ImportQuery, consumes=FILE_TYPES, reply=transfer.Preview)
    def post(self, dataset_id: int, query: ImportQuery) -> transfer.Preview:
        return transfer.preview(self.dataset(dataset_id), self.file(), query.chosen)


class DatasetExport(OfDatasets):
    @operation("Export a dataset; JSON Lines includes the frozen traces", query=DatasetExportQuery, produces="*/*")
    def get(self, dataset_id: int, query: DatasetExportQuery) -> StreamingHttpResponse:
        return download(self.dataset(dataset_id), query.format)


class OneCase(Endpoint):
    @operation("Get a case with its frozen trace", reply=CaseWithTrace)
    def get(self, case_id: int) -> CaseWithTrace:
        case = datasets.find_case(self.project, case_id)
        return CaseWithTrace(**asdict(_case_row(case)), trace=case.frozen.diagnosed if case.frozen else None)

    @operation("Change some fields of a case", body=dict[str, Any], reply=StoredCase)
    def patch(self, case_id: int, body: dict[str, Any]) -> StoredCase:
        case = datasets.find_case(self.project, case_id)
        if unknown := body.keys() - StoredCase.__struct_fields__:
            raise BadInput(f"{min(unknown)[:100]}: a case has no such field")
        return _case_row(datasets.edit_case(case, datasets.changed(case.spec, body), actor=self.actor))

    @operation("Delete a case; runs keep their copy", status=204)
    def delete(self, case_id: int) -> None:
        datasets.delete_case(datasets.find_case(self.project, case_id), actor=self.actor)


class Pipelines(Endpoint):
    @operation("List the pipelines that runs may call", reply=PipelineList)
    def get(self) -> PipelineList:
        return PipelineList([_pipeline_row(pipeline) for pipeline in self.project.pipelines.order_by("name")])

    @operation("Register a pipeline, or replace one", body=pipelines.PipelineSetting, reply=PipelineRow, status=201)
    def post(self, body: pipelines.PipelineSetting) -> PipelineRow:
        return _pipeline_row(pipelines.register(self.project, body, actor=self.actor))


class OnePipeline(Endpoint):
    @operation("Remove a pipeline", status=204)
    def delete(self, pipeline_id: int) -> None:
        pipelines.remove(self.project.pipelines.get(pk=pipeline_id), actor=self.actor)


urlpatterns = [
    path("v1/datasets", Datasets.as_view()),
    path("v1/datasets/<int:dataset_id>", OneDataset.as_view()),
    path("v1/datasets/<int:dataset_id>/cases", DatasetCases.as_view()),
    path("v1/datasets/<int:dataset_id>/traces", DatasetTraces.as_view()),
    path("v1/datasets/<int:dataset_id>/import", DatasetImport.as_view()),
    path("v1/datasets/<int:dataset_id>/import-preview", DatasetImportPreview.as_view()),
    path("v1/datasets/<int:dataset_id>/export", DatasetExport.as_view()),
    path("v1/cases/<int:case_id>", OneCase.as_view()),
    path("v1/pipelines", Pipelines.as_view()),
    path("v1/pipelines/<int:pipeline_id>", OnePipeline.as_view()),
]
