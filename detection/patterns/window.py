"""The latest sound runs of a component. Each run has a bit, so counting the runs with two properties is one `&`."""

from collections.abc import Iterator, Mapping, Set
from math import comb
from typing import NamedTuple

from msgspec import Struct

SIZE, BLOCK = 128, 32  # The oldest block of runs is forgotten at once.
MOST_CUES, MOST_TOPICS, MOST_FACTS = 400, 96, 120  # The facts are for each topic.
LONGEST_NAME = 120
FEWEST_RUNS = 4
MOST_DOUBT = 0.2
TRIED = ""  # Among a topic's facts: the runs that had the topic at all.
RIVALS = 12  # About how many cues have a chance to go with a fact by luck.

Facts = Mapping[str, Set[str]]  # For each topic that a run has, what is true of it.


class Pattern(NamedTuple):
    topic: str
    fact: str
    cue: str  # "" where it holds whatever the input.
    doubt: float  # The chance that a sound run breaks it.

    @property
    def kind(self) -> str:
        return self.topic.partition(" ")[0]

    @property
    def name(self) -> str:
        return self.topic.partition(" ")[2]


class Window(Struct, omit_defaults=True):
    added: int = 0
    inputs: list[int] = []
    cues: dict[str, int] = {}
    topics: dict[str, dict[str, int]] = {}

    def add(self, key: int, cues: Set[str], facts: Facts) -> None:
        """`key` stands for the input. One that comes again is no new evidence."""
        if key in self.inputs:
            return
        place = self.added % SIZE
        if self.added and not place % BLOCK:
            self._forget(((1 << BLOCK) - 1) << place)
        self.inputs[place : place + 1] = [key]
        self.added += 1
        _mark(self.cues, cues, 1 << place, MOST_CUES)
        for topic, true in facts.items():
            if topic in self.topics or len(self.topics) < MOST_TOPICS:
                runs = self.topics.setdefault(topic, {TRIED: 0})
                runs[TRIED] |= 1 << place
                _mark(runs, true, 1 << place, MOST_FACTS)

    def _forget(self, block: int) -> None:
        self.cues = _without(self.cues, block, MOST_CUES)
        crowded = len(self.topics) > MOST_TOPICS * 0.75
        self.topics = {
            topic: _without(runs, block, MOST_FACTS)
            for topic, runs in self.topics.items()
            if (runs[TRIED] & ~block).bit_count() > 1 + crowded
        }

    def patterns(self, key: int, cues: Set[str], facts: Facts, *, broken: bool) -> Iterator[Pattern]:
        """Those that the run breaks, or those that it keeps. It is not its own evidence, though it may be learned."""
        others = ~(1 << self.inputs.index(key)) if key in self.inputs else -1
        telling: dict[int, str] | None = None
        for topic in self.topics.keys() & facts:
            runs = self.topics[topic]
            tried = runs[TRIED] & others
            count = tried.bit_count()
            # Among many topics that seldom come up, some will have held so far by luck.
            is_rare = count * 3 < len(self.inputs)
            for fact in runs.keys() - facts[topic] if broken else runs.keys() & facts[topic]:
                held = runs[fact] & tried
                if (times := held.bit_count()) < FEWEST_RUNS or fact == TRIED:
                    continue
                cue, doubt = "", _doubt(count, count - times + is_rare)
                if times < count * 0.85 and topic != "text":
                    telling = self._telling(cues) if telling is None else telling
                    cue, doubt = _best_cue(telling, tried, held, doubt)
                if doubt < MOST_DOUBT:
                    yield Pattern(topic, fact, cue, doubt)

    def _telling(self, cues: Set[str]) -> dict[int, str]:
        """By their runs, the cues that are neither rare nor always there."""
        known = ((self.cues[cue], cue) for cue in sorted(self.cues.keys() & cues, reverse=True))
        return {runs: cue for runs, cue in known if FEWEST_RUNS <= runs.bit_count() < len(self.inputs)}

    def lacks_a_usual_cue(self, cues: Set[str]) -> bool:
        """Whether something that nearly every input had is missing from this one. A pattern may have hung on it."""
        least = max(map(int.bit_count, self.topics.get("text", {}).values()), default=0) * 0.85
        return any(self.cues[cue].bit_count() >= least for cue in self.cues.keys() - cues)

    def novelty(self) -> float:
        """The share of runs that were alone in breaking some pattern: how often the next is, after Good and Turing."""
        alone = every = 0
        for runs in self.topics.values():
            tried = runs[TRIED]
            every |= tried
            for held in runs.values() if tried.bit_count() > FEWEST_RUNS * 2 else ():
                if (missed := tried ^ held).bit_count() == 1:
                    alone |= missed
        return (alone.bit_count() + 0.4) / (every.bit_count() + 1)


def _doubt(runs: int, misses: int) -> float:
    return (misses + 0.4) / (runs + 1)


def _best_cue(cues: dict[int, str], tried: int, held: int, doubt: float) -> tuple[str, float]:
    """The cue given which the fact is surest, allowing for luck, if that beats `doubt`."""
    best, missed, usual = "", tried ^ held, held.bit_count() / tried.bit_count()
    for runs, cue in cues.items():
        times, misses = (runs & held).bit_count(), (runs & missed).bit_count()
        if times >= FEWEST_RUNS and misses * 4 < times:
            luck = RIVALS * comb(times + misses, times) * usual**times * (1 - usual) ** misses
            if (own := _doubt(times + misses, misses) + luck / (1 + luck) * (1 - usual)) < doubt:
                best, doubt = cue, own
    return best, doubt


def _mark(runs: dict[str, int], names: Set[str], bit: int, most: int) -> None:
    for name in names if len(runs) + len(names) <= most else runs.keys() & names:
        if len(name) <= LONGEST_NAME:
            runs[name] = runs.get(name, 0) | bit


def _without(runs: dict[str, int], block: int, most: int) -> dict[str, int]:
    """A table that is filling up also loses what was seen only once."""
    least = 1 + (len(runs) > most * 0.6)
    return {name: rest for name, bits in runs.items() if (rest := bits & ~block).bit_count() >= least}
