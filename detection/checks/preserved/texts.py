"""Whether code that passes text on, by parsing, joining or formatting it, passes it on whole and unchanged."""

import re
from collections import defaultdict
from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.grounding.contradictions import are_comparable
from detection.run.envelopes import printed
from detection.run.graph import makers
from detection.run.payload import Payload
from detection.run.steps import Step
from detection.run.view import TraceView, lookups_of
from detection.text import Text, share
from detection.text.figures import MISSING, Figures
from detection.text.sentences import without_trailer
from detection.text.values import Value
from ingest.content.shapes import leaves

MOST_PARTS, MOST_NAMES, MOST_WORDS = 200, 8, 3000
REACH = 4  # In steps.
ENDING = 24  # How many of the last characters of an output are looked for in its input.
MOSTLY = 0.7
TRUTHS = {"true": "true", "yes": "true", "false": "false", "no": "false"}
_FENCED = re.compile(r"```\w*\n(.+?)```", re.S)
_LITERAL = re.compile(r"(?<== )'[\w -]+'|(?<==)'[\w -]+'")
_NEGATIVE = re.compile(r"(?:^|[\s:=(\[,*]|[\s:=\[,][\"'])[-−][$€£]?(\d[\d.,]*\d|\d)")
_OWED = re.compile(r"\([$€£]?\d|\b(?:minus|negative|refund|below|debit|overdr|owe|down|less|discount)", re.I)
_OPEN_DECIMAL, _DECIMALS = re.compile(r"\d\.\Z"), re.compile(r"\d\.\d\d+\Z")  # To drop decimals is to round.
_NAME = re.compile(r"[A-Z]\w*(?: [A-Z]\w*){0,2}")
_CLOSING = re.compile(r"(?:</\w+>|\s|…|\.\.\.)+\Z")


def _source_of(step: Step) -> Payload:
    """What it worked on: a graph's node is handed the whole state, of which that is the latest part."""
    maker = next((maker for maker in makers(step) if not maker.label or maker.kind == "model"), None)
    return maker.made if maker and maker.made.pieces and maker.made.terms <= step.given_terms else step.input


def _gone(text: Text, kept: Figures) -> list[Value]:
    """The mark of a citation is no value."""
    return [v for v in text.values[:MOST_PARTS] if kept.stated(v) is MISSING and f"[{v.written}]" not in text.raw]


def _is_checkable(step: Step) -> bool:
    if step.failed or step.partial or step.made.calls or not step.made.pieces or step.made.is_unknown:
        return False
    return step.made.size < MOST_WORDS and not any(payload.is_unknown for payload in step.given)


@check(
    "altered_value",
    "A parser or other code changed a number, a date, a name or a negation.",
    types=("transform", "reranker"),
    family="altered_value",
    rules={"negation": "warning"},
    proofs=("changed", "negation", "field"),
    excusable=True,
)
def altered_value(step: Step, view: TraceView) -> Iterator[Observation]:
    if not _is_checkable(step) or step.label:
        return
    source, made = _source_of(step), step.made
    before, after = source.said, made.said
    is_copy = (
        len(before.terms) > 2
        and min(share(before.terms, after.terms), share(after.terms, before.terms)) >= MOSTLY - 0.2
    )
    if (new := made.numbers - step.given_terms) or any(value.kind == "date" for value in made.text.values[:MOST_PARTS]):
        given, kept = Figures(payload.text for payload in step.given), Figures([made.text])
        gone = _gone(source.text, kept)
        values = [
            value for value in made.text.values if value.kind == "date" or not new.isdisjoint(Text(value.written).terms)
        ][:MOST_PARTS]
        for value, support in given.account_for(values).items():
            if (
                support.how == "stated"
                or value.is_citation
                or (value.key and {"score", "rank", "index"} & {*value.key})
            ):
                continue
            old = next((o for o in gone if are_comparable(value, o) or (o.kind == value.kind and len(gone) == 1)), None)
            pointers: list[Pointer] = [(made, value.written), (source, old.written if old else None)]
            if (
                old
                and (support is MISSING or (is_copy and value.key[-1:] == old.key[-1:]))
                and (is_copy or step.type == "parser" or (value.key and value.key == old.key) or value.kind == "date")
            ):
                yield Observation("changed", f"changed {quoted(old.phrase)} to {quoted(value.phrase)}", pointers)
            elif old and support is MISSING:
                yield Observation(
                    "replaced", f"wrote {quoted(value.phrase)}, and was given {quoted(old.phrase)}", pointers
                )
            elif support is MISSING and not value.is_count and not _is_of_the_day(value, step):
                yield Observation("added", f"wrote {quoted(value.phrase)}, which it was not given", pointers)
    yield from _of_fields(source, made)
    if flipped := _flipped(source.text, made.text):
        yield Observation("sign", f"changed the sign of {quoted(flipped)}", [(made, flipped), (source, flipped)])
    # A null is printed as None, which is no negation.
    is_same = before.terms == after.terms and not made.documents and all(leaf is not None for _, leaf in source.fields)
    if is_same and len(before.terms) > 1 and before.negations != after.negations:
        yield Observation("negation", "added or dropped a negation", [(made, None), (source, None)])
    elif cut := _cut_name(source.text, made):
        yield Observation("cut_name", f"cut the name {quoted(cut)} short", [(made, None), (source, cut)])
    elif is_copy and (lost := before.names - after.terms) and (added := after.names - step.given_terms):
        message = f"changed {quoted(before.as_written(lost))} to {quoted(after.as_written(added))}"
        yield Observation("name", message, [(made, added), (source, lost)])


