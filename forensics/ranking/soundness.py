"""Signs that a step did its part: it added nothing of its own, or the run could go on from its result."""

from collections.abc import Iterator
from itertools import pairwise

from detection.findings import quoted
from detection.run.graph import makers, makers_beyond_code
from detection.run.requests import today_of
from detection.run.soft_errors import found_nothing, gives_nothing, went_wrong
from detection.run.steps import Step
from detection.run.view import lookups_of, made_up_for_by, plans
from detection.text import absent
from detection.text.expressions import evaluate
from detection.text.passage import terms_of
from forensics.clues import Clue, excuse, told
from forensics.ranking.priors import part_of

REACH = 8
MOST_STEPS = 300
FEWEST_WORDS = 5


def clues(steps: list[Step]) -> Iterator[Clue]:
    for step in steps[-MOST_STEPS:]:
        if step.kind in ("code", "wrapper") and step.made.recorded and _only_passes_on(step):
            yield excuse(step, "only passes on")
        elif step.fetches:
            yield from _of_lookup(step, is_current=step.view is steps[-1].view)
        elif step.context and part_of(step) in ("caller", "planner", "model"):
            yield from _of_writer(step)
        if step is step.view.author and step.context:
            yield from _of_prompt(step)
        if step.kind in ("code", "model") and step.made.recorded and not step.acts:
            yield from _of_relay(step)
        if part_of(step) in ("decision", "router") and not any(each.label == step.label for each in makers(step)):
            yield from _of_route(step)


def _only_passes_on(step: Step) -> bool:
    made = step.made
    if step.kind == "wrapper":
        return any(how == "returned" and made.main.terms <= source.made.terms for source, how in step.sources.items())
    given = [source.made.said for source in step.sources if source.made.said.terms] or [step.input.main]
    results = [source.made.said.numbers for source in makers(step) if source.kind == "tool"]
    is_whole = any(made.terms >= text.terms for text in given) and all(made.terms >= each for each in results)
    return is_whole and made.numbers <= step.given_terms


def _of_relay(step: Step) -> Iterator[Clue]:
    """How much it keeps of the request on its way to a lookup, of a source, or of a reply on its way to the user."""
    view = step.view
    if step.kind == "code" and lookups_of(step) and view.subject and view.subject <= step.input.terms:
        if all(maker.kind == "code" for maker in makers_beyond_code(step)) and (lost := view.subject - step.made.terms):
            message = f"left {quoted(view.question.as_written(lost))} of the question out of the query"
            yield told(
                step,
                "loses words of the request: code",
                message,
                (step.input, lost),
                (step.made, None),
                family="bad_query",
                value=len(lost) / len(view.subject),
            )
        return
    drafter = next((m for m in makers(step) if m.kind == "model" and not m.acts and not m.label), None)
    if view.author and view.author.index < step.index and view.author.made.said.terms <= step.input.terms:
        drafter = view.author
    is_last = not any(other.fetches for other in view.after(step, REACH) if other in view.path)
    if drafter and drafter.view is view and not lookups_of(drafter) and step in view.path and is_last:
        draft = drafter.made.said
        own = draft.terms - view.question.terms
        is_verdict = step.label and not own & step.made.terms
        if (lost := own - step.made.terms) and step.type != "prompt" and not is_verdict and not gives_nothing(draft):
            message = f"left {quoted(draft.as_written(lost))} out of the reply"
            yield told(
                step,
                f"loses words of the reply: {step.kind}",
                message,
                (step.input, lost),
                (step.made, None),
                family="altered_value",
                value=1 if lost & draft.numbers else len(lost) / len(own),
            )
    if step is view.author and len(step.made.said.words) < FEWEST_WORDS:
        yield Clue(step, "answers in a word or two")


def _of_prompt(author: Step) -> Iterator[Clue]:
    """Passages share a question's words, so only its phrases show that it arrived, as asked or as rewritten."""
    view = author.view
    builder = next((maker for maker in makers(author) if maker.type == "prompt" and maker.view is view), None)
    if not builder or len(view.subject) < 2 or not author.context or author.context.is_partial:
        return
    given = set(pairwise(word for entry in author.context.entries[-REACH:] for word in entry.text.words))
    forms = [view.question, *(step.made.said for step in view.work if plans(step))]
    if all(2 * len(given & (pairs := set(pairwise(form.words)))) < len(pairs) for form in forms):
        message = f"left the question {quoted(view.question.raw)} out of the prompt"
        yield told(builder, "leaves the question out", message, (builder.made, None), family="context_loss")


