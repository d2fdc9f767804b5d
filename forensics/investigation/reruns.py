"""Runs one recorded model call again, with an edited prompt or another model. No tool is ever run."""

from datetime import datetime

import msgspec
from msgspec import Struct

from accounts import audit
from accounts.models import Project
from detection.llm.calls import ModelFailed, Reply, Turn
from detection.llm.config import configured
from detection.llm.services import gateway_for
from detection.models import Experiment
from forensics.investigation import experiments, recorded
from forensics.jobs import queue as jobs
from forensics.models import Job, JobStatus
from ingest.delivery import BadInput, TooLarge
from ingest.models import Span, Trace
from ingest.query.selectors import load_span
from ingest.storage.database import writing
from ingest.writing.clean import redactor_of
from tracelens_client import wire

LONGEST_PROMPT = 400_000
SHOWN = 5


class RerunRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    """What is left out stays as it was recorded, or as it is configured."""

    model: str | None = None
    messages: list[Turn] | None = None


class _Asked(Struct, kw_only=True):
    model: str
    messages: list[Turn]
    edited: bool
    recorded_model: str | None
    recorded_answer: str


class _Result(Struct):
    answer: Reply | None = None
    error: str | None = None


class Rerun(_Asked, kw_only=True):
    id: int
    job_id: int
    span_id: str
    created_at: datetime
    status: str  # As for jobs.
    answer: Reply | None
    error: str | None


def model_call(trace: Trace, span_id: str) -> wire.Span:
    """Raises `DoesNotExist`, or `BadInput` if the span cannot be run again."""
    span = load_span(trace, span_id)
    if span is None:
        raise Span.DoesNotExist
    if span.type != "llm":
        raise BadInput(f"Only a model call can be run again, and this span's type is {span.type}.")
    return span


def request_rerun(trace: Trace, span_id: str, request: RerunRequest, *, actor: str) -> Rerun:
    span, allowed = model_call(trace, span_id), configured().chat_models
    if not allowed:
        raise BadInput("No model is configured: set TRACELENS_MODEL.")
    model = request.model or allowed[0]
    if model not in allowed:
        raise BadInput(f"model: choose from {', '.join(allowed)}. The operator adds more with TRACELENS_RERUN_MODELS.")
    original = recorded.prompt_of(span)
    turns = original if request.messages is None else request.messages
    if not any(turn.content.strip() for turn in turns):
        raise BadInput("messages: the prompt is empty, or was not recorded.")
    encoded = msgspec.json.encode(turns)
    if len(encoded) > LONGEST_PROMPT:
        raise TooLarge(f"messages: the prompt is over {LONGEST_PROMPT:,} bytes.")
    masked = msgspec.json.decode(redactor_of(trace.project).json(encoded), type=list[Turn])
    asked = _Asked(
        model=model,
        messages=masked,
        edited=turns != original,
        recorded_model=span.model,
        recorded_answer=recorded.answer_of(span),
    )
    with writing():
        row = experiments.start(trace.project, "rerun", trace=trace, span_id=span_id, asked=msgspec.to_builtins(asked))
        audit.record(trace.project, actor=actor, action="span.rerun", target=trace.trace_id, span=span_id, model=model)
    return _described(row)


def find_rerun(project: Project, rerun_id: int) -> Rerun:
    return _described(project.experiments.filter(asked__has_key="messages").get(pk=rerun_id))


def reruns_of(trace: Trace, span_id: str) -> list[Rerun]:
    """The latest few, newest first."""
    return [_described(row) for row in trace.experiments.filter(span_id=span_id).order_by("-pk")[:SHOWN]]


@jobs.handler("rerun", attempts=2)
def _run(job: Job) -> None:
    if not (job.trace and (row := experiments.waiting_for(job))):
        return
    asked = msgspec.convert(row.asked, _Asked)
    call = recorded.call_of(model_call(job.trace, row.span_id), asked.model, asked.messages)
    try:
        # Not cached: somebody who asks twice wants to see whether the answer varies.
        answer = gateway_for(job.project, job.trace, cache=False).ask("rerun", call, lambda reply: reply)
    except ModelFailed as failure:
        result = _Result(error=str(failure))
    else:
        answer.text = redactor_of(job.project).text(answer.text)
        result = _Result(answer)
    experiments.finish(row, msgspec.to_builtins(result))


def _described(row: Experiment) -> Rerun:
    (status, error), result = experiments.progress(row), msgspec.convert(row.result or {}, _Result)
    return Rerun(
        **msgspec.structs.asdict(msgspec.convert(row.asked, _Asked)),
        id=row.pk,
        job_id=row.job_id,
        span_id=row.span_id,
        created_at=row.created_at,
        status=JobStatus.FAILED.value if result.error else status,
        answer=result.answer,
        error=result.error or error,
    )
