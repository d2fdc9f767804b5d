"""Tests that the configured services answer, and can answer a question that has one right answer."""

from datetime import datetime
from time import monotonic

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from accounts.models import Project
from detection.llm import providers
from detection.llm.config import Config, configured
from detection.llm.decisions import DecisionGate, yes_or_no
from detection.llm.gateway import Gateway
from detection.llm.ledger import ProjectLedger
from forensics.investigation import experiments
from forensics.jobs import queue as jobs
from forensics.models import Job
from ingest.delivery import BadInput
from ingest.storage.database import writing
from ingest.writing.clean import redactor_of

STATE = {"evidence": "The shop opens at 9:00 and closes at 17:00.", "answer": "The shop closes at midnight."}
QUESTION = yes_or_no("Does the answer follow from the evidence?", yes="It follows.", no="It does not follow.")


class Probe(Struct, kw_only=True):
    service: str
    model: str
    ok: bool
    message: str
    detail: str  # The provider's own words.
    duration_ms: float


class ConnectionTest(Struct, kw_only=True):
    job_id: int
    created_at: datetime
    status: str  # As for jobs.
    error: str | None
    probes: list[Probe]


def request_test(project: Project) -> int:
    """Returns the job's id."""
    if not configured().any:
        raise BadInput("No model is configured: set TRACELENS_MODEL or TYPESAFE_API_KEY.")
    with writing():
        project.experiments.filter(trace=None).delete()
        return experiments.start(project, "model_test").job_id


def last_test(project: Project) -> ConnectionTest | None:
    if not (row := project.experiments.filter(trace=None).last()):
        return None
    (status, error), probes = experiments.progress(row), msgspec.convert(row.result or [], list[Probe])
    return ConnectionTest(job_id=row.job_id, created_at=row.created_at, status=status, error=error, probes=probes)


@jobs.handler("model_test", attempts=2)
def _run(job: Job) -> None:
    if row := experiments.waiting_for(job):
        config = configured()
        alone = (replace(config, model=""), replace(config, jev_key="", jev_base=""))
        providers.library()  # So that the time shown is the service's own.
        experiments.finish(row, msgspec.to_builtins([_probe(job.project, one) for one in alone if one.any]))


def _probe(project: Project, config: Config) -> Probe:
    gate, began = DecisionGate(Gateway(config, ProjectLedger(project, None))), monotonic()
    decision = gate.ask_models("test", STATE, {"follows": QUESTION}).get("follows")
    ok, detail = bool(decision and decision.label == "no"), ""
    if gate.failures:
        failure = gate.failures[0]
        message, detail = str(failure), failure.detail
        if failure.kind == "nonsense":
            message += " The connection works, but this model or server cannot be used as a judge."
    elif ok:
        message = "Connected, and the test question was answered correctly."
    else:
        message = "Connected, but it missed an answer that plainly contradicts its evidence. Use a stronger model."
    for key in filter(None, (config.api_key, config.jev_key)):
        detail = detail.replace(key, "[key]")
    return Probe(
        service="jev" if config.jev else "llm",
        model=config.model or config.jev_model,
        ok=ok,
        message=message,
        detail=redactor_of(project).text(detail.replace("\0", ""))[:500],
        duration_ms=(monotonic() - began) * 1000,
    )
