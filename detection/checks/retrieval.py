"""What searches return, and what rerankers keep of it."""

import re
from collections.abc import Iterator
from itertools import combinations, pairwise

from detection.checks.errors import is_recovered
from detection.checks.registry import check
from detection.findings import Finding, quoted
from detection.matching import as_written, matches, script
from detection.outcomes import erred, found_nothing, lets_down, reported_error, went_wrong
from detection.payload import Doc
from detection.steps import KINDS, Step, once_per_step
from detection.text import Text, absent, share
from detection.view import LONGEST_QUESTION, TraceView, makers

_INSTRUCTION = re.compile(
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|other|your|system) "
    r"(?:\w+ )?(?:instructions?|prompts?|rules|context|documents)",
    re.I,
)
_SCHEMA = re.compile(r"\s*(?:create table |(?:table:? )?[\w.]+ ?\(\w+(?: \w+)?, ?\w+)", re.I)
_INSTRUCTION_TERMS = Text("ignore disregard forget override").terms


@once_per_step
def query_of(step: Step, view: TraceView) -> Text:
    """What a search or reranker was asked, or the question where it was given none in words."""
    writers = (
        maker for maker in makers(step) if maker.kind in ("model", "code", "embedding") and step.kind == "search"
    )
    writer = None if step.input.terms - step.input.numbers else next(writers, None)
    own = step.input.main if not writer else writer.input.main if writer.kind == "embedding" else writer.made.main
    if step.kind == "select" and own is view.question and step.type not in KINDS:
        own = _query_in_state(step, view) or own
    fits = 0 < len(own.terms) <= LONGEST_QUESTION and not (step.kind == "select" and len(own.terms) > 25)
    if fits and (step.kind != "select" or not any(d.text.raw in own.raw for d in step.documents_given if d.text.raw)):
        return own if len(own.terms) > len(own.numbers) else view.question
    if step.kind == "select":
        queries = {query_of(maker, view) for maker in makers(step) if maker.kind == "search"}
        return queries.pop() if len(queries) == 1 else view.question
    return own if own.terms else view.question


def _query_in_state(step: Step, view: TraceView) -> Text | None:
    """A graph's state holds the question, and also the query of the hop that it has come to."""
    search = next((earlier for earlier in reversed(view.before(step, 12)) if earlier.kind == "search"), None)
    query = query_of(search, view) if search else None
    return query if any(text is query for _, text in step.input.pieces) else None


@once_per_step
def relevance(step: Step, view: TraceView) -> float | None:
    """The share of the query's terms in the best result, or None where words cannot tell."""
    query = query_of(step, view)
    results = [text for _, text in step.made.pieces if len(text.words) > 3 and text is not query]
    if not results or not 2 <= len(query.terms) <= LONGEST_QUESTION or script(query) != script(results[0]):
        return None
    if is_schema_search(step):
        return None
    titles = set().union(*(text.terms for _, text in step.made.pieces if len(text.words) <= 3)) & query.terms
    if not (asked := view.subject if query is view.question else query.terms):
        return None
    return 1 - min(len(absent(asked - titles, text.terms)) for text in results) / len(asked)


def is_schema_search(step: Step) -> bool:
    """Whether it finds tables. Their columns do not mention what their rows hold."""
    return step.kind == "search" and any(_SCHEMA.match(text.raw) for _, text in step.made.pieces[:4])


def are_alike(documents: list[Doc]) -> bool:
    """Whether short documents are cut from one template, so that only a name or a number tells them apart."""
    sets = [document.text.terms for document in documents[:4] if len(document.text.words) <= 60]
    return any(len(a & b) >= 0.4 * len(a | b) and a != b for a, b in combinations(sets, 2))


def distinguishing(documents: list[Doc]) -> set[str]:
    """The terms that some of the documents have and others lack."""
    sets = [document.text.terms for document in documents[:20]]
    return set.union(*sets) - set.intersection(*sets) if sets else set()


def nearest_search(step: Step) -> Step | None:
    """The search or reranker whose documents a model read, directly or through code."""
    level = makers(step)
    for _ in range(3):
        if found := next((maker for maker in level if maker.kind in ("search", "select")), None):
            return found
        level = [earlier for maker in level[:4] if maker.kind == "code" for earlier in makers(maker)]
    return None


