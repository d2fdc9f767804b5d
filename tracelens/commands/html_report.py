"""Diagnoses as one HTML page that needs no server, no script and no other file."""

import heapq
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from django.template import Context, Engine

from forensics.results import Cause, Diagnosis
from ingest.content import shapes as content
from ingest.content.summary import answer_of, duration_ms, question_of
from ingest.record import Record
from tracelens_client.wire import Span

STATES = ("failed", "flagged", "degraded", "healthy")  # Worst first.
ROLES = {"root_cause": "Root cause", "propagated": "Passed it on", "degraded": "Degraded"}
# These keep the page quick to open, however many traces were read.
MOST_TRACES, MOST_STEPS, MOST_CAUSES, MOST_PROBLEMS = 500, 150, 6, 20
LONGEST_TEXT, STEP_CHARACTERS = 3000, 5_000_000
_engine = Engine(dirs=[str(Path(__file__).with_name("templates"))])


class Entry(NamedTuple):
    """The greater entry is the worse trace, and then the earlier one."""

    rank: tuple[int, float, int]
    position: int
    state: str
    diagnosis: Diagnosis


class Piece(NamedTuple):
    text: str
    is_quoted: bool = False


class Page:
    def __init__(self, records: Sequence[Record], sources: Sequence[str]) -> None:
        self.records, self.sources = records, sources
        self.worst: list[Entry] = []
        self.counts, self.causes = Counter[str](), Counter[tuple[str, str]]()
        self.positions: dict[str, int] = {}
        self.room = STEP_CHARACTERS

    def add(self, position: int, diagnosis: Diagnosis) -> None:
        state = "flagged" if diagnosis.health != "failed" and self.records[position].flags else diagnosis.health
        self.counts[state] += 1
        self.positions[diagnosis.trace_id] = position
        if cause := diagnosis.root_cause:
            self.causes[cause.component_key, cause.family] += 1
        rank = (-STATES.index(state), (diagnosis.suspicion or 0), -position)
        keep = heapq.heappush if len(self.worst) < MOST_TRACES else heapq.heappushpop
        keep(self.worst, Entry(rank, position, state, diagnosis))

    @property
    def totals(self) -> str:
        total = self.counts.total()
        states = ", ".join(f"{self.counts[state]:,} {state}" for state in STATES if self.counts[state])
        return f"{total:,} trace{'s' * (total != 1)}: {states}"

    def render(self, problems: Sequence[str]) -> str:
        entries, total, files = sorted(self.worst, reverse=True), self.counts.total(), list(dict.fromkeys(self.sources))
        listed = {entry.position for entry in entries}
        traces = [self._trace(entry, listed) for entry in entries]
        context = {
            "totals": self.totals,
            "source": Path(files[0]).name if len(files) == 1 else f"{len(files):,} files",
            "states": [
                {"name": state, "count": f"{count:,}", "share": f"{100 * count / total:.2f}"}
                for state in STATES
                if (count := self.counts[state])
            ],
            "causes": [self._common_cause(key, count, entries) for key, count in self.causes.most_common(MOST_CAUSES)],
            "traces": traces,
            "unlisted": f"{total - len(traces):,}" if total > len(traces) else "",
            "problems": problems[:MOST_PROBLEMS],
            "more_problems": f"{len(problems) - MOST_PROBLEMS:,}" if len(problems) > MOST_PROBLEMS else "",
        }
        return _engine.get_template("diagnoses.html").render(Context(context, use_l10n=False, use_tz=False))

    def _common_cause(self, key: tuple[str, str], count: int, entries: list[Entry]) -> dict[str, Any]:
        blamed = (e for e in entries if (c := e.diagnosis.root_cause) and (c.component_key, c.family) == key)
        example = next(blamed, None)
        return {
            "component": key[0],
            "family": _words(key[1]),
            "count": f"{count:,}",
            "example": example and {"anchor": f"t{example.position}", "verdict": example.diagnosis.verdict},
        }

    def _trace(self, entry: Entry, listed: set[int]) -> dict[str, Any]:
        record, diagnosis, anchor = self.records[entry.position], entry.diagnosis, f"t{entry.position}"
        steps = self._steps(record, diagnosis, anchor)
        anchors = {step["id"]: step["anchor"] for step in steps if "id" in step}
        names = {span.span_id: span.component_key for span in record.spans}
        quotes = {
            e.id: {"quote": _cut(e.quote), "step": names.get(e.span_id, e.span_id), "field": e.field}
            | {"anchor": anchors.get(e.span_id)}
            for e in diagnosis.evidence
        }
        started = next((span.start_time for span in record.spans if span.start_time), None)
        suspicion = diagnosis.suspicion
        facts = {
            "Trace": diagnosis.trace_id,
            "Session": record.trace.session_id,
            "App": record.trace.app,
            "Started": started and f"{started:%Y-%m-%d %H:%M:%S} UTC",
            "File": self.sources[entry.position],
        }
        return {
            "anchor": anchor,
            "state": entry.state,
            "diagnosis": diagnosis,
            "title": _cut(question := question_of(record), 200) or record.trace.name or diagnosis.trace_id,
            "question": _cut(question),
            "answer": _cut(answer_of(record)),
            "flags": record.flags,
            "suspicion": "" if suspicion is None else f"{suspicion:.0%}",
            "facts": [(name, value) for name, value in facts.items() if value],
            "causes": [self._cause(cause, diagnosis, anchors, listed) for cause in diagnosis.candidates[:3]],
            "claims": [
                {"text": claim.text, "quotes": [quotes[key] for key in claim.evidence_ids if key in quotes]}
                for claim in diagnosis.claims
            ],
            "steps": steps,
        }

    def _cause(self, cause: Cause, diagnosis: Diagnosis, anchors: dict[str, str], listed: set[int]) -> dict[str, Any]:
        home = cause.trace_id if cause else diagnosis.trace_id
        position = self.positions.get(home)
        turn = f"t{position}" if position in listed else None
        return {
            "is_root": cause == diagnosis.root_cause,
            "component": cause.component_key,
            "family": _words(cause.family),
            "span_id": cause.span_id,
            "confidence": f"{cause.confidence:.0%}",
            "earlier_turn": "" if home == diagnosis.trace_id else home,
            "anchor": anchors.get(cause.span_id) if home == diagnosis.trace_id else turn,
        }

    def _steps(self, record: Record, diagnosis: Diagnosis, anchor: str) -> list[dict[str, Any]]:
        """The steps to show. If not all fit, those that the diagnosis names come first, then the first and last."""
        places = {span.span_id: place for place, span in enumerate(record.spans)}
        named = [*(c.span_id for c in diagnosis.candidates[:3]), *(e.span_id for e in diagnosis.evidence)]
        wanted = [places[span_id] for span_id in (*named, *(s.span_id for s in diagnosis.signals)) if span_id in places]
        ends = sorted(places.values(), key=lambda place: min(place, len(places) - 1 - place)) if self.room > 0 else []
        depths: dict[str | None, int] = {}
        for span in record.spans:
            depths[span.span_id] = depths.get(span.parent_span_id, -1) + 1
        steps: list[dict[str, Any]] = []
        following = 0
        for place in [*sorted(list(dict.fromkeys([*wanted, *ends]))[: MOST_STEPS if ends else 10]), len(places)]:
            if place > following:
                steps.append({"gap": f"{place - following:,} step{'s' * (place - following > 1)}"})
            if place < len(places):
                span = record.spans[place]
                where = {"anchor": f"{anchor}-{place}", "depth": str(min(depths[span.span_id], 8))}
                steps.append(self._step(span, diagnosis) | where)
            following = place + 1
        return steps

    def _step(self, span: Span, diagnosis: Diagnosis) -> dict[str, Any]:
        error = span.error and ": ".join(filter(None, (span.error.type, span.error.message)))
        fields = []
        for name, value in (("input", span.input), ("output", span.output), ("error", error)):
            if value is not None:
                quotes = [e.quote for e in diagnosis.evidence if (e.span_id, e.field) == (span.span_id, name)]
                fields.append((name, _marked(_readable(value), quotes)))
        self.room -= 500 + sum(len(piece.text) for _, pieces in fields for piece in pieces)
        role, took = diagnosis.roles.get(span.span_id, ""), duration_ms(span)
        return {
            "id": span.span_id,
            "name": span.component_key,
            "type": span.type,
            "role": role,
            "role_name": ROLES.get(role, "Error" if span.error else ""),
            "preview": _cut(error or _preview(span.output), 160),
            "took": "" if not took else f"{took:.0f} ms" if took < 1000 else f"{took / 1000:,.1f} s",
            "signals": [signal.message for signal in diagnosis.signals if signal.span_id == span.span_id],
            "fields": fields,
        }


