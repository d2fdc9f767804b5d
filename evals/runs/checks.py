"""The checks that an answer must pass."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec
import re2

from evals.specs import AnswerCheck, CaseSpec, CheckResult
from ingest.content.shapes import main_text, messages
from ingest.delivery import BadInput

# Given the question, the answer, a criterion and the expected answer, says whether the answer is good, and why.
Judge = Callable[[str, str, str | None, str | None], CheckResult]
QUOTE_LENGTH = 120
_FENCE = re.compile(r"\A\s*```(?:json)?\s*\n(.*)```\s*\Z", re.DOTALL)
_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")


def checks_of(spec: CaseSpec) -> list[AnswerCheck]:
    """An expected answer that no check says how to use must be contained in the answer."""
    if spec.expected is not None and all(check.kind == "differs" for check in spec.checks):
        return [AnswerCheck("contains"), *spec.checks]
    return spec.checks


def validate(check: AnswerCheck, expected: str | None) -> None:
    if check.value is None:
        if expected is None or check.kind not in ("exact", "contains", "judge"):
            raise BadInput(f"checks: `{check.kind}` needs a value")
    elif check.kind == "schema":
        _schema_validator(msgspec.json.encode(check.value))
    elif check.kind not in ("exact", "differs") and not (isinstance(check.value, str) and check.value.strip()):
        raise BadInput(f"checks: the value of `{check.kind}` must be text, and not empty")
    elif check.kind == "pattern":
        _compiled(check.value)


def run_checks(spec: CaseSpec, output: Any, judge: Judge | None) -> Iterator[CheckResult]:
    """Without a judge, its checks are left out."""
    answer = answer_text(output)
    for check in checks_of(spec):
        if check.kind != "judge":
            yield _run(check, spec.expected if check.value is None else check.value, output, answer)
        elif judge:
            yield judge(main_text(spec.input, "input"), answer, check.value, spec.expected)


def answer_text(output: Any) -> str:
    return "" if output is None else main_text(output, "output")


def _run(check: AnswerCheck, value: Any, output: Any, answer: str) -> CheckResult:
    if check.kind in ("exact", "contains") and "[REDACTED:" in str(value):
        # Two different addresses are masked alike, so a match would prove nothing.
        return CheckResult(check.kind, "error", f"Part of {quote(value)} was masked, so it cannot be compared.")
    match check.kind:
        case "exact":
            held = _same(value, output, answer)
            reason = f"The answer is {'' if held else 'not '}{quote(value)}."
        case "differs":
            if not answer.strip():
                return CheckResult("differs", "failed", "The answer is empty.")
            held = not _same(value, output, answer)
            reason = f"The answer is {'no longer' if held else 'still'} the one that was flagged, {quote(value)}."
        case "contains":
            held = contains(answer, value)
            reason = f"The answer {'contains' if held else 'does not contain'} {quote(value)}."
        case "pattern":
            held = _compiled(value).search(answer) is not None
            reason = f"The answer {'matches' if held else 'does not match'} {quote(value)}."
        case _:
            return _against_schema(value, output, answer)
    return CheckResult(check.kind, "passed" if held else "failed", reason)


def _same(value: Any, output: Any, answer: str) -> bool:
    if isinstance(value, str):
        return answer.strip() == value.strip()
    return _canonical(value) == _canonical(_as_json(output))


def contains(text: str, part: str) -> bool:
    """Ignores case, spacing and a closing full stop, but never finds "4" in "14" or "4.5", or "no" in "not"."""
    text, part = _plain(text), _plain(part)
    part = part.rstrip(".。") or part
    start = text.find(part)
    while start >= 0:
        before, after = text[max(start - 2, 0) : start][::-1], text[start + len(part) : start + len(part) + 2]
        negated = part[:1].isdigit() and before[:1] == "-" and not before[1:].isalnum()
        if not (negated or _runs_on(part[:1], before) or _runs_on(part[-1:], after)):
            return True
        start = text.find(part, start + 1)
    return False


def _runs_on(edge: str, beyond: str) -> bool:
    """Whether the word or number that ends in `edge` goes on into the characters beyond it."""
    if edge.isdigit():
        return beyond[:1].isdigit() or (beyond[:1] in (".", ",") and beyond[1:].isdigit())
    return bool(edge and beyond) and _in_spaced_word(edge) and _in_spaced_word(beyond[0])


def _in_spaced_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM" and not unicodedata.name(character, "").startswith(
        _UNSPACED_SCRIPTS
    )


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def _against_schema(schema: Any, output: Any, answer: str) -> CheckResult:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    validator = _schema_validator(msgspec.json.encode(schema))
    try:
        problem = best_match(validator.iter_errors(_as_json(output)))
        # A chat reply holds the document as its text.
        if problem and messages(output) and not isinstance(inner := _as_json(answer), str):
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


def _as_json(output: Any) -> Any:
    if not isinstance(output, str):
        return output
    fenced = _FENCE.match(output)
    try:
        return msgspec.json.decode(fenced[1] if fenced else output)
    except (msgspec.DecodeError, RecursionError):
        return output


def _canonical(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def quote(value: Any) -> str:
    text = " ".join((value if isinstance(value, str) else _canonical(value).decode()).split())
    return f"“{text[:QUOTE_LENGTH]}{'…' if len(text) > QUOTE_LENGTH else ''}”"
