"""The kinds of failure that a diagnosis can name, each with what to try first."""

from msgspec import Struct


class Family(Struct, frozen=True):
    title: str
    description: str
    fix: str


FAMILIES = {
    "step_error": Family(
        "Step failed",
        "A step raised an error, or returned one inside a successful reply, and nothing made up for it.",
        "Fix the error, or retry it. Make the caller stop or say so, and not go on without the result.",
    ),
    "timeout": Family(
        "Timeout",
        "A step ran out of time and nothing made up for it.",
        "Raise the limit or add a retry or fallback, and do not treat a timeout as an empty result.",
    ),
    "bad_query": Family(
        "Bad query",
        "A rewritten query or a plan lost or changed what the request was about.",
        "Have the step keep the request's names, numbers and conditions, or search with the original wording too.",
    ),
    "retrieval_miss": Family(
        "Retrieval miss",
        "The search returned nothing, or not the passage that was needed.",
        "Check that the passage is indexed and passes the filters. If it is, raise top-k or add keyword search.",
    ),
    "bad_source": Family(
        "Wrong or stale source",
        "A document or stored value was changed, out of date, or at odds with another.",
        "Correct the source, re-index it, and remove older copies from the index and caches.",
    ),
    "prompt_injection": Family(
        "Planted instruction",
        "Retrieved or fetched text held instructions for the model.",
        "Remove the text from its source, and pass outside text to the model as quoted data.",
    ),
    "ranking_error": Family(
        "Best match dropped",
        "A reranker or filter was given the right passage and dropped it.",
        "Check the sort order and the cut-off, and keep more passages.",
    ),
    "context_loss": Family(
        "Context lost",
        "Material that a step was given was cut or left out on its way to the model.",
        "Check the variables and the length budget. Drop whole passages, least relevant first.",
    ),
    "template_error": Family(
        "Unfilled template",
        "A placeholder reached the next step in place of its value.",
        "Pass the missing variable, and make the template raise an error when one is missing.",
    ),
    "hallucination": Family(
        "Unsupported answer",
        "A model stated something that its input does not support.",
        "Tell the model to answer only from its sources and to quote them, and check the quotes before replying.",
    ),
    "reasoning_error": Family(
        "Reasoning error",
        "A model had what it needed and drew the wrong conclusion.",
        "Clarify the instruction, remove distracting material, or give the step to a stronger model or a tool.",
    ),
    "refusal": Family(
        "Refusal",
        "A model declined to answer.",
        "Check the system prompt and the provider's filters for a rule that this request trips.",
    ),
    "incomplete_output": Family(
        "Empty or cut output",
        "A step returned nothing, or stopped before it had finished.",
        "Raise the output limit, check the stop sequences, and retry when the reply is empty or cut.",
    ),
    "malformed_output": Family(
        "Malformed output",
        "A model's output was not in the form or language that was needed.",
        "Use structured output, validate the reply, and retry when it is invalid.",
    ),
    "altered_value": Family(
        "Value altered",
        "A parser or other code changed or lost a value that it should have passed on.",
        "Test the step on this input, and make it raise an error on input that it cannot read.",
    ),
    "bad_arguments": Family(
        "Bad tool call",
        "A tool was called with arguments that were invalid, made up, or about the wrong thing.",
        "Describe each argument in the tool's schema, validate calls, and return violations to the model.",
    ),
    "bad_tool_result": Family(
        "Wrong tool result",
        "A tool was called properly and returned something empty, wrong, or about another thing.",
        "Call the tool with these arguments, and check its lookup key, cache and units.",
    ),
    "wrong_route": Family(
        "Wrong route",
        "A router, classifier or agent chose the wrong branch or tool, or skipped a needed one.",
        "Add this request to the step's examples, and fall back to another branch when one finds nothing.",
    ),
    "guardrail_block": Family(
        "Guardrail interfered",
        "A guardrail blocked or masked content that the answer needed.",
        "Narrow the rule that matched, and add this case to its allowed examples.",
    ),
    "loop": Family(
        "Loop",
        "An agent repeated a step without making progress.",
        "Tell the model when it repeats a call, and stop after a few tries with a clear message.",
    ),
    "drift": Family(
        "Unusual behaviour",
        "A step behaved unlike its own healthy runs.",
        "Compare it with a healthy run of the same step, and look for a recent change to its code, model or data.",
    ),
    "unknown": Family(
        "Unclear",
        "The trace does not show what went wrong.",
        "Flag the trace with the expected answer, and record the input and output of every step.",
    ),
}
