"""Decides which field of a case each column of a file stands for."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from ingest.delivery import BadInput

Field = Literal[
    "key", "input", "input_json", "expected", "checks", "component_key", "family", "confirmed", "trace_id", "metadata"
]
Use = Field | Literal["extra", "ignore"]  # An extra column is kept in the case's metadata, under its own name.
FIELDS: tuple[Field, ...] = get_args(Field)
# What other tools and people call the same fields. A field's own name always wins.
ALIASES: dict[Field, tuple[str, ...]] = {
    "key": ("id", "case_id"),
    "input": ("inputs", "question", "query", "prompt", "user_input"),
    "expected": (
        *("expected_output", "expected_answer", "ideal", "ground_truth", "reference_answer"),
        *("correct_answer", "gold_answer", "gold"),
    ),
}
# These count only where no name above does. Beside `expected`, an `answer` is what the app once said, and beside an
# `answer`, a `reference` may be the right one or a link to its source.
VAGUE: dict[Field, tuple[str, ...]] = {"expected": ("answer", "output", "outputs", "reference", "target")}
INPUT_NAMES = frozenset(("input", "input_json", *ALIASES["input"]))
KNOWN_NAMES = frozenset(FIELDS).union(*ALIASES.values(), *VAGUE.values())
NO_INPUT = f"`input`, or one of {', '.join(ALIASES['input'])}"


def plain_name(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label.strip())).lower()


def suggest(labels: Sequence[str], chosen: Mapping[str, Use]) -> dict[str, Use]:
    """Each column's field: the user's choice, else by name. If several columns match a field, all get it."""
    uses = {label: chosen.get(label, "extra") for label in labels}
    free = {label: plain_name(label) for label in labels if label not in chosen}
    for field in FIELDS:
        for names in ((field,), ALIASES.get(field, ()), VAGUE.get(field, ())):
            if field not in uses.values():
                uses |= {label: field for label, name in free.items() if name in names}
    return uses


def decide(labels: Sequence[str], chosen: Mapping[str, Use]) -> dict[str, Use]:
    uses = suggest(labels, chosen)
    for field in FIELDS:
        if len(rivals := [f"“{label}”" for label, use in uses.items() if use == field]) > 1:
            raise BadInput(f"{' and '.join(rivals)} could each be `{field}`; choose one, or rename it to `{field}`")
    return uses
