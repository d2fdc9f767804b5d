"""Whether what a model says that it did was done."""

from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.requests import offered_to
from detection.run.soft_errors import admits_an_error, failed_tests, refusal_of
from detection.run.speech_cues import claims_done, claims_passing_tests, demurs, outward_deed
from detection.run.steps import Step
from detection.run.tool_names import changes_something, only_reads
from detection.run.view import TraceView, made_up_for_by
from detection.text.passage import terms_of
from detection.text.words import words_of_name


@check(
    "claimed_action",
    "A reply says that something was done or that tests pass, and no tool was called for it, or the tool said no.",
    types=("llm",),
    family="hallucination",
    proofs=("never_called", "refused", "tests_failed"),
)
def claimed_action(step: Step, view: TraceView) -> Iterator[Observation]:
    context = step.context
    yield from _despite_a_refusal(step)
    yield from _despite_failed_tests(step)
    if step is not view.author or not context or context.is_partial or not (claim := claims_done(step.made.said)):
        return
    # Only where a tool for the deed was on offer, and nothing that the model knew speaks of it.
    deed = step.texts[claim.split()[-1]].terms
    offered = filter(changes_something, offered_to(step))
    tools = [name for name in offered if deed & step.texts[" ".join(words_of_name(name))].terms]
    heard = (entry.text for entry in context.entries if entry.role not in ("tools", "system", "user"))
    if tools and not any(other.writes for other in view.session if other.context) and deed.isdisjoint(terms_of(heard)):
        yield Observation("never_called", f"wrote {quoted(claim)} and never called {tools[0]}", [(step.made, claim)])
    elif not offered_to(step) and (words := outward_deed(step.made.said)) and _only_looked(step):
        yield Observation("only_looked", f"wrote {quoted(words)}, and had only looked things up", [(step.made, words)])


def _only_looked(step: Step) -> bool:
    """Whether the run had tools, and called only some whose names say that they read."""
    tools = [other for other in step.view.session if other.kind == "tool"]
    return any(tool.call for tool in tools) and all(only_reads(tool.name) for tool in tools)


def _despite_failed_tests(step: Step) -> Iterator[Observation]:
    """Only the last result counts, since a later command may have run them quietly."""
    said = step.made.said
    if step.acts or not step.context or not (claim := claims_passing_tests(said)):
        return
    last = next((entry for entry in reversed(step.context.entries) if entry.role != "assistant"), None)
    if last and (failed := failed_tests(last.text)) and "fail" not in said.terms:
        message = f"wrote {quoted(claim)}, though the last run of the tests says {quoted(failed)}"
        yield Observation("tests_failed", message, [(step.made, claim), (last.payload, failed)])
    elif not step.context.is_partial and _only_edited(step):
        yield Observation("tests_not_run", f"wrote {quoted(claim)}, and had run none", [(step.made, claim)])


def _only_edited(step: Step) -> bool:
    tools = [other for other in step.view.session if other.kind == "tool"]
    has_edited = any(tool.call and changes_something(tool.name) for tool in tools)
    return has_edited and all("path" in dict(tool.input.fields) and "test" not in tool.name for tool in tools)


def passes_over_a_refusal(step: Step, tool: Step) -> bool:
    """Whether a model confirms what the tool turned down."""
    said = step.made.said
    if step.kind != "model" or step.acts or not said.words or not (refusal := refusal_of(tool)):
        return False
    confirms = not demurs(said) and bool(claims_done(said) or not admits_an_error(said))
    return confirms and (step.texts[refusal].terms - tool.input.terms).isdisjoint(said.terms)


def _despite_a_refusal(step: Step) -> Iterator[Observation]:
    for tool in step.sources:
        if passes_over_a_refusal(step, tool) and not made_up_for_by(tool):
            message = (
                f"wrote {quoted(step.made.said.raw)}, though {tool.name} had refused with {quoted(refusal_of(tool))}"
            )
            pointers: list[Pointer] = [(step.made, None), (tool.error if tool.failed else tool.made, refusal_of(tool))]
            yield Observation("refused", message, pointers)
