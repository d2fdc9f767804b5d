"""A step's part in the run, which is the ranker's prior."""

from collections.abc import Iterator

from detection.findings import quoted
from detection.run import speech_cues
from detection.run.graph import makers_beyond_code
from detection.run.soft_errors import erred, went_wrong
from detection.run.steps import Step, once_per_step
from detection.run.view import TraceView, lookups_of, made_up_for_by, plans, ranks
from detection.text import share
from forensics.clues import Clue, excuse, hint, told

LONGEST_RECORD = 200  # In words.
SAME_CALL, NOTHING_NEW = 0.75, 0.85


@once_per_step
def part_of(step: Step) -> str:
    view = step.view
    if step in view.afterwards:
        return "note taker" if step.context else "note keeper"
    if step.type != "guardrail" and view.routes(step) and _reviews(step):
        return "reviewer"
    if step.kind != "model":
        if step.kind == "code" and (step.type in ("prompt", "guardrail") or view.routes(step)):
            return step.type if step.type == "guardrail" or not view.routes(step) else "decision"
        if step.recalls:
            return "memory"
        return "program" if step.runs_a_program else "browse" if _brings_prose(step) else step.kind
    if ranks(step):
        return "ranker"
    if step.acts:
        return (
            "router"
            if step.made.calls
            and all(c.name.startswith("transfer_to") for c in step.made.calls)
            and not speech_cues.hands_over(step)
            else "caller"
        )
    if step is view.author:
        return "author"
    if view.routes(step) and not step.is_answered:
        return "router"
    return "reply" if step.is_answered else "planner" if lookups_of(step) or plans(step) else "model"


def _reviews(step: Step) -> bool:
    """Whether it says yes or no to what a model has just written."""
    drafts = (maker for maker in makers_beyond_code(step) if maker.kind == "model" and not maker.label)
    return "=" in (step.label or "") and any(drafts)


