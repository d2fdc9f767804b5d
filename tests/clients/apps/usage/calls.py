"""One call to each API, with the provider's own client."""

ASKED = [{"role": "user", "content": "Where is order 7?"}]
CHAT, RESPONSES, CLAUDE, GEMINI = "gpt-5-mini", "gpt-5", "claude-sonnet-4-5", "gemini-2.5-flash"
BEDROCK = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def chat(wrap=lambda client: client):
    from openai import OpenAI

    wrap(OpenAI()).chat.completions.create(model=CHAT, messages=ASKED)


def responses(wrap=lambda client: client):
    from openai import OpenAI

    wrap(OpenAI()).responses.create(model=RESPONSES, input=ASKED)


def anthropic(wrap=lambda client: client):
    from anthropic import Anthropic

    wrap(Anthropic()).messages.create(model=CLAUDE, messages=ASKED, max_tokens=1000)


def gemini(wrap=lambda client: client):
    from google.genai import Client

    client = wrap(Client())
    client.models.generate_content(model=GEMINI, contents=ASKED[0]["content"])


def bedrock():
    import boto3

    messages = [{"role": "user", "content": [{"text": ASKED[0]["content"]}]}]
    boto3.client("bedrock-runtime").converse(modelId=BEDROCK, messages=messages)


def every(tracer):
    for call in (chat, responses, anthropic, gemini, bedrock):
        with tracer.start_as_current_span("request"):
            call()
