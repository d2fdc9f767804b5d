import json
import re

import pytest

DIAGNOSIS = {
    "span_id": "answer",
    "family": "reasoning_error",
    "claims": [
        {"text": 'answer wrote "within 30 days".', "quotes": [{"span_id": "answer", "quote": "within 30 days"}]}
    ],
}


class Reply:
    """A tool's text, split into the data inside the tag and TraceLens's own words."""

    def __init__(self, text, failed):
        self.text, self.failed = text, failed
        inside = re.search(r"<untrusted_data>\n(.*?)\n</untrusted_data>", text, re.DOTALL)
        self.data = inside and json.loads(inside[1])
        self.words = text.replace(inside[0], "") if inside else text
        cursor = re.search(r"call again with cursor=(.*)\.", self.words)
        self.cursor = cursor and json.loads(cursor[1])


def rpc(client, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post("/mcp", message, "application/json", headers={"Accept": "application/json, text/event-stream"})


@pytest.fixture
def call(api):
    def call(tool, client=api, /, **arguments):
        result = rpc(client, "tools/call", name=tool, arguments=arguments).json()["result"]
        return Reply(result["content"][0]["text"], result["isError"])

    return call
