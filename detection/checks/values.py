"""Whether code that only has to pass a value on, such as a parser or a formatter, leaves it as it was."""

import re
from collections import Counter
from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Finding, quoted
from detection.matching import as_written, derivable, look_alike, negations, rounds_to
from detection.outcomes import gives_nothing, went_wrong
from detection.payload import Payload
from detection.steps import Step
from detection.text import Text, is_number
from detection.view import TraceView

MOST_WORDS = 5000
LONGEST_COPY = 400  # In words, of a text that is compared with its original word by word.
# Numbers that code counts for itself.
_OWN_COUNT = re.compile(
    r"(?:^|_)(?:count|n|num|len|length|index|step|turn|tokens|words|chars|score|k|ms|version|timestamp|at)(?:_|$)"
)
_ISO_DATE = re.compile(r"\d(?<!\w.)\d{3}-\d\d-\d\d\b")
_NEGATIVE = re.compile(r"[-−](?<![\w.)-].)(\d+(?:\.\d+)?)")
_TITLED = re.compile(r"(?<=[ '\"])[A-Z][a-z]{2,}")
_MASK = re.compile(r"\*{3,}|█+|X{4,}|[\[<](?:[A-Z_]{3,20}|redacted|removed|masked)(?:_\d+)?[\]>]")


