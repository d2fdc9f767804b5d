"""One span as the analysis sees it: what it was given, what it made, and what sort of work it does."""

from functools import cached_property
from typing import Any, Literal

from detection.payload import Doc, Payload, Texts
from ingest.record import CONTENT_DROPPED
from tracelens_client.wire import Span

# model: writes text. search: fetches documents. select: keeps some of the documents it is given. tool: fetches or
# computes a value. decision: picks a label. code: passes on what it is given. wrapper: holds other steps.
Kind = Literal["model", "search", "select", "tool", "decision", "embedding", "code", "wrapper"]
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat_model", "generation", "agent"), "model"),
    **dict.fromkeys(("retriever", "retrieval", "search"), "search"),
    **dict.fromkeys(("reranker", "rerank"), "select"),
    **dict.fromkeys(("tool", "cache", "memory", "db", "database", "sql", "http", "api"), "tool"),
    **dict.fromkeys(("decision", "router", "classifier", "evaluator"), "decision"),
    **dict.fromkeys(("prompt", "parser", "guardrail"), "code"),
    "embedding": "embedding",
}
# LangGraph and asyncio raise these to pause, hand over or stop a run on purpose.
CONTROL_FLOW = ("GraphInterrupt", "NodeInterrupt", "ParentCommand", "GraphDrained", "GraphBubbleUp", "GeneratorExit")
LONGEST_LABEL = 4


class Step:
    def __init__(self, span: Span, texts: Texts) -> None:
        self.span, self.texts = span, texts
        self.id, self.name, self.type = span.span_id, span.name or span.span_id, (span.type or "chain").lower()
        self.component = span.component_key or self.name
        self.attributes: dict[str, Any] = span.attributes or {}
        self.partial = bool(self.attributes.get(CONTENT_DROPPED))  # What is absent may only have been dropped.
        self.input = Payload(self.id, "input", span.input, texts)
        self.output = Payload(self.id, "output", span.output, texts)
        self.paused = span.status == "error" and _is_control_flow(span)
        self.failed = span.status == "error" and not self.paused
        self.parent: Step | None = None
        self.children: list[Step] = []
        self.index = 0  # In order of finishing, so data only ever flows to a higher index.
        self.first = 0  # The lowest index among the step and its descendants.
        self.sources: dict[Step, str] = {}  # With how each edge is known.
        self.consumers: list[Step] = []

    def __repr__(self) -> str:
        return f"<Step {self.id} {self.name}>"

    @cached_property
    def kind(self) -> Kind:
        declared = KINDS.get(self.type)
        if self.children and self._wraps(declared):
            return "wrapper"
        if declared not in (None, "tool"):
            return declared
        if self.span.model and not declared:
            return "model"
        documents = self.made.documents
        if not documents or not any(len(document.text.words) > 5 for document in documents):
            return declared or "code"
        held = sum(document.text.terms <= self.input.terms for document in documents)
        if held == len(documents):
            return "select" if self.input.documents else declared or "code"
        return "search" if not held and self.input.recorded and self.input.size < self.made.size else declared or "code"

    def _wraps(self, declared: Kind | None) -> bool:
        """A search that calls an embedding model, or a tool that makes a request, still does work of its own."""
        if declared is None or self.type == "agent":
            return True
        inner = [child for child in self.children if child.type != "embedding"]
        if declared == "model":
            return any(KINDS.get(child.type) == "model" for child in inner)
        made = self.output.terms
        return bool(made) and len(made.difference(*(child.output.terms for child in inner))) < len(made) / 5

    @cached_property
    def made(self) -> Payload:
        """The output without the state that the step was handed and only handed on."""
        before, after = self.span.input, self.span.output
        if not (isinstance(before, dict) and isinstance(after, dict)) or KINDS.get(self.type) == "tool":
            return self.output
        changed, offsets = {}, {}
        for key, value in after.items():
            old = before.get(key)
            if isinstance(old, list) and isinstance(value, list) and old and value[: len(old)] == old != value:
                changed[key], offsets[key] = value[len(old) :], len(old)
            elif key not in before or old != value:
                changed[key] = value
        if not changed or (len(changed) == len(after) and not offsets):
            return self.output
        return Payload(self.id, "output", changed, self.texts, offsets)

    @cached_property
    def error(self) -> Payload:
        error = self.span.error
        said = {"message": error.message, "type": error.type} if error else None
        return Payload(self.id, "error", said, self.texts)

    @cached_property
    def label(self) -> str | None:
        """The choice that the step made, if its whole output is one: a route, a class, a verdict."""
        if self.kind not in ("decision", "model", "code") or self.made.calls:
            return None
        if self.kind != "decision" and self.made.size > LONGEST_LABEL * 3:
            return None
        fields = self.made.fields
        words = [leaf for _, leaf in fields if isinstance(leaf, str) and leaf.strip()]
        short = [word for word in words if len(self.texts[word].words) <= LONGEST_LABEL]
        truths = [f"{key}={leaf}" for key, leaf in fields if isinstance(leaf, bool)]
        if self.kind == "decision":
            return next(iter([*short, *truths]), "").strip().lower()[:40] or None
        if len(short) < len(words) or len(short) > 1 or any(self.texts[word].numbers for word in short):
            return None
        return next(iter([*truths, *short]), "").strip().lower()[:40] or None

    @cached_property
    def given(self) -> list[Payload]:
        """Its input, and what its children and the sources that it declared made: inputs are often only summarised."""
        others = [source.made for source, how in self.sources.items() if how == "declared" or source.parent is self]
        return [self.input, *others]

    @cached_property
    def given_terms(self) -> set[str]:
        return self.input.terms if len(self.given) == 1 else set().union(*(payload.terms for payload in self.given))

    @cached_property
    def documents_given(self) -> list[Doc]:
        own = self.input.documents
        if own and any(len(document.text.words) > 3 for document in own):
            return own
        return [d for source in self.sources if source.kind in ("search", "select") for d in source.documents]

    @cached_property
    def documents(self) -> list[Doc]:
        """The documents that it made. Where it only names them by id, their text comes from its sources."""
        own = self.made.documents or []
        if self.kind != "select" or any(len(document.text.words) > 3 for document in own):
            return own
        known = {document.id: document for document in self.documents_given}
        named = ((known.get(document.id or document.text.raw), document.score) for document in own)
        return [found._replace(score=score) for found, score in named if found]

    @property
    def fetches(self) -> bool:
        """Whether it brings in facts from outside the trace."""
        return self.kind in ("search", "tool")


def _is_control_flow(span: Span) -> bool:
    said = f"{span.error.type} {(span.error.message or '')[:80]}" if span.error else ""
    return any(name in said for name in CONTROL_FLOW)
