"""A run as text for a model to read: what each step was given and made, with what repeats written out once."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from detection.llm.shortening import as_text
from detection.run.context import TOOL_KEYS, entries_of
from detection.run.payload import Payload
from detection.run.steps import Step
from ingest.content.shapes import leaves
from ingest.record import FINISH_REASON, TOOL_SCHEMA

SHORTEST_REPEAT, OPENING = 160, 60  # A text this long is written once. After that, its opening stands for it.
TELLING_ATTRIBUTES = (*TOOL_KEYS, TOOL_SCHEMA, "tool.description", FINISH_REASON)
USUAL_ENDINGS = ("stop", "end_turn", "tool_calls", "tool_use", "STOP")
EMPTY = "(empty)"
Line = tuple[str, str]  # A role or a key, and the text under it.
Fields = dict[str, str]


def whole(step: Step) -> Fields:
    """All that it was given and made. What was not recorded is left out."""
    return _fields(step, _written(_lines(step.input)), _written(_lines(step.output)))


def transcript(steps: Sequence[tuple[str, Step]]) -> list[Fields]:
    """What is new in each step. Each comes with the name that others refer to it by."""
    first: dict[str, str] = {}

    def once(lines: Iterator[Line], name: str, *, drop: bool) -> Iterator[Line]:
        dropped = 0
        for label, text in lines:
            if text in first and drop:
                dropped += 1
            elif text in first and len(text) >= SHORTEST_REPEAT:
                yield label, f"{text[:OPENING]}[… the same text as in step {first[text]}]"
            else:
                first.setdefault(text, name)
                yield label, text
        if dropped:
            yield "", f"[{dropped} values that earlier steps show]"

    found = []
    for name, step in steps:
        holds = step.kind == "wrapper"  # A wrapper's input and output repeat the whole state.
        given = "" if step.call and step.view.is_log else _written(once(_lines(step.news), name, drop=holds))
        if step.news is not step.input:
            given = f"[the conversation so far, and then]\n{given}"
        fields = _fields(step, given, _written(once(_lines(step.made), name, drop=holds)))
        if "settings" in fields:
            fields["settings"] = _written(once(iter([("", fields["settings"])]), name, drop=False))
        found.append(fields)
    return found


def _fields(step: Step, given: str, made: str) -> Fields:
    attributes = {key: step.attributes[key] for key in TELLING_ATTRIBUTES if step.attributes.get(key)}
    if attributes.get(FINISH_REASON) in USUAL_ENDINGS:
        del attributes[FINISH_REASON]
    fields = {
        "settings": printed(attributes) if attributes else "",
        "input": given,
        "output": made or (EMPTY if step.output.recorded else ""),
        "error": (as_text(step.error.value) or "error") if step.failed else "",
    }
    return {name: text for name, text in fields.items() if text}


def _lines(payload: Payload) -> Iterator[Line]:
    if not payload.recorded:
        return
    if payload.chat:
        alone = payload.field == "output" and len(payload.chat) == 1
        for message in payload.chat:
            if message.text:
                yield "" if alone else message.role, message.text
            yield from (("calls", f"{call.name}({printed(call.arguments)})") for call in message.tool_calls)
        beside = (entry for entry in entries_of(payload) if entry.role in ("tools", "data"))
        yield from ((entry.role, entry.text.raw) for entry in beside if payload.field == "input")
    elif payload.vector:
        yield "", f"[a vector of {len(payload.vector)} numbers]"
    elif payload.packed is not None:
        yield "", payload.packed
    elif found := [(".".join(map(str, path[-3:])), str(leaf)) for path, leaf in leaves(payload.value)]:
        yield from found
    else:
        yield "", as_text(payload.value)


def _written(lines: Iterator[Line]) -> str:
    return "\n".join(f"{label}: {text}" if label else text for label, text in lines)


def printed(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
