"""How well the passages at each step fit the question and the expected answer, by words or by the encoder."""

from collections.abc import Callable, Iterator

from detection.findings import quoted
from detection.readers.encoder import Encoder
from detection.run.steps import Step
from detection.run.view import query_of
from detection.text import Text, share
from detection.text.passage import relevance
from forensics.clues import Clue, told
from forensics.lineage.following import Lineage
from forensics.ranking.priors import part_of

MOST_STEPS, MOST_SENTENCES, MOST_ENCODED = 8, 400, 5
FEWEST_WORDS = 5
MIDDLING = 0.55  # About the fit of a passage that may or may not hold the answer.
ARRIVED = 0.8
Fit = Callable[[Text, list[Text]], float]


def clues(lineage: Lineage, encoder: Encoder | None) -> Iterator[Clue]:
    view = lineage.view
    holders = [
        step for step in lineage.steps if step.view is view and step.kind in ("search", "select") and step.documents
    ]
    if not holders:
        return
    yield from _of_readers(lineage, holders)
    measures: dict[str, Fit] = {"words": _overlap}
    if encoder:
        measures["meaning"] = lambda text, documents: max(
            encoder.similarities([text.raw], _likeliest(text, documents))[0], default=0
        )
    for reader, fit in measures.items() if view.subject else ():
        yield from _along_the_way(lineage, holders[-MOST_STEPS:], f"{reader} of the question", view.question, fit)
        if lineage.right.is_prose:
            yield from _along_the_way(
                lineage, holders[-MOST_STEPS:], f"{reader} of the expected answer", lineage.right.text, fit
            )


def _overlap(text: Text, documents: list[Text]) -> float:
    return max((share(text.terms, passage.terms) for passage in _sentences(documents)), default=0)


def _likeliest(text: Text, documents: list[Text]) -> list[str]:
    ranked = sorted(zip(relevance(text.terms, documents), documents, strict=True), key=lambda pair: -pair[0])
    return [document.raw for _, document in ranked[:MOST_ENCODED]]


def _sentences(texts: list[Text]) -> list[Text]:
    return [each for text in texts for each in text.sentences if len(each.words) >= FEWEST_WORDS][:MOST_SENTENCES]


def _along_the_way(lineage: Lineage, holders: list[Step], name: str, text: Text, fit: Fit) -> Iterator[Clue]:
    """Low at a search, it never found the passage. Falling at a later step, that step lost it."""
    fits = {step: fit(text, [document.text for document in step.documents]) for step in holders}
    searches = [step for step in holders if step.kind == "search"]
    has_hops = (
        any(other.kind == "model" and searches[0].index < other.index < searches[-1].index for other in lineage.steps)
        if searches
        else False
    )
    for step in () if has_hops else holders:  # No one hop need fit the question.
        if step.kind == "search":
            message = f"found no passage that fits {quoted(text.raw)} well"
            yield told(step, f"misses the {name}", message, (step.made, text.terms), value=MIDDLING - fits[step])
        elif earlier := [fits[other] for other in holders if other.index < step.index and other in step.sources]:
            message, fall = f"dropped the passage that best fits {quoted(text.raw)}", max(earlier) - fits[step]
            yield told(
                step, f"loses the {name}", message, (step.input, text.terms), (step.made, None), value=3 * max(fall, 0)
            )
    if not has_hops and (author := lineage.author) and (context := author.context):
        found = [document.text for document in holders[-1].documents]
        own = fit(text, [each for each in found if len(context.lacks(each.terms)) <= (1 - ARRIVED) * len(each.terms)])
        message = f"was given a passage that fits {quoted(text.raw)}, and did not answer from it"
        yield told(
            author, f"had the {name}", message, (author.input, text.terms), (author.made, None), value=own - MIDDLING
        )
        for step in lineage.steps:
            if holders[-1].index < step.index < author.index and part_of(step) in ("prompt", "code"):
                yield Clue(step, f"leaves out the {name}", max(fits[holders[-1]] - own, 0))


def _of_readers(lineage: Lineage, holders: list[Step]) -> Iterator[Clue]:
    """Whether each model that read passages took its answer from the one that best fits what it was asked."""
    for step in lineage.steps:
        last = next((holder for holder in reversed(holders) if holder.index < step.index), None)
        if not (last and step.context) or step.acts or last not in lineage.view.before(step, MOST_STEPS // 2):
            continue
        asked = (
            lineage.view.subject if step is lineage.author and len(holders) < MOST_STEPS // 2 else query_of(last).terms
        )
        passages, said = _sentences([document.text for document in last.documents]), step.made.said.terms - asked
        fit, drawn = relevance(asked, passages), [share(said, passage.terms) for passage in passages]
        if not said or max(drawn, default=0) < MIDDLING:
            continue
        used = max(score for score, amount in zip(fit, drawn, strict=True) if amount == max(drawn))
        if used < max(fit):
            best = passages[fit.index(max(fit))]
            message = f"answered from another passage than the best match, {quoted(best.raw)}"
            yield told(
                step,
                "passed over the best match",
                message,
                (last.made, best.raw),
                (step.made, None),
                value=2 * (max(fit) - used),
            )
        else:
            yield Clue(step, f"read the best match: {part_of(step)}", used)
            search = next(
                (holder for holder in reversed(holders) if holder.kind == "search" and holder.index < step.index), last
            )
            yield Clue(search, "gave the reader a poor match", max(ARRIVED - used, 0) * 2)
