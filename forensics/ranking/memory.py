"""What a session left behind for a later turn: its history, the notes that it took, and what it changed."""

from collections.abc import Iterator

from detection.findings import quoted
from detection.grounding.denials import denies
from detection.grounding.lexicon import FRAMING, GENERAL
from detection.run.soft_errors import is_at_a_loss
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text, absent, share
from detection.text.figures import MISSING, Figures
from detection.text.passage import terms_of
from forensics.clues import Clue, excuse, told
from forensics.lineage.following import Lineage
from forensics.lineage.turns import reads_back, statements_of

MOST_VALUES, FEWEST_WORDS = 20, 3
HALF = 0.5


def clues(steps: list[Step], lineage: Lineage) -> Iterator[Clue]:
    view = lineage.view
    for step in steps:
        if step.recalls:
            yield _of_recall(step, "" if step.view is view else " in an earlier turn")
        elif step.view is not view and step.context and step.writes and reads_back(view, step):
            yield from _of_write(step, view)
    for turn in dict.fromkeys(step.view for step in steps if step.view is not view):
        if writer := next((step for step in turn.afterwards if step.context), None):
            yield from list(_of_note(writer, lineage)) or [excuse(writer, "noted what was said")]
    yield from _of_replies(steps, view)


def _of_recall(step: Step, where: str) -> Clue:
    """What is loaded of a session should be of this session, and reach up to its last turn."""
    loaded, last = step.made.terms - step.input.terms, step.view.earlier
    if not (last and loaded):
        message = "returned none of the session's earlier turns"
        lost = told(step, f"recalls too little{where}", message, family="context_loss")
        return lost if last else excuse(step, "recalls what there is" if loaded else "recalls all")
    known = terms_of(each.text for other in step.view.session[: step.index] for each in (other.input, other.made))
    prose = [text for _, text in step.made.pieces if len(text.words) > FEWEST_WORDS]
    foreign = next((text for text in prose if share(text.terms, known) < HALF), None)
    if foreign and (step.made.chat or '"role"' in step.made.text.raw):  # Notes may rightly be of other sessions.
        message = f"returned {quoted(foreign.raw)}, which nobody had said in this session"
        return told(step, f"recalls another session{where}", message, (step.made, foreign.raw), family="context_loss")
    is_history = any(turn.question in prose for turn in {other.view for other in last.session} - {last})
    if is_history and last.question.terms - step.made.terms:
        message = f"returned the session without its last turn, {quoted(last.question.raw)}"
        return told(step, f"recalls too little{where}", message, family="context_loss")
    is_whole = step.made.chat and last.question.terms | last.answer.terms <= step.made.terms
    return excuse(step, "recalls all" if is_whole else "recalls what there is")


def _of_replies(steps: list[Step], view: TraceView) -> Iterator[Clue]:
    """An earlier reply can have misled a turn only with something that it was the first to say."""
    asked = terms_of(each.input.text for each in view.fetchers)
    own = (view.answer.terms | asked) - view.question.terms - FRAMING
    for step in steps:
        if step is not step.view.author or step.view is view or not step.context:
            continue
        said = step.made.said.terms - step.view.question.terms
        unfounded = step.context.lacks((own | view.question.terms) & said - GENERAL - FRAMING)
        if own.isdisjoint(said) and not unfounded:
            yield excuse(step, "said nothing that was used")
        elif view.author:
            yield excuse(view.author, "repeats an earlier reply", share(own, said))
        if unfounded and not is_at_a_loss(step):
            message = f"was the first to say {quoted(step.made.said.as_written(unfounded))}"
            yield told(step, "first said what was used", message, (step.made, unfounded), family="hallucination")


def _of_write(step: Step, view: TraceView) -> Iterator[Clue]:
    message = f"called {step.made.calls[0].name}, which changed what a later turn read"
    yield told(step, "wrote what was read", message, family="bad_arguments")
    yield from (excuse(lookup, "reads what was written") for lookup in view.fetchers)
    for tool in step.tools:
        yield Clue(tool, "stored what was read")
        given, stored = (dict(each.fields[:MOST_VALUES]) for each in (tool.input, tool.made))
        numbers = (key for key in given if type(given[key]) in (int, float) and type(stored.get(key)) in (int, float))
        if key := next((key for key in numbers if stored[key] != given[key]), None):
            message = f"was given {given[key]} for {key}, and stored {stored[key]}"
            yield told(tool, "stored another value", message, (tool.input, str(given[key])), (tool.made, None))


def _of_note(step: Step, lineage: Lineage) -> Iterator[Clue]:
    """A model that takes notes after the reply should keep what the user stated, as they stated it."""
    assert step.context
    view, note, stated = lineage.view, step.made.text, statements_of(step.view)
    heard = Figures(entry.text for entry in step.context.entries)
    values = (value for value in note.values[:MOST_VALUES] if not value.key or value.kind != "code")
    if value := next((each for each in values if heard.stated(each) is MISSING), None):
        message = f"noted {quoted(value.phrase)}, which nobody had said"
        pointer = step.made, value.written
        yield told(step, "noted another value", message, pointer, (step.input, None), family="altered_value")
    elif denial := next((each for each in stated if _is_reversed(each, note)), None):
        message = f"was told {quoted(denial.raw)} and noted {quoted(note.raw)}"
        pointer = step.input, denial.raw
        yield told(step, "noted the opposite", message, pointer, (step.made, None), family="altered_value")
    question, lost = step.view.question, absent(terms_of(stated) - FRAMING - GENERAL, note.terms)
    later = [view.question, view.answer, lineage.right.text, *(each.made.text for each in view.fetchers)]
    needed = lost & terms_of(later)
    if terms := needed or lost & (question.names | question.numbers):
        name = "note leaves out " + ("what a later turn needs" if needed else "a name or number")
        message = f"left {quoted(question.as_written(terms))} out of what it noted"
        yield told(step, name, message, (step.input, terms), (step.made, None), family="context_loss")


def _is_reversed(statement: Text, note: Text) -> bool:
    about = [each for each in note.sentences if each.terms & statement.terms - FRAMING]
    return denies(statement) and not statement.values and bool(about) and not any(map(denies, about))
