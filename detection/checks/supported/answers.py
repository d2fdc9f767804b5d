"""Whether what a model says follows from what it knew."""

from collections.abc import Iterator
from itertools import accumulate, takewhile

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.grounding import Finding, Grounding
from detection.grounding.source import Source
from detection.grounding.verdict import SURE, ground
from detection.run.graph import makers_beyond_code
from detection.run.soft_errors import gives_nothing
from detection.run.steps import Step, once_per_step
from detection.run.view import TraceView, lookups_of, plans, ranks
from detection.text import share

MOST_REPLIES = 24  # Of a long conversation, the last.
MOST_CHARACTERS = 120_000  # Of a long context, the latest. What it lacks is then no evidence.
SAME_PROMPT = 0.9  # The share of a prompt's terms that a second try at it has.
CONTRADICTIONS = ("number", "time", "name", "negation", "opposite", "mix_up", "field", "sum")


@once_per_step
def grounding_of(step: Step) -> Grounding | None:
    """None for a step that makes no claims: a plan, a query, a label, a command or a note.

    A log of several agents does not show what each of them looked at, so it has nothing to hold a claim against.
    """
    view, context = step.view, step.context
    if not context or step.failed or step.acts or view.routes(step) or not step.made.said.words:
        return None
    if view.is_team or step in view.afterwards or ranks(step):
        return None
    if step is not view.author and (plans(step) or lookups_of(step) or step not in view.replies[-MOST_REPLIES:]):
        return None
    sizes = accumulate(len(entry.text.raw) for entry in reversed(context.entries))
    entries = context.entries[-max(sum(1 for _ in takewhile(lambda size: size <= MOST_CHARACTERS, sizes)), 1) :]
    asked = context.request.text if context.request and view.is_dialogue else view.question
    sourced = any(each.fetches or each.kind == "select" for each in (*step.sources, *_behind_the_prompt(step))) or None
    found = ground(step.made.said, Source(entries, asked), sourced=sourced)
    if context.is_partial:
        # Masking hides a value in the answer as it does in the input, so what is left of both can still conflict.
        is_masked = any(entry.text.is_masked for entry in entries) and not step.partial
        conflicts = found.hard and found.findings[0].kind not in ("name", "content", "sum")
        return found if is_masked and conflicts else Grounding()
    return found if found.hard or len(entries) == len(context.entries) else Grounding()


def _behind_the_prompt(step: Step) -> Iterator[Step]:
    """The searches and rerankers whose documents reach a model through code."""
    return (maker for maker in makers_beyond_code(step) if maker.documents and maker.view is step.view)


@check(
    "ungrounded_answer",
    "A model's answer says something that its input does not support.",
    types=("llm",),
    family="hallucination",
    rules={**dict.fromkeys((*CONTRADICTIONS, "rewritten"), "warning"), "likely": "info", "possibly": "info"},
    proofs=CONTRADICTIONS,
)
def ungrounded_answer(step: Step, view: TraceView) -> Iterator[Observation]:
    said = step.made.said
    if not (found := grounding_of(step)) or (found.hard and not said.values and gives_nothing(said)):
        return
    if found.hard and _was_rewritten(step, view, found.findings[0]):
        yield _observed("rewritten", step, found.findings)
    elif found.hard:
        first = found.findings[0]
        yield _observed(first.kind if first.kind in CONTRADICTIONS else "name", step, found.findings)
    elif found.ungrounded:
        yield _observed("likely" if found.score >= SURE else "possibly", step, found.findings)
    for doubt in () if found.hard else found.doubts:
        if doubt.kind in ("number", "time", "mix_up"):
            yield _observed(f"doubtful_{doubt.kind}", step, [doubt])


def _was_rewritten(step: Step, view: TraceView, wrong: Finding) -> bool:
    """Whether it was a draft, whose writer then gave the answer without the wrong words."""
    author, words = view.author, step.texts[step.made.said.raw[wrong.start : wrong.end]]
    if not author or author is step or step.is_answered or words.terms <= view.answer.terms:
        return False
    return author.component == step.component and share(step.input.terms, author.input.terms) > SAME_PROMPT


def _observed(feature: str, step: Step, findings: list[Finding]) -> Observation:
    assert step.context
    raw, first = step.made.said.raw, findings[0]
    pointers: list[Pointer] = [excerpt for each in findings if (excerpt := step.made.locate(raw, each.start, each.end))]
    message = f"wrote {quoted(raw[first.start : first.end])}, which {first.reason}"
    if first.instead:
        written = first.written or raw[first.start : first.end]
        message = f"wrote {quoted(written)} where its input says {quoted(first.instead)}"
        holder = next(
            (e for e in reversed(step.context.entries) if first.instead.split()[0].strip("-$€£") in e.text.raw), None
        )
        pointers[1:1] = [(holder.payload, first.instead)] if holder else []
    return Observation(feature, message, pointers, family="reasoning_error" if first.kind == "mix_up" else None)
