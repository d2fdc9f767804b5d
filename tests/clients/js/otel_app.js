// OpenTelemetry's JavaScript exporter, which sends chunked JSON. Prints the trace id.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const span = provider.getTracer("shop").startSpan("chat", {
  attributes: {
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.input_tokens": 12,
    "gen_ai.prompt": "cut \ud83d and \u0000",
    "gen_ai.completion": "订单 7 已发货",
  },
});
span.end();
await provider.shutdown();
console.log(JSON.stringify(span.spanContext().traceId));
