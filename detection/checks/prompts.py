"""Whether the documents, the tool results and the question reach the model whole."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.checks.retrieval import query_of
from detection.findings import Finding, quoted
from detection.matching import matches, script
from detection.outcomes import went_wrong
from detection.payload import Payload
from detection.steps import Step
from detection.text import Text, share
from detection.view import TraceView, makers

REACH = 12  # How many later steps are searched for the model that reads a result.
MOST_SENTENCES = 200
LONGEST_QUERY = 40  # In words.
ALL_LOST = "left out the documents that were found"
_PLACEHOLDER = re.compile(r"\$?\{\{? ?([A-Za-z_][\w.]{1,40}) ?\}\}?|%\(([A-Za-z_]\w*)\)s")
_REFERENCE = re.compile(r"(?<!\w)#E?\d\b|\{\w{1,20}\}|[\[<](?i:answer|result|step)[ _]?\d?[\]>]")
_MATERIAL = re.compile(r"context|doc|passage|source|note|question|query|input|history|text|content|result|data")
_NOTHING = re.compile(r"\[object Object\]|<[\w.]+ object (?:\w+ )?at 0x|(?<=:)\s+(?:None|undefined)(?=\n|$)")


@check(
    "context_lost",
    "Documents or a tool's result were cut or left out before the model saw them.",
    types=("retriever", "reranker", "tool"),
    family="context_loss",
)
def context_lost(step: Step, view: TraceView) -> Iterator[Finding]:
    later = view.after(step, REACH)
    readers = [other for other in later if other.kind == "model" and other.input.recorded and not other.failed]
    if not readers or any(other.partial for other in readers) or step not in view.places or went_wrong(step):
        return
    reader = next(
        (r for r in readers if not step.made.terms.isdisjoint(r.input.terms - view.question.terms)), readers[0]
    )
    between = [other for other in later if other.index < reader.index]
    if any(_takes_over(other, step) for other in between):
        return
    if step.kind == "tool":
        yield from _result_lost(step, between, readers, view)
        return
    # A step that cuts passages down answers for its own choice, and its output is checked in turn.
    compressor = next((o for o in between if o.kind == "select" and o.documents and step in makers(o)), None)
    shown = [compressor.made] if compressor else [other.input for other in readers]
    seen = set().union(*(payload.terms for payload in shown))
    texts = [d.text for d in step.documents if len(d.text.words) > 3] or [
        t for _, t in step.made.pieces if len(t.words) > 8
    ]
    own = [text.terms - view.question.terms for text in texts]
    shares = [share(terms, seen) for terms in own]
    if not texts or min(shares) == 1:
        return
    asked = query_of(step, view).terms
    carried_on = any(
        c.index <= readers[-1].index and c.sources[step] != "order" for c in step.consumers if not c.fetches
    )
    untouched = (
        not carried_on and max(shares) < 0.5 and step.kind == "search"
    )  # No run of its words goes toward a model.
    if (
        found := (0.93, ALL_LOST, texts[0])
        if untouched and len(texts[0].words) > 30
        else _judge_loss(texts, shares, asked, seen, shown)
    ):
        score, message, lost = found
        if compressor and _is_extracted(lost, asked, compressor):
            score = min(score, 0.3)
        carried = set().union(*own) if message == ALL_LOST else lost.terms - seen
        culprit = compressor or _culprit(step, between, reader, carried, 0.05 if message == ALL_LOST else 0.5)
        if culprit is reader:
            message = message.replace("left out", "was not given").replace("cut short", "was given only part of")
            declared = reader.sources.get(step) == "declared"
            score *= 1 if declared or view.bearing(step) > 0.8 else 0.92
        if any(o.kind == "search" and o is not step and o in view.path for o in (*view.before(step, 3), *between)):
            score *= 1 if step.kind == "select" else 0.5  # With several searches, not all are meant to be used.
        arrived = culprit.input if culprit is reader else culprit.made
        yield Finding(score, message, [(step.made, lost.raw), (arrived, asked)], culprit)


def _is_extracted(lost: Text, asked: set[str], compressor: Step) -> bool:
    """Whether a whole sentence was kept that says as much of the query: it may end sentences elsewhere than we do."""
    kept = (d.text for d in compressor.documents if d.text.raw.rstrip()[-1:] in ".!?。")
    return any(len(asked & text.terms) >= len(asked & lost.terms) > 0 for text in kept)


def _takes_over(other: Step, step: Step) -> bool:
    """A reranker is meant to drop documents, and a search may be tried again: the last of them is what counts."""
    if other.kind == "select":
        whole = {document.text for document in other.documents_given}
        return not other.failed and all(document.text in whole for document in other.documents)
    if step.kind == "tool":
        return other.fetches and step in other.sources
    follows_link = other.fetches and any(text.raw == d.id for _, text in other.input.pieces[:4] for d in step.documents)
    return other.component == step.component or follows_link


def _judge_loss(
    texts: list[Text], shares: list[float], asked: set[str], seen: set[str], shown: list[Payload]
) -> tuple[float, str, Text] | None:
    if max(shares) < 0.5 and not any(_is_cut(text, shown) or _is_quoted(text, seen) for text in texts[:10]):
        return 0.93, ALL_LOST, texts[0]
    sentences = [sentence for text in texts for sentence in text.sentences][:MOST_SENTENCES]
    fit = matches(asked, sentences)
    arrived = [share(sentence.terms - asked, seen) >= 0.9 for sentence in sentences]
    if all(arrived):
        return None
    best = max(range(len(sentences)), key=lambda place: (fit[place], -place))
    margin = fit[best] - max((f for f, ok in zip(fit, arrived, strict=True) if ok), default=0)
    cut = next(
        (sentence for sentence, ok in zip(sentences, arrived, strict=True) if not ok and _is_cut(sentence, shown)),
        None,
    )
    if cut and (not arrived[best] or shares[0] < 0.9):
        return (
            (0.88 if not arrived[best] else 0.6),
            "cut short the passages that were found",
            sentences[best] if not arrived[best] else cut,
        )
    if not arrived[best]:
        first_gone = shares[0] < 0.5 and len(texts) > 1 and not any(arrived[: len(texts[0].sentences)])
        score = min(0.4 + margin + 0.25 * first_gone, 0.88)
        if shares[0] == 1:  # Keeping the first few is what a budget is for.
            score *= 0.55
        return score, "left out the passage that best matches the question", sentences[best]
    lost = sentences[arrived.index(False)]
    return (0.4 if shares[0] < 0.5 else 0.25 if cut else 0.1), "left out some of what was found", cut or lost


def _is_quoted(text: Text, seen: set[str]) -> bool:
    return any(len(sentence.terms) > 2 and sentence.terms <= seen for sentence in text.sentences)


def _is_cut(text: Text, shown: list[Payload]) -> bool:
    """Whether the text's beginning reached a model and its end did not."""
    if len(text.raw) < 30:
        return False
    opening, ending = text.raw[:18], text.raw[-18:]
    inputs = [piece.text.raw for payload in shown for piece in payload.pieces]
    at = next(((raw, raw.find(opening)) for raw in inputs if opening in raw), None)
    if at is None or any(ending in raw for raw in inputs):
        return False
    # Sentences of one template begin alike: this one was cut only if nothing else carries on from its beginning.
    raw, start = at
    line = raw[start : start + len(text.raw)].partition("\n")[0].rstrip(" .…")
    return text.raw.startswith(line) or text.raw[:40] in raw


