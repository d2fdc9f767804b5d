"""Turns the clues about each turn into probabilities, by a conditional logit over the turns of one log."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import exp

from forensics.conversation.clues import Clue, find_clues
from forensics.conversation.suspects import Suspect
from forensics.conversation.turns import Turn, read_turns
from forensics.conversation.weights import MOST_CONFIDENT, WEIGHTS
from ingest.record import Record

MOST_EXCERPTS = 3
FAINT = 0.4  # Log-odds below which a clue still counts, but is not worth quoting.
# For each clue that can explain a suspicion: the failure family, and what the speaker did.
READINGS = {
    "brief_off_topic": ("bad_query", "briefed the others on something other than the question"),
    "code_ran": ("reasoning_error", "wrote code whose result the later turns relied on"),
    "first_failed_code": ("step_error", "wrote the first code that failed or returned nothing"),
    "goes_on_after_failure": ("hallucination", "brought in new material after code had failed to fetch any"),
    "trouble_follows": ("step_error", "took a step after which the next turn reports trouble"),
    "assumes": ("hallucination", "went on from assumed or made-up data"),
    "claims_a_check": ("hallucination", "claims a check that the turn itself does not carry out"),
    "brings_in_result": ("reasoning_error", "was the first to state numbers that the conclusion repeats"),
    "asked_again": ("bad_tool_result", "did not deliver, and was asked for the same thing again"),
    "first_work": ("reasoning_error", "did the first piece of work, which the later turns built on"),
    "last_work": ("reasoning_error", "did the last piece of work before the run ended"),
}
NO_READING = ("unknown", "is suspected only for its place in the conversation")


def is_conversation(record: Record) -> bool:
    """Whether the record is a log of messages: steps side by side that say something and record no input."""
    spoken = [span for span in record.spans if span.type != "tool"]
    return len(record.spans) > 1 and bool(spoken) and all(span.input is None for span in spoken)


def rank(record: Record, weights: Mapping[str, float] = WEIGHTS) -> list[Suspect]:
    """Every turn but the user's, likeliest first."""
    turns = candidates(record)
    chances = probabilities([clues for _, clues in turns], weights)
    suspects = [_suspect(turn, clues, chance, weights) for (turn, clues), chance in zip(turns, chances, strict=True)]
    return sorted(suspects, key=lambda suspect: -suspect.probability)


def candidates(record: Record) -> list[tuple[Turn, list[Clue]]]:
    """The turns that may be at fault, with their clues. What follows a flagged turn cannot have caused it."""
    turns = read_turns(record)
    flagged = {flag.span_id for flag in record.flags}
    turns = turns[: max((place + 1 for place, turn in enumerate(turns) if turn.span.span_id in flagged), default=None)]
    if not turns:
        return []
    asked = (record.trace.metadata or {}).get("question")
    question = asked if isinstance(asked, str) else ""
    return [pair for pair in zip(turns, find_clues(turns, question), strict=True) if pair[0].part != "user"]


def probabilities(turns: Sequence[Sequence[Clue]], weights: Mapping[str, float]) -> list[float]:
    odds = [exp(sum(weights[clue.name] * clue.strength for clue in clues)) for clues in turns]
    total = sum(odds)
    return [value / total for value in odds]


def _suspect(turn: Turn, clues: Sequence[Clue], probability: float, weights: Mapping[str, float]) -> Suspect:
    telling = [clue for clue in clues if clue.name in READINGS and weights[clue.name] * clue.strength > FAINT]
    support: defaultdict[str, float] = defaultdict(float)
    for clue in telling:
        support[READINGS[clue.name][0]] += weights[clue.name] * clue.strength
    telling.sort(key=lambda clue: (-support[READINGS[clue.name][0]], -weights[clue.name] * clue.strength))
    family, deed = READINGS[telling[0].name] if telling else NO_READING
    excerpts = [clue.excerpt for clue in telling if clue.excerpt][: MOST_EXCERPTS - 1]
    if all(excerpt.span_id != turn.span.span_id for excerpt in excerpts):
        excerpts.insert(0, turn.quote(len(turn.text) - len(turn.text.lstrip())))
    return Suspect(
        span_id=turn.span.span_id,
        probability=min(probability, MOST_CONFIDENT),
        family=family,
        summary=f"{turn.span.name} {deed}.",
        excerpts=[excerpt for excerpt in excerpts if excerpt.quote],
    )
