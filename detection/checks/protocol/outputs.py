"""Output that is empty, cut off, refused or malformed."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from detection.checks.registry import check
from detection.checks.supported.answers import SAME_PROMPT
from detection.findings import Observation, Pointer, quoted
from detection.grounding.lexicon import FRAMING
from detection.run.envelopes import json_text, parse_json, parse_literal
from detection.run.graph import makers
from detection.run.soft_errors import abstains, declines, gives_nothing, is_at_a_loss, went_wrong
from detection.run.steps import Step
from detection.run.view import TraceView, was_repaired
from detection.text import Text, absent, share
from detection.text.lexicon import listed
from detection.text.passage import relevance
from ingest.record import FINISH_REASON

CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "token_limit")
FILTERED = ("content_filter", "safety", "refusal", "content_filtered")
REASON_KEYS = (FINISH_REASON, "stop_reason", "finishReason", "done_reason")
DANGLING = listed("the a an of and or to with by from is was are were its in for")
ENDS_A_SENTENCE = tuple(".!?。")
SHORTEST_LOOP, FEW_DISTINCT = 30, 0.2  # In words, and the share of its pairs of words that differ.
REACH = 6  # In steps.
COVERED = 0.75  # The share of a question that a passage holds, when it is likely to answer it.
_CALL_AS_TEXT = re.compile(r"<(?:tool_call|function_call|function=)")


def _repeats_itself(text: Text) -> bool:
    """Whether it has few distinct pairs of words. It has no fewer pairs than words, which are quicker to count."""
    words, few = text.words, FEW_DISTINCT * len(text.words)
    return len(words) > SHORTEST_LOOP and len(set(words[1:])) < few and len(set(pairwise(words))) < few


def _was_asked_again(step: Step, view: TraceView) -> bool:
    later = (other for other in view.after(step, 6) if other.kind == step.kind and not other.failed)
    return step is not view.author and any(
        other is step.next_call or share(step.input.terms, other.input.terms) > SAME_PROMPT for other in later
    )


def _reach(step: Step, view: TraceView) -> str:
    """How far a bad output got."""
    if step in (view.author, view.answerer):
        return "in_answer"
    return "asked_again" if _was_asked_again(step, view) else "on_the_way" if step in view.path else "unused"


@check(
    "empty_output",
    "A step was given something and returned nothing.",
    types=("llm", "transform", "chain"),
    family="incomplete_output",
    rules={"in_answer": "error"},
)
def empty_output(step: Step, view: TraceView) -> Iterator[Observation]:
    made = step.made
    if step.failed or step.paused or step.partial or made.calls or (made.recorded and made.is_unknown):
        return
    if step.recalls or step in view.afterwards:
        return  # A session starts with nothing to recall, and many a turn has nothing to note.
    if any(other.paused for other in view.steps[-3:]) or (step.kind == "wrapper" and step is not view.answerer):
        return
    if not made.recorded:
        # Returning None looks like recording nothing. A run whose own answer is blank shows which it was.
        blank = view.last is not None and view.last.output.is_empty and not view.last.failed
        if blank and step.kind == "code" and any(m.kind == "model" and m.made.said.words for m in makers(step)):
            yield Observation("in_answer", "was given a reply and returned nothing", [(step.input, None)])
    elif made.is_empty or (step is view.answerer and not made.main.raw.strip() and not step.label and made.size < 400):
        is_final = step is view.answerer or (step is view.author and not view.answer.words)
        if step.kind == "model" or (step.input.pieces and (is_final or made.data == "")):
            reach = "in_answer" if is_final else "asked_again" if _was_asked_again(step, view) else "on_the_way"
            yield Observation(reach, "returned nothing", [(step.news, None)])


@check(
    "truncated_output",
    "A model stopped before it had finished.",
    types=("llm",),
    family="incomplete_output",
    rules={"in_answer": "error", "on_the_way": "warning", "asked_again": "warning"},
)
def truncated_output(step: Step, view: TraceView) -> Iterator[Observation]:
    raw = step.made.main.raw
    ending: list[Pointer] = [(step.made, raw[-80:].rpartition("\n")[2].strip() or None)]
    if finish_reason(step) in CUT_OFF and not view.routes(step):  # A classifier is often allowed only a token or two.
        reach = _reach(step, view)
        is_whole = reach == "in_answer" and raw.rstrip().endswith(ENDS_A_SENTENCE)
        yield Observation("on_the_way" if is_whole else reach, "was cut off at its token limit", ending)
    elif raw.count(" ") > 1 and raw.rpartition(" ")[2] in DANGLING and not step.paused:
        yield Observation("mid_sentence", "stopped in mid-sentence", ending)


def finish_reason(step: Step) -> str:
    stack: list[tuple[Any, int]] = [(step.output.value, 4), (step.attributes, 0)]
    while stack:
        item, depth = stack.pop()
        if isinstance(item, dict):
            if found := next((item[key] for key in REASON_KEYS if item.get(key)), None):
                return str(found[0] if isinstance(found, list) else found).lower()
            stack += [(inner, depth - 1) for inner in item.values() if depth]
        elif isinstance(item, list) and item and depth:
            stack.append((item[0], depth - 1))
    return ""


@check(
    "refusal",
    "A model refused, or said that it could not answer.",
    types=("llm",),
    family="refusal",
    rules={"filtered": "error"},
    proofs=("despite_sources",),
)
def refusal(step: Step, view: TraceView) -> Iterator[Observation]:
    if step.acts or (step.next_call and step is not view.author) or view.routes(step):
        return
    text = step.made.said
    said = declines(text) or abstains(text)
    pointers: list[Pointer] = [(step.made, said)]
    if finish_reason(step) in FILTERED and step is view.author:
        yield Observation("filtered", "was stopped by its provider's filter", pointers)
    elif said and not any(went_wrong(source) for source in step.sources):
        found = [source for source in view.fetchers if source.index < step.index and source in view.path]
        found = [source for source in found if source.documents or not _has_no_answer(source.made.main)]
        passages = [
            passage for source in found[-4:] for passage in [d.text for d in source.documents] or [source.made.text]
        ]
        fit = relevance(view.subject, passages) if step.context and len(view.subject) > 1 else []
        best = passages[fit.index(max(fit))] if max(fit, default=0) >= COVERED else None
        is_told = any(is_at_a_loss(other) and other.component != step.component for other in view.before(step, REACH))
        is_told = is_told or (best is not None and bool(absent(view.subject & text.terms - FRAMING, best.terms)))
        if best and not is_told and step.context and not step.context.lacks(best.terms & view.subject):
            message = f"said {quoted(said)}, though it was given a passage on just what was asked"
            yield Observation("despite_sources", message, [*pointers, (step.input, best.terms & view.subject)])
        else:
            yield Observation("declined" if declines(text) else "abstained", f"said {quoted(said)}", pointers)


def _has_no_answer(text: Text) -> bool:
    return gives_nothing(text) or (text.negations > 0 and len(text.sentences) == 1 and not text.values)


@check(
    "malformed_output",
    "A model wrote broken JSON, wrote a tool call as text, or went round in circles.",
    types=("llm",),
    family="malformed_output",
    rules={"circles": "error"},
    proofs=("broken_json",),
)
def malformed_output(step: Step, view: TraceView) -> Iterator[Observation]:
    text = step.made.main
    shown: list[Pointer] = [(step.made, None)]
    written = json_text(text.raw)
    if written and parse_json(written) is None and parse_literal(written) is None and "\n{" not in written:
        is_read = any(consumer.kind == "code" and not consumer.failed for consumer in step.consumers)
        is_read = is_read or was_repaired(step)
        feature = "asked_again" if _was_asked_again(step, view) else "repaired" if is_read else "broken_json"
        yield Observation(feature, "wrote JSON that is not valid", shown)
    elif not step.acts and (found := _CALL_AS_TEXT.search(text.raw)):
        yield Observation("call_as_text", "wrote a tool call as text, so no tool ran", [(step.made, found[0])])
    elif _repeats_itself(text):
        yield Observation("circles" if step is view.author else "repetitive", "repeated itself over and over", shown)
