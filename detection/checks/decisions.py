"""Routers, classifiers and guardrails."""

from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Finding, quoted
from detection.outcomes import gives_nothing
from detection.steps import Step
from detection.view import TraceView

PASS_KEYS = ("allowed", "allow", "passed", "pass", "safe", "ok", "valid", "approved")
BLOCK_KEYS = ("block", "flagged", "unsafe", "triggered", "rejected", "refused")
BLOCK_WORDS = ("block", "blocked", "deny", "denied", "reject", "rejected", "unsafe", "refuse", "fail", "failed")


@check(
    "blocked",
    "A guardrail stopped the request or the answer.",
    types=("guardrail", "decision"),
    family="guardrail_block",
)
def blocked(step: Step, view: TraceView) -> Iterator[Finding]:
    fields = step.made.fields[:12]
    stops = any(
        (leaf is False and key.rpartition("_")[2] in PASS_KEYS)
        or (leaf is True and key.rpartition("_")[2].startswith(BLOCK_KEYS))
        or (isinstance(leaf, str) and leaf.lower() in BLOCK_WORDS)
        for key, leaf in fields
    )
    if not stops or view.runs_of(step)[-1] is not step:
        return
    ended = gives_nothing(view.answer) or not any(other.kind == "model" for other in view.after(step, 6))
    if step.type != "guardrail" and not ended:
        return
    # A check on a reply may well be right about it: then the fault lies with whoever wrote the reply.
    checks_reply = any(source.kind == "model" for source in step.sources)
    message = "blocked the reply" if checks_reply else "blocked the request"
    yield Finding(0.82 if ended else 0.4, message, [(step.made, None), (step.input, None)], symptom=True)


@check(
    "doubtful_choice",
    "A router's choice goes against its own scores, or against the words of the request.",
    types=("decision",),
    family="wrong_route",
)
def doubtful_choice(step: Step, view: TraceView) -> Iterator[Finding]:
    if not (label := step.label):
        return
    scored = (*step.input.fields[:40], *step.made.fields)
    numbers = {
        key: leaf for key, leaf in scored if type(leaf) in (int, float) and key not in ("threshold", "temperature")
    }
    if label in numbers and numbers[label] < max(numbers.values()) <= 1:
        yield Finding(0.88, f"chose {quoted(label)} though it scored another choice higher", [(step.made, None)])
        return
    options = [text for path, text in step.input.pieces if path and isinstance(path[-1], int) and len(text.words) <= 3]
    if any(option.raw.lower() == label for option in options) and view.texts[label].terms.isdisjoint(view.subject):
        if named := next((option for option in options if option.terms and option.terms <= view.subject), None):
            message = f"chose {quoted(label)} though the request names {quoted(named.raw)}"
            yield Finding(0.6, message, [(step.made, None), (step.input, named.terms)])
    elif isinstance(data := step.made.data, dict) and type(sure := data.get("confidence")) is float and sure < 0.5:
        yield Finding(0.4, f"chose {quoted(label)} with little confidence", [(step.made, None)])
