"""What a check reports, before it is weighed and becomes a signal."""

from collections.abc import Iterable

from msgspec import Struct

from detection.payload import Payload
from detection.results import Excerpt, Severity, Signal
from detection.steps import Step

# A finding's score is the chance that the step is defective. Below WARNING it is only a hint: it is not shown and does
# not touch health, but it helps to rank the suspects once somebody flags the trace.
ERROR, WARNING, FAINTEST = 0.8, 0.5, 0.05
ALIKE = ("unusual_output", "unusual_wording", "unusual_behaviour")  # These always see the same thing.
SURVIVED = ("span_error", "error_in_reply")  # Short of an error, these say that the run got past the trouble.
FAMILY_OF_KIND = {
    "model": "reasoning_error",
    "search": "retrieval_miss",
    "embedding": "retrieval_miss",
    "select": "ranking_error",
    "tool": "bad_tool_result",
    "decision": "wrong_route",
    "code": "altered_value",
}
MOST_EXCERPTS = 8
LONGEST_MENTION = 60

# Where to quote from, and the exact string or the terms to look for there. Most are never looked up.
Pointer = tuple[Payload, set[str] | str | None] | Excerpt


class Finding(Struct):
    score: float
    message: str  # What the step did, to follow its name: "returned no documents".
    pointers: list[Pointer] = []
    step: Step | None = None  # The step at fault, if not the one being checked.
    family: str | None = None  # By default the check's.
    severity: Severity | None = None  # By default from the score.
    weight: float = 1.0  # How far this defect explains a wrong answer. A slow step hardly does.
    symptom: bool = False  # Whether bad input would make a sound step do this.
    excusable: bool = True  # Whether it could be how the app is meant to work.
    may_add_up: bool = False  # Whether it may fail the run together with others.
    check: str = ""
    whole_sentence: bool = False  # The message stands as it is.
    phrases: frozenset[str] = frozenset()  # Hashes of the words objected to, by which a baseline knows stock phrases.

    @property
    def strength(self) -> float:
        return self.score * self.weight

    @property
    def is_vague(self) -> bool:
        """Whether it says only that the step was unlike itself, and not what it did."""
        return self.check in (*ALIKE, "changed_result", "broken_pattern")

    def sentence(self) -> str:
        return f"{self.step.name} {self.message}." if self.step and not self.whole_sentence else self.message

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


def combined(findings: Iterable[Finding]) -> float:
    chances: dict[object, float] = {}
    for finding in findings:
        key = "unusual" if finding.check in ALIKE else id(finding)
        chances[key] = max(chances.get(key, 0), finding.strength)
    return any_of(chances.values())


def any_of(chances: Iterable[float]) -> float:
    """The chance that any holds. Checks often see the same thing, so all but the best count by half."""
    best, *others = sorted(chances, reverse=True) or [0.0]
    clear = 1 - best
    for chance in others[:3]:
        clear *= 1 - chance / 2
    return 1 - clear


def family_of(step: Step) -> str:
    """What it is called when this kind of step goes wrong, for want of anything more exact."""
    if step.type == "guardrail":
        return "guardrail_block"
    if step.kind == "code" and (step.type == "prompt" or step.documents_given):
        return "context_loss"
    return "bad_arguments" if step.made.calls else FAMILY_OF_KIND.get(step.kind, "unknown")


def scaled(chance: float, factor: float) -> float:
    """The chance after its odds are multiplied by `factor`."""
    chance = min(chance, 0.99)
    return chance * factor / (1 - chance + chance * factor)


def quoted(value: object) -> str:
    """Traced text, short and on one line, for use inside a message."""
    lines = str(value).strip().replace('"', "\n").splitlines() or [""]
    line = max(lines[:4], key=len).strip()
    if len(line) > LONGEST_MENTION:
        line = (line[:LONGEST_MENTION].rpartition(" ")[0] or line[:LONGEST_MENTION]) + "…"
    return f'"{line}"'
