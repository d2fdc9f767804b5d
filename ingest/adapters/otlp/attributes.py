"""Reads a span's attributes by the tables of conventions. What is used is taken out; the rest stays."""

from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from ingest.adapters import jsontext, tokens
from ingest.adapters.fields import label
from ingest.adapters.otlp.conventions import CONVENTIONS, Convention

SETTINGS = ("types", "counts", "lists", "plain", "encoded", "placeholders", "inclusive_usage")
HIDDEN = "__REDACTED__"  # What OpenInference sends in place of content that it was told to hide.
# OpenInference names each level twice, as in `tool_calls.0.tool_call.id`.
REPEATED_LEVELS = frozenset(("message", "message_content", "tool_call", "document", "tool"))
RENAMED_LEVELS = {"contents": "content"}
MOST_LEVELS = 12
LONGEST_LAYOUT = 2048  # Characters, in all the names of a layout that is remembered.


class Source(NamedTuple):
    rank: int
    key: str
    convention: Convention


def _index() -> dict[str, list[tuple[str, Source]]]:
    index: defaultdict[str, list[tuple[str, Source]]] = defaultdict(list)
    for convention in CONVENTIONS:
        for field in Convention.__struct_fields__:
            for key in () if field in SETTINGS else getattr(convention, field):
                index[key].append((field, Source(len(index), key, convention)))
    return dict(index)


FIELDS = _index()
# An empty attribute counts only where no other says anything.
LAST_RESORTS = {
    key: [(field, source._replace(rank=source.rank + len(FIELDS))) for field, source in fields]
    for key, fields in FIELDS.items()
}
LISTS = {prefix: field for convention in CONVENTIONS for prefix, field in convention.lists.items()}
PREFIXES = tuple(LISTS)
COUNT_PREFIXES = tuple(prefix for convention in CONVENTIONS for prefix in convention.counts)
PLACEHOLDERS = {key: values for convention in CONVENTIONS for key, values in convention.placeholders.items()}

_PLACEHOLDER_KEYS = frozenset(PLACEHOLDERS)


class Layout(NamedTuple):
    """Which attribute holds what. Most spans of one kind have the same names, and share this."""

    sources: dict[str, Source]
    listed: dict[str, list[tuple[str, list[Any]]]]  # Each with the levels of its name.
    counted: list[tuple[str, str]]  # Each with its name after the prefix, best first.


def _layout(keys: tuple[str, ...], empty: tuple[str, ...]) -> Layout:
    sources: dict[str, Source] = {}
    listed: dict[str, list[tuple[str, list[Any]]]] = {}
    counts = []
    for key in keys:
        if key in FIELDS:
            for field, source in (LAST_RESORTS if key in empty else FIELDS)[key]:
                if field not in sources or source.rank < sources[field].rank:
                    sources[field] = source
        elif key.startswith(PREFIXES):
            for prefix in filter(key.startswith, PREFIXES):
                listed.setdefault(LISTS[prefix], []).append((key, _levels(key[len(prefix) :])))
        elif key.startswith(COUNT_PREFIXES):
            counts.append(key)
    counted = [(key, key[len(prefix) :]) for prefix in COUNT_PREFIXES for key in counts if key.startswith(prefix)]
    return Layout(sources, listed, counted)


_usual_layout = lru_cache(maxsize=256)(_layout)


