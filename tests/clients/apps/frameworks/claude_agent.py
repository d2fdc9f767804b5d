import asyncio

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server, tool


@tool("get_order", "Looks an order up.", {"order_id": str})
async def get_order(arguments):
    return {"content": [{"type": "text", "text": f"Order {arguments['order_id']}: delivered on Monday"}]}


async def main():
    options = ClaudeAgentOptions(
        model="claude-sonnet-4-5",
        system_prompt="Help with orders.",
        tools=[],
        setting_sources=[],
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[get_order])},
        allowed_tools=["mcp__shop__get_order"],
    )
    async with ClaudeSDKClient(options) as client:
        await client.query("Where is order 7?")
        async for _ in client.receive_response():
            pass


asyncio.run(main())
