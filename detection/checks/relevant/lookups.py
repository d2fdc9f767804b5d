"""Whether a search or a tool came back with something about what it was asked."""

from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.soft_errors import went_wrong
from detection.run.steps import Step
from detection.run.view import TraceView, made_up_for_by, query_of
from detection.text import Text, absent
from detection.text.figures import MISSING, Figures
from detection.text.values import shape

OFF_TOPIC, PARTLY = 0.25, 0.5  # The share of a query's terms in the document that holds most.
MOST_FIELDS, LONGEST_NAME = 60, 4


@check(
    "irrelevant_documents",
    "The documents found do not mention what was asked.",
    types=("retriever",),
    family="retrieval_miss",
    excusable=True,
)
def irrelevant_documents(step: Step, view: TraceView) -> Iterator[Observation]:
    query, texts = query_of(step), [document.text for document in step.documents if document.text.words]
    if not texts or len(query.terms) < 2 or query.language != texts[0].language or query.is_masked:
        return
    lacking = min((absent(query.terms, text.terms) for text in texts), key=len)
    held = 1 - len(lacking) / len(query.terms)
    keys = absent((query.names | query.numbers | view.keys) & query.terms, step.made.terms)
    pointers: list[Pointer] = [(step.input, lacking), (step.made, None)]
    if held < OFF_TOPIC:
        yield Observation("off_topic", f"found nothing about {quoted(query.raw)}", pointers)
    elif keys:
        yield Observation("key_missing", f"found no document that mentions {quoted(query.as_written(keys))}", pointers)
    elif held < PARTLY:
        yield Observation("partly", f"found no document with most of {quoted(query.raw)}", pointers)


@check(
    "wrong_entity",
    "A reply is about another thing than the one asked for.",
    types=("tool",),
    family="bad_tool_result",
    proofs=("other_id", "other_code"),
    excusable=True,
)
def wrong_entity(step: Step, view: TraceView) -> Iterator[Observation]:
    if went_wrong(step) or step.made.is_unknown or step.made.documents:
        return
    for key, leaf in step.input.fields[:MOST_FIELDS]:
        asked = view.texts[str(leaf)] if type(leaf) in (str, int) else None
        if not asked or not asked.terms or len(asked.words) > LONGEST_NAME:
            continue
        others = [
            view.texts[str(value)]
            for name, value in step.made.fields[:MOST_FIELDS]
            if name == key and type(value) is type(leaf)
        ]
        echoed = any(view.texts[str(value)].words == asked.words for _, value in step.made.fields[:MOST_FIELDS])
        if echoed or _holds(others[0] if len(others) == 1 and asked.numbers else step.made.text, asked):
            continue
        feature = (
            next(filter(None, (_kind_of_swap(asked, other) for other in others)), None) if len(others) == 1 else None
        )
        if not others and asked.values and asked.values[0].kind == "code":
            others = [
                Text(v.written) for v in step.made.text.values[:MOST_FIELDS] if shape(v.written) == shape(asked.raw)
            ]
            feature = "like_id" if others and not (step.call and step.call[0].writes) else None
        if feature and not (made_up_for_by(step) and _holds_later(step, asked)):
            message = f"was asked for {quoted(asked.raw)} and returned {quoted(others[0].raw)}"
            yield Observation(feature, message, [(step.made, others[0].raw), (step.input, asked.raw)])


def _holds(text: Text, asked: Text) -> bool:
    if asked.values and asked.values[0].kind in ("date", "time"):
        return Figures([text]).stated(asked.values[0]) is not MISSING
    return asked.spaced in text.spaced if asked.numbers else not asked.terms.isdisjoint(text.terms)


def _holds_later(step: Step, asked: Text) -> bool:
    retry = made_up_for_by(step)
    return bool(retry and _holds(retry.made.text, asked))


def _kind_of_swap(asked: Text, other: Text) -> str | None:
    """A code may come back as its name, and a name in another language, so only two ids or codes prove a swap."""
    if asked.numbers:
        return "other_id" if shape(asked.raw) == shape(other.raw) and len(asked.raw) > 2 else None
    is_alike = asked.raw.isupper() == other.raw.isupper() and asked.raw[:3].lower() != other.raw[:3].lower()
    if not (is_alike and other.terms and not other.numbers and len(other.words) <= LONGEST_NAME):
        return None
    return "other_code" if asked.raw.isupper() else "other_name"