def _culprit(source: Step, between: list[Step], reader: Step, lost: set[str], enough: float = 0.5) -> Step:
    """The first step on the way that was meant to carry the material and did not."""
    for other in between:
        if other.kind not in ("code", "select") or other.failed or other.picks_a_field:
            continue
        if other.label and other.type != "prompt":
            continue
        handled = source in other.sources or share(lost, other.given_terms) > 0.5
        feeds = other.type == "prompt" or any(c.index <= reader.index or c is reader.parent for c in other.consumers)
        kept = share(lost, other.made.terms - reader.input.terms) >= enough
        if (handled or other.type == "prompt") and feeds and other.made.recorded and not kept:
            return other
    return reader


def _result_lost(step: Step, between: list[Step], readers: list[Step], view: TraceView) -> Iterator[Finding]:
    said = step.made.terms - step.input.terms
    if not said or step.made.size < 1 or not view.is_involved(step) or (step.label and len(said) < 2):
        return
    takers = (*readers, *(other for other in between if other.fetches))
    # A model that is given one field of a record has had what it needs of it.
    values = [text for _, text in step.made.pieces[:40] if text.terms & said] if len(step.made.pieces) > 2 else []
    if any(text.spaced in piece.text.spaced for text in values for piece in readers[0].input.pieces[-2:]):
        return
    said = (said & step.made.numbers) or said
    if any(not said.isdisjoint(other.input.terms) for other in takers):
        return
    culprit = _culprit(step, between, readers[0], said)
    asked_for = "tool_call" in step.sources.values() or culprit.sources.get(step, "order") != "order"
    message = f"{'was not given' if culprit is readers[0] else 'left out'} the result of {step.name}"
    shown = culprit.input if culprit is readers[0] else culprit.made
    score = 0.2 if not asked_for else 0.8 if culprit.type == "prompt" or culprit is readers[0] else 0.45
    yield Finding(score, message, [(step.made, said), (shown, None)], culprit)


