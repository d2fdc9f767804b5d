"""The arguments of tool calls. The fault is that of the step which wrote them, not of the tool."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice, takewhile
from typing import Any

import msgspec

from detection.checks.errors import is_recovered
from detection.checks.registry import check
from detection.checks.tools import adds_up, runs_a_program
from detection.findings import Finding, quoted
from detection.matching import derivable, digits, look_alike, matches
from detection.outcomes import went_wrong
from detection.payload import Payload
from detection.steps import Step, once_per_step
from detection.structure import json_text, parse_json
from detection.text import Text, share
from detection.view import TraceView, makers
from ingest.content.shapes import ToolCall
from ingest.record import TOOL_CALL_ID, TOOL_SCHEMA

REPEATS = 3
MOST_ARGUMENTS = 30
# Arguments that a caller is free to choose.
_SETTING = re.compile(
    r"limit|top|^[kn]$|page|size|offset|timeout|max|min|(?<!ac)count(?!r)|num(?!ber$)|depth|precision|threshold|code$"
    r"|script|method"
)
_TIME = re.compile(r"\d{4}-\d\d|\d:\d\d")
_YEAR = re.compile(r"(?:19|20)\d\d")
_KNOWABLE = re.compile(r"^la?t|^lo?ng?|year|expr")
_IDENTIFIER = re.compile(r"[A-Za-z][\w-]*\d{4}[\w-]*")
_LITERAL = re.compile(r"(?:=|\bLIKE) ?'%?([^'%]{2,60})%?'", re.I)


def caller_of(step: Step) -> Step | None:
    """The step that wrote a tool's arguments."""
    found = [maker for maker in makers(step) if maker.kind in ("model", "code", "decision")]
    if asked := next((maker for maker in found if step.sources.get(maker) == "tool_call"), None):
        return asked
    caller = next((maker for maker in found if not maker.made.terms.isdisjoint(step.input.terms)), None)
    # Code that only passes a call on, or a model that only touches up a program, did not write it.
    wanted, is_program = step.input.terms, runs_a_program(step)
    for earlier in _relays(caller, wanted, 0.7 if is_program else 1) if caller else ():
        if (
            earlier.kind == "model"
            and caller
            and (caller.kind == "code" or (is_program and _same_program(step, earlier)))
        ):
            caller = earlier
    return caller


def _relays(step: Step, terms: set[str], least: float) -> Iterator[Step]:
    """Going back, the steps whose output held the terms."""
    for _ in range(6):
        holders = (m for m in makers(step) if m.kind in ("model", "code") and share(terms, m.made.terms) >= least)
        if not (holder := next(holders, None)):
            return
        yield (step := holder)


def _same_program(tool: Step, writer: Step) -> bool:
    program = max((text for _, text in tool.input.pieces), key=lambda text: len(text.raw))
    return all(line in writer.made.main.raw for line in program.raw.splitlines() if not line.startswith(("#", "--")))


@once_per_step
def called_by(step: Step, view: TraceView) -> Step | None:
    """The lookup that a model asked for, perhaps by way of a parser."""
    for lookup in takewhile(lambda other: other.kind != "model", view.after(step, 4)):
        near = [*makers(lookup), *(m for maker in makers(lookup) if maker.kind == "code" for m in makers(maker))]
        if lookup.fetches and step in near and lookup.sources.get(step) != "order":
            return lookup
    return None


def was_put_right(step: Step, view: TraceView) -> bool:
    """Whether the step is, or asked for, a lookup that came to nothing and was then made again."""
    lookup = step if step.fetches else called_by(step, view)
    return bool(lookup and went_wrong(lookup) and is_recovered(lookup, view, corrected=True))


def _settled(tool: Step | None, view: TraceView, finding: Finding) -> Finding:
    if tool and went_wrong(tool) and is_recovered(tool, view, corrected=True):
        finding.score, finding.weight = min(finding.score, 0.6), 0.05
        finding.message += ", and a later call put that right"
    return finding


