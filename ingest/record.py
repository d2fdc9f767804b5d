"""A whole trace in memory: what analysis, export and the pages read."""

from msgspec import Struct

from tracelens_client.wire import Flag, Span, Trace

# Span attributes that mean the same whichever protocol sent them.
FINISH_REASON = "finish_reason"
TOOL_CALL_ID = "tool_call_id"  # On a tool span: the id of the model's request that it serves.
TOOL_SCHEMA = "tool_schema"  # On a tool span: the JSON Schema of its arguments.
RESPONSE_ID = "gen_ai.response.id"  # On a model call: the provider's id of its reply.
SERVICE_TIER = "service_tier"  # On a model call that the provider served at another price than the standard one.
SCOPE = "otel.scope"  # The instrumentation that recorded the span.
GENERIC_NAME = "generic_name"  # The name as sent, where the sender gives it to every step of a kind.
CONTENT_DROPPED = "content_dropped"  # True when the sender dropped attributes, so absent or cut content proves nothing.


class Record(Struct, kw_only=True):
    """One merged message per span, in start order, with `name`, `type`, `component_key` and `status` filled in.

    An `input` or `output` of `None` was not recorded, which is not the same as empty.
    """

    trace: Trace
    spans: list[Span]
    flags: list[Flag] = []
