"""Failures and traces as lines of text. Traced text is put on one line or indented, so it cannot pose as ours."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from tracelens_client.evals.output import one_line
from tracelens_client.terminal.replies import Diagnosis, Group, Row, Trace
from tracelens_client.wire import Span

MOST_INDENTS = 12
ROLES = {"propagated": "carried the fault", "degraded": "degraded"}


def group(shown: Group) -> Iterator[str]:
    count = f"{shown.traces:,} trace{'s' * (shown.traces != 1)}" + f", {shown.flagged:,} flagged" * bool(shown.flagged)
    what = f"{shown.component_key}: {shown.family}"
    yield _joined(f"Group {shown.id}", what, shown.app and f"in {shown.app}", count, f"last {_local(shown.last_seen)}")
    for example in shown.examples[:1]:
        yield f"    {_joined(example.trace_id, example.question)}"
        yield f"    {one_line(example.verdict)}"


def row(shown: Row) -> Iterator[str]:
    yield _heading(shown)
    if shown.question:
        yield f"    {one_line(shown.question)}"
    if shown.verdict and (shown.cause or shown.status != "healthy"):
        yield f"    {one_line(shown.verdict)}"


def trace(shown: Trace, diagnosis: Diagnosis) -> Iterator[str]:
    yield _heading(shown)
    yield one_line(shown.verdict or shown.analysis_error or "It has not been analysed yet.")
    yield ""
    facts = [("Question", shown.question), ("Answer", shown.answer)]
    for flag in shown.flags:
        facts += [("Flag", flag.reason), ("Expected", flag.expected or "")]
    if cause := shown.cause:
        step = cause.span_id and f"step {cause.span_id}" + (f" of {cause.earlier_turn}" if cause.earlier_turn else "")
        facts.append(("Cause", ", ".join(filter(None, (cause.component_key, cause.family, step)))))
    facts += [("Named by", diagnosis.author), ("Try", diagnosis.suggested_fix)]
    facts += [("Note", note) for note in diagnosis.notes]
    yield from (f"{name + ':':<11}{one_line(text)}" for name, text in facts if text)
    evidence = {each.id: each for each in diagnosis.evidence}
    yield from ["", "Evidence"] if diagnosis.claims else []
    for claim in diagnosis.claims:
        yield f"  - {one_line(claim.text)}"
        for quoted in filter(None, map(evidence.get, claim.evidence_ids)):
            yield f'      {quoted.span_id}: "{one_line(quoted.quote)}"'
    yield from ("", "Steps")
    blamed = cause.span_id if cause and not cause.earlier_turn else None
    for depth, span in _tree(shown.spans):
        role = "ROOT CAUSE" if span.span_id == blamed else ROLES.get(diagnosis.roles.get(span.span_id, ""))
        yield "  " * (1 + min(depth, MOST_INDENTS)) + _step(span) + (f"  <- {role}" if role else "")


def step(span: Span) -> Iterator[str]:
    """Its content, whole."""
    yield _step(span)
    error = span.error and "\n".join(filter(None, (span.error.type, span.error.message, span.error.stack)))
    for name, value in (
        ("Input", span.input),
        ("Output", span.output),
        ("Error", error),
        ("Attributes", span.attributes),
    ):
        if value is not None:
            yield from ("", name)
            yield from (f"  {line}" for line in _content(value).splitlines())


def _content(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _heading(shown: Row) -> str:
    status, tokens = shown.status + ", flagged" * shown.flagged, f"{shown.tokens:,} tokens" if shown.tokens else None
    return _joined(shown.trace_id, status, shown.name, _local(shown.started_at), _duration(shown.duration_ms), tokens)


def _step(span: Span) -> str:
    took = (span.end_time - span.start_time).total_seconds() * 1000 if span.start_time and span.end_time else None
    error = span.error and ": ".join(filter(None, (span.error.type, span.error.message)))
    failed = f"error: {error or 'no message'}" if span.error or span.status == "error" else None
    return _joined(span.span_id, span.name, span.type, span.model, _duration(took), failed)


def _tree(spans: list[Span]) -> Iterator[tuple[int, Span]]:
    """Each span once, under its parent, even where parents are missing or form a circle."""
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in spans:
        children[span.parent_span_id].append(span)
    unseen = {span.span_id for span in spans}
    for top in sorted(spans, key=lambda span: span.parent_span_id in unseen):
        stack = [(0, top)]
        while stack:
            depth, span = stack.pop()
            if span.span_id in unseen:
                unseen.remove(span.span_id)
                yield depth, span
                stack += [(depth + 1, child) for child in reversed(children[span.span_id])]


def _joined(*parts: str | None) -> str:
    return "  ".join(one_line(part) for part in parts if part)


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _duration(ms: float | None) -> str | None:
    return None if ms is None else f"{ms:,.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"