class Attributes:
    """One span's attributes, asked for by field."""

    __slots__ = ("counted", "hidden", "listed", "rest", "sources")

    def __init__(self, values: dict[str, Any]) -> None:
        self.rest, self.hidden, keys = values, False, tuple(values)
        if not _PLACEHOLDER_KEYS.isdisjoint(keys):
            keys = tuple(key for key in keys if values[key] not in PLACEHOLDERS.get(key, ()))
        empty = tuple(key for key in FIELDS.keys() & keys if values[key] == "") if "" in values.values() else ()
        is_usual = len("".join(keys)) <= LONGEST_LAYOUT
        self.sources, self.listed, self.counted = (_usual_layout if is_usual else _layout)(keys, empty)

    def peek(self, field: str) -> Any:
        source = self.sources.get(field)
        if source is None:
            return None
        value = self.rest.get(source.key)
        encoded = source.convention.encoded
        return jsontext.embedded(value) if encoded and type(value) is str and source.key.startswith(encoded) else value

    def drop(self, field: str) -> None:
        self.rest.pop(self.sources[field].key, None)

    def word(self, field: str) -> str | None:
        if field not in self.sources:
            return None
        if (word := label(self.peek(field))) is not None:
            del self.rest[self.sources[field].key]
        return word

    def kind(self) -> str | None:
        word = self.word("type")
        return word and self.sources["type"].convention.types.get(word.lower(), word.lower())

    def parsed(self, field: str) -> Any:
        """The field's value, with the JSON that it holds parsed."""
        value = self.peek(field)
        if type(value) is str and value[:1] in "{[":
            _, key, convention = self.sources[field]
            if key not in convention.plain and not key.startswith(convention.encoded):
                return jsontext.embedded(value)
        return value

    def payload(self, field: str) -> Any:
        if field not in self.sources:
            return None
        # OpenInference says which of its values are JSON.
        media_type = self.rest.pop(f"{field}.mime_type", None)
        value = self.peek(field) if media_type == "text/plain" else self.parsed(field)
        if media_type == "application/json" and type(value) is str:
            # A request that does not parse was cut at the sender's limit. A reply may be the model's own fault.
            sent, value = value, jsontext.embedded(value)
            self.hidden = self.hidden or (field == "input" and value is sent and sent.startswith(('{"', "[{")))
        self.drop(field)
        if value == HIDDEN:
            self.hidden = True
            return None
        return value

    def counts(self) -> dict[str, Any]:
        """The token counts that have an attribute each, by their names without the prefix."""
        found: dict[str, Any] = {}
        for key, name in self.counted:
            if len(name) >= 100 or name in found:
                continue
            if name.endswith("_details"):
                found[name] = printed_counts(self.rest[key])
            elif tokens.name_of(name):
                found[name] = self.rest[key]
                if tokens.dollars(found[name]) is not None:
                    del self.rest[key]
        return found

    def spread(self, field: str) -> list[Any] | None:
        """The list that was spread over attributes such as `llm.input_messages.0.message.role`."""
        if field not in self.listed:
            return None
        tree: dict[Any, Any] = {}
        for key, path in self.listed[field]:
            value = self.rest[key]
            self.hidden = self.hidden or value == HIDDEN
            if value == HIDDEN or _plant(tree, path, value):
                del self.rest[key]
        return [_grown(tree[position]) for position in sorted(tree)] or None


def printed_counts(sent: Any) -> Any:
    """LiteLLM and LangSmith print a dict of numbers as Python does."""
    return jsontext.embedded(sent.replace("'", '"').replace("None", "null")) if isinstance(sent, str) else sent


class Branch(dict[Any, Any]):
    """A level made of attribute names, as distinct from a value that is a dict."""


def _levels(tail: str) -> list[Any]:
    return [
        int(level) if level.isdecimal() and len(level) < 10 else RENAMED_LEVELS.get(level, level)
        for level in tail.split(".", MOST_LEVELS)
        if level not in REPEATED_LEVELS
    ] or [""]


def _plant(tree: dict[Any, Any], path: list[Any], value: Any) -> bool:
    *levels, last = path
    if not levels or type(levels[0]) is not int:
        return False
    for level in levels:
        if level not in tree:
            tree[level] = Branch()
        tree = tree[level]
        if type(tree) is not Branch:
            return False
    if last in tree:
        return False
    is_json = last in ("metadata", "json_schema") and type(value) is str
    tree[last] = jsontext.embedded(value) if is_json else value
    return True


def _grown(branch: Branch) -> Any:
    fields = {str(key): _grown(value) if type(value) is Branch else value for key, value in branch.items()}
    return [fields[str(key)] for key in sorted(branch)] if all(type(key) is int for key in branch) else fields
