"""Tool calls that are invalid, were changed on their way, or go round in circles."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.envelopes import parse_json
from detection.run.requests import offered_to
from detection.run.soft_errors import erred, has_no_such_thing, refusal_of, reported_error
from detection.run.steps import Step
from detection.run.view import TraceView, made_up_for_by, writer_of
from ingest.content.shapes import ToolCall
from ingest.record import TOOL_SCHEMA

_BAD_CALL = re.compile(
    r"valid|syntax|no such (?:column|table|function|tool)|unknown (?:column|tool|field|argument|parameter)|must be"
    r"|required|unexpected|missing .{0,20}(?:argument|parameter)|column .{0,40}does not exist|\b(?:400|422)\b"
    r"|TypeError|ValueError",
    re.I,
)
_OUTAGE = re.compile(
    r"time.?out|timed out|connect|unavail|unreach|limit|quota|gateway|overload|auth|\b(?:429|5\d\d)\b", re.I
)


@check(
    "invalid_arguments",
    "A tool call is not valid JSON, breaks the tool's schema, names no known tool, or was rejected.",
    types=("llm", "tool"),
    family="bad_arguments",
    rules={"invalid": "warning", "put_right": "info"},
    proofs=("invalid",),
)
def invalid_arguments(step: Step, view: TraceView) -> Iterator[Observation]:
    if step.kind == "model":
        yield from _invalid_calls(step, view)
    elif erred(step) and (writer := writer_of(step)):
        said = " ".join(text.raw for _, text in step.error.pieces) if step.failed else reported_error(step) or ""
        request = writer.context.request if writer.context else None
        as_asked = has_no_such_thing(step) and step.input.terms <= (request.text if request else view.question).terms
        if not (_OUTAGE.search(said) or as_asked or refusal_of(step)):
            feature = ("rejected" if _BAD_CALL.search(said) else "refused") + (
                "_then_fixed" if made_up_for_by(step) else ""
            )
            pointers: list[Pointer] = [
                (writer.made, step.input.terms),
                (step.error if step.failed else step.made, None),
            ]
            yield Observation(feature, f"wrote a call that {step.name} rejected with {quoted(said)}", pointers, writer)


def _invalid_calls(step: Step, view: TraceView) -> Iterator[Observation]:
    offered = offered_to(step) if step.made.calls else {}
    for call in step.made.calls:
        tool = next((tool for tool in step.tools if tool.call and tool.call[1] is call), None)
        schema = offered[call.name].schema if call.name in offered else tool and tool.attributes.get(TOOL_SCHEMA)
        if not call.valid:
            problem = "that are not valid JSON"
        elif offered and call.name not in offered and not tool:
            problem = "for a tool that it was not offered"
        elif not (problem := _violation(call.arguments, schema)):
            continue
        retried = any(_is_another_try(other, call) for later in view.after(step, 8) for other in later.made.calls)
        accepted = call.valid and tool is not None and not erred(tool)
        shown = (step.made, call.arguments if isinstance(call.arguments, str) else None)
        yield Observation(
            "put_right" if retried or accepted else "invalid", f"gave {call.name} arguments {problem}", [shown]
        )


def _is_another_try(other: ToolCall, call: ToolCall) -> bool:
    return other.name == call.name and other.valid and other.arguments != call.arguments


def _violation(arguments: Any, schema: Any) -> str:
    schema = parse_json(schema) if isinstance(schema, str) else schema
    if not isinstance(schema, dict) or not isinstance(arguments, dict):
        return ""
    validator = _validator(msgspec.json.encode(schema))
    try:
        error = next(validator.iter_errors(arguments), None) if validator else None
    except Exception:  # A schema that refers to another file, which is never fetched.
        return ""
    if error is None or (isinstance(error.instance, str) and "[REDACTED:" in error.instance):
        return ""
    place = next((key for key in reversed(error.path) if isinstance(key, str)), None)
    return "that break its schema" + (f" at {quoted(place)}" if place else "")


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> Any:
    # Importing jsonschema takes a tenth of a second, and most traces have no schema.
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    # A sender's regular expression could run for ever.
    ignored = dict.fromkeys(("pattern", "patternProperties"), lambda *_: None)
    read = msgspec.json.decode(schema)
    try:
        Draft202012Validator.check_schema(read)
    except (SchemaError, RecursionError):
        return None
    if b'"patternProperties"' in schema:
        return None
    return validators.extend(Draft202012Validator, ignored)(read, registry=Registry())


@check(
    "changed_arguments",
    "A tool ran with other arguments than the model asked for.",
    types=("tool",),
    family="bad_arguments",
    rules={"changed": "error"},
    excusable=True,
)
def changed_arguments(step: Step, view: TraceView) -> Iterator[Observation]:
    asked, ran = step.call[1].arguments if step.call else None, step.input.data
    if not (step.call and isinstance(asked, dict) and isinstance(ran, dict)) or step.input.is_unknown:
        return
    for key in asked.keys() & ran.keys():
        before, after = (view.texts[str(value)] for value in (asked[key], ran[key]))
        if (
            before.terms
            and after.terms
            and before.terms.isdisjoint(after.terms)
            and bool(before.numbers) == bool(after.numbers)
        ):
            message = f"ran with {quoted(after.raw)}, where {step.call[0].name} had asked for {quoted(before.raw)}"
            yield Observation("changed", message, [(step.input, after.raw), (step.call[0].made, before.raw)])
