"""One component's counts. A run among them is taken out again when it is judged: it is never its own evidence."""

from collections.abc import Set
from math import log, sqrt
from typing import TypeVar

from msgspec import Struct

from detection.baselines.profile import Profile, digest
from detection.baselines.window import Window

FEWEST_RUNS = 6
MOST_COUNTED = 200  # Past this, counts are halved, so that a change made on purpose becomes the new normal.
MOST_KEYS, MOST_VALUES, MOST_SEEN, MOST_JOBS = 600, 12, 256, 12
LEAST_SPREAD = 0.12  # Of a measure's logarithm.
OUTLIER = 4  # Standard deviations.
HABIT, HABIT_RUNS = 0.3, 100  # What a component shows this often in its first runs is how it is meant to work.
SMOOTHING = 0.1
Counts = dict[int, int]
V = TypeVar("V")


class Baseline(Struct, omit_defaults=True):
    runs: int = 0
    seen: dict[int, bool] = {}  # The latest runs. One that comes again is no new evidence.
    windows: dict[int, Window] = {}  # By phase.
    measures: dict[int, tuple[float, float, float]] = {}  # A count, a sum and a sum of squares.
    versions: dict[int, Counts] = {}  # The outputs for an input, and the texts of a document.
    choices: dict[int, Counts] = {}  # For each choice, the terms of the requests that got it. 0 counts the requests.
    checked: dict[int, bool] = {}  # The first inputs, healthy or not.
    habits: Counts = {}  # How often each feature was observed in those.
    jobs: dict[str, "Baseline"] = {}

    def of_job(self, job: str) -> "Baseline":
        """Jobs come and go as prompts are edited, so the least used makes room."""
        if job and job not in self.jobs:
            if len(self.jobs) >= MOST_JOBS:
                del self.jobs[min(self.jobs, key=lambda other: self.jobs[other].runs)]
            self.jobs[job] = Baseline()
        return self.jobs[job] if job else self

    def add(self, profile: Profile, asked: Set[str]) -> None:
        for key, version in ((profile.input, profile.output), *(each[1:] for each in profile.documents)):
            _count(_newest(self.versions, key, {}, MOST_KEYS), version)
        if profile.identity in self.seen:
            return
        _newest(self.seen, profile.identity, True, MOST_SEEN)
        self.runs += 1
        cues, _, facts = profile.patterns
        _newest(self.windows, digest(profile.phase), Window(), MOST_VALUES).add(profile.identity, cues.keys(), facts)
        for name, amount in profile.measures.items():
            count, total, squares = _newest(self.measures, key := digest(profile.phase + name), (0, 0, 0), MOST_KEYS)
            keep = 0.5 if count > MOST_COUNTED else 1
            self.measures[key] = (count * keep + 1, total * keep + amount, squares * keep + amount**2)
        if profile.choice:
            terms = _newest(self.choices, digest(profile.choice), {}, MOST_VALUES)
            for term in (0, *map(digest, asked)):
                terms[term] = _newest(terms, term, 0, MOST_KEYS) + 1

    def add_habits(self, profile: Profile, features: Set[str]) -> None:
        """What begins after the first runs is a regression, however common."""
        if len(self.checked) < HABIT_RUNS and profile.input not in self.checked:
            self.checked[profile.input] = True
            for feature in map(digest, features):
                self.habits[feature] = self.habits.get(feature, 0) + 1

    def is_habit(self, feature: str) -> bool:
        return self.habits.get(digest(feature), 0) > max(HABIT * len(self.checked), FEWEST_RUNS / 2)

    def outlier(self, profile: Profile, name: str) -> float | None:
        """How many standard deviations one of the run's measures is from the mean, if that makes it an outlier."""
        count, total, squares = self.measures.get(digest(profile.phase + name), (0, 0, 0))
        amount = profile.measures[name]
        as_new = _outlier(amount, count, total, squares)
        as_seen = _outlier(amount, count - 1, total - amount, squares - amount**2)
        return as_seen if as_seen != as_new and profile.identity in self.seen else as_new  # An identity is costly.

    def has_changed(self, key: int, version: int) -> bool:
        """Whether the key had one other version, and had it at least as often."""
        counts = dict(self.versions.get(key, {}))
        same = counts.pop(version, 0) - 1  # One sighting may be this run's own.
        return len(counts) == 1 and max(counts.values()) > max(same, 0)

    def has_done(self, profile: Profile) -> bool:
        """Whether healthy runs gave this very output for this very input. One of them may be this run."""
        return self.versions.get(profile.input, {}).get(profile.output, 0) > 1

    def odds_against(self, choice: str, asked: Set[str], identity: int) -> float:
        """The log-odds, by naive Bayes, of the likeliest other choice over this one."""
        terms = [term for term in map(digest, asked) if any(term in known for known in self.choices.values())]
        scores = {}
        for label, known in self.choices.items():
            own = label == digest(choice) and identity in self.seen
            runs = known.get(0, 0) - own
            if runs >= FEWEST_RUNS / 2:
                scores[label] = log(runs) + sum(
                    log((max(known.get(term, 0) - own, 0) + SMOOTHING) / (runs + 1)) for term in terms
                )
        return max(scores.values()) - scores[digest(choice)] if digest(choice) in scores else 0


def _outlier(amount: float, count: float, total: float, squares: float) -> float | None:
    if count < 2 * FEWEST_RUNS:
        return None
    mean = total / count
    if abs(amount - mean) <= OUTLIER * LEAST_SPREAD:
        return None
    deviation = (amount - mean) / max(sqrt(max(squares / count - mean**2, 0)), LEAST_SPREAD)
    return deviation if abs(deviation) > OUTLIER else None


def _newest(table: dict[int, V], key: int, empty: V, most: int) -> V:
    """The key's entry, moved to the end. The least recently used makes room."""
    table[key] = entry = table.pop(key, empty)
    if len(table) > most:
        del table[next(iter(table))]
    return entry


def _count(counts: Counts, value: int) -> None:
    if value in counts or len(counts) < MOST_VALUES:
        counts[value] = counts.get(value, 0) + 1
    if sum(counts.values()) > MOST_COUNTED:
        for key, count in list(counts.items()):
            counts[key] = count // 2
            if count < 2:
                del counts[key]
