"""Describes a step in the terms that its baseline keeps: measures, traits, words and hashes."""

import re
from math import isfinite, log
from typing import Any
from zlib import crc32

from detection.checks.arguments import called_by
from detection.checks.retrieval import relevance
from detection.outcomes import went_wrong
from detection.payload import Doc, Payload
from detection.steps import Step, once_per_step
from detection.structure import FRESHNESS, ISO_DATE, iso_day
from detection.view import TraceView

MOST_FIELDS = 12
MOST_WORDS = 80
LONGEST_VALUE = 24
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|code|number|no|zip|phone|year|time|timestamp|at)$")


class Profile:
    def __init__(self, step: Step, view: TraceView) -> None:
        self.step, self.view = step, view
        # One model can play many parts in a run. Like is compared with like: turns that call the same tools.
        self.turn = self.action = "+".join(sorted({call.name for call in step.made.calls}))[:60]
        self.takes_turns = step.kind == "model" and len(view.runs_of(step)) > 1
        if self.takes_turns:
            if not self.turn and (lookup := called_by(step, view)):
                self.turn = self.action = lookup.component[:60]
            if any(earlier.fetches and went_wrong(earlier) for earlier in view.before(step, 2)):
                self.turn += " again"
        self.measures: dict[str, float] = {}
        self.traits: dict[str, str] = {}
        self.wording: set[str] | None = None
        self.key = fingerprint(step.input) if step.input.pieces else None
        self.version = _substance(step, view) if step.kind in ("model", "decision") else fingerprint(step.made)
        self.identity = (self.key or 0) ^ self.version * 3
        has_content = step.made.recorded and not step.partial and self.key is not None
        self.is_comparable = has_content and step.kind not in ("wrapper", "embedding")
        self._measure_cost()
        if step.kind != "wrapper" and step.made.recorded and not step.partial:
            self._measure_content()
            self._note_fields()
            self._note_origins()

    def named(self, name: str) -> str:
        return f"{self.turn}|{name}"

    def _measure_cost(self) -> None:
        span = self.step.span
        if self.step.kind == "wrapper":
            return
        if span.start_time and span.end_time and span.end_time >= span.start_time:
            self.measures["latency"] = log((span.end_time - span.start_time).total_seconds() + 0.25)
        if span.usage and (tokens := (span.usage.input_tokens or 0) + (span.usage.output_tokens or 0)):
            self.measures["tokens"] = log(tokens + 100)
        if span.model:
            self.traits["model"] = span.model[:60]

    def _measure_content(self) -> None:
        step, made, given = self.step, self.step.made, self.step.input
        if step.kind == "embedding":
            self.traits["dimensions"] = str(len(step.output.vector or ()))
            return
        self.measures["length"] = log(made.size + 1)
        if not step.fetches and given.recorded:
            self.measures["input"] = log(given.size + 1)
        if step.kind in ("search", "select"):
            self.measures["documents"] = log(len(step.documents) + 0.5)
            if scores := [d.score for d in step.documents if d.score is not None and d.score > 0]:
                self.measures["top score"] = log(max(scores))
            if (found := relevance(step, self.view)) is not None:
                self.measures["relevance"] = found
        elif not step.fetches and given.terms and made.terms:
            own = made.terms - step.given_terms
            self.measures["added"] = len(own) / len(made.terms)
            if not made.calls:
                self.measures["kept"] = len(given.terms & made.terms) / len(given.terms)
            if len(own) <= MOST_WORDS and (step.kind == "code" or made.size <= MOST_WORDS):
                said = set().union(*(text.terms for text in made.substance)) if made.calls else own
                self.wording = set(filter(str.isalpha, own & said))

    def _note_fields(self) -> None:
        step = self.step
        if isinstance(step.made.data, dict | list):
            fields = step.made.fields[:200]
            shape = sorted({f"{key}:{_type(leaf)}" for key, leaf in fields})
            self.traits["shape"] = f"{crc32(' '.join(shape).encode(errors='replace')):x}"
            for key, leaf in _single(fields):
                self._note_field(key, leaf)
        for key, leaf in step.input.fields[:4] if step.kind == "tool" and step.made.size > 2 else ():
            if isinstance(leaf, str) and (asked := step.texts[leaf].terms):
                self.traits[f"echo {key[:40]}"] = "yes" if len(asked & step.made.terms) > 0.7 * len(asked) else "no"
        is_state = not step.fetches and (
            bool(step.input.chat) or step.kind == "decision" or step.made is not step.output
        )
        if step.kind != "model" and isinstance(step.input.data, dict) and not is_state:
            settings = [(key.lower(), leaf) for key, leaf in step.input.data.items() if _is_setting(leaf)]
            self.traits |= {f"input {key}": str(leaf) for key, leaf in settings[:MOST_FIELDS]}
        elif step.kind == "model" and step.input.chat and step.input.chat[0].role == "system":
            self.traits["instructions"] = f"{crc32(step.input.chat[0].text.encode(errors='replace')):x}"

    def _note_field(self, key: str, leaf: Any) -> None:
        if self.step.fetches and (key, leaf) in self.step.input.fields:
            return  # It only repeats what it was asked.
        if type(leaf) in (int, float):
            if 0 < abs(leaf) < 1e15 and isfinite(leaf) and not _IDENTIFIER.search(key) and key not in ("score", "rank"):
                self.measures[f"field {key}"] = log(abs(leaf))
        elif isinstance(leaf, str) and ISO_DATE.match(leaf) and FRESHNESS.search(key):
            if started := self.step.span.start_time:
                if not (day := iso_day(leaf)):
                    return
                self.measures[f"age {key}"] = log(abs((started.date() - day).days) + 7)
            self.traits[f"field {key}"] = leaf[:4]
        elif _is_setting(leaf) and not self.step.texts[str(leaf)].terms & self.step.input.terms:
            self.traits[f"field {key}"] = str(leaf)

    def _note_origins(self) -> None:
        """Which fields of earlier tool results the step took its values from, and what it called after what."""
        step = self.step
        if step.kind not in ("model", "code") or step.made.size > MOST_WORDS:
            return
        tools = [earlier for earlier in self.view.before(step, 16) if earlier.kind == "tool"]
        if step.kind == "model" and (step.made.calls or any("tool_call" in tool.sources.values() for tool in tools)):
            previous = next((tool.component for tool in reversed(tools) if "tool_call" in tool.sources.values()), "")
            self.traits[f"after {previous[:60]}"] = self.action
        known = [
            (key, step.texts[str(leaf)])
            for tool in tools
            if tool.made.size < 200 and isinstance(tool.made.data, dict | list)
            for key, leaf in tool.made.fields
            if isinstance(leaf, str | int | float) and not isinstance(leaf, bool) and len(str(leaf)) > 1
        ]
        written = _single(step.made.fields) if step.made.calls else [("", step.made.main.raw)]
        for key, leaf in written if known else ():
            text = step.texts[str(leaf)]
            taken = {
                name for name, value in known if value.terms and value.spaced in text.spaced and (key or value.numbers)
            }
            asked = key and text.terms <= self.view.question.terms
            self.traits[f"origin {key}"] = "the request" if asked else ", ".join(sorted(taken))[:80]

    def trait_name(self, name: str) -> str:
        return name if name == "model" or name.startswith("after ") else self.named(name)

    def choice(self) -> tuple[set[str], str] | None:
        """The words of the request and the label that the step gave it, if it is a step that sorts requests."""
        step, subject = self.step, self.view.subject
        if not subject or (step.input.recorded and len(subject & step.input.terms) * 2 < len(subject)):
            return None
        if step.kind == "decision" and any(earlier.kind == "search" for earlier in self.view.before(step, 12)):
            return None  # It goes by what was found.
        if step.made.calls and not any(source.fetches for source in step.sources):
            return subject, self.action
        return (
            (subject, step.label)
            if step.label and (step.kind == "decision" or not step.sources or self.view.routes(step))
            else None
        )


