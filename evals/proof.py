"""Decides what a set of replays proves. Pure.

Repairing a step proves it to be the cause only if the answer is wrong without that repair, right with it, and not
made right by repairing any earlier step.
"""

from typing import Literal

from msgspec import Struct

Finding = Literal["right", "wrong", "error", "refused"]
ANSWER_LENGTH = 500


class Tried(Struct, kw_only=True):
    span_id: str
    component_key: str
    how: str
    finding: Finding
    detail: str  # The answer, the error or the refusal.


class Proof(Struct, kw_only=True):
    span_id: str | None  # The proven cause.
    component_key: str | None = None
    reason: str
    attempts: list[Tried]
