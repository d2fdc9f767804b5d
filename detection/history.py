"""What is kept of a component's earlier runs. Every table is bounded, and holds hashes or single words, not texts."""

from bisect import insort
from math import log

from msgspec import Struct, field

from detection.habits import Habits
from detection.patterns.window import Window

MOST_SAMPLES = 64
MOST_NAMES = 64
MOST_VALUES = 12  # A trait with more values than this is free text, and a new value of it means nothing.
MOST_WORDS = 300
MOST_REMEMBERED = 600
MOST_SIGHTINGS = 3  # So that a document which was edited on purpose is the usual one after a few sightings.
FEWEST_RUNS = 8
OPEN = "*"


class Memory(Struct, omit_defaults=True):
    """Which version of each thing was seen how often: the text for a document's id, or the output for an input."""

    versions: dict[int, dict[int, int]] = {}
    repeats: int = 0
    changes: int = 0

    def add(self, key: int, version: int) -> None:
        seen = self.versions.pop(key, {})
        if seen:
            self.repeats += 1
            self.changes += version not in seen
        if version in seen or len(seen) < MOST_SIGHTINGS:
            seen[version] = min(seen.get(version, 0) + 1, MOST_SIGHTINGS)
        self.versions[key] = seen
        if len(self.versions) > MOST_REMEMBERED:
            del self.versions[next(iter(self.versions))]

    def sightings(self, key: int, version: int) -> tuple[int, int]:
        """How often this version was seen, and how often the commonest other one."""
        seen = self.versions.get(key)
        if not seen:
            return 0, 0
        return seen.get(version, 0), max((count for other, count in seen.items() if other != version), default=0)

    @property
    def steadiness(self) -> float:
        """The chance that a thing seen again is unchanged."""
        return 1 - (self.changes + 0.3) / (self.repeats + 2)


class Choices(Struct, omit_defaults=True):
    """Which words of an input go with which label: naive Bayes, scored on each run before it learns from it."""

    runs: dict[str, int] = {}
    words: dict[str, dict[str, int]] = {}
    tries: int = 0
    hits: int = 0

    def add(self, terms: set[str], label: str) -> None:
        if OPEN in self.runs:
            return
        if label not in self.runs and len(self.runs) >= MOST_VALUES:
            self.runs, self.words = {OPEN: 1}, {}
            return
        if label in self.runs and len(self.runs) > 1:
            self.tries += 1
            self.hits += self.guess(terms)[0] == label
        self.runs[label] = self.runs.get(label, 0) + 1
        count_words(self.words.setdefault(label, {}), terms)

    def guess(self, terms: set[str], without: str | None = None) -> tuple[str, dict[str, float]]:
        """The likeliest label, and each one's log odds against what any label would give.

        `without` is the label under which this input was learned.
        """
        odds = dict.fromkeys(self.words, 0.0)
        runs = {label: self.runs[label] - (label == without) for label in odds}
        everything = sum(runs.values()) or 1
        for term in terms:
            counts = {label: max(words.get(term, 0) - (label == without), 0) for label, words in self.words.items()}
            if overall := sum(counts.values()) / everything:
                for label, count in counts.items():
                    odds[label] += log((count + overall) / (runs[label] + 1) / overall)
        return max(odds, key=odds.__getitem__, default=""), odds


class Baseline(Struct, omit_defaults=True):
    habits: Habits = field(default_factory=Habits)
    phrases: dict[str, int] = {}  # In how many runs a check objected to each phrase, by its hash.
    sound: int = 0  # Runs that the fields below were learned from.
    used: int = 0  # In how many of them a later step took the output.
    measures: dict[str, list[float]] = {}  # Each sorted.
    traits: dict[str, dict[str, int]] = {}
    wordings: dict[str, dict[str, int]] = {}  # For each kind of turn: the words it adds to its input. "" counts runs.
    windows: dict[str, Window] = {}  # For each kind of turn.
    inputs: dict[int, bool] = {}
    results: Memory | None = None
    documents: Memory | None = None
    choices: Choices | None = None
    jobs: dict[str, "Baseline"] = {}  # Where the component has jobs, each has a baseline of its own.

    def add_measure(self, name: str, value: float) -> None:
        if name not in self.measures and len(self.measures) >= MOST_NAMES:
            return
        samples = self.measures.setdefault(name, [])
        if len(samples) >= MOST_SAMPLES:
            # A stride with no factor in common with the size visits every rank, so the sample forgets evenly.
            del samples[self.sound * 37 % len(samples)]
        insort(samples, round(value, 3))

    def add_trait(self, name: str, value: str) -> None:
        if name not in self.traits and len(self.traits) >= MOST_NAMES:
            return
        seen = self.traits.setdefault(name, {})
        if value in seen or (len(seen) < MOST_VALUES and OPEN not in seen):
            seen[value] = seen.get(value, 0) + 1
        else:
            self.traits[name] = {OPEN: 1}

    def is_stock(self, phrase: str) -> bool:
        """Whether it is written for many different requests, as a greeting or a signature is."""
        return self.phrases.get(phrase, 0) >= max(FEWEST_RUNS / 2, self.habits.runs / 6)


def count_words(counts: dict[str, int], terms: set[str]) -> None:
    for term in sorted(terms):
        counts[term] = counts.get(term, 0) + 1
    if len(counts) > MOST_WORDS:
        for term in sorted(counts, key=counts.__getitem__)[: len(counts) - MOST_WORDS * 2 // 3]:
            del counts[term]
