"""Whether a call asked for what the user did. If it did, a wrong result is the tool's."""

from collections.abc import Iterator

from detection.checks.supported.arguments import FREE_KEYS
from detection.findings import quoted
from detection.run.steps import Step
from detection.text import absent, share
from detection.text.figures import MISSING, Figures
from detection.text.passage import terms_of
from detection.text.words import words_of_name
from forensics.clues import Clue, told
from forensics.ranking.priors import setting_of

MOST_CALLS, MOST_ENTRIES, MOST_FIELDS = 12, 12, 20
SPOKEN = ("user", "tool", "observation", "assistant")


def clues(steps: list[Step]) -> Iterator[Clue]:
    agents = {view for view in {step.view for step in steps} if setting_of(view) == "agent"}
    callers = [step for step in steps if step.made.calls and step.context and step.view in agents]
    for step in callers[-MOST_CALLS:]:
        found = list(_of_call(step))
        yield from found
        for tool in step.tools:
            yield from (Clue(tool, f"its call {clue.name}", clue.value) for clue in found)


def _of_call(step: Step) -> Iterator[Clue]:
    assert step.context
    if not (request := step.context.request):
        return
    view, called = step.view, " and ".join(dict.fromkeys(call.name for call in step.made.calls))
    spoken = [entry.text for entry in step.context.entries[-MOST_ENTRIES:] if entry.role in SPOKEN]
    heard, figures = terms_of(spoken), Figures(spoken)
    leaves = (leaf for key, leaf in step.made.fields[:MOST_FIELDS] if type(leaf) in (str, int, float))
    arguments = [view.texts[str(leaf)] for leaf in leaves if leaf not in (call.name for call in step.made.calls)]
    fixed = {str(leaf) for key, leaf in step.made.fields[:MOST_FIELDS] if key not in FREE_KEYS}
    foreign = [
        text
        for text in arguments
        if text.raw in fixed
        and (figures.stated(text.values[0]) is MISSING if text.values else absent(text.terms, heard) == text.terms)
    ]
    used = [*(each.made.text for each in view.work if each.made.calls), *(tool.made.text for tool in view.fetchers)]
    stated, terms = Figures(used), terms_of(used)
    unused = [value.phrase for value in request.text.values[:MOST_FIELDS] if stated.stated(value) is MISSING]
    unused += [request.text.as_written({name}) for name in sorted(absent(request.text.names, terms))]
    if foreign and unused:
        message = f"gave {called} {quoted(foreign[0].raw)}, and made no use of {quoted(unused[0])} in the request"
        pointers = (step.made, foreign[0].raw), (request.payload, unused[0])
        yield told(step, "puts something in the request's place", message, *pointers, family="bad_arguments")
    elif foreign:
        message = f"gave {called} {quoted(foreign[0].raw)}, which the user had not said"
        yield told(step, "has an argument of its own", message, (step.made, foreign[0].raw), family="bad_arguments")
    elif unused and arguments:
        message = f"left {quoted(unused[0])} of the request out of its call to {called}"
        yield told(
            step, "leaves out part of the request", message, (request.payload, unused[0]), family="bad_arguments"
        )
    else:
        yield Clue(step, "is as asked" if arguments else "has no arguments")
    named = view.texts[" ".join(words_of_name(called))].terms
    results = terms_of(tool.made.text for tool in step.tools) - step.made.terms
    if subject := view.subject - step.made.terms:
        yield Clue(step, "fits the request", 1 - len(absent(subject, results | named)) / len(subject))
    yield Clue(step, "names the tool that was asked for", bool(share(named, request.text.terms)))
