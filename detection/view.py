"""A trace as the checks and the walk see it: ordered steps, the data flow between them, the question, the answer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from detection import flow, tree
from detection.history import Baseline
from detection.lazy import lazy
from detection.payload import Texts
from detection.results import Edge
from detection.steps import Step, once_per_step
from detection.text import Text, share
from ingest.record import Record

LONGEST_QUESTION = 40  # In terms. A longer request is mostly material to work on, not a subject to look up.
MOST_ATTEMPTS = 6
_SENDER = re.compile(r"(?:\bI am|\bI'm|[Nn]ame is|[Tt]his is|[Rr]egards,?|[Tt]hanks,) ([A-Z]\w+(?: [A-Z]\w+)?)")


class TraceView:
    def __init__(self, record: Record) -> None:
        self.record, self.texts = record, Texts()
        self.history: Mapping[str, Baseline] = {}
        self.consulted = False
        self.by_id = {span.span_id: Step(span, self.texts) for span in record.spans}
        self.steps, self.roots, self.notes = tree.arrange(record, self.by_id)
        self.entry = self._find_entry()
        self.question = self._find_question()
        flow.connect(self.steps, self.by_id, self.question)
        self.work = [step for step in self.steps if step.kind != "wrapper"]

    def baseline(self, step: Step) -> Baseline | None:
        """Notes that one was read, for what is judged without them need not be judged again when they change."""
        self.consulted = True
        found = self.history.get(step.component)
        return found.jobs.get(step.job) if found and step.job else found

    def release(self) -> None:
        """Free what was worked out, after which the view cannot be used.

        Steps refer to each other, so they would otherwise wait for the garbage collector, which takes a tenth longer.
        """
        for part in (*self.by_id.values(), *self.texts.values()):
            vars(part).clear()

    def _find_entry(self) -> Step | None:
        """The step that holds the request: the root, or else the first step to be given something in words."""
        if len(self.roots) == 1 and self.roots[0].input.recorded:
            return self.roots[0]
        opening = sorted(self.steps[:MOST_ATTEMPTS] + self.roots[:MOST_ATTEMPTS], key=lambda s: (s.first, -s.index))
        recorded = [step for step in opening if step.input.recorded]
        return next((step for step in recorded if len(step.input.main.words) > 2), recorded[0] if recorded else None)

    def _find_question(self) -> Text:
        asked = (self.record.trace.metadata or {}).get("question")
        if isinstance(asked, str):
            return self.texts[asked]
        if user := next((step for step in self.steps[:MOST_ATTEMPTS] if step.type == "user"), None):
            return user.output.main  # In a chat log the request is a message like any other.
        return self.entry.input.main if self.entry else self.texts[""]

    @lazy
    def subject(self) -> set[str]:
        """The question's terms, or none where it is too long to be about one thing."""
        question = self.question
        if (
            len(question.raw) > LONGEST_QUESTION * 20
            or len(question.terms) > LONGEST_QUESTION
            or len(question.sentences) > 6
        ):
            return set()
        # Around the sentence that asks, only names and numbers matter: the rest is courtesy, or an instruction.
        asking = (s.raw.rpartition(": ")[2] for s in question.sentences if s.raw.rstrip()[-1:] in "?？؟")
        terms = set().union(*(self.texts[raw].terms for raw in asking))
        terms = terms | (question.terms & (question.names | question.numbers)) if len(terms) > 2 else question.terms
        return terms - self.texts[" ".join(_SENDER.findall(question.raw))].terms

    @lazy
    def keys(self) -> set[str]:
        """The names and numbers of the question. The answer shows whether its first word is a name."""
        question = self.question
        named = self.answer.names if self.subject and len(self.answer.words) < 100 else set()
        return self.subject & (question.names | question.numbers | named) if self.subject else set()

    @lazy
    def last(self) -> Step | None:
        """The step whose output is the run's answer."""
        if len(self.roots) == 1 and (self.roots[0].output.recorded or self.roots[0].failed):
            return self.roots[0]
        for step in reversed(self.steps):
            only_judges = step.kind == "decision" or (
                step.type == "guardrail" and step.label and not _holds_reply(step)
            )
            told = (step.output.recorded or step.failed) and not only_judges and step.kind != "embedding"
            # A run that ends in a failed lookup ended there, unless the lookup only stored a finished reply.
            cut_short = step.failed and step is self.steps[-1] and not _stores_reply(step)
            if told and (cut_short or not (step.fetches or step.failed)) and self.is_involved(step):
                return step
        return self.steps[-1] if self.steps else None

    @lazy
    def answer(self) -> Text:
        return self.last.output.main if self.last else self.texts[""]

    @lazy
    def answerer(self) -> Step | None:
        """The innermost step that the answer came out of."""
        step = self.last
        while step and step.kind == "wrapper":
            inner = [source for source in step.sources if source.parent is step]
            if not inner:
                break
            step = max(inner, key=lambda source: source.index)
        return step

    @lazy
    def path(self) -> set[Step]:
        """The steps from which data flowed into the answer."""
        return upstream([self.last] if self.last else [])

    @lazy
    def runs(self) -> dict[tuple[str, str], list[Step]]:
        """The steps by component and job."""
        found = defaultdict(list)
        for step in self.steps:
            found[step.component, step.job].append(step)
        return found

    def runs_of(self, step: Step) -> list[Step]:
        return self.runs[step.component, step.job]

    @lazy
    def places(self) -> dict[Step, int]:
        return {step: place for place, step in enumerate(self.work)}

    @lazy
    def first_seen(self) -> dict[str, int]:
        """For each number or identifier, the index of the first step to make it; -1 if it came with the request."""
        found: dict[str, int] = {}
        for step in reversed(self.steps):
            found.update(dict.fromkeys(step.made.numbers, step.index))
        return found | dict.fromkeys(self.question.numbers | (self.entry.input.numbers if self.entry else set()), -1)

    def is_involved(self, step: Step) -> bool:
        return flow.is_involved(step, self.question)

    def routes(self, step: Step) -> bool:
        """Whether the step's output is a choice of what happens next, and not material for the answer."""
        if step.kind == "decision" or not step.label or step is self.answerer:
            return step.kind == "decision"
        terms = step.made.terms
        looked_up = any(c.fetches and c.input.main is step.made.said for c in step.consumers)
        looked_up = looked_up or (len(terms) > 1 and terms <= self.question.terms)
        readers = [step, *(source for source in step.sources if step.kind == "code" and source.kind == "model")]
        fed = (source for reader in readers for maker in reader.sources for source in (maker, *maker.sources))
        read = any(source.fetches or source.kind == "select" for source in fed)
        return "=" in step.label or not (looked_up or read or step.made.numbers or terms <= self.answer.terms)

    def chooser(self, step: Step) -> Step:
        """A router that only acts on a model's verdict did not make the choice."""
        if step.kind == "model" or not (terms := self.texts[step.label or ""].terms):
            return step
        return next((m for m in makers(step) if m.kind == "model" and m.label and terms <= m.made.terms), step)

    def bearing(self, step: Step) -> float:
        """How likely it is that a defect of this step would touch the answer."""
        baseline = self.baseline(step)
        usually_used = baseline.used / baseline.sound if baseline and baseline.sound >= 5 else None
        if step in self.path:
            silent = all(consumer.sources[step] == "order" for consumer in step.consumers) and step is not self.last
            return 0.3 if silent and step.fetches and usually_used is not None and usually_used < 0.05 else 1.0
        if self.answerer and step.index > self.answerer.index:
            return 0.05
        if usually_used is not None:
            return 0.9 if usually_used > 0.7 else 0.1 if usually_used < 0.05 else 0.5
        return 0.1 if not self.is_involved(step) else 0.45 if step.kind == "code" and not step.failed else 0.6

    def after(self, step: Step, count: int) -> list[Step]:
        """The next steps that did work of their own."""
        place = self.places.get(step)
        return [] if place is None else self.work[place + 1 : place + 1 + count]

    def before(self, step: Step, count: int) -> list[Step]:
        place = self.places.get(step, 0)
        return self.work[max(place - count, 0) : place]

    def later_attempts(self, step: Step, *, corrected: bool = False) -> Iterator[Step]:
        """Later steps that did the same job: a retry or a fallback. If `corrected`, its input may differ wholly."""
        mine = step.input.terms
        asked = mine & self.question.terms
        for other in self.after(step, MOST_ATTEMPTS * 2):
            same = other.component == step.component and other.job == step.job
            if other.failed or not (same or other.kind == step.kind or (other.fetches and step.fetches)):
                continue
            theirs = other.input.terms
            wanted = asked if same else mine
            alike = bool(wanted) and share(wanted, theirs) >= 0.6 and asked & self.keys <= theirs
            if alike or (same and (corrected or mine <= theirs)):
                yield other

    def edges(self) -> list[Edge]:
        found = [Edge(source.id, step.id, how) for step in self.steps for source, how in step.sources.items()]
        # An edge from a parent to its child says that the parent's input was handed down. Blame does not follow it.
        return found + [
            Edge(source_id, step.id, "declared")
            for step in self.steps
            for source_id in step.span.inputs_from or ()
            if (source := self.by_id.get(source_id)) and source.index > step.index
        ]


