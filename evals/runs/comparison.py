"""Compares a run with its baseline, and recommends. Pure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import Literal, NamedTuple

from evals.statistics import SIGNIFICANCE, sign_test
from tracelens_client.evals.wire import ComponentDelta, Delta, Deltas

Change = Literal["regressed", "still_failing", "new_failure", "fixed", "still_passing", "new_pass", "waiting"]
Recommendation = Literal["ship", "block", "not_enough_evidence"]
# A slowdown or a dearer run is named in the reason when it is significant and at least this large.
NOTABLE_RISE = 0.2
# Holding steady is good news only for an app that mostly works. Below this share of right answers no run ships, and
# none is the measure for another.
LEAST_RIGHT = 0.8


class Score(NamedTuple):
    """A case in a run."""

    pk: int
    key: str
    digest: int
    component_key: str | None
    confirmed: bool
    status: str
    duration_ms: float | None
    cost: float | None
    cause: str | None = None  # The component that its diagnosis blames now.
    unproven: bool = False  # It passed with no right answer to be held to.

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def graded(self) -> bool:
        return self.status in ("passed", "failed", "error")


class Comparison(NamedTuple):
    scores: Sequence[Score]
    before: dict[int, Score]  # By the `pk` of the score that it pairs with.
    changes: dict[int, Change]
    deltas: Deltas
    baseline: Sequence[Score]


def compare(scores: Sequence[Score], baseline: Sequence[Score]) -> Comparison:
    """A case that was edited between the runs is a new one, and so is one that the baseline could not grade."""
    earlier = {(score.key, score.digest): score for score in baseline if score.status in ("passed", "failed")}
    before = {score.pk: old for score in scores if (old := earlier.get((score.key, score.digest)))}
    changes = {score.pk: _change(before.get(score.pk), score) for score in scores}
    graded = [score for score in scores if score.graded]
    pairs = [(before[score.pk], score) for score in graded if score.pk in before]
    finished = [(old, new) for old, new in pairs if new.status != "error"]
    counts = Counter(changes.values())
    deltas = Deltas(
        pass_rate=_delta([(old.passed, new.passed) for old, new in pairs]),
        latency_ms=_delta([(old.duration_ms, new.duration_ms) for old, new in finished], middle=True),
        cost=_delta([(old.cost, new.cost) for old, new in finished]),
        components=_by_component(graded, before),
        fixed=counts["fixed"],
        regressed=counts["regressed"],
        still_failing=counts["still_failing"],
        new_failures=counts["new_failure"],
    )
    return Comparison(scores, before, changes, deltas, baseline)


def _change(old: Score | None, new: Score) -> Change:
    if not new.graded:
        return "waiting"
    if old is None:
        return "new_pass" if new.passed else "new_failure"
    if old.passed:
        return "still_passing" if new.passed else "regressed"
    return "fixed" if new.passed else "still_failing"


def _delta(values: Sequence[tuple[float | None, float | None]], *, middle: bool = False) -> Delta | None:
    pairs = [(old, new) for old, new in values if old is not None and new is not None]
    if not pairs:
        return None
    baseline, current = (float(median(side) if middle else fmean(side)) for side in zip(*pairs, strict=True))
    p_value = sign_test(sum(new > old for old, new in pairs), sum(new < old for old, new in pairs))
    return Delta(baseline, current, current - baseline, len(pairs), p_value, p_value < SIGNIFICANCE)


def _by_component(graded: Sequence[Score], before: dict[int, Score]) -> list[ComponentDelta]:
    groups: defaultdict[str | None, list[Score]] = defaultdict(list)
    for score in graded:
        groups[score.component_key].append(score)
    rows = [
        ComponentDelta(
            component,
            len(own),
            sum(score.passed for score in own),
            _delta([(before[score.pk].passed, score.passed) for score in own if score.pk in before]),
        )
        for component, own in groups.items()
    ]
    return sorted(rows, key=lambda row: (row.passed - row.cases, row.component_key or ""))


def recommend(comparison: Comparison, *, frozen: bool) -> tuple[Recommendation, str]:
    """For a run whose cases are all graded. The first rule that applies decides."""
    scores, deltas, rate = comparison.scores, comparison.deltas, comparison.deltas.pass_rate
    failing = [score for score in scores if not score.passed]
    if confirmed := [score for score in failing if score.confirmed]:
        return "block", f"{_cases(len(confirmed), 'confirmed ')} did not pass.{_main_cause(confirmed)}"
    if len(failing) == len(scores):
        return "block", f"No case passed.{_main_cause(failing)}"
    moved = f"{deltas.regressed:,} regressed and {deltas.fixed:,} fixed"
    if rate and rate.change < 0 and rate.significant:
        return "block", f"The pass rate fell from {rate.baseline:.1%} to {rate.current:.1%}: {moved} ({_p(rate)})."
    if frozen:
        named = f"{len(scores) - len(failing):,} of {_cases(len(scores))}"
        return "not_enough_evidence", f"The diagnosis names the right component in {named}, but the app was not run."
    if doubt := _doubt(scores):
        return "not_enough_evidence", doubt
    if not failing:
        return "ship", f"{'The one case' if len(scores) == 1 else f'All {len(scores):,} cases'} passed.{_rises(deltas)}"
    failed = _cases(len(failing), "unconfirmed ")
    if not comparison.baseline or _doubt(comparison.baseline):
        return "not_enough_evidence", f"{failed} failed, and there is no sound run to compare with."
    if deltas.new_failures:
        return "not_enough_evidence", f"{_cases(deltas.new_failures)} that the baseline lacks failed."
    if rate and rate.change < 0:
        return "not_enough_evidence", f"{moved}, which could be chance ({_p(rate)}). More cases would tell."
    return "ship", f"{failed} failed, but the pass rate held: {moved}.{_rises(deltas)}"


def _doubt(scores: Sequence[Score]) -> str | None:
    """Why a run does not show a working app, whatever it is compared with."""
    if errors := sum(score.status not in ("passed", "failed") for score in scores):
        return f"{_cases(errors, 'unconfirmed ')} ended in an error."
    right = [score.passed and not score.unproven for score in scores]
    if blind := sum(score.confirmed and not shown for score, shown in zip(scores, right, strict=True)):
        return f"{_cases(blind, 'confirmed ')} cannot tell a fix from another wrong answer. Add the right answer."
    if sum(right) < LEAST_RIGHT * len(scores):
        unproven = sum(score.unproven for score in scores)
        lacking = f" Add the right answer to the {_cases(unproven)} without one." if unproven else ""
        shown = f"{sum(right):,} of {_cases(len(scores))}"
        return f"Only {shown} gave a right answer; shipping takes {LEAST_RIGHT:.0%}.{lacking}"
    return None


def _main_cause(failing: Sequence[Score]) -> str:
    for component, count in Counter(score.cause for score in failing if score.cause).most_common(1):
        return f" The diagnosis blames {component}{'' if count == len(failing) else f' in {count:,} of them'}."
    return ""


def _rises(deltas: Deltas) -> str:
    return "".join(
        f" {name} rose by {delta.change / delta.baseline:.0%} ({_p(delta)})."
        for name, delta in (("Latency", deltas.latency_ms), ("Cost", deltas.cost))
        if delta and delta.significant and delta.change > NOTABLE_RISE * delta.baseline > 0
    )


def _cases(count: int, kind: str = "") -> str:
    return f"{count:,} {kind}case{'' if count == 1 else 's'}"


def _p(delta: Delta) -> str:
    return "p < 0.001" if delta.p_value < 0.001 else f"p = {delta.p_value:.3f}"
