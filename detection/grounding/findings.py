"""What the grounding check returns."""

from typing import Literal

from msgspec import Struct

Kind = Literal["number", "time", "name", "negation", "opposite", "mix_up", "sum", "field", "content"]


class Finding(Struct):
    """Unsupported words: `answer[start:end]`."""

    start: int
    end: int
    kind: Kind
    reason: str  # Completes a sentence that begins with those words.
    hard: bool = False  # The source says otherwise, so paraphrase, arithmetic and common knowledge are no excuse.
    written: str = ""  # The value with its unit.
    instead: str = ""  # What the source has in its place, as written there.


class Grounding(Struct, kw_only=True):
    score: float = 0.0  # The chance that the answer says something that its source does not support.
    ungrounded: bool = False
    hard: bool = False
    findings: list[Finding] = []  # Worst first. Empty unless `ungrounded`.
    message: str = ""
    doubts: list[Finding] = []  # Each value that is missing or contradicted, whatever the score.
    statements: list[str] = []  # The sentences that claim something in words of their own.
