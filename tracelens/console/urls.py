from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

import tracelens.api  # noqa: F401 (registers the `sent_id` converter)
from tracelens.console import account, administration, entry, model_settings, reruns

project_pages = [
    path("", entry.project_home),
    path("failures", entry.project_home, name="failures"),
    path("traces", entry.project_home, name="traces"),
    path("traces/<sent_id:trace_id>", entry.project_home, name="trace"),
    path("sessions", entry.project_home, name="sessions"),
    path("dashboard", entry.project_home, name="dashboard"),
    path("settings", entry.settings_home, name="settings"),
    path("settings/setup", entry.project_home, name="setup"),
    path("settings/models", model_settings.page, name="model-settings"),
    path("settings/models/test", model_settings.test, name="model-test"),
    path("traces/<sent_id:trace_id>/spans/<sent_id:span_id>/reruns", reruns.panel, name="span-reruns"),
    path("settings/", include(administration.urlpatterns)),
]

urlpatterns = [
    path("", entry.home, name="home"),
    path("login", LoginView.as_view(template_name="console/login.html"), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("traces/<sent_id:trace_id>", entry.find_trace),
    *account.urlpatterns,
    path("p/<slug:slug>/", include(project_pages)),
]
