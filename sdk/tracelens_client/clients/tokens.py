"""Reads a call's token counts, under every name that providers and their clients give them. The server does too.

Senders disagree on whether the input count includes cached tokens, and the output count reasoning. A stated total
settles it; failing that, the names do.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple

from msgspec.structs import asdict

from tracelens_client.wire import Usage

MOST = 2**40
# In snake case. A nested name is looked up whole, then without its first levels.
NAMES = {
    "input_tokens": "input_tokens input prompt prompt_tokens prompt_token_count prompt_eval_count input_token_count "
    "input_tokens_total total_input_tokens tokens",
    "output_tokens": "output_tokens output completion completion_tokens candidates_token_count eval_count "
    "output_token_count output_tokens_total total_output_tokens",
    "cache_read_tokens": "cache_read cache_read_tokens cache_read_input_tokens cache_read_input_token_count "
    "cached_tokens cached_input_tokens input_cache_read input_cached_tokens input_tokens_cached cached_content_tokens "
    "cached_content_token_count prompt_cache_hit_tokens cached_prompt_text_tokens priority_cache_read flex_cache_read "
    "cached_prompt_tokens total_cached_tokens",
    "cache_write_tokens": "cache_write cache_write_tokens cache_write_input_tokens cache_write_input_token_count "
    "cache_creation cache_creation_tokens cache_creation_input_tokens input_cache_creation input_cache_write "
    "input_cache_write_tokens",
    "cache_write_5m": "ephemeral_5m_input_tokens input_ephemeral_5m_input_tokens input_cache_creation_5m "
    "cache_write_5m_tokens",
    "cache_write_1h_tokens": "ephemeral_1h_input_tokens input_ephemeral_1h_input_tokens input_cache_creation_1h "
    "cache_write_1h_tokens",
    "reasoning_tokens": "reasoning reasoning_tokens reasoning_output_tokens output_reasoning output_reasoning_tokens "
    "thinking_tokens thoughts_tokens thoughts_token_count priority_reasoning flex_reasoning total_thought_tokens",
    "input_audio_tokens": "input_audio_tokens input_audio prompt_tokens_details_audio_tokens prompt_details_audio "
    "input_tokens_details_audio_tokens input_token_details_audio_tokens input_token_details_audio",
    "output_audio_tokens": "output_audio_tokens output_audio completion_tokens_details_audio_tokens "
    "completion_details_audio output_token_details_audio_tokens output_token_details_audio",
    "output_image_tokens": "output_image_tokens completion_tokens_details_image_tokens",
    "web_searches": "web_searches web_search_requests",
    "tool_prompt": "tool_use_prompt_token_count total_tool_use_tokens",
    "total": "total total_tokens total_token_count",
    "cost": "cost total_cost cost_usd",
}
FIELDS = {name: field for field, names in NAMES.items() for name in names.split()}
# Anthropic, Bedrock and Gemini count these beside the input or output, where others count them within it.
APART = frozenset(
    ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens", "thoughts_token_count",
     "cache_read_input_token_count", "cache_write_input_token_count", "tool_use_prompt_token_count",
     "total_thought_tokens", "total_tool_use_tokens")
)  # fmt: skip
SIDES, CACHED = ("input_tokens", "output_tokens"), ("cache_read_tokens", "cache_write_tokens")
# Counts that some senders include in the input or output count, and others add to it. A group is treated as one.
GROUPS = (
    ("input_tokens", CACHED),
    ("input_tokens", ("tool_prompt",)),
    ("input_tokens", ("input_audio_tokens",)),
    ("output_tokens", ("reasoning_tokens",)),
    ("output_tokens", ("output_audio_tokens",)),
    ("output_tokens", ("output_image_tokens",)),
)
# Gemini's lists of counts by modality.
BY_MODALITY = {
    **dict.fromkeys(("promptTokensDetails", "prompt_tokens_details", "input_tokens_by_modality"), "input"),
    **dict.fromkeys(("candidatesTokensDetails", "candidates_tokens_details", "output_tokens_by_modality"), "output"),
}
_PLAIN, _APART_KEYS = frozenset(SIDES), frozenset(("iterations", "is_byok"))
# These models never count reasoning separately, so any surplus in the total is cached tokens.
_CACHE_IN_TOTAL = re.compile(r"claude|anthropic|nova", re.IGNORECASE)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Name(NamedTuple):
    field: str
    word: str  # The part of the name that was known.
    depth: int  # How many levels stood before it.


def read_usage(sent: Any, *, model: str | None = None, cache: Literal["within", "apart"] | None = None) -> Usage | None:
    """`cache` says how a known sender counts cached tokens: "apart" means from its total as well."""
    if not isinstance(sent, dict):
        return None
    names: dict[str, Name] = {}
    counts: dict[str, Any] = {}
    for path, value in _flat(sent):
        name = name_of(path)
        amount = name and (dollars(value) if name.field == "cost" else count(value))
        if name and amount is not None:
            known = names.get(name.field)
            if known is None or name.depth < known.depth or (amount and not counts[name.field]):
                names[name.field], counts[name.field] = name, amount
    if counts.keys() == _PLAIN and _APART_KEYS.isdisjoint(sent):
        return Usage(**counts)
    if written := counts.pop("cache_write_5m", 0) + counts.get("cache_write_1h_tokens", 0):
        counts["cache_write_tokens"] = max(written, counts.get("cache_write_tokens", 0))
    total = counts.pop("total", None)
    apart = _named_apart(names) if cache != "within" else set()
    if cache == "apart":
        apart, total = apart | {"cache_read_tokens"}, None
    cache_in_total = bool(_CACHE_IN_TOTAL.search(model or ""))
    if cache_in_total and (total or 0) >= sum(counts.get(field, 0) for field in (*SIDES, *CACHED)):
        apart.add("cache_read_tokens")
    _include(counts, apart, total)
    if total and all(side in counts for side in SIDES):
        _place_the_rest(counts, total, cache_in_total)
    elif total and 0 < counts.get("input_tokens", 0) < total:
        counts["output_tokens"] = total - counts["input_tokens"]
    counts.pop("tool_prompt", None)
    _add_billed_apart(counts, sent, names)
    return Usage(**{field: min(amount, MOST) for field, amount in counts.items()}) if counts else None


def service_tier(reply: dict[str, Any]) -> str | None:
    """The tier that a reply says it was served at, unless that has the standard price."""
    usage = reply.get("usage")
    tier = reply.get("service_tier") or (usage.get("service_tier") if isinstance(usage, dict) else None)
    return tier if tier in ("flex", "batch", "priority") else None


@lru_cache(maxsize=1024)
def name_of(path: str) -> Name | None:
    """What a name such as `promptTokensDetails.cachedTokens` stands for."""
    levels = _WORD_START.sub("_", path).lower().split(".")
    for depth in range(min(len(levels), 4)):
        word = "_".join(levels[depth:])
        # Deeper down, such a word could be the input or the total of anything.
        if word in FIELDS and not (depth and word in ("input", "output", "total", "prompt", "completion", "tokens")):
            return Name(FIELDS[word], word, depth)
    return None


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value <= MOST else None
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)
    return count(int(value)) if isinstance(value, float) and value.is_integer() else None


def dollars(value: Any) -> float | None:
    try:
        amount = float(value) if type(value) in (int, float, str) else -1
    except (ValueError, OverflowError):
        return None
    return amount if 0 <= amount <= MOST else None


def _flat(sent: dict[str, Any], prefix: str = "", levels: int = 3) -> Iterator[tuple[str, Any]]:
    for key, value in sent.items():
        if isinstance(value, dict):
            if levels and len(key) < 100:
                yield from _flat(value, f"{prefix}{key}.", levels - 1)
        elif isinstance(value, list):
            yield from _listed(key, value)
        elif len(key) < 100:
            yield prefix + key, value


def _listed(key: str, items: list[Any]) -> Iterator[tuple[str, Any]]:
    """Bedrock lists cache writes by lifetime, and Gemini tokens by modality."""
    for item in items:
        match key, item:
            case "cacheDetails", {"ttl": "1h", "inputTokens": tokens}:
                yield "cache_write_1h_tokens", tokens
            case _, {"modality": "AUDIO" | "audio" | "IMAGE" | "image" as modality} if key in BY_MODALITY:
                tokens = item.get("tokenCount", item.get("token_count", item.get("tokens")))
                yield f"{BY_MODALITY[key]}_{modality.lower()}_tokens", tokens


def _add_billed_apart(counts: dict[str, Any], sent: dict[str, Any], names: dict[str, Name]) -> None:
    """Anthropic's counts leave out a compaction, and OpenRouter's cost what it charged to the user's own key."""
    match sent:
        case {"iterations": list(steps)} if "input_tokens" in names and names["input_tokens"].word == "input_tokens":
            for step in steps:
                is_apart = isinstance(step, dict) and step.get("type") == "compaction" and "iterations" not in step
                if is_apart and (usage := read_usage(step)):
                    counts.update({field: counts.get(field, 0) + n for field, n in asdict(usage).items() if n})
        case {"is_byok": True, "cost_details": {"upstream_inference_cost": upstream}}:
            counts["cost"] = counts.get("cost", 0) + (dollars(upstream) or 0)


