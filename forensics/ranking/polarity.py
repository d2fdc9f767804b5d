"""Whether the answer says yes where the sentence that it rests on says no, or the reverse."""

import re
from collections.abc import Iterator

from detection.findings import quoted
from detection.grounding.denials import denies
from detection.grounding.lexicon import FRAMING
from detection.run.context import OWN_ROLES
from detection.run.soft_errors import gives_nothing
from detection.run.steps import Step
from detection.text import Text, share
from forensics.clues import Clue, told
from forensics.lineage.following import Lineage

MOST_AUTHORS, MOST_SENTENCES, MOST_CLAIMS, MOST_ENTRIES = 4, 300, 4, 12
FEWEST_SHARED = 2
_CLAUSE = re.compile(r"[;:,]\s|,(?=[\"{])|\s(?:but|though|although|and|so|because)\s")


def clues(lineage: Lineage) -> Iterator[Clue]:
    authors = [step for step in lineage.steps if step is step.view.author and step.context]
    for step in authors[-MOST_AUTHORS:]:
        if not gives_nothing(step.made.said):
            yield from _of_author(step, lineage.right.text)


def _clauses(text: Text) -> list[Text]:
    return [Text(raw) for sentence in text.sentences[:MOST_SENTENCES] for raw in _CLAUSE.split(sentence.raw)]


def _nearest(terms: set[str], texts: list[Text]) -> Text | None:
    best = max(texts, key=lambda text: (len(terms & text.terms), -len(text.terms)), default=None)
    return best if best and len(terms & best.terms) >= min(FEWEST_SHARED, max(len(terms), 1)) else None


def _of_author(step: Step, expected: Text) -> Iterator[Clue]:
    assert step.context
    said, asked = step.made.said, step.view.question
    entries = (each for each in step.context.entries[-MOST_ENTRIES:] if each.role not in (*OWN_ROLES, "tools"))
    given = [
        clause
        for entry in entries
        for clause in _clauses(entry.text)
        if not (clause.raw.rstrip().endswith("?") or clause.terms <= asked.terms)
    ][-MOST_SENTENCES:]
    for claim in _clauses(said)[:MOST_CLAIMS]:
        source = _nearest(claim.terms - FRAMING, given)
        is_none = denies(claim) and "0" in step.news.text.numbers
        if source and denies(source) != denies(claim) and not (is_none or claim.raw.endswith("?")):
            message = f"wrote {quoted(claim.raw)} where its input says {quoted(source.raw)}"
            pointers = (step.made, claim.raw), (step.input, source.raw)
            fit = share(claim.terms - FRAMING, source.terms)
            yield told(step, "reverses its source", message, *pointers, family="reasoning_error", value=fit)
            break
    for claim in _clauses(expected)[:MOST_CLAIMS]:
        own, source = _nearest(claim.terms, _clauses(said)), _nearest(claim.terms, given)
        if own and denies(own) != denies(claim):
            if source and denies(source) == denies(claim):
                message = f"was given {quoted(source.raw)} but wrote {quoted(own.raw)}"
                pointers = (step.input, source.raw), (step.made, own.raw)
                yield told(step, "was given the expected stance", message, *pointers, family="reasoning_error")
            elif not source:
                message = f"wrote {quoted(own.raw)}, which nothing that it was given supports"
                yield told(step, "took a stance of its own", message, (step.made, own.raw), family="hallucination")
            return
