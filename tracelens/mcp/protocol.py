"""Hands one request to the mcp package, which speaks ASGI, and runs the tool that it calls on the request's thread."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.http import HttpResponse
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from tracelens.mcp.catalogue import INSTRUCTIONS, TOOLS
from tracelens.mcp.tools import Caller, Refusal, Tool

VERSION = version("tracelens-server")


def answer(caller: Caller, headers: Mapping[str, str], body: bytes) -> HttpResponse:
    response, waiting = HttpResponse(), [{"type": "http.request", "body": body}]
    sent = [(name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]
    scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b"", "headers": sent}

    async def receive() -> dict[str, Any]:
        return waiting.pop() if waiting else {"type": "http.disconnect"}

    async def send(message: Mapping[str, Any]) -> None:
        response.status_code = message.get("status", response.status_code)
        for name, value in message.get("headers", ()):
            response[name.decode("latin-1")] = value.decode("latin-1")
        response.write(message.get("body", b""))

    async def serve() -> None:
        # No check of Origin: a browser adds no key by itself, so another site's page gets a 401 before this.
        manager = StreamableHTTPSessionManager(_server(caller), json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async_to_sync(serve)()
    return response


def _server(caller: Caller) -> Server[Any]:
    async def list_tools(_context: Any, _parameters: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in TOOLS.values() if caller.may_call(tool)])

    async def call_tool(_context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are {', '.join(TOOLS)}.")
        try:
            reply = await sync_to_async(TOOLS[call.name].call)(caller, call.arguments or {})
        except Refusal as refusal:
            return types.CallToolResult(content=[types.TextContent(text=str(refusal))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=reply)])

    return Server(
        "tracelens",
        version=VERSION,
        title="TraceLens",
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: TOOLS[name].schema if name in TOOLS else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False)
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints)
