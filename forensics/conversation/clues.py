"""What speaks for or against each turn being the one at fault."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from detection.results import Excerpt
from forensics.conversation.turns import EXIT_CODE, OPENING, WORD, Turn, words_of

FEW_WORDS = 12
MOST_WORK = 15  # Turns past this many, and those of earlier exchanges, are all equally unlikely.
ON_TOPIC = 0.35  # The share of the question's words that a faithful brief repeats.
SAME_REQUEST = 0.35  # The overlap of two instructions that ask for the same thing.
ASSUMPTION = re.compile(
    r"\b(?:assum|simulat|hypothetical|placeholder|mock\b|dummy|made[- ]up|suppose\b|(?:sample|example) data|guess)",
    re.IGNORECASE,
)
CLAIMED_CHECK = re.compile(
    r"\b(?:manually|I(?: have|'ve) (?:\w+ )?(?:verified|reviewed|checked|confirmed)"
    r"|(?:after|upon|having) (?:\w+ )?(?:review|check|search|inspect|examin|verif))",
    re.IGNORECASE,
)
TROUBLE = re.compile(
    r"\b(?:unable|failed|cannot|could(?: not|n't)|did(?: not|n't)|unfortunately|error|denied|not found|no results?)\b",
    re.IGNORECASE,
)


class Clue(NamedTuple):
    place: int  # Of the turn that it is about.
    name: str
    strength: float = 1.0
    excerpt: Excerpt | None = None


class Log:
    def __init__(self, turns: list[Turn], question: str) -> None:
        self.turns = turns
        self.start = _start_of_exchange(turns, question)
        self.question = words_of(question or (turns[self.start].text if turns[self.start].part == "user" else ""))
        self.led = any(turn.part == "coordinator" for turn in turns)
        # A log that no user opens starts with an agent's briefing of the others.
        self.briefed = turns[0].part == "worker" and turns[0].span.type == "agent" and len(turns) > 2
        self.work = [place for place, turn in enumerate(turns) if turn.part == "worker"]
        if self.briefed and not turns[0].code:
            self.work.pop(0)
        self.own_work = [place for place in self.work if place or not self.briefed]
        self.first_said: dict[str, int] = dict.fromkeys(self.question, -1)
        for place, turn in enumerate(turns):
            self.first_said |= dict.fromkeys(turn.words.difference(self.first_said), place)

    def after(self, place: int, part: str) -> Turn | None:
        """The next turn, if its speaker has this part."""
        return next((turn for turn in self.turns[place + 1 : place + 2] if turn.part == part), None)


def _start_of_exchange(turns: list[Turn], question: str) -> int:
    """A chat may hold many questions. The failure is about the stated one, or else the last one answered."""
    asking = [place for place, turn in enumerate(turns[:-1]) if turn.part == "user" and turns[place + 1].part != "user"]
    words = words_of(question)
    return max(reversed(asking), key=lambda place: len(words & turns[place].words), default=0)


def _numbers(words: frozenset[str]) -> list[str]:
    return [word for word in words if word[0].isdigit() and len(word) > 1]


def _standing(log: Log) -> Iterator[Clue]:
    """Who speaks, and how much work came before: each earlier piece of work had its own chance to go wrong first."""
    current = [place for place in log.work if place >= log.start]
    work, done = set(current), 0
    for place, turn in enumerate(log.turns):
        if turn.part in ("executor", "coordinator"):
            yield Clue(place, turn.part)
        elif turn.part == "worker" and len(turn.words) < FEW_WORDS:
            yield Clue(place, "says_little")
        yield Clue(place, "work_before", min(done if place >= log.start else MOST_WORK, MOST_WORK) / 5)
        done += place in work
    if current and not log.led:
        yield Clue(current[0], "first_work")
    full = [place for place in log.work if len(log.turns[place].words) >= FEW_WORDS]
    if full and log.led:
        yield Clue(full[-1], "last_work")


def _brief(log: Log) -> Iterator[Clue]:
    opening = log.turns[0]
    if log.briefed and not opening.code:
        yield Clue(0, "brief")
    if log.briefed and len(log.question & opening.words) < ON_TOPIC * len(log.question):
        yield Clue(0, "brief_off_topic", excerpt=opening.quote())


def _code(log: Log) -> Iterator[Clue]:
    failure = None
    for place in log.work:
        turn, result = log.turns[place], log.after(place, "executor")
        if turn.code and result:
            yield Clue(place, "code_ran", excerpt=turn.quote(turn.code.end()))
            if failure is None and _came_to_nothing(result):
                failure = result.quote()
                yield Clue(place, "first_failed_code", excerpt=failure)
        elif failure and not turn.code and sum(log.first_said[word] == place for word in turn.words) >= FEW_WORDS:
            yield Clue(place, "goes_on_after_failure", excerpt=failure)


def _came_to_nothing(result: Turn) -> bool:
    status = EXIT_CODE.search(result.text, 0, OPENING)
    if not status:
        return result.span.status == "error"
    return status[1] != "0" or (len(result.words) <= FEW_WORDS // 2 and not _numbers(result.words))


def _wording(log: Log) -> Iterator[Clue]:
    for place in log.work:
        turn, reply = log.turns[place], log.after(place, "worker")
        if reply and (found := TROUBLE.search(reply.text, 0, 300)):
            yield Clue(place, "trouble_follows", excerpt=reply.quote(found.start()))
    for place in log.own_work:
        turn = log.turns[place]
        if turn.span.type == "tool":
            continue
        # Under a coordinator, workers mostly relay pages, whose words are not their own.
        if not log.led and (found := ASSUMPTION.search(turn.text)):
            yield Clue(place, "assumes", excerpt=turn.quote(found.start()))
        if not turn.code and (found := CLAIMED_CHECK.search(turn.text)):
            yield Clue(place, "claims_a_check", excerpt=turn.quote(found.start()))


def _origin(log: Log) -> Iterator[Clue]:
    """Where the numbers of the conclusion first appear."""
    spoken = (turn for turn in reversed(log.turns) if turn.part != "executor" and len(turn.words) >= 5)
    numbers = _numbers(next(spoken, log.turns[-1]).words - log.question)
    origins: dict[int, set[str]] = {}
    for number in numbers:
        origins.setdefault(log.first_said[number], set()).add(number)
    for place in log.own_work:
        if brought := origins.get(place):
            turn = log.turns[place]
            start = next((word.start() for word in WORD.finditer(turn.text) if word[0] in brought), 0)
            yield Clue(place, "brings_in_result", len(brought) / len(numbers), turn.quote(start))


def _asked_again(log: Log) -> Iterator[Clue]:
    """The first piece of work after which the coordinator had to ask for the same thing again."""
    earlier: tuple[int, Turn] | None = None
    for place in log.work:
        requests = [turn for turn in log.turns[max(place - 2, 0) : place] if turn.part == "coordinator"]
        if not requests:
            continue
        request = max(requests, key=lambda turn: len(turn.words))
        if earlier and len(request.words & earlier[1].words) > SAME_REQUEST * len(request.words | earlier[1].words):
            yield Clue(earlier[0], "asked_again", excerpt=request.quote())
            return
        earlier = place, request


FINDERS: tuple[Callable[[Log], Iterator[Clue]], ...] = (_standing, _brief, _code, _wording, _origin, _asked_again)


def find_clues(turns: list[Turn], question: str) -> list[list[Clue]]:
    """The clues about each turn."""
    log, clues = Log(turns, question), [list[Clue]() for _ in turns]
    for finder in FINDERS:
        for clue in finder(log):
            clues[clue.place].append(clue)
    return clues
