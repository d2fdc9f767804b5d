import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText } from "ai";

const stub = { baseURL: process.env.OPENAI_BASE_URL, apiKey: "none" };
for (const model of [
  createOpenAI(stub).chat("gpt-5-mini"),
  createOpenAI(stub).responses("gpt-5"),
  createAnthropic(stub)("claude-sonnet-4-5"),
  createGoogleGenerativeAI(stub)("gemini-2.5-flash"),
  createAmazonBedrock({ ...stub, region: "us-east-1" })("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
]) {
  await generateText({ model, prompt: "Where is order 7?" });
}
