"""Clues in a log of several agents, where each hears all and no data flow is known. Deeds tell parts, not names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text
from forensics.clues import Clue, told

FEW_TERMS, OPENING = 9, 60
MOST_WORK = 15  # Turns past this many are all equally unlikely.
ON_TOPIC = 0.35  # The share of the question's terms that a faithful brief repeats.
SAME_REQUEST = 0.35  # The overlap of two instructions that ask for the same thing.
CODE = re.compile(r"```(?:python|py|sh|bash|shell|sql|js|javascript|typescript|r)\s", re.I)
EXIT_CODE = re.compile(r"\b(?:exit|return) ?(?:code|status)\W{0,3}(\d+)", re.I)
ASSUMPTION = re.compile(
    r"\b(?:assum|simulat|hypothetical|placeholder|mock\b|dummy|made[- ]up|suppose\b|(?:sample|example) data|guess)",
    re.I,
)
CLAIMED_CHECK = re.compile(
    r"\b(?:manually|I(?: have|'ve) (?:\w+ )?(?:verified|reviewed|checked|confirmed)"
    r"|(?:after|upon|having) (?:\w+ )?(?:review|check|search|inspect|examin|verif))",
    re.I,
)
TROUBLE = re.compile(
    r"\b(?:unable|failed|cannot|could(?: not|n't)|did(?: not|n't)|unfortunately|error|denied|not found|no results?)\b",
    re.I,
)


class Team:
    """A worker acts or reasons, an executor runs the code of others, and a coordinator hands out the work."""

    def __init__(self, view: TraceView, turns: list[Step]) -> None:
        self.question, self.turns = view.question, turns
        by_speaker: defaultdict[str, list[Step]] = defaultdict(list)
        for turn in turns:
            by_speaker[_speaker(turn)].append(turn)
        self.parts = {
            turn: "executor" if _runs_code(spoken) else "worker" for spoken in by_speaker.values() for turn in spoken
        }
        hub = _coordinator([turn for turn in turns if self.parts[turn] == "worker" and turn.kind == "model"])
        self.parts |= dict.fromkeys(by_speaker.get(hub or "", ()), "coordinator")
        self.is_led = hub is not None
        self.next = dict(pairwise(turns))
        # A log that no user opens starts with an agent's briefing of the others.
        self.brief = (
            turns[0] if turns[0] is view.steps[0] and self.parts[turns[0]] == "worker" and len(turns) > 2 else None
        )
        self.work = [
            t for t in turns if self.parts[t] == "worker" and (t is not self.brief or CODE.search(_said(t).raw))
        ]

    def clues(self) -> Iterator[Clue]:
        for finder in (self._standing, self._code, self._wording, self._origin, self._asked_again):
            yield from finder()

    def _followed_by(self, turn: Step, part: str) -> Step | None:
        following = self.next.get(turn)
        return following if following and self.parts[following] == part else None

    def _standing(self) -> Iterator[Clue]:
        """Who speaks, and how much work came before: each earlier piece had its own chance to go wrong first."""
        work, done = set(self.work), 0
        for turn in self.turns:
            if self.parts[turn] != "worker":
                yield Clue(turn, self.parts[turn])
            elif len(_said(turn).terms) < FEW_TERMS:
                yield Clue(turn, "says little")
            yield Clue(turn, "work before", min(done, MOST_WORK) / 5)
            done += turn in work
        full = [turn for turn in self.work if len(_said(turn).terms) >= FEW_TERMS]
        if self.work and not self.is_led:
            yield told(self.work[0], "first work", "did the first piece of work, which the later turns built on")
        elif full:
            yield told(full[-1], "last work", "did the last piece of work before the run ended")
        if self.brief:
            yield Clue(self.brief, "brief")
            if len(self.question.terms & _said(self.brief).terms) < ON_TOPIC * len(self.question.terms):
                yield told(
                    self.brief,
                    "brief off topic",
                    "briefed the others on something other than the question",
                    family="bad_query",
                )

    def _code(self) -> Iterator[Clue]:
        failure = None
        for turn in self.work:
            code, result = CODE.search(_said(turn).raw), self._followed_by(turn, "executor")
            if code and result:
                yield told(
                    turn, "code ran", "wrote code whose result the later turns relied on", (turn.made, code[0].strip())
                )
                if failure is None and _came_to_nothing(result):
                    failure = result
                    message = "wrote the first code that failed or returned nothing"
                    yield told(turn, "first failed code", message, (result.made, None), family="step_error")
            elif failure and not code and turn.context and len(turn.context.lacks(_said(turn).terms)) >= FEW_TERMS:
                message = "brought in new material after code had failed to fetch any"
                yield told(turn, "goes on after failure", message, (failure.made, None), family="hallucination")

    def _wording(self) -> Iterator[Clue]:
        for turn in self.work:
            raw, reply = _said(turn).raw, self._followed_by(turn, "worker")
            if reply and (found := TROUBLE.search(_said(reply).raw, 0, 300)):
                message = "took a step after which the next turn reports trouble"
                yield told(turn, "trouble follows", message, (reply.made, found[0]), family="step_error")
            # Under a coordinator, workers mostly relay pages, whose words are not their own.
            if turn is not self.brief and not self.is_led and (found := ASSUMPTION.search(raw)):
                yield told(
                    turn,
                    "assumes",
                    "went on from assumed or made-up data",
                    (turn.made, {*Text(found[0]).terms}),
                    family="hallucination",
                )
            if turn is not self.brief and not CODE.search(raw) and (found := CLAIMED_CHECK.search(raw)):
                message = "claims a check that the turn itself does not carry out"
                yield told(turn, "claims a check", message, (turn.made, found[0]), family="hallucination")

    def _origin(self) -> Iterator[Clue]:
        spoken = (
            turn for turn in reversed(self.turns) if self.parts[turn] != "executor" and len(_said(turn).terms) > 3
        )
        numbers = {
            number for number in _said(next(spoken, self.turns[-1])).numbers - self.question.terms if len(number) > 1
        }
        for turn in self.work:
            if turn.context and turn is not self.brief and (brought := turn.context.lacks(numbers & _said(turn).terms)):
                message = "was the first to state numbers that the conclusion repeats"
                yield told(
                    turn, "brings in the result", message, (turn.made, brought), value=len(brought) / len(numbers)
                )

    def _asked_again(self) -> Iterator[Clue]:
        """The first piece of work after which the coordinator had to ask for the same thing again."""
        earlier: tuple[Step, set[str]] | None = None
        for place, turn in enumerate(self.turns):
            requests = [other for other in self.turns[max(place - 2, 0) : place] if self.parts[other] == "coordinator"]
            if requests and self.parts[turn] == "worker":
                request = max(requests, key=lambda other: len(_said(other).terms))
                terms = _said(request).terms
                if earlier and len(terms & earlier[1]) > SAME_REQUEST * len(terms | earlier[1]):
                    message = "did not deliver, and was asked for the same thing again"
                    yield told(earlier[0], "asked again", message, (request.made, None), family="bad_tool_result")
                    return
                earlier = turn, terms


def _said(turn: Step) -> Text:
    return turn.output.main


def _speaker(turn: Step) -> str:
    """ "Planner (to Coder)" and "Planner (thinking)" are one speaker."""
    return turn.name.partition("(")[0].strip()


def _runs_code(turns: list[Step]) -> bool:
    """Most of a speaker's turns open with an exit code, or with the complaint that it was given no code."""
    openings = [_said(turn).raw[:OPENING] for turn in turns]
    return 2 * sum(bool(EXIT_CODE.search(text)) or "no code" in text.lower() for text in openings) > len(turns)


def _came_to_nothing(result: Step) -> bool:
    said = _said(result)
    status = EXIT_CODE.search(said.raw, 0, OPENING)
    return status[1] != "0" or (len(said.terms) <= FEW_TERMS - 2 and said.numbers <= {"0"}) if status else result.failed


def _coordinator(workers: list[Step]) -> str | None:
    """The speaker who comes before every turn of the other workers, and mostly calls them by name."""
    hub = _speaker(workers[0]) if workers else None
    handovers = [(before, after) for before, after in pairwise(workers) if _speaker(after) != hub]
    if not handovers or any(_speaker(before) != hub for before, _ in handovers):
        return None
    named = sum(_speaker(after) in f"{before.name} {_said(before).raw}" for before, after in handovers)
    return hub if 2 * named > len(handovers) else None
