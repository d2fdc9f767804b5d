"""How well the passages at each step fit the question and the expected answer, by words or by the encoder."""

from collections.abc import Callable, Iterator

from detection.findings import quoted
from detection.readers.encoder import Encoder
from detection.run.steps import Step
from detection.run.view import plans, query_of, writer_of
from detection.text import Text, share
from detection.text.passage import relevance
from forensics.clues import Clue, excuse, hint, told
from forensics.lineage.following import Lineage
from forensics.ranking.priors import part_of

MOST_STEPS, MOST_SENTENCES, MOST_ENCODED = 8, 400, 4
FEWEST_WORDS = 5
MIDDLING = 0.55  # About the fit of a passage that may or may not hold the answer.
ARRIVED = 0.8
Fit = Callable[[Text, list[Text]], float]


def clues(lineage: Lineage, encoder: Encoder | None) -> Iterator[Clue]:
    view = lineage.view
    holders = [step for step in lineage.steps if step.view is view and step.kind in ("search", "select")]
    holders = [step for step in holders if step.documents][-MOST_STEPS:]
    searches = [step for step in holders if step.kind == "search"]
    if not searches or not view.subject or _has_hops(lineage, searches):
        return
    measures: dict[str, Fit] = {"words": _overlap}
    if encoder:
        measures["meaning"] = lambda text, documents: max(
            encoder.similarities([text.raw], _likeliest(text, documents))[0], default=0
        )
    for reader, fit in measures.items():
        yield from _along_the_way(lineage, holders, f"{reader} of the question", view.question, fit)
        yield from _of_query(lineage, searches[0], holders, reader, fit)
        if lineage.right.is_prose:
            yield from _along_the_way(lineage, holders, f"{reader} of the expected answer", lineage.right.text, fit)


def _has_hops(lineage: Lineage, searches: list[Step]) -> bool:
    """Then no one lookup need fit the question. A search for a schema is a hop before the query."""
    models = [step for step in lineage.steps if step.kind == "model" and step.index > searches[0].index]
    return bool(models) and any(
        step.index > models[0].index and step in lineage.path for step in lineage.view.fetchers if step.input.terms
    )


def _overlap(text: Text, documents: list[Text]) -> float:
    return max((share(text.terms, passage.terms) for passage in sentences_of(documents)), default=0)


def _likeliest(text: Text, documents: list[Text]) -> list[str]:
    """The documents and the sentences that share most words with the text."""
    found = []
    for passages in (documents, sentences_of(documents)):
        ranked = sorted(zip(relevance(text.terms, passages), passages, strict=True), key=lambda pair: -pair[0])
        found += [passage.raw for _, passage in ranked[:MOST_ENCODED]]
    return found


def sentences_of(texts: list[Text]) -> list[Text]:
    return [each for text in texts for each in text.sentences if len(each.words) >= FEWEST_WORDS][:MOST_SENTENCES]


def _fits(text: Text, holders: list[Step], fit: Fit) -> dict[Step, float]:
    return {step: fit(text, [document.text for document in step.documents]) for step in holders}


def _losses(fits: dict[Step, float], name: str, text: Text) -> Iterator[Clue]:
    for step in (step for step in fits if step.kind == "select"):
        if earlier := [fits[other] for other in fits if other.index < step.index and other in step.sources]:
            nearest = max((other for other in fits if other in step.sources), key=lambda other: other.index)
            fall = (fits[nearest] if nearest.kind == "select" else max(earlier)) - fits[step]
            message = f"dropped the passage that best fits {quoted(text.raw)}"
            pointers = (step.input, text.terms), (step.made, None)
            yield told(step, f"loses the {name}", message, *pointers, value=min(6 * max(fall, 0), 2))


def _shortfall(fit: float, lineage: Lineage) -> float:
    """A passage that fits excuses its search, unless it lacks the expected value: then it is likely to be wrong."""
    return 4 * (max(MIDDLING - fit, 0) if lineage.state == "absent" else MIDDLING - fit)


def _along_the_way(lineage: Lineage, holders: list[Step], name: str, text: Text, fit: Fit) -> Iterator[Clue]:
    """Low at the searches, they never found the passage. Falling at a later step, that step lost it."""
    fits = _fits(text, holders, fit)
    searches = [step for step in holders if step.kind == "search"]
    for step in searches:
        message = f"found no passage that fits {quoted(text.raw)} well"
        value = _shortfall(max(fits[each] for each in searches), lineage)
        yield told(step, f"misses the {name}", message, (step.made, text.terms), value=value)
    yield from _losses(fits, name, text)
    if (author := lineage.author) and (context := author.context):
        found = [document.text for document in holders[-1].documents]
        own = fit(text, [each for each in found if len(context.lacks(each.terms)) <= (1 - ARRIVED) * len(each.terms)])
        message = f"was given a passage that fits {quoted(text.raw)}, and did not answer from it"
        pointers = (author.input, text.terms), (author.made, None)
        yield told(author, f"had the {name}", message, *pointers, value=max(4 * (own - MIDDLING), -1))
        for step in lineage.steps:
            if holders[-1].index < step.index < author.index and part_of(step) in ("prompt", "code"):
                yield hint(step, f"leaves out the {name}", 2 * max(fits[holders[-1]] - own, 0))


def _of_query(lineage: Lineage, search: Step, holders: list[Step], reader: str, fit: Fit) -> Iterator[Clue]:
    """Results that fit a rewritten query and not the question were asked for wrongly."""
    writer, question = writer_of(search), search.view.question
    if not writer or not (writer.acts or plans(writer) or writer.kind == "code"):
        return
    query = writer.made.said if plans(writer) else query_of(search)
    if query is not question and query.terms:
        fits = _fits(query, holders, fit)
        found = _fits(question, [search], fit)[search]
        drift = fits[search] - found
        message = f"searched for {quoted(query.raw)}, which is not what {quoted(question.raw)} asks"
        pointers = (writer.made, None), (writer.input, question.terms)
        yield told(
            writer, f"drifts from the {reader} of the question", message, *pointers, family="bad_query", value=4 * drift
        )
        yield hint(search, f"misses the {reader} of the query", _shortfall(fits[search], lineage))
        yield excuse(writer, f"found the {reader} of the question", 4 * max(found - MIDDLING, 0))
        yield from _losses(fits, f"{reader} of the query", query)
