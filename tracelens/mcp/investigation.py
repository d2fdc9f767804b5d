"""The investigator's own tools over one run, as MCP tools."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from forensics.investigation.tools import Run
from forensics.jobs.analysis import run_of
from tracelens.mcp.replies import REMINDER
from tracelens.mcp.tools import Caller, OfTrace


class Paged(OfTrace, kw_only=True):
    page: Annotated[int, Meta(ge=1)] = 1


class OfStep(Paged, kw_only=True):
    span_id: Annotated[str, Meta(description="The `step` of the outline.")]


class StepSearch(Paged, kw_only=True):
    query: str


class Following(Paged, kw_only=True):
    value: Annotated[str | int | float, Meta(description="A number, name, id or short phrase.")]


def outline_trace(caller: Caller, asked: Paged) -> str:
    """Lists a trace's steps in order, each with its id, the steps that fed it, the two ends of what was new in it,
    and what the checks noticed. A step of an earlier turn of its session has an id like TRACE_ID/SPAN_ID."""
    return _read(caller, asked, lambda run: run.outline(asked.page))


def open_step(caller: Caller, asked: OfStep) -> str:
    """Shows all that one step was given and made. Copy quotes for submit_diagnosis from here."""
    return _read(caller, asked, lambda run: run.open_step(asked.span_id, asked.page))


def search_steps(caller: Caller, asked: StepSearch) -> str:
    """Finds the steps of one trace whose text holds every word of the query, in any case, with the text around."""
    return _read(caller, asked, lambda run: run.search(asked.query, asked.page))


def follow_value(caller: Caller, asked: Following) -> str:
    """Follows a value through a trace: the step that brought it in, and those that passed it on or were given it.
    Follow the wrong value to see where it began, or the right one to see where it was lost."""
    return _read(caller, asked, lambda run: run.follow(str(asked.value), asked.page))


def _read(caller: Caller, asked: OfTrace, tool: Callable[[Run], str]) -> str:
    run = run_of(caller.trace(asked.trace_id))
    try:
        return f"{REMINDER}\n{tool(run)}"
    finally:
        for view in {run.view, run.detection.view}:
            view.release()
