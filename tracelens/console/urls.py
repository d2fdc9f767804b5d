from django.urls import URLPattern, URLResolver, include, path

import tracelens.api  # noqa: F401 (registers the `sent_id` converter)
from tracelens.console import changes, dashboard, entry, failures, filtering, group_summary, login, reference, scores
from tracelens.console.evals import cases, datasets, eval_runs, review_queue
from tracelens.console.settings import account, administration, agents, alerts, model_settings, project_tabs, setup
from tracelens.console.traces import listing as traces
from tracelens.console.traces import reruns, sessions
from tracelens.console.traces import views as trace

project_pages: list[URLPattern | URLResolver] = [
    path("", entry.project_home),
    path("failures", failures.page, name="failures"),
    path("failures/<int:group_id>", failures.set_status, name="failure-status"),
    path("failures/<int:group_id>/summary", group_summary.page, name="failure-summary"),
    path("traces", traces.page, name="traces"),
    path("trace-list/rows", traces.rows, name="traces-rows"),
    path("trace-list/filters", filtering.dialog, name="traces-filters"),
    path("trace-list/export", traces.export, name="traces-export"),
    path("trace-list/to-dataset", traces.add_to_dataset, name="traces-to-dataset"),
    path("traces/<sent_id:trace_id>", trace.page, name="trace"),
    path("traces/<sent_id:trace_id>/", include(trace.urlpatterns)),
    path("sessions", sessions.listing, name="sessions"),
    path("sessions/conversation", sessions.conversation, name="session"),
    path("dashboard", dashboard.page, name="dashboard"),
    *changes.urlpatterns,
    path("first-trace", setup.first_trace, name="first-trace"),
    path("settings", entry.settings_home, name="settings"),
    path("settings/setup", setup.settings_tab, name="setup"),
    path("settings/agents", agents.page, name="agents"),
    path("settings/", include(project_tabs.urlpatterns)),
    path("settings/models", model_settings.page, name="model-settings"),
    path("settings/models/test", model_settings.test, name="model-test"),
    path("traces/<sent_id:trace_id>/spans/<sent_id:span_id>/reruns", reruns.panel, name="span-reruns"),
    path("review", review_queue.page, name="review_queue"),
    *scores.urlpatterns,
    *datasets.urlpatterns,
    *cases.urlpatterns,
    *eval_runs.urlpatterns,
    path("settings/", include(administration.urlpatterns)),
    path("settings/", include(alerts.urlpatterns)),
]

urlpatterns = [
    path("", entry.home, name="home"),
    *login.urlpatterns,
    path("traces/<sent_id:trace_id>", entry.find_trace),
    path("v1/openapi.json", reference.schema, name="openapi"),
    path("v1/docs", reference.page, name="reference"),
    *account.urlpatterns,
    path("p/<slug:slug>/", include(project_pages)),
]
