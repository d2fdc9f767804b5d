from opentelemetry.trace import set_tracer_provider
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from shop import policy, provider

set_tracer_provider(provider())
Agent.instrument_all()


def reader(messages, _):
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(last.content)])
    return ModelResponse([ToolCallPart("policy", {"product": last.content.split()[-1].rstrip("?")})])


agent = Agent(FunctionModel(reader), name="support", instructions="Answer from the policy.", tools=[policy])


async def answer(question: str):
    return await agent.run(question)
