"""Masks secrets and personal data. The SDK does it before sending, and the server again before storing."""

import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, cast

import msgspec
import re2

from tracelens_client import wire
from tracelens_client.patterns import COOKIE_JAR, PERSONAL, SECRET_KEYS, SECRETS, Rule, is_cookie_value, is_opaque

__all__ = ["MARKER", "PERSONAL", "Redactor"]

MAX_PASSES = 8
SHORTEST_DATA = 1024  # An unbroken run of base64 this long is a file or a signature. No key is.
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-"
_RULE_NAME = re.compile(r"[\w .-]{1,64}")
MARKER = re.compile(r"\[REDACTED:[^\]\[\"\\]{1,256}\]")  # What stands in place of masked text.
_MARKER = re.compile(MARKER.pattern.encode())
# Escapes that no encoder needs, and that would hide a secret from a scan of the encoded text.
_NEEDLESS_ESCAPE = r"\\u00[2-7]|\\/"
# No rule, however broad, may change the shape of a message, or what ties it to its trace.
_WIRE_KEYS = frozenset(
    name for kind in (wire.Span, wire.Trace, wire.Flag, wire.Error, wire.Usage) for name in kind.__struct_fields__
)
_WIRE_VALUES = frozenset(("trace_id", "span_id", "parent_span_id", "inputs_from", "start_time", "end_time", "status"))
_KEY_RULES = [(re.compile(rule.pattern), rule) for rule in SECRET_KEYS]
_JAR_KEY = re.compile(f"{COOKIE_JAR}$")
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode  # Numbers keep their digits.


class Redactor:
    """Secrets are always masked. `personal` names rules of `PERSONAL`; `custom` maps rule names to RE2 patterns."""

    def __init__(self, personal: Iterable[str] = (), custom: Mapping[str, str] = MappingProxyType({})) -> None:
        built_in = [*SECRETS, *map(_personal_rule, personal)]
        self._rules = [*built_in, *(_custom_rule(name, pattern) for name, pattern in custom.items())]
        self._has_custom = bool(custom)
        self._matching = self._compile_all()
        _redactors.add(self)

    def _compile_all(self) -> Callable[[bytes], list[int] | None]:
        """A function that gives, in one pass, the indexes of all the rules that match."""
        patterns = re2.Set.SearchSet(_options())
        for pattern in (*(rule.pattern for rule in self._rules), _NEEDLESS_ESCAPE):
            patterns.Add(pattern)
        try:
            patterns.Compile()
        except re2.error:
            raise ValueError("The masking rules are too large together. Shorten their repeat counts.") from None
        return cast("Callable[[bytes], list[int] | None]", patterns.Match)

    def _compile_and_match(self, data: bytes) -> list[int] | None:
        self._matching = self._compile_all()
        return self._matching(data)

    def text(self, text: str) -> str:
        masked = original = text.encode(errors="surrogatepass")
        # A marker can open a word boundary for the next match. The limit keeps a long chain of those linear.
        for _ in range(MAX_PASSES):
            before, masked = masked, self._mask(masked)
            if masked is before:
                break
        return text if masked is original else masked.decode(errors="surrogatepass")

    def json(self, encoded: bytes) -> bytes:
        """Encoded JSON with its strings and keys masked: the very same object if there was nothing to mask."""
        # A custom pattern is written for plain text, with anchors or quotes, so the encoded form cannot clear it.
        if not self._has_custom and not self._matching(encoded):
            return encoded
        root = [_decode(encoded)]
        return msgspec.json.encode(root[0]) if self._mask_tree(root) else encoded

    def _mask_tree(self, root: list[Any]) -> bool:
        """Masks in place, without recursion, and says whether anything changed."""
        message = root[0] if isinstance(root[0], dict) and "trace_id" in root[0] else None
        changed = False
        stack: list[tuple[Any, str]] = [(root, "")]
        while stack:
            node, list_key = stack.pop()
            is_object = isinstance(node, dict)
            is_jar = is_object and _holds_cookies(list_key)
            for slot, value in node.items() if is_object else enumerate(node):
                key = str(slot) if is_object else list_key
                if node is message and key in _WIRE_VALUES:
                    continue
                if isinstance(value, str):
                    masked = self._mask_value(_name_beside(node, slot) or key, value)
                    # A jar is an object of names and values, or a list of objects that each describe one cookie.
                    if is_jar and masked == value and (slot == "value" or "value" not in node):
                        masked = _marker("cookie") if is_cookie_value(value) else value
                    node[slot] = masked
                    changed |= masked != value
                elif isinstance(value, dict | list):
                    stack.append((value, key))
            if is_object:
                changed |= self._mask_keys(node)
        return changed

    def _mask_value(self, key: str, value: str) -> str:
        masked = self.text(value)
        for rule in _rules_for_key(key) if len(key) < 200 else ():
            if rule.accepts and rule.accepts(value) and not _MARKER.fullmatch(masked.encode()):
                return _marker(rule.name)
        return masked

    def _mask_keys(self, node: dict[str, Any]) -> bool:
        keys = [key if key in _WIRE_KEYS else self.text(key) for key in node]
        if keys == list(node):
            return False
        values = list(node.values())
        node.clear()
        for position, (key, value) in enumerate(zip(keys, values, strict=True)):
            # Two masked keys read the same, and neither value may be lost.
            node[f"{key}#{position}" if key in node else key] = value
        return True

    def _mask(self, data: bytes) -> bytes:
        indexes = self._matching(data)
        if not indexes:
            return data
        found = [hit for index in indexes if index < len(self._rules) for hit in self._find(index, data)]
        # Markers take part as matches that come first, so that nothing inside one is masked again.
        found += [(match.start(), -match.end(), -1) for match in _MARKER.finditer(data)]
        pieces: list[bytes] = []
        done = 0
        for start, negative_end, index in sorted(found):
            if start >= done:
                marker = data[start:-negative_end] if index < 0 else _marker(self._rules[index].name).encode()
                pieces += (data[done:start], marker)
            done = max(done, -negative_end)
        masked = b"".join((*pieces, data[done:]))
        return data if masked == data else masked

    def _find(self, index: int, data: bytes) -> Iterator[tuple[int, int, int]]:
        """Matches of one rule, in a form that sorts leftmost first, then longest, then by the order of the rules."""
        rule = self._rules[index]
        found = list(_matches(rule.pattern, data, 0, len(data)))
        if rule.parts:
            found = [part for whole in found for part in _matches(rule.parts, data, *whole)]
        for start, end in found:
            if rule.by_shape and _is_inside_data(data, start):
                continue
            if start < end and (not rule.accepts or rule.accepts(data[start:end].decode(errors="replace"))):
                yield start, -end, index


