"""What came of the branch that a router chose. One that finds nothing may be sound, and the wrong branch."""

from collections.abc import Iterator

from detection.grounding.lexicon import FRAMING
from detection.run.graph import makers
from detection.run.soft_errors import erred, found_nothing
from detection.run.steps import Step
from detection.text import share
from detection.text.passage import terms_of
from detection.text.words import words_of_name
from forensics.clues import Clue, excuse, told
from forensics.ranking.priors import part_of

REACH = 8


def clues(steps: list[Step]) -> Iterator[Clue]:
    for step in steps:
        view = step.view
        if part_of(step) not in ("decision", "router") or any(each.label == step.label for each in makers(step)):
            continue
        is_late = view.author is not None and view.author.index < step.index
        if not is_late and not any(other.fetches and other in view.path for other in view.before(step, REACH)):
            yield _of_branch(step, [other for other in view.after(step, REACH) if other.fetches and other in view.path])


def _of_branch(step: Step, lookups: list[Step]) -> Clue:
    if lookups and erred(lookups[0]):
        return excuse(step, "its branch broke")
    if lookups and not found_nothing(lookups[0]):
        named = step.texts[" ".join(word for each in lookups for word in words_of_name(each.name))]
        written = [each.input.text for each in lookups if each.kind == "tool"]
        held = terms_of([named, *written, *(each.made.text for each in lookups)])
        return excuse(step, "its branch fits", share(step.view.subject - FRAMING, held))
    name, pointers = "empty branch" if lookups else "branch with no lookup", ((step.made, None), (step.input, None))
    return told(step, name, "sent the request down a branch that had nothing for it", *pointers, family="wrong_route")
