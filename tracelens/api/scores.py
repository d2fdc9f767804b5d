"""Giving, listing and deleting scores, and a project's rules for what they mean."""

from typing import Annotated, Any

from django.http import HttpResponse
from django.urls import path
from msgspec import Meta, Struct

from ingest.adapters.langfuse import scores as langfuse
from ingest.adapters.scores import checked
from ingest.delivery import BadInput
from ingest.writing import scores
from ingest.writing.store import add_score
from tracelens.api.base import Endpoint, json_reply, operation
from tracelens.api.intake import JSON, AnyObject, Intake
from tracelens_client.wire import Score


class NewScore(Score, kw_only=True, forbid_unknown_fields=True):
    pass


class ScoreReceipt(Struct):
    score_id: str


class ScoreRule(Struct):
    name: str
    flags_when: Annotated[
        str | None, Meta(description='Such as `<0.5` or `=rude`; "" for never; null for the default.')
    ]


class Scores(Endpoint):
    ingest_methods = ("POST",)

    @operation("Score a trace, a span or a session", body=NewScore, reply=ScoreReceipt, status=201)
    def post(self, body: NewScore) -> ScoreReceipt:
        """A score that comes before its trace waits for it. One with an earlier score's `score_id` replaces that."""
        return ScoreReceipt(add_score(self.project, checked(body), actor=self.actor))


class OneScore(Endpoint):
    @operation("Delete a score, and the flag that it raised", status=204)
    def delete(self, score_id: str) -> None:
        scores.delete(self.project.scores.get(score_id=score_id), actor=self.actor)


class ScoreRules(Endpoint):
    @operation("List when the scores of each name flag their trace", reply=list[ScoreRule])
    def get(self) -> list[ScoreRule]:
        return [ScoreRule(*rule) for rule in scores.rules_of(self.project).items()]

    @operation("Say when the scores of one name flag their trace, from now on", body=ScoreRule, reply=ScoreRule)
    def put(self, body: ScoreRule) -> ScoreRule:
        scores.set_rule(self.project, body.name, body.flags_when, actor=self.actor)
        return body


class LangfuseScores(Intake):
    @operation("Langfuse: a score, or a list of them", consumes={JSON: AnyObject}, reply=AnyObject, status=202)
    def post(self) -> HttpResponse:
        delivery = self.take(langfuse.read_langfuse)
        if delivery.rejected and not delivery.scores:
            raise BadInput(delivery.rejected[0].reason)
        if not delivery.rejected:
            return json_reply(
                {"id": delivery.scores[0].score_id if delivery.scores else "", "message": "Accepted"}, 202
            )
        errors = [{"message": rejection.reason} for rejection in delivery.rejected]
        return json_reply({"accepted": len(delivery.scores), "rejected": len(errors), "errors": errors}, 207)


class LangfuseEvents(Intake):
    @operation("Langfuse before version 5: scores as events", consumes={JSON: AnyObject}, reply=AnyObject, status=207)
    def post(self) -> Any:
        delivery = self.take(langfuse.read_langfuse_events)
        assert isinstance(delivery, langfuse.EventDelivery)
        refused = {rejection.index: rejection.reason for rejection in delivery.rejected}
        return {
            "successes": [
                {"id": name, "status": 201} for at, name in enumerate(delivery.event_ids) if at not in refused
            ],
            "errors": [{"id": delivery.event_ids[at], "status": 400, "message": why} for at, why in refused.items()],
        }


urlpatterns = [
    path("v1/scores", Scores.as_view()),
    path("v1/scores/<sent_id:score_id>", OneScore.as_view()),
    path("v1/score-rules", ScoreRules.as_view()),
    path("api/public/scores", LangfuseScores.as_view()),
    path("api/public/ingestion", LangfuseEvents.as_view()),
]
