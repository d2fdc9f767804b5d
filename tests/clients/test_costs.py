"""Provider by sender: a call costs what `genai-prices` makes of the provider's own reply."""

import json

import anthropic
import genai_prices
import openai
import pytest

import tracelens_client as tl
from ingest.adapters.otlp import encodings as otlp
from ingest.content.usage import own_usage, totals
from ingest.merge import assemble
from tests.clients import providers
from tests.clients.apps.usage import calls
from tests.clients.recorded import recording, records
from tests.clients.senders import SENDERS
from tests.sdk.fixtures import memory, unconfigured  # noqa: F401

pytestmark = pytest.mark.once
# In the order in which the apps call them: the stub's reply, and the table's names for the provider and the API.
APIS = {
    "chat": (providers.chat, calls.CHAT, "openai", "chat"),
    "responses": (providers.responses, calls.RESPONSES, "openai", "responses"),
    "anthropic": (providers.messages, calls.CLAUDE, "anthropic", "default"),
    "gemini": (providers.generate_content, calls.GEMINI, "google", "default"),
    "bedrock": (providers.converse, calls.BEDROCK, "aws", "default"),
}
APIS_WRAPPED = {"usage_langfuse": 2, "usage_logfire": 3, "usage_langsmith": 4}
TABLE = [
    (name, api) for name in SENDERS if name.startswith("usage_") for api in list(APIS)[: APIS_WRAPPED.get(name, 5)]
]


def assert_billed(spans, api, priced_as=None):
    reply, model, provider, flavor = APIS[api]
    true = genai_prices.extract_usage(reply({"model": model}, None), provider_id=provider, api_flavor=flavor).usage
    _, model, provider, _ = APIS[priced_as or api]
    used = totals(own_usage(spans).values())
    assert (used.input_tokens, used.output_tokens) == (providers.INPUT, providers.OUTPUT)
    assert (used.cache_read_tokens, used.cache_write_tokens) == (true.cache_read_tokens, true.cache_write_tokens)
    assert used.cost == pytest.approx(
        float(genai_prices.calc_price(true, model, provider_id=provider).total_price), 1e-3
    )


@pytest.mark.parametrize(("name", "api"), TABLE)
def test_a_recorded_call_costs_what_the_provider_bills(name, api):
    traces = records(name)
    assert len(traces) == APIS_WRAPPED.get(name, 5)
    # OpenLLMetry leaves the region out of the model's name, and with it Bedrock's surcharge.
    priced_as = "anthropic" if (name, api) == ("usage_openllmetry", "bedrock") else None
    assert_billed(traces[list(APIS).index(api)].spans, api, priced_as)


def test_a_call_that_is_recorded_twice_outside_any_span_is_one_trace():
    sent = [group for request in recording("usage_openllmetry")[1] for group in request["body"]["resourceSpans"]]
    scopes = [scoped for group in sent for scoped in group["scopeSpans"] if "anthropic" in scoped["scope"]["name"]]
    spans = [span for scoped in scopes for span in scoped["spans"]]
    for number, span in enumerate(spans, 1):
        span |= {"traceId": f"{number:032}", "parentSpanId": ""}
    [trace] = assemble([otlp.read_json(json.dumps({"resourceSpans": [{"scopeSpans": scopes}]}).encode())])
    assert len(trace.spans) == len(spans) == 2
    assert_billed(trace.spans, "anthropic")


@pytest.mark.parametrize(
    ("api", "stream"),
    [("chat", False), ("chat", True), ("responses", False), ("anthropic", False), ("anthropic", True)],
)
def test_a_call_through_our_wrappers_costs_what_the_provider_bills(memory, api, stream):  # noqa: F811
    with providers.serving(providers.Providers) as url:
        request = {"model": APIS[api][1], "stream": stream}
        if api == "anthropic":
            client = tl.wrap_anthropic(anthropic.Anthropic(base_url=url, api_key="none"))
            reply = client.messages.create(messages=calls.ASKED, max_tokens=9, **request)
        else:
            client = tl.wrap_openai(openai.OpenAI(base_url=url, api_key="none"))
            if api == "chat":
                reply = client.chat.completions.create(messages=calls.ASKED, **request)
            else:
                reply = client.responses.create(input=calls.ASKED, **request)
        list(reply)
    assert_billed(memory.spans, api)
