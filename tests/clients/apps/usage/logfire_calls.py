import calls
import logfire

logfire.configure(console=False, metrics=False)
logfire.instrument_openai()
logfire.instrument_anthropic()
calls.chat()
calls.responses()
calls.anthropic()
