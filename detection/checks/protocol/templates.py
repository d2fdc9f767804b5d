"""Placeholders that reach a model, a search or the user."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.run.graph import makers
from detection.run.payload import Payload
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text

REACH, FORMAT_REACH = 12, 200  # In steps, and in characters.
_FORMAT = re.compile(r"\bformat|\b(?:reply|respond|answer|output|write|end) (?:\w+ )?(?:as|with|like)\b", re.I)
_PLACEHOLDER = re.compile(r"\$?\{\{? ?([A-Za-z_][\w.]{1,40}) ?\}\}?|%\(([A-Za-z_]\w*)\)s|\[object Object\]")
_RESULT_OF_A_STEP = re.compile(r"#E?[1-9]\b")
_MATERIAL = re.compile(r"context|doc|passage|source|note|question|query|input|history|text|content|result|data|fact")


@check(
    "unfilled_template",
    "A placeholder reached a model, a search or the user in place of its value.",
    types=("llm", "transform", "retriever"),
    family="template_error",
    proofs=("unfilled",),
    excusable=True,
)
def unfilled_template(step: Step, view: TraceView) -> Iterator[Observation]:
    for payload, text in _written_by_code(step, view):
        raw = text.raw
        if step.kind == "search" and (unbound := _unbound(step, raw)):
            yield unbound
        found = _PLACEHOLDER.search(raw) if "{" in raw or "%(" in raw or "[obj" in raw else None
        if not found or (slot := found[0]) in view.question.raw or slot.isupper() or "`" in raw[: found.start()]:
            continue
        holders = [s for s in view.before(step, REACH) if any(slot in each.raw for _, each in s.made.pieces)]
        if any(holder.kind != "code" for holder in holders):
            continue  # It is part of a document, or of what a model wrote.
        culprit = next((h for h in reversed(holders) if h.type == "prompt"), holders[0] if holders else step)
        name = found[found.lastindex].lower() if found.lastindex else ""
        before, after = raw[: found.start()].rstrip(" "), raw[found.end() :].lstrip(" ")
        stands_alone = before[-1:] in ("", "\n", ":") and after[:1] in ("", "\n")
        given = isinstance(culprit.input.data, dict) and name in culprit.input.data
        sure = given or step.kind != "model" or not name or (stands_alone and _MATERIAL.search(name))
        if not sure and _FORMAT.search(before[-FORMAT_REACH:]):
            continue  # It is for the model to fill.
        did = "was given the placeholder" if culprit.kind != "code" else "left the placeholder"
        shown = (culprit.made if holders else payload, slot)
        yield Observation("unfilled" if sure else "braces", f"{did} {quoted(slot)} unfilled", [shown], culprit)
        return


def _unbound(search: Step, query: str) -> Observation | None:
    """A plan writes "#1" for the result of its first step, and code is to put that in."""
    found, view = _RESULT_OF_A_STEP.search(query), search.view
    binder = next((maker for maker in makers(search) if maker.kind == "code"), None) if found else None
    if not (found and binder) or found[0] in view.question.raw or search is view.fetchers[0]:
        return None
    return Observation("unbound", f"left {quoted(found[0])} in {quoted(query)}", [(binder.made, found[0])], binder)


def _written_by_code(step: Step, view: TraceView) -> Iterator[tuple[Payload, Text]]:
    """A conversation's later turns are written by people, models and tools, whose braces are their own."""
    if step.kind == "code" and step is view.answerer:
        yield step.made, step.made.main
    elif step.kind == "search":
        yield step.input, step.input.main
    elif step.context and not step.context.continues:
        yield from ((e.payload, e.text) for e in step.context.entries if e.role in ("system", "user", "data"))
