"""What each model call knew. A history that many calls repeat is read once, and a log's is put together."""

import re
from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple

from detection.lazy import lazy
from detection.run.envelopes import printed
from detection.run.payload import Payload
from detection.run.steps import Step
from detection.text import Text
from detection.text.words import unescaped
from ingest.content import shapes as content
from ingest.content.shapes import Path

LOOK_BACK = 8  # The earlier calls that a call may continue.
SHORTEST_PART = 40  # A string of this many characters is a text of its own, which other steps may have too.
MOST_PARTS = 200
FEW_ENTRIES = 8  # The latest, which are asked one by one. They mostly make an index of the rest needless.
LIST_KEYS = ("messages", "input", "contents", "prompt")
KEPT_BY_PROVIDER = ("previous_response_id", "conversation")
TOOL_KEYS = ("tools", "functions")
SETTINGS = ("model", "tool_choice", "response_format", "stop", "metadata", "user", *KEPT_BY_PROVIDER)
OWN_ROLES = ("assistant", "call")
# Agents without a role for tools get their results in the user's name.
_OBSERVATION = re.compile(
    r"\W{0,3}(?:observation|(?:tool|function|command|execution)[ _](?:result|output|response)"
    r"|(?:exit|return) ?(?:code|status))|\s*<(?:output|result|stdout|information|error|warning)>",
    re.I,
)


class Entry(NamedTuple):
    """`role` is a message's, or "call" for a tool call's arguments, or "observation" for a command's result."""

    role: str
    text: Text
    payload: Payload  # Where it can be quoted.


class Thread:
    """The entries of one conversation, with the place of each term's first use."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = list(entries)
        self._first: dict[str, int] = {}
        self._indexed = 0

    def first_uses(self, end: int) -> dict[str, int]:
        for place in range(self._indexed, end):
            self._first |= dict.fromkeys(self.entries[place].text.terms.difference(self._first), place)
        self._indexed = max(self._indexed, end)
        return self._first


class Context:
    """A conversation as far as one call had heard it."""

    def __init__(self, thread: Thread, new: Iterable[Entry], continues: Step | None, *, partial: bool = False) -> None:
        self.thread, self.continues = thread, continues
        before = continues.context if continues else None
        self.start: int = before.end if before else 0
        thread.entries += new
        self.end: int = len(thread.entries)
        # Whether it knew more than the trace shows, so that a value's absence proves nothing.
        self.is_partial: bool = before.is_partial if before else partial
        self.request: Entry | None = before.request if before else None  # What the user said last.
        for entry in self.new:
            self.is_partial = self.is_partial or entry.text.is_masked
            self.request = entry if entry.role == "user" else self.request

    @lazy
    def entries(self) -> list[Entry]:
        """A copy of the whole history. What is asked of every call should use `new`, `opening` or `latest`."""
        return self.thread.entries[: self.end]

    @lazy
    def new(self) -> list[Entry]:
        return self.thread.entries[self.start : self.end]

    @property
    def opening(self) -> list[Entry]:
        """The first entry, if there is one."""
        return self.thread.entries[: min(self.end, 1)]

    def latest(self, count: int) -> list[Entry]:
        return self.thread.entries[max(self.end - count, 0) : self.end]

    def lacks(self, terms: Set[str]) -> set[str]:
        missing = set(terms)
        for entry in reversed(self.latest(FEW_ENTRIES)):
            if not missing:
                break
            missing = missing - entry.text.terms
        if not missing or self.end <= FEW_ENTRIES:
            return missing
        first = self.thread.first_uses(self.end)
        return {term for term in missing if first.get(term, self.end) >= self.end}


def entries_of(payload: Payload) -> Iterator[Entry]:
    """A model's input. One that is no chat is all the user's."""
    value, texts = payload.value, payload.texts
    for message in payload.chat:
        role = "observation" if message.role == "user" and _OBSERVATION.match(message.text) else message.role
        if message.text:
            yield Entry(role, texts[unescaped(message.text)], payload)
        yield from (Entry("call", texts[unescaped(printed(call.arguments))], payload) for call in message.tool_calls)
    if payload.chat:
        read = {message.path[0] if message.path else None for message in payload.chat}
        beside = value.items() if isinstance(value, dict) and None not in read else ()
        value = {
            key: item
            for key, item in beside
            if key not in read and key not in SETTINGS and isinstance(item, str | list | dict)
        }
        if tools := [value.pop(key) for key in TOOL_KEYS if key in value]:
            yield Entry("tools", texts[printed(tools)], payload)
    if isinstance(value, dict) and len(value) <= MOST_PARTS:
        long = {key: item for key, item in value.items() if isinstance(item, str) and len(item) >= SHORTEST_PART}
        yield from (Entry("data", texts[unescaped(printed(item))], payload) for item in long.values())
        value = {key: item for key, item in value.items() if key not in long}
    if value not in (None, "", {}):
        yield Entry("user" if isinstance(value, str) else "data", texts[unescaped(printed(value))], payload)


def _said(step: Step) -> Iterator[Entry]:
    """A step's output, as a later call would hear it."""
    output, role = step.output, {"model": "assistant", "tool": "tool"}.get(step.kind)
    role = role or ("tool" if step.fetches else "system" if step.type == "prompt" else "user")
    raw = step.span.output if isinstance(step.span.output, str) else (output.main if output.chat else output.text).raw
    if raw:
        yield Entry(
            "observation" if role == "user" and _OBSERVATION.match(raw) else role, step.texts[unescaped(raw)], output
        )
    yield from (Entry("call", step.texts[unescaped(printed(call.arguments))], output) for call in output.calls)


