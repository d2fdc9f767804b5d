"""Whether what the request was about survives into the queries and tool calls made for it."""

import re
from collections.abc import Iterator

from msgspec import Struct

from detection.checks.registry import check
from detection.findings import Finding, quoted
from detection.grounding.words import is_unspaced
from detection.guesses import is_untyped
from detection.matching import as_written, derivable, look_alike, script
from detection.outcomes import gives_nothing, went_wrong
from detection.steps import Step
from detection.text import Text, absent, share
from detection.view import TraceView, makers

MOST_LOOKUPS = 40
SHORT_QUESTION = 14  # In terms. A query for a longer one is meant to drop most of it.
_PROGRAM = re.compile(r"\b(?:select|match)\b.{1,400}?\b(?:from|return)\b", re.I | re.S)
_CODE = re.compile(r"(?:^|[ '])(?!AND|OR|IN|BY|NOT|IS|AS)[A-Z]{2,3}(?:$|[ '])")


class _Gap(Struct, kw_only=True):
    """How the lookups fall short of the request, in terms."""

    asked: set[str]
    lost: set[str]  # In the request and in no lookup.
    unfound: set[str]  # Nor in any result.
    keys: set[str]
    searches: bool  # Else all are tool calls.
    several: bool


@check(
    "lost_subject",
    "A query, plan or call lost or changed what the request was about.",
    types=("llm", "transform"),
    family="bad_query",
    once=True,
)
def lost_subject(_: Step, view: TraceView) -> Iterator[Finding]:
    # What comes after the answer sends or stores it.
    before = [step for step in view.work if not view.answerer or step.index <= view.answerer.index]
    lookups = [step for step in before if _looks_up(step)][:MOST_LOOKUPS] if view.subject else []
    written = {lookup: writer for lookup in lookups if (writer := _writer(lookup))}
    if not written:
        return
    asked = _asked(lookups, written, view)
    if not (lost := absent(view.subject, asked)):
        return
    searches = any(lookup.kind != "tool" for lookup in written)
    gap = _Gap(
        asked=asked,
        lost=lost,
        unfound=absent(lost, set().union(*(lookup.made.terms & lost for lookup in lookups))),
        keys=view.keys if searches else {key for key in view.keys if len(key) > 1},
        searches=searches,
        several=len(written) > 1,
    )
    if not searches and not gap.keys & gap.unfound:
        yield from _unused_column(written, lost, view)
        return
    losers = dict.fromkeys(filter(None, (_loser(writer, lost & gap.keys or lost) for writer in written.values())))
    foreign = {step: _foreign(step, asked, lost & gap.keys if gap.keys else None) for step in losers}
    # Code that picks a tool's arguments out of a record is meant to leave the rest.
    others = [step for step in losers if searches or step.kind != "code" or not isinstance(step.made.data, dict)]
    culprits = ([step for step in losers if foreign[step]] or others)[: 1 if searches else 3]
    for finding in filter(None, (_judge(step, foreign[step], gap, view) for step in culprits)):
        finding.score /= len(culprits)
        yield finding


def _looks_up(step: Step) -> bool:
    return (
        (step.fetches or step.kind == "embedding")
        and step.input.recorded
        and not (step.failed and step.kind == "search")
    )


def _asked(lookups: list[Step], written: dict[Step, Step], view: TraceView) -> set[str]:
    sent = [_sent(lookup, writer, view) for lookup, writer in written.items()]
    sent += [
        step.input.terms for step in lookups if step not in written and step.kind == "search" and not went_wrong(step)
    ]
    sent += [taker.input.terms for writer in set(written.values()) for taker in _delegates(writer, lookups)]
    sent += [view.texts[key].terms for lookup in written for key, _ in lookup.input.fields[:8] if lookup.kind == "tool"]
    if gives_nothing(view.answer):  # A plan may hold questions that the run never came to.
        sent += [step.made.terms for step in view.before(next(iter(written)), 4) if _is_plan(step)]
    return set().union(*sent)


def _delegates(writer: Step, lookups: list[Step]) -> Iterator[Step]:
    """Agents and steps of no known type that were handed a part of a plan, and may have looked it up unseen."""
    for taker in writer.consumers:
        is_part = share(taker.input.terms, writer.made.terms) > 0.6 and not writer.made.terms <= taker.input.terms
        opaque = is_untyped(taker) or taker.type == "agent"
        if is_part and opaque and not any(taker.first <= lookup.index <= taker.index for lookup in lookups):
            yield taker