@once_per_step
def profile_of(step: Step, view: TraceView) -> Profile:
    return Profile(step, view)


def fingerprint(payload: Payload) -> int:
    truths = () if isinstance(payload.value, str) else [leaf for _, leaf in payload.fields if isinstance(leaf, bool)]
    found = crc32(bytes(truths))
    for _, text in payload.pieces:
        found = crc32(text.raw.encode(errors="replace"), found)
    return found


def _substance(step: Step, view: TraceView) -> int:
    """A model says one thing in many ways. What stays is its calls, its figures, and the names that it was given."""
    made = step.made
    if step.label and step.kind == "decision":
        said = {step.label}
    elif made.calls:
        said = {call.name for call in made.calls} | step.texts[repr(made.data)].terms
    elif len(made.said.words) > MOST_WORDS:
        return fingerprint(made)
    elif len(made.said.words) <= 4 or (made.data is not made.value and not isinstance(made.data, str)):
        said = {term for term in made.terms if not term.startswith("0.")}  # Such a figure is its confidence.
    else:
        said = (
            made.numbers | (made.said.names & step.input.terms)
        ) - view.question.terms or made.terms & step.input.terms
    return crc32(" ".join(sorted(said)).encode(errors="replace"))


def document_version(document: Doc) -> tuple[int, int]:
    """Who a document is and what it says. One with no id is known by its words without its numbers."""
    text = document.text
    identity = document.id or " ".join(filter(str.isalpha, text.words[:200]))
    return crc32(identity.encode(errors="replace")), crc32(text.spaced.encode(errors="replace"))


def _type(leaf: Any) -> str:
    if leaf is None or leaf in ("", [], {}):
        return "empty"
    return "number" if type(leaf) in (int, float) else type(leaf).__name__


def _is_setting(leaf: Any) -> bool:
    if isinstance(leaf, str):
        return len(leaf) <= LONGEST_VALUE and "@" not in leaf and leaf.count(" ") < 2
    return isinstance(leaf, int | float) and abs(leaf) <= 10_000


def _single(fields: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The fields whose key occurs once: the others belong to items of a list."""
    counts: dict[str, int] = {}
    for key, _ in fields:
        counts[key] = counts.get(key, 0) + 1
    return [(key[:40], leaf) for key, leaf in fields if counts[key] == 1][:MOST_FIELDS]
