"""One case: its form, the trace that it came from, and how it has fared."""

from typing import Any

import msgspec
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from accounts.models import Role
from evals.datasets import files
from evals.datasets import services as datasets
from evals.models import Case, Dataset
from evals.runs.diff import readable
from evals.specs import CaseSpec, Diagnosed
from forensics.families import FAMILIES
from ingest.adapters import jsontext
from ingest.delivery import BadInput
from ingest.query.selectors import visible
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.evals.datasets import form_text, problems_in_form, typed
from tracelens.console.idempotency import unchanged
from tracelens_client.wire import Span

CHECK_LABELS = {
    "means": "Says, in any words",
    "contains": "Contains",
    "exact": "Is exactly",
    "pattern": "Matches the pattern",
    "schema": "Fits the JSON Schema",
    "judge": "Satisfies the judge",
    "differs": "Is not",
}
BLANK_CHECKS, RESULTS_SHOWN, STEPS_SHOWN, CHARACTERS_SHOWN = 2, 10, 100, 5000


@project_view(get=Role.REVIEWER, post=Role.REVIEWER)
@problems_in_form
def new(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    dataset, blank = request.project.datasets.get(pk=dataset_id), CaseSpec(input="", confirmed=True)
    if request.method != "POST":
        return _form(request, dataset, blank)
    datasets.add_case(dataset, _sent(request, blank), actor=request.actor)
    messages.success(request, "The case is added.")
    return go_to(request, "dataset", dataset.pk)


@project_view(get=Role.VIEWER, post=Role.REVIEWER)
@problems_in_form
def page(request: ProjectRequest, case_id: int) -> HttpResponseBase:
    case = datasets.find_case(request.project, case_id)
    if request.method != "POST":
        return _form(request, case.dataset, case.spec, **_history(request, case))
    with unchanged(request, lambda: datasets.find_case(request.project, case_id).spec):
        datasets.edit_case(case, _sent(request, case.spec), actor=request.actor)
    messages.success(request, "The case is saved.")
    return go_to(request, "case", case.pk)


@project_view(post=Role.REVIEWER)
def removal(request: ProjectRequest, case_id: int) -> HttpResponseBase:
    case = datasets.find_case(request.project, case_id)
    datasets.delete_case(case, actor=request.actor)
    return go_to(request, "dataset", case.dataset_id)


def steps_of(traced: Diagnosed | None) -> list[tuple[Span, str, str]]:
    def cut(value: Any) -> str:
        text = readable(value)
        return text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]} …"

    spans = traced.record.spans[:STEPS_SHOWN] if traced else []
    return [(span, cut(span.input), cut(span.error or span.output)) for span in spans]


def _history(request: ProjectRequest, case: Case) -> dict[str, Any]:
    frozen = case.frozen.diagnosed if case.frozen else None
    results = case.results.select_related("run").defer("body", "detail", "answers").order_by("-pk")
    return {
        "case": case,
        "frozen": frozen,
        "steps": steps_of(frozen),
        "live": visible(request.project).filter(trace_id=case.spec.trace_id or "").exists(),
        "results": results[:RESULTS_SHOWN],
    }


def _form(request: ProjectRequest, dataset: Dataset, spec: CaseSpec, **more: Any) -> HttpResponseBase:
    context = {
        "dataset": dataset,
        "spec": spec,
        "input": "null" if spec.input is None else _editable(spec.input),
        "input_is_json": not isinstance(spec.input, str),
        "checks": [(check.kind, _editable(check.value)) for check in spec.checks] + [("", "")] * BLANK_CHECKS,
        "check_labels": CHECK_LABELS,
        "families": FAMILIES,
        "metadata": spec.metadata and readable(spec.metadata),
    }
    return render(request, "console/evals/case.html", context | more)


def _editable(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value)).decode()


def _sent(request: ProjectRequest, old: CaseSpec) -> CaseSpec:
    """A value whose text was left alone stays exactly what it was."""
    text = typed(request, "input")
    if request.POST.get("input_format") == "json":
        given = _json(text, "input")
    else:
        given = old.input if isinstance(old.input, str) and form_text(old.input) == text else text
    kept: dict[tuple[str, str], Any] = {
        (check.kind, form_text(_editable(check.value))): check.value for check in old.checks
    }
    checks = []
    for kind, value in zip(request.POST.getlist("kind"), map(form_text, request.POST.getlist("value")), strict=False):
        if not kind and value.strip():
            raise BadInput(f"checks: choose what to check “{value[:40]}” for")
        if kind not in ("", "removed"):
            checks.append({"kind": kind, "value": kept[kind, value] if (kind, value) in kept else _value(kind, value)})
    fields: dict[str, Any] = {name: typed(request, name) for name in ("key", "expected", "component_key", "family")}
    fields |= {"input": given, "checks": checks, "confirmed": "confirmed" in request.POST}
    return datasets.changed(old, fields)


def _value(kind: str, text: str) -> Any:
    if not text.strip():
        return None
    if kind == "schema":
        return _json(text, "checks")
    return files.structured(text.strip()) if kind in ("exact", "differs") else text.strip()


def _json(text: str, field: str) -> Any:
    try:
        return jsontext.loads(text.encode())
    except BadInput as error:
        raise BadInput(f"{field}: {error}") from error


urlpatterns = [
    path("datasets/<int:dataset_id>/cases/new", new, name="new_case"),
    path("datasets/cases/<int:case_id>", page, name="case"),
    path("datasets/cases/<int:case_id>/delete", removal, name="case_removal"),
]
