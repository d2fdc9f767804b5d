import { openai } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, tool } from "ai";

const get_order = tool({
  description: "Looks an order up.",
  inputSchema: jsonSchema({ type: "object", properties: { order_id: { type: "string" } } }),
  execute: async ({ order_id }) => ({ order: order_id, status: "delivered on Monday" }),
});
await generateText({
  model: openai("gpt-5"),
  system: "Help with orders.",
  prompt: "Where is order 7?",
  tools: { get_order },
  stopWhen: stepCountIs(3),
  runtimeContext: { sessionId: "chat-1" },
  telemetry: { functionId: "helper", includeRuntimeContext: { sessionId: true } },
});
