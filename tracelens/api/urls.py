"""The documented API: the OpenAPI schema is made from these routes."""

from tracelens.api import diagnoses, intake, traces

urlpatterns = [*intake.urlpatterns, *traces.urlpatterns, *diagnoses.urlpatterns]
