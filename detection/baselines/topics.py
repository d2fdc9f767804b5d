"""How one run of a step stands to its input: what it passed on, where its values came from, what it wrote."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import compress
from typing import Any

from msgspec import Struct

from detection.run.envelopes import BOOKKEEPING, nearest_key, parse_json, scalars
from detection.run.graph import makers
from detection.run.payload import Payload
from detection.run.soft_errors import went_wrong
from detection.run.steps import Step
from detection.text import Text
from detection.text.arithmetic import formulas
from detection.text.values import Value, shape
from detection.text.words import stem, stems

MOST_SLOTS, MOST_PIECES, MOST_COMPUTED = 24, 120, 4
LONGEST_VALUE, LONGEST_SAYING, LONGEST_PROSE = 5, 60, 150  # In words.
EDGE = 4  # The words at either end of a text.
PROSE = "~"  # Marks a name that is only the word beside a figure or a name.


class Slot(Struct):
    text: Text
    value: Value | None


class Words(Struct):
    """Some terms as a text has them. Finding them is slow, and few topics are ever told."""

    holder: Payload | Text
    terms: Set[str]

    def __str__(self) -> str:
        text = self.holder.text if isinstance(self.holder, Payload) else self.holder
        return text.as_written(self.terms) if self.terms else ""


class Topic(Struct):
    kind: str
    name: str
    facts: Iterable[object]
    telling: str  # What the step did, where one of the usual facts is missing. `{}` stands for `shown`.
    shown: str | Words = ""


Slots = dict[str, list[Slot]]


def _true(**claims: object) -> list[str]:
    return list(compress(claims, claims.values()))


def topics_of(step: Step) -> tuple[set[str], list[Topic]]:
    """Its cues, which are the parts of its input that a pattern may hang on, and its topics."""
    view, news = step.view, step.heard
    reads_documents = step.kind == "select" or any(maker.kind in ("search", "select") for maker in makers(step))
    given = {} if reads_documents and (news.size > 2 * LONGEST_SAYING or news.documents) else _slots(news)
    knows_request = view.subject and not (
        step.context.lacks(view.subject) if step.context else view.subject - news.terms
    )
    given |= _slots_of_request(view.question, view.keys) if knows_request and not step.fetches else {}
    hands_on = step.kind in ("search", "select") or (step.kind == "code" and (step.made.chat or step.type == "prompt"))
    made = {} if hands_on else _slots(step.made)
    cues = set(filter(str.isalpha, news.terms if len(news.terms) <= LONGEST_SAYING else ()))
    cues.update(filter(str.isalpha, view.subject if knows_request else ()), (f"has {name}" for name in given))
    if len(runs := view.runs[step.component, step.job]) > 1 and step in (runs[0], runs[-1]):
        cues.add("as first" if step is runs[0] else "as last")
    return cues, [
        *_of_text(step),
        *_of_given(step, given),
        *_of_made(step, given, made),
        *_of_shape(step),
        *_of_flow(step),
    ]


def _of_text(step: Step) -> Iterator[Topic]:
    given, made = step.heard, step.made
    yield Topic("manner", "figure", _true(has=made.numbers), "gave no figure")
    if step.fetches:
        return
    if step.kind != "select":
        yield Topic("manner", "end", _true(stop=not made.main.raw.rstrip()[-1:].isalnum()), "left its text unfinished")
    for name, own in (("words", made.terms), ("figures", made.numbers)):
        new = step.context.lacks(own) if step.context else own - step.given_terms
        yield Topic(
            "new",
            name,
            _true(none=not new),
            "wrote {}, which it was not given",
            Words(made, new),
        )
    if step.kind in ("model", "decision") and made.size <= LONGEST_SAYING:
        words = {word for text in made.substance for word in text.words if word.isalpha() and stem(word)}
        yield Topic(
            "words",
            "",
            words,
            "wrote {}, without a word that it usually has for such an input",
            made.said.raw or made.text.raw,
        )
    if step.kind != "model":
        said = given.main.words if any(text is given.main for _, text in given.pieces) else []
        ends = {"opening": {*stems(said[:EDGE])}, "ending": {*stems(said[-EDGE:])}}
        for name, wanted in {"all": given.terms, "figures": given.numbers, "main": given.main.terms, **ends}.items():
            lost = (wanted & given.terms) - step.content_terms
            yield Topic("kept", name, _true(all=not lost), "left out {}", Words(given, lost))
        if max(made.size, given.size) <= LONGEST_SAYING:
            yield Topic(
                "kept", "order", _true(same=_is_in_order(given, made)), "changed the order of what it was given"
            )


def _is_in_order(given: Payload, made: Payload) -> bool:
    before, after = ([word for _, text in payload.pieces for word in text.words] for payload in (given, made))
    shared = {word for word in set(before).intersection(after) if before.count(word) == 1 == after.count(word)}
    return [word for word in before if word in shared] == [word for word in after if word in shared]


def _of_given(step: Step, given: Slots) -> Iterator[Topic]:
    held = (
        step.content_terms if step.made is step.output else step.output.terms
    )  # A state is handed on with its values.
    for name, slots in given.items():
        is_searched = step.kind in ("search", "select") and (name.startswith(PROSE) or len(slots[0].text.terms) > 2)
        if not is_searched and not name.startswith(f"{PROSE}name") and (len(slots[-1].text.raw) > 1 or step.made.calls):
            kept = [_is_kept(slot.text, held) for slot in slots]
            lost = slots[kept.index(False)].text.raw if False in kept else ""
            yield Topic(
                "given",
                name,
                _true(first=kept[0], last=kept[-1], all=all(kept), any=any(kept)),
                "did not pass on {}",
                lost,
            )
    for maker in makers(step)[:EDGE] if not step.fetches else ():
        said = maker.made.said
        if not said.terms <= step.heard.terms or maker.kind in ("search", "select"):
            continue
        if wanted := (said.terms if len(said.words) <= 2 * EDGE else said.numbers) - maker.heard.terms:
            yield Topic(
                "source",
                maker.component,
                _true(all=wanted <= held, any=wanted & held),
                "did not use {}",
                Words(said, wanted - held),
            )
    question, keys = step.view.question, step.view.keys & step.heard.terms
    for name, wanted in (("figures", keys & question.numbers), ("names", keys - question.numbers)):
        if wanted:
            top = step.documents and wanted <= step.documents[0].text.terms
            kind = "found" if step.kind in ("search", "select") else "request"
            yield Topic(
                kind,
                name,
                _true(all=wanted <= held, any=wanted & held, top=top),
                "has no {} in its output",
                Words(question, wanted - held or wanted),
            )


def _is_kept(text: Text, terms: set[str]) -> bool:
    """A name may come back without a word of it, but no figure may be missing."""
    lost = text.terms - terms
    return not lost or (len(lost) == 1 and len(text.terms) > 2 and min(lost).isalpha())


def _of_made(step: Step, given: Slots, made: Slots) -> Iterator[Topic]:
    budget = MOST_COMPUTED
    for name, slots in made.items():
        text, value = slots[-1].text, slots[-1].value
        copied = not any(
            step.context.lacks(s.text.terms) if step.context else s.text.terms - step.given_terms for s in slots
        )
        facts: list[object] = [
            *_true(copied=copied, positive=value and not any(s.text.raw.startswith("-") for s in slots))
        ]
        if len(slots) == 1:
            facts += (
                f"from {other}" for other, theirs in given.items() if any(_are_same(slots[0], slot) for slot in theirs)
            )
            facts += [shape(text.raw)] if value and value.kind != "number" and not name.startswith(PROSE) else []
            facts += [text.raw] if not value and step.fetches else []
        if len(slots) == 1 and value and value.amount > 1 and budget and not (copied and step.fetches):
            budget -= not copied
            operands = given | ({} if copied else {other: theirs for other, theirs in made.items() if other != name})
            facts += formulas(
                value, {other: [s.value for s in theirs if s.value] for other, theirs in operands.items()}
            )
        yield Topic("prose" if name.startswith(PROSE) else "made", name, facts, "came by {} in another way", text.raw)
    truths = _truths(step.heard)
    for key, truth in _truths(step.made).items() if not step.fetches else ():
        yield Topic(
            "made",
            f"truth {key}",
            [other for other, theirs in truths.items() if theirs is truth],
            "set {} against its input",
            key,
        )


def _are_same(made: Slot, given: Slot) -> bool:
    if made.value and given.value and made.value.kind != "code":
        return made.value.amount == given.value.amount
    return given.text.terms <= made.text.terms and len(made.text.terms) <= len(given.text.terms) + 2


def _truths(payload: Payload) -> dict[str, bool]:
    return {key: leaf for key, leaf in payload.fields[:LONGEST_SAYING] if isinstance(leaf, bool)}


def _of_shape(step: Step) -> Iterator[Topic]:
    made = step.made
    if made.documents is None and isinstance(made.data, dict | list):
        keys = {(key, type(leaf) in (int, float), leaf is None) for key, leaf in made.fields[:MOST_PIECES]}
        yield Topic("shape", "fields", keys, "left out a field, or gave it another type")
    if step.kind == "embedding" and made.vector:
        yield Topic("shape", "dimensions", [len(made.vector)], "returned a vector of another length")
    if step.span.model:
        yield Topic("setting", "model", [step.span.model], "ran on {}", step.span.model)
    if step.fetches and isinstance(step.input.data, dict):
        settings = [(key, leaf) for key, leaf in step.input.fields[:MOST_SLOTS] if len(str(leaf)) <= MOST_SLOTS]
        yield Topic("setting", "input", settings, "ran with another setting")
    if (items := _items(made)) is None:
        return
    yield Topic(
        "list",
        "items",
        [len(items), *_true(distinct=len(set(map(repr, items))) == len(items), filled=items)],
        "returned {} items",
        str(len(items)),
    )
    first = items[0] if len(items) > 2 and isinstance(items[0], dict) else {}
    for key in [key for key, leaf in first.items() if type(leaf) in (int, float)][:EDGE]:
        column = [leaf for item in items if isinstance(item, dict) and isinstance(leaf := item.get(key), int | float)]
        yield Topic(
            "list",
            f"order {key}",
            _true(rising=column == sorted(column), falling=column == sorted(column)[::-1]),
            "did not sort by {}",
            key,
        )
    if not step.fetches and (given := _items(step.input)):
        facts = _true(
            same=len(given) == len(items),
            old=all(item in given for item in items),
            first=given[0] in items,
            last=given[-1] in items,
        )
        yield Topic("list", "kept", facts, "did not keep the items that it usually does")


def _of_flow(step: Step) -> Iterator[Topic]:
    """For the last turn of a model that began the work too, and so decides how much is done."""
    view = step.view
    runs = view.runs[step.component, step.job]
    if (
        step.kind == "model"
        and step is runs[-1]
        and not any(other.kind == "search" for other in view.before(runs[0], EDGE))
    ):
        used = Counter(
            s.component for s in view.before(step, MOST_PIECES) if s.fetches and s in view.path and not went_wrong(s)
        )
        ran = [(name, times) for name, count in used.items() for times in range(min(count, EDGE))]
        yield Topic("ran", "", ran, "answered without a lookup that such a request usually gets")


def _slots(payload: Payload) -> Slots:
    """Its short values by their fields' names, and figures in prose by the word before them. Of many, the last."""
    found: Slots = {}
    if payload.calls:
        _read_data(payload.data, payload, found)
    for path, text in () if payload.calls else payload.pieces[-MOST_PIECES:]:
        _read("" if payload.chat else nearest_key(path), text, payload, found)
    return dict(list(found.items())[-MOST_SLOTS:])


