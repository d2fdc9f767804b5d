"""Says what a broken pattern means, and what to quote for it."""

from detection.findings import Pointer, quoted
from detection.matching import as_written
from detection.patterns import formulas
from detection.patterns.facts import Run, is_kept
from detection.patterns.slots import PROSE, Value
from detection.patterns.window import Pattern
from detection.steps import Step
from detection.view import TraceView

BREACHES = {
    "figure": "did not give a figure",
    "finished": "did not end its last sentence",
    "all_words": "left out words of its input",
    "main_text": "left out words of its input",
    "opening": "left out the start of its input",
    "ending": "left out the end of its input",
    "all_figures": "left out a figure of its input",
    "no_new_words": "wrote words that are not in its input",
    "no_new_figures": "wrote a figure that is not in its input",
    "in_order": "changed the order of what it was given",
    "filled": "returned an empty list",
    "no_copies": "returned the same item twice",
    "same_length": "returned more or fewer items than it was given",
    "no_new_items": "changed an item of the list that it was given",
    "first_item": "dropped the first item that it was given",
    "last_item": "dropped the last item that it was given",
    "falling": "did not put the highest first",
    "rising": "did not put the lowest first",
    "top": "put first a document that lacks a name or figure of the request",
}


def describe(pattern: Pattern, step: Step, run: Run, view: TraceView) -> tuple[str, list[Pointer]]:
    kind, name = pattern.kind, pattern.name
    given, made = step.input, step.made
    lost: set[str] | str | None = None
    new: set[str] | str | None = None
    if kind == "words":
        did = f"did not write {quoted(pattern.fact)}"
    elif kind == "truth":
        did = f"did not take {quoted(name)} from {quoted(pattern.fact.removeprefix('from '))}"
    elif kind == "ran":
        times, _, component = pattern.fact.partition(" ")
        did = f"answered {'without a' if times == '1' else 'before a further'} call of {component}"
    elif pattern.fact in BREACHES:
        did, lost, new = BREACHES[pattern.fact], given.terms - made.terms, made.terms - given.terms
    elif kind == "made":
        value = _offender(pattern.fact, run.made[name], step)
        did, new = _of_value(pattern.fact, name, value, run), value.written
    elif kind == "given":
        lost = next(value for value in reversed(run.given[name]) if not is_kept(value, step.content_terms)).written
        did = f"left out {_named(name, lost)}"
    elif kind == "request":
        lost = (view.keys & given.terms) - step.content_terms
        did = f"left out the request's {quoted(as_written(lost, view.question))}"
    else:
        did = "did not pass on what the step before it had found"
    cue = as_written({pattern.cue}, given.main) if pattern.cue in given.main.terms else ""
    like = f" whose input has {quoted(cue)}" if cue else " with a like input" if pattern.cue else ""
    contrast = "as it does" if did.startswith("did not") else "which it does not do"
    return f"{did}, {contrast} in healthy runs{like}", [(made, new), (given, lost or cue or None)]


def _offender(fact: str, values: list[Value], step: Step) -> Value:
    new = (value for value in values if fact == "copied" and not value.terms <= step.given_terms)
    negative = (value for value in values if fact == "positive" and (value.amount or 0) < 0)
    return next(new, next(negative, values[-1]))


def _of_value(fact: str, name: str, value: Value, run: Run) -> str:
    gave = _named(name, value.written)
    if fact.startswith("= "):
        formula = formulas.written(fact[2:])
        return f"did not work {gave} out {'from the same figures' if PROSE in formula else f'as {formula}'}"
    if fact.startswith("from "):
        return f"gave {gave} in place of {_named(fact[5:], run.given[fact[5:]][-1].written)}"
    return f"gave {gave} without having been given it" if fact == "copied" else f"gave {gave}, below zero"


def _named(name: str, written: str) -> str:
    return quoted(written) if not name or name.startswith(PROSE) else f"the {name} {quoted(written)}"
