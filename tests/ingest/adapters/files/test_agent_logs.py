import io
import json

import pytest

from ingest.adapters.files import reading
from ingest.content.summary import answer_of, question_of
from ingest.delivery import BadInput
from tests.ingest.adapters.files import samples
from tests.ingest.adapters.files.samples import (
    ANSWER,
    CLAUDE_CODE,
    CODEX,
    ORDER,
    QUESTION,
    RESULT,
    claude_line,
    claude_reply,
    codex_line,
    codex_message,
    lines,
    records,
)

pytestmark = pytest.mark.once
CHAT = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]


def tokens(record):
    usages = [span.usage for span in record.spans if span.usage]
    return sum(usage.input_tokens for usage in usages), sum(usage.output_tokens for usage in usages)


def talk(found):
    return [(record.trace.trace_id, question_of(record), answer_of(record)) for record in found]


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize("agent", samples.SESSIONS)
def test_every_agents_log_of_a_turn_gives_the_same_trace(agent):
    [record] = found = records(samples.SESSIONS[agent])
    assert talk(found) == [("s1", QUESTION, ANSWER)]
    assert (record.trace.app, record.trace.session_id, tokens(record)) == (agent, "s1", (12, 9))
    asked, calling, tool, answering = record.spans[-4:]
    assert [span.type for span in (asked, calling, tool, answering)] == ["user", "llm", "tool", "llm"]
    assert (tool.name, tool.input, tool.output, tool.inputs_from) == ("lookup", ORDER, RESULT, [calling.span_id])
    assert (asked.start_time.timestamp(), bool(answering.model)) == (samples.SECOND, True)


@pytest.mark.parametrize("agent", samples.PRINTED)
def test_what_an_agent_prints_as_it_runs_is_read(agent):
    [record] = records(lines(samples.PRINTED[agent]))
    assert [span.type for span in record.spans] == ["llm", "tool", "llm"]
    assert (record.trace.session_id, answer_of(record), tokens(record)) == ("s1", ANSWER, (12, 9))


def test_each_of_the_users_turns_is_a_trace_and_the_programs_own_words_begin_none():
    later = [
        claude_line("user", "u3", 4, [text("[Request interrupted by user]")]),
        claude_line("user", "u4", 5, "<command-name>/model</command-name>"),
        claude_line("user", "u5", 5, "<local-command-stdout>Set</local-command-stdout>"),
        claude_line("user", "u6", 6, [text("<ide_opened_file>a.py</ide_opened_file>"), text("And order 8?")]),
        {"type": "attachment", "sessionId": "s1", "attachment": {"type": "file", "content": "8: late"}},
        claude_reply("a4", 7, "m3", text("Looking."), 1),
        claude_line("user", "u7", 7, "A skill's instructions", isMeta=True),
        claude_line("user", "u8", 7, "What happened so far", isCompactSummary=True),
        claude_reply("a5", 8, "m4", text("It is late."), 1),
        claude_line("user", "u9", 9, "<command-name>/exit</command-name>"),
        claude_line("user", "u10", 9, "<local-command-stdout>Bye</local-command-stdout>"),
    ]
    found = records(lines(CLAUDE_CODE + later + CLAUDE_CODE))
    assert talk(found) == [("s1", QUESTION, ANSWER), ("s1:2", "And order 8?", "It is late.")]
    assert {record.trace.session_id for record in found} == {"s1"}
    assert ("prompt", "file\n8: late") in [(span.type, span.output) for span in found[1].spans]
    assert found[0] == records(lines(CLAUDE_CODE))[0]


@pytest.mark.parametrize("names", [True, False])
def test_sub_agents_that_run_at_once_are_traces_of_their_own(names):
    def side(agent, parent):
        return {"isSidechain": True, "parentUuid": parent} | ({"agentId": agent} if names else {})

    agents = [
        *(claude_line("user", agent, 1, f"Ask {agent}", **side(agent, None)) for agent in "xy"),
        *(claude_reply(agent * 2, 2, agent, text(f"From {agent}"), 1, **side(agent, agent)) for agent in "xy"),
    ]
    found = talk(records(lines(CLAUDE_CODE[:4] + agents + CLAUDE_CODE[4:])))
    assert [said[1:] for said in found] == [(QUESTION, ANSWER), ("Ask x", "From x"), ("Ask y", "From y")]


def test_a_log_that_begins_in_mid_session_does_not_take_the_first_turns_id():
    [record] = records(lines([claude_line("user", "u9", 9, "And order 8?", parentUuid="a3")]))
    assert (record.trace.trace_id.startswith("s1:"), record.trace.session_id) == (True, "s1")


def test_failures_of_tools_and_of_the_provider_are_errors():
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "down", "is_error": True}
    overloaded = claude_line("assistant", "a3", 3, [text("529")], {"model": "<synthetic>"}, isApiErrorMessage=True)
    [record] = records(lines([*CLAUDE_CODE[:4], claude_line("user", "u2", 2, [result]), overloaded]))
    assert [span.error and span.error.message for span in record.spans] == [None, None, "down", "529"]


