"""Finds where each step's input came from: edges that were sent, and edges inferred from what the steps hold.

One pass in order of finishing. Each output is indexed by its whole strings, its short values and a sample of its runs
of four words; each input is looked up in that index. Time is linear in the size of the trace.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import chain

from detection.run.payload import Payload, Piece
from detection.run.soft_errors import gives_nothing, went_wrong
from detection.run.steps import KINDS, Step
from detection.run.untyped import guess_kind
from detection.text import Text, share
from ingest.content.shapes import ToolCall
from ingest.record import TOOL_CALL_ID

RUN = 4
MOST_MAKERS = 3  # Of one string: parallel searches often return the same document.
MOST_SOURCES = 64
LOOK_BACK = 8
MOST_TERMS_OF_ARGUMENTS = 60


class Outputs:
    """Who made what, so far in a session."""

    def __init__(self) -> None:
        self.names: set[str] = set()  # Of all the steps.
        self.whole: dict[Text, list[Step]] = {}
        self.runs: dict[Hashable, list[Step]] = {}
        self.values: dict[str, dict[Text, list[Step]]] = {}
        self.calls: dict[str, list[tuple[Step, ToolCall]]] = {}  # By id, and by name.
        self.replies: dict[str, Step] = {}  # The tools, by the id of the call that they answer.

    def add(self, step: Step) -> None:
        made = step.made
        for call in made.calls if step.kind != "wrapper" else ():
            for key in {call.name, call.id or call.name}:
                self.calls[key] = [*self.calls.get(key, ())[-MOST_SOURCES:], (step, call)]
        if step.call and step.call[1].id:
            self.replies[step.call[1].id] = step
        named = [Piece((), d.text) for d in step.documents] if step.kind == "select" else []  # Perhaps only by id.
        for _, text in made.pieces + named + (step.error.pieces[:1] if step.failed and not step.children else []):
            echo = step.fetches and text.terms <= step.input.terms
            if not text.words or echo or (step.kind == "wrapper" and text in self.whole):
                continue
            self.whole[text] = makers = _with(self.whole.get(text), step)
            if len(words := text.words) >= RUN + 2:
                stride = 1 if len(words) < 24 else 3 if len(words) < 120 else 4
                runs = zip(words[::stride], words[1::stride], words[2::stride], words[3::stride], strict=False)
                self.runs.update(dict.fromkeys(runs, makers))
            elif text.terms and (len(made.pieces) == 1 or _is_distinctive(text)):
                known = self.values.setdefault(max(text.terms, key=lambda term: (len(term), term)), {})
                known[text] = makers
                if len(known) > LOOK_BACK:
                    del known[next(iter(known))]

    def makers(self, payload: Payload, *, only_whole: bool = False) -> Iterator[tuple[Step, str]]:
        for _, text in payload.pieces:
            if whole := self.whole.get(text):
                yield from ((maker, "text" if len(text.words) >= RUN else "value") for maker in whole)
            elif not only_whole:
                yield from self._makers_of_parts(text)

    def _makers_of_parts(self, text: Text) -> Iterator[tuple[Step, str]]:
        words = text.words
        if self.runs and (found := self.runs.keys() & zip(words, words[1:], words[2:], words[3:], strict=False)):
            hits = Counter(chain.from_iterable(map(self.runs.__getitem__, found)))
            yield from ((maker, "text") for maker, count in hits.items() if count > 1 or len(words) < RUN * 3)
        seen: set[Step] = set()  # A table's every cell is a value, and one sighting of its maker is enough.
        for term in sorted(self.values.keys() & text.terms) if self.values else ():
            for value, makers in self.values[term].items():
                if not seen.issuperset(makers) and value.terms <= text.terms and value.spaced in text.spaced:
                    seen.update(makers)
                    yield from ((maker, "value") for maker in makers)


def _with(makers: list[Step] | None, step: Step) -> list[Step]:
    """A step that passes a string on stands in for those it had it from."""
    if not makers:
        return [step]
    return [*(m for m in makers[1 - MOST_MAKERS :] if m not in step.sources and m is not step and m.fetches), step]


def _is_distinctive(text: Text) -> bool:
    return len(text.terms) > 1 or (len(text.raw) > 1 and bool(text.numbers)) or not text.raw.islower()


def connect(order: list[Step], steps: dict[str, Step], question: Text, outputs: Outputs) -> None:
    """Fill in the sources and consumers of every step."""
    outputs.names.update(step.name for step in order)
    worked: list[Step] = []
    entering: dict[int, list[Step]] = {}
    for step in reversed(order):
        entering.setdefault(step.first, []).append(step)
    for finished in order:
        for step in entering.get(finished.index, ()):
            _find_sources(step, steps, outputs, worked[-LOOK_BACK:], question)
        if finished.children:
            _find_returns(finished, question)
        if finished.kind != "message" and (finished.parent or not finished.children):
            outputs.add(finished)
        if finished.kind not in ("wrapper", "message"):
            worked.append(finished)
    _add_silent_edges(worked, question)


def _join(source: Step, target: Step, how: str) -> None:
    if source.index < target.index and source not in target.sources:
        target.sources[source] = how
        source.consumers.append(target)


def _find_sources(step: Step, steps: dict[str, Step], outputs: Outputs, recent: list[Step], question: Text) -> None:
    if step.kind == "message":
        return
    for source_id in step.span.inputs_from or ():
        if source := steps.get(source_id):
            _join(source, step, "declared")
    if step.context and step.context.continues:
        _join(step.context.continues, step, "history")
    for message in step.news.chat if step.context else ():
        if tool := outputs.replies.get(message.tool_call_id or ""):
            _join(tool, step, "tool_call")
    if step.kind == "code" and step.type not in KINDS:
        step.kind = "tool" if step.name in outputs.calls else guess_kind(step, recent, outputs.names)
        step.fetches = step.kind in ("tool", "search")
    if step.type == "tool" or step.kind == "tool":
        keys = (str(step.attributes.get(TOOL_CALL_ID)), step.name, step.name.rpartition("/")[2].rpartition(" ")[2])
        if calls := next((outputs.calls[key] for key in keys if key in outputs.calls), None):
            step.call = _answered(calls, step)
            _join(step.call[0], step, "tool_call")
            return
    # What a parent is given, its children are given in turn, and there it is searched in full.
    makers = outputs.makers(step.news, only_whole=any(child.input.recorded for child in step.children))
    found = {maker: how for maker, how in dict(makers).items() if not _overlaps(maker, step)}
    for maker in sorted(found, key=lambda maker: maker.index)[-MOST_SOURCES:]:
        _join(maker, step, found[maker])
    if step.kind == "tool" and recent and not recent[-1].fetches and step.name in recent[-1].made.main.raw[-300:]:
        _join(recent[-1], step, "value")  # It was asked for by name.
    if not step.children and (maker_of_part := _maker_of_part(step, recent, question)):
        _join(maker_of_part, step, "value")
    if step.kind == "search" and step.type not in KINDS and step.made.terms and _is_handed_on(step, outputs):
        step.kind, step.fetches = "select", False
    if not step.children and not step.fetches and (step.kind != "model" or not step.context):
        _find_carried(step, outputs)
    if not step.sources and step.parent and step.first == step.parent.first:
        for source, how in list(step.parent.sources.items()):
            if how == "declared":
                _join(source, step, "order")
    stands_alone = not (step.sources or step.children or step.context)
    if stands_alone and recent and (not step.input.recorded or (step.input.is_empty and recent[-1].made.is_empty)):
        _join(recent[-1], step, "order")


def _answered(calls: list[tuple[Step, ToolCall]], tool: Step) -> tuple[Step, ToolCall]:
    """Of the calls of one tool, the latest with these arguments, which the span may wrap in others of its own."""
    given = tool.input.terms
    alike = (asked for asked in reversed(calls) if _terms_of(asked[1], tool) <= given) if len(calls) > 1 else iter(())
    return next(alike, calls[-1])


def _terms_of(call: ToolCall, tool: Step) -> set[str]:
    return Payload(tool.id, "input", call.arguments, tool.texts).terms


def _is_handed_on(step: Step, outputs: Outputs) -> bool:
    """Documents that are not in a step's input look fetched, unless an earlier step had fetched them all."""
    earlier = {maker for maker, _ in outputs.makers(step.made) if maker.component != step.component}
    fetched = set().union(*(maker.made.terms for maker in earlier if maker.kind in ("search", "select")))
    return share(step.made.terms, fetched) > 0.9