def _is_plan(step: Step) -> bool:
    return step.kind == "model" and len(step.made.passages) > 1


def _may_reword(step: Step, gap: _Gap, view: TraceView) -> bool:
    """It kept the names, or split the question, or completed a follow-up from what was said before."""
    from_history = step.made.terms & step.input.terms - view.question.terms
    follows_up = len(view.subject) < 6 and bool(from_history) and len(step.input.chat) > 2
    return bool(gap.keys) or gap.several or _is_plan(step) or follows_up or _keeps_unspaced_name(step, view)


def _keeps_unspaced_name(step: Step, view: TraceView) -> bool:
    """Chinese and Japanese have no capitals to show a name by; four characters kept together most often are one."""
    kept = "".join("k" if is_unspaced(pair) and pair in step.made.terms else " " for pair in view.question.words)
    return "kkk" in kept


def _judge(step: Step, foreign: set[str], gap: _Gap, view: TraceView) -> Finding | None:
    lost_keys = gap.keys & gap.lost
    # A translation keeps no word but the names that were already in the other script.
    translated = script(step.made.main) != script(view.question)
    if not step.made.size or (translated and not (foreign and any(map(str.isascii, lost_keys)))):
        return None
    if gap.searches:
        score = _search_score(view, gap.lost, gap.unfound, bool(foreign))
        if step.kind == "model" and not foreign and not lost_keys and _may_reword(step, gap, view):
            # A translation or a paraphrase puts other words in place of those that it drops.
            score /= 5 if len(step.made.terms - view.question.terms) >= len(gap.lost) else 2
        if not foreign and isinstance(step.made.data, dict) and len(step.made.data) > 2 and not step.made.calls:
            score = min(score, 0.45)  # It takes fields out of the request, and is meant to leave the rest.
    else:
        score = _call_score(step, view, gap.unfound, bool(foreign))
    if not foreign and step.made.calls and (gives_nothing(view.answer) or view.steps[-1].failed):
        score /= 3  # The run ended before it came to that.
    words = as_written(gap.keys & gap.unfound or lost_keys or gap.unfound or gap.lost, view.question)
    message = f"left {quoted(words)} out of what was looked up"
    if foreign:
        message = (
            f"asked about {quoted(as_written(foreign, _holder(step, foreign)))} where the request has {quoted(words)}"
        )
    family = "guardrail_block" if step.type == "guardrail" else None if gap.searches else "bad_arguments"
    return Finding(score, message, [(step.input, words), (step.made, foreign or gap.asked)], step, family)


def _unused_column(written: dict[Step, Step], lost: set[str], view: TraceView) -> Iterator[Finding]:
    """A query that leaves out a word which both the question and the schema have."""
    for lookup, writer in written.items():
        model = _loser(writer, lost) if _PROGRAM.search(lookup.input.main.raw) else None
        if not model or model.kind != "model":
            continue
        others = (
            s.terms
            for _, text in model.input.pieces
            for s in text.sentences
            if "(" in s.raw and not view.subject <= s.terms
        )
        if unused := lost & set().union(*others):
            words = as_written(unused, view.question)
            message = f"left {quoted(words)} out of its query, though the schema has it"
            yield Finding(0.45, message, [(model.input, words), (model.made, None)], model, "bad_arguments")


def _search_score(view: TraceView, lost: set[str], unfound: set[str], swapped: bool) -> float:
    subject, keys = view.subject, view.keys
    kept, mattered = 1 - len(lost) / len(subject), len(unfound) / len(lost)
    score = 0.0
    if kept == 0:
        score = 0.9 if len(subject) > 2 and mattered > 0.5 else 0.55
    elif kept <= 0.5 and len(subject) <= SHORT_QUESTION:
        score = 0.6 + 0.3 * mattered if kept < 0.35 else 0.3 + 0.25 * mattered
    elif kept < 0.8:
        score = 0.1 + 0.15 * mattered
    if keys & lost:
        whole = keys <= lost
        score = max(score, 0.25 + 0.3 * whole) + (0.2 if keys & unfound else 0) + (0.3 if swapped else 0)
    return min(score, 0.89)


