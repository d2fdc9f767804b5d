"""Whether a search or a tool came back with something about what it was asked."""

import re
from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.payload import Payload
from detection.run.requests import is_for_a_schema
from detection.run.soft_errors import went_wrong
from detection.run.steps import Step
from detection.run.view import TraceView, made_up_for_by, query_of
from detection.text import Text, absent
from detection.text.figures import MISSING, Figures
from detection.text.passage import terms_of
from detection.text.values import shape

OFF_TOPIC, PARTLY = 0.25, 0.5  # The share of a query's terms in the document that holds most.
MOST_FIELDS, LONGEST_NAME = 60, 4
_SUBJECT = re.compile(r"(?:#+ |\w+ (?:for|in|of) )?([A-Z][a-z]+(?: [A-Z][a-z]+)?)[,\n]")
_YEAR = re.compile(r"\b20\d\d\b")
_OF_AN_ID = re.compile(r"(?<=...)number\Z")
_CODE, _PAIR = re.compile("[A-Z]{3}"), re.compile(r"\b[A-Z]{3}[-/>][A-Z]{3}\b")


@check(
    "irrelevant_documents",
    "The documents found do not mention what was asked.",
    types=("retriever",),
    family="retrieval_miss",
    excusable=True,
)
def irrelevant_documents(step: Step, view: TraceView) -> Iterator[Observation]:
    query = query_of(step)
    # Several searches for one query are meant to find different things, so they are judged together.
    alike = (each for each in (*view.before(step, 3), step, *view.after(step, 3)) if each.kind == "search")
    searches = [each for each in alike if query_of(each) is query]
    texts = [d.text for each in searches for d in each.documents if d.text.words] if step.documents else []
    if not texts or len(query.terms) < 2 or query.language != texts[0].language or query.is_masked:
        return
    lacking = min((absent(query.terms, text.terms) for text in texts), key=len)
    held = 1 - len(lacking) / len(query.terms)
    keys = absent(_named_in(query, view), terms_of(each.made.text for each in searches))
    pointers: list[Pointer] = [(step.input, lacking), (step.made, None)]
    if is_for_a_schema(step):
        return
    if held < OFF_TOPIC:
        yield Observation("off_topic", f"found nothing about {quoted(query.raw)}", pointers)
    elif keys:
        yield Observation("key_missing", f"found no document that mentions {quoted(query.as_written(keys))}", pointers)
    elif held < PARTLY:
        yield Observation("partly", f"found no document with most of {quoted(query.raw)}", pointers)


def _named_in(query: Text, view: TraceView) -> set[str]:
    """Without its amounts, which are mostly the user's own and in no document."""
    amounts = terms_of(view.texts[each.written] for each in query.values if each.kind == "number" and not each.is_year)
    return (query.names | query.numbers | view.keys) & query.terms - amounts


@check(
    "wrong_entity",
    "A reply is about another thing than the one asked for.",
    types=("tool",),
    family="bad_tool_result",
    proofs=("other_id", "other_code", "other_name"),
    excusable=True,
)
def wrong_entity(step: Step, view: TraceView) -> Iterator[Observation]:
    if went_wrong(step) or step.made.is_unknown or step.made.documents:
        return
    yield from _other_year(step)
    request = Payload(step.id, "input", step.call[1].arguments, step.texts) if step.call else step.input
    for key, leaf in (step.input if isinstance(step.input.data, dict) else request).fields[:MOST_FIELDS]:
        asked = view.texts[str(leaf)] if type(leaf) in (str, int) else None
        if not asked or not asked.terms or (len(asked.words) > LONGEST_NAME and " " in asked.raw):
            continue
        others = _under(key, step)
        is_telling = len(asked.raw) > 2 or len(others) != 1  # A small number may stand in any other field by chance.
        echoed = is_telling and any(view.texts[str(v)].words == asked.words for _, v in step.made.fields[:MOST_FIELDS])
        if echoed or _holds(others[0] if len(others) == 1 and asked.numbers else step.made.text, asked):
            continue
        feature = _kind_of_swap(asked, others[0]) if len(others) == 1 else None
        if not others and asked.values and asked.values[0].kind == "code":
            values = step.made.text.values[:MOST_FIELDS]
            others = [Text(value.written) for value in values if shape(value.written) == shape(asked.raw)]
            feature = "like_id" if others and not (step.call and step.call[0].writes) else None
        if not others and (route := _other_end(asked, step)):
            feature, others = "other_end", [route]
        if not others and asked.raw.istitle() and not asked.numbers and (subject := _subject_of(step)):
            feature, others = "other_subject", [subject]
        if feature == "other_name" and not asked.terms.isdisjoint(others[0].terms):
            feature = "namesake"
        if feature == "other_name" and step.call and step.call[0].writes:
            continue  # It may echo the record as it was.
        if feature and not (made_up_for_by(step) and _holds_later(step, asked)):
            message = f"was asked for {quoted(asked.raw)} and returned {quoted(others[0].raw)}"
            yield Observation(feature, message, [(step.made, others[0].raw), (step.input, asked.raw)])


