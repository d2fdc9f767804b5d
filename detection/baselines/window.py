"""What was true of a component's latest healthy runs. Each run is a bit, so two facts are joined by one `&`."""

from collections.abc import Iterator, Mapping, Set
from math import comb
from typing import NamedTuple

from msgspec import Struct

SIZE, BLOCK = 128, 32  # The oldest block of runs is forgotten at once.
MOST_CUES, MOST_TOPICS, MOST_FACTS = 400, 96, 120  # The facts are for each topic.
FEWEST_RUNS = 4
MOST_DOUBT = 0.2
NEARLY_ALWAYS = 0.85
PRIOR_MISSES = 0.4
TRIED = 0  # Among a topic's facts: the runs that had the topic at all.
RIVALS = 12  # About how many cues have a chance to go with a fact by luck.

Facts = Mapping[int, Set[int]]  # For each topic that a run has, what is true of it. All are hashes.
_Cue = tuple[int, int, int]  # Its runs, in how many of them a fact must hold to go with it, and its hash.


class Pattern(NamedTuple):
    doubt: float  # The chance that a healthy run breaks it.
    topic: int
    cue: int  # The part of the input given which it holds, or 0 where it always does.


class Window(Struct, omit_defaults=True):
    added: int = 0
    runs: list[int] = []
    cues: dict[int, int] = {}
    topics: dict[int, dict[int, int]] = {}

    def add(self, run: int, cues: Set[int], facts: Facts) -> None:
        place = self.added % SIZE
        if self.added and not place % BLOCK:
            self._forget(((1 << BLOCK) - 1) << place)
        self.runs[place : place + 1] = [run]
        self.added += 1
        _mark(self.cues, cues, 1 << place, MOST_CUES)
        for topic, true in facts.items():
            if topic in self.topics or len(self.topics) < MOST_TOPICS:
                known = self.topics.setdefault(topic, {TRIED: 0})
                known[TRIED] |= 1 << place
                _mark(known, true, 1 << place, MOST_FACTS)

    def _forget(self, block: int) -> None:
        self.cues = _without(self.cues, block, MOST_CUES)
        crowded = len(self.topics) > MOST_TOPICS * 3 // 4
        self.topics = {
            topic: _without(known, block, MOST_FACTS)
            for topic, known in self.topics.items()
            if (known[TRIED] & ~block).bit_count() > 1 + crowded
        }

    def broken(self, run: int, cues: Set[int], facts: Facts) -> Iterator[Pattern]:
        """What held in nearly all comparable runs, and not in this one."""
        others = ~(1 << self.runs.index(run)) if run in self.runs else -1
        telling: dict[int, int] | None = None
        for topic in self.topics.keys() & facts:
            known = self.topics[topic]
            tried = known[TRIED] & others
            count = tried.bit_count()
            if count < FEWEST_RUNS:
                continue
            is_rare = count * 3 < len(self.runs)  # Among many topics that seldom come up, some will have held by luck.
            rivals: list[_Cue] | None = None
            true = facts[topic]
            for fact, runs in known.items():
                if fact in true or fact == TRIED or (times := (held := runs & tried).bit_count()) < FEWEST_RUNS:
                    continue
                cue, doubt = 0, _doubt(count, count - times + is_rare)
                if times < count * NEARLY_ALWAYS:
                    telling = self._telling(cues) if telling is None else telling
                    rivals = _among(telling, tried) if rivals is None else rivals
                    cue, doubt = _best_cue(rivals, held, times / count, doubt)
                if doubt < MOST_DOUBT:
                    yield Pattern(doubt, topic, cue)

    def _telling(self, cues: Set[int]) -> dict[int, int]:
        """By their runs, the cues that are neither rare nor always there."""
        known = ((self.cues[cue], cue) for cue in sorted(self.cues.keys() & cues))
        return {runs: cue for runs, cue in known if FEWEST_RUNS <= runs.bit_count() < len(self.runs)}

    def lacks_a_usual_cue(self, cues: Set[int]) -> bool:
        """Whether something that nearly every input had is missing from this one. A pattern may have hung on it."""
        least = len(self.runs) * NEARLY_ALWAYS
        return max(map(int.bit_count, map(self.cues.__getitem__, self.cues.keys() - cues)), default=-1) >= least

    def novelty(self) -> float:
        """The share of runs that were alone in breaking some pattern: how often the next is, after Good and Turing."""
        alone = every = 0
        for known in self.topics.values():
            tried = known[TRIED]
            every |= tried
            for held in known.values() if tried.bit_count() > FEWEST_RUNS * 2 else ():
                if (missed := tried ^ held).bit_count() == 1:
                    alone |= missed
        return _doubt(every.bit_count(), alone.bit_count())


def _doubt(runs: int, misses: int) -> float:
    return (misses + PRIOR_MISSES) / (runs + 1)


def _among(cues: dict[int, int], tried: int) -> list[_Cue]:
    """The cues as they stand in the runs that had a topic."""
    return [
        (runs & tried, max(FEWEST_RUNS, count * FEWEST_RUNS // (FEWEST_RUNS + 1) + 1), cue)
        for runs, cue in cues.items()
        if (count := (runs & tried).bit_count()) >= FEWEST_RUNS
    ]


def _best_cue(cues: list[_Cue], held: int, usual: float, doubt: float) -> tuple[int, float]:
    """The cue given which the fact is surest, allowing for luck, if that beats `doubt`."""
    best = 0
    for runs, least, cue in cues:
        if (times := (runs & held).bit_count()) >= least:
            misses = runs.bit_count() - times
            luck = RIVALS * comb(times + misses, times) * usual**times * (1 - usual) ** misses
            if (own := _doubt(times + misses, misses) + luck / (1 + luck) * (1 - usual)) < doubt:
                best, doubt = cue, own
    return best, doubt


def _mark(runs: dict[int, int], names: Set[int], bit: int, most: int) -> None:
    for name in names if len(runs) + len(names) <= most else runs.keys() & names:
        runs[name] = runs.get(name, 0) | bit


def _without(runs: dict[int, int], block: int, most: int) -> dict[int, int]:
    """A table that is filling up also loses what was seen only once."""
    least = 1 + (len(runs) > most * 3 // 5)
    return {name: rest for name, bits in runs.items() if (rest := bits & ~block).bit_count() >= least}
