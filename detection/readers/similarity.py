"""What the encoder sees in a run. Words pick the few passages that are worth its time."""

from collections.abc import Sequence

from detection.checks.supported.answers import grounding_of
from detection.readers.encoder import Encoder
from detection.run.context import OWN_ROLES
from detection.run.view import TraceView
from detection.scoring.weights import Features
from detection.text import Text
from detection.text.passage import relevance

MOST_CLAIMS, MOST_CANDIDATES = 6, 2000
NEAREST = 3  # The passages that are encoded for each text.
FEWEST_WORDS = 4
SUPPORTED = 0.7  # About the cosine of a faithful sentence with its source.


def closeness(text: Text, passages: Sequence[Text], encoder: Encoder) -> float:
    """The cosine of the text with the nearest of the passages."""
    passages = passages[-MOST_CANDIDATES:]
    fit = relevance(text.terms, passages)
    nearest = sorted(range(len(passages)), key=lambda place: -fit[place])[:NEAREST]
    return max(encoder.similarities([text.raw], [passages[place].raw for place in nearest])[0], default=0)


def has_claims(view: TraceView) -> bool:
    """Whether the answer says something in words of its own about documents that were found."""
    grounding = grounding_of(view.author) if view.author else None
    return bool(grounding and grounding.statements) and any(step.kind == "search" for step in view.fetchers)


def of_answer(view: TraceView, encoder: Encoder) -> Features:
    """How far the answer's own sentences are from anything that its author was given."""
    grounding = grounding_of(view.author) if view.author else None
    assert grounding
    assert view.author
    assert view.author.context
    given = (entry.text for entry in view.author.context.entries if entry.role not in OWN_ROLES)
    passages = [sentence for text in given for sentence in text.sentences if len(sentence.words) >= FEWEST_WORDS]
    gaps = [SUPPORTED - closeness(Text(claim), passages, encoder) for claim in grounding.statements[:MOST_CLAIMS]]
    return {"encoded": 1, "widest_gap": max(gaps), "gaps": sum(max(gap, 0) for gap in gaps)}
