"""Decides whether a case passed. Pure: the caller brings the diagnosis and the judge."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from evals.runs import checks
from evals.specs import CaseSpec, CheckResult, Diagnosed, Graded, GradedTrial, Outcome
from forensics.results import Diagnosis
from ingest.adapters.jsontext import as_text
from ingest.content import usage
from ingest.content.summary import output_of
from ingest.merge import build_record
from ingest.record import Record
from tracelens_client import wire
from tracelens_client.evals.wire import Trial

NO_TRACE = "No trace of this call arrived, so its steps could not be checked."
# A wrong answer says more than a check that could not be made.
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "error", "passed")


class Diagnose(Protocol):
    def __call__(self, record: Record, *, baselines: bool = True) -> Diagnosis: ...


def grade(spec: CaseSpec, trials: Sequence[Trial], diagnose: Diagnose, judge: checks.Judge) -> Graded:
    """A case passes only if every one of its trials does."""
    graded = [_grade_trial(spec, trial, diagnose, judge) for trial in trials]
    deciding = min(range(len(graded)), key=lambda index: _WORST_FIRST.index(graded[index][0].outcome))
    return Graded([trial for trial, _ in graded], deciding, graded[deciding][1])


def grade_frozen(spec: CaseSpec, record: Record, seed: int, diagnose: Diagnose) -> Graded:
    diagnosis = diagnose(record)
    blamed = diagnosis.root_cause.component_key if diagnosis.root_cause else None
    held = blamed == spec.component_key
    reason = f"The diagnosis blames {blamed or 'no step'}"
    reason += "." if held else f", and should blame {spec.component_key or 'no step'}."
    result = CheckResult("cause", "passed" if held else "failed", reason)
    trial = GradedTrial(seed=seed, outcome=result.outcome, reason=reason, output=output_of(record), checks=[result])
    return Graded([trial], 0, Diagnosed(record, diagnosis))


def not_graded(seed: int, reason: str) -> Graded:
    return Graded([GradedTrial(seed=seed, outcome="error", reason=reason)], 0, None)


def _grade_trial(
    spec: CaseSpec, trial: Trial, diagnose: Diagnose, judge: checks.Judge
) -> tuple[GradedTrial, Diagnosed | None]:
    results = [_crash(trial.error)] if trial.error else list(checks.run_checks(spec, trial.output, judge))
    wrong = next((result for result in results if result.outcome == "failed"), None)
    traced = cost = None
    if trial.spans:
        trace = trial.trace or wire.Trace(trace_id=trial.spans[0].trace_id)
        record = build_record(trace, trial.spans)
        if wrong or trial.error:
            reason = (wrong or results[0]).reason
            record = replace(
                record, flags=[wire.Flag(trace_id=trace.trace_id, reason=reason, expected=_expected(spec))]
            )
        traced = Diagnosed(record, diagnose(record))
        totals = usage.totals(usage.own_usage(record.spans).values())
        cost = None if totals.unpriced_calls else totals.cost
    if not trial.error and (spec.component_key or not results):
        health = _health(spec, traced)
        # A fix, such as a new document or a larger top-k, is itself a departure from what the component used to do.
        shown_right = not wrong and any(result.kind != "differs" for result in results)
        if traced and shown_right and health.outcome == "failed":
            health = _health(spec, Diagnosed(traced.record, diagnose(traced.record, baselines=False)))
        results.append(health)
    worst = min(results, key=lambda result: _WORST_FIRST.index(result.outcome))
    graded = GradedTrial(
        seed=trial.seed,
        outcome=worst.outcome,
        reason=worst.reason,
        output=trial.output,
        stack=trial.error.stack if trial.error else None,
        checks=results,
        duration_ms=trial.duration_ms,
        cost=cost,
    )
    return graded, traced


def _crash(error: wire.Error) -> CheckResult:
    return CheckResult("call", "error", ": ".join(filter(None, (error.type, error.message)))[:1000] or "It crashed.")


def _expected(spec: CaseSpec) -> str | None:
    stated = (check.value for check in spec.checks if check.kind in ("exact", "contains") and check.value is not None)
    return as_text(spec.expected or next(stated, None))


def _health(spec: CaseSpec, traced: Diagnosed | None) -> CheckResult:
    """Of the blamed component. Where a case names none, or it no longer runs, of the trace as a whole."""
    if traced is None or traced.diagnosis is None:
        return CheckResult("health", "error", NO_TRACE)
    diagnosis, component = traced.diagnosis, spec.component_key
    own = {span.span_id for span in traced.record.spans if span.component_key == component}
    if not own:
        absent = f"{component} did not run. " if component else ""
        if diagnosis.health == "failed":
            return CheckResult("health", "failed", f"{absent}The trace failed: {diagnosis.verdict}")
        return CheckResult("health", "passed", f"{absent}No step failed.")
    # Other warnings, such as a slow call or a retry, come and go: they would make the gate unreliable.
    for signal in diagnosis.signals:
        again = signal.severity == "warning" and signal.family is not None and signal.family == spec.family
        if signal.span_id in own and (signal.severity == "error" or again):
            return CheckResult("health", "failed", f"{component} is not healthy: {signal.message or signal.check}")
    cause = diagnosis.root_cause
    if cause and cause.span_id in own and (traced.record.flags or diagnosis.health == "failed"):
        return CheckResult("health", "failed", f"{component} is to blame again: {cause.summary or cause.family}")
    return CheckResult("health", "passed", f"{component} is healthy.")
