"""What the ranking of a conversation returns."""

from msgspec import Struct

from detection.results import Excerpt


class Suspect(Struct, kw_only=True):
    span_id: str
    probability: float  # That this is the step at fault, given that the run failed.
    family: str
    summary: str  # One sentence.
    excerpts: list[Excerpt] = []
