"""The mcp package's own client, over HTTP, against a live server."""

import asyncio
import subprocess
import sys

import httpx2
import msgspec
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.mcp.conftest import DIAGNOSIS, Reply
from tests.stories import rag
from tracelens.mcp.catalogue import TOOLS


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_agent_goes_from_a_search_to_a_diagnosis_and_a_case(server, mode):
    trace_id = f"mcp-{mode}"
    server.http.post("/v1/ingest/batch", content=msgspec.json.encode(rag(trace_id, tags=[trace_id])))
    server.http.post(f"/v1/traces/{trace_id}/complete")
    server.analysed(trace_id)

    async def work():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {server.key}"}, timeout=120) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
        ):

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return Reply(result.content[0].text, result.is_error)

            assert "untrusted" in client.instructions
            assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
            assert (await call("search_traces", tag=trace_id)).data["traces"][0]["trace_id"] == trace_id
            opened = await asyncio.gather(
                *(call("open_step", trace_id=trace_id, span_id=s) for s in ("search", "answer"))
            )
            assert [reply.data["step"] for reply in opened] == ["search", "answer"]
            assert (await call("get_trace", trace_id="mcp-nothing")).failed
            assert (await call("submit_diagnosis", trace_id=trace_id, **DIAGNOSIS)).data["claims_kept"] == 1
            assert not (await call("flag_trace", trace_id=trace_id, reason="It is 14 days now")).failed
            return (await call("make_case", trace_id=trace_id, expected="14 days", dataset=trace_id)).data

    case = server.http.get(f"/v1/cases/{asyncio.run(work())['case_id']}").json()
    assert (case["expected"], case["trace"]["diagnosis"]["root_cause"]["family"]) == ("14 days", "reasoning_error")
    assert server.diagnose(trace_id)["explained_by"] == "agent"


@pytest.mark.once
def test_a_server_that_no_agent_calls_never_imports_the_package():
    code = "import django, sys; django.setup(); import tracelens.urls; print('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