def _holds_reply(step: Step) -> bool:
    return any(key in ("text", "output", "answer", "content") for key, _ in step.made.fields)


def _stores_reply(step: Step) -> bool:
    replies = (maker.made.main for maker in makers(step) if maker.kind == "model" and not maker.made.calls)
    given = {text for _, text in step.input.pieces}
    return step.kind == "tool" and any(reply in given and reply.raw[-1:] in ".!。" for reply in replies)


def upstream(steps: Iterable[Step]) -> set[Step]:
    """The steps and all that they took data from."""
    return _reached(steps, lambda step: step.sources)


def downstream(steps: Iterable[Step]) -> set[Step]:
    """The steps and all that took data from them."""
    return _reached(steps, lambda step: step.consumers)


def _reached(steps: Iterable[Step], neighbours: Callable[[Step], Iterable[Step]]) -> set[Step]:
    found = set(steps)
    stack = list(found)
    while stack:
        fresh = [other for other in neighbours(stack.pop()) if other not in found]
        found.update(fresh)
        stack += fresh
    return found


@once_per_step
def makers(step: Step) -> list[Step]:
    """The steps that really made a step's input, latest first: a wrapper stands for the children it returned."""
    found, stack, seen = [], list(step.sources), set[Step]()
    while stack and len(seen) < flow.MOST_SOURCES * 2:
        source = stack.pop()
        if source not in seen:
            seen.add(source)
            if source.kind == "wrapper":
                stack += [inner for inner in source.sources if inner.parent is source]
            else:
                found.append(source)
    return sorted(found, key=lambda source: -source.index)
