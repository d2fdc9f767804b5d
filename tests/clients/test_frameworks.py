"""What the frameworks really sent for one question, one tool call and one answer. `record.py` made the recordings."""

import pytest

from forensics.offline import diagnose_all
from ingest.content import shapes as content
from ingest.content.summary import answer_of, question_of
from ingest.content.usage import own_usage, totals
from tests.clients.providers import ANSWER, ARGUMENTS, INPUT, OUTPUT, QUESTION
from tests.clients.recorded import recording, records
from tests.clients.senders import SENDERS

pytestmark = pytest.mark.once
HELPER = [("agent", "helper"), ("llm", "helper model"), ("tool", "get_order"), ("llm", "helper model")]
CLAUDE_TURN, LLAMAINDEX_CALL = ("llm", "claude.assistant.turn"), ("llm", "OpenAI.achat")
STEPS = {
    **dict.fromkeys(("langgraph", "pydantic_ai", "vercel", "google_adk", "strands", "strands_defaults"), HELPER),
    **dict.fromkeys(("litellm", "litellm_v2"), [("llm", "chat gpt-5")] * 2),
    "openai_agents": [("agent", "Agent workflow"), *HELPER],
    "claude_agent": [("agent", "claude.conversation"), CLAUDE_TURN, ("tool", "mcp__shop__get_order"), CLAUDE_TURN],
    "llamaindex_agent": [("agent", "FunctionAgent.run"), LLAMAINDEX_CALL, ("tool", "get_order"), LLAMAINDEX_CALL],
    "llamaindex_query": [("llm", "OpenAI.chat")],
}


def of_type(record, *kinds):
    return [span for span in record.spans if span.type in kinds]


@pytest.mark.parametrize("name", SENDERS)
def test_a_recording_is_of_todays_recipe_and_app(name):
    assert recording(name)[0]["fingerprint"] == SENDERS[name].fingerprint(), f"python -m tests.clients.record {name}"


@pytest.mark.parametrize("name", STEPS)
def test_a_run_has_its_question_answer_steps_session_and_tokens(name):
    record = records(name)[0]
    assert (question_of(record), answer_of(record).strip()) == (QUESTION, ANSWER)
    steps = of_type(record, "agent", "llm", "tool")
    assert sorted((span.type, span.component_key) for span in steps) == sorted(STEPS[name])
    assert all(span.name == span.component_key for span in of_type(record, "agent", "tool"))
    assert record.trace.session_id if name == "claude_agent" else record.trace.session_id == "chat-1"
    used, calls = totals(own_usage(record.spans).values()), len(of_type(record, "llm"))
    assert (used.input_tokens, used.output_tokens, used.unpriced_calls) == (calls * INPUT, calls * OUTPUT, 0)


@pytest.mark.parametrize("name", sorted(STEPS.keys() - {"llamaindex_query"}))
def test_the_tool_call_can_be_followed_from_one_model_call_to_the_next(name):
    record = records(name)[0]
    asked, answered = of_type(record, "llm")
    assert [call.arguments for message in content.messages(asked.output) for call in message.tool_calls] == [ARGUMENTS]
    [reply] = [message for message in content.messages(answered.input) if message.role == "tool"]
    assert "delivered on Monday" in reply.text
    for tool in of_type(record, "tool"):
        assert tool.input in (ARGUMENTS, {"input": ARGUMENTS})
        assert "delivered on Monday" in content.main_text(tool.output)


@pytest.mark.parametrize("name", STEPS)
def test_a_sound_run_raises_no_alarm(name):
    assert {(found.health, len(found.signals)) for found in diagnose_all(records(name))} == {("healthy", 0)}


def test_llamaindexs_reprs_are_not_taken_for_documents():
    [record] = records("llamaindex_query")
    [filtered] = [span for span in record.spans if "NodeWithScore" in str((span.input, span.output))]
    assert filtered.name == "SimilarityPostprocessor._postprocess_nodes"
    assert [document.text for document in content.documents(filtered.output)] == ["", ""]
    [found] = [span.output for span in of_type(record, "retriever") if span.output]
    assert ANSWER in [document.text for document in content.documents(found)]


@pytest.mark.parametrize("name", ["strands", "strands_defaults"])
def test_a_second_turn_is_not_charged_for_the_first(name):
    assert totals(own_usage(records(name)[1].spans).values()).input_tokens == INPUT


def test_without_content_there_are_still_steps_and_tokens():
    [record] = records("google_adk_defaults")
    assert [(span.type, span.component_key) for span in of_type(record, "agent", "llm", "tool")] == HELPER
    assert (question_of(record), totals(own_usage(record.spans).values()).input_tokens) == ("", 2 * INPUT)


def test_claude_codes_own_spans_have_a_question_and_a_tools_result_but_no_answer():
    [record] = [record for record in records("claude_code") if record.trace.session_id]
    assert (question_of(record), answer_of(record)) == (QUESTION, "")
    assert [(span.name, span.output) for span in of_type(record, "tool")] == [
        ("get_order", "Order 7: delivered on Monday")
    ]
    assert totals(own_usage(record.spans).values()).cost == pytest.approx(2 * 0.018975)
