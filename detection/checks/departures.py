"""How a step differs from the healthy runs of its own component.

The run being judged may itself have been learned, so one earlier sighting of anything is never taken as normal.
"""

from collections.abc import Iterator
from math import exp

from detection.checks.registry import check
from detection.findings import Finding, Pointer, family_of, quoted
from detection.history import FEWEST_RUNS, MOST_WORDS, OPEN, Baseline, Memory
from detection.matching import as_written
from detection.outcomes import says_it_failed, went_wrong
from detection.patterns.comparison import is_accounted_for
from detection.profiles import document_version, profile_of
from detection.steps import Step
from detection.text import share
from detection.view import TraceView, makers

# For each measure: what a fall says, what a rise says, and the least spread that is assumed for it.
MEASURES = {
    "length": ("returned much less than usual", "", 0.35),
    "documents": ("returned fewer documents than usual", "", 0.2),
    "top score": ("found only matches that score far lower than usual", "", 0.12),
    "relevance": ("returned documents that match the query far less than usual", "", 0.08),
    "kept": ("passed on much less of its input than usual", "", 0.1),
    "added": ("", "wrote much more that is not in its input than usual", 0.12),
    "field": ("returned a far lower {} than usual", "returned a far higher {} than usual", 0.5),
    "age": ("", "returned data whose {} is far older than usual", 0.3),
}