def _named_apart(names: dict[str, Name]) -> set[str]:
    words = {name.word for name in names.values()}
    if "prompt_tokens" in words:  # OpenAI's shape, in which LiteLLM repeats Anthropic's names.
        return set()
    if "input" in words:  # Langfuse's shape, in which no two counts overlap.
        return {field for field, name in names.items() if not name.depth} | {"cache_write_tokens"}
    return {field for field, name in names.items() if name.word in APART and not name.depth}


def _include(counts: dict[str, Any], apart: set[str], total: int | None) -> None:
    """Adds to the input and the output what was counted beside them."""
    missing = None if total is None else total - counts.get("input_tokens", 0) - counts.get("output_tokens", 0)
    sides, choices = [], []
    for side, fields in GROUPS:
        if not counts.keys().isdisjoint(fields) and (amount := sum(counts.get(field, 0) for field in fields)):
            named = not apart.isdisjoint(fields)
            sides.append(side)
            # A part that is larger than the input or output count cannot be included in it.
            choices.append((amount,) if amount > counts.get(side, 0) else (amount, 0) if named else (0, amount))
    ways = list(product(*choices))  # The first is the one that the names suggest.
    for side, added in zip(sides, next((way for way in ways if sum(way) == missing), ways[0]), strict=True):
        if added:
            counts[side] = counts.get(side, 0) + added


def _place_the_rest(counts: dict[str, Any], total: int, cache_in_total: bool) -> None:
    """Tokens that show only in the total were paid for too."""
    rest = total - counts["input_tokens"] - counts["output_tokens"]
    if rest <= 0:
        return
    if cache_in_total:
        fields = ["input_tokens", "cache_write_tokens" if "cache_read_tokens" in counts else "cache_read_tokens"]
    elif "reasoning_tokens" in counts:
        fields = ["input_tokens"]
    else:
        fields = ["output_tokens", "reasoning_tokens"]
    counts.update({field: counts.get(field, 0) + rest for field in fields})
