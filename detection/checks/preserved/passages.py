"""Whether the documents and results that were found reach the model whole."""

from collections.abc import Iterator
from itertools import pairwise

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.graph import follows_a_model
from detection.run.soft_errors import STATUS_KEYS, gives_nothing, went_wrong
from detection.run.steps import Step
from detection.run.view import TraceView, lookups_of, query_of
from detection.text import Text, share
from detection.text.figures import Figures
from detection.text.passage import relevance, terms_of

REACH = 12  # How many later steps are searched for the model that reads a result.
MOST_SENTENCES = 200
OPENING = 3  # The words by which a sentence is known, unless another opens with them too.
LEAD = 30  # The characters before a sentence by which its place is found.
KEPT = 0.6  # A text of whose terms this share arrives has arrived.
RELEVANT, CLEARLY_BETTER = 0.45, 0.2


@check(
    "dropped_best_match",
    "A reranker or filter dropped the document that best matches the query.",
    types=("reranker",),
    family="ranking_error",
    proofs=("unanswered",),
)
def dropped_best_match(step: Step, view: TraceView) -> Iterator[Observation]:
    given = step.documents_given[:MOST_SENTENCES]
    if not given or step.partial or step.failed or not step.made.recorded or (step.made.pieces and not step.documents):
        return
    kept = terms_of(document.text for document in step.documents)
    fit = relevance(query_of(step).terms | view.subject, [document.text for document in given])
    stays = [share(document.text.terms, kept) > 1 - (1 - KEPT) / 4 for document in given]
    best = max(range(len(given)), key=fit.__getitem__)
    rival = max((score for score, kept_it in zip(fit, stays, strict=True) if kept_it), default=0)
    lost = _best_sentence(given[best].text, view.subject or query_of(step).terms)
    if fit[best] >= RELEVANT and fit[best] > rival and share(lost.terms, kept) < 1 - (1 - KEPT) / 2:
        feature = "clearly" if fit[best] - rival >= CLEARLY_BETTER else "narrowly"
        is_on_point = share(view.subject, lost.terms) >= KEPT
        if feature == "clearly" and (not step.documents or (is_on_point and gives_nothing(view.answer))):
            feature = "unanswered"
        source = next((s.made for s in step.sources if lost.terms <= s.made.terms), step.input)
        yield Observation(
            feature, f"dropped the best match, {quoted(lost.raw)}", [(source, lost.raw), (step.made, None)]
        )


def _best_sentence(text: Text, asked: set[str]) -> Text:
    return max(text.sentences, key=lambda sentence: len(asked & sentence.terms), default=text)


@check(
    "context_lost",
    "Documents or a tool's result were cut or left out before the model saw them.",
    types=("retriever", "reranker", "tool"),
    family="context_loss",
    proofs=("all", "cut"),
    excusable=True,
)
def context_lost(step: Step, view: TraceView) -> Iterator[Observation]:
    later = view.after(step, REACH)
    readers = [other for other in later if other.context and not other.failed and (step.call or not lookups_of(other))]
    if (
        not readers
        or view.is_log
        or went_wrong(step)
        or step.made.is_unknown
        or any(r.partial or r.news.is_unknown for r in readers[:1])
    ):
        return
    between = [other for other in later if other.index < readers[0].index]
    if any(_takes_over(other, step) for other in between) or (step.kind == "tool" and not (step.call or step.sources)):
        return
    texts = [d.text for d in step.documents if len(d.text.words) > 3] or [text for _, text in step.made.pieces]
    own = terms_of(texts) - view.question.terms
    if step.kind == "tool":
        own -= step.input.terms | {str(leaf) for key, leaf in step.made.fields if key in STATUS_KEYS}
    lacking: dict[str, set[str]] = {}  # By component, since several calls of one may each read a part.
    for other in later:
        if other.context:
            lacking[other.component] = other.context.lacks(lacking.get(other.component, own))
    missing = min(lacking.values(), key=len)
    if not missing or (step.kind == "tool" and missing <= step.made.numbers and _is_converted(step, readers[0])):
        return
    sentences = [sentence for text in texts for sentence in text.sentences if sentence.terms & own][:MOST_SENTENCES]
    arrived = [1 - len(sentence.terms & missing) / len(sentence.terms & own) for sentence in sentences]
    fit = relevance(view.subject or query_of(step).terms, sentences)
    best = max(range(len(sentences)), key=fit.__getitem__)
    # A cut in the last word of a sentence may leave its stem, and so show only in the next one.
    damaged = (s for s, after in pairwise([*sentences, Text("")]) if not missing.isdisjoint(s.terms | after.terms))
    whole = {(*sentence.words[:OPENING],) for sentence in sentences if missing.isdisjoint(sentence.terms)}
    damaged = (s for s in damaged if missing.isdisjoint(s.terms) or (*s.words[:OPENING],) not in whole)
    cut = next((s for s in damaged if _is_cut(s, readers[0]) or _breaks_off(s, texts, readers[0])), None)
    others_found = any(
        other.fetches and other is not step and other in view.path for other in (*view.before(step, 3), *between)
    )
    if max(arrived) < KEPT and not cut:
        is_spare = not step.call and (others_found or (step.documents and fit[best] < RELEVANT))
        feature, lost, did = "one_of_several" if is_spare else "all", sentences[best], "left out"
    elif cut:
        feature, lost, did = (
            "cut" if cut is sentences[best] or arrived[best] < KEPT or gives_nothing(view.answer) else "cut_elsewhere",
            cut,
            "cut short",
        )
    elif arrived[best] < KEPT and fit[best] >= RELEVANT:
        feature, lost, did = "best", sentences[best], "left out"
    elif min(arrived) < KEPT:
        worst = max(range(len(sentences)), key=lambda at: (arrived[at] < KEPT, fit[at], -arrived[at]))
        feature, lost, did = "part" if fit[worst] else "aside", sentences[worst], "left out"
    else:
        return
    if readers[0].sources.get(step) == "tool_call" and feature not in ("all", "cut"):
        return
    if step.kind == "tool" and not step.call and not step.documents:  # Code is meant to pick from a record or a page.
        if feature == "aside" or any(_works_from(other, step) for other in between):
            return
        feature = "all" if feature == "all" else "part"
    passing = [
        other for other in between if other.kind in ("code", "select") and not other.label and other in view.path
    ]
    culprit = _loser(lost.terms & missing, [step, *passing] if step.kind == "select" else passing)
    pointers: list[Pointer] = [
        (step.made, lost.raw),
        (culprit.made if culprit else readers[0].news, lost.terms - missing),
    ]
    message = f"{did if culprit else 'was not given all of'} {quoted(lost.raw)}, which {step.name} had found"
    yield Observation(feature, message, pointers, culprit or readers[0])


