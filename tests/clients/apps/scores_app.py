"""Gives the same five scores through each client. Prints each one's trace id and a span's id."""

import json
import uuid

from langfuse import Langfuse
from langsmith import Client, trace, tracing_context

import tracelens_client as tl

ids = {}

smith = Client()
with tracing_context(client=smith), trace("answer", inputs={"q": "Hi"}) as root, trace("search") as step:
    root.outputs = {"output": "Hello"}
of_project = {"session_id": uuid.uuid4()}
smith.create_feedback(root.id, "helpfulness", score=0.25, comment="Too short", trace_id=root.id, **of_project)
smith.create_feedback(root.id, "helpfulness", score=0.75, **of_project)
smith.create_feedback(root.id, "escalated_to_human", score=False, **of_project)
smith.create_feedback(step.id, "relevance", score=1, **of_project)
smith.flush()
changed, mistaken = (smith.create_feedback(root.id, name, value="bad", **of_project) for name in ("tone", "thumbs"))
smith.update_feedback(changed.id, value="polite")
smith.delete_feedback(mistaken.id)
ids["langsmith"] = str(root.id), str(step.id)

fuse = Langfuse()
with fuse.start_as_current_observation(name="answer", input="Hi", output="Hello") as root:
    with fuse.start_as_current_observation(name="search") as step:
        step.score(name="relevance", value=1)
    fuse.score_current_trace(name="helpfulness", value=0.25, comment="Too short")
fuse.create_score(trace_id=root.trace_id, name="helpfulness", value=0.75)
fuse.create_score(trace_id=root.trace_id, name="escalated_to_human", value=False, data_type="BOOLEAN")
fuse.create_score(session_id="scored", name="tone", value="rude")
for tone in ("rude", "polite"):
    fuse.create_score(trace_id=root.trace_id, name="tone", value=tone, score_id=f"{root.trace_id} tone")
fuse.flush()
ids["langfuse"] = root.trace_id, step.id

with tl.span("answer", input="Hi") as root:
    with tl.span("search") as step:
        tl.score("relevance", 1, span=step)
    tl.score("helpfulness", 0.25, comment="Too short")
    tl.update_trace(session_id=root.trace_id)
tl.score("helpfulness", 0.75, trace=root)
tl.score("escalated_to_human", False, trace=root.trace_id)
tl.score("tone", "polite", session_id=root.trace_id)
assert tl.flush()
ids["tracelens"] = root.trace_id, step.span_id

print(json.dumps(ids))
