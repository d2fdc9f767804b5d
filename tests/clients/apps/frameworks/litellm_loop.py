import asyncio
import json

import litellm
from opentelemetry import trace

TOOLS = [{"type": "function", "function": {"name": "get_order", "parameters": {"type": "object", "properties": {}}}}]


async def main():
    chat = [{"role": "user", "content": "Where is order 7?"}]
    with trace.get_tracer("shop").start_as_current_span("helper", attributes={"session.id": "chat-1"}):
        asked = (await litellm.acompletion("gpt-5", chat, tools=TOOLS)).choices[0].message
        result = json.dumps({"order": "7", "status": "delivered on Monday"})
        chat = [*chat, asked.model_dump(), {"role": "tool", "tool_call_id": "call_1", "content": result}]
        await litellm.acompletion("gpt-5", chat, tools=TOOLS)
        await asyncio.sleep(2)  # LiteLLM logs in tasks of its own, and has no flush.


asyncio.run(main())