def _works_from(other: Step, tool: Step) -> bool:
    """Whether it is code that works fields of its own out of a record, so that the model has no need of that."""
    is_form = other.kind in ("code", "decision") and other.type != "prompt" and len(other.made.fields) > 1
    return is_form and tool in other.sources and not other.made.terms <= other.given_terms


def _loser(terms: set[str], passing: list[Step]) -> Step | None:
    """The first step whose output lacks the terms, unless it was not given them by one that hides its documents."""
    hiding = None
    for step in passing:
        if step.kind == "select" and not terms_of(each.text for each in step.made.documents or ()):
            hiding = step
        elif step.made.recorded and not terms <= step.made.terms:
            is_innocent = step.made.terms <= step.input.terms and not terms <= step.input.terms
            return hiding if hiding and is_innocent else step
    return None


def _is_converted(tool: Step, reader: Step) -> bool:
    """Whether its figures arrived in another form, as cents and rounded ones do."""
    given = Figures([tool.made.text])
    arrived = (value for value in reader.news.text.values[-MOST_SENTENCES:] if not value.is_count)
    return any(map(given.holders, arrived))


def _takes_over(other: Step, step: Step) -> bool:
    """A reranker is meant to drop documents, and a search may be tried again: the last of them is what counts."""
    if other.kind == "select":
        whole = {document.text for document in other.documents_given}
        return not other.failed and all(document.text in whole for document in other.documents)
    return other.fetches and not step.call and (step in other.sources or other.component == step.component)


def _is_cut(sentence: Text, reader: Step) -> bool:
    """Whether its opening arrived, and not its end."""
    assert reader.context
    opening, ending = (f" {' '.join(words)} " for words in (sentence.words[:OPENING], sentence.words[-OPENING:]))
    holders = [entry.text for entry in reader.context.new if opening in entry.text.spaced]
    return len(sentence.words) > 5 and bool(holders) and not any(ending in text.spaced for text in holders)


def _breaks_off(sentence: Text, texts: list[Text], reader: Step) -> bool:
    """Whether its text arrived up to its very first letters, and the line ends within it."""
    assert reader.context
    whole = next(text.raw for text in texts if sentence in text.sentences)
    start = whole.find(sentence.raw)
    lead = whole[max(start - LEAD, 0) : start]
    ends = (entry.text.raw.partition(lead)[2].partition("\n")[0] for entry in reader.context.new) if start > 0 else ()
    return any(end and end != sentence.raw and sentence.raw.startswith(end) for end in ends)


@check(
    "question_lost",
    "The question is not in the prompt of the model that answers it, or only part of it is.",
    types=("transform",),
    family="context_loss",
    proofs=("cut",),
    excusable=True,
)
def question_lost(step: Step, view: TraceView) -> Iterator[Observation]:
    readers = [consumer for consumer in step.consumers if consumer.context and step.made.terms <= consumer.input.terms]
    if not readers or len(view.subject) < 2 or all(text is not view.question for _, text in step.input.pieces[:20]):
        return
    assert readers[0].context
    if readers[0] is not view.author and follows_a_model(step):
        return  # It passes on a model's rewording.
    if (lost := readers[0].context.lacks(view.subject)) and not readers[0].context.is_partial:
        asking = [each for each in view.question.sentences if "?" in each.raw] or view.question.sentences[:1]
        is_cut = any(_is_cut(sentence, readers[0]) for sentence in asking)
        message = f"left {quoted(view.question.as_written(lost))} of the question out of the prompt"
        yield Observation("cut" if is_cut else "absent", message, [(step.input, view.question.raw), (step.made, None)])