def _find_carried(step: Step, outputs: Outputs) -> None:
    """A step whose input is recorded only in part can still show in its output whose text it was given."""
    if len(step.made.terms - step.input.terms) > 1 or not step.made.numbers <= step.input.terms:
        carried = {maker for maker, how in outputs.makers(step.made) if how == "text" or step.made.size < RUN * 2}
        for maker in sorted(carried, key=lambda maker: maker.index)[-LOOK_BACK:]:
            if (
                maker.component != step.component
                and share(maker.content_terms & step.made.terms, step.input.terms) < 0.7
            ):
                _join(maker, step, "carried")


def _overlaps(source: Step, target: Step) -> bool:
    """Whether the source was still running when the target had ended, so that they ran side by side."""
    ended, used = source.span.end_time, target.span.end_time
    return bool(ended and used and source.parent is target.parent and (ended - used).total_seconds() > 0.002)


def _maker_of_part(step: Step, recent: list[Step], question: Text) -> Step | None:
    """The step from whose output a short input was taken, as a tool's arguments are from a model's text."""
    if step.kind == "model" or step.input.size > MOST_TERMS_OF_ARGUMENTS or not (terms := step.input.terms):
        return None
    if any(not source.fetches for source in step.sources):
        return None
    verbatim = any(text is question for _, text in step.input.pieces)
    wanted = terms - question.terms if verbatim else terms
    for earlier in reversed(recent if wanted else ()):
        writes = earlier.kind in ("model", "decision") or (
            earlier.kind == "code" and earlier.made.size <= 3 * step.input.size
        )
        if writes and share(wanted, earlier.made.terms) > 0.6 and not wanted <= _field_names(earlier):
            return earlier
    return None


