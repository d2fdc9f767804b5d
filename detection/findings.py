"""What a check observes, and the finding that the scorer makes of it."""

import re

from msgspec import Struct

from detection.results import Excerpt, Severity, Signal
from detection.run.payload import Payload
from detection.run.steps import Step

FAMILY_OF_KIND = {
    "model": "reasoning_error",
    "search": "retrieval_miss",
    "embedding": "retrieval_miss",
    "select": "ranking_error",
    "tool": "bad_tool_result",
    "decision": "wrong_route",
    "code": "altered_value",
    "wrapper": "altered_value",
}
MOST_EXCERPTS = 8
LONGEST_MENTION = 70
_FULL_STOP = re.compile(r"(?<=[^.])\.\Z")  # The message has its own.

# Where to quote from, and the exact string or the terms to look for there. Most are never looked up.
Pointer = tuple[Payload, set[str] | str | None] | Excerpt


class Observation(Struct):
    """A named feature of a step, with the characters that show it. What it is worth is fitted, and not said here."""

    feature: str
    message: str  # What the step did, to follow its name: "returned no documents".
    pointers: list[Pointer] = []
    step: Step | None = None  # The step at fault, if not the one being checked.
    family: str | None = None  # By default the check's.


class Finding(Struct):
    """An observation with its worth. A user's own check, and a judge, state that themselves."""

    score: float  # The chance that the run went wrong, from even odds.
    message: str
    pointers: list[Pointer] = []
    step: Step | None = None
    family: str | None = None
    severity: Severity | None = None  # None: it is not shown, but helps to rank the suspects.
    check: str = ""
    feature: str = ""  # `check.feature` for a fitted one.

    def sentence(self) -> str:
        assert self.step
        return f"{self.step.name} {self.message}."

    def excerpts(self) -> list[Excerpt]:
        found = (p if isinstance(p, Excerpt) else p[0].excerpt(p[1]) for p in self.pointers[:MOST_EXCERPTS])
        excerpts = [excerpt for excerpt in found if excerpt]
        self.pointers = [*excerpts]
        return excerpts

    def signal(self) -> Signal:
        assert self.step
        assert self.severity
        return Signal(
            span_id=self.step.id,
            check=self.check,
            severity=self.severity,
            score=round(self.score, 3),
            message=self.sentence(),
            family=self.family,
            excerpts=self.excerpts(),
        )


def family_of(step: Step) -> str:
    """What it is called when this kind of step goes wrong, for want of anything more exact."""
    if step.type == "guardrail":
        return "guardrail_block"
    if step.kind == "code" and (step.type == "prompt" or step.documents_given):
        return "context_loss"
    return "bad_arguments" if step.made.calls else FAMILY_OF_KIND.get(step.kind, "unknown")


def quoted(value: object) -> str:
    """Traced text, short and on one line, for use inside a message."""
    line = " ".join(str(value)[: LONGEST_MENTION * 8].replace('"', "").replace("**", "").split())
    if len(line) > LONGEST_MENTION:
        line = (line[:LONGEST_MENTION].rpartition(" ")[0] or line[:LONGEST_MENTION]) + "…"
    return f'"{_FULL_STOP.sub("", line)}"'
