"""Which earlier turns of a session an answer draws on. The others cannot have caused it."""

import re

from detection.grounding.lexicon import FRAMING
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text
from detection.text.figures import Figures
from detection.text.passage import terms_of
from detection.text.words import words_of_name
from forensics.lineage.origins import Origins

FEWEST_WORDS = 2  # One shared name or number is enough, and one other word is not.
MOST_VALUES = 12
_ASKS = re.compile(r"[?？]\W*\Z|\A\W*(?:how|what|when|where|which|who|why|is|are|can|could|do|does|will)\b", re.I)


def drawn_on(view: TraceView) -> set[TraceView]:
    """With the turn itself. One that looks nothing up is answered from memory, and may draw on any."""
    found, turn = {view}, view
    wanted = _brought_along(view)
    while turn.earlier:
        turn = turn.earlier
        told = [turn.question, turn.answer, *(step.made.text for step in turn.fetchers)]
        shared = wanted & terms_of(told)
        if (
            not view.fetchers
            or any(reads_back(view, step) for step in turn.work if step.context and step.writes)
            or (statements_of(turn) and any(step.context for step in turn.afterwards))
            or len(shared) >= FEWEST_WORDS
            or any(shared & (text.names | text.numbers) for text in told)
        ):
            found.add(turn)
            wanted = (wanted - shared) | _brought_along(turn)
    return found


def statements_of(turn: TraceView) -> list[Text]:
    """The sentences in which the user tells something, and does not ask."""
    return [each for each in turn.question.sentences if not _ASKS.search(each.raw) and each.terms - FRAMING]


def reads_back(view: TraceView, writer: Step) -> bool:
    """Whether the turn only looks at something that the step changed, going by the tools' names or their subject."""
    changed = {word for call in writer.made.calls for word in words_of_name(call.name)[1:]}
    lookups = (step for step in view.fetchers if step.call and not step.call[0].writes)
    about = (writer.view.keys - writer.view.question.numbers) | (writer.made.terms & writer.made.text.names)
    return any(changed.intersection(words_of_name(step.name)[1:]) or about & step.input.terms for step in lookups)


def _brought_along(turn: TraceView) -> set[str]:
    """What its lookups asked or its answer says, that neither its question nor its own results hold."""
    asked = terms_of(step.input.main if step.kind == "search" else step.input.text for step in turn.fetchers)
    said = turn.answer.terms - terms_of(step.made.text for step in turn.fetchers)
    if turn.fetchers:  # Its other words may be no more than the app's manner.
        said &= turn.answer.names | turn.answer.numbers
    return (asked | said | _operands(turn)) - turn.question.terms - FRAMING


def _operands(turn: TraceView) -> set[str]:
    """The numbers that its answer was worked out from, and that none of its own lookups returned."""
    if not (turn.earlier and turn.author and turn.answer.values):
        return set()
    known, fetched = Origins.known_to(turn.author), Figures(step.made.text for step in turn.fetchers)
    supports = known.account_for(turn.answer.values[:MOST_VALUES], turn.question.values).values()
    operands = (value for support in supports if support.how == "derived" for value in support.sources)
    return terms_of(turn.texts[value.written] for value in operands if not fetched.holders(value))


def other_exchanges(target: Step) -> set[Step]:
    """In a plain chat, the replies that share no word with the flagged exchange. It may be the stated question's."""
    view = target.view
    if view.is_team or view.fetchers or not view.is_dialogue or any(step.acts for step in view.work):
        return set()
    is_stated = (view.record.trace.metadata or {}).get("question") == view.question.raw
    asked = {step: step.context.request.text for step in view.replies if step.context and step.context.request}
    stated = (step for step in asked if is_stated and asked[step] is view.question)
    meant = next(stated, view.replies[-1]) if target is view.last else target
    own = (meant.made.said.terms | asked.get(meant, view.question).terms) - FRAMING
    return {
        step for step in asked if step is not meant and (step.index > meant.index or own.isdisjoint(step.made.terms))
    }
