"""The stored form of every large value: JSON in a Zstandard frame."""

import threading
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import zstandard

T = TypeVar("T")


class _Codecs(threading.local):
    """A Zstandard context is costly to make and cannot be shared between threads."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(encoded: bytes) -> bytes:
    return _codecs.compressor.compress(encoded)


def pack(value: Any) -> bytes:
    return compress(msgspec.json.encode(value))


def unpack(packed: bytes | memoryview, kind: type[T]) -> T:
    return msgspec.json.decode(_codecs.decompressor.decompress(packed), type=kind)


def mentions(packed: bytes | memoryview, texts: Iterable[str]) -> bool:
    """Whether one of the value's strings, at any depth, is one of these."""
    encoded = _codecs.decompressor.decompress(packed)
    return any(msgspec.json.encode(text) in encoded for text in texts)
