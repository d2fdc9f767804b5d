from django.contrib import admin
from django.urls import include, path

from tracelens import health
from tracelens.api import intake

urlpatterns = [
    path("", include("tracelens.api.urls")),
    *intake.aliases,
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("admin/", admin.site.urls),
    path("", include("tracelens.console.urls")),
]
