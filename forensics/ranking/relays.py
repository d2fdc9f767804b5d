"""Steps that only carry the request, the material or a draft onward, and whether all of it arrived."""

from collections.abc import Iterator
from itertools import pairwise

from detection.checks.protocol.results import blocked
from detection.findings import quoted
from detection.grounding.lexicon import FRAMING
from detection.run.graph import makers, makers_beyond_code, upstream
from detection.run.soft_errors import gives_nothing, is_at_a_loss
from detection.run.steps import Step
from detection.run.view import lookups_of, plans, ranks
from detection.text.passage import terms_of
from forensics.clues import Clue, excuse, told

REACH = 8


def clues(steps: list[Step]) -> Iterator[Clue]:
    for step in steps:
        if _only_passes_on(step):
            yield excuse(step, "only passes on")
        if step is step.view.author and step.context:
            yield from _of_prompt(step)
        if step.kind == "code" and lookups_of(step):
            yield from _of_query(step)
        elif step.kind in ("code", "model") and step.made.recorded and not step.acts:
            yield from _of_reply(step)


def _only_passes_on(step: Step) -> bool:
    made = step.made
    if step.type == "guardrail" and step.label and not made.terms:
        return not any(blocked(step, step.view) or ())
    if step.kind not in ("code", "wrapper") or not made.recorded:
        return False
    if step.kind == "wrapper":
        return any(how == "returned" and made.main.terms <= source.made.terms for source, how in step.sources.items())
    given = [source.made.said for source in step.sources if source.made.said.terms] or [step.input.main]
    results = [source.made.said.numbers for source in makers(step) if source.kind == "tool"]
    is_whole = any(made.terms >= text.terms for text in given) and all(made.terms >= each for each in results)
    return is_whole and made.numbers <= step.given_terms


def _of_query(step: Step) -> Iterator[Clue]:
    view = step.view
    is_first = view.subject <= step.input.terms and all(maker.kind == "code" for maker in makers_beyond_code(step))
    if is_first and step.made.recorded and (lost := view.subject - step.made.terms):
        message = f"left {quoted(view.question.as_written(lost))} of the question out of the query"
        pointers, value = ((step.input, lost), (step.made, None)), len(lost) / len(view.subject)
        yield told(step, "loses words of the request", message, *pointers, family="bad_query", value=value)


def _of_prompt(author: Step) -> Iterator[Clue]:
    """Passages share a question's words, so only its phrases show that it arrived, as asked or as rewritten."""
    view = author.view
    builder = next((maker for maker in makers(author) if maker.type == "prompt" and maker.view is view), None)
    if not builder or len(view.subject) < 2 or not author.context or author.context.is_partial:
        return
    had = set(pairwise(builder.input.text.words))
    given = set(pairwise(word for entry in author.context.entries[-REACH:] for word in entry.text.words))
    forms = [view.question, *(step.made.said for step in view.work if plans(step))]
    phrases = [pairs for form in forms if (pairs := had.intersection(pairwise(form.words)))]
    if phrases and all(2 * len(given & pairs) < len(pairs) for pairs in phrases):
        message = f"left the question {quoted(view.question.raw)} out of the prompt"
        yield told(builder, "leaves the question out", message, (builder.made, None), family="context_loss")


def _of_reply(step: Step) -> Iterator[Clue]:
    """Code that picks from a model's JSON or takes out its query is meant to leave the rest."""
    view = step.view
    drafter = next((m for m in makers(step) if m.kind == "model" and not m.acts and not m.label), None)
    if view.author and view.author.index < step.index and view.author.made.said.terms <= step.input.terms:
        drafter = view.author
    if not drafter or drafter.view is not view or lookups_of(drafter) or step not in view.path or step.type == "prompt":
        return
    draft = drafter.made.said
    is_material = drafter is not view.author or isinstance(drafter.made.data, dict | list) or "```" in draft.raw
    if (step.kind == "code" and is_material) or any(s.fetches and s in view.path for s in view.after(step, REACH)):
        return
    own = draft.terms if step.kind == "code" else draft.terms - view.question.terms
    is_verdict = step.label and not own & step.made.terms
    if (lost := own - step.made.terms) and not is_verdict and not gives_nothing(draft):
        message = f"left {quoted(draft.as_written(lost))} out of the reply"
        pointers, value = ((step.input, lost), (step.made, None)), 1 if lost & draft.numbers else len(lost) / len(own)
        name = f"loses words of the reply: {step.kind}"
        yield told(step, name, message, *pointers, family="altered_value", value=value)


def of_rewording(step: Step) -> Clue | None:
    """For a model that words another's result for the user, with no lookup between them."""
    fed = sorted((m for m in makers_beyond_code(step) if m.view is step.view), key=lambda maker: -maker.index)
    drafts = [m for m in fed if m.kind == "model" and not (m.acts or plans(m) or ranks(m) or m.view.routes(m))]
    if not drafts or any(m.fetches and m.index > drafts[0].index and not m.children for m in fed):
        return None
    said, (last, *earlier) = step.made.said, drafts
    own = said.terms - step.view.question.terms - FRAMING
    stated = own & (said.numbers | said.names) or own & terms_of(draft.made.said for draft in drafts)
    if (gives_nothing(said) and is_at_a_loss(last)) or (stated and stated <= last.made.terms):
        return excuse(step, "repeats a draft")
    hops = upstream(each for each in upstream([last]) if each.fetches)
    if stated and any(stated <= each.made.terms and each in hops for each in earlier):
        message = f"gave the earlier result {quoted(said.as_written(stated))}, and not {quoted(last.made.said.raw)}"
        return told(step, "passes over the last result", message, (step.made, stated), (last.made, None))
    return None
