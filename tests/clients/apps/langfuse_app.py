"""An app traced with Langfuse. Prints the trace id."""

import json

from langfuse import get_client, observe, propagate_attributes
from langfuse.openai import OpenAI

langfuse = get_client()


@observe(as_type="retriever")
def search(query):
    return [{"id": "d7", "text": "Order 7 has shipped."}]


@observe
def answer(question):
    with propagate_attributes(session_id="chat-4", user_id="u4", tags=["beta"], version="v2"):
        prompt = f"{search(question)[0]['text']}\n{question}"
        with langfuse.start_as_current_observation(name="track", as_type="tool") as tool:
            tool.update(level="ERROR", status_message="the carrier did not answer")
        reply = OpenAI().chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": prompt}])
        print(json.dumps(langfuse.get_current_trace_id()))
        return reply.choices[0].message.content


answer("Where is order 7?")
langfuse.shutdown()
