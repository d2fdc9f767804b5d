import os
import time

import calls
import litellm

stub = os.environ["ANTHROPIC_BASE_URL"]
litellm.completion(calls.CHAT, calls.ASKED)
litellm.responses(input=calls.ASKED, model=calls.RESPONSES)
for model in (f"anthropic/{calls.CLAUDE}", f"gemini/{calls.GEMINI}", f"bedrock/converse/{calls.BEDROCK}"):
    litellm.completion(model, calls.ASKED, api_base=stub)
time.sleep(2)  # LiteLLM logs on threads of its own, and has no flush.