@check(
    "invalid_arguments",
    "A tool call is not valid JSON, breaks the tool's schema, or names no known tool.",
    types=("llm", "tool"),
    family="bad_arguments",
)
def invalid_arguments(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.kind == "model":
        yield from _invalid_calls(step, view)
        return
    caller, arguments = caller_of(step), step.input.data
    if step.partial or not step.input.recorded or (caller and caller.made.calls and _schemas(caller)):
        return
    if isinstance(arguments, str) and json_text(arguments) and parse_json(arguments) is None:
        problem = None if caller and caller.made.calls else "are not valid JSON"
    else:
        problem = _violation(arguments, step.attributes.get(TOOL_SCHEMA))
    if problem:
        message = f"called {step.name} with arguments that {problem}" if caller else f"got arguments that {problem}"
        yield _settled(step, view, Finding(0.9, message, [(step.input, None)], caller))


def _invalid_calls(step: Step, view: TraceView) -> Iterator[Finding]:
    schemas = _schemas(step) if step.made.calls else {}
    for call in step.made.calls[:MOST_ARGUMENTS]:
        if not call.valid:
            problem = "with arguments that are not valid JSON"
        elif schemas and call.name not in schemas:
            problem = "though it was offered no such tool"
        elif violation := _violation(call.arguments, schemas.get(call.name)):
            problem = f"with arguments that {violation}"
        else:
            continue
        about = call.arguments if isinstance(call.arguments, str) else view.texts[str(call.arguments)].terms
        finding = Finding(0.93, f"called {quoted(call.name)} {problem}", [(step.made, about)])
        later = (c for other in view.after(step, 6) for c in other.made.calls)
        if any(c.valid and c != call and (c.name == call.name or (schemas and call.name not in schemas))
               and not _violation(c.arguments, schemas.get(c.name)) for c in later):  # fmt: skip
            finding.score, finding.weight = 0.6, 0.05
            finding.message += ", and a later call put that right"
        yield finding


def _schemas(step: Step) -> dict[str, Any]:
    """The tools that a model was offered, in OpenAI's or Anthropic's form."""
    offered = step.input.value.get("tools") if isinstance(step.input.value, dict) else None
    found = {}
    for tool in offered if isinstance(offered, list) else ():
        tool = tool.get("function", tool) if isinstance(tool, dict) else None
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            return {}
        found[tool["name"]] = tool.get("parameters") or tool.get("input_schema")
    return found


def _violation(arguments: Any, schema: Any) -> str | None:
    schema = parse_json(schema) if isinstance(schema, str) else schema
    if not isinstance(schema, dict) or not isinstance(arguments, dict):
        return None
    validator = _validator(msgspec.json.encode(schema))
    try:
        error = next(validator.iter_errors(arguments), None) if validator else None
    except Exception:  # A schema that refers to another file, which is never fetched.
        return None
    if error is None:
        return None
    place = next((key for key in reversed(error.path) if isinstance(key, str)), None)
    return "break its schema" + (f" at {quoted(place)}" if place else "")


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
    "invented_argument",
    "An argument appears nowhere in the request or in earlier results.",
    types=("tool",),
    family="bad_arguments",
)
def invented_argument(step: Step, view: TraceView) -> Iterator[Finding]:
    if not step.input.pieces or step.input.size > 200:
        return
    caller = caller_of(step)
    if caller and caller.partial:
        return
    had = (caller.given_terms if caller else step.parent.input.terms if step.parent else set()) | view.question.terms
    if caller and caller.made.calls:  # What it did not write, it did not invent.
        had = had | (step.input.terms - caller.made.terms)
    if caller and not caller.input.recorded:
        had = had.union(*(earlier.made.terms for earlier in view.before(caller, 40)))
    found = (_invented(step, caller, key, str(leaf), had, view) for key, leaf in _arguments(step.input))
    if best := max(filter(None, found), key=lambda finding: finding.score, default=None):
        yield _settled(step, view, best)