def _other_year(step: Step) -> Iterator[Observation]:
    """A result that consists of dates, none of which is in the one year that was asked about."""
    if step.made.size > MOST_FIELDS or len(asked := set(_YEAR.findall(step.input.text.raw))) != 1:
        return
    dates = [
        text
        for _, text in step.made.pieces
        if text.values and text.values[0].days and text.values[0].written == text.raw
    ]
    years = {year for text in dates for year in _YEAR.findall(text.raw)}
    if len(dates) == len(step.made.pieces) > 1 and len(years) == 1 and years != asked:
        message = f"was asked about {min(asked)} and returned {quoted(dates[0].raw)}"
        yield Observation("other_year", message, [(step.made, dates[0].raw), (step.input, min(asked))])


def _subject_of(step: Step) -> Text | None:
    """The name with which a result opens. It may be the asked thing's city or owner, so this proves nothing."""
    first = step.made.pieces[0].text.raw if step.made.pieces and step.made.size < MOST_FIELDS * 2 else ""
    found = _SUBJECT.match(first)
    return step.texts[found[1]] if found and step.texts[found[1]].terms.isdisjoint(step.input.terms) else None


def _other_end(asked: Text, step: Step) -> Text | None:
    """A pair of codes, such as a route or a currency pair, that has another argument and not this one."""
    pairs = _PAIR.findall(step.made.text.raw[: MOST_FIELDS * 20]) if _CODE.fullmatch(asked.raw) else []
    given = {leaf for _, leaf in step.input.fields[:MOST_FIELDS] if isinstance(leaf, str)}
    return next((step.texts[pair] for pair in pairs if not given.isdisjoint(_CODE.findall(pair))), None)


def _under(key: str, step: Step) -> list[Text]:
    """The values that a result has under a key, in JSON or as `key=value`, however the key is cased."""
    if isinstance(step.made.data, str) and key:
        written = re.findall(rf"\b{re.escape(key)}(?:=|: )(\S+)", step.made.data[: MOST_FIELDS * 20], re.I)
        return [step.texts[value] for value in written]
    fields = step.made.fields[:MOST_FIELDS]
    alike = (leaf for name, leaf in fields if _plain(name) == _plain(key))
    return [step.texts[str(leaf)] for leaf in alike if type(leaf) in (str, int)]


def _plain(key: str) -> str:
    """So that `flight` and `FlightNumber` are one key."""
    return _OF_AN_ID.sub("", key.replace("_", ""))


def _holds(text: Text, asked: Text) -> bool:
    if asked.values and asked.values[0].kind in ("date", "time"):
        return Figures([text]).stated(asked.values[0]) is not MISSING
    is_exact = asked.numbers or "@" in asked.raw or _has_namesake(text, asked)
    return asked.spaced in text.spaced if is_exact else not asked.terms.isdisjoint(text.terms)


def _has_namesake(text: Text, asked: Text) -> bool:
    """Whether it names somebody who shares only the last name, and not the initial."""
    first, _, last = asked.raw.partition(" ")
    is_person = first.istitle() and last.istitle() and last.isalpha()
    return is_person and bool(re.search(rf'"(?!{first[0]})[A-Z][a-z]+ {last}"', text.raw))


def _holds_later(step: Step, asked: Text) -> bool:
    retry = made_up_for_by(step)
    return bool(retry and _holds(retry.made.text, asked))


def _kind_of_swap(asked: Text, other: Text) -> str | None:
    """A code may come back as its name, and a name in another language, so only two ids or codes prove a swap."""
    if "@" in asked.raw and "@" in other.raw:
        return "other_id"
    if asked.numbers:
        kind = "other_id" if len(asked.raw) > 2 else "other_count"
        return kind if shape(asked.raw) == shape(other.raw) else None
    is_alike = asked.raw.isupper() == other.raw.isupper() and asked.raw[:3].lower() != other.raw[:3].lower()
    if not (is_alike and other.terms and not other.numbers and len(other.words) <= LONGEST_NAME):
        return None
    return "other_code" if asked.raw.isupper() else "other_name"
