"""What is true of one run of a step: how its output stands to its input, and what about the input might explain it."""

import re
from collections import Counter
from typing import Any, NamedTuple

from detection.outcomes import went_wrong
from detection.patterns import formulas
from detection.patterns.slots import PROSE, Slots, Value, slots_of, slots_of_request
from detection.payload import Payload
from detection.steps import Step, once_per_step
from detection.text import stem
from detection.view import TraceView, makers

MOST_WORDS = 60
MOST_COMPUTED = 4
MOST_ITEMS = 100
_OPERAND = re.compile(rf"[\t{formulas.CONSTANT}{formulas.SUM}]")  # These have a meaning in a formula.
LONGEST_RESULT = 8  # In words.


class Run(NamedTuple):
    cues: set[str]
    facts: dict[str, set[str]]  # A topic is a kind, then a space and a name where it has one.
    given: Slots
    made: Slots


@once_per_step
def run_of(step: Step, view: TraceView) -> Run:
    reads_documents = step.kind == "select" or any(m.kind in ("search", "select") for m in makers(step))
    given = (
        {} if reads_documents and (step.input.size > MOST_WORDS * 2 or step.input.documents) else slots_of(step.input)
    )
    if view.subject and view.subject <= step.input.terms and not step.fetches:
        given = given | slots_of_request(view)
    hands_on = step.kind == "code" and bool(step.made.chat or step.type == "prompt")
    made = {} if step.kind in ("search", "select") or hands_on else slots_of(step.made)
    facts = {"text": _of_text(step)}
    _note_given(step, given, facts)
    _note_made(step, given, made, facts)
    _note_request(step, view, facts)
    _note_list(step, facts)
    _note_truths(step, facts)
    if step.kind in ("model", "decision") and step.made.size <= MOST_WORDS:
        facts["words"] = {word for text in step.made.substance for word in text.words if word.isalpha() and stem(word)}
    if _ends_the_work(step, view):
        used = (s for s in view.before(step, MOST_ITEMS) if s.fetches and view.is_involved(s) and not went_wrong(s))
        lookups = Counter(lookup.component[:40] for lookup in used)
        facts["ran"] = {f"{times + 1} {name}" for name, count in lookups.items() for times in range(min(count, 4))}
    return Run(_cues(step, view, given), facts, given, made)


def _ends_the_work(step: Step, view: TraceView) -> bool:
    """Whether this is the last turn of a model that began the work too, and so decides how much is done."""
    runs = view.runs_of(step)
    if step.kind != "model" or len(runs) < 2 or step is not runs[-1]:
        return False
    return not any(earlier.kind == "search" for earlier in view.before(runs[0], 4))


def _cues(step: Step, view: TraceView, given: Slots) -> set[str]:
    given_terms = step.input.terms
    terms = given_terms if len(given_terms) <= MOST_WORDS else given_terms & view.subject
    cues = set(filter(str.isalpha, terms)) | {f"has {name}" for name in given}
    if len(runs := view.runs_of(step)) > 1 and step in (runs[0], runs[-1]):
        cues.add("as first" if step is runs[0] else "as last")
    return cues


def _true(**claims: object) -> set[str]:
    return {name for name, holds in claims.items() if holds}


def _of_text(step: Step) -> set[str]:
    given, made = step.input, step.made
    found = _true(figure=made.numbers)
    if step.fetches or step.picks_a_field:
        return found
    if step.kind != "select" and made.main.raw.rstrip()[-1:] in tuple(".!?。"):
        found.add("finished")
    found |= _true(no_new_words=made.terms <= step.given_terms, no_new_figures=made.numbers <= step.given_terms)
    if step.kind == "model":
        return found
    source = given.main
    is_record = all(text is not source for _, text in given.pieces)
    return found | _true(
        all_words=given.terms <= made.terms,
        all_figures=given.numbers <= made.numbers,
        main_text=source.terms <= made.terms,
        opening=is_record or made.terms.issuperset(filter(None, map(stem, source.words[:4]))),
        ending=is_record or made.terms.issuperset(filter(None, map(stem, source.words[-4:]))),
        in_order=made.size > MOST_WORDS or given.size > MOST_WORDS or _is_in_order(step),
    )


def _is_in_order(step: Step) -> bool:
    """Whether the words that it passes on keep their order."""
    before, after = ([w for _, text in payload.pieces for w in text.words] for payload in (step.input, step.made))
    shared = {word for word in set(before).intersection(after) if before.count(word) == 1 == after.count(word)}
    return [word for word in before if word in shared] == [word for word in after if word in shared]


def is_kept(value: Value, terms: set[str]) -> bool:
    """A name may come back without a word of it, but no figure may be missing."""
    lost = value.terms - terms
    return not lost or (len(lost) == 1 and len(value.terms) > 2 and min(lost).isalpha())