def _arguments(payload: Payload) -> Iterator[tuple[str, Any]]:
    for key, leaf in payload.fields[:MOST_ARGUMENTS]:
        if isinstance(leaf, str) and "'" in leaf and (literals := _LITERAL.findall(leaf)):
            yield from (("", literal) for literal in literals)
        elif type(leaf) in (str, int, float) and (not _SETTING.search(key) or _IDENTIFIER.fullmatch(str(leaf)[:40])):
            yield key, leaf


def _invented(step: Step, caller: Step | None, key: str, value: str, had: set[str], view: TraceView) -> Finding | None:
    text, start = view.texts[value], caller.index if caller and caller.kind != "code" else step.index
    if len(text.words) > 12 or not (new := text.terms - had):
        return None
    numbers = {n for n in new & text.numbers if view.first_seen.get(n, start) >= start and digits(n) > 1}
    known = set(filterfalse(str.isalpha, had)) if numbers else set()
    numbers = {n for n in numbers if not derivable(n, known, units="." in n) or key.endswith("id")}
    slip = any(look_alike(number, old) for number in numbers for old in islice(known, 500) if len(old) > 2)
    if caller and caller.kind == "code" and not key.endswith("id"):
        return None  # Code may work a value out. Whether it changed one is for `altered_value` to say.
    if numbers and not _TIME.search(value):
        # A model may know a year, a constant or a coordinate. It cannot know an identifier, or a field of a record.
        is_field = bool(key) and view.texts[key].terms <= had and not _KNOWABLE.search(key)
        private = any(
            len(n) > 2 and (is_field or ("." not in n and not _YEAR.fullmatch(n) and len(text.words) < 3))
            for n in numbers
        )
        score = (0.88 if slip else 0.8 if private else 0.45) if caller else 0.6 if slip else 0
        if caller and score < 0.8 and adds_up(step) is not None and _left_unused(text, view):
            score = 0.8  # It stands in a sum where a number of the request should.
    elif caller and (numbers or (new == text.terms and not text.numbers) or "@" in value):
        # A date can be worked out from "tomorrow", and a word can be a code for one in the request.
        unasked = view.subject - step.input.terms - step.made.terms
        score = 0.85 if "@" in value else 0.45 if unasked & view.keys else 0.2
    else:
        return None
    message = (
        f"passed {quoted(value)} to {step.name}, a value" if caller else f"was called with {quoted(value)}, a value"
    )
    pointers = [(caller.made if caller else step.input, value), (step.input, value)]
    return Finding(score, f"{message} that appears in no earlier step", [*pointers], caller, symptom=not slip)


def _left_unused(written: Text, view: TraceView) -> bool:
    """Whether one of the request's numbers went into no lookup, and is not what was written in another unit."""
    unused = view.question.numbers.difference(*(other.input.terms for other in view.work[:200] if other.fetches))
    return any(not any(derivable(number, [value]) for number in written.numbers) for value in unused)


@check(
    "blank_argument",
    "A tool that found nothing had been called with a blank in place of a value.",
    types=("tool",),
    family="bad_arguments",
    severity="warning",
)
def blank_argument(step: Step, view: TraceView) -> Iterator[Finding]:
    if went_wrong(step) and not step.partial and step in view.path and (caller := caller_of(step)):
        values = step.input.data.values() if isinstance(step.input.data, dict) else ()
        if any(leaf in ("", None) or (isinstance(leaf, str) and "= ''" in leaf) for leaf in values):
            finding = Finding(
                0.6, f"called {step.name} with a blank argument", [(caller.made, None)], caller, symptom=True
            )
            yield _settled(step, view, finding)


