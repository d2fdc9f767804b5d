"""What held between a step's input and its output in the comparable healthy runs, and does not hold now."""

from collections.abc import Iterator
from typing import NamedTuple

from detection.checks.departures import is_starved, says_it_failed
from detection.checks.registry import check
from detection.checks.retrieval import nearest_search
from detection.findings import Finding, family_of
from detection.outcomes import lets_down, went_wrong
from detection.patterns.facts import Run, run_of
from detection.patterns.slots import PROSE
from detection.patterns.window import Pattern, Window
from detection.patterns.wording import describe
from detection.profiles import profile_of
from detection.steps import Step
from detection.text import share
from detection.view import TraceView


class Grade(NamedTuple):
    top: float  # The score for a pattern that never fails in sound runs.
    half: float  # The share of such failures at which the score is halved.


# Copying and arithmetic are seldom right nine times in ten by chance, as a turn of phrase or a full stop may be.
EXACT, FIRM, LOOSE = Grade(0.92, 0.16), Grade(0.88, 0.075), Grade(0.6, 0.055)
CUED_WORD = Grade(0.75, 0.075)
FIRM_OF_TEXT = ("in_order", "all_figures", "no_new_figures", "no_new_words")
LOOSE_FACTS = ("figure", "finished", "top", "no_copies", "filled", "positive")
LOSSES = ("all_words", "all_figures", "main_text", "opening", "ending", "first_item", "last_item")
MOST_TURNS = 12
STRANGE = 0.4  # For an input that lacks something which the healthy ones had.


def _grade(step: Step, pattern: Pattern) -> Grade:
    kind = pattern.topic.partition(" ")[0]
    searches = step.kind == "search" or (step.kind != "model" and nearest_search(step))
    if pattern.fact in LOOSE_FACTS and kind != "words":
        return LOOSE
    if kind == "ran":
        return FIRM
    if kind == "words":
        return CUED_WORD if pattern.cue else FIRM
    if kind == "request":
        return LOOSE if searches or step.made.calls else FIRM if step.kind == "model" or pattern.cue else EXACT
    if kind == "text":
        return FIRM if pattern.fact in FIRM_OF_TEXT else EXACT
    return FIRM if pattern.cue or kind == "source" or PROSE in pattern.topic + pattern.fact else EXACT


def _comparison(step: Step, view: TraceView) -> tuple[Window, int, Run] | None:
    if not (baseline := view.baselines.get(step.component)):
        return None
    profile = profile_of(step, view)
    window = baseline.windows.get(profile.turn)
    if not window or profile.key is None or not profile.is_comparable or says_it_failed(step):
        return None
    if baseline.results and baseline.results.sightings(profile.key, profile.version)[0] > 1:
        return None  # It has done just this before.
    return window, profile.identity, run_of(step, view)


@check(
    "broken_pattern",
    "The output does not follow from the input as it does in healthy runs: a value, a formula, an order, a word.",
    family="drift",
    compares=True,
)
def broken_pattern(step: Step, view: TraceView) -> Iterator[Finding]:
    if not (comparison := _comparison(step, view)):
        return
    window, key, run = comparison
    # The sum, the mean and the extremes of a list of one are all that one.
    lone = tuple(f"({name or 'value'})" for name, values in run.given.items() if len(values) == 1)
    if not (broken := [p for p in window.patterns(key, run.cues, run.facts, broken=True) if not p.fact.endswith(lone)]):
        return
    novelty, is_strange = window.novelty(), window.lacks_a_usual_cue(run.cues)

    def score(pattern: Pattern) -> float:
        top, half = _grade(step, pattern)
        # A run that stops early has a shorter history than any that the step has seen.
        top *= STRANGE if is_strange and pattern.topic != "ran" else 1
        return top / (1 + ((pattern.doubt + novelty * 0.7) / half) ** 3)

    pattern = max(sorted(broken), key=score)
    if pattern.topic == "ran":
        symptom = lets_down(view.answer) or any(map(went_wrong, view.before(step, MOST_TURNS)))
    else:
        symptom = is_strange or is_starved(step, view) or not _is_dropped_by_code(step, pattern)
    yield Finding(score(pattern), *describe(pattern, step, run, view), family=family_of(step), symptom=symptom)


def _is_dropped_by_code(step: Step, pattern: Pattern) -> bool:
    """Bad input can make a step write something odd, but hardly makes code drop what it always passes on."""
    copies = pattern.topic.startswith("given") and share(step.input.terms, step.made.terms) > 0.6
    return step.kind == "code" and (copies or pattern.fact in LOSSES)


def is_accounted_for(step: Step, view: TraceView) -> bool:
    """Whether each value that the step made was copied or worked out just as in healthy runs."""
    if step.kind in ("search", "select") or not (comparison := _comparison(step, view)):
        return False
    window, key, run = comparison
    made = {topic: true for topic, true in run.facts.items() if topic.startswith("made ")}
    kept = window.patterns(key, run.cues, made, broken=False)
    explained = {p.topic for p in kept if p.doubt < 0.08 and p.fact.startswith(("from ", "= "))}
    return bool(made) and len(explained) == len(made)
