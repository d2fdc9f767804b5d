"""One turn of a run as the checks and the ranker see it: steps, the data flow, the question and the answer."""

import re
from collections import defaultdict
from collections.abc import Iterator, KeysView, Mapping

from detection.lazy import lazy
from detection.results import Edge
from detection.run import context, flow, tree
from detection.run.graph import makers, upstream
from detection.run.payload import RunTexts
from detection.run.soft_errors import abstains, went_wrong
from detection.run.steps import Step, once_per_step
from detection.text import Text, share
from detection.text.sentences import without_trailer
from detection.text.words import words_of_name
from ingest.record import Record

LONGEST_QUESTION = 60  # In terms. A longer request is mostly material to work on, not a subject to look up.
OPENING_STEPS, RETRY_REACH, MOST_ACTS = 6, 24, 8
SAME_JOB = 0.6  # The share of a call's terms that another must have to be a second try at it.
_SENDER = re.compile(r"(?:\bI am|\bI'm|[Nn]ame is|[Tt]his is|[Rr]egards,?|[Tt]hanks,) ([A-Z]\w+(?: [A-Z]\w+)?)")


class TraceView:
    def __init__(self, record: Record, earlier: "TraceView | None" = None) -> None:
        """`earlier` is the session's turn before this one, whose steps can then be sources of this one's."""
        self.record, self.earlier = record, earlier
        self.texts: RunTexts = earlier.texts if earlier else RunTexts()
        self._outputs: flow.Outputs = earlier._outputs if earlier else flow.Outputs()
        self._calls: list[Step] = earlier._calls if earlier else []
        self.by_id = {span.span_id: Step(span, self.texts) for span in record.spans}
        self.is_log = is_log(record)
        self.faults: Mapping[int, str] = {}  # The project's confirmed faults.
        for step in self.by_id.values():
            step.view = self
            if self.is_log and step.type == "prompt":
                step.kind = "message"
            elif step.type == "retriever":
                self.texts.documents |= {d.id: d.text.raw for d in step.output.documents or () if d.id and d.text.raw}
        past: list[Step] = earlier.session if earlier else []
        self.steps, self.roots, self.notes = tree.arrange(record, self.by_id, len(past))
        self.session: list[Step] = [*past, *self.steps]  # A step's index is its place here.
        (context.read_log if self.is_log else context.read_calls)(self.steps, self._calls)
        self.entry = self._find_entry()
        self.question = self._find_question()
        flow.connect(self.steps, self.by_id, self.question, self._outputs)
        self.work = [step for step in self.steps if step.kind not in ("wrapper", "message")]

    def release(self) -> None:
        """Free what was worked out, after which the view cannot be used.

        Steps refer to each other, so they would otherwise wait for the garbage collector, which takes a tenth longer.
        """
        for part in (*self.session, *self.texts.values()):
            vars(part).clear()

    def _find_entry(self) -> Step | None:
        """The step that holds the request: the root, or else the first step to be given something in words."""
        if len(self.roots) == 1 and self.roots[0].input.recorded:
            return self.roots[0]
        opening = sorted(self.steps[:OPENING_STEPS] + self.roots[:OPENING_STEPS], key=lambda s: (s.first, -s.index))
        recorded = [step for step in opening if step.input.recorded and not self.is_log]
        return next((step for step in recorded if len(step.input.main.words) > 2), recorded[0] if recorded else None)

    def _find_question(self) -> Text:
        asked = (self.record.trace.metadata or {}).get("question")
        if isinstance(asked, str):
            return self.texts[asked]
        if user := next((step for step in self.steps[:OPENING_STEPS] if step.type == "user"), None):
            return user.output.main
        return self.entry.input.main if self.entry else self.texts[""]

    @lazy
    def subject(self) -> set[str]:
        """The question's terms, or none where it is too long to be about one thing."""
        question = self.texts[without_trailer(self.question.raw)]
        if len(question.raw) > LONGEST_QUESTION * 20 or len(question.terms) > LONGEST_QUESTION:
            return set()
        # Around the sentence that asks, only names and numbers matter: the rest is courtesy, or an instruction.
        asking = (s.raw.rpartition(": ")[2] for s in question.sentences if s.raw.rstrip()[-1:] in "?？؟")
        terms = set().union(*(self.texts[raw].terms for raw in asking))
        terms = terms | (question.terms & (question.names | question.numbers)) if len(terms) > 2 else question.terms
        return terms - self.texts[" ".join(_SENDER.findall(question.raw))].terms

    @lazy
    def keys(self) -> set[str]:
        """The names and numbers of the question."""
        return self.subject and self.subject & (self.question.names | self.question.numbers | self._opening_names)

    @lazy
    def _opening_names(self) -> set[str]:
        """A capital at the start of a sentence marks no name, unless the answer has it too."""
        openings = " ".join(each.raw.partition(" ")[0] for each in self.question.sentences if each.raw[0].isupper())
        return self.texts[openings].terms & self.answer.names

    @lazy
    def last(self) -> Step | None:
        """The step whose output is the run's answer."""
        if len(self.roots) == 1 and (self.roots[0].output.recorded or self.roots[0].failed):
            return self.roots[0]
        steps = [step for step in self.steps if step.kind != "message"] or self.steps
        for step in reversed(steps):
            only_judges = step.kind == "decision" or (
                step.type == "guardrail" and step.label and not _holds_reply(step)
            )
            silent = self.is_log and step.made.calls and not step.made.main.raw
            told = (step.output.recorded or step.failed) and not (only_judges or silent) and step.kind != "embedding"
            # A run that ends in a failed lookup ended there, unless the lookup only stored a finished reply.
            cut_short = step.failed and step is steps[-1] and not _stores_reply(step)
            if told and (cut_short or not (step.fetches or step.failed)) and flow.is_involved(step, self.question):
                return step
        return steps[-1] if steps else None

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
    def author(self) -> Step | None:
        """The model whose words the answer is, behind any parser or guardrail."""
        models = [step for step in self.work if step.kind == "model" and step in self.path]
        if self.answerer in models:
            return self.answerer
        speaking = [model for model in models if not self.routes(model) and not lookups_of(model)] or [
            m for m in models if m.made.said is self.answer
        ]
        return max(reversed(speaking), key=lambda model: share(self.answer.terms, model.made.terms) > 0.5, default=None)

    @lazy
    def _later(self) -> KeysView[Step]:
        """The steps that began once the answer was finished."""
        answerer = self.answerer
        is_known = answerer and not self.is_log and self.answer.words == answerer.made.main.words
        later = (step for step in self.work if step.first > answerer.index) if answerer and is_known else ()
        return dict.fromkeys(later).keys()

    @lazy
    def afterwards(self) -> KeysView[Step]:
        """The steps that had no part in the answer and followed it, such as those that take notes of it or grade it."""
        return dict.fromkeys(step for step in self._later if step not in self.path).keys()

    @lazy
    def path(self) -> set[Step]:
        """The steps from which data flowed into the answer, and an agent's actions, which are part of its answer."""
        callers = (step for step in self.work if step.context and step.made.calls)
        actions = [each for step in callers if step not in self._later for each in (step, *step.tools)]
        return upstream([self.last, *actions] if self.last else [])

    @lazy
    def runs(self) -> dict[tuple[str, str], list[Step]]:
        """The steps by component and job."""
        found = defaultdict(list)
        for step in self.work:
            found[step.component, step.job].append(step)
        return found

    @lazy
    def fetchers(self) -> list[Step]:
        return [step for step in self.work if step.fetches]

    @lazy
    def replies(self) -> list[Step]:
        """The model calls that say something, and ask for no tool."""
        return [step for step in self.work if step.context and not step.acts]

    @lazy
    def is_dialogue(self) -> bool:
        """Whether the user speaks more than once in it."""
        return any(step.is_answered for step in self.replies)

    @lazy
    def is_team(self) -> bool:
        """Whether it is a log of several named agents."""
        return self.is_log and len({step.name for step in self.work if step.type == "agent"}) > 1

    @lazy
    def is_open_ended(self) -> bool:
        """Whether it goes wherever its speakers take it, so that one run sets no pattern for the next."""
        acts = sum(step.acts for step in self.work if step.context)
        return self.is_team or self.is_dialogue or acts > MOST_ACTS

    @lazy
    def _places(self) -> dict[Step, int]:
        return {step: place for place, step in enumerate(self.work)}

    def routes(self, step: Step) -> bool:
        """Whether the step's output is a choice of what happens next, and not material for the answer."""
        if step.kind == "decision" or not step.label or step is self.answerer:
            return step.kind == "decision"
        terms = step.made.terms
        if (step.made.said.terms and step.made.said.terms == self.answer.terms) or abstains(step.made.said):
            return False
        looked_up = any(text is step.made.said for lookup in lookups_of(step) for _, text in lookup.input.pieces)
        looked_up = looked_up and (
            len(terms) > 1 or any(each.input.main is step.made.said for each in lookups_of(step))
        )
        looked_up = looked_up or (len(terms) > 1 and terms <= self.question.terms)
        readers = [step, *(source for source in step.sources if step.kind == "code" and source.kind == "model")]
        fed = (source for reader in readers for maker in reader.sources for source in (maker, *maker.sources))
        read = any(source.fetches for source in fed) or any(
            source.documents for source in upstream(step.sources) if source.kind in ("search", "select")
        )
        return "=" in step.label or not (looked_up or read or step.made.numbers or terms <= self.answer.terms)

    def after(self, step: Step, count: int) -> list[Step]:
        """The next steps that did work of their own."""
        place = self._places.get(step)
        return [] if place is None else self.work[place + 1 : place + 1 + count]

    def before(self, step: Step, count: int) -> list[Step]:
        place = self._places.get(step, 0)
        return self.work[max(place - count, 0) : place]

    def edges(self) -> list[Edge]:
        found = [
            Edge(source.id, step.id, how)
            for step in self.steps
            for source, how in step.sources.items()
            if source.view is self
        ]
        # An edge from a parent to its child says that the parent's input was handed down. Blame does not follow it.
        return found + [
            Edge(source_id, step.id, "declared")
            for step in self.steps
            for source_id in step.span.inputs_from or ()
            if (source := self.by_id.get(source_id)) and source.index > step.index
        ]