def test_a_log_that_is_still_being_written_gives_what_it_has():
    deliveries = []
    with pytest.raises(BadInput, match="line 8: not valid JSON"):
        for delivery in reading.read(io.BytesIO(lines(CLAUDE_CODE) + b'{"type": "user", "mess')):
            deliveries.append(delivery)
    assert len(deliveries[0].spans) == 4


def test_a_forked_codex_session_keeps_its_own_id_and_a_patch_is_no_broken_json():
    patch = codex_line(5, "response_item", type="custom_tool_call", name="apply_patch", input="*** Add", call_id="c2")
    applied = codex_line(6, "response_item", type="custom_tool_call_output", call_id="c2", output='{"output": "Done"}')
    first, second = records(
        lines([codex_line(0, "session_meta", id="fork"), *CODEX, codex_message(4, "user", "Fix it"), patch, applied])
    )
    assert (first.trace.trace_id, second.trace.trace_id, question_of(second)) == ("fork", "fork:2", "Fix it")
    assert (second.spans[-1].input, second.spans[-1].output) == ({"input": "*** Add"}, {"output": "Done"})


def test_a_trajectory_has_its_task_its_shells_replies_and_its_last_step():
    [record] = records(samples.SWE_AGENT)
    assert [span.type for span in record.spans] == ["prompt", "prompt", "user", "llm", "tool", "llm", "tool"]
    assert (question_of(record), answer_of(record), tokens(record)) == (QUESTION, ANSWER, (12, 9))
    assert record.spans[4].input == {"command": "grep 7 orders"}


def test_a_run_that_hit_its_limit_has_an_error():
    said = [*CHAT, {"role": "user", "content": "<returncode>0</returncode>"}]
    [record] = records({"trajectory_format": "mini", "messages": said, "info": {"exit_status": "LimitsExceeded"}})
    assert [(span.type, span.status) for span in record.spans] == [("user", "ok"), ("llm", "error"), ("tool", "ok")]


@pytest.mark.parametrize(
    "body",
    [
        CHAT,
        [CHAT],
        lines(CHAT),
        {"messages": CHAT},
        [{"role": "user", "parts": [{"text": QUESTION}]}, {"role": "model", "parts": [{"text": ANSWER}]}],
        [{"type": "human", "data": {"content": QUESTION}}, {"type": "ai", "data": {"content": ANSWER}}],
    ],
)
def test_bare_messages_are_one_chat(body):
    [record] = records(body)
    assert (question_of(record), answer_of(record)) == (QUESTION, ANSWER)
    assert [(span.span_id, span.type) for span in record.spans] == [("0", "user"), ("1", "llm")]


def test_chats_with_no_id_stay_apart_and_get_the_same_id_each_time():
    other = [CHAT[0], {"role": "assistant", "content": "No idea."}]
    first, second = (record.trace.trace_id for record in records(lines([CHAT, other])))
    assert first != second == records(json.dumps(other, indent=2).encode())[0].trace.trace_id
    mixed = [message | {"conversation_id": number} for message in CHAT for number in (1, 2)]
    assert [(r.trace.session_id, len(r.spans)) for r in records(lines(mixed))] == [("1", 2), ("2", 2)]


def test_claude_codes_last_printed_line_has_the_output_that_its_replies_lack():
    printed = [line for line in samples.PRINTED["Claude Code"] if line["type"] != "result"]
    [record] = records(lines([*printed, {"type": "result", "session_id": "s1", "usage": {"output_tokens": 100}}]))
    assert (tokens(record), question_of(record)) == ((12, 100), "")


def test_a_resumed_codex_thread_prints_its_earlier_tokens_again():
    def turn(said, used):
        return [
            {"type": "thread.started", "thread_id": "s1"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": said}},
            {"type": "turn.completed", "usage": {"input_tokens": used, "output_tokens": used // 10}},
        ]

    assert list(map(tokens, records(lines(turn("Monday.", 50) + turn("Yes.", 80))))) == [(50, 5), (30, 3)]


def test_a_trajectory_names_its_model_in_json_text():
    config = json.dumps({"agent": {"model": {"name": "gpt-5"}}})
    history = [{"role": "user", "content": "Fix it."}, {"role": "assistant", "content": "Done."}]
    [record] = records({"trajectory": [], "history": history, "replay_config": config})
    assert record.spans[-1].model == "gpt-5"


def test_an_error_of_opencode_2_has_its_own_words():
    [record] = records({"type": "error", "sessionID": "s", "error": {"type": "provider.auth", "message": "No key."}})
    assert (record.spans[0].error.type, record.spans[0].error.message) == ("provider.auth", "No key.")
