"""Reads the review form on a trace's page."""

from evals.reviews.services import Feedback, review, review_of
from forensics.models import Diagnosis
from tracelens.api.base import read_query
from tracelens.console.access import ProjectRequest
from tracelens.console.evals.datasets import typed
from tracelens.console.idempotency import unchanged


def save(request: ProjectRequest, diagnosis: Diagnosis) -> None:
    # A template gives "" for the attribute of a review that does not exist.
    with unchanged(request, lambda: saved.as_saved if (saved := review_of(diagnosis.trace)) else ""):
        review(diagnosis, feedback(request), actor=request.actor)


def feedback(request: ProjectRequest) -> Feedback:
    """The form shows the saved review, so a note or a family that was emptied is meant to be."""
    sent = read_query(request.POST, Feedback)
    if sent.expected is not None:
        sent.expected = typed(request, "expected")
    if "note" in request.POST:
        sent.note = typed(request, "note")
    if sent.verdict != "correct":
        sent.span_id = sent.component_key = sent.family = None
        return sent
    if "family" in request.POST:
        sent.family = sent.family or ""
    if sent.component_key:
        sent.span_id = None
    return sent