@check(
    "altered_value",
    "A parser or other code changed a number, a name, a date or a negation.",
    types=("transform", "reranker", "chain"),
    family="altered_value",
)
def altered_value(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.failed or step.fetches or not step.made.pieces or step.partial or step.made.size > MOST_WORDS:
        return
    if step.kind == "wrapper" and step is not view.last and not step.consumers:
        return
    given = [payload for payload in step.given if payload.pieces]
    if step.kind == "wrapper":
        given = [source.made for source, how in step.sources.items() if how == "returned"]
    if not given:
        return
    if finding := _masked(step, given, view):
        yield finding
        return
    for find in (_changed_field, _changed_number, _changed_wording, _changed_case, _changed_date_or_sign):
        if finding := find(step, given):
            if step.kind == "wrapper":  # A parent may add anything to what its children made.
                finding.score *= 0.95 if finding.score > 0.8 else 0.4
            yield finding
            return


def _known(step: Step) -> set[str]:
    if step.kind != "wrapper":
        return step.given_terms
    return step.input.terms.union(*(child.output.terms for child in step.children))


def _masked(step: Step, given: list[Payload], view: TraceView) -> Finding | None:
    for _, text in step.made.pieces:
        found = _MASK.search(text.raw) if any(mark in text.raw for mark in ("*", "[", "<", "█", "XXXX")) else None
        if not found or any(found[0] in piece.text.raw for payload in given for piece in payload.pieces):
            continue
        original = _original(text, given)
        if original and (lost := original[1].terms - step.made.terms):
            # An address, a card or a phone number is what masking is for.
            private = "@" in original[1].raw or re.search(r"\d[\d -]{7,}\d", _ISO_DATE.sub("", original[1].raw))
            harmed = found[0] in view.answer.raw or gives_nothing(view.answer)
            harmed = harmed and (
                step is view.answerer or not lost.isdisjoint(view.subject) or original[1] is not view.question
            )
            words = as_written(lost, original[1])
            pointers = [(step.made, found[0]), (original[0], words)]
            return Finding(
                0.2 if private else 0.82 if harmed else 0.48,
                f"masked {quoted(words)}",
                [*pointers],
                family="guardrail_block",
            )
    return None


def _original(text: Text, given: list[Payload]) -> tuple[Payload, Text] | None:
    """The given text that this one is most nearly a copy of."""
    words, best, found = set(text.words), 0.0, None
    for payload in given:
        for _, other in payload.pieces[:100]:
            theirs = (
                set(other.words)
                if (len(other.words) <= 6 * len(text.words) and not text.terms.isdisjoint(other.terms))
                or len(other.words) < 30
                else set()
            )
            if theirs and (likeness := len(words & theirs) / len(words | theirs)) > best:
                best, found = likeness, (payload, other)
    return found if best > 0.15 else None


def _changed_number(step: Step, given: list[Payload]) -> Finding | None:
    if not step.made.numbers or not (new := step.made.numbers - _known(step)):
        return None
    for key, leaf in step.made.fields:
        if _OWN_COUNT.search(key) and not isinstance(leaf, str):
            new -= step.texts[repr(leaf)].numbers
    had = set().union(*(payload.numbers for payload in given))
    lost = had - step.made.numbers
    best: Finding | None = None
    for number in sorted(new)[:12]:
        holder = next(text for _, text in step.made.pieces if number in text.terms)
        if f"[{number}]" in holder.raw or (len(number) == 1 and step.type == "prompt"):
            continue  # It numbers its sources.
        score, old = _judge_number(step, number, holder, given, lost)
        if score and (not best or score > best.score):
            source = next((payload for payload in given if old in payload.numbers), given[0])
            message = f"changed {quoted(old)} to {quoted(number)}" if old else f"added the number {quoted(number)}"
            best = Finding(score, message, [(step.made, {number}), (source, {old})])
    return best


def _judge_number(step: Step, number: str, holder: Text, given: list[Payload], lost: set[str]) -> tuple[float, str]:
    if old := _replaced(number, holder, given, lost):
        return (0.3 if is_number(old) and is_number(number) and rounds_to(float(old), number) else 0.88), old
    if derivable(number, lost, units=False):
        return 0.0, ""
    copies = step.type in ("parser", "guardrail", "prompt")
    if old := next((old for old in sorted(lost)[:200] if look_alike(old, number)), ""):
        scaled = old.replace(".", "").strip("0") == number.replace(".", "").strip("0")
        return (
            0.85 if copies and len(lost) < 8 and (not scaled or step.type == "prompt") else 0.6 if copies else 0.4
        ), old
    if not lost or len(number) < 2 or derivable(number, lost):
        return 0.0, ""
    return (0.65 if step.type == "parser" else 0.2), min(lost) if len(lost) == 1 else ""


def _replaced(word: str, holder: Text, given: list[Payload], lost: set[str]) -> str | None:
    """The lost word that stood between the same neighbours."""
    words = holder.words
    if word not in words or len(words) < 3:
        return None
    place = words.index(word)
    before, after = words[max(place - 2, 0) : place], words[place + 1 : place + 3]
    if len(before) + len(after) < min(len(words) - 1, 3) or all(map(is_number, before + after)):
        return None
    opening, closing = " ".join(("", *before, "")), " ".join(("", *after, ""))
    for text in (text for payload in given for _, text in payload.pieces if not lost.isdisjoint(text.terms)):
        parts = text.spaced.split(opening if before else closing, 50)
        for part in parts[1:] if before else parts[:-1]:
            old = part.partition(" ")[0] if before else part.rpartition(" ")[2]
            if old in lost and (not before or part.startswith(closing, len(old))):
                return old
    return None


@check(
    "miscopied_number",
    "A model repeated a phrase of its input with another number in it.",
    types=("llm",),
    family="hallucination",
)
def miscopied_number(step: Step, view: TraceView) -> Iterator[Finding]:
    text = step.made.main
    if step.partial or step.made.calls or not step.input.recorded or not (new := text.numbers - step.input.terms):
        return
    lost = {number for number in step.input.numbers - text.numbers if len(number) > 1}
    for number in sorted(new)[:6]:
        if (
            len(number) > 1
            and (old := _replaced(number, text, [step.input], lost))
            and _is_material(old, view)
            and not derivable(number, step.input.numbers, units=False)
        ):
            pointers = [(step.made, {number}), (step.input, {old})]
            yield Finding(0.8, f"wrote {quoted(number)} where its input has {quoted(old)}", [*pointers], symptom=True)
            return


def _is_material(number: str, view: TraceView) -> bool:
    """Whether a number came with the request or from a source, unlike one in an instruction or a worked example."""
    index = view.first_seen.get(number)
    return index is not None and (index < 0 or view.steps[index].type != "prompt")


def _changed_wording(step: Step, given: list[Payload]) -> Finding | None:
    text = step.made.main
    if not text.words or any(text is piece.text for payload in given for piece in payload.pieces):
        return None
    if step.type == "prompt" or len(text.words) > LONGEST_COPY or _is_joined(text, given):
        return None
    if not (found := _original(text, given)):
        return None
    payload, original = found
    added, removed = Counter(text.words) - Counter(original.words), Counter(original.words) - Counter(text.words)
    if removed.total() <= 2 >= added.total() and len(original.words) > 2 and negations(text) != negations(original):
        kept_grammar = sum(not word.isalpha() or len(word) < 4 for word in text.words) > 0
        pointers = [(step.made, None), (payload, original.terms)]
        return Finding(0.88 if kept_grammar else 0.5, "reversed the meaning with a negation", [*pointers])
    new, lost = text.terms - _known(step), original.terms - text.terms
    unused = (
        t
        for p in given
        for _, t in p.pieces
        if 0 < len(t.words) <= 4
        and t.names
        and t.terms.isdisjoint(step.made.terms)
        and any(s.made.said is t for s in step.sources)
    )
    if new & text.names and len(text.words) <= 20 and step.kind == "code" and (name := next(unused, None)):
        now = as_written(new & text.names, text)
        return Finding(
            0.82, f"wrote {quoted(now)} in place of {quoted(name.raw)}", [(step.made, now), (step.input, name.raw)]
        )
    if new and lost and max(added.total(), removed.total()) <= max(3, len(original.words) // 4) < len(original.words):
        named = bool(new & text.names and lost & original.names)
        old, now = as_written(lost, original), as_written(new, text)
        return Finding(
            0.85 if named else 0.4, f"changed {quoted(old)} to {quoted(now)}", [(step.made, now), (payload, old)]
        )
    return None


def _is_joined(text: Text, given: list[Payload]) -> bool:
    """Whether it is given texts, whole, with nothing but blank lines between them."""
    return {piece.text.raw for payload in given for piece in payload.pieces}.issuperset(text.raw.split("\n\n"))


def _changed_field(step: Step, given: list[Payload]) -> Finding | None:
    """A parser that reads structured text should give each key the value that it had there."""
    if step.type != "parser" or not isinstance(step.made.data, dict | list):
        return None
    for payload in given:
        for _, text in payload.pieces[:10]:
            read = Payload(payload.span_id, payload.field, text.raw, step.texts)
            if not isinstance(read.data, dict | list):
                continue
            before, after = _by_key(read), _by_key(step.made)
            for key in before.keys() & after.keys():
                if len(before[key]) == 1 == len(after[key]) and not (
                    before[key][0] <= after[key][0] or after[key][0] <= before[key][0]
                ):
                    message = f"gave {quoted(key)} another value than its input did"
                    return Finding(0.86, message, [(step.made, after[key][0]), (payload, before[key][0])])
            if (lost := read.terms - step.made.terms) and _is_shortened(read.data, step.made.data):
                return Finding(0.85, "dropped items from the list that it read", [(payload, lost), (step.made, None)])
    return None


def _by_key(payload: Payload) -> dict[str, list[set[str]]]:
    found: dict[str, list[set[str]]] = {}
    for key, leaf in payload.fields:
        found.setdefault(key, []).append(set(payload.texts[str(leaf)].words))
    return found


def _is_shortened(before: object, after: object) -> bool:
    def lists(value: object) -> list[list[object]]:
        return [item for item in (value.values() if isinstance(value, dict) else [value]) if isinstance(item, list)]

    return any(new and len(new) < len(old) and new[0] in old for old in lists(before) for new in lists(after))


def _changed_case(step: Step, given: list[Payload]) -> Finding | None:
    """Case matters to a database or an API, though not to a search."""
    if not any(consumer.kind == "tool" and went_wrong(consumer) for consumer in step.consumers):
        return None
    written = "\n".join(text.raw for _, text in step.made.pieces[:10])
    if " " not in written or not (found := _original(step.made.main, given)):
        return None
    payload, original = found
    for word in _TITLED.findall(original.raw)[:40]:
        if word not in written and word.lower() in written.lower() and step.texts[word].terms:
            return Finding(0.75, f"changed the case of {quoted(word)}", [(payload, word), (step.made, None)])
    return None


def _changed_date_or_sign(step: Step, given: list[Payload]) -> Finding | None:
    if not step.made.numbers:
        return None
    before = "\n".join(text.raw for payload in given for _, text in payload.pieces if "-" in text.raw)
    after = "\n".join(text.raw for _, text in step.made.pieces)
    dates = set(_ISO_DATE.findall(before))
    for date in _ISO_DATE.findall(after) if dates else ():
        if date not in dates and (old := f"{date[:4]}-{date[8:]}-{date[5:7]}") in dates:
            return Finding(0.9, f"changed {quoted(old)} to {quoted(date)}", [(step.made, date), (given[0], old)])
    signed = set(_NEGATIVE.findall(before)) ^ set(_NEGATIVE.findall(after)) if step.made.size < 60 else set()
    for number in sorted(signed & step.made.numbers & step.given_terms):
        return Finding(0.7, f"changed the sign of {quoted(number)}", [(step.made, number), (given[0], number)])
    return None
