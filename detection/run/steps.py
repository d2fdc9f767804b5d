"""One span as the analysis sees it: what it was given, what it made, and what sort of work it does."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, TypeVar
from zlib import crc32

from detection.lazy import lazy
from detection.run.envelopes import QUERY_LANGUAGE
from detection.run.payload import Doc, Payload
from detection.run.tool_names import changes_something, loads_memory, names_memory
from detection.text import Text, Texts
from detection.text.expressions import evaluate
from detection.text.lexicon import listed
from ingest.content.shapes import Path, ToolCall
from ingest.record import CONTENT_DROPPED
from tracelens_client.wire import Span

if TYPE_CHECKING:
    from detection.baselines.baseline import Baseline
    from detection.run.context import Context
    from detection.run.view import TraceView

# model: writes text. search: fetches documents. select: keeps some of the documents it is given. tool: fetches or
# computes a value. decision: picks a label. code: passes on what it is given. wrapper: holds other steps.
# message: in a log, what the user or the system prompt said.
Kind = Literal["model", "search", "select", "tool", "decision", "embedding", "code", "wrapper", "message"]
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat_model", "generation", "agent"), "model"),
    **dict.fromkeys(("retriever", "retrieval", "search"), "search"),
    **dict.fromkeys(("reranker", "rerank"), "select"),
    **dict.fromkeys(("tool", "cache", "memory", "db", "database", "sql", "http", "api", "mcp"), "tool"),
    **dict.fromkeys(("decision", "router", "classifier", "evaluator"), "decision"),
    **dict.fromkeys(("prompt", "parser", "guardrail"), "code"),
    "embedding": "embedding",
    "user": "message",
}
# LangGraph and asyncio raise these to pause, hand over or stop a run on purpose.
CONTROL_FLOW = ("GraphInterrupt", "NodeInterrupt", "ParentCommand", "GraphDrained", "GraphBubbleUp")
CANCELLED = ("GeneratorExit", "CancelledError", "AbortError")
PLACE_KEYS = ("", "index", "indices", "order", "ranking", "corpus_id")  # By which a reranker may name documents.
HEARD_AS = {"call": "assistant", "observation": "tool"}
LONGEST_LABEL = 4
JOB_DEPTH = 3
CHOICES = listed("choice index route intent category label next destination datasource")
REASONS = listed("reason reasoning rationale explanation confidence")
_COUNTER = re.compile(r"[0-9][0-9a-f-]*")  # In the name of a turn, a worker or a request.
_ACTION = re.compile(r"^Action(?: Input)?:", re.M)
_HANDOFF = re.compile(r"handoff to |transfer_to_(?!.*human)")
_KEY = re.compile(r"[!-~]*[0-9/][!-~]*")
P = ParamSpec("P")
T = TypeVar("T")


class Step:
    view: "TraceView"  # The turn that it belongs to.

    def __init__(self, span: Span, texts: Texts) -> None:
        self.span, self.texts = span, texts
        self.id, self.name, self.type = span.span_id, span.name or span.span_id, (span.type or "chain").lower()
        self.component = span.component_key or self.name
        self.attributes: dict[str, Any] = span.attributes or {}
        self.partial = bool(self.attributes.get(CONTENT_DROPPED))  # What is absent may only have been dropped.
        self.input = Payload(self.id, "input", span.input, texts, unpack=self.type != "parser")
        self.output = Payload(self.id, "output", span.output, texts, unpack=KINDS.get(self.type) != "model")
        self.paused = "control_flow" in self.attributes or (span.status == "error" and _is_control_flow(span))
        self.failed = span.status == "error" and not self.paused
        self.parent: Step | None = None
        self.children: list[Step] = []
        self.index = 0  # In order of finishing, through the whole session, so data only ever flows to a higher index.
        self.first = 0  # The lowest index among the step and its descendants.
        self.sources: dict[Step, str] = {}  # With how each edge is known.
        self.consumers: list[Step] = []
        self.memo: dict[object, Any] = {}  # For `once_per_step`.
        self.baseline: Baseline | None = None
        self.news = self.input  # Its input, without the history that an earlier model call was given too.
        self.context: Context | None = None  # For a model, all that it knew.
        self.next_call: Step | None = None  # The model call that goes on with the same conversation.
        self.call: tuple[Step, ToolCall] | None = None  # For a tool, who asked for it, and how.

    def __repr__(self) -> str:
        return f"<Step {self.id} {self.name}>"

    @lazy
    def kind(self) -> Kind:
        declared = KINDS.get(self.type)
        if (self.children and self._wraps(declared)) or self._repeats_its_parent or _HANDOFF.match(self.name):
            return "wrapper"
        if not declared and self.made.documents == [] and self.input.documents:
            return "select"
        if self.recalls:
            return "tool"
        if declared not in (None, "tool"):
            return declared
        if not declared and self.made.pieces and self.made.pieces[0].text.raw.startswith("Send(node="):
            return "decision"  # A LangGraph edge that fans out.
        if not declared and self.made.size < 4 and self.made.vector:
            return "embedding"
        if self.span.model and not declared:
            return "model"
        is_record = isinstance(self.made.data, dict) and len(self.made.data) > 5  # Its list of texts is one detail.
        documents = None if declared and (is_record or self.is_given_an_id) else self.made.documents
        if not documents or not any(len(document.text.words) > 5 for document in documents):
            return "select" if not declared and self._names_documents() else declared or "code"
        held = sum(document.text.terms <= self.input.terms for document in documents)
        if held == len(documents):
            return "select" if self.input.documents else declared or "code"
        return "search" if not held and self.input.recorded and self.input.size < self.made.size else declared or "code"

    @lazy
    def _repeats_its_parent(self) -> bool:
        """LlamaIndex traces a search's public method and its private one. A model's client may add an empty span."""
        if not self.parent or self.type != self.parent.type:
            return False
        if self.type == "llm":
            return self.parent.output.recorded and not (self.input.recorded or self.output.recorded)
        return self.type == "retriever" and self.name.replace("._", ".") == self.parent.name

    @lazy
    def recalls(self) -> bool:
        """Whether it loads what was said earlier in the session, and so brings in nothing new."""
        if KINDS.get(self.type) not in (None, "tool", "search") or not names_memory(self.name):
            return False
        return loads_memory(self.name, [key for key, _ in self.input.fields], is_given_an_id=self.is_given_an_id)

    @lazy
    def is_given_an_id(self) -> bool:
        """Whether its input is only keys, paths or addresses, and no words to search for."""
        strings = [text.raw for _, text in self.input.pieces[:8] if not text.raw.isdigit()]
        return bool(strings) and all(_KEY.fullmatch(raw) for raw in strings)

    def _names_documents(self) -> bool:
        """By their ids, or by reprs that hold the ids."""
        given, made = self.input.documents, self.made.documents
        if given and made and not any(document.text.raw for document in (*given, *made)):
            return True
        named = {leaf for _, leaf in self.made.fields[:100] if isinstance(leaf, str)}
        return bool(named) and named <= {document.id for document in given or ()}

    def _wraps(self, declared: Kind | None) -> bool:
        """A search that calls an embedding model, or a tool that makes a request, still does work of its own."""
        if declared is None or self.type == "agent":  # A graph's node may only hold the edge that leads on from it.
            if self._names_documents() and not any(child.kind == "select" for child in self.children):
                return False  # A reranker that asks a model.
            only_routes = all(
                c.kind == "code" and c.made.size <= 2 and c.input.size > 2 and not c.failed for c in self.children
            )
            return not (only_routes and self.parent and self.made.size > 2)
        inner = [child for child in self.children if child.type != "embedding" and not child._repeats_its_parent]
        if declared == "model":
            return any(KINDS.get(child.type) == "model" for child in inner)
        made = self.output.terms
        return bool(made) and len(made.difference(*(child._shown for child in inner))) < len(made) / 5

    @lazy
    def _shown(self) -> set[str]:
        return self.speaker.output.terms

    @property
    def speaker(self) -> "Step":
        """Itself, or its last child where it recorded no output, as an agent's span may not."""
        step = self
        while step.children and not step.output.recorded:
            step = step.children[-1]
        return step

    @lazy
    def job(self) -> str:
        """Frameworks give one name to every call of a model or a template. Its place and its orders tell them apart."""
        if self.kind not in ("model", "code", "select", "decision"):
            return ""
        names, holder = list[str](), self.parent
        while holder and holder.parent and len(names) < JOB_DEPTH:
            names.append(holder.component)
            holder = holder.parent
        if self.context and (opening := self.context.opening) and opening[0].role == "system":
            names += opening[0].text.raw[:60].split()[:4]
        return f"{crc32(_COUNTER.sub('', ' '.join(names)).encode(errors='replace')):x}" if names else ""

    @lazy
    def made(self) -> Payload:
        """The output without the state that the step was handed and only handed on."""
        before, after = self.input.value, self.output.value
        if not (isinstance(before, dict) and isinstance(after, dict)) or KINDS.get(self.type) == "tool":
            return self.output
        changed, offsets = {}, dict[Path, int]()
        for key, value in after.items():
            old = before.get(key)
            if isinstance(old, list) and isinstance(value, list) and old and value[: len(old)] == old != value:
                changed[key], offsets[key,] = value[len(old) :], len(old)
            elif key not in before or old != value:
                changed[key] = value
        if not changed or (len(changed) == len(after) and not offsets):
            return self.output
        return self.output.part(changed, offsets)

    @lazy
    def heard(self) -> Payload:
        """Its news in one form, whether a log or its own input shows them. For comparing, and not for quoting."""
        if not (self.context and (self.view.is_log or self.news.chat or self.input.chat)):
            return self.news
        heard = [(HEARD_AS.get(e.role, e.role), e.text) for e in self.context.new if e.role != "tools"]
        return Payload.of_chat(self.id, heard, self.texts)

    @lazy
    def error(self) -> Payload:
        error = self.span.error
        said = {"message": error.message, "type": error.type} if error else None
        return Payload(self.id, "error", said, self.texts)

    @lazy
    def label(self) -> str | None:
        """The choice that the step made, if its whole output is one: a route, a class, a verdict."""
        if self.kind not in ("decision", "model", "code") or self.made.calls:
            return None
        if (choice := self._reasoned_choice) is not None:
            return choice
        if self.kind != "decision" and self.made.size > LONGEST_LABEL * 3:
            return None
        fields = self.made.fields
        words = [leaf for _, leaf in fields if isinstance(leaf, str) and leaf.strip()]
        short = [word for word in words if len(self.texts[word].words) <= LONGEST_LABEL]
        truths = [f"{key}={leaf}" for key, leaf in fields if isinstance(leaf, bool)]
        if self.kind == "decision":
            scores = sorted((leaf, key) for key, leaf in fields if type(leaf) is float)
            likeliest = [scores[-1][1]] if len(scores) > 1 else []
            return next(iter([*short, *truths, *likeliest]), "").strip().lower()[:40] or None
        if truths and any(type(leaf) is int and leaf > LONGEST_LABEL * 3 for _, leaf in fields):
            return None  # A form that was filled in.
        if len(short) == len(words) == 2 and self.kind == "model":  # A class, and the thing that the request is about.
            asked = self.input.main.terms
            short = words = [word for word in short if not self.texts[word].terms <= asked] or short
        if len(short) < len(words) or len(short) > 1 or any(self.texts[word].numbers for word in short):
            return None
        if self.kind == "code" and not truths and any(len(self.texts[word].words) > 1 for word in short):
            return None
        return next(iter([*truths, *short]), "").strip().lower()[:40] or None

    @property
    def _reasoned_choice(self) -> str | None:
        """As in `{"choice": 2, "reason": "..."}`."""
        fields = self.made.fields if self.made.size < LONGEST_LABEL * 30 else []
        own = [(key, leaf) for key, leaf in fields if key not in REASONS]
        is_choice = len(own) == 1 < len(fields) and own[0][0] in CHOICES
        key, leaf = own[0] if is_choice else ("", None)
        return leaf.strip().lower()[:40] if isinstance(leaf, str) else f"{key}={leaf}" if key else None

    @lazy
    def _unshown(self) -> list["Step"]:
        return [
            source for source, how in self.sources.items() if how in ("declared", "carried") or source.parent is self
        ]

    @lazy
    def content_terms(self) -> set[str]:
        """The terms that it made, with those of documents that it only names."""
        return (
            self.made.terms.union(*(d.text.terms for d in self.documents)) if self.kind == "select" else self.made.terms
        )

    @lazy
    def given(self) -> list[Payload]:
        """Its input, which is often only a summary, with the outputs of children and sources that it does not show."""
        return [self.input, *(source.made for source in self._unshown)]

    @lazy
    def given_terms(self) -> set[str]:
        return (
            self.input.terms.union(*(source.content_terms for source in self._unshown))
            if self._unshown
            else self.input.terms
        )

    @lazy
    def documents_given(self) -> list[Doc]:
        own = self.input.documents
        if own and any(len(document.text.words) > 3 for document in own):
            return own
        return [d for source in self.sources if source.kind in ("search", "select") for d in source.documents]

    @lazy
    def documents(self) -> list[Doc]:
        """The documents that it made. Where it only names them by id, their text comes from its sources."""
        own = self.made.documents or []
        if self.kind != "select" or any(len(document.text.words) > 3 for document in own):
            return own
        given = self.documents_given
        known = {document.id: document for document in given}
        places = [leaf for key, leaf in self.made.fields if type(leaf) is int and key in PLACE_KEYS]
        named = [known[str(leaf)] for _, leaf in self.made.fields if str(leaf) in known]
        named = named or [d for d in given if d.text.raw and any(text is d.text for _, text in self.made.pieces)]
        return [d._replace(score=None) for d in named or [given[place] for place in places if 0 <= place < len(given)]]

    @lazy
    def acts(self) -> bool:
        """Whether it is a model that asks for a tool or gives a command, and does not speak to the user."""
        if self.made.calls or self.observations or ("Action" in (raw := self.made.main.raw) and _ACTION.search(raw)):
            return True
        before = self.context.continues if self.context else None
        return bool(before and before.observations and "```" in self.made.main.raw)

    @lazy
    def observations(self) -> list[Text]:
        """What came back for a command that it wrote as text, where no span of a tool shows that."""
        heard = self.next_call.context if self.next_call else None
        return [entry.text for entry in heard.new if entry.role == "observation"] if heard else []

    @lazy
    def is_answered(self) -> bool:
        """Whether the user replied to it. A supervisor hears its workers in the user's name too."""
        later = self.next_call
        if self.acts or not (later and later.view is self.view and later.context and later.context.new):
            return False
        heard, between = later.context.new[-1], self.view.session[self.index + 1 : later.index]
        reports = (step.made.said for step in between if step.kind == "model" and not step.made.calls)
        is_report = any(step.fetches for step in between) and any(said.terms <= heard.text.terms for said in reports)
        return heard.role == "user" and not is_report

    @lazy
    def writes(self) -> bool:
        """Whether it calls a tool that changes something, as far as the tool's name tells."""
        return any(changes_something(call.name) for call in self.made.calls)

    @lazy
    def runs_a_program(self) -> bool:
        """Whether it is a tool that runs a query or a sum as written, so that its writer is the likelier cause."""
        texts = [text.raw for _, text in self.input.pieces[:4]] if self.kind == "tool" else []
        return any(map(QUERY_LANGUAGE.match, texts)) or (len(texts) == 1 and evaluate(texts[0]) is not None)

    @lazy
    def tools(self) -> list["Step"]:
        """The tools that ran at its request."""
        return [consumer for consumer in self.consumers if consumer.call and consumer.call[0] is self]

    @lazy
    def fetches(self) -> bool:
        """Whether it brings in facts from outside the trace."""
        return self.kind in ("search", "tool") and not self.recalls


def once_per_step(function: Callable[Concatenate[Step, P], T]) -> Callable[Concatenate[Step, P], T]:
    """Remember what a function says of a step, for as long as the step lives."""

    def remembering(step: Step, /, *arguments: P.args, **named: P.kwargs) -> T:
        if function not in step.memo:
            step.memo[function] = function(step, *arguments, **named)
        found: T = step.memo[function]
        return found

    return remembering


def _is_control_flow(span: Span) -> bool:
    said = f"{span.error.type} {(span.error.message or '')[:80]}" if span.error else ""
    return any(name in said for name in CONTROL_FLOW + CANCELLED)
