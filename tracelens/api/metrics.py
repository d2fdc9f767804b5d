"""Prometheus metrics of the key's project."""

import os
from collections.abc import Iterator

from django.db.models import Count, Min, Sum
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from accounts.models import Project
from ingest.query import selectors
from tracelens.api.base import Endpoint, operation

SUMS = {"spans": "Spans stored.", "tokens": "Tokens of the stored traces.", "cost_dollars": "Their known cost."}
Values = dict[tuple[str, ...], float]
requests = Counter("tracelens_ingest_requests", "Deliveries to this machine, by HTTP status.", ["project", "status"])
seconds = Histogram("tracelens_ingest_seconds", "How long deliveries to this machine took.", ["project"])


class ProjectMetrics(Collector):
    def __init__(self, project: Project) -> None:
        self.project = project

    def collect(self) -> Iterator[Metric]:
        project, now = self.project, timezone.now()
        oldest = project.traces.filter(due_at__lte=now).aggregate(oldest=Min("due_at"))["oldest"] or now
        for name, meaning, value in (
            ("pending_traces", "Traces that wait for analysis.", project.traces.filter(due_at__isnull=False).count()),
            ("analysis_lag_seconds", "How long the oldest due trace has waited.", (now - oldest).total_seconds()),
        ):
            yield self._gauge(name, meaning, {(): value})
        yield from self._of_apps()
        rules = project.alert_rules.values_list("pk", "app", "measure", "firing_since")
        firing: Values = {(str(pk), app, measure): float(bool(since)) for pk, app, measure, since in rules}
        yield self._gauge("alert_firing", "1 while a rule fires.", firing, "rule", "app", "measure")
        by_status = project.jobs.values_list("kind", "status").annotate(Count("pk"))
        yield self._gauge("jobs", "Jobs of the last week.", {row[:2]: row[2] for row in by_status}, "kind", "status")
        yield from self._of_web_processes()

    def _of_apps(self) -> Iterator[Metric]:
        grouped = selectors.visible(self.project).values_list("app", "health", "status")
        rows = list(grouped.annotate(Count("pk"), *(Sum(column) for column in ("span_count", "tokens", "cost"))))
        yield self._gauge("traces", "Traces stored.", {row[:3]: row[3] for row in rows}, "app", "health", "status")
        for column, (name, meaning) in enumerate(SUMS.items(), 4):
            sums: Values = {} if rows else {("",): 0}
            for row in rows:
                sums[row[:1]] = sums.get(row[:1], 0) + (row[column] or 0)
            yield self._gauge(name, meaning, sums, "app")

    def _gauge(self, name: str, meaning: str, values: Values, *labels: str) -> Metric:
        family = GaugeMetricFamily(f"tracelens_{name}", meaning, labels=["project", *labels])
        for key, value in values.items():
            family.add_metric([self.project.slug, *key], value)
        return family

    def _of_web_processes(self) -> Iterator[Metric]:
        source = MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else REGISTRY  # type: ignore[no-untyped-call]
        for family in source.collect():
            family.samples = [s for s in family.samples if s.labels.get("project") == self.project.slug]
            if family.samples:
                yield family


class Metrics(Endpoint):
    @operation("Get Prometheus metrics", reply=str, produces="text/plain")
    def get(self) -> HttpResponse:
        return HttpResponse(generate_latest(ProjectMetrics(self.project)), CONTENT_TYPE_LATEST)


urlpatterns = [path("metrics", Metrics.as_view())]
