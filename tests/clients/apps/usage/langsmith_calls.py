import calls
from langsmith import wrappers

calls.chat(wrappers.wrap_openai)
calls.responses(wrappers.wrap_openai)
calls.anthropic(wrappers.wrap_anthropic)
calls.gemini(wrappers.wrap_gemini)
