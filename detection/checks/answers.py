"""What models write: empty, cut, refused, malformed or unsupported."""

from collections.abc import Iterator
from itertools import product
from typing import Any
from zlib import crc32

from detection import grounding
from detection.checks.registry import check
from detection.checks.retrieval import are_alike, distinguishing, nearest_search, query_of
from detection.findings import WARNING, Finding, Pointer, quoted
from detection.grounding.verdict import MOST_FINDINGS
from detection.matching import matches, script
from detection.outcomes import abstains, declines, gives_nothing
from detection.steps import Step, once_per_step
from detection.structure import json_text, parse_json
from detection.text import share
from detection.view import TraceView, makers
from ingest.record import FINISH_REASON

CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "token_limit")
FILTERED = ("content_filter", "safety", "refusal", "content_filtered")
REASON_KEYS = (FINISH_REASON, "stop_reason", "finishReason", "done_reason")
FEW_PAIRS = 4
DANGLING = frozenset(
    ("the", "a", "an", "of", "and", "or", "to", "with", "by", "from", "is", "was", "are", "were", "its")
)


def _settled(step: Step, view: TraceView, finding: Finding) -> Finding:
    """A reply that was asked for again, and replaced, did no harm."""
    if step is not view.answerer and finding.severity != "info":
        for other in view.later_attempts(step):
            alike = 0.9 if other.component == step.component else 0.99
            if share(step.input.terms, other.input.terms) > alike and other.made.terms - step.made.terms:
                finding.score, finding.severity, finding.weight = min(finding.score, 0.6), "warning", 0.15
                finding.message += ", and was asked again"
                break
    return finding


