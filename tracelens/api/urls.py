"""The documented API: the OpenAPI schema is made from these routes."""

from tracelens.api import (
    administration,
    alerts,
    browsing,
    changes,
    datasets,
    diagnoses,
    eval_runs,
    intake,
    metrics,
    model_use,
    project_settings,
    reviews,
    scores,
    submissions,
    traces,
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
    *project_settings.urlpatterns,
    *alerts.urlpatterns,
    *model_use.urlpatterns,
    *administration.urlpatterns,
    *metrics.urlpatterns,
]