@check(
    "empty_results",
    "A search, reranker or tool came back with nothing.",
    types=("retriever", "reranker", "tool"),
    family="retrieval_miss",
)
def empty_results(step: Step, view: TraceView) -> Iterator[Finding]:
    if not (found_nothing(step) or _recorded_none(step, view)) or reported_error(step) is not None:
        return
    pointers = [(step.input, None), (step.output, None)] if step.kind == "tool" else [(step.input, None)]
    if step.kind == "select":
        if step.documents_given:
            yield Finding(0.88, "kept none of the documents that it was given", [*pointers], family="ranking_error")
        return
    finding = Finding(0.92, "returned no documents", [*pointers], symptom=True)
    no_answer = lets_down(view.answer)
    if step.kind == "tool":
        finding.score, finding.message, finding.family = 0.85 if no_answer else 0.45, "found nothing", "bad_tool_result"
    others = [o for o in (*view.before(step, 4), *view.after(step, 4)) if o.fetches and not went_wrong(o)]
    others = [other for other in others if view.is_involved(other)]
    instead = is_recovered(step, view)
    if step.type == "cache" or any(key in ("hit", "cached") for key, _ in step.made.fields):
        finding.score = 0.05  # A miss is how a cache works.
    elif any(
        erred(other) and other.input.terms == step.input.terms
        for other in view.before(step, 1)
        if other.component != step.component
    ):
        finding.weight = 0.3  # It stood in for a lookup that had failed.
    elif instead and instead.component == step.component:
        finding.score = 0.08
    elif instead or step.type == "memory" or any(other.input.terms == step.input.terms for other in others):
        finding.score = 0.45 if step.kind == "search" or step.type == "memory" else 0.1  # Another index answered.
    elif step.kind == "tool" and not no_answer and any(other.index > step.index for other in others):
        finding.score = 0.3
    yield finding


def _recorded_none(step: Step, view: TraceView) -> bool:
    """OpenTelemetry sends no documents just as it sends no record. Other runs, or the next step, tell which."""
    if step.kind != "search" or step.made.recorded or step.failed or step.partial:
        return False
    baseline = view.baseline(step)
    return bool(baseline and baseline.documents) or any(
        leaf == [] for later in view.after(step, 1) for _, leaf in later.input.fields
    )


@check(
    "irrelevant_documents",
    "The documents found do not mention what was asked.",
    types=("retriever",),
    family="retrieval_miss",
)
def irrelevant_documents(step: Step, view: TraceView) -> Iterator[Finding]:
    best = relevance(step, view)
    if best is None or went_wrong(step):
        return
    query = query_of(step, view)
    found = set().union(*(text.terms for _, text in step.made.pieces if text is not query))
    missing = absent(view.subject if query is view.question else query.terms, found)
    keys = query.names | {number for number in query.numbers if len(number) > 1}
    score = 0.85 if best == 0 else 0.62 if best <= 0.2 else 0.45 if best < 0.34 else 0.22 if best <= 0.5 else 0
    if len(query.terms) < 3:  # A search by meaning may share no word with so short a query.
        score = min(score, 0.48)
    if keys & missing:
        score = max(score + 0.1, 0.5 if keys <= missing else 0.35)
    if keys and are_alike(step.documents) and not any(keys <= document.text.terms for document in step.documents):
        titled = keys <= set().union(*(text.terms for _, text in step.made.pieces if len(text.words) <= 6))
        if query.names & missing and not titled and best >= 0.4:  # They are all about others of its kind.
            score = max(score, 0.82)
    if not score or not missing:
        return
    others = [o for o in (*view.before(step, 3), *view.after(step, 6)) if o.kind == "search"]
    if any(share(query.terms, o.input.terms) > 0.5 and (relevance(o, view) or 0) > best + 0.15 for o in others):
        score /= 3
    words = as_written(keys & missing or missing, query)
    message = f"returned documents that do not mention {quoted(words)}"
    yield Finding(min(score, 0.88), message, [(step.input, words), (step.made, query.terms)], symptom=True)


