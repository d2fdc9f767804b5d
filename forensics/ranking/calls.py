"""Whether a model asked for what the user did, of the right tool or branch. If it did, a wrong result is the tool's."""

import re
from collections.abc import Iterator

from detection.findings import Finding, quoted
from detection.grounding.lexicon import FRAMING, GENERAL
from detection.readers.encoder import Encoder
from detection.run.requests import arguments_of, offered_to, unasked
from detection.run.steps import Step
from detection.run.view import TraceView, lookups_of, plans
from detection.text import Text
from detection.text.passage import relevance
from detection.text.words import words_of_name
from forensics.clues import Clue, excuse, hint, told
from forensics.ranking.priors import part_of, setting_of
from forensics.ranking.soundness import was_followed_up

MOST_CALLERS, MOST_OPTIONS = 12, 30
LONGEST_PROMPT = 4000  # In characters.
OWN_CHECKS = ("invented_argument", "misread_request", "lost_subject")
_OPTION_END = re.compile(r"\n|(?<=\)), |; (?![^(]*\))|\. ")


def clues(steps: list[Step], findings: list[Finding], encoder: Encoder | None) -> Iterator[Clue]:
    doubted = {finding.step for finding in findings if finding.check in OWN_CHECKS}
    for view in dict.fromkeys(step.view for step in steps):
        if setting_of(view) not in ("agent", "pipeline") or not view.subject:
            continue
        own = [step for step in steps if step.view is view and step.context]
        askers = [step for step in own if step.made.calls or plans(step)][:MOST_CALLERS]
        yield from _of_request(view, askers, doubted)
        for step in (*askers, *filter(view.routes, own)):
            if not any(tool.documents or was_followed_up(tool) for tool in step.tools):
                yield from _of_choice(step, encoder)


def _of_request(view: TraceView, askers: list[Step], doubted: set[Step | None]) -> Iterator[Clue]:
    topic = view.subject - FRAMING - GENERAL
    missing = unasked(view, topic) if askers and view.fetchers else set()
    for step in askers:
        if step in doubted:
            yield hint(step, "puts something in the request's place", len(missing) / (len(missing) + 1))
            yield from (excuse(tool, "was asked for something else") for tool in step.tools or lookups_of(step))
        elif arguments_of(step):
            yield excuse(step, "is as asked")
        elif part_of(step) == "caller" and not step.made.text.terms:
            yield Clue(step, "has no arguments")
    if missing:
        step, lost = askers[0], missing & view.keys
        message = f"looked nothing up about {quoted(view.question.as_written(lost or missing))}"
        pointers = (step.made, None), (step.input, lost or missing)
        name, value = ("a name or number", 1) if lost else ("words", len(missing) / len(topic))
        yield told(step, f"leaves out {name} of the request", message, *pointers, family="bad_query", value=value)


def _of_choice(step: Step, encoder: Encoder | None) -> Iterator[Clue]:
    """How much better than its choice the request fits a tool or a branch that the turn did not use."""
    chosen, others = _tools(step) if step.made.calls else _branches(step)
    if not chosen or not others:
        return
    question, options = step.view.question, [*chosen.values(), *others.values()]
    fits = {"words": relevance(question.terms, options)}
    if encoder:
        fits["meaning"] = encoder.similarities([question.raw], [option.raw for option in options])[0]
    for reader, fit in fits.items():
        own, (best, name) = max(fit[: len(chosen)]), max(zip(fit[len(chosen) :], others, strict=True))
        if best > own:
            message = f"chose {next(iter(chosen))}, though {quoted(name)} fits the request better"
            pointers = (step.made, None), (step.input, question.terms)
            clue = f"passes over a better option, by the {reader} of the request"
            yield told(step, clue, message, *pointers, family="wrong_route", value=min(4 * (best - own), 1))


def _tools(step: Step) -> tuple[dict[str, Text], dict[str, Text]]:
    offered = list(offered_to(step).items())[:MOST_OPTIONS]
    options = {name: step.texts[f"{' '.join(words_of_name(name))}: {tool.description}"] for name, tool in offered}
    used = {call.name for other in step.view.work for call in other.made.calls}
    own = {call.name for call in step.made.calls}
    return {n: t for n, t in options.items() if n in own}, {n: t for n, t in options.items() if n not in used}


def _branches(step: Step) -> tuple[dict[str, Text], dict[str, Text]]:
    """A router's prompt describes each branch after its label."""
    assert step.context
    if not step.label or not step.context.opening or len(prompt := step.context.opening[0].text.raw) > LONGEST_PROMPT:
        return {}, {}
    parts = (part.rpartition("s: ")[2].strip("-* ") for part in _OPTION_END.split(prompt))
    options = {found[1].lower(): Text(part) for part in parts if (found := re.match(r"\W?(\w+)\W? ?[:(–—-] ?\w", part))}
    options = {label: text for label, text in options.items() if not step.view.question.terms <= text.terms}
    chosen = {step.label: options.pop(step.label)} if step.label in options else {}
    return chosen, dict(list(options.items())[:MOST_OPTIONS])
