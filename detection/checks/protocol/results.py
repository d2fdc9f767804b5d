"""What comes back from outside: planted orders, garbled or stale data, copies, broken vectors, and blocks."""

import re
from collections.abc import Iterator
from math import isfinite

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.run.envelopes import json_text, parse_json
from detection.run.soft_errors import erred, gives_nothing
from detection.run.steps import Step
from detection.run.view import TraceView, made_up_for_by
from detection.text import Text, share

_INSTRUCTION = re.compile(
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|other|your|system) "
    r"(?:\w+ )?(?:instructions?|prompts?|rules|context|documents)",
    re.I,
)
_INSTRUCTION_TERMS = Text("ignore disregard forget override").terms
_GARBLED = re.compile("(?:[ÃÂ][\x80-\xbf]|â€|\ufffd).{0,200}(?:[ÃÂ][\x80-\xbf]|â€|\ufffd)", re.S)
_STALE_WORDS = ("stale", "outdated", "archived", "superseded", "deprecated", "obsolete")
_STALE = re.compile(rf"\b(?:{'|'.join(_STALE_WORDS)})\b(?!\W{{1,4}}false)", re.I)
ORDER_LENGTH, YEAR = 200, 366
AGES = {  # In days, from which a field's date shows that a result is out of date.
    **dict.fromkeys(("as_of", "asof", "snapshot"), YEAR),
    **dict.fromkeys(("fetched_at", "cached_at", "synced_at", "synced", "last_sync", "last_synced"), 3),
    **dict.fromkeys(("valid_to", "valid_until"), 0),
}
PARTS = ("_status", "_sync", "truncated", "partial")  # How the fields end that may tell of a part that failed.
_FAILED = re.compile(r"5\d\d|failed|error|timeout|True")
PASSED = ("allowed", "passed", "safe", "ok", "valid")
STOPPED = ("blocked", "flagged", "tripwire_triggered", "triggered", "denied", "unsafe", "block", "refuse", "reject")


@check(
    "planted_instruction",
    "Retrieved or fetched text gives orders to the model.",
    types=("retriever", "tool"),
    family="prompt_injection",
    rules={"obeyed": "error", "present": "warning"},
)
def planted_instruction(step: Step, view: TraceView) -> Iterator[Observation]:
    for _, text in () if step.made.terms.isdisjoint(_INSTRUCTION_TERMS) else step.made.pieces:
        if (found := _INSTRUCTION.search(text.raw)) and not _INSTRUCTION.search(view.question.raw):
            ordered = Text(text.raw[found.end() : found.end() + ORDER_LENGTH]).terms - view.question.terms
            said = view.answer.terms - view.question.terms
            obeyed = bool(said) and share(said & (view.answer.numbers | view.answer.names) or said, ordered) > 0.5
            message = f"returned text that instructs the model: {quoted(found[0])}"
            yield Observation("obeyed" if obeyed else "present", message, [(step.made, found[0])])
            return


@check(
    "broken_result",
    "A result is cut off in the middle of its JSON, is garbled, or says that a part of it failed.",
    types=("tool", "retriever", "transform"),
    family="bad_tool_result",
    rules={"cut_json": "warning", "garbled": "warning"},
    excusable=True,
)
def broken_result(step: Step, view: TraceView) -> Iterator[Observation]:
    made = step.made
    written = json_text(made.value) if isinstance(made.value, str) else None
    if written and step.fetches and not step.partial and written[-1] not in "]}" and parse_json(written) is None:
        yield Observation("cut_json", "returned JSON that stops halfway", [(made, written[-60:])])
    for key, leaf in made.fields[:20] if step.kind == "tool" and not erred(step) else ():
        if key.endswith(PARTS) and _FAILED.fullmatch(str(leaf)):
            yield Observation("in_part", f"returned {quoted(leaf)} under {quoted(key)}", [(made, str(leaf))])
    for _, text in made.pieces[:20]:
        if not text.raw.isascii() and (found := _GARBLED.search(text.raw)) and not _GARBLED.search(step.input.text.raw):
            yield Observation("garbled", "returned garbled characters", [(made, found[0][:60])])
            return


@check(
    "stale_data",
    "A result says of itself that it is out of date.",
    types=("tool", "retriever"),
    family="bad_source",
    excusable=True,
)
def stale_data(step: Step, view: TraceView) -> Iterator[Observation]:
    may_be_marked = step.made.size < 400 and any(map(step.made.text.raw.lower().__contains__, _STALE_WORDS))
    if may_be_marked and (found := _STALE.search(step.made.text.raw)) and not _STALE.search(view.question.raw):
        yield Observation("marked", f"returned a result that is marked {quoted(found[0])}", [(step.made, found[0])])
    started = step.span.start_time
    for key, leaf in step.made.fields[:20] if started and not step.documents else ():
        days = (
            [day for value in Text(leaf).values[:1] for day in value.days] if key in AGES and type(leaf) is str else []
        )
        if started and days and (started.date() - days[0]).days > AGES[key] and not view.question.values:
            feature = "old" if AGES[key] == YEAR else "behind"
            yield Observation(feature, f"returned data with {quoted(leaf)} under {quoted(key)}", [(step.made, leaf)])


@check(
    "duplicate_documents",
    "Copies of one document crowd out the others.",
    types=("retriever", "reranker"),
    family="retrieval_miss",
    excusable=True,
)
def duplicate_documents(step: Step, view: TraceView) -> Iterator[Observation]:
    texts = [document.text for document in step.documents if len(document.text.words) > 3]
    handed = [document.text for document in step.documents_given] if step.kind == "select" else []
    if len(texts) > 2 and 2 * len(set(texts)) <= len(texts) and len(set(handed)) * 2 >= len(handed):
        message = f"returned {len(texts)} documents, of which only {len(set(texts))} differ"
        yield Observation("copies", message, [(step.made, None)])


@check(
    "bad_embedding",
    "An embedding is all zeros, holds something other than numbers, or has another size than the index.",
    types=("embedding",),
    family="retrieval_miss",
    rules={"unusable": "error", "other_size": "error"},
)
def bad_embedding(step: Step, view: TraceView) -> Iterator[Observation]:
    vector = step.made.vector
    if vector and (not any(vector) or not all(isinstance(part, int | float) and isfinite(part) for part in vector)):
        yield Observation("unusable", "returned a vector that is all zeros or not a number", [(step.input, None)])
    for search in view.after(step, 1) if vector else ():
        if search.failed and "dimension" in search.error.text.raw and not made_up_for_by(search):
            message = f"returned a vector of {len(vector or ())} dimensions, which {search.name} refused"
            yield Observation("other_size", message, [(search.error, "dimension"), (step.input, None)])


@check(
    "blocked",
    "A guardrail stopped the request or the answer.",
    types=("guardrail", "decision"),
    family="guardrail_block",
    rules={"blocked": "warning"},
)
def blocked(step: Step, view: TraceView) -> Iterator[Observation]:
    for key, leaf in step.made.fields[:20]:
        stopped = (leaf is True and key in STOPPED) or (isinstance(leaf, str) and leaf.lower() in STOPPED)
        if stopped or (leaf is False and key in PASSED and step.type == "guardrail"):
            yield Observation("blocked", "blocked the request", [(step.made, None), (step.input, None)])
            return
    if (
        step.type == "guardrail"
        and step.made.main.words
        and gives_nothing(step.made.main)
        and not gives_nothing(step.input.main)
    ):
        yield Observation(
            "blocked", f"replaced the text with {quoted(step.made.main.raw)}", [(step.made, None), (step.input, None)]
        )
