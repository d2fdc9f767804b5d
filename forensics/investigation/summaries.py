"""One call says what the traces of a failure group share, and the fix."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from accounts import audit
from detection.llm import untrusted
from detection.llm.calls import Chat, ModelFailed, Turn
from detection.llm.config import configured
from detection.llm.decisions import all_of, json_in
from detection.llm.excerpts import pattern_of
from detection.llm.services import gateway_for
from detection.models import Experiment
from detection.text import Texts
from forensics.families import FAMILIES
from forensics.gate.advice import is_safe_advice
from forensics.groups.services import title_of
from forensics.investigation import experiments
from forensics.investigation.prompts import list_of
from forensics.jobs import queue as jobs
from forensics.models import Diagnosis, FailureGroup, Job, JobStatus
from ingest.delivery import BadInput
from ingest.storage.database import writing

KIND, PREFIX = "group_summary", "group/"  # No span id has a slash, so the prefix cannot clash with one.
MOST_TRACES, MOST_EVIDENCE, LONGEST_TEXT, REPLY_TOKENS = 12, 4, 300, 1500
INSTRUCTIONS = f"""These runs of an LLM application failed at the same step, in the same way. Say what they share.
{untrusted.WARNING}
Reply with one JSON object and nothing else:
{{"examples": for each run that shows the pattern, {{"run": its number, "quote": a few of its words, copied exactly}},
"shared": one or two sentences on the pattern, "fix": one or two sentences on the change that would end it}}
Use your own words in "shared" and "fix", with no link, and no name or number that any of those runs lacks."""


class _Example(Struct):
    run: int
    quote: str


class _Said(Struct):
    shared: str
    fix: str = ""
    examples: list[_Example] = []


class _Result(Struct, omit_defaults=True):
    """Kept with each trace that shows the pattern, and holding nothing of the others, so it is deleted with them."""

    shared: str = ""
    fix: str = ""
    quote: str = ""
    error: str | None = None


class QuotedTrace(Struct):
    trace_id: str
    quote: str


class GroupSummary(Struct, kw_only=True):
    status: str  # As for jobs.
    error: str | None
    created_at: datetime
    traces_read: int
    shared: str
    fix: str
    examples: list[QuotedTrace]  # The traces that show it.


def request_summary(group: FailureGroup, *, actor: str) -> GroupSummary:
    """Of the group's latest traces. It replaces the last summary, unless that is still being made."""
    if not configured().model:
        raise BadInput("A summary needs a model: set TRACELENS_MODEL.")
    project, key = group.project, f"{PREFIX}{group.pk}"
    with writing():
        if (last := summary_of(group)) and last.status in (JobStatus.QUEUED, JobStatus.RUNNING):
            return last
        latest = Diagnosis.objects.filter(group=group, current=True).order_by("-pk")[:MOST_TRACES]
        if len(traces := list(latest.values_list("trace_id", flat=True))) < 2:
            raise BadInput("A summary needs at least two traces in the group.")
        project.experiments.filter(span_id=key).delete()
        job = jobs.enqueue(project, KIND, slow=True, urgent=True, group_id=group.pk)
        Experiment.objects.bulk_create(
            Experiment(project=project, trace_id=pk, span_id=key, job_id=job.pk) for pk in traces
        )
        audit.record(
            project, actor=actor, action="group.summarise", target=f"{group.component_key}: {title_of(group.family)}"
        )
        started = summary_of(group)
    assert started
    return started


def summary_of(group: FailureGroup) -> GroupSummary | None:
    rows = list(group.project.experiments.filter(span_id=f"{PREFIX}{group.pk}").select_related("trace").order_by("pk"))
    if not rows:
        return None
    (status, error), results = experiments.progress(rows[0]), [msgspec.convert(r.result or {}, _Result) for r in rows]
    said = next((result for result in results if result.shared), results[0])
    if status == JobStatus.DONE and not (said.shared or said.error):
        return None  # The traces that showed it have been deleted.
    return GroupSummary(
        status=JobStatus.FAILED.value if said.error else status,
        error=said.error or error,
        created_at=rows[0].created_at,
        traces_read=len(rows),
        shared=said.shared,
        fix=said.fix,
        examples=[
            QuotedTrace(r.trace.trace_id, x.quote) for r, x in zip(rows, results, strict=True) if x.quote and r.trace
        ],
    )