def is_log(record: Record) -> bool:
    """Whether the record is a log of messages: steps side by side that say something and record no input."""
    spoken = [span for span in record.spans if span.type != "tool"]
    says_something = len(record.spans) > 1 and any(span.output is not None for span in spoken)
    return says_something and all(span.input is None for span in spoken)


def _holds_reply(step: Step) -> bool:
    return any(key in ("text", "output", "answer", "content") for key, _ in step.made.fields)


def _stores_reply(step: Step) -> bool:
    replies = (maker.made.main for maker in makers(step) if maker.kind == "model" and not maker.made.calls)
    given = {text for _, text in step.input.pieces}
    return step.kind == "tool" and any(reply in given and reply.raw[-1:] in ".!。" for reply in replies)


@once_per_step
def made_up_for_by(step: Step) -> Step | None:
    """The later step that did this one's job: a retry, a corrected call or a fallback."""
    return next((other for other in _later_tries(step) if not went_wrong(other)), None)


def was_repaired(step: Step) -> bool:
    """Whether a later model wrote the same thing again as data, as one that repairs JSON does."""
    later = (
        other for other in step.view.after(step, 3) if other.kind == "model" and other.made.fields and not other.acts
    )
    return any(
        isinstance(other.made.data, dict | list) and share(other.made.terms, step.made.text.terms) >= SAME_JOB
        for other in later
    )


