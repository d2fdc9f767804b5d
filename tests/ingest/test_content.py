import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.content import chats
from ingest.content import shapes as content
from tests.ingest.adapters.bodies import json_values

IMAGE = base64.b64encode(random.Random(1).randbytes(6000)).decode()
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n": 7}'}}


def serialized(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", kind], "kwargs": fields}


def at(value, path):
    for step in path:
        value = value[step]
    return value


@pytest.mark.parametrize(
    "request_",
    [
        [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}],
        {"model": "m", "messages": [{"role": "developer", "content": "Be brief"}, {"role": "user", "content": "Hi"}]},
        {"system": "Be brief", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]},
        {"model": "m", "instructions": "Be brief", "input": "Hi"},
        {"messages": [[serialized("SystemMessage", content="Be brief"), serialized("HumanMessage", content="Hi")]]},
        {"input": {"messages": [{"type": "system", "content": "Be brief"}, {"type": "human", "content": "Hi"}]}},
        {"messages": [["system", "Be brief"], ["user", "Hi"]], "step": 2},
        [{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in (("system", "Be brief"), ("user", "Hi"))],
        {
            "system_instruction": {"parts": [{"text": "Be brief"}]},
            "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        },
        {"model": "m", "contents": "Hi", "config": {"system_instruction": "Be brief"}},
        {"system": [{"text": "Be brief"}], "messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
        [
            {"role": r, "blocks": [{"block_type": "text", "text": t}]}
            for r, t in (("system", "Be brief"), ("user", "Hi"))
        ],
    ],
)
def test_a_request_reads_the_same_in_each_dialect(request_):
    assert [(m.role, m.text) for m in content.messages(request_)] == [("system", "Be brief"), ("user", "Hi")]
    assert content.main_text(request_) == "Hi"


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": {"role": "assistant", "content": "Looking", "tool_calls": [CALL]}}]},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm"},
                {"type": "text", "text": "Looking"},
                {"type": "tool_use", "id": "c1", "name": "find", "input": {"n": 7}},
            ],
        },
        {
            "output": [
                {"type": "reasoning", "summary": []},
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
                {"type": "function_call", "id": "fc", "call_id": "c1", "name": "find", "arguments": '{"n": 7}'},
            ]
        },
        {"generations": [[{"text": "", "message": serialized("AIMessage", content="Looking", tool_calls=[CALL])}]]},
        [{"role": "assistant", "parts": ["Looking", {"type": "tool_call", "id": "c1"} | CALL["function"]]}],
        {"type": "ai", "content": "Looking", "tool_calls": [], "additional_kwargs": {"tool_calls": [CALL]}},
        serialized("AIMessage", content="Looking", tool_calls=[CALL], additional_kwargs={"tool_calls": [CALL]}),
        {
            "role": "assistant",
            "blocks": [
                {"block_type": "text", "text": "Looking"},
                {"block_type": "tool_call", "tool_call_id": "c1", "tool_name": "find", "tool_kwargs": {"n": 7}},
            ],
        },
        {
            "role": "assistant",
            "content": [{"text": "Looking"}, {"toolUse": {"toolUseId": "c1", "name": "find", "input": {"n": 7}}}],
        },
        {
            "content": {
                "role": "model",
                "parts": [{"text": "Looking"}, {"function_call": {"id": "c1", "name": "find", "args": {"n": 7}}}],
            },
            "finish_reason": "STOP",
        },
    ],
)
def test_a_response_reads_the_same_in_each_dialect(response):
    chat = content.messages(response)
    assert [call for message in chat for call in message.tool_calls] == [
        content.ToolCall(id="c1", name="find", arguments={"n": 7})
    ]
    assert content.main_text(response) == "Looking"


def test_arguments_that_are_not_json_stay_raw():
    [message] = content.messages({"role": "assistant", "function_call": {"name": "find", "arguments": "{n: 7"}})
    assert (message.tool_calls[0].arguments, message.tool_calls[0].valid) == ("{n: 7", False)


