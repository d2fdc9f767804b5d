from langchain.agents import create_agent


def get_order(order_id: str) -> dict:
    """Looks an order up."""
    return {"order": order_id, "status": "delivered on Monday"}


agent = create_agent("openai:gpt-5", [get_order], system_prompt="Help with orders.", name="helper")
agent.invoke({"messages": [("user", "Where is order 7?")]}, {"configurable": {"thread_id": "chat-1"}})
