"""Decides whether a case passed. Pure: the caller brings the diagnosis and the judge."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from detection.run.tree import NO_CONTENT
from evals.runs import checks, traces
from evals.specs import AnswerCheck, CaseSpec, CheckResult, Diagnosed, Graded, GradedTrial, Outcome
from forensics.results import Diagnosis
from ingest.adapters.jsontext import as_text
from ingest.content import usage
from ingest.content.summary import output_of
from ingest.record import Record
from tracelens_client import wire
from tracelens_client.evals.wire import Trial

NOTHING_TO_CHECK = "The case has no right answer, and no trace of this call arrived. Give it an expected answer."
UNPROVEN = "Nothing is known to be wrong, but the case cannot tell a right answer. Give it one."
# A wrong answer says more than a check that could not be made.
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "error", "passed")


class Grader(NamedTuple):
    # From the trace alone. Baselines change with production's traffic, and learn a fault that it repeats.
    inspect: Callable[[Record], Diagnosis]
    # With all that the project knows. It says why a case did not pass, and never decides whether it did.
    explain: Callable[[Record], Diagnosis]
    judge: checks.Judge
    answer_path: str = ""


def grade(spec: CaseSpec, trials: Sequence[Trial], grader: Grader, recorded: Record | None = None) -> Graded:
    """A case passes only if every one of its trials does. `recorded` is the trace that the case came from."""
    wrong = checks.known_wrong(spec, recorded, grader.answer_path)
    graded = [_grade_trial(spec, trial, grader, wrong) for trial in trials]
    deciding = min(range(len(graded)), key=lambda index: _WORST_FIRST.index(graded[index][0].outcome))
    trial, traced = graded[deciding]
    if traced and trial.outcome != "passed":
        traced = _explained(spec, trial, traced.record, grader)
    return Graded([trial for trial, _ in graded], deciding, traced)


def grade_frozen(spec: CaseSpec, record: Record, seed: int, grader: Grader) -> Graded:
    diagnosis = grader.explain(record)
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
    spec: CaseSpec, trial: Trial, grader: Grader, wrong: checks.Wrong | None
) -> tuple[GradedTrial, Diagnosed | None]:
    record = traces.record_of(trial, spec.input)
    traced = Diagnosed(record) if record else None
    results, unproven = ([_crash(trial.error)], False) if trial.error else _check_answer(spec, trial, grader, wrong)
    if all(result.outcome == "passed" for result in results) and (spec.component_key or unproven):
        if traced:
            traced.diagnosis = grader.inspect(traced.record)
            results.append(_health(spec, traced.record, traced.diagnosis))
        elif not results:
            results.append(CheckResult("health", "error", NOTHING_TO_CHECK))
    worst = min(results, key=lambda result: _WORST_FIRST.index(result.outcome))
    unproven = unproven and worst.outcome == "passed"
    totals = usage.totals(usage.own_usage(record.spans).values()) if record else None
    graded = GradedTrial(
        seed=trial.seed,
        outcome=worst.outcome,
        reason=UNPROVEN if unproven else worst.reason,
        unproven=unproven,
        output=trial.output,
        stack=trial.error.stack if trial.error else None,
        checks=results,
        duration_ms=trial.duration_ms,
        cost=None if totals is None or totals.unpriced_calls else totals.cost,
    )
    return graded, traced


def _check_answer(
    spec: CaseSpec, trial: Trial, grader: Grader, wrong: checks.Wrong | None
) -> tuple[list[CheckResult], bool]:
    """The results, and whether passing them all would still not show the answer to be right."""
    compared = any(score.read_expected for score in trial.scores)
    own = spec.checks if compared else checks.checks_of(spec)
    # A scorer of style or safety says nothing of whether a reviewed fault is gone.
    proves = any(check.kind != "differs" for check in own) or compared or bool(trial.scores and not wrong)
    if wrong and not any(check.kind in checks.BY_RULE for check in own):
        own = own if any(check.kind == "differs" for check in own) else [*own, AnswerCheck("differs", wrong.answer)]
    results = list(checks.run_checks(spec, trial.output, grader.judge, path=grader.answer_path, only=own))
    results += [CheckResult("scorer", score.outcome, f"{score.name}: {score.reason}") for score in trial.scores]
    return results, not proves or bool(wrong and wrong.passes and not compared)


def _crash(error: wire.Error) -> CheckResult:
    return CheckResult("call", "error", ": ".join(filter(None, (error.type, error.message)))[:1000] or "It crashed.")


def _explained(spec: CaseSpec, trial: GradedTrial, record: Record, grader: Grader) -> Diagnosed:
    if any(check.kind == "call" or (check.outcome == "failed" and check.kind != "health") for check in trial.checks):
        stated = (check.value for check in spec.checks if check.kind in ("exact", "contains", "means"))
        expected = as_text(spec.expected or next((value for value in stated if value is not None), None))
        flag = wire.Flag(trace_id=record.trace.trace_id, reason=trial.reason, expected=expected)
        record = replace(record, flags=[flag])
    return Diagnosed(record, grader.explain(record))


def _health(spec: CaseSpec, record: Record, diagnosis: Diagnosis) -> CheckResult:
    """Of the blamed component. Where a case names none, or it no longer runs, of the trace as a whole."""
    component = spec.component_key
    own = {span.span_id for span in record.spans if span.component_key == component}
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
    if cause and cause.span_id in own and diagnosis.health == "failed":
        return CheckResult("health", "failed", f"{component} is to blame again: {cause.summary or cause.family}")
    state = "raised no error, but the trace has no content" if NO_CONTENT in diagnosis.notes else "is healthy"
    return CheckResult("health", "passed", f"{component} {state}.")
