import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from openinference.instrumentation import using_session


def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return {"order": order_id, "status": "delivered on Monday"}


async def main():
    agent = FunctionAgent(name="helper", tools=[get_order], llm=OpenAI("gpt-5"), streaming=False)
    with using_session("chat-1"):
        await agent.run("Where is order 7?")


asyncio.run(main())
