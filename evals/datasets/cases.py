"""Makes the content of a case: from what a user wrote, or from a trace."""

from typing import Any

import msgspec
from msgspec.structs import replace

from accounts.models import Project
from evals.models import FrozenTrace
from evals.runs import checks
from evals.runs.answers import input_of
from evals.specs import AnswerCheck, CaseSpec, Diagnosed
from forensics.results import Diagnosis
from ingest.content.shapes import main_text
from ingest.delivery import BadInput, TooLarge
from ingest.models import COLUMN_LENGTH
from ingest.record import Record
from ingest.storage.packing import pack
from ingest.storage.parts import digest
from ingest.writing.clean import redactor_of

CONTENT_FIELDS = ("key", "question", "component_key", "confirmed", "digest", "body", "frozen_id")
CASE_FIELDS = (*CONTENT_FIELDS[:-1], "expected", "frozen_id")
MADE_KEY = "case-"
MOST_CHECKS = 20
MOST_CASE_BYTES = 32 * 2**20


def cleaned(project: Project, spec: CaseSpec) -> CaseSpec:
    """The case as it is stored: masked, trimmed, checked, and with a key."""
    encoded = msgspec.json.encode(spec)
    if len(encoded) > MOST_CASE_BYTES:
        raise TooLarge(f"a case holds at most {MOST_CASE_BYTES // 2**20} MiB")
    masked = msgspec.json.decode(redactor_of(project).json(encoded))
    spec = replace(
        spec,
        key=" ".join(spec.key.split()),
        input=masked["input"],
        expected=_trimmed(masked["expected"]),
        checks=msgspec.convert(masked["checks"], list[AnswerCheck]),
        metadata=masked["metadata"],
        component_key=_trimmed(spec.component_key),
        family=_trimmed(spec.family),
        trace_id=_trimmed(spec.trace_id),
    )
    if len(spec.checks) > MOST_CHECKS:
        raise BadInput(f"checks: a case has at most {MOST_CHECKS}")
    for check in spec.checks:
        checks.validate(check, spec.expected)
    # From the content, so that importing a file twice adds nothing.
    return spec if spec.key else replace(spec, key=f"{MADE_KEY}{_digest(spec) % 2**48:012x}")


def columns(spec: CaseSpec) -> dict[str, Any]:
    """In the order of `CASE_FIELDS`."""
    question = "" if spec.input is None else main_text(spec.input, "input")
    return {
        "key": spec.key,
        "question": " ".join(question[: COLUMN_LENGTH * 2].split())[:COLUMN_LENGTH],
        "component_key": spec.component_key and spec.component_key[:COLUMN_LENGTH],
        "confirmed": spec.confirmed,
        "digest": _digest(spec),
        "body": pack(spec),
        "expected": spec.expected or "",
    }


def from_trace(record: Record, *, expected: str | None = None) -> CaseSpec:
    """The trace's input, and the right answer if somebody gave it."""
    said = [expected, *(flag.expected for flag in reversed(record.flags))]
    trace_id = record.trace.trace_id
    return CaseSpec(key=trace_id, trace_id=trace_id, input=input_of(record), expected=next(filter(None, said), None))


def refuse_if_blind(spec: CaseSpec, recorded: Record | None, answer_path: str, place: str = "expected") -> None:
    """Refuses a case that the original wrong answer would pass, since it could not catch the regression."""
    if (wrong := checks.known_wrong(spec, recorded, answer_path)) and wrong.passes:
        raise BadInput(
            f"{place}: the answer that went wrong, {checks.quote(wrong.answer)}, would pass this case; "
            "give what a right answer says and that one does not"
        )


def freeze(project: Project, record: Record, diagnosis: Diagnosis | None) -> FrozenTrace:
    """An unsaved copy of the trace with its diagnosis."""
    trace, body = record.trace, pack(Diagnosed(record, diagnosis))
    user_id = trace.user_id and trace.user_id[:COLUMN_LENGTH]
    return FrozenTrace(project=project, trace_id=trace.trace_id, user_id=user_id, body=body)


def drop_unused_traces(project: Project) -> None:
    project.frozen_traces.filter(cases=None, results=None).only("pk").delete()


def _digest(spec: CaseSpec) -> int:
    deciding = (spec.input, spec.expected, spec.checks, spec.component_key, spec.family)
    return digest(msgspec.json.encode(deciding, order="sorted"))


def _trimmed(text: str | None) -> str | None:
    return "\n".join((text or "").strip().splitlines()) or None