def _of_lookup(step: Step, *, is_current: bool) -> Iterator[Clue]:
    if not step.input.terms and not step.call:
        yield Clue(step, "is asked nothing")
    if step.call and step.call[0].writes:
        yield excuse(step, "only acknowledges")
    if len(step.input.pieces) == 1 and evaluate(step.input.pieces[0].text.raw) is not None:
        yield excuse(step, "calculates")
    if was_followed_up(step):
        yield excuse(step, f"was followed up: {part_of(step)}")
    elif not _later_lookups(step) and step in step.view.path and is_current:
        yield Clue(step, f"last lookup: {part_of(step)}")


def _later_lookups(step: Step) -> list[Step]:
    return [other for other in step.view.after(step, REACH) if other.fetches and other in step.view.path]


def was_followed_up(lookup: Step) -> bool:
    """Whether a later lookup was asked for something of its result, and found it."""
    own = lookup.made.terms - lookup.input.terms - lookup.view.question.terms
    return any(not own.isdisjoint(other.input.terms) and not went_wrong(other) for other in _later_lookups(lookup))


def _of_writer(step: Step) -> Iterator[Clue]:
    assert step.context
    lookups = lookups_of(step)
    if step.made.calls:
        written = terms_of(step.made.substance) | step.made.text.numbers
    else:
        written = (
            terms_of(text for lookup in lookups for _, text in lookup.input.pieces) & step.made.terms
            or step.made.said.terms
        )
    if written and not step.context.lacks(written):
        yield excuse(step, f"adds nothing: {part_of(step)}")
    if any(found_nothing(lookup) and (lookup.call or not made_up_for_by(lookup)) for lookup in lookups):
        message = f"asked for {quoted(lookups[0].input.text.raw)}, which found nothing"
        yield told(step, f"asked in vain: {part_of(lookups[0])}", message, family="bad_arguments")
    if step.made.calls and (picked := _passed_over(step)):
        yield told(
            step,
            "followed up on another record",
            f"followed up on another record than {quoted(picked)}",
            family="bad_arguments",
        )
        yield from (excuse(tool, "was asked for another record") for tool in step.tools)
    if (today := today_of(step)) and (started := step.span.start_time) and (started.date() - today.days[0]).days > 1:
        writers = (each for each in makers(step) if each.kind == "code" and today.written in each.made.text.raw)
        for writer in writers:
            message = f"told the model that today is {quoted(today.written)}, and the run was on {started.date()}"
            yield told(writer, "gives a past day as today", message, (writer.made, today.written))


def _passed_over(step: Step) -> str | None:
    """The record of a list that matches the request better than the one from which the call took its argument."""
    for tool in (source for source in step.sources if source.kind == "tool" and source.made.size < MOST_STEPS):
        records = tool.made.passages
        taken = [record for record in records if record.numbers & step.made.terms - tool.input.terms]
        if len(records) > 1 and len(taken) == 1:
            best = min(records, key=lambda record: len(absent(step.view.subject, record.terms)))
            if len(step.view.subject & best.terms) > len(step.view.subject & taken[0].terms):
                return best.raw
    return None


def _of_route(step: Step) -> Iterator[Clue]:
    """A branch that finds nothing to work with may be sound, and the wrong branch."""
    view = step.view
    is_late = view.author is not None and view.author.index < step.index
    if not is_late and not any(other.fetches and other in view.path for other in view.before(step, REACH)):
        branch = [other for other in view.after(step, REACH) if other.fetches and other in view.path]
        if not branch or (went_wrong(branch[0]) and not branch[0].failed):
            message = "sent the request down a branch that had nothing for it"
            yield told(
                step,
                "empty branch" if branch else "branch with no lookup",
                message,
                (step.made, None),
                (step.input, None),
                family="wrong_route",
            )
