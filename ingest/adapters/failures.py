"""Errors, and the exceptions that are not errors because a framework steers with them."""

import re

import msgspec

from tracelens_client.wire import Error, Span

CONTROL_FLOW = "control_flow"  # The attribute that holds such an exception.
STEERING = frozenset(("GraphInterrupt", "NodeInterrupt", "ParentCommand", "GraphDrained", "GraphBubbleUp"))
# `ValueError('x')` as Python's clients write it, or `TypeError: x`.
_TYPED = re.compile(r"((?:\w{1,80}\.){0,10}[A-Z]\w{0,80})(?:\((.*)\)|: (.*)|)", re.DOTALL)
_LEADING_NAME = re.compile(r"[\w.]{1,200}(?=[(:]|\Z)")
_STACK = re.compile(r"Traceback \(most recent call last\)|\n {4}at ")
_QUOTED = re.compile(r"'([^'\\]*)'|\"([^\"\\]*)\"")


def parse_error(text: str) -> Error:
    """Splits the one string in which some clients send an exception's type, message and stack."""
    start = _STACK.search(text)
    head, stack = (text[: start.start()].strip(), text[start.start() :].lstrip("\n")) if start else (text, None)
    if not head and stack:
        head = stack.rstrip().rpartition("\n")[2]
    typed = _TYPED.fullmatch(head)
    if not typed or (typed[2] is None and typed[3] is None):
        return Error(message=head, stack=stack)
    message = typed[3] if typed[2] is None else typed[2]
    if typed[2] and (quoted := _QUOTED.fullmatch(message)):
        message = quoted[1] or quoted[2]
    return Error(type=typed[1], message=message or None, stack=stack)


def fail(span: Span, error: Error) -> None:
    """Mark a span as failed, unless the exception is a pause or a jump."""
    name = _LEADING_NAME.match(error.type or error.message or "")
    if name and name[0].rpartition(".")[2] in STEERING:
        span.status, span.error = "ok", None
        span.attributes = (span.attributes or {}) | {CONTROL_FLOW: msgspec.to_builtins(error)}
    else:
        span.status, span.error = span.status or "error", error