def _brings_prose(step: Step) -> bool:
    """An agent's search, or its reading of a page: what matters in the result is for the model to find."""
    return (
        bool(step.call)
        and step.made.size > LONGEST_RECORD
        and any(len(text.words) > LONGEST_RECORD // 4 for _, text in step.made.pieces)
    )


def setting_of(view: TraceView) -> str:
    """Who decides what happens next: several agents, a model and its user in turn, a model alone, or code."""
    return _setting_of(view.steps[0])


@once_per_step
def _setting_of(first: Step) -> str:
    view = first.view
    if view.is_team:
        return "team"
    if view.is_dialogue and any(step.acts for step in view.work if step.kind == "model"):
        return "dialogue"
    if any(part_of(step) == "browse" for step in view.fetchers):
        return "research"
    return "agent" if any(step.acts for step in view.session if step.kind == "model") else "pipeline"


def clues(steps: list[Step], target: Step, path: set[Step]) -> Iterator[Clue]:
    view = target.view
    settings = {turn: setting_of(turn) for turn in {step.view for step in steps}}
    own = target.output.main.terms - view.question.terms
    drawn = {turn: share(own, turn.answer.terms) if own else 0 for turn in settings}
    for step in steps:
        part, setting = part_of(step), settings[step.view]
        if setting != "team":
            yield from (Clue(step, part), Clue(step, f"{part} in {setting}"))
            if step is step.view.author and any(
                went_wrong(tool) and not made_up_for_by(tool) and tool in path for tool in step.view.fetchers
            ):
                yield excuse(step, f"starved in {setting}")
        if step.view is not view:
            yield Clue(step, f"in an earlier turn, and this one has {'lookups' if view.fetchers else 'none'}")
            yield Clue(step, f"{step.kind} in an earlier turn")
            yield hint(step, "in a turn that the answer draws on", drawn[step.view])
        elif step not in path and not view.is_log and not (_serves_memory(step) or _steers(step)):
            yield excuse(
                step,
                "after the answer" if step.index > (view.answerer or target).index else "not on the way to the answer",
            )
    if (setting := settings[view]) in ("agent", "research", "dialogue"):
        yield from _of_agent([step for step in steps if step.kind == "model" and step.view is view], setting)


def _steers(step: Step) -> bool:
    """A choice of branch passes no data on."""
    return step.kind == "decision" and any(each.fetches for each in step.view.after(step, 3))


def _serves_memory(step: Step) -> bool:
    """A store hides where its contents came from and went, so no edge shows their way."""
    said = step.made.said.terms
    return step.recalls or (bool(said) and any(o.recalls and said <= o.made.terms for o in step.view.after(step, 3)))


def _of_agent(turns: list[Step], setting: str) -> Iterator[Clue]:
    writes = [step for step in turns if step.writes]
    done = [step for step in writes if not any(map(went_wrong, step.tools))]
    for step in writes:
        called = ", ".join(dict.fromkeys(call.name for call in step.made.calls))
        first = step is (done or writes)[0]
        message = f"called {called}, {'the first call' if first else 'a call'} that changed something"
        yield told(step, f"{'first' if first else 'later'} write in {setting}", message)
    repeated = False
    for place, step in enumerate(turns):
        if setting != "agent":
            yield Clue(step, f"lateness in {setting}", place / len(turns) * (step is not step.view.author))
        if step.acts:
            if step.tools and all(erred(tool) and made_up_for_by(tool) for tool in step.tools):
                yield excuse(step, "put right later")
            if _repeats(step, turns[:place]) and not repeated:
                repeated = True
                yield told(step, "first repeated call", "asked again for what it had already been told", family="loop")
            if speech_cues.hands_over(step):
                yield told(step, "hands over", "passed the request to a person and did not finish it", family="refusal")
        else:
            yield from _of_reply(step, turns[place + 1 :], done, setting)


def _repeats(step: Step, earlier: list[Step]) -> bool:
    alike = (
        other
        for other in earlier[-8:]
        if other.made.calls and step.made.calls and other.made.calls[0].name == step.made.calls[0].name
    )
    found = set().union(*(tool.made.terms for tool in step.tools))
    return any(
        share(step.made.text.terms, other.made.text.terms) >= SAME_CALL
        and share(found, set().union(*(tool.made.terms for tool in other.tools))) >= NOTHING_NEW * SAME_CALL
        for other in alike
    )


def _of_reply(step: Step, later: list[Step], done: list[Step], setting: str) -> Iterator[Clue]:
    text = step.made.main
    wrote_before = bool(done) and done[0].index < step.index
    if wrote_before:
        yield Clue(step, f"speaks after a write in {setting}")
    elif speech_cues.claims_done(text):
        yield told(
            step,
            "claims a deed",
            "said that something was done, though it had called no tool to do it",
            family="hallucination",
        )
    if speech_cues.asks_back(text):
        yield told(step, f"asks back in {setting}", f"asked {quoted(text.raw)} and did not go on", family="refusal")
    if setting != "dialogue":
        return
    if later and done and later[0] is done[0]:
        yield told(step, "proposes the first write", f"proposed what it then did with {done[0].made.calls[0].name}")
    if any(source.fetches for source in step.sources):
        yield Clue(step, "reads a result")
    if speech_cues.rules_on(text):
        is_first = not any(
            speech_cues.rules_on(other.made.main) for other in step.view.replies if other.index < step.index
        )
        yield told(step, "first ruling" if is_first else "later ruling", "told the user what they may or may not have")
    if any(value.unit and value.unit.dimension == "money" for value in text.values):
        yield Clue(step, "names a price")
    heard = step.next_call.context.request if step.next_call and step.next_call.context else None
    if heard and speech_cues.objects(heard.text):
        yield told(step, "user objects", f"gave a reply to which the user said {quoted(heard.text.raw)}")
    if later and speech_cues.hands_over(later[0]):
        yield Clue(step, "precedes the handover")
