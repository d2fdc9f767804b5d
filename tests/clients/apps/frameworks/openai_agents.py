from agents import Agent, Runner, function_tool
from openinference.instrumentation import using_session


@function_tool
def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return {"order": order_id, "status": "delivered on Monday"}


agent = Agent(name="helper", instructions="Help with orders.", model="gpt-5", tools=[get_order])
with using_session("chat-1"):
    Runner.run_sync(agent, "Where is order 7?")
