"""The documented API: the OpenAPI schema is made from these routes."""

from tracelens.api import (
    administration,
    alerts,
    assist,
    browsing,
    changes,
    datasets,
    diagnoses,
    eval_runs,
    intake,
    metrics,
    reviews,
    scores,
    submissions,
    traces,
    tuning,
)

urlpatterns = [
    *intake.urlpatterns,
    *traces.urlpatterns,
    *scores.urlpatterns,
    *browsing.urlpatterns,
    *diagnoses.urlpatterns,
    *changes.urlpatterns,
    *submissions.urlpatterns,
    *reviews.urlpatterns,
    *datasets.urlpatterns,
    *eval_runs.urlpatterns,
    *tuning.urlpatterns,
    *alerts.urlpatterns,
    *assist.urlpatterns,
    *administration.urlpatterns,
    *metrics.urlpatterns,
]
