"""Token counts: the SDK's reader of them, and what to do when one call's are stated twice."""

from msgspec.structs import astuple

from tracelens_client.clients.tokens import MOST, count, dollars, name_of, read_usage, service_tier
from tracelens_client.wire import Usage

__all__ = ["MOST", "agree", "completed", "count", "dollars", "fullest", "name_of", "read_usage", "service_tier"]


def agree(first: Usage, second: Usage) -> bool:
    """Whether they can be of one call. Either may have left out the cached or the reasoning tokens."""
    pairs = ((first.input_tokens, second.input_tokens), (first.output_tokens, second.output_tokens))
    return any(one and one == other for one, other in pairs) or not all(map(any, zip(*pairs, strict=True)))


def fullest(first: Usage, second: Usage) -> Usage:
    """Senders leave tokens out and never add any, so of two accounts of a call the greater count is right."""
    counts = (
        other if one is None else max(one, other or 0)
        for one, other in zip(astuple(first), astuple(second), strict=True)
    )
    usage = Usage(**dict(zip(Usage.__struct_fields__, counts, strict=True)))
    usage.cost = second.cost if first.cost is None else first.cost
    return usage


def completed(usage: Usage | None, other: Usage | None) -> Usage | None:
    """With what another place in the same span adds, unless that is about something else."""
    if not (usage and other and agree(usage, other)):
        return usage or other
    whole = fullest(usage, other)
    if other.input_tokens and other.output_tokens and usage.output_tokens == other.input_tokens + other.output_tokens:
        whole.output_tokens = other.output_tokens  # Versions of Google's ADK give the total as the output.
    return whole
