"""Applies the rules to text and to JSON, at any depth of nesting and encoding."""

import heapq
import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any, cast

import re2

from tracelens_client.redact import assignments, binary, documents, escapes, hints, nearby
from tracelens_client.redact.literals import decoded, is_secret, is_value
from tracelens_client.redact.markers import MARKER, Found, alias_of, marker, with_markers
from tracelens_client.redact.names import Name
from tracelens_client.redact.rules import PERSONAL, PRIVATE_KEY, SECRETS, UNMISTAKABLE, Rule

MAX_PASSES = 8
MAX_LAYERS = 12  # Of encoding, one inside the other.
MAX_REMEMBERED = 20_000
MOST_FOUND_KEPT = 20  # Of one text.
LONG_SPAN = 4096  # Bytes. A longer one is scanned message by message.
_MESSAGE = b'{"role":'
_RULE_NAME = re.compile(r"[\w .-]{1,64}")
_DOCUMENT = re.compile(r'\s*[\[{"]')
_KEY_LINE = re.compile(r"\W*[A-Za-z0-9+/=]+\W*")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Redactor:
    """Secrets are always masked. `personal` names rules of `PERSONAL`; `custom` maps rule names to RE2 patterns."""

    def __init__(self, personal: Iterable[str] = (), custom: Mapping[str, str] = MappingProxyType({})) -> None:
        built_in = [*SECRETS, *map(_personal_rule, personal)]
        self._custom = [_custom_rule(name, pattern) for name, pattern in custom.items()]
        self._rules = [*built_in, *self._custom]
        self._sure_hint, self._common_hint, self._base64_hint = range(len(self._rules), len(self._rules) + 3)
        # Hashes of texts with nothing to mask. An agent sends its whole history again with every call.
        self._clean: set[int] = set()
        self._found: dict[int, list[Found]] = {}  # For the other texts, where their secrets are. It holds no text.
        self._hinted = self._compile_hints()
        _redactors.add(self)

    def _compile_hints(self) -> Callable[[bytes], list[int] | None]:
        """A function that gives, in one pass, the indexes of all the rules that may match."""
        patterns = re2.Set.SearchSet(_options())
        escaped = escapes.ANY_ESCAPE if len(self._rules) > len(SECRETS) else escapes.HIDING
        for pattern in (
            *(rule.hint or rule.pattern for rule in self._rules),
            hints.SURE,
            hints.COMMON,
            escapes.BASE64_HINT,
            escaped,
        ):
            patterns.Add(pattern)
        try:
            patterns.Compile()
        except re2.error:
            raise ValueError("The masking rules are too large together. Shorten their repeat counts.") from None
        return cast("Callable[[bytes], list[int] | None]", patterns.Match)

    def _compile_and_match(self, data: bytes) -> list[int] | None:
        self._hinted = self._compile_hints()
        return self._hinted(data)

    def _may_hold_secrets(self, encoded: bytes) -> bool:
        hinted = self._hinted(encoded)
        if hinted == [self._common_hint]:
            # One automaton for all would have far more states, and each takes time to build.
            return any(_compile(pattern).search(encoded) for pattern in (hints.NAME, hints.NEARBY_IN_JSON))
        return bool(hinted)

    def json(self, encoded: bytes) -> bytes:
        """Encoded JSON with its keys, strings and numbers masked: the very same object if there was nothing to mask."""
        # A custom pattern is written for plain text, with anchors or quotes, so the encoded form cannot clear it.
        if self._custom or len(encoded) <= LONG_SPAN or b"[" not in encoded:
            return self._message(encoded)[0] if self._custom or self._may_hold_secrets(encoded) else encoded
        # Inverted so that it cannot collide with the hash of the same ASCII as text, in the same cache.
        unseen = {key: part for part in encoded.split(_MESSAGE) if (key := ~hash(part)) not in self._clean}
        masked, has_names = (
            self._message(encoded) if any(map(self._may_hold_secrets, unseen.values())) else (encoded, False)
        )
        if masked is encoded and not has_names:  # A name in one part may cover what is in the next.
            self._remember(unseen)
        return masked

    def _message(self, encoded: bytes) -> tuple[bytes, bool]:
        """Also whether some value in it stands under the name of a secret."""
        document = encoded.decode()
        scalars = documents.scalars(document, is_message=True)
        masked = self._document(document, scalars, ())
        return encoded if masked is document else masked.encode(), any(type(role) is Name for _, role in scalars)

    def text(self, text: str) -> str:
        """Text that is JSON stays JSON."""
        if hash(text) in self._clean:
            return text
        masked = self._text(text)
        if masked != text:
            return masked
        self._remember([hash(text)])
        return text

    def _remember(self, hashes: Iterable[int]) -> None:
        if len(self._clean) >= MAX_REMEMBERED:
            self._clean.clear()
        self._clean.update(hashes)

    def _text(self, text: str) -> str:
        hinted = self._hints(text)
        if (hinted or self._custom) and _DOCUMENT.match(text):
            try:
                scalars = documents.scalars(text)
            except (ValueError, RecursionError):
                pass
            else:
                return self._document(text, scalars, self._custom)
        # A marker can open a word boundary for the next match. The limit keeps a long chain of those linear.
        for _ in range(MAX_PASSES):
            found = self._find_once(text, hinted) if hinted else None
            if not found or (masked := with_markers(text, found)) == text:
                break
            text, hinted = masked, self._hints(masked)
        return text

    def _find_once(self, text: str, hinted: list[int]) -> list[Found]:
        if (found := self._found.get(hash(text))) is None:
            found = self._find(text, hinted, MAX_LAYERS)
            if len(self._found) >= MAX_REMEMBERED // MOST_FOUND_KEPT:
                self._found.clear()
            if len(found) <= MOST_FOUND_KEPT:
                self._found[hash(text)] = found
        return found

    def _hints(self, text: str) -> list[int]:
        return self._hinted(text.encode(errors="replace")) or []

    def _document(self, document: str, scalars: list[documents.Scalar], across: Sequence[Rule]) -> str:
        changes = _across_scalars(document, scalars, across) if across else {}
        in_key = False
        for index, (value, role) in enumerate(scalars):
            if role is documents.KEPT or index in changes:
                continue
            masked = self.text(value)
            if (
                type(role) is Name
                and not MARKER.fullmatch(masked)
                and any(is_secret(one, role) for one in {value, masked})
            ):
                masked = marker(role.rule)
            # A key file as the list of its lines.
            if in_key and (in_key := bool(_KEY_LINE.fullmatch(value))):
                masked = marker(PRIVATE_KEY.name)
            in_key = in_key or (len(value) < 80 and "PRIVATE KEY-" in value and "-BEGIN" in value)
            if masked is not value:
                changes[index] = masked
        return documents.rewritten(document, scalars, changes) if changes else document

    def _find(self, text: str, hinted: list[int], layers: int) -> list[Found]:
        """What the rules find in the text as it is, and under each layer of its encoding."""
        if not text.isascii():
            text = _SURROGATE.sub("\ufffd", text)
        short = binary.Shortened(text)
        if short.text is text:
            found = self._find_in_words(text, hinted, layers)
        else:
            found = list(short.in_original(self._find_in_words(short.text, self._hints(short.text), layers)))
            found += [one for rule in (*UNMISTAKABLE, *self._custom) for one in _find(rule, text)]
        if layers and self._base64_hint in hinted:
            for start, end in _matches(escapes.BASE64, text):
                if self._find_inside(decoded(text[start:end]), layers):
                    found.append(Found(start, end, "encoded_key"))
        return found

    def _find_in_words(self, text: str, hinted: list[int], layers: int) -> list[Found]:
        found = [one for index in sorted(hinted) if index < len(self._rules) for one in _find(self._rules[index], text)]
        layer = escapes.outer_layer(text) if layers else None
        if self._sure_hint in hinted or self._common_hint in hinted:
            found += assignments.find(text, _places(hints.NAME, text))
            if not layer:  # Until a text is decoded, any word with an escape looks like a password.
                passwords = _places(hints.PASSWORD, text) if self._sure_hint in hinted else ()
                found += nearby.find(text, heapq.merge(_places(hints.NEARBY, text), passwords))
        if layer and (inner := self._find_inside(layer[1], layers)):
            found += layer[0].in_original(text, inner)
        return found

    def _find_inside(self, text: str, layers: int) -> list[Found]:
        hinted = self._hints(text)
        return self._find(text, hinted, layers - 1) if hinted else []

    def alias(self, sent_id: str) -> str:
        """For the id of a user or a session. One marker for all that a rule hides would join everybody's sessions."""
        return sent_id if self.text(sent_id) == sent_id else alias_of(sent_id)


