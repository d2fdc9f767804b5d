"""Whether a model that answered from documents took the passage that best matches what it was asked."""

from collections.abc import Iterator

from detection.checks.registry import check
from detection.checks.retrieval import nearest_search, query_of
from detection.findings import Finding
from detection.matching import matches, negations
from detection.outcomes import gives_nothing
from detection.steps import Step, once_per_step
from detection.text import Text, share
from detection.view import TraceView, makers

MOST_PASSAGES = 400
FEW_OTHER_TERMS = 4


class Reading:
    """How the passages that a model was shown match its question, and which of them its reply draws on."""

    def __init__(self, reply: Text, asked: set[str], passages: list[Text]) -> None:
        self.reply, self.asked = reply, asked
        self.fit = dict(zip(passages, matches(asked, passages), strict=True))
        self.best = max(passages, key=self.fit.__getitem__)
        said = reply.terms - asked
        said = (said & (reply.numbers | reply.names)) or said
        used = [self.fit[passage] for passage in passages if said and share(said, passage.terms) >= 0.6]
        self.margin = self.fit[self.best] - max(used) if used else None

    @property
    def is_forced(self) -> bool:
        """Whether it took the best passage, and that leaves no other answer to give."""
        left = self.best.terms - self.asked - self.reply.terms
        return self.margin is not None and self.margin <= 0.1 and len(left) <= FEW_OTHER_TERMS


@once_per_step
def reading_of(step: Step, view: TraceView) -> Reading | None:
    search = nearest_search(step) if step.kind == "model" else None
    if not search or step.made.calls or not step.input.recorded:
        return None
    asked = query_of(search, view).terms
    if any(view.question.spaced in text.spaced for _, text in step.input.pieces) and _has_one_query(view):
        asked = view.subject or asked
    offered = [p for p in step.input.passages[:MOST_PASSAGES] if p.raw[-1:] not in "?？؟"]
    passages = [p for p in offered if share(p.terms, search.content_terms) > 0.7 and p.terms - asked]
    return Reading(step.made.said, asked, passages) if passages else None


def _has_one_query(view: TraceView) -> bool:
    return len({query_of(step, view) for step in view.work[:MOST_PASSAGES] if step.kind == "search"}) == 1


@check(
    "doubtful_reading",
    "A model passed over the passage that best matches its question. It only helps to rank suspects.",
    types=("llm",),
    family="reasoning_error",
    severity="info",
)
def doubtful_reading(step: Step, view: TraceView) -> Iterator[Finding]:
    if not (reading := reading_of(step, view)):
        return
    if any(m.kind == "model" and share(reading.reply.terms, m.made.terms) > 0.8 for m in makers(step)):
        return  # It repeats a draft.
    reply, asked, best = reading.reply, reading.asked, reading.best
    finding = Finding(0, "", [(step.made, reply.terms - asked), (step.input, best.raw)], symptom=True)
    if gives_nothing(reply):
        if share(asked, best.terms) >= 0.7:
            finding.score, finding.family = 0.45, "refusal"
            finding.message = "gave no answer though a passage matches the question"
    elif negations(reply) > negations(best) and share(asked | best.terms, reply.terms) > 0.25:
        finding.score, finding.family = 0.39, "hallucination"
        finding.message = "denies something where its best source does not"
    elif reading.margin is not None and reading.margin > 0.1:
        finding.score = min(0.15 + reading.margin, 0.49)
        finding.message = "answered from a passage that matches the question less well than another"
    elif reading.margin is not None and not reading.is_forced and not asked <= best.terms:
        finding.score, finding.message = 0.28, "took its answer from a passage that only partly matches the question"
    yield finding
