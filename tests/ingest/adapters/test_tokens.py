import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.adapters.tokens import read_usage
from ingest.content.prices import cost
from tests.ingest.adapters.bodies import json_values
from tracelens_client.clients.tokens import FIELDS
from tracelens_client.wire import Usage

pytestmark = pytest.mark.once
CACHED = Usage(input_tokens=900, output_tokens=70, cache_read_tokens=200, cache_write_tokens=100)
REASONED = Usage(input_tokens=900, output_tokens=70, reasoning_tokens=30)
LIFETIMES = {"ephemeral_5m_input_tokens": 40, "ephemeral_1h_input_tokens": 60}


@pytest.mark.parametrize(
    "sent",
    [
        {"input_tokens": 600, "output_tokens": 70, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 100},
        {"inputTokens": 600, "outputTokens": 70, "cacheReadInputTokens": 200, "cacheWriteInputTokens": 100},
        {"input_tokens": 600, "output_tokens": 70, "cache_read": 200, "cache_write": 100, "total_tokens": 970},
        {"input_tokens": 900, "output_tokens": 70, "cache_read": 200, "cache_write": 100, "total_tokens": 970},
        {"input": 600, "output": 70, "cache_read_input_tokens": 200, "input_cache_creation_5m": 100},
        {"input": 600, "output": 70, "cache": {"read": 200, "write": 100}},
        {"prompt_tokens": 900, "completion_tokens": 70, "cache_read_input_tokens": 200, "cache_creation_tokens": 100},
        {"input_tokens": 600, "output_tokens": 70, "cached_tokens": 200, "total_tokens": 970},
        {
            "input_tokens": 900,
            "output_tokens": 70,
            "input_token_details": {"cache_read": 200, "cache_creation": 0, "ephemeral_5m_input_tokens": 100},
        },
    ],
)
def test_the_input_includes_the_cache_however_it_was_counted(sent):
    assert read_usage(sent, model="claude-sonnet-4-5") == CACHED


@pytest.mark.parametrize(
    "sent",
    [
        {"promptTokenCount": 900, "candidatesTokenCount": 40, "thoughtsTokenCount": 30},
        {"prompt_token_count": 800, "tool_use_prompt_token_count": 100, "candidates_token_count": 40, "total": 970},
        {"prompt_tokens": 900, "completion_tokens": 40, "total_tokens": 970},
        {"prompt_tokens": 900, "completion_tokens": 40, "total_tokens": 970, "details": {"reasoning_tokens": 30}},
        {"prompt_tokens": 900, "completion_tokens": 70, "total_tokens": 970, "details": {"reasoning_tokens": 30}},
        {"input": 900, "output": 40, "output_reasoning": 30},
    ],
)
def test_the_output_includes_reasoning_however_it_was_counted(sent):
    assert read_usage(sent, model="gemini-2.5-flash") == REASONED


@pytest.mark.parametrize(
    ("provider", "flavor", "model", "sent"),
    [
        (
            *("anthropic", "default", "claude-sonnet-4-5"),
            {"input_tokens": 9, "output_tokens": 7, "cache_creation_input_tokens": 100, "cache_creation": LIFETIMES}
            | {"server_tool_use": {"web_search_requests": 2}},
        ),
        (
            *("openai", "responses", "gpt-5.6"),
            {"input_tokens": 900, "output_tokens": 7}
            | {"input_tokens_details": {"cached_tokens": 200, "cache_write_tokens": 300}},
        ),
        (
            *("openai", "chat", "gpt-4o-audio-preview"),
            {"prompt_tokens": 900, "completion_tokens": 70, "prompt_tokens_details": {"audio_tokens": 800}}
            | {"completion_tokens_details": {"audio_tokens": 60}},
        ),
        (
            *("google", "default", "gemini-2.5-flash"),
            {"promptTokenCount": 900, "candidatesTokenCount": 7, "thoughtsTokenCount": 90}
            | {
                "promptTokensDetails": [
                    {"modality": "TEXT", "tokenCount": 100},
                    {"modality": "AUDIO", "tokenCount": 800},
                ]
            },
        ),
        (
            *("x-ai", "chat", "grok-4"),
            {"prompt_tokens": 900, "completion_tokens": 70, "total_tokens": 1000}
            | {"completion_tokens_details": {"reasoning_tokens": 30}},
        ),
    ],
    ids=["two lifetimes and searches", "OpenAI's cache writes", "audio", "Gemini's audio", "reasoning apart"],
)
def test_a_providers_usage_costs_what_the_price_table_extracts_from_it(provider, flavor, model, sent):
    reply = {"model": model, "modelVersion": model, "usage": sent, "usageMetadata": sent}
    true = genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavor).calc_price().total_price
    assert cost(model, read_usage(sent, model=model)) == pytest.approx(float(true))


@given(
    st.dictionaries(
        st.sampled_from(sorted(FIELDS)), st.integers(0, 999) | json_values(st.sampled_from(["total", "7"]))
    ),
    st.sampled_from(["claude-sonnet-4-5", "gemini-2.5-flash", "gpt-realtime", "perplexity/sonar", "gpt-image-1"]),
)
def test_any_counts_can_be_read_and_priced(sent, model):
    if usage := read_usage(sent, model=model):
        assert (usage.input_tokens or 0) >= min((usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0), 2**40)
        assert cost(model, usage) >= 0
