"""The checks that an answer must pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import re2

from detection.readers import encoder
from evals.matching.literal import contains, plain
from evals.matching.meaning import difference
from evals.runs.answers import Unclear, answer_text, as_json, input_of, part_at, recorded_output
from evals.specs import AnswerCheck, CaseSpec, CheckResult
from ingest.content.shapes import main_text, messages
from ingest.delivery import BadInput
from ingest.record import Record

# Given the question, the answer, a criterion and the expected answer, says whether the answer is good, and why.
Judge = Callable[[str, str, str | None, str | None], CheckResult]
QUOTE_LENGTH = 120
BY_RULE = ("means", "contains", "exact", "pattern", "schema")  # The checks that can pass an answer without a model.


class Wrong(NamedTuple):
    """The answer that a confirmed case was made to keep out."""

    answer: str
    passes: bool  # The case's checks would take it for right.


def checks_of(spec: CaseSpec) -> list[AnswerCheck]:
    """An expected answer that no check says how to use must be what the answer says."""
    if spec.expected is not None and all(check.kind == "differs" for check in spec.checks):
        return [AnswerCheck("means"), *spec.checks]
    return spec.checks


def validate(check: AnswerCheck, expected: str | None) -> None:
    if check.value is None:
        if expected is None or check.kind not in ("means", "exact", "contains", "judge"):
            raise BadInput(f"checks: `{check.kind}` needs a value")
    elif check.kind == "schema":
        _schema_validator(msgspec.json.encode(check.value))
    elif check.kind not in ("exact", "differs") and not (isinstance(check.value, str) and check.value.strip()):
        raise BadInput(f"checks: the value of `{check.kind}` must be text, and not empty")
    elif check.kind == "pattern":
        _compiled(check.value)


def run_checks(
    spec: CaseSpec, output: Any, judge: Judge | None, *, path: str = "", only: Sequence[AnswerCheck] | None = None
) -> Iterator[CheckResult]:
    """`path` points at the answer in the output. Without a judge, its checks are left out."""
    for check in checks_of(spec) if only is None else only:
        try:
            if check.kind != "judge":
                yield _run(check, spec, output, path)
            elif judge:
                yield judge(main_text(spec.input, "input"), answer_text(output, path), check.value, spec.expected)
        except Unclear as unclear:
            yield CheckResult(check.kind, "error", str(unclear))


def known_wrong(spec: CaseSpec, recorded: Record | None, path: str = "") -> Wrong | None:
    """None unless the case is confirmed and still asks what its trace was asked."""
    if not (spec.confirmed and recorded):
        return None
    if plain(main_text(input_of(recorded), "input")) != plain(main_text(spec.input, "input")):
        return None
    output, rules = recorded_output(recorded), [check for check in checks_of(spec) if check.kind in BY_RULE]
    # The path is into what a run gets back, which the root of a trace need not share.
    for way in dict.fromkeys((path, "")):
        with suppress(Unclear):
            answer = answer_text(output, way).strip()
            held = all(result.outcome == "passed" for result in run_checks(spec, output, None, path=way, only=rules))
            return Wrong(answer, held and bool(rules) and all(check.kind != "judge" for check in spec.checks))
    return None


def _run(check: AnswerCheck, spec: CaseSpec, output: Any, path: str) -> CheckResult:
    value = spec.expected if check.value is None else check.value
    if check.kind in ("means", "exact", "contains") and "[REDACTED:" in str(value):
        # Two different addresses are masked alike, so a match would prove nothing.
        return CheckResult(check.kind, "error", f"Part of {quote(value)} was masked, so it cannot be compared.")
    assert value is not None
    match check.kind:
        case "exact":
            held = _same(value, output, path)
            reason = f"The answer is {'' if held else 'not '}{quote(value)}."
        case "differs":
            if isinstance(value, str) and not answer_text(output, path).strip():
                return CheckResult("differs", "failed", "The answer is empty.")
            held = not (_same(value, output, path) or _is_reworded(value, spec, output, path))
            reason = f"The answer is {'no longer' if held else 'still'} the one that was flagged, {quote(value)}."
        case "means":
            why = _difference(answer_text(output, path), value, spec)
            held, reason = not why, f"The answer {'does not say' if why else 'says'} {quote(value)}{why}."
        case "contains":
            held = contains(answer_text(output, path), value)
            reason = f"The answer {'contains' if held else 'does not contain'} {quote(value)}."
        case "pattern":
            held = _compiled(value).search(answer_text(output, path)) is not None
            reason = f"The answer {'matches' if held else 'does not match'} {quote(value)}."
        case _:
            return _against_schema(value, part_at(output, path))
    return CheckResult(check.kind, "passed" if held else "failed", reason)


def _difference(answer: str, expected: str, spec: CaseSpec) -> str:
    why = difference(answer, expected, main_text(spec.input, "input"), encoder.load())
    return f": {why[:QUOTE_LENGTH]}" if why else ""


def _is_reworded(wrong: Any, spec: CaseSpec, output: Any, path: str) -> bool:
    """Whether the answer paraphrases the known wrong one. Used only where the case has no expected answer."""
    if spec.expected is not None or not isinstance(wrong, str):
        return False
    answer = answer_text(output, path)
    return not (_difference(answer, wrong, spec) or _difference(wrong, answer, spec))


def _same(value: Any, output: Any, path: str) -> bool:
    part = part_at(output, path)
    if isinstance(value, str):
        return value.strip() == (part if isinstance(part, str) else answer_text(output, path)).strip()
    return _canonical(value) == _canonical(as_json(part))


def _against_schema(schema: Any, output: Any) -> CheckResult:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    validator = _schema_validator(msgspec.json.encode(schema))
    try:
        problem = best_match(validator.iter_errors(as_json(output)))
        # A chat reply holds the document as its text.
        if problem and messages(output) and not isinstance(inner := as_json(main_text(output, "output")), str):
            problem = best_match(validator.iter_errors(inner))
    except (Unresolvable, RecursionError, BadInput) as error:
        return CheckResult("schema", "error", f"The schema cannot be used: {str(error)[:200]}")
    if problem is None:
        return CheckResult("schema", "passed", "The answer fits the schema.")
    return CheckResult(
        "schema", "failed", f"The answer breaks the schema at {problem.json_path}: {problem.message[:200]}"
    )


@lru_cache(maxsize=256)
def _schema_validator(encoded: bytes) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry

    def linear_pattern(validator: Any, pattern: str, instance: Any, _: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not _compiled(pattern).search(instance):
            yield ValidationError(f"{instance!r} does not match {pattern!r}")

    schema = msgspec.json.decode(encoded)
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise BadInput("checks: the value of `schema` must be a JSON Schema object")
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise BadInput(f"checks: not a JSON Schema, at {error.json_path}: {error.message[:200]}") from error
    # With an empty registry, a `$ref` to an address is an error and never a request.
    return validators.extend(dialect, {"pattern": linear_pattern})(schema, registry=Registry())


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise BadInput(f"checks: {quote(pattern)} is not an RE2 pattern: {cause}") from error


def _canonical(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def quote(value: Any) -> str:
    text = " ".join((value if isinstance(value, str) else _canonical(value).decode()).split())
    return f"“{text[:QUOTE_LENGTH]}{'…' if len(text) > QUOTE_LENGTH else ''}”"
