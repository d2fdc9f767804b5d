"""How often each check fires on a component, and what that leaves of a finding.

A check knows what is usually a defect, but not how this app is meant to work. A step that strips a signature "cuts its
input short" on every run, and that says nothing about the run that was flagged.
"""

from bisect import bisect_right
from zlib import crc32

from msgspec import Struct

from detection.findings import ERROR, WARNING, Finding, scaled

LEVELS = (0.0, 0.2, 0.35, WARNING, 0.7, 0.9)  # Frequent hints must not excuse a clear case.
FEWEST_RUNS, FIRST_RUNS, EARLY_RUNS, FEWEST_TIMES = 10, 20, 100, 5
MOST_NAMES = 256
CERTAIN = 0.9  # No habit excuses a finding as sure as this.
COMMON, USUAL = 0.24, 0.45
CHANCE_RATE = 0.04  # How often a check is expected to fire on a sound step, which its score already allows for.
NEVER_EXCUSED = (
    *("span_error", "error_in_reply", "refusal", "empty_results", "empty_output", "truncated_output"),
    *("malformed_output", "invalid_arguments", "planted_instruction", "blocked", "loop"),
)


class Habits(Struct, omit_defaults=True):
    runs: int = 0  # Unflagged, with distinct inputs, whatever their health.
    fired: dict[int, int] = {}
    # The same for the early runs that gave an answer. What the first did not show is a regression, however common.
    early_runs: int = 0
    early: dict[int, int] = {}

    def add(self, findings: list[Finding], *, answered: bool) -> None:
        names = sorted({_name(f, level) for f in findings for level in range(bisect_right(LEVELS, f.score))})
        self.runs += 1
        _count(self.fired, names)
        if answered and self.early_runs < EARLY_RUNS:
            self.early_runs += 1
            _count(self.early, names if self.early_runs <= FIRST_RUNS else [n for n in names if n in self.early])

    def rate(self, finding: Finding) -> float | None:
        """Not counting one time, which may be the run now being judged."""
        return max(self.fired.get(_like(finding), 0) - 1, 0) / self.runs if self.runs >= FEWEST_RUNS else None

    def excuse(self, finding: Finding) -> float:
        """How often the component has done this from the start with no harm showing; 0 where that is no excuse."""
        times = self.early.get(_like(finding), 0)
        enough = times >= FEWEST_TIMES and self.early_runs >= FEWEST_RUNS
        return times / self.early_runs if enough and finding.excusable else 0.0

    def allow_for(self, finding: Finding, *, compares: bool) -> None:
        """What a check says of a component all the time means little, and what it never says means more."""
        if (rate := self.rate(finding)) is None:
            return
        if (excuse := self.excuse(finding)) >= COMMON and (finding.severity or finding.score >= WARNING):
            finding.severity = (
                "warning" if excuse < USUAL and finding.score >= ERROR and not finding.severity else "info"
            )
        elif not rate and self.runs > 15 and finding.score < ERROR and not (finding.severity or compares):
            if finding.check == "empty_results" and finding.score >= 0.1:
                finding.score = min(scaled(finding.score, 4), 0.78)
            elif finding.score >= 0.4:
                finding.score = scaled(finding.score, 2)
        if rate:
            expected = CHANCE_RATE * (1 if finding.excusable else 5)
            finding.weight *= scaled(finding.score, expected / (expected + rate) * (1.05 - rate)) / finding.score


def is_excusable(finding: Finding) -> bool:
    """For a finding as its check left it."""
    is_certain = finding.severity == "error" or (finding.score >= CERTAIN and not finding.severity)
    return finding.check not in NEVER_EXCUSED and not is_certain


def _name(finding: Finding, level: int) -> int:
    """The opening words of a message tell apart the things that one check can see."""
    opening = finding.message.partition('"')[0].split()[:3]
    return crc32(f"{finding.check} {opening} {level}".encode(errors="replace"))


def _like(finding: Finding) -> int:
    return _name(finding, bisect_right(LEVELS, max(finding.score - 0.08, 0)) - 1)


def _count(counts: dict[int, int], names: list[int]) -> None:
    for name in names:
        if name in counts or len(counts) < MOST_NAMES:
            counts[name] = counts.get(name, 0) + 1