@check(
    "empty_output",
    "A step was given something and returned nothing.",
    types=("llm", "transform", "chain"),
    family="incomplete_output",
)
def empty_output(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.failed or step.paused or step.partial or step.made.calls:
        return
    if not step.made.recorded:
        # Returning None looks like recording nothing. A run whose own answer is blank shows which it was.
        blank = view.last is not None and view.last.output.is_empty and not view.last.failed
        if blank and step.kind == "code" and any(m.kind == "model" and m.made.said.words for m in makers(step)):
            yield Finding(0.85, "was given a reply and returned nothing", [(step.input, None)], family="altered_value")
        return
    answer_is_blank = step is view.answerer and not step.made.main.raw.strip() and step.made.size < 400
    if not (step.made.is_empty or (answer_is_blank and not step.label)):
        return
    pointers: list[Pointer] = [(step.input, None)]
    if step.kind == "model":
        final = step is view.answerer or bool(step.consumers and not view.answer.words)
        finding = Finding(0.93 if final else 0.85 if step in view.path else 0.6, "returned an empty reply", pointers)
        if step.made.main.words and not final:  # Fields left null are right where the input has nothing for them.
            finding.message, finding.symptom, finding.weight = "left every field empty", True, 0.6
        yield _settled(step, view, finding)
    elif step.kind == "wrapper":
        spoke = any(child.kind == "model" and child.made.main.words for child in step.children[-2:])
        if step is view.last and step.made.data not in ({}, []) and step.made.is_empty:
            yield Finding(0.85, "returned an empty answer", pointers, weight=0.6 if spoke else 0.1, symptom=True)
    elif step.given_terms and not step.fetches and not _only_reports(step):
        reads_model = any(m.kind == "model" and m.made.terms for m in makers(step))
        matters = step.type in ("parser", "prompt") or step is view.answerer or not view.answer.words
        score = 0.88 if matters and (reads_model or step.type == "prompt") else 0.45 if matters else 0.25
        yield Finding(score, "was given text and returned nothing", pointers, family="altered_value", symptom=True)


def _only_reports(step: Step) -> bool:
    """A validator's empty list of complaints, or a graph node's empty update, is good news."""
    return step.made.data == {} or (step.type == "guardrail" and not isinstance(step.made.data, str))


@check("truncated_output", "A model stopped before it had finished.", types=("llm",), family="incomplete_output")
def truncated_output(step: Step, view: TraceView) -> Iterator[Finding]:
    text = step.made.main
    ending: list[Pointer] = [(step.made, text.raw[-80:].rpartition("\n")[2].strip() or None)]
    if finish_reason(step) in CUT_OFF:
        # A classifier is often allowed only a token or two, and a finished sentence has lost less.
        whole = view.routes(step) and step.made.terms <= step.input.terms
        score = 0.3 if whole else 0.7 if text.raw.rstrip()[-1:] in tuple(".!?。") else 0.93
        yield _settled(step, view, Finding(score, "was cut off at its token limit", ending))
    elif len(text.words) > 2 and text.raw[-1:].isalpha() and text.raw.rpartition(" ")[2] in DANGLING:
        yield _settled(
            step, view, Finding(0.35 if step is not view.answerer else 0.7, "stopped in mid-sentence", ending)
        )


def finish_reason(step: Step) -> str:
    stack: list[tuple[Any, int]] = [(step.output.value, 0), (step.attributes, 4)]
    while stack:
        item, depth = stack.pop()
        if isinstance(item, dict):
            if found := next((item[key] for key in REASON_KEYS if item.get(key)), None):
                return str(found[0] if isinstance(found, list) else found).lower()
            stack += [(inner, depth + 1) for inner in item.values() if depth < 4]
        elif isinstance(item, list) and item:
            stack.append((item[0], depth + 1))
    return ""


@check(
    "refusal",
    "A model refused, or said that it could not answer.",
    types=("llm", "transform", "chain"),
    family="refusal",
)
def refusal(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.made.calls or (step.kind != "model" and step is not view.last and step is not view.answerer):
        return
    text = step.made.said
    refused = declines(text)
    if finish_reason(step) in FILTERED:
        yield _settled(step, view, Finding(0.92, "was stopped by the provider's filter", [(step.made, None)]))
    if not (said := refused or abstains(text)):
        return
    if any(
        maker.made.terms and share(text.terms, maker.made.terms) > 0.8 and not maker.fetches for maker in step.sources
    ):
        return  # It only repeats an earlier step.
    message = f"{'refused' if refused else 'gave no answer'}: {quoted(said)}"
    finding = Finding(
        0.9 if refused else 0.85, message, [(step.made, said)], symptom=not refused or step.kind != "model"
    )
    # Saying so is the right thing to do without material, so the cause is more often upstream.
    finding.weight = 0.15 if step.kind == "wrapper" else 1 if refused else 0.4
    before = text.raw[: max(text.raw.rfind(". ", 0, text.raw.find(said)), 0)]
    if not refused and (view.texts[before].numbers - view.question.terms):
        finding.score = 0.45  # It answered first, and then said what else it does not know.
    told = [maker for maker in makers(step) if maker.kind == "model"]
    if step.kind == "model" and len(told) == 1 and told[0].made.said.words and gives_nothing(told[0].made.said):
        finding.weight /= 3  # It passes on an earlier model's refusal in other words.
    if step.kind == "model" and step is not view.answerer and not gives_nothing(view.answer):
        finding.score = (
            0.82 if refused and step in view.path else 0.6 if refused else 0.3
        )  # One reader among several may rightly find nothing.
    yield _settled(step, view, finding)


@check(
    "malformed_output",
    "A model wrote broken JSON, went round in circles, or changed script.",
    types=("llm",),
    family="malformed_output",
)
def malformed_output(step: Step, view: TraceView) -> Iterator[Finding]:
    text = step.made.main
    if step.partial or step.made.calls:
        return
    if (body := json_text(text.raw)) and parse_json(body) is None and _is_unbalanced_or_unread(step, body):
        yield _settled(step, view, Finding(0.88, "wrote JSON that is not valid", [(step.made, body[-80:])]))
    elif text.words and "{" not in text.raw and _wants_json(step):
        yield _settled(
            step,
            view,
            Finding(0.85, "wrote no JSON, though it was asked to", [(step.made, None), (step.input, {"json"})]),
        )
    elif len(text.words) >= 24 and len(text.terms) * 8 < len(text.words) and len(set(text.words[-24:])) <= 8:
        if len(set(text.words)) * 4 < len(text.words) and not body and len(text.numbers) < 3:
            yield _settled(step, view, Finding(0.82, "repeated the same words over and over", [(step.made, None)]))
    elif step is view.answerer and len(text.words) > 3 and script(text) != script(view.question):
        scripts = {script(piece.text) for piece in step.input.pieces}
        if script(text) not in scripts and step.input.recorded:
            yield Finding(0.4, "answered in another script than that of its input", [(step.made, None)])


def _wants_json(step: Step) -> bool:
    """Whether JSON was asked for, and the parser that followed made nothing of the reply."""
    unread = any(
        c.kind == "code" and c.sources[step] != "order" and (c.failed or c.made.is_empty) for c in step.consumers
    )
    return unread and "json" in step.input.terms and "[" not in step.made.main.raw


def _is_unbalanced_or_unread(step: Step, body: str) -> bool:
    """JSON followed by a remark is invalid as a whole, but a lenient parser reads it."""
    unbalanced = body.count("{") != body.count("}") or body.count("[") != body.count("]")
    return unbalanced or any(consumer.failed or consumer.made.is_empty for consumer in step.consumers)


@check(
    "ungrounded_answer",
    "A model's answer says something that its input does not support.",
    types=("llm",),
    family="hallucination",
)
def ungrounded_answer(step: Step, view: TraceView) -> Iterator[Finding]:
    made = step.made
    if not step.input.recorded or step.partial or made.calls or not made.main.words or _is_no_answer(step, view):
        return
    if len(made.said.sentences) == 1 and not made.said.numbers and abstains(made.said):
        return
    answer, found = made.said.raw, _grounding(step)
    if not found.ungrounded or (found.hard and _adds_up_results(step, view, found)):
        return
    phrases = {f.start: _phrase(answer[f.start : f.end]) for f in found.findings if f.kind in ("name", "content")}
    baseline = view.baseline(step)
    unusual = [f for f in found.findings if not (baseline and baseline.is_stock(phrases.get(f.start, "")))]
    shown, hard = unusual or found.findings, found.hard and any(f.hard for f in unusual)
    words = [answer[f.start : f.end] for f in shown]
    message = f"wrote {quoted(words[0])}, which {shown[0].reason}" if words else "went beyond its input"
    pointers: list[Pointer] = [
        made.locate(answer, f.start, f.end) or (made, answer[f.start : f.end]) for f in shown[:6]
    ]
    score = found.score if len(unusual) == len(found.findings) or hard else found.score * len(unusual) / MOST_FINDINGS
    finding = Finding(max(score, 0.1), message, pointers or [(made, None)], symptom=True)
    finding.phrases = frozenset(phrases.values())
    finding.severity = "error" if hard else "warning" if score >= WARNING else "info"
    finding.weight = (max(score, 0.85) if hard else 0.6 * score + 0.1) / finding.score
    if step is not view.answerer and not hard and not any(view.texts[w].terms & view.answer.terms for w in words):
        finding.weight /= 2
    yield _settled(step, view, finding)


def _adds_up_results(step: Step, view: TraceView, found: grounding.Grounding) -> bool:
    """Small numbers are too common for any two to count as a sum's parts, unless two lookups fetched just those."""
    said = view.texts[" ".join(step.made.said.raw[f.start : f.end] for f in found.findings if f.hard)]
    if len(said.words) != 1 or not said.words[0].isdecimal():
        return False
    tools = [earlier for earlier in view.before(step, 6) if earlier.kind == "tool"][-2:]
    results = [[int(n) for n in tool.made.numbers - tool.input.terms if len(n) < 4 and n.isdecimal()] for tool in tools]
    if len(results) < 2 or len(results[0]) * len(results[1]) > FEW_PAIRS:
        return False
    return any(said.words[0] in (str(a + b), str(abs(a - b))) for a, b in product(*results))


def _phrase(words: str) -> str:
    return f"{crc32(words.lower().encode(errors='replace')):x}"


@once_per_step
def _grounding(step: Step) -> grounding.Grounding:
    given, sourced = step.input, _has_sources(step) or None
    return grounding.check(step.made.said.raw, given.value, sourced=sourced, texts=given.texts, chat=given.chat)


@check(
    "wrong_passage",
    "Of several like passages, a model answered from one about another thing.",
    types=("llm",),
    family="reasoning_error",
)
def wrong_passage(step: Step, view: TraceView) -> Iterator[Finding]:
    said = step.made.said
    search = nearest_search(step) if len(said.words) < 80 and not step.made.calls else None
    if not search or not are_alike(search.documents) or gives_nothing(said) or step.grades:
        return
    query, texts = query_of(search, view), [document.text for document in search.documents[:20]]
    fit = matches(query.terms, texts)
    best = texts[fit.index(max(fit))]
    values = (said.numbers or said.names or said.terms) - query.terms
    own = (best.numbers | best.names if said.numbers or said.names else best.terms) - query.terms
    used = [(f, text) for f, text in zip(fit, texts, strict=True) if not (values - best.terms).isdisjoint(text.terms)]
    told_apart = own - set().union(*(text.terms for _, text in used))
    if (
        used
        and max(fit) - max(f for f, _ in used) > 0.1
        and told_apart.isdisjoint(said.terms)
        and best.terms <= step.input.terms
    ):
        keys = query.names | query.numbers
        if not keys and script(query):  # It may have no capitals to tell names by.
            keys = query.terms & distinguishing(search.documents)
        score = 0.84 if keys and keys <= best.terms and not any(keys <= text.terms for _, text in used) else 0.65
        message = "answered from a passage about something else, though one matches the question"
        yield Finding(
            score, message, [(step.made, values), (step.input, best.raw), (step.input, used[0][1].raw)], symptom=True
        )


def _has_sources(step: Step) -> bool:
    return any(
        source.fetches or source.kind == "select" for maker in makers(step) for source in (maker, *maker.sources)
    )


def _is_no_answer(step: Step, view: TraceView) -> bool:
    """A query, a plan, a verdict or a thought that nothing took up is not a statement about the sources."""
    if step is view.answerer:
        return False
    if view.routes(step) or (step.label and all(taker.sources[step] == "order" for taker in step.consumers)):
        return True
    if _has_sources(step):
        return False
    users = [
        *step.consumers,
        *(user for consumer in step.consumers if consumer.kind == "code" for user in consumer.consumers),
    ]
    unused = step not in view.path and any(other.kind == "model" for other in view.after(step, 12))
    return unused or any(user.fetches for user in users)
