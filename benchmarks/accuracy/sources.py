"""Labelled runs, by source. docs/figures.md says where each comes from."""

import io
import json
import lzma
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

from benchmarks.pipelines import files
from ingest.adapters.files import reading
from ingest.merge import assemble
from ingest.record import Record
from tracelens_client.wire import Flag

HERE = Path(__file__).parent
Kind = Literal["real", "app", "written", "team", "pipeline"]
Json = dict[str, Any]


class Case(NamedTuple):
    id: str
    record: Record
    ok: bool | None  # None for a turn that is only another's context.
    causes: frozenset[str] = frozenset()
    expected: str | None = None
    fault: str = ""
    group: str = ""  # The task, which a split must not straddle.

    @property
    def is_natural_rag(self) -> bool:
        return self.fault == "natural" and any(span.type == "retriever" for span in self.record.spans)

    def flagged(self, *, expected: bool) -> Record:
        if self.ok is not False:
            return self.record
        flag = Flag(trace_id=self.record.trace.trace_id, reason="Wrong", expected=self.expected if expected else None)
        return Record(trace=self.record.trace, spans=self.record.spans, flags=[flag])


class Source(NamedTuple):
    name: str
    kind: Kind
    cases: list[Case]


def load(data: Path | None, pipelines: Path | None = None) -> Iterator[Source]:
    for path in sorted(data.glob("real_runs/*.xz")) if data else ():
        yield read_cases(path, "real")
    for path in sorted([*(data.glob("framework_apps/*.xz") if data else ()), *HERE.glob("apps/*.xz")]):
        yield read_cases(path, "app")
    for path in sorted(HERE.glob("written/*.xz")):
        yield read_cases(path, "written")
    if data:
        yield Source("who_and_when", "team", [_team_case(path) for path in sorted(data.glob("who_and_when/*/*.json"))])
    for name in files.pipelines_in(pipelines) if pipelines else ():
        yield Source(name, "pipeline", list(_pipeline_cases(pipelines, name)))


def logs_as_spans(data: Path) -> Iterator[Source]:
    """The real runs that are chat logs, as an instrumented app would have sent them."""
    for path in sorted(data.glob("real_runs/*.xz")):
        with lzma.open(path, "rt") as lines:
            is_log = "messages" in json.loads(next(lines))["trace"]
        if is_log:
            source = read_cases(path, "real", as_spans=True)
            yield source._replace(name=f"{source.name}, as spans")


def read_cases(path: Path, kind: Kind, *, as_spans: bool = False) -> Source:
    name = path.name.partition(".")[0]
    labels = HERE / "labels" / f"{name}.json"
    added = json.loads(labels.read_bytes()) if labels.exists() else {}
    cases = []
    with lzma.open(path, "rt") as lines:
        for case in map(json.loads, lines):
            trace, causes = case["trace"], case["cause"] or ([str(added[case["id"]])] if case["id"] in added else [])
            causes = _with_replies(causes, trace["messages"]) if "messages" in trace else causes
            record = _record(spans_of(trace) if as_spans and "messages" in trace else trace)
            cases.append(
                Case(
                    case["id"],
                    record,
                    case["ok"],
                    frozenset(causes),
                    case["expected"],
                    case.get("fault") or "",
                    case["group"],
                )
            )
    return Source(name, kind, cases)


def _record(trace: Json) -> Record:
    (record,) = assemble(reading.read(io.BytesIO(json.dumps(trace).encode())))
    return record


def _with_replies(causes: list[str], messages: list[Json]) -> list[str]:
    """Labels mark turns and never tools' replies, so a reply counts as the turn that asked for it."""
    found = list(causes)
    for number, message in enumerate(messages):
        if message["role"] == "tool" and str(number - 1) in found:
            found.append(str(number))
    return found


def spans_of(log: Json) -> Json:
    """What an instrumented app would have sent: each model call has the messages before it as its input."""
    messages, spans, calls = log["messages"], [], {}
    for number, message in enumerate(messages):
        span = {"span_id": str(number), "parent_span_id": "root"}
        if message["role"] == "assistant":
            calls |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
            spans.append(
                span | {"name": "model", "type": "llm", "input": {"messages": messages[:number]}, "output": message}
            )
        elif message["role"] == "tool":
            call, named = calls[message["tool_call_id"]], {"tool_call_id": message["tool_call_id"]}
            spans.append(
                span
                | {
                    "name": call["name"],
                    "type": "tool",
                    "input": call["arguments"],
                    "output": message["content"],
                    "attributes": named,
                }
            )
    asked = log.get("question") or next(m["content"] for m in messages if m["role"] == "user")
    said = next((m["content"] for m in reversed(messages) if m["role"] == "assistant" and m.get("content")), None)
    root = {"span_id": "root", "name": "agent", "type": "chain", "input": asked, "output": said}
    for first, last, span in ((0, len(spans), root), *((n, n + 1, span) for n, span in enumerate(spans))):
        times = ((datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=at)).isoformat() for at in (first, last))
        span |= {"trace_id": log["trace_id"], **dict(zip(("start_time", "end_time"), times, strict=True))}
    return {"traces": [{"trace_id": log["trace_id"], "app": log.get("app")}], "spans": [root, *spans]}


def _team_case(path: Path) -> Case:
    """Only the log, the question and the right answer go in."""
    run = json.loads(path.read_bytes())
    name = f"{path.parent.name}-{path.stem}"
    record = _record({"trace_id": name, "question": run["question"], "messages": run["history"]})
    return Case(
        name, record, False, frozenset([str(run["mistake_step"])]), str(run["ground_truth"]), group=run["question"]
    )


def _pipeline_cases(folder: Path, name: str) -> Iterator[Case]:
    """Edges are left to be inferred."""
    for record, label in zip(assemble(files.read_traces(folder, name)), files.read_labels(folder, name), strict=True):
        for span in record.spans:
            span.inputs_from = None
        causes = frozenset(filter(None, [label.cause]))
        yield Case(
            label.trace_id,
            record,
            not causes,
            causes,
            label.expected,
            label.fault or label.outcome,
            str(label.question),
        )