def _readable(value: Any) -> str:
    if isinstance(value, str):
        return content.without_media(value)
    if chat := content.messages(value):
        return "\n\n".join(f"{m.name or m.role}: " + "\n".join(filter(None, (m.text, *_calls(m)))) for m in chat)
    lines = [f"{'.'.join(map(str, path))}: {leaf}" if path else str(leaf) for path, leaf in content.leaves(value)]
    return "\n".join(lines) or msgspec.json.encode(value).decode()


def _calls(message: content.Message) -> list[str]:
    return [f"{call.name}({msgspec.json.encode(call.arguments).decode()})" for call in message.tool_calls]


def _preview(output: Any) -> str:
    if output is None:
        return ""
    calls = (call for message in content.messages(output) or () for call in _calls(message))
    return content.main_text(output, "output") or next(calls, "")


def _marked(text: str, quotes: list[str]) -> list[Piece]:
    """The text with its quotes set apart. A long one keeps the ends of each stretch between them."""
    found = sorted((start, start + len(quote)) for quote in quotes if quote and (start := text.find(quote)) >= 0)
    longest = LONGEST_TEXT if len(text) <= LONGEST_TEXT else max(LONGEST_TEXT // (len(found) + 1), 200)
    pieces, done = [], 0
    for start, end in found:
        if end > done:
            pieces += [
                Piece(_ends(text[done:start], longest)),
                Piece(_ends(text[max(start, done) : end], longest), True),
            ]
            done = end
    return [*pieces, Piece(_ends(text[done:], longest))]


def _ends(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters not shown …]\n{text[-half:]}"


def _cut(text: str, longest: int = LONGEST_TEXT // 3) -> str:
    return text if len(text) <= longest else text[:longest] + "…"


def _words(key: str) -> str:
    return key.replace("_", " ")
