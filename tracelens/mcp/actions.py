"""The tools that change something, and so need a full key."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from evals.datasets import cases
from evals.datasets import services as datasets
from evals.models import Case
from evals.reviews import services as reviews
from forensics.families import FAMILIES
from forensics.investigation.submission import Submission
from forensics.jobs import analysis
from ingest.delivery import BadInput
from ingest.models import Basis, Status, Trace
from ingest.query.selectors import load_span
from ingest.storage.database import writing
from ingest.writing.store import flag_trace as store_flag
from tracelens.mcp.replies import LONG, reply, row
from tracelens.mcp.tools import Caller, OfTrace
from tracelens_client import wire

Expected = Annotated[
    str | int | float | None,
    Meta(description="The right answer: just the name, number or phrase that it must hold. Never a guess."),
]


class Flagging(OfTrace, kw_only=True):
    reason: Annotated[str, Meta(min_length=1, description="What is wrong with the answer.")]
    expected: Expected = None
    span_id: Annotated[wire.Id | None, Meta(description="The step with the bad answer, if not the last.")] = None


class Submitting(Submission, kw_only=True, forbid_unknown_fields=True):
    trace_id: wire.Id
    span_id: Annotated[
        str, Meta(description="The step to blame: the first that went wrong although its input was sound.")
    ]
    family: Annotated[str, Meta(extra_json_schema={"enum": list(FAMILIES)})]
    summary: Annotated[str, Meta(description="The verdict: one sentence that all the quotes together carry.")] = ""
    fix: Annotated[str, Meta(description="What to change, in a sentence or two of plain words.")] = ""


class NewCase(OfTrace, kw_only=True):
    expected: Expected = None
    dataset: Annotated[str | None, Meta(description="By default `regressions`. A new name makes a dataset.")] = None
    confirm: Annotated[bool, Meta(description="True only if your user has agreed with the diagnosis.")] = False


def flag_trace(caller: Caller, asked: Flagging) -> str:
    """Reports that a trace's answer was bad. It then counts as failed, and is diagnosed again with what you say."""
    trace = caller.trace(asked.trace_id)
    if asked.span_id and not load_span(trace, asked.span_id):
        raise BadInput(f"span_id: the trace has no step {asked.span_id}")
    said = wire.Flag(
        trace_id=trace.trace_id, reason=asked.reason, expected=_text(asked.expected), span_id=asked.span_id
    )
    store_flag(caller.project, said, actor=caller.actor)
    return "Flagged. get_trace has the new diagnosis in a moment."


def submit_diagnosis(caller: Caller, asked: Submitting) -> str:
    """Records your diagnosis of a trace in place of the current one, under your key's name. It is refused if no claim
    that quotes the blamed step passes, or if the trace proves a fault elsewhere. Submit again to replace it."""
    trace = caller.trace(asked.trace_id)
    stored = analysis.submit_diagnosis(trace, asked, author=caller.actor)
    found = stored.result
    dropped = [row(text=claim.text, reason=claim.reason) for claim in found.dropped_claims]
    return reply(
        row(LONG, diagnosis_id=stored.pk, verdict=found.verdict, claims_kept=len(found.claims), dropped=dropped),
        "Stored. To keep a dropped claim, reword it or add its quote, and submit all again." if dropped else "Stored.",
        _standing(caller.trace(asked.trace_id)),
        f"Its page, for a person: {caller.link('trace', trace.trace_id)}",
    )


def make_case(caller: Caller, asked: NewCase) -> str:
    """Turns a trace into a regression case: its input, its right answer and a frozen copy. With `confirm`, its
    diagnosis also counts as reviewed, and an eval run blocks while the case fails; so submit a better diagnosis
    first, if you have one. Calling again edits the same case."""
    trace = caller.trace(asked.trace_id)
    case = _confirmed(caller, trace, asked) if asked.confirm else _unconfirmed(caller, trace, asked)
    spec = case.spec
    said = row(case_id=case.pk, dataset=case.dataset.name, expected=spec.expected, blamed=spec.component_key)
    return reply(
        said,
        "It is confirmed."
        if spec.confirmed
        else "It is unconfirmed: ask your user, then call again with confirm=true.",
        None if spec.expected else "It has no right answer, so no run can prove a fix. Give `expected` if you know it.",
        "To run the dataset: `python -m tracelens_client eval MODULE:FUNCTION --dataset NAME`, in the app's folder.",
        f"Its page, for a person: {caller.link('case', case.pk)}",
    )


def _standing(trace: Trace) -> str | None:
    if trace.basis == Basis.REVIEW:
        return "The trace has been reviewed, and lists and groups go by the review."
    if trace.status != Status.FAILED:
        return "The trace does not count as failed. If its answer was bad, call flag_trace; your diagnosis stays."
    return None


def _confirmed(caller: Caller, trace: Trace, asked: NewCase) -> Case:
    diagnosis = analysis.current_diagnosis(trace) or analysis.analyse_now(trace)
    feedback = reviews.Feedback(verdict="confirm", expected=asked.expected, dataset=asked.dataset)
    case = reviews.review(diagnosis, feedback, actor=caller.actor).case
    assert case
    return case


def _unconfirmed(caller: Caller, trace: Trace, asked: NewCase) -> Case:
    with writing():  # A right answer that is refused leaves no case behind.
        name = asked.dataset or reviews.DEFAULT_DATASET
        case = datasets.add_traces(caller.project, name, [trace], actor=caller.actor)[0].cases.get(key=trace.trace_id)
        if asked.expected is None:
            return case
        spec = replace(case.spec, expected=_text(asked.expected))
        if trace.status == Status.FAILED and case.frozen:
            cases.refuse_if_blind(replace(spec, confirmed=True), case.frozen.diagnosed.record, case.dataset.answer_path)
        return datasets.edit_case(case, spec, actor=caller.actor)


def _text(expected: Expected) -> str | None:
    return None if expected is None else str(expected)
