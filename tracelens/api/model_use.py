"""A project's use of models: its policy, calls and spend, the connection test, re-runs and group summaries."""

from typing import Annotated, Any

from django.urls import path
from msgspec import UNSET, Meta, Struct, UnsetType, defstruct, to_builtins
from msgspec.structs import fields

from detection.llm import ledger, services
from detection.llm.config import configured
from detection.llm.policy import Policy
from detection.models import Experiment
from forensics.investigation import probes, reruns, summaries
from ingest.query.selectors import find_trace
from tracelens.api.base import Endpoint, operation
from tracelens.api.diagnoses import NewJob

_optional: list[Any] = [(field.name, field.type | UnsetType, UNSET) for field in fields(Policy)]
PolicyChange = defstruct("PolicyChange", _optional, module=__name__, forbid_unknown_fields=True)


class ModelsInUse(Struct, kw_only=True):
    model: str | None
    jev_model: str | None
    rerun_models: list[str]
    policy: Policy
    today: ledger.Spend
    last_test: probes.ConnectionTest | None


class CallQuery(Struct):
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class CallList(Struct):
    results: list[ledger.LoggedCall]
    days: list[ledger.Spend]


class Models(Endpoint):
    @operation("Get the configured models, the project's policy and today's spend", reply=ModelsInUse)
    def get(self) -> ModelsInUse:
        config = configured()
        return ModelsInUse(
            model=config.model or None,
            jev_model=config.jev_model if config.jev else None,
            rerun_models=config.chat_models,
            policy=services.policy_of(self.project),
            today=ledger.spend_today(self.project),
            last_test=probes.last_test(self.project),
        )


class ModelPolicy(Endpoint):
    @operation("Change which traces are judged, the criteria or the daily budget", body=PolicyChange, reply=Policy)
    def patch(self, body: Struct) -> Policy:
        return services.change_policy(self.project, to_builtins(body), actor=self.actor)


class ModelTests(Endpoint):
    @operation("Test the connection; the result is `last_test` of `GET /v1/models`", reply=NewJob, status=202)
    def post(self) -> NewJob:
        return NewJob(probes.request_test(self.project))


class ModelCalls(Endpoint):
    @operation("List the latest calls to models, and the spend of each day", query=CallQuery, reply=CallList)
    def get(self, query: CallQuery) -> CallList:
        return CallList(ledger.latest_calls(self.project, query.limit), ledger.spend_by_day(self.project))


class Reruns(Endpoint):
    @operation(
        "Run one model call again, with an edited prompt or another model",
        body=reruns.RerunRequest,
        reply=reruns.Rerun,
        status=202,
    )
    def post(self, trace_id: str, span_id: str, body: reruns.RerunRequest) -> reruns.Rerun:
        return reruns.request_rerun(find_trace(self.project, trace_id), span_id, body, actor=self.actor)


class OneRerun(Endpoint):
    @operation("Get a re-run, with the recorded answer and the new one", reply=reruns.Rerun)
    def get(self, rerun_id: int) -> reruns.Rerun:
        return reruns.find_rerun(self.project, rerun_id)


class GroupSummaries(Endpoint):
    @operation("Have a model say what a failure group's traces share", reply=summaries.GroupSummary, status=202)
    def post(self, group_id: int) -> summaries.GroupSummary:
        return summaries.request_summary(self.project.failure_groups.get(pk=group_id), actor=self.actor)

    @operation("Get the latest summary of a failure group", reply=summaries.GroupSummary)
    def get(self, group_id: int) -> summaries.GroupSummary:
        if summary := summaries.summary_of(self.project.failure_groups.get(pk=group_id)):
            return summary
        raise Experiment.DoesNotExist


urlpatterns = [
    path("v1/failures/<int:group_id>/summary", GroupSummaries.as_view()),
    path("v1/models", Models.as_view()),
    path("v1/models/policy", ModelPolicy.as_view()),
    path("v1/models/tests", ModelTests.as_view()),
    path("v1/models/calls", ModelCalls.as_view()),
    path("v1/traces/<sent_id:trace_id>/spans/<sent_id:span_id>/reruns", Reruns.as_view()),
    path("v1/reruns/<int:rerun_id>", OneRerun.as_view()),
]
