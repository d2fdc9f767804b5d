"""Whether a step that passes text on, by joining, splitting, formatting or rewording it, passes all of it on."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.checks.retrieval import nearest_search
from detection.findings import Finding, Pointer, quoted
from detection.matching import as_written, derivable, script
from detection.outcomes import gives_nothing
from detection.payload import Payload
from detection.steps import Step
from detection.text import Text, is_number, share
from detection.view import TraceView, makers

MOST_PARTS = 200
ENDING = 24  # How many of the last characters of an output are looked for in its input.
_CLOSING = re.compile(r"(?:</\w+>|\s|…|\.\.\.)+\Z")


@check(
    "lost_content",
    "A step cut text short, dropped a part of it, or replaced a reply with something else.",
    types=("transform", "llm"),
    family="altered_value",
)
def lost_content(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.failed or step.partial or not step.made.pieces or step.made.calls:
        return
    if step.kind == "model":
        found = _reworded_away(step, view) if step is view.answerer else None
    elif nearest_search(step) and not any(maker.kind == "model" and nearest_search(maker) for maker in makers(step)):
        return  # `context_lost` knows which parts of documents matter.
    else:
        found = _cut(step) or _dropped_part(step) or (None if step.type == "prompt" else _against_draft(step, view))
    if found:
        yield found


def _cut(step: Step) -> Finding | None:
    raw = step.made.main.raw
    ending = _CLOSING.sub("", raw[-ENDING * 2 :])[-ENDING:].rpartition("\n")[2].rpartition(">")[2]
    if len(ending) < 3 or not ending[-1].isalnum():
        return None
    for payload in step.given:
        for _, text in payload.pieces[:MOST_PARTS]:
            if (at := text.raw.rfind(ending)) < 0:
                continue
            if f"{ending}\n" in text.raw:
                return None  # It ends where a line of its input does.
            rest = text.raw[at + len(ending) :]
            pointers: list[Pointer] = [(step.made, ending), (payload, ending + rest[:60])]
            # "120" is rightly taken from "120kg", and a query is rightly cut down to stems.
            mid_word = rest[:1].isalnum() and rest[0].isdigit() == ending[-1].isdigit() and ending[-1].isascii()
            if mid_word and f"{ending} " not in text.raw and not any(c.kind == "search" for c in step.consumers):
                return Finding(0.86, "cut its input off in the middle of a word", pointers)
            from_the_start = text.raw[text.raw.find(">") + 1 if text.raw[0] == "<" else 0 :][:12] in raw
            if from_the_start and len(raw) > ENDING and rest[:1] == " " and len(rest.split(None, 3)) > 3:
                return Finding(0.6 if step.type == "parser" else 0.8, "cut its input off in mid-sentence", pointers)
            return None
    return None


def _dropped_part(step: Step) -> Finding | None:
    """A step that joins a list, or splits a text into one, should keep every part."""
    made, given = _listed(step.made), _listed(step.input)
    if len(made) > 1 and len(step.input.passages) > len(made) and not given:
        parts, whole = step.input.main.sentences, step.made.terms
    elif len(given) > 1 and not made:
        parts, whole = given, step.made.terms
    else:
        return None
    parts = [part for part in parts[:MOST_PARTS] if len(part.terms) > 2]
    lost = [part for part in parts if share(part.terms, whole) < 0.5]
    kept = sum(part.terms <= whole for part in parts)
    # One that is given a question as well is there to choose.
    chooses = any(
        len(text.words) > 3 and text not in given
        for _, text in step.input.pieces
        if text is not step.input.main or given
    )
    if not lost or kept <= len(lost) or chooses:
        return None
    return Finding(0.8, f"dropped {quoted(lost[0].raw)}", [(step.input, lost[0].raw), (step.made, None)])


def _listed(payload: Payload) -> list[Text]:
    return [
        text
        for path, text in payload.pieces
        if path and isinstance(path[-1], int) and len(path) < 4 and len(text.words) > 3
    ]


def _against_draft(step: Step, view: TraceView) -> Finding | None:
    writer = next((m for m in makers(step) if m.kind == "model" or (m.kind in ("code", "tool") and not m.label)), None)
    text = step.made.main
    if writer and writer.kind == "tool" and step.input.said.raw[-1:] == "." and not writer.made.main.raw.endswith("."):
        writer = None  # A parent has already put the tool's result into words.
    source = writer.made if writer and writer.made.terms <= step.given_terms else step.input
    draft = source.said
    if draft is text or draft is view.question or not text.raw or not (lost := draft.terms - step.made.terms):
        return None
    if step is not view.answerer:
        if (keys := lost & view.keys) and text.spaced in draft.spaced and not isinstance(step.made.data, dict):
            return Finding(0.48, f"left out {quoted(as_written(keys, draft))}", [(source, keys), (step.made, None)])
        return None
    said = draft.terms - view.question.terms
    values = {value for value in said & (draft.numbers | draft.names) if len(value) > 1}
    if (writer and view.routes(writer)) or (values and values <= step.made.terms):
        return None
    foreign = not text.terms or (share(text.terms, step.given_terms) < 0.5 and script(text) == script(draft))
    if foreign and share(said, step.made.terms) < 0.35 and not (step.label and text.terms and step.type != "guardrail"):
        reworks_data = isinstance(source.data, dict | list) and not source.chat and len(source.fields) > 1
        is_reply = (
            len(draft.terms) > 2 or step.type in ("guardrail", "parser") or bool(writer and nearest_search(writer))
        )
        score = 0.4 if reworks_data or not is_reply or (writer and writer.kind == "tool") else 0.86
        family = "guardrail_block" if step.type == "guardrail" else None
        pointers: list[Pointer] = [(source, lost), (step.made, None)]
        return Finding(score, "replaced the reply that it was given with another", pointers, family=family)
    figures = {value for value in values & draft.numbers if len(value) < 7 and f"[{value}]" not in draft.raw}
    if figures and not step.made.numbers and lost <= draft.numbers and len(text.terms) > 2:
        message = f"kept the words of the reply and lost its figure {quoted(as_written(figures, draft))}"
        return Finding(0.85, message, [(source, figures), (step.made, None)])
    if values and values.isdisjoint(step.made.terms):
        message = f"left {quoted(as_written(values, draft))} out of the answer"
        return Finding(0.55 if values & draft.numbers else 0.4, message, [(source, values), (step.made, None)])
    return None


def _reworded_away(step: Step, view: TraceView) -> Finding | None:
    """A model that polishes or translates one finished draft should keep its figures."""
    writers = [maker for maker in makers(step) if maker.made.size > 3]
    if len(writers) != 1 or writers[0].kind != "model" or writers[0].made.calls or writers[0].made.size > 80:
        return None
    draft, text = writers[0].made.said, step.made.said
    figures = {number for number in draft.numbers - view.subject if len(number) > 1}
    new = text.numbers - step.input.terms
    if len(figures) == len(new) == 1 and figures.isdisjoint(text.terms) and _is_miscopied(min(figures), min(new), step):
        message = f"wrote {quoted(min(new))} where the draft has {quoted(min(figures))}"
        return Finding(0.82, message, [(step.made, new), (step.input, figures)], family="hallucination")
    if not figures or text.numbers - view.subject or share(draft.terms, text.terms) > 0.3 or gives_nothing(text):
        return None
    message = f"left {quoted(as_written(figures, draft))} out of the answer"
    pointers: list[Pointer] = [(step.input, figures), (step.made, None)]
    return Finding(0.8 if draft.raw[-1:] in ".!。" else 0.4, message, pointers, family="reasoning_error", symptom=True)


def _is_miscopied(old: str, new: str, step: Step) -> bool:
    """A translation may round a figure, or give it in another unit or on another clock."""
    if not (is_number(old) and is_number(new)) or derivable(new, step.input.numbers) or len(step.input.numbers) > 2:
        return False
    return abs(float(old) - float(new)) != 12 and ("." in old) == ("." in new)