@jobs.handler(KIND, attempts=2)
def _run(job: Job) -> None:
    rows = list(job.project.experiments.filter(job_id=job.pk, result__isnull=True).order_by("pk"))
    group = job.project.failure_groups.filter(pk=job.arguments["group_id"]).first()
    if not (rows and group):
        return
    current = Diagnosis.objects.filter(trace__in=[row.trace_id for row in rows], current=True).select_related("trace")
    told = {found.trace_id: _told(found) for found in current}
    runs = {
        number: texts
        for number, row in enumerate(rows, 1)
        if (texts := told.get(row.trace_id or 0)) and not untrusted.addresses_a_model(texts)
    }
    try:
        results = _checked(_ask(group, runs), group, runs)
    except ModelFailed as failure:
        results = dict.fromkeys(range(1, len(rows) + 1), _Result(error=str(failure)))
    with writing():
        for number, row in enumerate(rows, 1):
            experiments.finish(row, msgspec.to_builtins(results.get(number, _Result())))


def _told(found: Diagnosis) -> dict[str, str]:
    texts = {"request": found.trace.question, "answer": found.trace.answer, "diagnosis": found.verdict}
    texts |= {f"evidence {e.id}": e.quote for e in found.result.evidence[:MOST_EVIDENCE]}
    return {name: text[:LONGEST_TEXT] for name, text in texts.items() if text}


def _ask(group: FailureGroup, runs: dict[int, dict[str, str]]) -> _Said:
    if len(runs) < 2:
        raise ModelFailed("planted", "Too few of the traces can be shown to a model: their text gives orders to one.")
    listed = [{"run": number, **texts} for number, texts in runs.items()]
    data = untrusted.quoted({"step": group.component_key, "failure": group.family, "runs": listed})
    text: dict[str, Any] = {"type": "string"}
    shape = all_of(
        {"examples": list_of(all_of({"run": {"type": "integer"}, "quote": text})), "shared": text, "fix": text}
    )
    turns = [Turn("system", INSTRUCTIONS), Turn("user", f"{data}\n\nReply with the JSON object.")]
    request = Chat(model=configured().model, turns=turns, max_tokens=REPLY_TOKENS, schema=shape)
    gateway = gateway_for(group.project, None, cache=False)
    return gateway.ask("summarise", request, lambda reply: msgspec.convert(json_in(reply), _Said, strict=False))


def _checked(said: _Said, group: FailureGroup, runs: dict[int, dict[str, str]]) -> dict[int, _Result]:
    """A trace shows the pattern if its quote is real, and it holds the summary's names and numbers."""
    texts, whole = Texts(), {number: "\n".join(told.values()) for number, told in runs.items()}

    def holds(text: str, number: int) -> bool:
        particular = texts[text].names | texts[text].numbers
        return particular <= texts[f"{group.component_key} {whole[number]}"].terms

    quotes = {}
    for example in said.examples:
        found = (pattern := pattern_of(example.quote)) and pattern.search(whole.get(example.run, ""))
        if found and holds(said.shared, example.run):
            quotes[example.run] = found[0]
    if len(quotes) < 2 or not is_safe_advice(said.shared, (), [group.component_key]):
        raise ModelFailed("unsure", "The model's summary was refused: its quotes do not show it in two of the traces.")
    safe = is_safe_advice(said.fix, whole.values(), [group.component_key]) and all(holds(said.fix, n) for n in quotes)
    fix = said.fix if safe else FAMILIES.get(group.family, FAMILIES["unknown"]).fix
    return {number: _Result(said.shared, fix, quote) for number, quote in quotes.items()}