def _field_names(step: Step) -> set[str]:
    """JSON in a model's text is read as text, so its terms include its keys."""
    return step.texts[" ".join(key for key, _ in step.made.fields[:20])].terms


def _find_returns(parent: Step, question: Text) -> None:
    """Join a parent to the children whose output it returns, or whose error it raises again."""
    if deeper := _raised_further_in(parent):
        _join(deeper, parent, "error")
        return
    _find_reply_in_state(parent)
    wanted = set(parent.made.terms)
    if parent.made.size > 12 and len(parent.made.pieces) > 1 and parent.made.main.terms:
        wanted = set(parent.made.main.terms)
    whole = len(wanted)
    wanted = (wanted - question.terms) or wanted
    returned = False
    if blank := _blank_reply(parent):
        _join(blank, parent, "returned")
        return
    if gives_nothing(parent.made.main) and not any(_holds(child, parent.made.main) for child in parent.children):
        wanted = set()  # It is a notice of the parent's own.
    if _fell_back(parent, wanted):
        _join(parent.children[-1], parent, "order")
        return
    for child in reversed(_up_to_reply(parent)):
        if child.kind == "decision" and child.made.size > 4 * RUN and len(parent.children) > 1:
            continue  # It only quotes the state.
        held = wanted & child.made.terms if wanted else wanted
        if not returned and _raises_again(parent, child):
            returned = True
            _join(child, parent, "error")
        elif (not returned and _says_the_same(child, parent)) or (
            (held and len(held) >= min(len(wanted), whole) / 3 and (returned or len(held) > 1 or len(wanted) < 3))
            or not held.isdisjoint(parent.made.numbers)
        ):
            returned = True
            wanted -= held
            _join(child, parent, "returned")
    if not returned:
        involved = (child for child in reversed(parent.children) if is_involved(child, question))
        _join(next(involved, parent.children[-1]), parent, "order")


