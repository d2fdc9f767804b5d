"""What a project's reviews have taught. It holds names of components and hashes, and no traced text."""

from msgspec import Struct

from detection.scoring.weights import Features


class Lessons(Struct, frozen=True, omit_defaults=True):
    dismissed: set[tuple[str, str]] = set()  # A component, and a check that may no longer fail it.
    faults: dict[int, str] = {}  # The runs of steps that were confirmed as causes, each with its family.
    ranker: Features = {}  # Added to the shipped weights.