def _later_tries(step: Step) -> Iterator[Step]:
    if step.kind == "wrapper":
        yield from (
            other for other in step.view.steps if other.index > step.index and other.component == step.component
        )
    for other in step.view.after(step, RETRY_REACH):
        if other.first <= step.index:
            continue  # It holds the step, as an agent that is called as a tool holds its own tools.
        same = other.component == step.component
        if same and (step.call or step.kind == "model" or not step.input.terms):
            yield other  # An agent that calls the tool again has seen what went wrong.
        elif same or other.kind == step.kind or (other.fetches and step.fetches):
            asked = step.input.terms & (step.view.question.terms if same else step.input.terms) or step.input.terms
            if asked and share(asked, other.input.terms) >= SAME_JOB and (same or _stands_in(other, step)):
                yield other


def _stands_in(other: Step, step: Step) -> bool:
    """A fallback starts after the failure. A step with a job of its own is asked for alongside, or by the request."""
    if other.call and step.call:
        return other.call[0] is not step.call[0]
    own, others = (step.texts[" ".join(words_of_name(each.name))].terms for each in (step, other))
    if step.kind == "tool" and all(terms & step.view.question.terms for terms in (own - others, others - own)):
        return False
    started, ended = other.span.start_time, step.span.end_time
    return not (started and ended and started < ended)


