"""Other ways in which a client could have recorded the same run. Each changes a list of spans in place."""

import json

from msgspec.structs import replace


def _leaves(spans):
    parents = {span.parent_span_id for span in spans}
    return [span for span in spans if span.span_id not in parents]


def as_json_strings(spans):
    for span in spans:
        for side in ("input", "output"):
            if isinstance(value := getattr(span, side), dict | list):
                setattr(span, side, json.dumps(value))


def as_python_literals(spans):
    for span in spans:
        for side in ("input", "output"):
            if isinstance(value := getattr(span, side), dict | list):
                setattr(span, side, repr(value))


def as_one_argument(spans):
    for span in spans:
        span.input = {"args": [span.input], "kwargs": {}}
        span.output = None if span.output is None else {"result": span.output}


def in_envelopes(spans):
    for span in spans:
        if span.type == "llm" and isinstance(span.output, str):
            choice = {"index": 0, "message": {"role": "assistant", "content": span.output}}
            span.output = {"id": "chatcmpl-91", "model": "m", "choices": [choice], "usage": {"total_tokens": 77}}
        elif span.output is not None and not isinstance(span.output, dict):
            span.output = {"output": span.output}


def as_positional_arguments(spans):
    for span in spans:
        if isinstance(span.input, dict) and span.type != "tool":
            span.input = {"args": list(span.input.values()), "kwargs": {}}


def with_few_types(spans):
    for span in spans:
        span.type = span.type if span.type in ("llm", "tool", "retriever") else "chain"


def each_in_a_wrapper(spans):
    for span in _leaves(spans):
        wrapper = replace(span, span_id=f"node-{span.span_id}", type="chain", attributes=None, inputs_from=None)
        wrapper.name = wrapper.component_key = f"{span.name} node"
        span.parent_span_id = wrapper.span_id
        spans.insert(spans.index(span), wrapper)


def without_root_or_times(spans):
    root = spans.pop(0)
    for span in spans:
        span.start_time = span.end_time = None
        span.parent_span_id = None if span.parent_span_id == root.span_id else span.parent_span_id


def with_counts_for_lists(spans):
    for span in spans[1:]:
        if isinstance(span.input, dict) and span.type != "llm":
            span.input = {key: len(item) if isinstance(item, list) else item for key, item in span.input.items()}


def sharing_one_state(spans):
    state = dict(spans[0].input) if isinstance(spans[0].input, dict) else {"input": spans[0].input}
    for span in sorted(_leaves(spans), key=lambda span: span.start_time):
        after = state if span.output is None else state | {f"{span.name}_out": span.output}
        if span.type not in ("llm", "tool", "retriever") and span.output is not None:
            span.input, span.output = state, after
        state = after


SHAPES = [
    as_json_strings,
    as_python_literals,
    as_one_argument,
    in_envelopes,
    as_positional_arguments,
    with_few_types,
    each_in_a_wrapper,
    without_root_or_times,
    with_counts_for_lists,
    sharing_one_state,
]