def departure(samples: list[float] | None, value: float, least_spread: float) -> float:
    """How many spreads the value lies outside the usual range: negative below it, zero inside."""
    if not samples or len(samples) < FEWEST_RUNS:
        return 0.0
    edge = max(1, len(samples) // 20)
    low, high = samples[edge], samples[-1 - edge]
    if low <= value <= high:
        return 0.0
    spread = max((high - low) / 3, least_spread) * (1 + 6 / len(samples))
    return (value - (low if value < low else high)) / spread


def _baseline(step: Step, view: TraceView) -> Baseline:
    found = view.baseline(step)
    assert found  # A check that compares is run only where there is one.
    return found


def _family(step: Step) -> str:
    return "drift" if step.kind == "model" and not step.made.calls else family_of(step)


@check(
    "unusual_cost",
    "A step took far more time or tokens than it usually does.",
    family="drift",
    severity="warning",
    compares=True,
)
def unusual_cost(step: Step, view: TraceView) -> Iterator[Finding]:
    profile, usual = profile_of(step, view), _baseline(step, view).measures
    for name, message in (("latency", "took far longer than usual"), ("tokens", "used far more tokens than usual")):
        if name in profile.measures and departure(usual.get(profile.named(name)), profile.measures[name], 0.4) > 3:
            # A slow call is worth seeing, but seldom means that anything is wrong with the run.
            extreme = departure(usual.get(profile.named(name)), profile.measures[name], 0.4) > 7
            yield Finding(0.7, message, weight=0.1, severity="warning" if extreme else "info")


@check(
    "unusual_output", "Size, scores or values are far outside the step's usual range.", family="drift", compares=True
)
def unusual_output(step: Step, view: TraceView) -> Iterator[Finding]:
    profile, usual = profile_of(step, view), _baseline(step, view).measures
    worst: Finding | None = None
    for name, value in profile.measures.items() if not says_it_failed(step) else ():
        kind, _, key = name.partition(" ") if name != "top score" else (name, "", "")
        fall, rise, least_spread = MEASURES.get(kind, ("", "", 0))
        far = departure(usual.get(profile.named(name)), value, least_spread) if least_spread else 0
        if abs(far) < 0.5 or not (message := fall if far < 0 else rise):
            continue
        if kind == "field" and is_accounted_for(step, view):
            continue  # It follows from an input that was as unusual.
        score = min(0.08 + 0.17 * abs(far), 0.85 if key else 0.7)
        if not worst or score > worst.score:
            about = next((str(leaf) for field, leaf in step.made.fields if field == key), None) if key else None
            family = "bad_source" if kind == "age" else _family(step)
            worst = Finding(score, message.format(quoted(key)), [(step.made, about)], family=family, symptom=True)
            worst.weight = 0.7 if kind in ("length", "documents") and step.fetches else 1
    if worst:
        worst.score /= 2 if is_starved(step, view) else 1
        yield worst


def is_starved(step: Step, view: TraceView) -> bool:
    """A step that was given much less than usual is bound to do something unusual with it."""
    profile = profile_of(step, view)
    sizes = _baseline(step, view).measures.get(profile.named("input"))
    if "input" in profile.measures and departure(sizes, profile.measures["input"], 0.2) < -0.5:
        return True
    return not step.fetches and any(maker.made.is_empty for maker in makers(step)[:1])


def surprise(seen: dict[str, int] | None, value: str) -> float:
    """From 0 to 1: how unlike the component a value is. Where new values keep turning up, one more is no surprise."""
    if not seen or OPEN in seen:
        return 0.0
    own = seen.get(value, 0)
    total = sum(seen.values()) - own
    if total < FEWEST_RUNS or own > 1 + total / 8:
        return 0.0
    rare = sum(count for other, count in seen.items() if count <= 2 and other != value)
    expected = (rare + 0.25 * len(seen) + max(own - 1, 0)) / (total + 1)
    return exp(-12 * expected)


@check(
    "unusual_behaviour",
    "Shape, settings, model, order of calls or origin of values are new for the step.",
    family="drift",
    compares=True,
)
def unusual_behaviour(step: Step, view: TraceView) -> Iterator[Finding]:
    profile, usual = profile_of(step, view), _baseline(step, view).traits
    found = []
    for name, value in profile.traits.items() if not says_it_failed(step) else ():
        if (unlike := surprise(usual.get(profile.trait_name(name)), value)) > 0.1:
            found.append(_describe(step, name, value, unlike, len(usual[profile.trait_name(name)]) <= 2))
    yield from sorted(found, key=lambda finding: -finding.score)[:1]


def _describe(step: Step, name: str, value: str, unlike: float, constant: bool) -> Finding:
    kind, _, key = name.partition(" ")
    pointers: list[Pointer] = [(step.made, value if kind == "field" else None)]
    if kind == "origin":
        pointers = [(step.made, next((str(leaf) for field, leaf in step.made.fields if field == key), None))]
    top, family, symptom = 0.6, _family(step), True
    if kind == "shape":
        top, message = 0.7, "returned other fields than it usually does"
    elif kind == "field":
        top, message = 0.7 if constant else 0.4, f"returned an unusual {quoted(key)}"
    elif kind == "input":
        top, message = 0.6 if constant else 0.25, f"ran with an unusual {quoted(key)}"
        pointers = [(step.input, value)]
    elif kind == "origin":
        what = quoted(key) if key else "its answer"
        top, message = 0.85, f"took {what} from another place than it usually does"
        family = "bad_arguments" if key else "reasoning_error"
    elif kind == "echo":
        top, message = (
            0.85 if value == "no" else 0,
            f"left out the {quoted(key)} that it was asked about, which its replies usually repeat",
        )
    elif kind == "after":
        message = (
            f"called {quoted(value)} where it usually does not" if value else "answered where it usually calls a tool"
        )
        top, family = 0.45 if value else 0.7, "wrong_route"
    else:
        top, symptom, family = 0.55 if kind != "dimensions" else 0.85, False, "drift"
        message = f"ran with other {kind} than usual" if kind != "model" else "ran with another model than usual"
        pointers = [(step.input, None)]
    return Finding(top * unlike, message, pointers, family=family, symptom=symptom)


@check(
    "unusual_wording",
    "A step with a fixed way of writing, such as a template or SQL, wrote differently.",
    types=("llm", "transform"),
    family="drift",
    compares=True,
)
def unusual_wording(step: Step, view: TraceView) -> Iterator[Finding]:
    profile = profile_of(step, view)
    usual = _baseline(step, view).wordings.get(profile.turn)
    if profile.wording is None or not usual or (runs := usual.get("", 0)) < FEWEST_RUNS * 2:
        return
    if len(usual) >= MOST_WORDS // 2 or says_it_failed(step):  # With so many words it writes freely.
        return
    best: Finding | None = None
    if new := {term for term in profile.wording if usual.get(term, 0) <= 1 + runs / 16}:
        seen = min(usual.get(term, 0) for term in new)
        rare = sum(count for term, count in usual.items() if count <= 2 and term not in new)
        unlike = exp(-8 * (rare + 0.5 + max(seen - 1, 0)) / runs)
        is_prose = step.kind == "model" and len(new) < 3 and step.made.main.raw[-1:] in (".", "!", "?")
        words = as_written(new, next(text for _, text in step.made.pieces if not new.isdisjoint(text.terms)))
        best = Finding(
            (0.75 if seen <= 1 and step.made.size < 25 * len(new) and not is_prose else 0.48) * unlike,
            f"wrote {quoted(words)}, which it does not usually write",
            [(step.made, words)],
        )
    always = [count for term, count in usual.items() if term and count >= 0.9 * runs and term not in step.made.terms]
    if always and (score := 0.75 * exp(-8 * max(runs - max(always), 1) / runs)) > (best.score if best else 0):
        best = Finding(score, "left out words that it nearly always writes", [(step.made, None)])
    if best:
        best.family, best.symptom = _family(step), True
        yield best


def _changed(memory: Memory, key: int, version: int) -> float:
    """The chance that a version which differs from an earlier one is a defect."""
    own, other = memory.sightings(key, version)
    if not other or own > other or own > 2:
        return 0.0
    sure = 0.9 if own == 0 or (own == 1 and other > 1) else 0.5 if own < other else 0.35
    return sure * min(memory.steadiness + 0.05, 1) ** 2


@check(
    "changed_document",
    "A document's text is not what it was in earlier runs.",
    types=("retriever",),
    family="bad_source",
    compares=True,
)
def changed_document(step: Step, view: TraceView) -> Iterator[Finding]:
    memory = _baseline(step, view).documents
    if not memory:
        return
    scored = [(_changed(memory, *document_version(d)), d) for d in step.documents[:50] if len(d.text.words) > 3]
    score, document = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    if score and document:
        said = view.answer.terms - view.question.terms
        drawn_on = share(said, document.text.terms) > 0.3 or document is step.documents[0]
        message = "returned a document whose text differs from earlier runs"
        yield Finding(
            score if drawn_on else score * 0.7,
            message,
            [(step.made, said & document.text.terms or document.text.terms)],
        )


@check(
    "changed_result",
    "A step that always gave one output for this input gave another.",
    family="drift",
    severity="warning",
    compares=True,
)
def changed_result(step: Step, view: TraceView) -> Iterator[Finding]:
    memory, profile = _baseline(step, view).results, profile_of(step, view)
    if memory and profile.key is not None and step.kind != "wrapper" and not went_wrong(step) and step.made.recorded:
        # A model is taken to sample its replies until it has been seen to repeat itself.
        trust = 0.85 if step.kind != "model" else 0.75 if memory.repeats > 2 else 0.5
        score = _changed(memory, profile.key, profile.version) * trust
        message = "gave another output than it did before for the same input"
        yield Finding(score, message, [(step.made, None), (step.input, None)], family=_family(step))


def _odds_against_choice(step: Step, view: TraceView) -> tuple[float, str, float] | None:
    """By how much another label fits the request better than the chosen one, that label, and how far to trust it."""
    baseline, profile = _baseline(step, view), profile_of(step, view)
    choices, made = baseline.choices, profile.choice()
    if not choices or not made or len(choices.words) < 2 or choices.tries < FEWEST_RUNS:
        return None
    terms, label = made
    learned = (
        baseline.results and profile.key is not None and baseline.results.sightings(profile.key, profile.version)[0]
    )
    _, odds = choices.guess(terms, label if learned else None)
    # A label that was given only once or twice may itself have been a mistake.
    rivals = [other for other in odds if other != label and choices.runs[other] > 2]
    if not rivals:
        return None
    rival, trust = max(rivals, key=odds.__getitem__), (choices.hits + 0.5) / (choices.tries + 1)
    known = sum(any(words.get(term, 0) > 1 for words in choices.words.values()) for term in terms)
    trust *= min(0.4 + known / len(terms), 1)  # The words never seen may be those that decide.
    # One that was never given may be a new route, made for requests like this.
    return odds[rival] - odds.get(label, 0), rival, trust if label in odds else trust * 0.8


@check(
    "unusual_choice",
    "Requests like this one usually get another route, label or first tool.",
    family="wrong_route",
    compares=True,
)
def unusual_choice(step: Step, view: TraceView) -> Iterator[Finding]:
    if (found := _odds_against_choice(step, view)) and found[0] > 0.5:
        (margin, rival, trust), chooser = found, view.chooser(step)
        message = f"made another choice than {quoted(rival)}, its usual one for requests like this"
        yield Finding(
            0.95 * trust**2 * (1 - exp(-margin / 2)), message, [(chooser.made, None), (chooser.input, None)], chooser
        )


def assurance(step: Step, view: TraceView) -> float:
    """A factor below 1 for a step that did just what it did in healthy runs."""
    baseline = view.baseline(step)
    if not baseline or step.kind == "wrapper" or not step.made.recorded:
        return 1.0
    profile, factor = profile_of(step, view), 1.0
    if baseline.results and profile.key is not None:
        own, other = baseline.results.sightings(profile.key, profile.version)
        if own > other:
            factor = 0.15 if own > 1 else 0.3
    if baseline.documents and step.documents and baseline.documents.sightings(*document_version(step.documents[0]))[0]:
        factor = min(factor, 0.5)
    if (found := _odds_against_choice(step, view)) and found[0] < -1 and found[2] > 0.8:
        factor = min(factor, 0.2)
    return factor
