"""Stores what replaying a trace proved."""

from msgspec.json import decode, encode
from msgspec.structs import replace

from accounts import audit
from evals.datasets import cases
from evals.learning.services import learn_from
from evals.models import Case, Replay
from evals.replay.proof import prove
from evals.reviews.services import review_of
from evals.runs import checks
from evals.specs import AnswerCheck, CaseSpec
from forensics.jobs.analysis import current_diagnosis
from ingest.delivery import BadInput
from ingest.models import Trace
from ingest.query.selectors import load_record
from ingest.record import Record
from ingest.storage.database import writing
from ingest.storage.packing import pack
from ingest.writing.clean import redactor_of
from tracelens_client.evals.wire import ReplayAttempt, ReplayReport
from tracelens_client.redact import Redactor


def record_replay(trace: Trace, report: ReplayReport, *, actor: str) -> Replay:
    """A report with no attempts is checked and not stored, so a sender can ask before it spends model calls."""
    diagnosis = current_diagnosis(trace)
    if diagnosis is None:
        raise BadInput("the trace has not been diagnosed yet; try again in a moment")
    record, redactor = load_record(trace), redactor_of(trace.project)
    case = review.case if (review := review_of(trace)) else None
    answer_path = report.answer_path or (case.dataset.answer_path if case else "")
    spec = _right_answer(case, record, redactor.text((report.expected or "").strip()))
    attempts = [_masked(attempt, redactor) for attempt in report.attempts]
    proof = prove(record, diagnosis.result, spec, attempts, answer_path)
    replay = Replay(trace=trace, span_id=proof.span_id, body=pack(proof), actor=actor)
    if attempts:
        with writing():
            replay.save()
            learn_from(trace)
            audit.record(trace.project, actor=actor, action="trace.replay", target=trace.trace_id, cause=proof.span_id)
    return replay


def _masked(attempt: ReplayAttempt, redactor: Redactor) -> ReplayAttempt:
    output, error, refused = decode(redactor.json(encode([attempt.output, attempt.error, attempt.refused])))
    return replace(attempt, output=output, error=error, refused=refused)


def _right_answer(case: Case | None, record: Record, expected: str) -> CaseSpec:
    spec = case.spec if case and not expected else cases.from_trace(record, expected=expected)
    if not any(check.kind in checks.BY_RULE for check in checks.checks_of(spec)):
        spec = cases.from_trace(record, expected=spec.expected)
        if spec.expected is None:
            raise BadInput("expected: replay has to know the right answer; give it here (--expected), or in a flag")
    # A flag's expected answer can be a word that the flagged answer holds too.
    wrong = checks.known_wrong(replace(spec, confirmed=bool(record.flags)), record)
    return (
        replace(spec, checks=[*spec.checks, AnswerCheck("differs", wrong.answer)]) if wrong and wrong.passes else spec
    )


def replay_of(trace: Trace) -> Replay | None:
    """The latest replay that proved a cause, else the latest: once the fault is fixed, no replay can prove it."""
    replays = list(trace.replays.order_by("-pk").defer("body"))
    return next((replay for replay in replays if replay.span_id), replays[0] if replays else None)
