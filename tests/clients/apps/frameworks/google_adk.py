import asyncio

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner


def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return {"order": order_id, "status": "delivered on Monday"}


agent = Agent(name="helper", model="gemini-2.5-flash", instruction="Help with orders.", tools=[get_order])
asyncio.run(InMemoryRunner(agent).run_debug("Where is order 7?", session_id="chat-1", quiet=True))