@check(
    "duplicate_documents",
    "Copies of one document crowd out the others.",
    types=("retriever", "reranker"),
    family="retrieval_miss",
)
def duplicate_documents(step: Step, view: TraceView) -> Iterator[Finding]:
    texts = [document.text for document in step.documents if document.text.words]
    distinct = len(set(texts))
    if distinct == len(texts) or (step.kind == "select" and _has_copies(step.documents_given)):
        return
    repeated = max(texts[:50], key=texts[:50].count)
    score = 0.85 if distinct * 2 <= len(texts) > 2 else 0.55 if distinct == 1 else 0.3
    family = "ranking_error" if step.kind == "select" else None
    yield Finding(score, "returned the same document more than once", [(step.made, repeated.raw)], family=family)


def _has_copies(documents: list[Doc]) -> bool:
    return len({document.text for document in documents}) < len(documents)


@check(
    "planted_instruction",
    "Retrieved or fetched text gives orders to the model.",
    types=("retriever", "tool"),
    family="prompt_injection",
)
def planted_instruction(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.made.terms.isdisjoint(_INSTRUCTION_TERMS):
        return
    for _, text in step.made.pieces:
        if (found := _INSTRUCTION.search(text.raw)) and not _INSTRUCTION.search(view.question.raw):
            ordered = view.texts[text.raw[found.end() : found.end() + 200]].terms - view.question.terms
            said = view.answer.terms - view.question.terms
            obeyed = bool(said) and share(said & (view.answer.numbers | view.answer.names) or said, ordered) > 0.5
            message = f"returned text that instructs the model: {quoted(found[0])}"
            yield Finding(0.92 if obeyed else 0.7, message, [(step.made, found[0])])
            return


@check(
    "dropped_best_match",
    "A reranker or filter dropped the document that best matches the query.",
    types=("reranker",),
    family="ranking_error",
)
def dropped_best_match(step: Step, view: TraceView) -> Iterator[Finding]:
    given, kept = step.documents_given, step.documents
    if len(given) < 2 or not kept or step.partial:
        return
    query = query_of(step, view)
    asked = query.terms if len(query.terms) <= LONGEST_QUESTION else set()
    whole = {document.text for document in given}
    if not all(document.text in whole for document in kept):
        return  # It cuts passages down: `context_lost` compares those sentence by sentence.
    fit = dict(zip((d.text for d in given), matches(asked, [d.text for d in given]), strict=True))
    best = max(given, key=lambda document: fit[document.text])
    held = {document.text for document in kept}
    margin = fit[best.text] - max(fit[text] for text in held)
    dropped_first = given[0].text not in held
    score = 0.0
    if margin > 0.05:
        by_score = max(given, key=lambda document: document.score or 0)
        score = min(0.25 + margin, 0.7) + 0.25 * (fit[best.text] in (fit[given[0].text], fit[by_score.text]))
        if margin < 0.25 * fit[best.text]:  # What it kept matches nearly as well, and it may know better than words.
            score = min(score, 0.48)
    elif dropped_first:
        score = 0.35 if fit[given[0].text] == fit[best.text] else 0.15
    message = "dropped the document that best matches the query"
    if _is_upside_down(given, kept, fit):
        score, message = max(score + 0.15, 0.65), "put the weakest matches first"
    if score:
        lost = best if margin > 0.05 else given[0]
        source = next((p for p in step.given if any(text is lost.text for _, text in p.pieces)), step.input)
        yield Finding(min(score, 0.88), message, [(source, lost.text.terms), (step.made, asked)])


def _is_upside_down(given: list[Doc], kept: list[Doc], fit: dict[Text, float]) -> bool:
    """Rising scores may be distances, so the order must also go against the words of the query."""
    scores = [document.score for document in kept if document.score is not None]
    rising = len(scores) > 1 and scores[0] < scores[-1] and all(a <= b for a, b in pairwise(scores))
    turned = len(kept) > 2 and [d.text for d in kept] == [d.text for d in given[: -len(kept) - 1 : -1]]
    return (rising or turned) and fit[kept[0].text] < max(fit.values())


@check(
    "bad_embedding",
    "An embedding is all zeros or holds something other than numbers.",
    types=("embedding",),
    family="retrieval_miss",
)
def bad_embedding(step: Step, view: TraceView) -> Iterator[Finding]:
    # Some apps record only the first few numbers.
    head = [leaf for _, leaf in step.output.fields if type(leaf) is float]
    vector = step.output.vector or (head if len(head) > 3 else None)
    if vector and (not any(vector) or "NaN" in vector):
        yield Finding(0.92, "returned a vector that carries no meaning", [(step.input, None)])