def reply_after(step: Step) -> Text | None:
    """The next thing that the user was told."""
    view = step.view
    heard = (other for other in view.replies if other.index > step.index and other.is_answered)
    if reply := next(heard, None):
        return reply.made.main
    return view.answer if view.last and view.last.index >= step.index and view.last.output.recorded else None


def query_of(step: Step) -> Text:
    """What a search or reranker was asked, or the question where it was given none in words."""
    asked = step.input.main
    is_query = len(asked.terms) <= LONGEST_QUESTION and any(map(str.isalpha, asked.terms))
    return asked if is_query and all(asked is not d.text for d in step.input.documents or ()) else step.view.question


@once_per_step
def lookups_of(step: Step) -> list[Step]:
    """The searches and tools whose input it wrote, directly or through code."""
    found, stack, seen = [], [step], {step}
    while stack and len(seen) < flow.MOST_SOURCES:
        maker = stack.pop()
        for taker in maker.consumers:
            if taker not in seen and (taker.sources[maker] != "order" or maker.kind == "embedding"):
                seen.add(taker)
                if taker.fetches:
                    found += [] if _follows_the_answer(taker) else [taker]
                elif taker.kind in ("code", "wrapper", "embedding", "decision") and taker.type != "prompt":
                    stack.append(taker)
    return found or _lookups_in_its_words(step)


def _lookups_in_its_words(step: Step) -> list[Step]:
    """A template or a validator may stand between a model and the lookup for which it wrote the query."""
    view = step.view
    if step.kind != "model" or step.made.calls:
        return []
    is_first = not any(each.documents for each in view.before(step, OPENING_STEPS))
    later = (s for s in view.after(step, OPENING_STEPS) if s.runs_a_program or (s.kind == "search" and is_first))
    asked = (each for each in later if each.input.main is not view.question and len(each.input.main.words) > 2)
    return [each for each in asked if each.input.main.spaced in step.made.text.spaced and not _follows_the_answer(each)]


@once_per_step
def plans(step: Step) -> bool:
    """Whether it is a model that puts the request in its own words before anything is looked up, for a lookup."""
    view = step.view
    if step.kind != "model" or step.acts or step.is_answered or view.routes(step) or not view.fetchers:
        return False
    return bool(lookups_of(step)) or any(
        taker.context and not taker.context.continues and (taker.made.calls or lookups_of(taker))
        for near in (step, *(other for other in step.consumers if other.kind in ("code", "wrapper")))
        for taker in near.consumers
        if taker.view is view and not any(source.fetches for source in step.sources)
    )


def ranks(step: Step) -> bool:
    """Whether it is a model that a reranker asks, and whose reply only says which documents to keep."""
    holder = step.parent
    while holder and holder.kind == "wrapper":
        holder = holder.parent
    return step.kind == "model" and holder is not None and holder.kind == "select"


def _follows_the_answer(lookup: Step) -> bool:
    """As a step does that stores or logs it."""
    answerer = lookup.view.answerer
    return answerer is not None and answerer.index < lookup.index and not lookup.call


def writer_of(lookup: Step) -> Step | None:
    """The model that wrote a lookup's input, or else the code that did."""
    if lookup.call:
        return lookup.call[0]
    writers = [
        step
        for step in lookup.view.before(lookup, OPENING_STEPS)
        if step.kind in ("model", "code") and lookup in lookups_of(step)
    ]
    return next(
        (step for step in reversed(writers) if step.kind == "model" and not step.view.routes(step)),
        writers[-1] if writers else None,
    )
