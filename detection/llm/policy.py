"""A project's say over models: which traces they see unasked, by what criteria, and for how much."""

import zlib
from typing import Annotated, Literal

from msgspec import Meta, Struct

Scope = Literal["off", "flagged", "suspicious"]
MOST_CRITERIA, LONGEST_CRITERION = 10, 500
MOST_DAILY_DOLLARS, MOST_DAILY_CALLS = 1_000_000, 10_000_000
Criterion = Annotated[str, Meta(min_length=1, max_length=LONGEST_CRITERION, pattern=r"\S")]


class Policy(Struct, kw_only=True, forbid_unknown_fields=True):
    """An analysis that somebody asks for always uses the models; `judge` and `sample_percent` are about the rest."""

    judge: Scope = "flagged"  # "suspicious" adds the traces that the rules find degraded, failed or suspect.
    min_suspicion: Annotated[float, Meta(ge=0, le=1)] = 0.5  # From which a trace with no alarm is suspect.
    sample_percent: Annotated[float, Meta(ge=0, le=100)] = 0  # Of all other traces.
    criteria: Annotated[list[Criterion], Meta(max_length=MOST_CRITERIA)] = []
    daily_dollars: Annotated[float, Meta(ge=0, le=MOST_DAILY_DOLLARS)] = 5
    # Also a limit, since the price of a local or new model is unknown.
    daily_calls: Annotated[int, Meta(ge=0, le=MOST_DAILY_CALLS)] = 2000

    def covers(self, trace_id: str, *, flagged: bool, health: str, suspicion: float) -> bool:
        if self.judge == "off":
            return False
        if flagged or (self.judge == "suspicious" and (health != "healthy" or suspicion >= self.min_suspicion)):
            return True
        # By id, so that a trace is in the sample or out of it however often it is analysed.
        return zlib.crc32(trace_id.encode()) % 10_000 < self.sample_percent * 100
