import calls
import langfuse.openai  # noqa: F401 (it patches OpenAI's client)

calls.chat()
calls.responses()
