from pydantic_ai import Agent


def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return {"order": order_id, "status": "delivered on Monday"}


agent = Agent("openai:gpt-5", name="helper", instructions="Help with orders.", tools=[get_order])
agent.run_sync("Where is order 7?", conversation_id="chat-1")