def _call_score(step: Step, view: TraceView, unfound: set[str], swapped: bool) -> float:
    """Calls rightly leave out much of a request, such as who asks, and rightly turn Paris into CDG."""
    if swapped:
        return 0.82
    written = " ".join(str(leaf) for _, leaf in step.made.fields[:20])
    recoded = step.made.numbers - step.given_terms or _CODE.search(
        written if step.made.calls else written.partition("WHERE")[2]
    )
    claimed = not view.answer.terms.isdisjoint(view.keys & unfound)  # The answer speaks of what nobody looked up.
    return 0.3 if recoded else 0.8 if claimed and _PROGRAM.search(written[:2000]) else 0.42


def _writer(lookup: Step) -> Step | None:
    for maker in makers(lookup):
        writes = maker.kind in ("model", "code") and lookup.sources.get(maker) != "order"
        verbatim = any(text is maker.made.main for _, text in lookup.input.pieces)
        if writes and (verbatim or not maker.made.terms.isdisjoint(lookup.input.terms)):
            return maker
    return None


def _sent(lookup: Step, writer: Step, view: TraceView) -> set[str]:
    """A step that is handed a whole state has the question too, but searches with what was written for it."""
    has_both = any(text is view.question for _, text in lookup.input.pieces) and len(lookup.input.pieces) > 1
    if has_both and any(text is writer.made.main for _, text in lookup.input.pieces) and not writer.label:
        return writer.made.terms
    return lookup.input.terms


def _loser(step: Step | None, lost: set[str]) -> Step | None:
    """Going back from the step that wrote a query, the one that was given the terms and did not pass them on."""
    for _ in range(8):
        if step is None:
            break
        earlier = [
            m for m in makers(step) if m.kind in ("model", "code") and not m.made.terms.isdisjoint(step.made.terms)
        ]
        holders = [maker for maker in earlier if step.made.terms <= maker.made.terms] if step.kind == "code" else []
        if step.picks_a_field and holders:
            step = min(holders, key=lambda holder: holder.made.size)
            continue
        inherited = bool(holders)
        had = share(lost, step.input.terms) >= 0.5 if step.input.recorded else not earlier
        if had and not (inherited and all(lost.isdisjoint(maker.made.terms) for maker in earlier)):
            return step
        step = earlier[-1] if earlier else None
    return None


def _foreign(step: Step, asked: set[str], lost: set[str] | None) -> set[str]:
    """Names and numbers that the step put into a lookup without having been given them, in place of lost ones."""
    new = (step.made.terms & asked) - step.given_terms
    if not new:
        return new
    values = [step.texts[leaf] for _, leaf in step.made.fields if isinstance(leaf, str)]
    # Keywords such as SELECT are written in capitals and name nothing.
    names = {name for text in values for name in text.names if not as_written({name}, text).isupper()}
    numbers = {number for number in step.made.numbers if len(number) > 2}
    if lost is None:
        return new & names
    old = {term for term in lost if not term.isalpha()}
    numbers = {number for number in numbers if "." not in number or not derivable(number, step.input.numbers)}
    # Code may work a number out, so there only a near miss counts.
    numbers = {n for n in numbers if any(look_alike(n, o) or (step.kind == "model" and len(n) == len(o)) for o in old)}
    return new & (numbers | (names if lost - old else set()))


def _holder(step: Step, terms: set[str]) -> Text:
    return next(text for _, text in step.made.pieces if not terms.isdisjoint(text.terms))


@check(
    "stale_input",
    "A lookup went on from an older result, and the latest one was never used.",
    types=("retriever", "tool"),
    family="bad_query",
)
def stale_input(step: Step, view: TraceView) -> Iterator[Finding]:
    writer = _writer(step) if len(view.runs_of(step)) > 2 and step.input.size < SHORT_QUESTION * 2 else None
    if not writer or writer.kind != "code":
        return
    readers = [s for s in view.before(writer, 12) if s.kind == "model" and any(source.fetches for source in s.sources)]
    results = [reader.made.terms - view.question.terms for reader in readers[-2:] if reader.made.size <= SHORT_QUESTION]
    if readers and share(step.input.terms, readers[-1].made.terms) == 1:
        return  # The latest model wrote this very query.
    if len(results) == 2 and results[0] and results[0] <= step.input.terms and results[1] - results[0]:
        later = (other for other in (step, *view.after(step, 12)) if other.fetches)
        if not gives_nothing(readers[-1].made.main) and not any(results[1] <= other.input.terms for other in later):
            message = f"used an older result in place of {quoted(readers[-1].made.main.raw)}"
            yield Finding(0.8, message, [(writer.made, results[0]), (readers[-1].made, None)], writer)
