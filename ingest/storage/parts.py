"""Keeps each repeated value once for a trace: a message of a chat, a document, some lines of a growing prompt.

A value is written as a tree of nodes, in which a *part* is named by the digest of its content:

    7364...              the part with this digest
    {"key": node}        an object
    [PLAIN, value]       the value itself
    [ITEMS, node, ...]   a list
    [JOINED, node, ...]  lists or strings, one after the other

Long lists and texts are cut where their content says (content-defined chunking), and the chunks are parts too, as in
a Merkle tree. A history therefore takes a few nodes however long it is, even if its start is dropped or edited.
Stored rows hold these nodes. How a value is cut may change freely.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain, pairwise
from typing import Any
from zlib import crc32

import msgspec

PLAIN, ITEMS, JOINED = 0, 1, 2
SMALLEST_PART = 192  # Bytes. Naming a part takes about 16, and they do not compress.
SMALLEST_OPENED = 512  # A smaller object or list is one part, whatever it holds.
SHORTEST_CUT, CHUNK_BYTES = 4096, 1024  # Of texts.
SEPARATORS = (b"\n", b"},", b". ")  # Of lines, of JSON in a string, of sentences.
FANOUT = 8
MOST_DEPTH, MOST_KEYS, MOST_ITEMS = 8, 256, 200_000

Node = Any
_encode = msgspec.json.Encoder().encode


def digest(encoded: bytes) -> int:
    return int.from_bytes(hashlib.sha256(encoded).digest()[:8], signed=True)


class Splitter:
    """Turns values into nodes. `known` are the parts that the trace has, and gains those that were new."""

    def __init__(self, known: set[int]) -> None:
        self._known = known
        self._new: dict[int, Node] = {}
        self._cuts_text = bool(known)  # Most traces have one long text at most, and cutting it would be in vain.

    def split(self, value: Any) -> tuple[Node, dict[int, Node]]:
        """The value's node, and the new parts that it needs."""
        self._new = {}
        return self._opened(value, 0) or self._node(value, 0), self._new

    def _node(self, value: Any, depth: int) -> Node:
        # A long list this near the top is a history, and longer each time, so it is not looked up whole.
        if depth == 1 and type(value) is list and len(value) > FANOUT and (items := self._opened(value, depth)):
            return items
        encoded = _encode(value)
        if len(encoded) < SMALLEST_PART:
            return PLAIN, msgspec.Raw(encoded)
        if (name := digest(encoded)) not in self._known:
            opened = None
            if depth < MOST_DEPTH and len(encoded) >= SMALLEST_OPENED:
                opened = self._text(value, depth) if type(value) is str else self._opened(value, depth)
            self._add(name, opened or (PLAIN, msgspec.Raw(encoded)))
        return name

    def _opened(self, value: Any, depth: int) -> Node | None:
        if type(value) is dict and len(value) <= MOST_KEYS:
            return {key: self._node(item, depth + 1) for key, item in value.items()}
        if type(value) is list and 0 < len(value) <= MOST_ITEMS and isinstance(value[0], dict | list | str):
            return self._tree(ITEMS, [self._node(item, depth + 1) for item in value])
        return None

    def _text(self, text: str, depth: int) -> Node | None:
        chunks = _chunks(text.encode()) if self._cuts_text and len(text) >= SHORTEST_CUT else []
        return self._tree(JOINED, [self._node(chunk, depth + 1) for chunk in chunks]) if len(chunks) > 1 else None

    def _tree(self, kind: int, nodes: list[Node]) -> Node:
        """The nodes after the last cut make no part, since the next call will have more of them."""
        marks = (node if type(node) is int else crc32(_encode(node)) for node in nodes)
        cuts = _spaced((end for end, mark in enumerate(marks, 1) if not mark % FANOUT), 2)
        if len(nodes) <= FANOUT or len(cuts) == 1:
            return kind, *nodes
        groups = self._tree(JOINED, [self._group((kind, *nodes[start:end])) for start, end in pairwise(cuts)])
        return (JOINED, groups, (kind, *nodes[cuts[-1] :])) if cuts[-1] < len(nodes) else groups

    def _group(self, node: Node) -> int:
        if (name := digest(b"\0" + _encode(node))) not in self._known:  # No JSON starts so.
            self._add(name, node)
        return name

    def _add(self, name: int, node: Node) -> None:
        self._known.add(name)
        self._new[name] = node


def _chunks(text: bytes) -> list[str]:
    """A line ends a chunk with a chance in proportion to its length."""
    fitting = (each for each in SEPARATORS if len(text) // SHORTEST_CUT <= text.count(each) <= MOST_ITEMS)
    if (separator := next(fitting, None)) is None:
        return []
    lines = text.split(separator)[:-1]
    ends = accumulate(len(line) + len(separator) for line in lines)
    cuts = _spaced(_ending_chunks(lines, ends), SMALLEST_PART)
    return [text[start:end].decode() for start, end in pairwise([*cuts, len(text)]) if start < end]


def _ending_chunks(lines: list[bytes], ends: Iterable[int]) -> Iterator[int]:
    return (end for line, end in zip(lines, ends, strict=True) if crc32(line) % CHUNK_BYTES < len(line))


def _spaced(ends: Iterable[int], least: int) -> list[int]:
    cuts = [0]
    for end in ends:
        if end - cuts[-1] >= least:
            cuts.append(end)
    return cuts


class Joiner:
    """Turns nodes back into values. A part is one object wherever it stands, so values must not be changed in place."""

    def __init__(self, find: Callable[[int], Node], values: dict[int, Any]) -> None:
        """`values` are the parts that have been joined before, and gain more."""
        self._find, self._values = find, values

    def join(self, node: Node) -> Any:
        if type(node) is int:
            if node not in self._values:
                self._values[node] = self.join(self._find(node))
            return self._values[node]
        if type(node) is dict:
            return {key: self.join(item) for key, item in node.items()}
        if node[0] == PLAIN:
            return node[1]
        members = [self.join(item) for item in node[1:]]
        if node[0] == ITEMS:
            return members
        return "".join(members) if type(members[0]) is str else list(chain.from_iterable(members))
