import json

from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, generation_span
from agents.models.chatcmpl_converter import Converter
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from shop import policy, provider

OpenAIAgentsInstrumentor().instrument(tracer_provider=provider())


class Reader(Model):
    async def get_response(self, system_instructions, input, *_, **__):
        with generation_span(input=Converter.items_to_messages(input), model="reader") as span:
            if "output" in input[-1]:
                text = ResponseOutputText(text=input[-1]["output"], type="output_text", annotations=[])
                item = ResponseOutputMessage(
                    id="m", content=[text], role="assistant", status="completed", type="message"
                )
                span.span_data.output = [{"role": "assistant", "content": text.text}]
            else:
                arguments = json.dumps({"product": input[-1]["content"].split()[-1].rstrip("?")})
                item = ResponseFunctionToolCall(call_id="c", name="policy", arguments=arguments, type="function_call")
        return ModelResponse([item], Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


agent = Agent("support", instructions="Answer from the policy.", model=Reader(), tools=[function_tool(policy)])


async def answer(question):
    return await Runner.run(agent, question)