def _is_of_the_day(value: Value, step: Step) -> bool:
    """Code knows what day it is."""
    started = step.span.start_time
    return started is not None and (started.date() in value.days or value.written == str(started.year))


def _of_fields(source: Payload, made: Payload) -> Iterator[Observation]:
    """A field that goes on with the value of another field, or with the opposite truth."""
    before, after = ({key: own[0] for key, own in _by_field(each).items() if len(own) == 1} for each in (source, made))
    for key in sorted(before.keys() & after.keys()):
        old, new = before[key], after[key]
        if old == new:
            continue
        if {old, new} == {"true", "false"} or any(before[other] == new and after.get(other) == old for other in before):
            message = f"passed {key} on as {quoted(new)}, and was given {quoted(old)}"
            yield Observation("field", message, [(made, None), (source, None)])


def _by_field(payload: Payload) -> dict[str, list[str]]:
    found = defaultdict(list)
    for value in payload.text.values[:MOST_PARTS]:
        if value.key and value.kind == "number":
            found["_".join(value.key)].append(f"{value.amount:.12g}")
    for key, leaf in payload.fields[:MOST_PARTS]:
        if isinstance(leaf, bool | str) and (truth := TRUTHS.get(str(leaf)[:6].lower())):
            found[key].append(truth)
    return found


def _flipped(source: Text, made: Text) -> str | None:
    """A number that has a minus on one side only. Accounts write one as brackets or in words."""
    if not (source.numbers and made.numbers):
        return None
    before, after = (
        {each.replace(",", "") for each in _NEGATIVE.findall(text.raw[:MOST_WORDS])} for text in (source, made)
    )
    if before == after or _OWED.search(source.raw + made.raw):
        return None
    given, kept = ({value.written.replace(",", "") for value in text.values[:MOST_PARTS]} for text in (source, made))
    return min(given & kept & (before ^ after), default=None)


def _cut_name(source: Text, made: Payload) -> str | None:
    """A name of which only the start was kept, where that start stands nowhere by itself."""
    kept = [text.raw for _, text in made.pieces[:MOST_NAMES] if _NAME.fullmatch(text.raw)]
    for start in kept:
        rests = re.findall(rf"\b{re.escape(start)}((?: [A-Z]|['’-])\w+|\w+)?", source.raw)
        if rests and all(rests) and not any(rests[0].strip() in other for other in kept):
            return f"{start}{rests[0]}"
    return None


@check(
    "lost_content",
    "Code cut text short, dropped a part of it, or replaced a reply with something else.",
    types=("transform",),
    family="altered_value",
    proofs=("cut", "program", "order", "replaced", "figure"),
    excusable=True,
)
def lost_content(step: Step, view: TraceView) -> Iterator[Observation]:
    if not _is_checkable(step) or view.routes(step):
        return
    source = _source_of(step)
    is_written = any(maker.made is source and maker.kind == "model" for maker in makers(step))
    if source.documents and step is not view.answerer and not is_written:
        return  # `context_lost` knows which parts of documents matter.
    if source.main is view.question and step.texts[without_trailer(view.question.raw)].terms <= step.made.terms:
        return
    found = _emptied(step, source) or _cut(step, source) or _dropped_part(step, source)
    if found := found or _against_draft(step, source, view):
        yield found


def _emptied(step: Step, source: Payload) -> Observation | None:
    """A field that came filled in goes on empty."""
    before, after = source.data, step.made.data
    if not (isinstance(before, dict) and isinstance(after, dict)) or len(after) > MOST_NAMES * 2:
        return None
    lost = (key for key, value in after.items() if value in (None, "", [], {}) and before.get(key))
    if (key := next(lost, None)) and (written := step.texts[printed(before[key])]).terms - step.made.terms:
        message = f"left {key} empty, and was given {quoted(written.raw)} for it"
        return Observation("field", message, [(source, written.terms), (step.made, None)])
    return None