def _note_given(step: Step, given: Slots, facts: dict[str, set[str]]) -> None:
    terms = step.content_terms
    held = terms if step.made is step.output else step.output.terms  # A state that is handed on still holds its values.
    for name, values in given.items():
        if name.startswith(f"{PROSE}name after"):
            continue
        if step.kind in ("search", "select") and (name.startswith(PROSE) or len(values[0].terms) > 2):
            continue
        if len(values[-1].written) == 1 and not step.made.calls:
            continue  # One digit is in most outputs by chance.
        kept = [is_kept(value, held) for value in values]
        facts[f"given {name}"] = _true(first=kept[0], last=kept[-1], all=all(kept), any=any(kept))
    for maker in makers(step)[:4] if not step.fetches else ():
        said = maker.made.said
        if said.terms and said.terms <= step.input.terms and maker.kind not in ("search", "select"):
            short = len(said.words) <= LONGEST_RESULT
            if wanted := (said.terms if short else said.numbers) - maker.input.terms:
                facts.setdefault(f"source {maker.component[:40]}", _true(all=wanted <= terms, any=wanted & terms))


def _note_made(step: Step, given: Slots, made: Slots, facts: dict[str, set[str]]) -> None:
    budget = MOST_COMPUTED
    for name, values in made.items():
        copied, value = all(value.terms <= step.given_terms for value in values), values[-1]
        facts[f"made {name}"] = true = _true(copied=copied)
        if len(values) == 1 and copied:
            true.update(f"from {other}" for other, theirs in given.items() if any(map(value.is_same, theirs)))
        if value.amount is None:
            continue
        if all((each.amount or 0) >= 0 for each in values):
            true.add("positive")
        if len(values) == 1 and budget and abs(value.amount) not in (0, 1):  # Too many formulas give those.
            budget -= not copied
            operands = operands_of(given, {} if copied else made, name)
            true.update(f"= {f}" for f in formulas.fitting(value.amount, value.error, operands, is_new=not copied))


def operands_of(given: Slots, made: Slots, result: str) -> formulas.Operands:
    """A total may follow from the other fields of its own record, too."""
    slots = {name: values for name, values in made.items() if name != result} | given
    found = {name: [v.amount for v in values if v.amount is not None] for name, values in slots.items()}
    return {_OPERAND.sub("_", name) or "value": amounts for name, amounts in found.items() if amounts}


def _note_request(step: Step, view: TraceView, facts: dict[str, set[str]]) -> None:
    """Whether the names and figures of the request go on into a query, or come back in its results."""
    keys = view.keys & step.input.terms
    for name, wanted in (("figures", keys & view.question.numbers), ("names", keys - view.question.numbers)):
        if wanted:
            facts[f"request {name}"] = true = _true(all=wanted <= step.content_terms, any=wanted & step.content_terms)
            if step.kind in ("search", "select") and step.documents and wanted <= step.documents[0].text.terms:
                true.add("top")


def _note_truths(step: Step, facts: dict[str, set[str]]) -> None:
    if step.fetches or not (made := _truths(step.made)):
        return
    given = _truths(step.input)
    for key, truth in made.items():
        facts[f"truth {key}"] = {f"from {other}" for other, theirs in given.items() if theirs is truth}


def _truths(payload: Payload) -> dict[str, bool]:
    return {key[:40]: leaf for key, leaf in payload.fields[:MOST_WORDS] if isinstance(leaf, bool)}


def _note_list(step: Step, facts: dict[str, set[str]]) -> None:
    made = _items(step.made)
    if made is None:
        return
    facts["list"] = _true(no_copies=len(set(map(repr, made))) == len(made), filled=made)
    first = made[0] if made and isinstance(made[0], dict) else {}
    for key in [key for key, leaf in first.items() if type(leaf) in (int, float)][:3] if len(made) > 2 else ():
        column = [item.get(key) if isinstance(item, dict) else None for item in made]
        numbers = [leaf for leaf in column if isinstance(leaf, int | float)]
        if len(numbers) == len(column):
            ordered = sorted(numbers)
            facts[f"order {key[:40]}"] = _true(falling=numbers == ordered[::-1], rising=numbers == ordered)
    if not step.fetches and (given := _items(step.input)):
        facts["lists"] = _true(
            same_length=len(given) == len(made),
            no_new_items=all(item in given for item in made),
            first_item=given[0] in made,
            last_item=given[-1] in made,
        )


def _items(payload: Payload) -> list[Any] | None:
    """The list that the payload is, or its longest."""
    if payload.chat and payload.data is payload.value:
        return None
    data = payload.data
    lists = [item for item in (data.values() if isinstance(data, dict) else [data]) if isinstance(item, list)]
    longest = max(lists, key=len, default=None)
    return longest if longest is not None and len(longest) <= MOST_ITEMS else None
