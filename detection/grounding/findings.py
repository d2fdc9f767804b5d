"""What the grounding check returns."""

from typing import Literal

from msgspec import Struct

Kind = Literal["number", "time", "name", "negation", "field", "content"]


class Finding(Struct):
    """Unsupported words: `answer[start:end]`."""

    start: int
    end: int
    kind: Kind
    reason: str  # Completes a sentence that begins with those words.
    hard: bool = False  # A value that the source lacks or contradicts, where paraphrase is no excuse.


class Grounding(Struct, kw_only=True):
    score: float = 0.0  # The chance that the answer says something that its source does not support.
    ungrounded: bool = False
    hard: bool = False
    findings: list[Finding] = []  # Worst first. Empty unless `ungrounded`.
    message: str = ""
