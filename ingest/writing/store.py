"""The one way in: every protocol, file and page stores through `ingest`."""

import uuid
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress

from msgspec.structs import replace

from accounts.models import Project
from ingest.content.scores import flag_of
from ingest.delivery import Delivery
from ingest.storage import messages, payloads, reclaim
from ingest.storage.database import OUTAGES, writing
from ingest.writing import held, parking, scores
from ingest.writing.aliases import with_aliases
from ingest.writing.clean import redactor_of
from ingest.writing.masking import mask_flag, mask_span, mask_trace
from ingest.writing.rows import Arrivals, PartsMissing, TraceFull, write
from tracelens_client.wire import Flag, Score


def ingest(project: Project, delivery: Delivery, *, actor: str = "") -> None:
    """Mask and store a delivery. On return it is durable; if this raises, sending it again is safe."""
    if held.is_holding():
        held.hold(project, delivery, actor)
        return
    _store(project, delivery, actor)
    if delivery.global_span_ids:
        named = {m.span_id for kind in (delivery.spans, delivery.flags, delivery.scores) for m in kind if m.span_id}
        release_parked(project, named)


def flag_trace(project: Project, flag: Flag, *, actor: str) -> None:
    ingest(project, Delivery(flags=[flag]), actor=actor)


def add_score(project: Project, score: Score, *, actor: str) -> str:
    """Returns its id. Unless it names an earlier score's, it is a new one even where it says the same."""
    score_id = score.score_id or uuid.uuid4().hex
    ingest(project, Delivery(scores=[replace(score, score_id=score_id)]), actor=actor)
    return score_id


def release_held(project: Project) -> None:
    """Stores what arrived during a rewrite of the database. Waits for one that is under way."""
    for one in held.waiting(project):
        with suppress(TraceFull):
            ingest(project, one.delivery, actor=one.actor)


def release_parked(project: Project, span_ids: set[str] | None = None) -> None:
    """Apply the parked messages that waited for these runs, or for any run; a released run may free its children."""
    while found := parking.placeable(project, span_ids):
        rows, delivery = found
        with suppress(TraceFull):  # Those runs can never be placed, and would fail every later release.
            _store(project, delivery, "")
        rows.delete()
        span_ids = {span.span_id for span in delivery.spans}


def _store(project: Project, delivery: Delivery, actor: str) -> None:
    redactor, arrivals = redactor_of(project), Arrivals()
    homeless: list[parking.Waiting] = []
    for trace in delivery.traces:
        arrivals[trace.trace_id].describe(with_aliases(project, trace, mask_trace(trace, redactor)))
    for span in delivery.spans:
        if span.trace_id:
            arrivals[span.trace_id].add(messages.NewMessage(*mask_span(span, redactor)), delivery.global_span_ids)
        else:
            homeless.append(parking.waiting(span=mask_span(span, redactor)[0]))
    for flag in delivery.flags:
        if flag.trace_id:
            arrivals[flag.trace_id].flags.append(mask_flag(flag, redactor))
        else:
            homeless.append(parking.waiting(flag=mask_flag(flag, redactor)))
    rules, of_sessions = scores.rules_of(project) if delivery.scores else {}, []
    for sent in delivery.scores:
        score = scores.clean(project, sent, redactor, actor=actor)
        if score.trace_id:
            raised = flag_of(score, rules)
            arrivals[score.trace_id].scores.append(scores.Given(score, raised))
            arrivals[score.trace_id].flags += [raised] if raised else []
        elif score.session_id:
            of_sessions.append(scores.Given(score))
        else:
            homeless.append(parking.waiting(score=score))
    for trace_id in delivery.complete:
        arrivals[trace_id].complete = True

    def commit() -> set[str]:
        with writing():
            used = write(project, arrivals, global_ids=delivery.global_span_ids, actor=actor)
            scores.write(project, of_sessions)
            if homeless:
                parking.park(project, homeless)
        return used

    may_save = any(message.shares for arrival in arrivals.values() for message in arrival.messages.values())
    with reclaim.saving_payloads() if may_save else nullcontext():
        _commit_with_payloads(project, arrivals, commit)


def _commit_with_payloads(project: Project, arrivals: Arrivals, commit: Callable[[], set[str]]) -> None:
    saved = _share(project, arrivals)
    refusal = None
    while True:
        try:
            used = commit()
            break
        except OUTAGES:  # The sender will send them again.
            with suppress(*OUTAGES):
                _discard(reclaim.unnamed(list(saved)))
            raise
        except PartsMissing:
            saved |= _share(project, arrivals)
        except TraceFull as error:
            # Most clients drop a refused batch, and a runaway trace must not cost the others that share it.
            refusal = error
            del arrivals[error.trace_id]
    _discard(saved - used)
    if refusal:
        raise refusal


def _share(project: Project, arrivals: Arrivals) -> set[str]:
    """Packs the larger messages, outside the database's lock. Returns their payload files, which are durable."""
    larger = {name: [m for m in arrival.messages.values() if m.shares] for name, arrival in arrivals.items()}
    stored = messages.known_parts(project.pk, [name for name, own in larger.items() if own])
    for name, own in larger.items():
        arrivals[name].shares_with, known = stored.get(name, (None, set()))
        for message in own:
            message.share(known, project.payload_folder)
    return {message.payload for own in larger.values() for message in own if message.payload}


def _discard(names: Iterable[str]) -> None:
    with suppress(payloads.StorageUnavailable):  # The orphan sweep gets what is left.
        payloads.delete(names)
