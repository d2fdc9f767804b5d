"""Diagnoses that were made outside, as by a coding agent."""

from django.urls import path
from msgspec import Struct

from forensics.investigation.submission import Submission
from forensics.jobs.analysis import submit_diagnosis
from forensics.results import DroppedClaim
from ingest.query.selectors import find_trace
from tracelens.api.base import Endpoint, operation


class AcceptedDiagnosis(Struct):
    diagnosis_id: int
    dropped_claims: list[DroppedClaim]


class Submissions(Endpoint):
    @operation("Submit a diagnosis that was made outside", body=Submission, reply=AcceptedDiagnosis, status=201)
    def post(self, trace_id: str, body: Submission) -> AcceptedDiagnosis:
        """Claims that their quotes do not carry are dropped. It is a 400 if none about the named step is left."""
        stored = submit_diagnosis(find_trace(self.project, trace_id), body, author=self.actor)
        return AcceptedDiagnosis(stored.pk, stored.result.dropped_claims)


urlpatterns = [path("v1/traces/<sent_id:trace_id>/diagnoses", Submissions.as_view())]
