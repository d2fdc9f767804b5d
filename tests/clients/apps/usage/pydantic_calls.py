import calls
from pydantic_ai import Agent

for model in (
    f"openai-chat:{calls.CHAT}",
    f"openai-responses:{calls.RESPONSES}",
    f"anthropic:{calls.CLAUDE}",
    f"google:{calls.GEMINI}",
    f"bedrock:{calls.BEDROCK}",
):
    Agent(model).run_sync("Where is order 7?")
