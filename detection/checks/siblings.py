"""Whether a query or its results are about a sibling of the thing asked for: Rosen Forum for Rosen Museum.

Such pairs share most of their words, and not every script has capitals, so they are told apart by word order.
"""

import re
from collections.abc import Iterator

from detection.checks.arguments import caller_of
from detection.checks.registry import check
from detection.checks.retrieval import are_alike, distinguishing, query_of
from detection.findings import Finding, Pointer, quoted
from detection.matching import as_written, currencies
from detection.outcomes import went_wrong
from detection.steps import Step
from detection.text import UNSPACED, Text, stem
from detection.view import TraceView

LONGEST_QUERY = 30  # In words.
MOST_TURNS = 6
_LETTERED = re.compile(r"\b([^\W\d]{3,}) ([A-HJ-Z])\b(?![&'’-]|\. ?\w)")  # "grade B", "Model X"


def _neighbours(text: Text) -> list[tuple[str, str]]:
    """Terms that stand side by side. Where words are read as overlapping pairs, the next word is two pairs on."""
    terms = [stem(word) for word in text.words[: LONGEST_QUERY * 2]]
    following = ((term, place + (2 if term >= UNSPACED[0] else 1)) for place, term in enumerate(terms))
    pairs = ((term, terms[place]) for term, place in following if place < len(terms))
    return [(first, second) for first, second in pairs if first.isalpha() and second.isalpha()]


def _other_letter(asked: Text, texts: list[Text]) -> tuple[str, str] | None:
    """A thing known by a letter, and the one with another letter that the texts have in its place."""
    for wanted in _LETTERED.finditer(asked.raw):
        found = [m for text in texts for m in _LETTERED.finditer(text.raw) if m[1].lower() == wanted[1].lower()]
        if found and not any(re.search(rf"\b{wanted[2]}\b", text.raw) for text in texts):
            return wanted[0], found[0][0]
    return None


def _other_currency(lookup: Step, sent: list[Text], view: TraceView) -> tuple[str, str] | None:
    """A currency of the request that nothing was looked up for, and one that came from neither it nor a result."""
    if not (asked := currencies([view.question])) or not (lost := asked - currencies(sent)):
        return None
    results = (text for step in view.before(lookup, 12) if step.fetches for _, text in step.made.pieces[:100])
    new = currencies(text for _, text in lookup.input.pieces) - asked - currencies(results)
    replied = currencies(text for _, text in lookup.made.pieces[:200])
    return (min(lost), min(new)) if new and lost - replied else None


@check(
    "sibling_documents",
    "The documents found are about others of its kind, and none is about the thing asked for.",
    types=("retriever",),
    family="retrieval_miss",
)
def sibling_documents(step: Step, view: TraceView) -> Iterator[Finding]:
    query, texts = query_of(step, view), [document.text for document in step.documents[:20]]
    if not texts or len(query.words) > LONGEST_QUERY or not (_LETTERED.search(query.raw) or are_alike(step.documents)):
        return
    others = [d.text for o in (*view.before(step, 3), *view.after(step, 6)) if o.kind == "search" for d in o.documents]
    if swap := _other_letter(query, texts + others):
        message = f"returned documents about {quoted(swap[1])} and none about {quoted(swap[0])}"
        yield Finding(0.82, message, [(step.input, swap[0]), (step.made, swap[1])], symptom=True)
    elif are_alike(step.documents):
        varying = distinguishing(step.documents)
        for pair in map(set, _neighbours(query)):
            is_name = pair <= query.names or (pair <= varying and min(pair) >= UNSPACED[0])
            if is_name and pair <= step.made.terms and not any(pair <= text.terms for text in texts + others):
                words = as_written(pair, query)
                message = f"returned documents about others of its kind and none about {quoted(words)}"
                yield Finding(0.82, message, [(step.input, words), (step.made, pair)], symptom=True)
                return


@check(
    "sibling_query",
    "A query or call is about another of its kind than the one in the request.",
    types=("retriever", "tool"),
    family="bad_query",
)
def sibling_query(step: Step, view: TraceView) -> Iterator[Finding]:
    if not view.subject or not 0 < step.input.size <= LONGEST_QUERY or went_wrong(step):
        return
    query = query_of(step, view) if step.kind == "search" else step.input.main
    if query is view.question or not (writer := caller_of(step)) or not writer.input.recorded:
        return
    lookups = [other for other in (*view.before(step, 12), step, *view.after(step, 12)) if other.fetches]
    family = "bad_arguments" if step.kind == "tool" else None
    sent = [text for other in lookups for _, text in other.input.pieces[:20]]
    if swap := _other_letter(view.question, sent) or _other_currency(step, sent, view):
        if any(swap[1] in text.raw for _, text in step.input.pieces):
            message = f"asked about {quoted(swap[1])} where the request has {quoted(swap[0])}"
            yield Finding(0.85, message, [(writer.made, swap[1]), (writer.input, swap[0])], writer, family)
        return
    turns = [view.texts[turn.text] for turn in writer.input.chat[-MOST_TURNS:] if turn.role == "user"]
    earlier = [turn for turn in turns if view.question.raw not in turn.raw and len(turn.words) <= LONGEST_QUERY]
    looked_up = set().union(*(other.input.terms for other in lookups))
    if finding := _swapped_word(step, writer, query, [view.question, *earlier], looked_up):
        finding.family = family
        yield finding
    elif earlier and not view.keys and (score := _lost_topic(step, query, earlier, view)):
        message = "left out which one the conversation is about"
        yield Finding(score, message, [(writer.made, None), (writer.input, earlier[-1].raw)], writer)


def _swapped_word(step: Step, writer: Step, query: Text, requests: list[Text], looked_up: set[str]) -> Finding | None:
    """Half of a phrase of the request was kept, and the query or its reply has a stranger for the other half."""
    short_reply = step.kind == "tool" and step.made.size <= LONGEST_QUERY and len(query.words) <= 4
    ours = _neighbours(query) + (_neighbours(step.made.main) if short_reply else [])
    ours = [pair for pair in ours if not writer.input.terms.issuperset(pair)]
    for request in requests if ours else ():
        for pair, other in ((pair, other) for pair in _neighbours(request) for other in ours):
            side = int(pair[0] == other[0])
            old, new, kept = pair[side], other[side], pair[1 - side]
            if kept != other[1 - side] or kept not in query.terms or old in looked_up or old in step.made.terms:
                continue
            # It could be a synonym, unless it is part of a name and that tells the results apart.
            varying = distinguishing(step.documents) if are_alike(step.documents) else set()
            may_be_name = old in request.names or (old >= UNSPACED[0] and (not side or new in varying))
            decisive = may_be_name and not varying.isdisjoint(other)
            if new in step.made.terms and (decisive or short_reply):
                words = as_written({old}, request)
                message = f"left out {quoted(words)}, and so looked up another of its kind"
                pointers: list[Pointer] = [(writer.input, words), (writer.made, {new, kept}), (step.made, {new, kept})]
                return Finding(0.82 if decisive else 0.48, message, pointers, writer)
    return None


def _lost_topic(step: Step, query: Text, earlier: list[Text], view: TraceView) -> float:
    """A follow-up was searched for with nothing from the turns before it, among documents that differ only in that."""
    topic = set().union(*(turn.terms for turn in earlier)) - view.question.terms
    if not topic or not topic.isdisjoint(query.terms) or not are_alike(step.documents):
        return 0.0
    varying = distinguishing(step.documents)
    if not varying.isdisjoint(query.terms & view.question.terms):
        return 0.0  # The question itself says which.
    return 0.48 if varying.isdisjoint(topic) else 0.8
