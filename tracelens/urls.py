from django.contrib import admin
from django.urls import include, path

from tracelens.api import intake
from tracelens.console import errors
from tracelens.mcp.endpoint import Mcp
from tracelens.server import health

urlpatterns = [
    path("", include("tracelens.api.urls")),
    *intake.aliases,
    path("mcp", Mcp.as_view()),
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("admin/", admin.site.urls),
    path("", include("tracelens.console.urls")),
]

handler400, handler403 = errors.bad_request, errors.forbidden
handler404, handler500 = errors.not_found, errors.server_error
