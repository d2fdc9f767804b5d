from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detection.results import Excerpt
from ingest.adapters.files import chat
from ingest.delivery import Delivery
from ingest.writing.store import ingest
from tests.clients import recorded
from tests.console.samples import Html, span
from tracelens.console.traces import turns
from tracelens.console.traces.highlights import Mark, Marker

PIECES = [
    "**",
    "`",
    "```\n",
    "\n",
    "# ",
    "- ",
    "<script>",
    "![a](http://x/y)",
    "[a](javascript:b)",
    "<http://x>",
    "|a|\n|:-|\n",
    "a",
    " ",
]
HARMLESS = {
    "div",
    "p",
    "strong",
    "em",
    "code",
    "pre",
    "ul",
    "li",
    "br",
    "hr",
    "span",
    "mark",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
    "blockquote",
}


def agent(trace_id, question, tool, result, answer, minutes_ago=1):
    at = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    asked = [{"role": "user", "content": question}]
    call = {
        "role": "assistant",
        "tool_calls": [{"id": "c", "function": {"name": tool, "arguments": '{"room": "double"}'}}],
    }
    heard = [*asked, call, {"role": "tool", "tool_call_id": "c", "content": str(result)}]
    steps = [
        {"name": "Concierge", "type": "agent", "input": question, "output": answer},
        {"name": "model", "type": "llm", "input": asked, "output": call},
        {"name": tool, "type": "tool", "input": {"room": "double"}, "output": result},
        {"name": "model", "type": "llm", "input": heard, "output": {"role": "assistant", "content": answer}},
    ]
    spans = [
        span(
            f"s{n}",
            trace_id,
            parent_span_id="s0" if n else None,
            start_time=at + timedelta(seconds=n),
            end_time=at + timedelta(seconds=n + 1 if n else 5),
            **step,
        )
        for n, step in enumerate(steps)
    ]
    return {"traces": [{"trace_id": trace_id, "session_id": "chat"}], "spans": spans}


def test_an_agents_spans_open_as_a_conversation(send, signed_in):
    send(**agent("t", "How much is a double?", "get_rate", {"price": 57}, "It is **$57** a night."))
    page = Html(signed_in().get("/p/shop/traces/t"))
    assert page.texts("div", "turn") == ["UserHow much is a double?"]
    assert page.texts("a", "turn") == [
        'modelCalls get_rate {"room":"double"}',
        'get_rate{"room":"double"}{"price":57}',
        "modelIt is $57 a night.",
    ]
    assert page.texts("strong") == ["$57"] * 3


def test_a_trace_with_no_content_says_so_and_leads_to_the_switch(send, signed_in):
    send(spans=[span("s1", "blind", name="chat", type="llm", input=None, output=None)])
    page = signed_in().get("/p/shop/traces/blind")
    assert b"could not be judged" in page.content
    assert b"Healthy" not in page.content
    assert "/p/shop/settings/setup#content" in [link.get("href") for link in Html(page).all("a")]


@pytest.mark.parametrize("has_time", [True, False])
def test_a_cause_in_an_earlier_turn_is_linked_and_counted(send, signed_in, api, has_time):
    send(**agent("first", "How much is a double?", "get_rate", {"price": 57}, "It is $57 a night.", minutes_ago=5))
    said = [("user", "How much is a double?"), ("assistant", "It is $57 a night."), ("user", "And for two nights?")]
    history = [{"role": role, "content": text} for role, text in said]
    later = span(
        "s2",
        "later",
        name="model",
        type="llm",
        input=history,
        output="Two nights are $114.",
        start_time=datetime.now(UTC) if has_time else None,
    )
    send(
        spans=[later],
        traces=[{"trace_id": "later", "session_id": "chat"}],
        flags=[{"trace_id": "later", "expected": "$130"}],
    )
    assert api.get("/v1/traces/later").json()["cause"]["earlier_turn"] == "first"
    client = signed_in()
    for address in ("/p/shop/traces/later", "/p/shop/sessions/conversation?id=chat"):
        assert "/p/shop/traces/first?span=s2" in [link.get("href") for link in Html(client.get(address)).all("a")]
    assert [group["component_key"] for group in api.get("/v1/failures").json()["results"]] == ["get_rate"]
    assert [row["key"] for row in api.get("/v1/dashboard").json()["rows"] if row["total"]["failed"]] == ["get_rate"]
    diagnosis_id = api.get("/v1/traces/later").json()["diagnosis_id"]
    api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": "confirm"})
    assert api.get("/v1/traces/later").json()["cause"]["earlier_turn"] == "first"


@pytest.mark.once
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.integers(0, 20), st.integers(0, 20))
def test_markdown_loads_nothing_and_leads_nowhere(text, start, length):
    quoted = Excerpt(span_id="s", field="output", quote=text[start : start + length], start=start)
    for element in Html(Marker([Mark(quoted, "cited", "E1")]).prose(text)).elements:
        assert element["tag"] in HARMLESS
        assert element.keys() <= {"tag", "text", "class", "title", "data-ids"}


@pytest.mark.once
def test_a_quote_is_marked_inside_markdown():
    quoted = Excerpt(span_id="s", field="output", quote="is **$57", start=0)
    address = Excerpt(span_id="s", field="output", quote="https://inn.test", start=0)
    page = Html(
        Marker([Mark(quoted, "cited", "E1"), Mark(address, "cited")]).prose(
            "It is **$57 a night**, see [rates](https://inn.test)."
        )
    )
    assert (page.texts("mark"), page.text.strip()) == (
        ["is", "$57", "https://inn.test"],
        "It is $57 a night, see rates (https://inn.test).",
    )


def test_a_chat_log_without_a_question_shows_what_the_user_asked(project, work, api):
    said = [("system", "Be brief."), ("user", "Is it open?"), ("assistant", "Until five.")]
    ingest(project, chat.translate({"trace_id": "t", "messages": [{"role": r, "content": c} for r, c in said]}))
    work()
    assert api.get("/v1/traces/t").json()["question"] == "Is it open?"


@pytest.mark.parametrize("sender", ["vercel", "openai_agents", "langgraph", "pydantic_ai", "google_adk"])
def test_a_frameworks_agent_reads_with_its_tools_by_name(sender, project, work, signed_in):
    record = next(record for record in recorded.records(sender) if turns.is_agent(record))
    ingest(project, Delivery(traces=[record.trace], spans=record.spans))
    work()
    page = signed_in().get(f"/p/shop/traces/{record.trace.trace_id}")
    assert page.text.count("Not recorded") < 2  # It does not open on an empty wrapper.
    said = Html(page).texts("a", "turn")
    for tool in {step.name for step in record.spans if step.type == "tool"}:
        assert any(f"Calls {tool} " in turn for turn in said)
        assert any(turn.startswith(tool) for turn in said)