def _matches(pattern: str, data: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Of each match, the first group that takes part."""
    compiled = _compile(pattern)
    for match in compiled.finditer(data, start, end):
        yield next(span for span in map(match.span, range(1, compiled.groups + 1)) if span[0] >= 0)


def _is_inside_data(data: bytes, position: int) -> bool:
    before, after = data[max(position - SHORTEST_DATA, 0) : position], data[position : position + SHORTEST_DATA]
    return len(before) - len(before.rstrip(_BASE64)) + len(after) - len(after.lstrip(_BASE64)) >= SHORTEST_DATA


def _name_beside(node: Any, slot: str | int) -> str | None:
    """The name of a header or a variable that is written as a pair: ["name", "value"], or an object with both."""
    if slot == "value":
        name = node.get("name") or node.get("key")
    elif slot == 1 and len(node) == 2:
        name = node[0]
    else:
        return None
    # A list of two field names has the same shape, so the value has to look the part.
    is_pair = isinstance(name, str) and len(name) < 200 and _rules_for_key(name)
    return name if is_pair and is_opaque(node[slot].rpartition(" ")[2]) else None


def _marker(rule_name: str) -> str:
    return f"[REDACTED:{rule_name}]"


@lru_cache(maxsize=4096)
def _rules_for_key(key: str) -> list[Rule]:
    return [rule for pattern, rule in _KEY_RULES if pattern.search(key)]


def _holds_cookies(key: str) -> bool:
    return bool(_JAR_KEY.search(key[-16:]))


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    return options


@lru_cache(maxsize=512)
def _compile(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options())


def _personal_rule(name: str) -> Rule:
    if name not in PERSONAL:
        raise ValueError(f"{name!r} is not a kind of personal data. Choose from: {', '.join(PERSONAL)}.")
    return PERSONAL[name]


def _custom_rule(name: str, pattern: str) -> Rule:
    if not _RULE_NAME.fullmatch(name):
        raise ValueError(f"The rule name {name!r} must be 1 to 64 letters, digits, spaces and _.-")
    try:
        matches_nothing = _compile(pattern).fullmatch(b"")
        _compile(f"({pattern})")
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"The pattern of rule {name!r} is not valid RE2: {reason}") from None
    if matches_nothing:
        raise ValueError(f"The pattern of rule {name!r} matches empty text. Use + in place of * or ?.")
    return Rule(name, f"({pattern})")


def _after_fork() -> None:
    # RE2 matches without the GIL and under locks of its own, which a thread that did not survive the fork may hold.
    _compile.cache_clear()
    re2.purge()
    for redactor in _redactors:
        redactor._matching = redactor._compile_and_match


_redactors: weakref.WeakSet[Redactor] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
