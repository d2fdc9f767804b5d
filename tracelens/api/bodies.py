"""Reads request bodies: chunked or not, compressed or not, and never past the limit."""

import gzip
import io
import zlib
from contextlib import suppress
from typing import IO, cast

import zstandard
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request

from ingest.delivery import BadInput, TooLarge

# OpenTelemetry's Python exporter sends up to 64 MiB; the other clients send less.
MOST_BYTES = 64 * 2**20


def read_raw(request: Request, limit: int = MOST_BYTES) -> bytes:
    length = _declared_length(request)
    if length is not None and length > limit:
        raise _too_large(limit, "")
    try:
        body = _stream(request).read(limit + 1)
    except OSError as error:
        raise BadInput(f"the body could not be read: {error}") from error
    if len(body) > limit:
        raise _too_large(limit, "")
    if length is not None and len(body) < length:
        raise BadInput(f"the body ended after {len(body):,} of {length:,} bytes")
    return body


def discard(request: Request) -> None:
    """Most clients read no reply until they have sent everything; closing on them would hide the reason."""
    stream, left = _stream(request), 4 * MOST_BYTES
    with suppress(OSError):
        while left > 0 and (piece := stream.read(2**18)):
            left -= len(piece)


def _declared_length(request: Request) -> int | None:
    declared = str(request.META.get("CONTENT_LENGTH") or "")
    return int(declared) if declared.isdecimal() else None


def _stream(request: Request) -> IO[bytes]:
    # Django would read a chunked body as empty; the web server's own stream joins the chunks and ends with them.
    return cast(
        IO[bytes], request.META["wsgi.input"] if request.META.get("wsgi.input_terminated") else request._request
    )


def decompress(request: Request, body: bytes, limit: int = MOST_BYTES) -> bytes:
    encoding = request.META.get("HTTP_CONTENT_ENCODING", "").strip().lower()
    try:
        match encoding:
            case "" | "identity":
                return body
            case "gzip":
                plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
            case "deflate":
                plain = _inflate(body, limit + 1)
            case "zstd":
                plain = _read_up_to(
                    zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True), limit + 1
                )
            case _:
                raise UnsupportedMediaType(encoding, f"Content-Encoding {encoding!r} is not gzip, deflate or zstd")
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise BadInput(f"the body is not valid {encoding}: {error}") from error
    if len(plain) > limit:
        raise _too_large(limit, " after decompression")
    return plain


def _inflate(body: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj()
    plain = inflater.decompress(body, most)
    if len(plain) < most and not inflater.eof:
        raise EOFError("it ends early")
    return plain


def _read_up_to(stream: IO[bytes], most: int) -> bytes:
    plain = bytearray()
    while len(plain) < most and (piece := stream.read(2**20)):
        plain += piece
    return bytes(plain)


def _too_large(limit: int, when: str) -> TooLarge:
    return TooLarge(f"the body is over {limit // 2**20} MiB{when}; send smaller batches")
