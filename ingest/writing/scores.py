"""Writes scores, and a project's rules for what they mean."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db.models import QuerySet
from django.utils import timezone
from msgspec.structs import replace

from accounts import audit
from accounts.models import Project
from ingest import models
from ingest.content.scores import OPERATORS, read_condition
from ingest.delivery import BadInput
from ingest.models import COLUMN_LENGTH, SOURCE_KEYS, ScoreKind
from ingest.query.filters import SOURCES
from ingest.query.labels import key_of
from ingest.query.periods import DAY
from ingest.storage.database import chunks, insert, stamp, update, writing
from ingest.storage.parts import digest
from ingest.writing import flags
from ingest.writing.aliases import id_or_alias
from ingest.writing.masking import mask_score
from tracelens_client.redact import Redactor
from tracelens_client.wire import Flag, Score

PLACE = ("time", "day", *SOURCE_KEYS)
COLUMNS = (
    *("trace_id", "span_id", "session_id", "name", "kind", "number", "label", "comment", "expected", "author"),
    *("created_at", *PLACE, "flag_digest"),
)
REPLACING = "ON CONFLICT (project_id, score_id) DO UPDATE SET " + ", ".join(f'"{c}" = excluded."{c}"' for c in COLUMNS)


class Given(NamedTuple):
    score: Score
    flag: Flag | None = None  # That it raises.


def clean(project: Project, score: Score, redactor: Redactor, *, actor: str) -> Score:
    """Masked, and with an id and an author. Without an id it is known by what it says, so a retry adds nothing."""
    session_id = id_or_alias(project, score.session_id, redactor)
    author = id_or_alias(project, score.author, redactor) or actor
    masked = replace(mask_score(score, redactor), session_id=session_id, author=author or None)
    masked.name = masked.name[:COLUMN_LENGTH]
    masked.value = masked.value[:COLUMN_LENGTH] if isinstance(masked.value, str) else masked.value
    return replace(masked, score_id=score.score_id or id_of(masked))


def id_of(*parts: object) -> str:
    return f"{digest(msgspec.json.encode(parts)) % 2**64:016x}"


def write(project: Project, given: Sequence[Given]) -> None:
    """Call inside a transaction, once their traces have rows. A score that is replaced takes its flag back."""
    now = timezone.now()
    for part in chunks(list({each.score.score_id: each for each in given}.values()), 200):
        named = project.traces.filter(trace_id__in={score.trace_id for score, _ in part if score.trace_id})
        traces = {
            trace.trace_id: trace
            for trace in named.only("trace_id", "started_at", "analysed_revision", "project", *SOURCES.values())
        }
        earlier = _flags_raised(project.scores.filter(score_id__in=[score.score_id for score, _ in part]))
        rows = [
            (project.pk, score.score_id, *_row(score, flag, traces.get(score.trace_id), now)) for score, flag in part
        ]
        insert(models.Score, ("project_id", "score_id", *COLUMNS), rows, REPLACING)
        _withdraw_flags(earlier)


def _row(score: Score, flag: Flag | None, trace: models.Trace | None, now: datetime) -> tuple[object, ...]:
    value, created_at = score.value, min(score.created_at or now, now)
    if isinstance(value, str):
        held: tuple[object, ...] = ScoreKind.LABEL.value, None, value
    else:
        held = (ScoreKind.BOOLEAN if isinstance(value, bool) else ScoreKind.NUMBER).value, float(value), None
    place = _place(created_at) if trace is None else (None,) * len(PLACE)
    if trace and trace.analysed_revision:
        place = _place(trace.started_at, [getattr(trace, column) for column in SOURCES.values()])
    return (
        # In LangSmith a root run has its trace's id.
        *(trace and trace.pk, None if score.span_id == score.trace_id else score.span_id),
        *(score.session_id and score.session_id[:COLUMN_LENGTH], score.name, *held, score.comment, score.expected),
        *((score.author or "")[:COLUMN_LENGTH], stamp(created_at), *place),
        flag and flags.digest_of(flag),
    )


def _place(at: datetime, sources: Sequence[str] = ()) -> tuple[int | None, ...]:
    time = int(at.timestamp())
    return time, time // DAY, *(map(key_of, sources) if sources else [None] * len(SOURCES))


def count_at(starts: Mapping[int, datetime]) -> None:
    """Moves the scores of these traces to their starts. Call inside the transaction that has set those."""
    columns = [f"trace__{column}" for column in SOURCES.values()]
    scored = models.Score.objects.filter(trace__in=list(starts)).values_list("pk", "trace_id", *columns)
    if rows := [(*_place(starts[trace_pk], sources), pk) for pk, trace_pk, *sources in scored]:
        update(models.Score, ", ".join(f'"{column}" = %s' for column in PLACE), rows)


def delete(score: models.Score, *, actor: str) -> None:
    with writing():
        withdraw(score)
        audit.record(score.project, actor=actor, action="score.delete", target=score.name)


def withdraw(score: models.Score) -> None:
    """With the flag that it raised."""
    with writing():
        row = models.Score.objects.filter(pk=score.pk)
        raised = _flags_raised(row)
        row.delete()
        _withdraw_flags(raised)


def _flags_raised(scores: QuerySet[models.Score]) -> list[tuple[int, int | None]]:
    return list(scores.filter(flag_digest__isnull=False).values_list("trace_id", "flag_digest"))


def _withdraw_flags(raised: Iterable[tuple[int, int | None]]) -> None:
    for trace_pk, flag_digest in raised:
        if not models.Score.objects.filter(trace=trace_pk, flag_digest=flag_digest).exists():
            flags.withdraw(trace_pk, digest=flag_digest)


def rules_of(project: Project) -> dict[str, str]:
    return dict(project.score_rules.order_by("name").values_list("name", "flags_when"))


def set_rule(project: Project, name: str, flags_when: str | None, *, actor: str) -> None:
    """For the scores that arrive from now on. "" flags none of that name, and None goes back to the default."""
    name, flags_when = name.strip(), flags_when and flags_when.strip()
    if not 0 < len(name) <= COLUMN_LENGTH:
        raise BadInput(f"name: give a score's name, of at most {COLUMN_LENGTH} characters")
    if flags_when and not (flags_when.startswith(tuple(OPERATORS)) and read_condition(f"score{flags_when}")):
        raise BadInput("flags_when: give a comparison, such as <0.5, =true or =rude")
    with writing():
        if flags_when is None:
            project.score_rules.filter(name=name).delete()
        else:
            project.score_rules.update_or_create(name=name, defaults={"flags_when": flags_when})
        audit.record(project, actor=actor, action="score_rule.set", target=name, flags_when=flags_when)
