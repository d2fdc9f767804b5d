import os

import calls
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

callbacks = []
if "LANGFUSE_BASE_URL" in os.environ:
    from langfuse.langchain import CallbackHandler

    callbacks = [CallbackHandler()]
for model in (
    ChatOpenAI(model=calls.CHAT),
    ChatOpenAI(model=calls.RESPONSES, use_responses_api=True),
    ChatAnthropic(model=calls.CLAUDE),
    ChatGoogleGenerativeAI(model=calls.GEMINI),
    ChatBedrockConverse(model=calls.BEDROCK),
):
    model.invoke(calls.ASKED, {"callbacks": callbacks})