def _places(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _search(pattern, text))


def _search(pattern: str, text: str) -> Any:
    """RE2 turns each place in the bytes into a place in the text, slowly. In ASCII they are the same."""
    return _compile(pattern).finditer(text.encode() if text.isascii() else text)


def _across_scalars(document: str, scalars: list[documents.Scalar], rules: Sequence[Rule]) -> dict[int, str]:
    """A user's rule may spell out a key with its value, as `"member": \\d+` does. Such values are masked."""
    text = _SURROGATE.sub("\ufffd", document)
    found = sorted((one for rule in rules for one in _find(rule, text)), reverse=True)
    changes = {}
    for index, token in enumerate(documents.SCALAR.finditer(text) if found else ()):
        while found and found[-1].end <= token.start():
            found.pop()
        if found and found[-1].start < token.start() and scalars[index][1] not in (documents.KEY, documents.KEPT):
            changes[index] = marker(found[-1].rule)
    return changes


def _find(rule: Rule, text: str) -> Iterator[Found]:
    found = list(_matches(rule.pattern, text))
    if rule.parts:
        found = [(at + start, at + end) for at, stop in found for start, end in _matches(rule.parts, text[at:stop])]
    for start, end in found:
        if rule.by_shape and (binary.is_inside_data(text, start) or not is_value(text[start:end])):
            continue
        if start < end and (not rule.accepts or rule.accepts(text[start:end])):
            yield Found(start, end, rule.name)


def _matches(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Of each match, the first group that takes part."""
    groups = range(1, _compile(pattern).groups + 1)
    for match in _search(pattern, text):
        yield next(span for span in map(match.span, groups) if span[0] >= 0)


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    # The automaton of the hints grows to about 5 MB on real traffic. One that outgrows its limit is 15 times slower.
    options.max_mem = 32 * 2**20
    return options


@lru_cache(maxsize=512)
def _compile(pattern: str) -> Any:
    return re2.compile(pattern, _options())


def _personal_rule(name: str) -> Rule:
    if name not in PERSONAL:
        raise ValueError(f"{name!r} is not a kind of personal data. Choose from: {', '.join(PERSONAL)}.")
    return PERSONAL[name]


def _custom_rule(name: str, pattern: str) -> Rule:
    if not _RULE_NAME.fullmatch(name):
        raise ValueError(f"The rule name {name!r} must be 1 to 64 letters, digits, spaces and _.-")
    try:
        matches_nothing = _compile(pattern).fullmatch("")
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
        redactor._hinted = redactor._compile_and_match


_redactors: weakref.WeakSet[Redactor] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
