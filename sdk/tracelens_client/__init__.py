"""Trace an LLM app for TraceLens.

Importing this costs little: settings are read, and the recording machinery is loaded, at the first traced call.
"""

from tracelens_client.api import (
    add_observer,
    capture,
    configure,
    current_span,
    flag,
    flush,
    new_trace,
    score,
    span,
    start_span,
    trace_url,
    update_trace,
)
from tracelens_client.decorator import observable, traced
from tracelens_client.graph import GraphTrace, RunScope
from tracelens_client.messages import ai_message, human_message, system_message, tool_call, tool_message
from tracelens_client.propagation import bind, continue_trace, thread_pool, trace_headers
from tracelens_client.spans import Flushed, Observer, Span, SpanType
from tracelens_client.version import __version__ as __version__
from tracelens_client.wrappers import wrap_anthropic, wrap_openai

__all__ = [
    "Flushed", "GraphTrace", "Observer", "RunScope", "Span", "SpanType", "add_observer", "ai_message", "bind",
    "capture", "configure", "continue_trace", "current_span", "flag", "flush", "human_message", "new_trace",
    "observable", "score", "span", "start_span", "system_message", "thread_pool", "tool_call", "tool_message",
    "trace_headers", "trace_url", "traced", "update_trace", "wrap_anthropic", "wrap_openai",
]  # fmt: skip
