"""How well the passages at each step fit the question and the expected answer, by words or by the encoder."""

from collections.abc import Callable, Iterator
from math import exp
from typing import NamedTuple

from detection.findings import quoted
from detection.grounding.lexicon import FRAMING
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
MIDDLING, SPREAD = 0.55, 0.12  # The fit of a passage that may or may not hold the answer, and how far that doubt goes.
ARRIVED = 0.8
DRAWN = 0.5  # The share of an answer's own terms that a passage it rests on has.


class Match(NamedTuple):
    fit: float
    passage: Text

    @property
    def chance(self) -> float:
        """That it holds the answer."""
        return 1 / (1 + exp((MIDDLING - self.fit) / SPREAD))


NO_MATCH = Match(0, Text(""))
Matcher = Callable[[Text, list[Text]], Match]


def clues(lineage: Lineage, encoder: Encoder | None) -> Iterator[Clue]:
    view = lineage.view
    holders = [step for step in lineage.steps if step.view is view and step.kind in ("search", "select")]
    holders = [step for step in holders if step.documents][-MOST_STEPS:]
    searches = [step for step in holders if step.kind == "search"]
    if not searches or not view.subject or _has_hops(lineage, searches):
        return
    matchers: dict[str, Matcher] = {"words": _by_words}
    if encoder:
        matchers["meaning"] = lambda text, documents: _by_meaning(text, documents, encoder)
    for reader, match in matchers.items():
        yield from _along_the_way(lineage, holders, f"{reader} of the question", view.question, match)
        yield from _of_query(lineage, searches[0], holders, reader, match)
        if lineage.right.is_prose:
            yield from _along_the_way(lineage, holders, f"{reader} of the expected answer", lineage.right.text, match)


def _has_hops(lineage: Lineage, searches: list[Step]) -> bool:
    """Then no one lookup need fit the question. A search for a schema is a hop before the query."""
    models = [step for step in lineage.steps if step.kind == "model" and step.index > searches[0].index]
    return bool(models) and any(
        step.index > models[0].index and step in lineage.path for step in lineage.view.fetchers if step.input.terms
    )


def _best(fits: list[float], passages: list[Text]) -> Match:
    return max(map(Match, fits, passages), key=lambda each: each.fit, default=NO_MATCH)


def _by_words(text: Text, documents: list[Text]) -> Match:
    sentences = sentences_of(documents)
    return _best([share(text.terms, each.terms) for each in sentences], sentences)


def _by_meaning(text: Text, documents: list[Text], encoder: Encoder) -> Match:
    """Of the documents and the sentences that share most words with the text."""
    likeliest = []
    for passages in (documents, sentences_of(documents)):
        ranked = sorted(zip(relevance(text.terms, passages), passages, strict=True), key=lambda pair: -pair[0])
        likeliest += [passage for _, passage in ranked[:MOST_ENCODED]]
    return _best(encoder.similarities([text.raw], [each.raw for each in likeliest])[0], likeliest)


def sentences_of(texts: list[Text]) -> list[Text]:
    return [each for text in texts for each in text.sentences if len(each.words) >= FEWEST_WORDS][:MOST_SENTENCES]


def _matches(text: Text, holders: list[Step], match: Matcher) -> dict[Step, Match]:
    return {step: match(text, [document.text for document in step.documents]) for step in holders}


def _losses(matches: dict[Step, Match], name: str, text: Text) -> Iterator[Clue]:
    """To drop the best of several passages matters only as far as it may have held the answer."""
    for step in (step for step in matches if step.kind == "select"):
        if sources := [other for other in matches if other in step.sources]:
            nearest = sources[-1:] if sources[-1].kind == "select" else sources
            best = max((matches[other] for other in nearest), key=lambda each: each.fit)
            if (fall := best.chance - matches[step].chance) > 0:
                message = f"dropped {quoted(best.passage.raw)}, the passage that best fits {quoted(text.raw)}"
                pointers = (nearest[-1].made, best.passage.terms), (step.made, matches[step].passage.terms)
                yield told(step, f"loses the {name}", message, *pointers, value=4 * fall)
            else:
                yield excuse(step, f"keeps the {name}")


def _shortfall(fit: float, lineage: Lineage) -> float:
    """A passage that fits excuses its search, unless it lacks the expected value: then it is likely to be wrong."""
    return 4 * (max(MIDDLING - fit, 0) if lineage.state == "absent" else MIDDLING - fit)


def _along_the_way(lineage: Lineage, holders: list[Step], name: str, text: Text, match: Matcher) -> Iterator[Clue]:
    """Low at the searches, they never found the passage. Falling at a later step, that step lost it."""
    matches = _matches(text, holders, match)
    searches = [step for step in holders if step.kind == "search"]
    for step in searches:
        message = f"found no passage that fits {quoted(text.raw)} well"
        value = _shortfall(max(matches[each].fit for each in searches), lineage)
        yield told(step, f"misses the {name}", message, (step.made, text.terms), value=value)
    yield from _losses(matches, name, text)
    if (author := lineage.author) and (context := author.context):
        found = [document.text for document in holders[-1].documents]
        arrived = [each for each in found if len(context.lacks(each.terms)) <= (1 - ARRIVED) * len(each.terms)]
        own = match(text, arrived)
        yield _of_author(author, name, text, own)
        for step in lineage.steps:
            if holders[-1].index < step.index < author.index and part_of(step) in ("prompt", "code"):
                yield hint(step, f"leaves out the {name}", 4 * max(matches[holders[-1]].chance - own.chance, 0))


def _of_author(author: Step, name: str, text: Text, own: Match) -> Clue:
    said, value = author.made.said, 4 * max(own.fit - MIDDLING, 0)
    terms = said.terms - author.view.question.terms - FRAMING
    if terms <= own.passage.terms and share(own.passage.terms, said.terms) >= ARRIVED:
        return excuse(author, f"restates the {name}", value)
    if terms and share(terms & (said.numbers | said.names) or terms, own.passage.terms) > DRAWN:
        return Clue(author, f"answers {'tersely ' * is_terse(author)}from the {name}", value)
    message = f"was given {quoted(own.passage.raw)}, which fits {quoted(text.raw)}, and did not answer from it"
    pointers = (author.input, own.passage.terms), (author.made, None)
    return told(author, f"ignores the {name}", message, *pointers, value=value)


def is_terse(step: Step) -> bool:
    """A model that only points at a few words may point at the wrong ones of the right sentence."""
    return len(step.made.said.words) < FEWEST_WORDS and step is step.view.author


def _of_query(lineage: Lineage, search: Step, holders: list[Step], reader: str, match: Matcher) -> Iterator[Clue]:
    """Where the question was rewritten, a search and a reranker can only be held to the query."""
    writer = writer_of(search)
    if not writer or not (writer.acts or plans(writer) or writer.kind == "code"):
        return
    query = writer.made.said if plans(writer) else query_of(search)
    if query is not search.view.question and query.terms:
        matches = _matches(query, holders, match)
        yield hint(search, f"misses the {reader} of the query", _shortfall(matches[search].fit, lineage))
        yield from _losses(matches, f"{reader} of the query", query)