@check(
    "wrong_record",
    "A call follows up on one record of a list, when another matches the request.",
    types=("tool",),
    family="bad_arguments",
)
def wrong_record(step: Step, view: TraceView) -> Iterator[Finding]:
    chosen = step.input.terms - view.question.terms
    if not chosen or not view.subject or step.input.size > 20 or not (caller := caller_of(step)):
        return
    for lister in reversed(view.before(caller, 6)):
        if (
            not lister.fetches
            or not chosen <= lister.made.terms
            or lister.made.size > 2000
            or chosen <= lister.input.terms
        ):
            continue
        records = lister.made.passages
        fit = matches(view.subject - lister.input.terms, records)
        mine = [f for f, record in zip(fit, records, strict=True) if chosen <= record.terms]
        best = records[fit.index(max(fit))]
        searched_for = [record for record in records if lister.input.terms <= record.terms]
        if len(searched_for) == 1 and chosen <= searched_for[0].terms:
            return
        ids = best.terms - view.question.terms
        followed = any(o.fetches and o.input.terms & ids - chosen for o in view.runs_of(step)[:MOST_ARGUMENTS])
        alike = any(chosen <= r.terms and r.raw.count(" | ") == best.raw.count(" | ") > 0 for r in records)
        if mine and alike and max(mine) < max(fit) and not followed:
            message = f"chose {quoted(step.input.main.raw)} from the list, though another entry matches the request"
            pointers = [(caller.made, chosen), (lister.made, best.terms & view.subject), (step.input, chosen)]
            yield Finding(0.82 if max(mine) < max(fit) / 2 else 0.55, message, [*pointers], caller)
        return


@check(
    "changed_arguments",
    "A tool ran with other arguments than the model asked for.",
    types=("tool",),
    family="bad_arguments",
)
def changed_arguments(step: Step, view: TraceView) -> Iterator[Finding]:
    caller = next((source for source, how in step.sources.items() if how == "tool_call"), None)
    ran = step.input.data
    if not caller or not isinstance(ran, dict) or step.partial:
        return
    calls = [call for call in caller.made.calls if call.id and call.id == step.attributes.get(TOOL_CALL_ID)]
    calls = calls or [call for call in caller.made.calls if step.name.endswith(call.name)]
    differences = [_difference(call, ran, view) for call in calls]
    if differences and all(differences):
        message = f"ran with another {quoted(differences[0])} than {caller.name} asked for"
        # Code between the two may have made the change.
        between = (s for s in view.before(step, 1) if s.kind == "code" and s.index > caller.index)
        changer = next((code for code in between if step.input.terms <= code.made.terms), None)
        message = f"passed on another {quoted(differences[0])} than {caller.name} asked for" if changer else message
        yield Finding(0.85, message, [(step.input, str(ran[differences[0]])), (caller.made, None)], changer)


def _difference(call: ToolCall, ran: dict[str, Any], view: TraceView) -> str:
    asked = call.arguments if isinstance(call.arguments, dict) else {}
    shared = (key for key in asked if key in ran and asked[key] != ran[key] and not isinstance(ran[key], dict))
    return next((k for k in shared if view.texts[str(asked[k])].words != view.texts[str(ran[k])].words), "")


@check(
    "loop", "The same call was made again and again with the same result.", types=("tool", "retriever"), family="loop"
)
def loop(step: Step, view: TraceView) -> Iterator[Finding]:
    runs = view.runs_of(step)
    if len(runs) < REPEATS or step is not runs[-1] or not step.input.recorded:
        return
    same: dict[tuple[bytes, bytes], list[Step]] = {}
    for run in runs:
        same.setdefault((msgspec.json.encode(run.span.input), msgspec.json.encode(run.span.output)), []).append(run)
    repeated = max(same.values(), key=len)
    callers = list(dict.fromkeys(filter(None, map(caller_of, repeated[:REPEATS]))))
    if len(repeated) < REPEATS or len(callers) < REPEATS:
        return  # Retries by code have one caller.
    stuck = repeated[-1] is runs[-1] and share(step.made.terms - step.input.terms, view.answer.terms) < 0.3
    message = f"called {step.name} again with the same arguments, and got the same result"
    pointers = [(repeated[1].input, None), (repeated[0].made, None)]
    finding = Finding(0.85 if stuck else 0.5, message, [*pointers], callers[1], symptom=True)
    finding.weight = 1 if stuck else 0.3
    yield finding
