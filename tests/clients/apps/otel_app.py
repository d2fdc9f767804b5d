"""An OpenInference-instrumented OpenAI client under OpenTelemetry's SDK. Prints the trace ids."""

import json

from openai import OpenAI
from openinference.instrumentation import TraceConfig, using_attributes
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Link

TOOLS = [{"type": "function", "function": {"name": "lookup", "parameters": {"type": "object", "properties": {}}}}]
model = OpenAI()


def run(compression, config=None):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(compression=compression)))
    OpenAIInstrumentor().instrument(tracer_provider=provider, config=config)
    tracer, chat = provider.get_tracer("shop"), [{"role": "user", "content": "Where is order 7?"}]
    with using_attributes(session_id="chat-3", user_id="u3"), tracer.start_as_current_span("answer") as root:
        asked = model.chat.completions.create(model="gpt-4o-mini", messages=chat, tools=TOOLS).choices[0].message
        facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup", "gen_ai.tool.call.id": "call_1"}
        try:
            with tracer.start_as_current_span("first try", attributes=facts) as first:
                raise ConnectionError("the warehouse is offline")
        except ConnectionError:
            facts |= {"gen_ai.tool.call.arguments": '{"order": 7}', "gen_ai.tool.call.result": "Order 7 has shipped."}
            tracer.start_span("second try", attributes=facts, links=[Link(first.get_span_context())]).end()
        chat += [asked, {"role": "tool", "tool_call_id": "call_1", "content": "Order 7 has shipped."}]
        model.chat.completions.create(model="gpt-4o-mini", messages=chat)
    OpenAIInstrumentor().uninstrument()
    provider.shutdown()
    return f"{root.get_span_context().trace_id:032x}"


ids = {compression.value: run(compression) for compression in (Compression.NoCompression, Compression.Deflate)}
ids["hidden"] = run(Compression.Gzip, config=TraceConfig(hide_inputs=True, hide_outputs=True))
print(json.dumps(ids))