def _says_the_same(child: Step, parent: Step) -> bool:
    return child.speaker.made.main.words == parent.made.main.words != []


def _up_to_reply(parent: Step) -> list[Step]:
    """The children, but for those that only share words with a reply that was finished before them."""
    children = parent.children
    last = next((n for n in reversed(range(len(children))) if _says_the_same(children[n], parent)), None)
    return children if last is None or parent.failed else children[: last + 1]


def _holds(step: Step, said: Text) -> bool:
    return said.terms <= step.made.terms and any(said.spaced in text.spaced for _, text in step.made.pieces)


def _find_reply_in_state(parent: Step) -> None:
    """Where a parent returns a whole state and no key says which part is the reply, it is the text written last."""
    texts = {text for _, text in parent.output.pieces}
    if not isinstance(parent.output.value, dict) or len(texts) < 2 or parent.output.main in texts:
        return
    for child in reversed(parent.children[-LOOK_BACK:]):
        if child.fetches or child.kind == "select":
            return
        if child.made.main in texts and not (child.label and len(child.made.main.words) < 2):
            parent.output.main = parent.made.main = child.made.main
            return


def _blank_reply(parent: Step) -> Step | None:
    """Where a parent returns an empty answer beside other things, the child that left it empty."""
    if parent.made.main.raw or not parent.made.pieces or len(parent.made.pieces) > 400:
        return None
    blanks = (c for c in reversed(parent.children) if c.made.recorded and not (c.made.main.raw or c.made.calls))
    return next((child for child in blanks if not child.fetches), None)


def _fell_back(parent: Step, said: set[str]) -> bool:
    """The step that was to finish a model's reply raised, and the parent said something of its own instead."""
    last = parent.children[-1]
    if parent.failed or not last.failed or last.fetches or not any(source.kind == "model" for source in last.sources):
        return False
    return bool(said) and all(share(said, child.made.terms) < 0.6 for child in parent.children if not child.fetches)


def _raised_further_in(parent: Step) -> Step | None:
    """The step with the parent's error, where the spans between them do not record that it passed through."""
    step = parent.children[-1]
    if not parent.failed or any(child.failed for child in parent.children):
        return None
    while step.children and not step.failed:
        step = step.children[-1]
    return step if step.failed and share(step.error.terms, parent.error.terms) > 0.5 else None


def _raises_again(parent: Step, child: Step) -> bool:
    if not (parent.failed and child.failed):
        return False
    return child is parent.children[-1] or share(child.error.terms, parent.error.terms) > 0.5


def is_involved(step: Step, question: Text) -> bool:
    """Whether a step works on the request at all, unlike one that loads settings or reports usage."""
    if step.sources or step.kind in ("model", "search", "select", "decision") or not step.input.recorded:
        return True
    used = any(consumer.sources[step] != "order" for consumer in step.consumers)
    return used or not step.input.terms.isdisjoint(question.terms)


def _says_little(step: Step) -> bool:
    made = step.made
    if step.label or step.kind == "embedding" or not made.terms or (step.fetches and went_wrong(step)):
        return True
    return made.size < RUN and ((step.kind == "tool" and not made.numbers) or not made.main.words)


def _add_silent_edges(worked: list[Step], question: Text) -> None:
    """A choice, a vector, an empty result and an error all shape the next step without showing in its input."""
    following: Step | None = None
    for place, step in reversed(list(enumerate(worked))):
        if not is_involved(step, question):
            continue
        unused = all(consumer.kind == "wrapper" for consumer in step.consumers)
        retried = step.failed and any(later.component == step.component for later in worked[place + 1 : place + 3])
        if following and not retried and ((unused and _says_little(step)) or step.kind == "decision"):
            _join(step, following, "order")
        # Lookups of one thing in several places all feed the step after them, not each other.
        before = worked[place - 1]
        beside = place and following and step.fetches and before.fetches and before.input.terms == step.input.terms
        if not beside and not (step.failed and following):
            following = step
