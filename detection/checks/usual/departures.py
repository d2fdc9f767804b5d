"""Where a step departs from its component's healthy runs. That is never proof, so none of these fails a run."""

from collections.abc import Iterator

from detection.baselines.profile import digest, profile_of
from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.soft_errors import gives_nothing
from detection.run.steps import Step
from detection.run.view import TraceView

LEVELS = {"never": 0.045, "seldom": 0.1}  # By the chance that a healthy run breaks the pattern.
STRANGE, MOST_PATTERNS = 0.06, 3
DECISIVE = 4  # Log-odds.
WORDING = ("manner", "given", "made", "words", "request", "new")  # Kinds of topic.
COSTS = ("time", "tokens")


@check(
    "broken_pattern",
    "The output does not follow from the input as it does in healthy runs: a value, a formula, an order, a shape.",
    family="drift",
    severity="warning",
    compares=True,
)
def broken_pattern(step: Step, view: TraceView) -> Iterator[Observation]:
    return _departures(step, view, of_wording=False)


@check(
    "unusual_wording",
    "A model's reply is put differently from its healthy ones. A model is free to do that, so it only ranks suspects.",
    types=("llm",),
    family="drift",
    severity="info",
    compares=True,
)
def unusual_wording(step: Step, view: TraceView) -> Iterator[Observation]:
    return _departures(step, view, of_wording=True)


def _departures(step: Step, view: TraceView, *, of_wording: bool) -> Iterator[Observation]:
    assert step.baseline
    if view.is_open_ended:
        return
    is_prose = not (step.made.calls or isinstance(step.made.data, dict | list))
    speaks = is_prose and (step is view.author or step.is_answered or step.acts)  # An agent may think aloud as it acts.
    if of_wording and not speaks:
        return
    profile = profile_of(step)
    window = step.baseline.windows.get(digest(profile.phase))
    if (
        not window
        or step.baseline.has_done(profile)
        or (step.kind == "model" and not step.acts and gives_nothing(step.made.main))
    ):
        return
    cues, topics, facts = profile.patterns
    facts = {key: true for key, true in facts.items() if (speaks and topics[key].kind in WORDING) == of_wording}
    broken = sorted(window.broken(profile.identity, cues.keys(), facts))
    # A component whose healthy runs often do something new, or a strange input, makes any pattern less sure.
    slack = window.novelty() / 2 + STRANGE * window.lacks_a_usual_cue(cues.keys()) if broken else 0
    for doubt, key, cue in broken[:MOST_PATTERNS]:
        topic, shown = topics[key], str(topics[key].shown)
        level = next((name for name, most in LEVELS.items() if doubt + slack < most), "rarely")
        given = f" for {quoted(view.question.as_written({cues[cue]}))}" if cue and cues[cue] in view.subject else ""
        pointers: list[Pointer] = [(step.made, shown or None), (step.news, shown or None)]
        message = f"{topic.telling.format(quoted(shown))}, unlike its healthy runs{given}"
        yield Observation(f"{topic.kind}_{level}", message, pointers)


@check(
    "unusual_output",
    "Size, scores or values are outliers among the step's healthy runs.",
    family="drift",
    severity="warning",
    compares=True,
)
def unusual_output(step: Step, view: TraceView) -> Iterator[Observation]:
    for name, deviation in _outliers(step, of_cost=False):
        kind, more = name.partition(" ")[0], "higher" if deviation > 0 else "lower"
        yield Observation(f"{kind}_{more}", f"has a far {more} {name} than in its healthy runs", [(step.made, None)])


@check(
    "unusual_cost",
    "A step took far more time or tokens than it usually does.",
    family="drift",
    severity="warning",
    compares=True,
    rules=dict.fromkeys(COSTS, "info"),
)
def unusual_cost(step: Step, view: TraceView) -> Iterator[Observation]:
    for name, deviation in _outliers(step, of_cost=True):
        if deviation > 0:
            yield Observation(name, f"took far more {name} than in its healthy runs")


def _outliers(step: Step, *, of_cost: bool) -> Iterator[tuple[str, float]]:
    assert step.baseline
    profile = profile_of(step)
    for name in profile.measures:
        if (name in COSTS) == of_cost and (deviation := step.baseline.outlier(profile, name)):
            yield name, deviation


@check(
    "changed_result",
    "A step that always gave one output for this input gave another.",
    types=("tool", "retriever", "reranker", "transform", "decision"),
    family="drift",
    severity="warning",
    compares=True,
)
def changed_result(step: Step, view: TraceView) -> Iterator[Observation]:
    assert step.baseline
    profile = profile_of(step)
    if step.news.pieces and step.baseline.has_changed(profile.input, profile.output):
        message = "gave another result than it did before for the same input"
        yield Observation("tool" if step.kind == "tool" else "other", message, [(step.made, None), (step.news, None)])


@check(
    "changed_document",
    "A document's text is not what it was in earlier runs.",
    types=("retriever",),
    family="bad_source",
    severity="warning",
    compares=True,
)
def changed_document(step: Step, view: TraceView) -> Iterator[Observation]:
    assert step.baseline
    profile = profile_of(step)
    for document, key, version in profile.documents:
        if step.baseline.has_changed(key, version):
            message = f"returned another text for {quoted(document.id or document.text.raw)} than in earlier runs"
            yield Observation("changed", message, [(step.made, document.text.raw)])


@check(
    "unusual_choice",
    "Requests like this one usually get another route, label or first tool.",
    types=("decision", "llm", "transform"),
    family="wrong_route",
    severity="warning",
    compares=True,
)
def unusual_choice(step: Step, view: TraceView) -> Iterator[Observation]:
    assert step.baseline
    profile = profile_of(step)
    if profile.choice and step.baseline.odds_against(profile.choice, view.subject, profile.identity) > DECISIVE:
        message = f"chose {quoted(profile.choice)}, which requests like this one do not get"
        yield Observation("other", message, [(step.made, None), (step.news, view.subject)])
