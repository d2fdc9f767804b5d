import calls
from opentelemetry import trace
from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.bedrock import BedrockInstrumentor
from opentelemetry.instrumentation.google_generativeai import GoogleGenerativeAiInstrumentor
from opentelemetry.instrumentation.openai import OpenAIInstrumentor

for instrumentor in (OpenAIInstrumentor, AnthropicInstrumentor, GoogleGenerativeAiInstrumentor, BedrockInstrumentor):
    instrumentor().instrument()
calls.every(trace.get_tracer("shop"))