def _read_data(data: Any, payload: Payload, found: Slots) -> None:
    for path, leaf in scalars(data, BOOKKEEPING)[:MOST_PIECES]:
        if type(leaf) in (str, int, float):
            _read(nearest_key(path), payload.texts[str(leaf)], payload, found)


def _read(name: str, text: Text, payload: Payload, found: Slots) -> None:
    if text.raw[:1] in "{[`" and (data := parse_json(text.raw)) is not None:
        _read_data(data, payload, found)
    elif len(text.words) <= LONGEST_VALUE + 2 and len(text.values) <= 1 + (text.raw[:1].isdigit() and ":" in text.raw):
        if text.terms:
            found.setdefault(name, []).append(Slot(text, text.values[0] if text.values else None))
    elif len(text.words) <= LONGEST_PROSE:
        for value in text.values[:MOST_SLOTS]:
            before = (
                word
                for word in reversed(Text(text.raw[max(value.start - 30, 0) : value.start]).words)
                if word.isalpha() and stem(word)
            )
            found.setdefault(PROSE + next(before, name), []).append(Slot(payload.texts[value.written], value))


def _slots_of_request(question: Text, keys: Set[str]) -> Slots:
    """Its names by the word before them, as in "from Oslo", and its figures by the word after, as in "5 nights"."""
    found: Slots = {}
    for value in question.values:
        found.setdefault(f"{PROSE}number of {value.noun or value.kind}", []).append(Slot(Text(value.written), value))
    for before, word in zip(["", *question.words], question.words, strict=False):
        if word.isalpha() and stem(word) in keys and stem(before) not in keys:
            found.setdefault(f"{PROSE}name after {before}", []).append(Slot(Text(word), None))
    return found


def _items(payload: Payload) -> list[Any] | None:
    """The list that the payload is, or its longest."""
    if payload.chat and payload.data is payload.value:
        return None
    data = payload.data
    lists = [item for item in (data.values() if isinstance(data, dict) else [data]) if isinstance(item, list)]
    longest = max(lists, key=len, default=None)
    return longest if longest is not None and len(longest) <= MOST_PIECES else None
