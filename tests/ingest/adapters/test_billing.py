"""What changes a call's cost beside its model's name and its plain counts."""

import json

import pytest

from ingest.adapters.otlp import encodings as otlp
from ingest.content import prices
from ingest.content.usage import own_usage, totals
from tests.ingest.adapters.bodies import encode, otlp_request, otlp_span
from tracelens_client.wire import Span, Usage

pytestmark = pytest.mark.once
PLAIN = Usage(input_tokens=1000, output_tokens=100)
COUNTS = {"input_tokens": 1000, "output_tokens": 100}
COUNTED = {f"gen_ai.usage.{name}": count for name, count in COUNTS.items()}


def used(attributes):
    spans = otlp.read_json(encode(otlp_request(otlp_span({"gen_ai.operation.name": "chat"} | attributes)))).spans
    return totals(own_usage(spans).values())


def reply(**fields):
    return {"output.value": json.dumps(fields)}


@pytest.mark.parametrize(
    ("model", "said", "share"),
    [
        ("gpt-5", {"openai.response.service_tier": "flex"}, 0.5),
        ("gpt-5", reply(service_tier="priority"), 2),
        ("gpt-4.1", reply(service_tier="priority"), 1.75),
        ("gpt-5", reply(service_tier="default") | {"openai.request.service_tier": "priority"}, 1),
        ("claude-sonnet-4-5", reply(usage=COUNTS | {"service_tier": "batch"}), 0.5),
        ("claude-sonnet-4-5", reply(usage=COUNTS | {"service_tier": "priority"}), 1),
    ],
)
def test_the_tier_that_served_a_call_sets_its_price(model, said, share):
    assert used(COUNTED | {"gen_ai.request.model": model} | said).cost == prices.cost(model, PLAIN) * share


@pytest.mark.parametrize(
    ("said", "priced_as"),
    [
        ({"gen_ai.response.model": "my-deployment", "gen_ai.request.model": "gpt-5"}, "gpt-5"),
        ({"llm.invocation_parameters": '{"model": "gpt-5"}'}, "gpt-5"),
        ({"model": '"gpt-5"'}, "gpt-5"),
        ({"gen_ai.request.model": "llama-3.3-70b-versatile", "gen_ai.system": "groq"}, "groq/llama-3.3-70b-versatile"),
    ],
)
def test_the_model_is_found_wherever_it_is_named(said, priced_as):
    assert used(COUNTED | said).cost == prices.cost(priced_as, PLAIN) > 0


def test_a_local_model_does_not_cost_what_its_maker_charges():
    assert prices.cost("deepseek-r1", PLAIN)
    assert used(COUNTED | {"gen_ai.request.model": "deepseek-r1", "gen_ai.provider.name": "ollama"}).cost is None


@pytest.mark.parametrize(
    ("said", "tokens"),
    [
        ({"usage": json.dumps(COUNTS)}, (1000, 100)),
        (reply(prompt_eval_count=1000, eval_count=100), (1000, 100)),
        (reply(usage={"total_input_tokens": 1000, "total_output_tokens": 60, "total_thought_tokens": 40}), (1000, 100)),
        (
            reply(usage=COUNTS | {"iterations": [{"type": kind} | COUNTS for kind in ("compaction", "message")]}),
            (2000, 200),
        ),
    ],
)
def test_counts_in_other_places(said, tokens):
    counted = used(said)
    assert (counted.input_tokens, counted.output_tokens) == tokens


@pytest.mark.parametrize(
    "said",
    [
        {"llm.cost.prompt": 0.25, "llm.cost.completion": 0.5},
        reply(usage=COUNTS | {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}),
    ],
)
def test_a_cost_that_is_stated_in_parts(said):
    assert used(COUNTED | said).cost == 0.75


def test_images_and_searches_have_prices_of_their_own():
    drawn = {"candidatesTokenCount": 1000, "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1000}]}
    assert used(reply(modelVersion="gemini-2.5-flash-image", usageMetadata=drawn)).cost == pytest.approx(0.03)
    items = [{"type": "web_search_call", "action": {"type": action}} for action in ("search", "open_page")]
    searched = used(reply(model="gpt-5", usage=COUNTS, output=items))
    assert searched.cost == pytest.approx(prices.cost("gpt-5", PLAIN) + 0.01)


def test_counts_that_only_an_agent_states_are_priced_by_its_one_model():
    agent = Span(trace_id="t", span_id="agent", type="agent", usage=PLAIN)
    calls = [Span(trace_id="t", span_id=m, parent_span_id="agent", type="llm", model=m) for m in ("gpt-5", "o3")]
    assert own_usage([agent, calls[0]])["agent"].cost == prices.cost("gpt-5", PLAIN)
    assert own_usage([agent, *calls])["agent"].cost is None