def read_log(steps: list[Step], earlier: list[Step]) -> None:
    """In a log each speaker has heard all that came before. `earlier` are the session's model calls, and gain these."""
    last = earlier[-1] if earlier else None
    thread = Thread(last.context.entries if last and last.context else ())
    heard = list(_said(last)) if last else []
    for step in steps:
        if step.kind == "model":
            step.context = Context(thread, heard, last)
            if last:
                last.next_call = step
            earlier.append(last := step)
            heard = []
        heard += _said(step)


def read_calls(steps: list[Step], earlier: list[Step]) -> None:
    """Gives each model call its context. `earlier` are the session's model calls so far, and gain these."""
    for step in steps:
        if step.kind == "model" and step.input.recorded:
            step.context = _repeating(step, earlier[-LOOK_BACK:]) or _starting(step, earlier)
            if step.context.continues:
                step.context.continues.next_call = step
            earlier.append(step)


def _repeating(step: Step, recent: list[Step]) -> Context | None:
    """The context of a call whose input opens with the whole input of an earlier one."""
    path, items = _message_list(step.input.value)
    for other in reversed(recent):
        theirs = _message_list(other.input.value)[1]
        if 0 < len(theirs) < len(items) and _are_alike(theirs, items[: len(theirs)]):
            step.news = step.input.part(items[len(theirs) :], {(): len(theirs)}, path)
            return Context(_thread_after(other), entries_of(step.news), other)
    return None


def _starting(step: Step, earlier: list[Step]) -> Context:
    """A call that repeats no history either starts a conversation, or goes on with one that the provider keeps."""
    own = list(entries_of(step.input))
    holders = (step.input.value, step.attributes, step.attributes.get("invocation_params"))
    named = [
        str(holder[key])
        for holder in holders
        if isinstance(holder, dict)
        for key in KEPT_BY_PROVIDER
        if holder.get(key)
    ]
    opening = next((entry.role for entry in own if entry.role not in ("system", "tools")), None)
    if not named and opening != "tool":
        return Context(Thread(), own, None, partial=step.partial)
    answered = (
        other
        for other in reversed(earlier)
        if isinstance(reply := other.output.value, dict) and reply.get("id") in named
    )
    if other := next(answered, earlier[-1] if earlier else None):
        return Context(_thread_after(other), [*_said(other), *own], other)
    return Context(Thread(), own, None, partial=bool(named))


def _thread_after(step: Step) -> Thread:
    """Two calls may go on from one."""
    assert step.context
    thread = step.context.thread
    return thread if len(thread.entries) == step.context.end else Thread(step.context.entries)


def _message_list(value: Any) -> tuple[Path, list[Any]]:
    path: Path = ()
    if isinstance(value, dict) and (key := next((key for key in LIST_KEYS if isinstance(value.get(key), list)), None)):
        path, value = (key,), value[key]
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):  # LangChain's batch of one.
        path, value = (*path, 0), value[0]
    return path, value if isinstance(value, list) else []


def _are_alike(first: list[Any], second: list[Any]) -> bool:
    """Frameworks give a message a new id each time that they send it."""
    return first == second or all(a == b or _gist(a) == _gist(b) != [] for a, b in zip(first, second, strict=True))


def _gist(item: Any) -> list[tuple[str, str]]:
    return [(message.role, message.text) for message in content.messages([item]) or ()]