@pytest.mark.parametrize(
    "sent",
    [
        {"role": "tool", "content": '{"n":7}', "additional_kwargs": {"tool_call_id": "c1"}},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"json": {"n": 7}}]}}]},
        {"role": "tool", "parts": [{"function_response": {"id": "c1", "response": {"n": 7}}}]},
        {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": "c1", "output": {"type": "json", "value": {"n": 7}}}],
        },
        {"type": "custom_tool_call_output", "call_id": "c1", "output": '{"n":7}'},
    ],
)
def test_a_tools_result_reads_the_same_in_each_dialect(sent):
    assert [(m.role, m.tool_call_id, m.text) for m in content.messages([sent])] == [("tool", "c1", '{"n":7}')]


def test_each_tool_result_is_a_message_of_its_own():
    results = [{"type": "tool_result", "tool_use_id": name, "content": name * 2} for name in "ab"]
    chat = content.messages([{"role": "user", "content": results}])
    assert [(m.role, m.tool_call_id, m.text) for m in chat] == [("tool", "a", "aa"), ("tool", "b", "bb")]


@pytest.mark.parametrize(
    "value", ["Hi", [], ["user", "Hi"], {"name": "Ada", "role": "admin"}, {"name": "Ada", "role": "user"}]
)
def test_other_values_are_not_chats(value):
    assert content.messages(value) is None


@pytest.mark.parametrize(
    "value",
    [
        {"documents": [{"id": "d1", "content": "Thirty days", "score": 0.5}]},
        {"output": [{"page_content": "Thirty days", "metadata": {"source": "d1", "score": 0.5}}]},
        [[serialized("Document", page_content="Thirty days", metadata={"id": "d1"}), 0.5]],
        {"nodes": [{"node": {"id_": "d1", "text": "Thirty days"}, "score": 0.5}]},
        {"hits": {"hits": [{"_id": "d1", "_score": 0.5, "_source": {"body": "Thirty days"}}]}},
        {"matches": [{"id": "d1", "score": 0.5, "metadata": {"text": "Thirty days"}}]},
        {"policies": [{"id": "d1", "score": 0.5, "text": "Thirty days"}]},
    ],
)
def test_documents_read_the_same_in_each_dialect(value):
    [document] = content.documents(value)
    assert (document.id, document.text, document.score) == ("d1", "Thirty days", 0.5)
    assert at(value, document.path) == "Thirty days"


def test_no_documents_is_not_the_same_as_no_list():
    assert content.documents({"documents": []}) == content.documents([]) == []
    assert [document.text for document in content.documents({"context": ["a", "b"]})] == ["a", "b"]
    for value in ("text", {"tags": ["a"]}, [1, 2], [{"role": "user", "content": "Hi"}], [{"price": 3}]):
        assert content.documents(value) is None


def test_a_graphs_state_holds_both_question_and_answer():
    state = {"question": "Why?", "documents": ["Some text"], "answer": "Because."}
    assert (content.main_text(state, "input"), content.main_text(state, "output")) == ("Why?", "Because.")
    assert content.main_text(state | {"answer": ""}, "output") == ""
    assert content.main_text({"question": "Why?", "verdict": "Because."}, "output") == "Because."


def test_media_is_not_text():
    value = [f"data:image/png;base64,{IMAGE}", IMAGE, f"See {{'png': '{IMAGE}'}} here", "ha" * 2000, 0, "", None]
    assert [leaf for _, leaf in content.leaves(value)] == ["See {'png': ''} here", "ha" * 2000, 0, ""]


def test_depth_is_no_obstacle():
    value = "deep"
    for level in range(3000):
        value = [value] if level % 2 else {"output": value}
    assert (content.messages(value), content.main_text(value)) == (None, "deep")


WORDS = [*chats.CHAT_KEYS, *chats.BODY_KEYS, *chats.ROLES, *chats.CALL_PARTS, *content.TEXT_KEYS, *content.HOLDER_KEYS]


@given(json_values(st.sampled_from([*WORDS, "role", "type", "id", "ids", "score", "documents", "constructor"])))
def test_any_value_can_be_read_and_every_path_leads_somewhere(value):
    assert isinstance(content.main_text(value), str)
    for path, leaf in content.leaves(value):
        assert at(value, path) == leaf
    for found in (content.messages(value) or []) + (content.documents(value) or []):
        at(value, found.path)
