"""Calls a step what its app calls it, where the instrumentation has one name for every step of a kind."""

import re

from ingest.adapters.fields import label
from ingest.adapters.otlp.attributes import Attributes
from ingest.record import GENERIC_NAME
from tracelens_client.wire import Span

OWN_NAME = {"tool": "tool_name", "agent": "agent_name", "llm": "call_name"}
# By span type. A group holds the step's own name, where the generic one ends with it.
GENERIC = {
    "tool": re.compile(
        r"(?:execute_tool|tools/call|tool_call|running tool):?(?: (.+))?"
        r"|function_tool|ai\.toolCall|claude_code\.tool|\w*Tool\.\w*call\w*"
    ),
    "agent": re.compile(r"invoke_agent(?: (.+))?|agent run|agent_run \[.+\]|.+\.workflow"),
    "llm": re.compile(r"(?:chat|generate_content)(?: .+)?|response|generation|call_llm|ai\.\w+\.do\w+"),
    "chain": re.compile(r"ai\.(?:generate|stream)\w+"),
}


def name(span: Span, found: Attributes) -> None:
    sent = span.name or ""
    own = found.word(OWN_NAME[span.type]) if span.type in OWN_NAME else None
    span.component_key = own
    if "{" in sent and (filled := found.word("filled_name")):
        # The filled name suits a model call's component. For other spans it varies by run, so the template is used.
        span.name, span.component_key = filled, own or (None if span.type == "llm" else sent)
    elif span.type in GENERIC and (generic := GENERIC[span.type].fullmatch(sent)):
        if span.type == "chain":
            own = label(found.peek("call_name"))
        elif span.type != "llm":
            span.component_key = own = own or generic[1]
        elif not own and span.model and span.model not in sent:
            own = f"chat {span.model}"
        span.name = own or sent
        found.rest[GENERIC_NAME] = sent
