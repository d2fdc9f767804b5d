"""What held between a step's input and its output in the comparable healthy runs, and does not hold now."""

from collections.abc import Iterator
from typing import NamedTuple

from detection.checks.departures import is_starved
from detection.checks.registry import check
from detection.checks.retrieval import nearest_search
from detection.findings import Finding, family_of
from detection.outcomes import lets_down, went_wrong
from detection.patterns.comparison import comparison_of, formula_holds
from detection.patterns.facts import Run
from detection.patterns.slots import PROSE
from detection.patterns.window import Pattern
from detection.patterns.wording import describe
from detection.steps import Step
from detection.text import share
from detection.view import TraceView


class Grade(NamedTuple):
    top: float  # The score for a pattern that never fails in sound runs.
    half: float  # The share of such failures at which the score is halved.


# Copying and arithmetic are seldom right nine times in ten by chance, as a turn of phrase or a full stop may be.
EXACT, FIRM, LOOSE = Grade(0.92, 0.16), Grade(0.88, 0.075), Grade(0.6, 0.055)
CUED_WORD, STEPS_TAKEN, HINT = Grade(0.75, 0.075), Grade(0.85, 0.055), Grade(0.45, 0.055)
FIRM_OF_TEXT = ("in_order", "opening", "ending", "all_figures", "no_new_figures", "no_new_words")
LOOSE_FACTS = ("figure", "finished", "no_copies", "filled", "positive")
LOSSES = ("all_words", "all_figures", "main_text", "opening", "ending", "first_item", "last_item")
MOST_TURNS = 12
STRANGE = 0.4  # For an input that lacks something which the healthy ones had.


def _grade(step: Step, pattern: Pattern) -> Grade:
    kind = pattern.kind
    searches = step.kind == "search" or (step.kind != "model" and nearest_search(step))
    if pattern.fact in LOOSE_FACTS and kind not in ("words", "request"):
        return LOOSE
    if kind == "ran":
        return STEPS_TAKEN
    if kind == "words":
        return CUED_WORD if pattern.cue else FIRM
    if kind == "request":
        return (
            HINT if searches else LOOSE if step.made.calls else FIRM if step.kind == "model" or pattern.cue else EXACT
        )
    if kind == "text":
        return FIRM if pattern.fact in FIRM_OF_TEXT or searches else EXACT
    return FIRM if pattern.cue or kind == "source" or PROSE in pattern.topic + pattern.fact else EXACT


@check(
    "broken_pattern",
    "The output does not follow from the input as it does in healthy runs: a value, a formula, an order, a word.",
    family="drift",
    compares=True,
)
def broken_pattern(step: Step, view: TraceView) -> Iterator[Finding]:
    if not (comparison := comparison_of(step, view)):
        return
    window, key, run = comparison
    broken = [p for p in window.patterns(key, run.cues, run.facts, broken=True) if _applies(step, run, p)]
    if not broken:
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


def _applies(step: Step, run: Run, pattern: Pattern) -> bool:
    """A value cannot be taken from, or worked out of, what the input does not have."""
    if pattern.kind == "made" and pattern.fact.startswith("from "):
        return pattern.fact.removeprefix("from ") in run.given
    return not pattern.fact.startswith("= ") or formula_holds(step, run, pattern) is False


def _is_dropped_by_code(step: Step, pattern: Pattern) -> bool:
    """Bad input can make a step write something odd, but hardly makes code drop what it always passes on."""
    copies = pattern.topic.startswith("given") and share(step.input.terms, step.made.terms) > 0.6
    return step.kind == "code" and (copies or pattern.fact in LOSSES)
