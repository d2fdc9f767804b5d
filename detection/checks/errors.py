"""Errors and timeouts, told apart from those that were retried, worked around or beside the point."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Finding, Pointer, quoted
from detection.history import FEWEST_RUNS
from detection.outcomes import erred, gives_nothing, lets_down, reported_error, went_wrong
from detection.steps import Step
from detection.structure import parse_json
from detection.text import share
from detection.view import TraceView, makers

_TIMEOUT = re.compile(r"time.?out|timed out|deadline", re.I)
_OUTAGE = re.compile(r"connect|unavailable|unreachable|rate.?limit|quota|gateway|overload|\b(?:429|5\d\d)\b", re.I)
_BAD_CALL = re.compile(
    r"valid|syntax|no such (?:column|table|function|tool)|unknown (?:column|tool|field|argument|parameter)|must be"
    r"|required|unexpected keyword|missing .{0,20}(?:argument|parameter)|column .{0,40}does not exist|\b(?:400|422)\b",
    re.I,
)
_NOT_FOUND = re.compile(r"not.?found|no such|unknown|does not exist|\b404\b|KeyError|LookupError", re.I)
_UNREADABLE = re.compile(r"json|decode|pars(?:e|ing)|expecting|validation", re.I)
_ENDLESS = re.compile(r"recursion|max(?:imum)?.?(?:iterations|turns|steps)", re.I)


@check("span_error", "A step raised an error. It fails the trace only if nothing made up for it.", family="step_error")
def span_error(step: Step, view: TraceView) -> Iterator[Finding]:
    if not step.failed:
        return
    said = " ".join(text.raw[:300] for _, text in step.error.pieces)
    pointers: list[Pointer] = [(step.error, step.error.pieces[0].text.raw)] if said else [(step.input, None)]
    if inner := next((source for source, how in step.sources.items() if how == "error"), None):
        message = f"passed on the error of {inner.name}"
        yield Finding(0.9, message, pointers, severity="error" if step is view.last else "info", weight=0)
        return
    did = "timed out" if _TIMEOUT.search(said) else "failed"
    shown = f" with {quoted(step.error.pieces[0].text.raw)}" if said else ""
    finding = _weigh(step, view, said, Finding(0, did + shown, pointers))
    finding.family = "timeout" if did == "timed out" else "loop" if _ENDLESS.search(said) else None
    yield finding
    yield from _blame_caller(step, said, finding)


@check(
    "error_in_reply",
    "A tool or search reported success, but its reply is an error.",
    types=("tool", "retriever"),
    family="step_error",
)
def error_in_reply(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.failed or (said := reported_error(step)) is None:
        return
    message = "returned an error inside a successful reply" + (f": {quoted(said)}" if said else "")
    finding = _weigh(step, view, said, Finding(0, message, [(step.output, said or None), (step.input, None)]))
    yield finding
    yield from _blame_caller(step, said, finding)


def is_recovered(step: Step, view: TraceView, *, corrected: bool = False) -> Step | None:
    """The later step that did this one's job."""
    if step.kind == "wrapper":
        latest = view.runs_of(step)[-1]
        return latest if latest.index > step.index and not latest.failed else None
    for other in view.later_attempts(step, corrected=corrected):
        if other.component != step.component and erred(step) and _works_beside(other, step):
            continue
        repeats = other.component == step.component and other.input.terms == step.input.terms
        if not went_wrong(other) or (repeats and erred(step) and not erred(other)):
            return other
    return _corrected_call(step, view) if corrected else None


def _corrected_call(step: Step, view: TraceView) -> Step | None:
    """A later call that got past this one's error, though it then met trouble of its own."""
    said = step.error.terms if step.failed else step.made.terms
    for other in view.after(step, 6) if erred(step) else ():
        theirs = other.error.terms if other.failed else other.made.terms
        if other.component == step.component and other.input.terms != step.input.terms and share(said, theirs) < 0.5:
            return other
    return None


def _works_beside(other: Step, failed: Step) -> bool:
    """A fallback starts after the failure and hides it. A step with a job of its own does neither."""
    agents = {step.parent.component for step in (other, failed) if step.parent and step.parent.type == "agent"}
    if len(agents) == 2 and failed.parent and gives_nothing(failed.parent.made.main):
        return True  # One agent gave up, and another went on with a task of its own.
    readers = [c for c in failed.consumers if c.kind != "wrapper" and c.sources[failed] != "order"]
    if readers and not failed.failed and all(reader.index > other.index for reader in readers):
        return True
    started, ended = other.span.start_time, failed.span.end_time
    return bool(started and ended and started < ended and readers)


