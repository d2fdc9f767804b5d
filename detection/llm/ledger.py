"""A project's cache of replies, its daily budget and its log of calls."""

from datetime import date, datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Count, Q, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone
from msgspec import Struct

from accounts.models import Project
from detection.llm.calls import SERVICE_NAMES, ModelFailed, Reply
from detection.llm.gateway import OUTAGES, Call
from detection.llm.policy import Policy
from detection.models import CachedReply, ModelCall, ModelPolicy
from ingest.models import Trace
from ingest.storage.database import writing

# Background work stops here, so that some of the day's budget is left for people who ask.
BACKGROUND_SHARE = 0.8
# After this many outages in a row, background work leaves a service alone for a while, and frees its workers.
OUTAGES_TO_PAUSE, PAUSE = 3, timedelta(seconds=60)
LOG_KEPT = timedelta(days=30)
UNBILLED = ("cached", "down", "limited", "denied", "refused")
_BILLED = ~Q(status__in=UNBILLED)
_SUMS: dict[str, Any] = {
    "calls": Count("pk", filter=_BILLED),
    "cached": Count("pk", filter=Q(status="cached")),
    "failed": Count("pk", filter=~Q(error="")),
    "unpriced": Count("pk", filter=_BILLED & Q(cost=None)),
    "tokens": Sum("input_tokens", default=0) + Sum("output_tokens", default=0),
    "dollars": Sum("cost", default=0),
}


class Spend(Struct, kw_only=True):
    """One day, in UTC. `dollars` leaves out the `unpriced` calls."""

    day: date
    calls: int
    cached: int
    failed: int
    unpriced: int
    tokens: int
    dollars: float

    def allows(self, policy: Policy, *, background: bool, estimate: float | None) -> bool:
        """A call with no known price counts only as a call."""
        share = BACKGROUND_SHARE if background else 1
        dollars = policy.daily_dollars * share
        affordable = estimate is None or self.dollars < dollars >= self.dollars + estimate
        return affordable and self.calls < policy.daily_calls * share


class LoggedCall(Struct):
    created_at: datetime
    purpose: str
    service: str
    model: str
    status: str
    error: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    duration_ms: float | None
    trace_id: str | None


def latest_calls(project: Project, limit: int) -> list[LoggedCall]:
    rows = project.model_calls.order_by("-created_at").values_list(
        *LoggedCall.__struct_fields__[:-1], "trace__trace_id"
    )
    return [LoggedCall(*row) for row in rows[:limit]]


def spend_today(project: Project) -> Spend:
    start = _midnight()
    return Spend(day=start.date(), **project.model_calls.filter(created_at__gte=start).aggregate(**_SUMS))


def spend_by_day(project: Project) -> list[Spend]:
    days = project.model_calls.annotate(day=TruncDate("created_at")).values("day").annotate(**_SUMS)
    return msgspec.convert(list(days.order_by("-day")), list[Spend])


class ProjectLedger:
    """Without a trace nothing is cached, since nothing would ever delete it."""

    def __init__(self, project: Project, trace: Trace | None, *, background: bool = False, cache: bool = True) -> None:
        self.project, self.background = project, background
        self.trace_pk, self.cache = trace and trace.pk, bool(cache and trace)
        self._open_pk = 0

    def recall(self, call: Call) -> str | None:
        same = CachedReply.objects.filter(digest=call.digest, trace__project=self.project)
        text = same.values_list("text", flat=True).first() if self.cache else None
        if text is not None:
            with writing():
                self._log(call, "cached", None)
        return text

    def open(self, call: Call, estimate: float | None) -> None:
        if self.background:
            self._check_not_paused(call)
        with writing():
            row, _ = ModelPolicy.objects.select_for_update().get_or_create(project=self.project)
            policy, spent = msgspec.convert(row.body, Policy), spend_today(self.project)
            if not spent.allows(policy, background=self.background, estimate=estimate):
                raise _over_budget(policy, background=self.background)
            if not spent.calls:
                self.project.model_calls.filter(created_at__lt=_midnight() - LOG_KEPT).delete()
            self._open_pk = self._log(call, "running", estimate)

    def close(self, call: Call, reply: Reply | None, failure: ModelFailed | None) -> None:
        status = failure.kind if failure else "ok"
        settled: dict[str, Any] = {"status": status, "error": str(failure or "")}
        if reply:
            settled |= {name: getattr(reply, name) for name in ("input_tokens", "output_tokens", "cost", "duration_ms")}
        elif status in UNBILLED:
            settled["cost"] = None
        with writing():
            ModelCall.objects.filter(pk=self._open_pk).update(**settled)
            if reply and not failure and self.cache and (trace_pk := self._living_trace()):
                CachedReply.objects.create(trace_id=trace_pk, digest=call.digest, text=reply.text)

    def _check_not_paused(self, call: Call) -> None:
        recent = self.project.model_calls.filter(service=call.service, created_at__gte=timezone.now() - PAUSE * 2)
        last = list(recent.exclude(status__in=("cached", "running")).order_by("-created_at")[:OUTAGES_TO_PAUSE])
        if sum(c.status in OUTAGES for c in last) == OUTAGES_TO_PAUSE and last[0].created_at > timezone.now() - PAUSE:
            who = SERVICE_NAMES[call.service]
            raise ModelFailed("down", f"{who} was not asked, as its last calls all failed: {last[0].error}")

    def _log(self, call: Call, status: str, cost: float | None) -> int:
        described = {"purpose": call.purpose, "service": call.service, "model": call.model}
        return self.project.model_calls.create(trace_id=self._living_trace(), status=status, cost=cost, **described).pk

    def _living_trace(self) -> int | None:
        """A trace can be deleted while a model thinks about it."""
        found = Trace.objects.filter(pk=self.trace_pk or 0).select_for_update(no_key=True)
        return found.values_list("pk", flat=True).first()


def _over_budget(policy: Policy, *, background: bool) -> ModelFailed:
    part = "The share for background work of today's" if background else "Today's"
    limits = f"${policy.daily_dollars:,.2f} or {policy.daily_calls:,} calls"
    return ModelFailed("budget", f"{part} budget for models ({limits}) is used up; it renews at midnight UTC.")


def _midnight() -> datetime:
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
