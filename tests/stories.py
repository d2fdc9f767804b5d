"""Small traces that tests of the server share."""

from datetime import UTC, datetime, timedelta

QUESTION = "How many days do I have to return a kettle?"
RETURNS = "Kettles and toasters can be returned within 30 days of delivery, with the receipt."
SHIPPING = "Parcels leave the warehouse on weekdays and reach most addresses by courier."


def rag(trace_id, *, found=True, at=None, **trace):
    """A batch with one run of a RAG app. Without `found`, its search comes back empty and the model makes things up."""
    at = at or datetime.now(UTC) - timedelta(seconds=5)
    documents = [{"id": "returns", "content": RETURNS, "score": 0.9}] if found else []
    answer = "You can return a kettle within 30 days of delivery." if found else "You have 90 days to return it."
    prompt = f"Answer from the context.\nContext: {RETURNS if found else ''}\nQuestion: {QUESTION}"

    def span(span_id, kind, start, end, **fields):
        times = {"start_time": at + timedelta(seconds=start), "end_time": at + timedelta(seconds=end)}
        parent = None if span_id == "root" else "root"
        return dict(
            trace_id=trace_id, span_id=span_id, parent_span_id=parent, name=span_id, type=kind, **times, **fields
        )

    usage = {"input_tokens": 100, "output_tokens": 20}
    spans = [
        span("root", "chain", 0, 1, input=QUESTION, output=answer),
        span("search", "retriever", 0.1, 0.3, input={"query": QUESTION}, output={"documents": documents}),
        span(
            "answer",
            "llm",
            0.4,
            0.9,
            input=prompt,
            output=answer,
            inputs_from=["search"],
            model="gpt-4o-mini",
            usage=usage,
        ),
    ]
    return {"traces": [{"trace_id": trace_id, **trace}], "spans": spans}