def _cut(step: Step, source: Payload) -> Observation | None:
    raw = step.made.main.raw
    ending = _CLOSING.sub("", raw[-ENDING * 2 :])[-ENDING:].rpartition("\n")[2].rpartition(">")[2]
    if len(ending) < 3 or not (ending[-1].isalnum() or _OPEN_DECIMAL.search(ending)) or _DECIMALS.search(ending):
        return None
    text = next((text for _, text in source.pieces[:MOST_PARTS] if ending in text.raw), None)
    if not text or not (rest := text.raw[text.raw.rfind(ending) + len(ending) :]).partition("```")[0].strip(
        "`\"'}] \n.;"
    ):
        return None
    pointers: list[Pointer] = [(step.made, ending), (source, ending + rest[:60])]
    message = f"cut its input off after {quoted(ending)}"
    # "120" is rightly taken from "120kg", and a query is rightly cut down to stems.
    is_number = ending[-1].isdigit() or ending[-1] == "."
    mid_word = rest[0].isalnum() and rest[0].isdigit() == is_number and ending[-1].isascii()
    if mid_word and f"{ending} " not in text.raw and not any(c.kind == "search" for c in step.consumers):
        return Observation("cut", message, pointers)
    from_the_start = any(word in step.made.terms for word in Text(text.raw[:ENDING]).terms)
    is_extracted = len(step.made.fields) > 1 and not source.fields
    if from_the_start and not is_extracted and len(step.made.main.words) > 2 and len(rest.split(None, 3)) > 1:
        if any(lookup.runs_a_program for lookup in lookups_of(step)):
            return Observation("program", message, pointers)
        return Observation("cut" if rest[0] == " " and step is step.view.answerer else "shortened", message, pointers)
    return None


def _dropped_part(step: Step, source: Payload) -> Observation | None:
    """A step that joins a list, or splits a text into one, should keep every part."""
    parts = [part for part in source.passages[:MOST_PARTS] if len(part.terms) > 1]
    if any(later.fetches for later in step.view.after(step, REACH)) and (found := _dropped_order(step, source)):
        return found
    if _FENCED.search(source.main.raw) and "```" not in step.made.main.raw:
        return None  # It took the code out of the prose.
    kept = [other.made.terms for other in step.view.runs.get((step.component, step.job), [step])[:MOST_NAMES]]
    lost = [part for part in parts if all(share(part.terms, terms) < MOSTLY for terms in (step.made.terms, *kept))]
    if not lost or len(parts) - len(lost) < max(len(lost), 1):
        return None
    return Observation(
        "item" if isinstance(source.data, dict | list) and len(parts) > 2 else "part",
        f"dropped {quoted(lost[0].raw)}",
        [(source, lost[0].raw), (step.made, None)],
    )


def _dropped_order(step: Step, source: Payload) -> Observation | None:
    """Code that takes a plan or a query out of a model's reply should take all of it, and as it is written."""
    fenced = _FENCED.search(source.main.raw)
    written = step.texts[fenced[1]] if fenced else source.text if isinstance(source.data, dict | list) else None
    is_list = isinstance(step.made.data, list) or any(lookup.runs_a_program for lookup in lookups_of(step))
    if not written or not is_list or not any(maker.kind == "model" for maker in makers(step)):
        return None
    keys = {key for path, _ in leaves(source.data) for key in path if isinstance(key, str)}
    lost = written.terms - step.made.text.terms - step.texts[" ".join(sorted(keys))].terms
    pointers: list[Pointer] = [(source, lost or None), (step.made, None)]
    if lost and step.made.terms <= written.terms:
        return Observation("order", f"dropped {quoted(written.as_written(lost))} from what the model wrote", pointers)
    if changed := next((each for each in _LITERAL.findall(written.raw) if each not in step.made.main.raw), None):
        return Observation("order", f"changed {quoted(changed)} in what the model wrote", pointers)
    return None


def _against_draft(step: Step, source: Payload, view: TraceView) -> Observation | None:
    draft, text = source.said, step.made.said
    said = draft.terms - view.question.terms
    if step is not view.answerer or draft is view.question or not (lost := said - step.made.terms):
        return None
    pointers: list[Pointer] = [(source, lost), (step.made, None)]
    is_text = not isinstance(source.data, dict | list) or [leaf for _, leaf in source.fields] == [draft.raw]
    is_reply = is_text and not any(map(view.routes, makers(step)))
    if is_reply and share(said, step.made.terms) < 1 - MOSTLY and share(text.terms, step.given_terms) < MOSTLY:
        if draft.numbers and draft.numbers <= step.made.terms:
            return None  # It was put into another language.
        message = f"replaced the reply {quoted(draft.raw)} with {quoted(text.raw)}"
        return Observation(
            "replaced" if len(said) > 2 else "short_replaced",
            message,
            pointers,
            family="guardrail_block" if step.type == "guardrail" else None,
        )
    gone = [value for value in _gone(draft, Figures([step.made.text])) if not value.is_count]
    if gone and is_reply:
        feature = "figure" if share(said - draft.numbers, step.made.terms) > MOSTLY else "value"
        return Observation(
            feature, f"left {quoted(gone[0].phrase)} out of the answer", [(source, gone[0].written), (step.made, None)]
        )
    if is_reply and (names := lost & draft.names):
        return Observation("name", f"left {quoted(draft.as_written(names))} out of the answer", pointers)
    return None