def _weigh(step: Step, view: TraceView, said: str, finding: Finding) -> Finding:
    outage = bool(_TIMEOUT.search(said) or _OUTAGE.search(said))
    finding.symptom, finding.score = not outage and step.kind != "model", 0.6
    top = step
    while top.parent and top.parent.sources.get(top) == "error":
        top = top.parent
    if top is view.last and top.failed:
        finding.score = 0.97
    elif other := is_recovered(step, view, corrected=not outage) or (top is not step and is_recovered(top, view)):
        retried = other.component in (step.component, top.component)
        outcome = "got past that" if went_wrong(other) else "succeeded"
        finding.message += f", and a later try {outcome}" if retried else f", and {other.name} took over"
        finding.severity, finding.weight = "warning", 0.02 if retried else 0.12
    elif view.bearing(step) < 0.5:
        finding.message += ", but the answer did not depend on it"
        finding.severity, finding.weight = "warning", 0.4
    else:
        finding.score, finding.weight = _harm(step, view)
    return finding


def _harm(step: Step, view: TraceView) -> tuple[float, float]:
    """The score and weight of an error that was swallowed: high only where something visibly went without."""
    nearby = [*view.before(step, 30), *view.after(step, 30)]
    others = [other for other in nearby if other.fetches and other in view.path and not went_wrong(other)]
    later = [other for other in others if other.index > step.index]
    wanted = not step.failed and bool(step.sources or step.input.terms & view.subject)
    went_on = any(not (wanted and _works_beside(other, step)) for other in later)
    reached_a_step = any(c.kind != "wrapper" and c.sources[step] != "order" for c in step.consumers)
    no_answer = bool(view.last and view.last.output.recorded and lets_down(view.answer))
    if step is view.answerer:
        return 0.92, 1
    known = view.baseline(step)
    if not (known and known.sound) and not reached_a_step and _has_history(view):
        return 0.6, 0.15  # Healthy runs do without this step.
    needed = bool(known and known.sound >= 5 and known.used > 0.7 * known.sound)
    if not step.fetches:
        return (0.75, 1) if needed else (0.6, 0.5 if reached_a_step or no_answer else 0.25)
    if needed and no_answer and not any(other.input.terms == step.input.terms for other in others):
        return 0.88, 1
    if not went_on and (reached_a_step or needed or (no_answer and not others)):
        return (0.92 if no_answer else 0.85), 1
    if not others and (view.subject or not view.question.words):
        return (0.88 if step.kind == "search" else 0.7), 1  # The model had nothing else to go on.
    return (0.7, 0.6 if went_on else 0.9) if no_answer else (0.6, 0.35 if went_on or not others else 0.5)


def _has_history(view: TraceView) -> bool:
    known = view.baseline(view.answerer) if view.answerer else None
    return bool(known and known.sound >= FEWEST_RUNS)


def _blame_caller(step: Step, said: str, error: Finding) -> Iterator[Finding]:
    """A step that rejects its input for good reason is only the messenger."""
    caller = next((maker for maker in makers(step) if not maker.fetches and maker.kind != "decision"), None)
    while caller and caller.kind == "code" and step.fetches and step.input.terms <= caller.input.terms:
        earlier = next(iter(makers(caller)), None)
        if not earlier or earlier.kind != "model":
            break
        caller = earlier
    if not caller or not error.symptom or error.severity == "warning":
        return
    pointers = [(caller.made, step.input.terms), *error.pointers]
    if step.kind == "tool" and _BAD_CALL.search(said):
        message = f"wrote a call that {step.name} rejected"
        yield Finding(
            min(error.score, 0.78), message, pointers, caller, "bad_arguments", weight=error.weight, symptom=True
        )
    elif step.kind == "tool" and _NOT_FOUND.search(said):
        message = f"asked {step.name} for something that it did not have"
        yield Finding(0.25, message, pointers, caller, "bad_arguments", weight=error.weight, symptom=True)
    elif caller.kind == "model" and _UNREADABLE.search(said) and parse_json(caller.made.main.raw) is None:
        message = f"wrote a reply that {step.name} could not read"
        yield Finding(min(error.score, 0.88), message, pointers, caller, "malformed_output", weight=error.weight)
