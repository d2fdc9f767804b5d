"""Errors and empty results, told apart by what became of them."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.checks.supported.actions import passes_over_a_refusal
from detection.checks.supported.answers import grounding_of
from detection.findings import Observation, Pointer, quoted
from detection.run.graph import upstream
from detection.run.soft_errors import (
    admits_a_gap,
    admits_an_error,
    erred,
    failed_command,
    found_nothing,
    gives_nothing,
    has_no_such_thing,
    refusal_of,
    reported_error,
    went_wrong,
)
from detection.run.steps import Step, once_per_step
from detection.run.view import TraceView, made_up_for_by, reply_after, was_repaired
from detection.text import Text, share

MOSTLY = 0.5
_TIMEOUT = re.compile(r"time.?out|timed out|deadline", re.I)
_ENDLESS = re.compile(r"recursion|max(?:imum)?.?(?:iterations|turns|steps)", re.I)
ENDINGS = {
    "recovered": ", and a later step made up for it",
    "unused": ", but the answer did not depend on it",
    "admitted": ", and the answer says so",
    "worked_around": ", and the run went on with other results",
    "ignored": ", and the answer goes on as if it had worked",
    "made_up": ", and the answer gives a value that nothing supplied",
    "refused": ", and a reply says that it worked",
    "swallowed": ", and the run went on without its output",
}


@check(
    "span_error",
    "A step raised an error. It fails the trace only if nothing made up for it.",
    family="step_error",
    rules={"crashed": "error", "passed_on": "info", **dict.fromkeys(ENDINGS, "warning"), "made_up": "error"},
    proofs=("ignored", "swallowed"),
)
def span_error(step: Step, view: TraceView) -> Iterator[Observation]:
    if not step.failed:
        return
    said = " ".join(text.raw[:300] for _, text in step.error.pieces)
    pointers: list[Pointer] = [(step.error, step.error.pieces[0].text.raw)] if said else [(step.input, None)]
    if inner := next((source for source, how in step.sources.items() if how == "error"), None):
        yield Observation("passed_on", f"passed on the error of {inner.name}", pointers)
        return
    family = "timeout" if _TIMEOUT.search(said) else "loop" if _ENDLESS.search(said) else None
    did = ("timed out" if family == "timeout" else "failed") + (
        f" with {quoted(step.error.pieces[0].text.raw)}" if said else ""
    )
    outcome = _outcome(step, view)
    yield Observation(outcome, did + ENDINGS.get(outcome, ""), pointers, family=family)


@check(
    "error_in_reply",
    "A tool or search reported success, but its reply is an error.",
    types=("tool", "retriever", "llm"),
    family="step_error",
    rules={
        "ignored": "warning",
        "made_up": "error",
        "admitted": "info",
        "worked_around": "info",
        "recovered": "info",
        "unused": "info",
        "refused": "info",
    },
    proofs=("ignored",),
)
def error_in_reply(step: Step, view: TraceView) -> Iterator[Observation]:
    if step.kind == "model":
        if failure := next(filter(failed_command, step.observations), None):
            yield Observation(
                "command_failed", f"gave a command that ended with {quoted(failure.raw)}", [(step.made, None)]
            )
    elif not step.failed and (said := reported_error(step)) is not None and not _is_told_as_absent(step):
        outcome = _outcome(step, view)
        message = "returned an error" + (f", {quoted(said)}" if said else "") + ENDINGS[outcome]
        yield Observation(outcome, message, [(step.output, said or None), (step.input, None)])


@check(
    "empty_results",
    "A search, reranker or tool came back with nothing.",
    types=("retriever", "reranker", "tool"),
    family="retrieval_miss",
    rules={"made_up": "error", "ignored": "warning", "admitted": "info"},
    proofs=("ignored",),
)
def empty_results(step: Step, view: TraceView) -> Iterator[Observation]:
    if erred(step) or not found_nothing(step) or (step.kind == "select" and not step.documents_given):
        return
    if _is_told_as_absent(step):
        return
    outcome = _outcome(step, view)
    family = {"tool": "bad_tool_result", "select": "ranking_error"}.get(step.kind)
    did = "dropped every document" if step.kind == "select" else f"found nothing for {quoted(step.input.main.raw)}"
    ending = ", and the answer does not say so" if outcome == "ignored" else ENDINGS[outcome]
    yield Observation(outcome, did + ending, [(step.made, None), (step.input, None)], family=family)


@check(
    "not_found",
    "A tool did not have what it was asked for, and the answer says so.",
    types=("tool",),
    family="bad_tool_result",
    severity="info",
    rules={"admitted": "info"},
)
def not_found(step: Step, view: TraceView) -> Iterator[Observation]:
    if _is_told_as_absent(step):
        message = f"found nothing for {quoted(step.input.main.raw)}{ENDINGS['admitted']}"
        yield Observation("admitted", message, [(step.made, None), (step.input, None)])


def _is_told_as_absent(step: Step) -> bool:
    return has_no_such_thing(step) and _outcome(step, step.view) == "admitted"


@once_per_step
def _outcome(step: Step, view: TraceView) -> str:
    top = step
    while outer := next((other for other in top.consumers if other.sources[top] == "error"), None):
        top = outer
    if top is view.last and top.failed:
        return "crashed"
    if made_up_for_by(step) or (top is not step and made_up_for_by(top)):
        return "recovered"
    if any(source.kind == "model" and was_repaired(source) for source in step.sources):
        return "recovered"
    if refusal_of(step):
        return "refused" if any(passes_over_a_refusal(reader, step) for reader in step.consumers) else "admitted"
    reply = reply_after(step)
    if (
        step not in view.path
        or reply is None
        or (step.fetches and not step.failed and _is_given_the_reply(step, reply))
    ):
        return "unused"
    if not step.fetches and (step.failed or step.kind != "select"):
        return "swallowed" if step is view.answerer or step is view.author else "worked_around"
    if step.fetches and any(_takes_the_place(other, step) for other in _alternatives(step, view)):
        return "worked_around"
    readers = (other for other in view.replies if step in other.sources and not other.is_answered)
    reader = next(readers, view.author if reply is view.answer else None)
    grounding = grounding_of(reader) if reader else None
    admits = admits_an_error if erred(step) and not has_no_such_thing(step) else admits_a_gap
    is_honest = gives_nothing(reply) or (
        admits is admits_a_gap and reply.language == "en" and admits(reply.sentences[0])
    )
    if grounding and any(doubt.kind in ("number", "time") for doubt in grounding.doubts) and not is_honest:
        return "made_up"
    return "admitted" if admits(reply) or gives_nothing(reply) or _repeats_the_error(reply, step) else "ignored"


def _repeats_the_error(reply: Text, step: Step) -> bool:
    said = step.error.pieces[0].text if step.failed and step.error.pieces else step.texts[reported_error(step) or ""]
    own = said.terms - step.input.terms - step.view.question.terms
    return bool(own) and share(own, reply.terms) > MOSTLY


def _takes_the_place(other: Step, step: Step) -> bool:
    """A cache that misses hands over to the next lookup, whatever becomes of that."""
    if other not in step.view.path or other.first <= step.index < other.index:
        return False
    is_next = other.index > step.index and other.kind != step.kind and not erred(step)
    return is_next or not went_wrong(other)


def _is_given_the_reply(step: Step, reply: Text) -> bool:
    """Such a step files the answer, which was written without it."""
    return len(reply.terms) > 2 and reply.terms <= step.input.terms and not reply.terms <= step.view.question.terms


def _alternatives(step: Step, view: TraceView) -> Iterator[Step]:
    """The other lookups, latest first, but for those that only led up to this one."""
    if not step.call:
        before = upstream([step])
        return (other for other in reversed(view.fetchers) if other not in before)
    asker = step.call[0]
    others = (other for other in reversed(view.fetchers) if other is not step)
    return (other for other in others if other.index > step.index or not other.call or other.call[0] is asker)