@check(
    "question_lost",
    "The question is not in the prompt of the model that answers it.",
    types=("llm",),
    family="context_loss",
)
def question_lost(step: Step, view: TraceView) -> Iterator[Finding]:
    builder = next((maker for maker in makers(step) if maker.type == "prompt" or _built_prompt(maker, step)), None)
    if not builder or len(view.subject) < 3 or not builder.made.pieces or step.partial:
        return
    had_it = any(text is view.question for _, text in builder.input.pieces[:20])
    if not had_it or any(step.fetches for step in builder.consumers):
        return
    prompt = [text for _, text in builder.made.pieces]
    if any(view.question.spaced in text.spaced for text in prompt) or script(prompt[-1]) != script(view.question):
        return
    if all(
        share(view.subject, sentence.terms) < 0.8 or "?" not in sentence.raw for t in prompt for sentence in t.sentences
    ):
        score = 0.82 if sum(not run.failed for run in view.runs_of(step)) <= 1 else 0.2
        pointers = [(builder.input, view.question.raw), (builder.made, None)]
        yield Finding(score, "left the question out of the prompt", [*pointers], builder)


def _built_prompt(maker: Step, model: Step) -> bool:
    """Whether code of no known type wrote all that the model was given."""
    return maker.kind == "code" and maker.made.size > LONGEST_QUERY and model.input.terms <= maker.made.terms


@check(
    "unfilled_template",
    "A placeholder reached a model, a search or the user in place of its value.",
    family="template_error",
)
def unfilled_template(step: Step, view: TraceView) -> Iterator[Finding]:
    if step is view.answerer and step.kind == "code":
        yield from _unfilled(step, step.made, view)
    elif step.kind in ("model", "search", "tool"):
        yield from _unfilled(step, step.input, view)
    if step.fetches and step.input.size < LONGEST_QUERY:
        yield from _unresolved(step, view)


def _unresolved(lookup: Step, view: TraceView) -> Iterator[Finding]:
    """A plan refers to the result of an earlier step, as "#1", and code was to put that result in."""
    found = _REFERENCE.search(lookup.input.main.raw)
    if not found or (slot := found[0]) in view.question.raw or not any(s.fetches for s in view.before(lookup, REACH)):
        return
    holders = [s for s in view.before(lookup, REACH) if any(slot in text.raw for _, text in s.made.pieces)]
    if len(holders) > 1 and holders[0].kind == "model" and holders[-1].kind == "code":
        yield Finding(0.9, f"left the placeholder {quoted(slot)} unfilled", [(holders[-1].made, slot)], holders[-1])


def _unfilled(step: Step, payload: Payload, view: TraceView) -> Iterator[Finding]:
    for path, text in payload.pieces:
        raw = text.raw
        found = _PLACEHOLDER.search(raw) if "{" in raw or "%(" in raw else None
        if not found and ("None" in raw or "bject" in raw or "undefined" in raw):
            found = _NOTHING.search(raw)
        if not found or "template" in str(path) or (slot := found[0].strip()) in view.question.raw:
            continue
        holders = [s for s in (*view.before(step, REACH), step) if any(slot in t.raw for _, t in s.made.pieces)]
        if any(holder.kind != "code" and holder is not step for holder in holders) or "```" in raw[: found.start()]:
            continue  # It is part of a document, of what a model wrote, or of a code sample.
        holders = [holder for holder in holders if holder.kind == "code"]
        culprit = next((h for h in reversed(holders) if h.type == "prompt"), holders[0] if holders else step)
        name = found[found.lastindex].lower() if found.lastindex else ""
        before, after = raw[: found.start()].rstrip(" "), raw[found.end() :].lstrip(" ")
        stands_alone = before[-1:] in ("", "\n", ":") and after[:1] in ("", "\n")
        given = isinstance(culprit.input.data, dict) and name in culprit.input.data
        sure = given or step.kind != "model" or not name or (stands_alone and _MATERIAL.search(name))
        score = 0.48 if slot == "None" else 0.93 if sure else 0.6 if holders and stands_alone else 0.45
        shown = culprit.made if holders else payload
        did = "left the placeholder" if holders else "was given the placeholder"
        yield Finding(score, f"{did} {quoted(slot)} unfilled", [(shown, slot)], culprit)
        return
