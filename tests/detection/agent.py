"""One run of a tool-using agent, as a chat log and as the spans that an instrumented app sends."""

import io
import json
from itertools import count

from ingest.adapters.files import reading
from ingest.merge import assemble
from tests.detection.story import Story

_IDS = count()


def say(role, content):
    return {"role": role, "content": content}


def use(tool, arguments, result, *, saying=None):
    """A call and its reply."""
    call = {"id": f"c{next(_IDS)}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    reply = say("tool", result if isinstance(result, str) else json.dumps(result))
    return [say("assistant", saying) | {"tool_calls": [call]}, reply | {"tool_call_id": call["id"]}]


def lookup(question, result, answer, *, tool="look_up", arguments=None):
    return [say("user", question), *use(tool, arguments or {}, result), say("assistant", answer)]


def as_log(messages):
    [record] = assemble(reading.read(io.BytesIO(json.dumps({"trace_id": "t", "messages": messages}).encode())))
    return record


def as_spans(messages):
    """A span's id is its message's number, as in the log."""
    story, calls = Story(next(each["content"] for each in messages if each["role"] == "user")), {}
    for number, message in enumerate(messages):
        if message["role"] == "assistant":
            calls |= {call["id"]: call["function"] for call in message.get("tool_calls", ())}
            story.step("assistant", "llm", {"messages": messages[:number]}, message)
        elif message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            story.step(
                call["name"], "tool", call["arguments"], message["content"], tool_call_id=message["tool_call_id"]
            )
        else:
            continue
        story.spans[-1].span_id = str(number)
    return story.end(messages[-1]["content"]).record()
