"""Gives the model logic a project's policy, budget and cache."""

from typing import Any, Protocol

import msgspec

from accounts import audit
from accounts.models import Project
from detection.llm.config import configured
from detection.llm.gateway import Gateway
from detection.llm.judge import Verdict, judge_answer
from detection.llm.ledger import ProjectLedger
from detection.llm.policy import Policy
from detection.models import ModelPolicy
from ingest.delivery import BadInput
from ingest.models import Trace
from ingest.storage.database import writing
from ingest.writing.clean import redactor_of


class Judge(Protocol):
    def __call__(
        self, *, question: str, answer: str, criterion: str | None = None, expected: str | None = None
    ) -> Verdict: ...


def policy_of(project: Project) -> Policy:
    body = ModelPolicy.objects.filter(project=project).values_list("body", flat=True).first()
    return msgspec.convert(body or {}, Policy)


def change_policy(project: Project, changes: dict[str, Any], *, actor: str) -> Policy:
    """What `changes` does not name stays as it is. Raises `BadInput`."""
    with writing():
        row, _ = ModelPolicy.objects.select_for_update().get_or_create(project=project)
        try:
            policy = msgspec.convert(row.body | changes, Policy)
        except msgspec.ValidationError as error:
            raise BadInput(str(error)) from error
        row.body = msgspec.to_builtins(policy)
        row.save()
        audit.record(project, actor=actor, action="models.set", target=project.slug, **row.body)
    return policy


def gateway_for(project: Project, trace: Trace | None, *, background: bool = False, cache: bool = True) -> Gateway:
    return Gateway(
        configured(), ProjectLedger(project, trace, background=background, cache=cache), redactor_of(project)
    )


def judge_for(project: Project) -> Judge:
    """For the `judge` check of eval cases. The judge raises `ModelFailed` when it has no verdict."""
    return lambda **texts: judge_answer(gateway_for(project, None), **texts)
