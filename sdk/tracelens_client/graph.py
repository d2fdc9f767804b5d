"""For executors that run a graph one node at a time: a root run, and a scope for each iteration of a node."""

from __future__ import annotations

from collections.abc import Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any

from tracelens_client.api import span
from tracelens_client.spans import Span, SpanType

if TYPE_CHECKING:
    from typing_extensions import Self

RECORDED_AFTERWARDS = "recorded_afterwards"  # Tells a replay that it would learn of this tool too late to stop it.


class RunScope:
    """A running span, with helpers for what happens inside it. As a `with` block it is current, and always ends."""

    def __init__(self, span: Span) -> None:
        self.span = span

    def child(self, name: str, inputs: Any = None, type: SpanType | str = "chain") -> RunScope:
        return RunScope(self.span.child(name, type, inputs))

    def trace_llm_call(
        self, name: str, inputs: Any, outputs: Any, *, model: str | None = None, usage: Mapping[str, Any] | None = None
    ) -> Span:
        """Records a model call that has already happened. `usage` has the arguments of `Span.set_usage`."""
        call = self.span.child(name, "llm", inputs, model=model)
        call.set_usage(**(usage or {}))
        call.end(outputs)
        return call

    def trace_tool_call(
        self,
        name: str,
        arguments: Any,
        result: Any = None,
        *,
        tool_call_id: str | None = None,
        error: BaseException | str | None = None,
    ) -> Span:
        """Records a tool call that has already happened."""
        attributes = {RECORDED_AFTERWARDS: True} | ({"tool_call_id": tool_call_id} if tool_call_id else {})
        call = self.span.child(name, "tool", arguments, attributes=attributes)
        call.end(result, error=error)
        return call

    def trace_decision(self, name: str, inputs: Any, choice: Any) -> Span:
        decision = self.span.child(name, "decision", inputs)
        decision.end(choice)
        return decision

    def end_ok(self, outputs: Any = None) -> None:
        self.span.end(outputs)

    def end_error(self, error: BaseException | str, outputs: Any = None) -> None:
        self.span.end(outputs, error=error)

    def __enter__(self) -> Self:
        self.span.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, stack: TracebackType | None
    ) -> None:
        self.span.__exit__(kind, error, stack)


class GraphTrace(RunScope):
    """One run of a graph."""

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self._iterations: dict[str, int] = {}

    @classmethod
    def start_root(cls, inputs: Any = None, thread_id: str | None = None, *, name: str = "Graph") -> Self:
        root = span(name, "agent", input=inputs)
        root.update_trace(thread_id=thread_id)
        return cls(root)

    @property
    def trace_id(self) -> str:
        return self.span.trace_id

    def start_node_iteration(self, node: str, inputs: Any = None, type: SpanType | str = "chain") -> RunScope:
        iteration = self._iterations[node] = self._iterations.get(node, 0) + 1
        return RunScope(self.span.child(node, type, inputs, attributes={"iteration": iteration}))

    def end_root(self, outputs: Any = None, *, error: BaseException | str | None = None) -> None:
        self.span.end(outputs, error=error)
