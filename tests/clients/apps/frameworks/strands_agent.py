from strands import Agent, tool
from strands.models import BedrockModel


@tool
def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return {"order": order_id, "status": "delivered on Monday"}


model = BedrockModel(model_id="us.anthropic.claude-sonnet-4-5-20250929-v1:0", streaming=False)
agent = Agent(model, name="helper", tools=[get_order], trace_attributes={"session.id": "chat-1"}, callback_handler=None)
agent("Where is order 7?")
agent("Where is order 7?")  # The agent's span now states the tokens of both turns.
