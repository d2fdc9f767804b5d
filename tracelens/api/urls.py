"""The documented API: the OpenAPI schema is made from these routes."""

from tracelens.api import administration, assist, diagnoses, intake, metrics, traces

urlpatterns = [
    *intake.urlpatterns,
    *traces.urlpatterns,
    *diagnoses.urlpatterns,
    *assist.urlpatterns,
    *administration.urlpatterns,
    *metrics.urlpatterns,
]
