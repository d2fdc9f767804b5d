import subprocess
import sys

import genai_prices
import pytest

from ingest.content.prices import cost
from tracelens_client.wire import Usage


@pytest.mark.parametrize("model", ["gpt-4o-mini", "claude-sonnet-4-5", "gemini-2.5-pro", "sonar"])
@pytest.mark.parametrize("tokens", [1000, 200_000, 200_001])
def test_the_cost_is_the_tables_own(model, tokens):
    counts = {"input_tokens": tokens, "cache_read_tokens": 700, "cache_write_tokens": 100, "output_tokens": 50}
    provider = "perplexity" if model == "sonar" else None
    expected = genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_id=provider).total_price
    assert cost(f"{provider}/{model}" if provider else model, Usage(**counts)) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    "model",
    [
        *("openai/gpt-4o", "openai:GPT-4o", "text-embedding-3-small", "us.anthropic.claude-3-haiku-20240307-v1:0"),
        "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-4-20250514-v1:0",
        *("anthropic.claude-sonnet-4-5", "openai.gpt-oss-120b-1:0", "databricks-claude-sonnet-4"),
    ],
)
def test_a_model_is_found_by_the_names_that_clients_use(model):
    assert cost(model, Usage(input_tokens=1)) > 0


@pytest.mark.parametrize("model", ["our-own", "gpt-unknown", "ollama/deepseek-chat", ""])
def test_an_unknown_price_is_not_zero(model):
    assert cost(model, Usage(input_tokens=1)) is None


def test_pricing_opens_no_connection_and_starts_no_thread():
    script = """
import sys, threading
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.getaddr")) and sys.exit(event))
from ingest.content.prices import Usage, cost
assert cost("gpt-4o", Usage(input_tokens=1)) and threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)
