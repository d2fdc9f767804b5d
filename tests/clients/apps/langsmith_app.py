"""Sends one trace in each of the ways that LangSmith's Python client has, and prints their ids."""

import json
import uuid
from contextlib import suppress

from langsmith import Client, get_current_run_tree, traceable, tracing_context
from langsmith.schemas import Attachment
from langsmith.wrappers import wrap_openai
from openai import OpenAI

model = wrap_openai(OpenAI())


@traceable(run_type="retriever")
def search(query):
    return [{"page_content": "Order 7 has shipped.", "type": "Document", "metadata": {"id": "d7", "score": 0.9}}]


@traceable(run_type="tool")
def scan():
    if way == "multipart":  # The only way that carries attachments.
        get_current_run_tree().attachments = {"label": Attachment(mime_type="image/png", data=b"\x89PNG\r\n")}
    raise TimeoutError("the scanner is asleep")


@traceable(tags=["beta"], metadata={"thread_id": "chat-1", "user_id": "u1"})
def answer(question):
    with suppress(TimeoutError):
        scan()
    prompt = f"{search(question)[0]['page_content']}\n{question}"
    reply = model.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": prompt}])
    return reply.choices[0].message.content


batched = Client().info.model_dump()
batched["batch_ingest_config"]["use_multipart_endpoint"] = False
batched["instance_flags"] = {}
clients = {"multipart": Client(), "batch": Client(info=batched), "single": Client(auto_batch_tracing=False)}
ids = {}
for way, client in clients.items():
    run_id = ids[way] = str(uuid.uuid4())
    with tracing_context(client=client):
        answer("Where is order 7?", langsmith_extra={"run_id": run_id})
    client.create_feedback(
        run_id,
        "thumbs",
        score=0,
        correction={"answer": "Order 7 was delivered."},
        trace_id=run_id if way == "multipart" else None,
        session_id=uuid.uuid4(),
    )
    client.flush()
print(json.dumps(ids))
