"""The attribute conventions of OpenTelemetry instrumentations. To support another, add a row to `CONVENTIONS`.

A row names the attributes that hold each field, best first. Earlier rows win over later ones, and an attribute that
loses stays an attribute.
"""

from msgspec import Struct

Names = tuple[str, ...]


class Convention(Struct, kw_only=True):
    type: Names = ()
    types: dict[str, str] = {}  # The sender's word, in lower case, to ours. Other words are kept.
    # A payload that begins with `{` or `[` is parsed as JSON, unless it is among `plain`.
    input: Names = ()
    output: Names = ()
    system: Names = ()  # Instructions sent apart from the messages.
    tool_calls: Names = ()  # Sent apart from the answer.
    documents: Names = ()
    model: Names = ()
    model_settings: Names = ()  # One JSON object, which may be all that names the model.
    usage: Names = ()  # One JSON object of counts.
    counts: Names = ()  # Prefixes of the attributes that hold one count each, under any name that `tokens` knows.
    cost: Names = ()
    finish_reason: Names = ()
    tool_name: Names = ()
    tool_call_id: Names = ()
    tool_schema: Names = ()
    agent_name: Names = ()
    call_name: Names = ()  # The app's own name for a model call, where every such span is called the same.
    filled_name: Names = ()  # Where the span's own name is a template.
    level: Names = ()  # "ERROR" here fails the span.
    status_message: Names = ()
    # Of the trace.
    name: Names = ()
    app: Names = ()  # If not the resource's `service.name`.
    session_id: Names = ()
    user_id: Names = ()
    pipeline_version: Names = ()
    environment: Names = ()
    tags: Names = ()
    # Lists spread over attributes called `PREFIX.0.a.b`, by what they are: input, output, documents, tools...
    lists: dict[str, str] = {}
    plain: Names = ()
    encoded: Names = ()  # Prefixes of the attributes in which even a string is JSON.
    placeholders: dict[str, Names] = {}  # By attribute, the values that stand for nothing.
    inclusive_usage: bool = False  # The input count in `usage` always includes cached tokens.


# With those of Semantic Kernel, and of LiteLLM, whose names are its functions': `completion`, `acompletion`...
_OPERATIONS = {
    "llm": "chat completion text_completion responses generate_content generate_content_stream anthropic_messages "
    "chat.completions chat.streaming_completions text.completions text.streaming_completions",
    "embedding": "embedding embeddings",
    "reranker": "rerank",
    "tool": "call_mcp_tool",
}
MODEL_OPERATIONS = {a + word: kind for kind, words in _OPERATIONS.items() for word in words.split() for a in ("", "a")}


def _vercel_context(*keys: str) -> Names:
    return tuple(f"{place}.{key}" for place in ("ai.settings.context", "ai.telemetry.metadata") for key in keys)


def _langfuse_metadata(key: str) -> Names:
    return f"langfuse.observation.metadata.{key}", f"langfuse.trace.metadata.{key}"


def _livekit(*keys: str) -> Names:
    return tuple(f"{place}.{key}" for key in keys for place in ("lk.pii", "lk"))


LANGFUSE = Convention(
    type=("langfuse.observation.type",),
    types={"generation": "llm", "span": "chain"},
    input=("langfuse.observation.input", "langfuse.trace.input"),
    output=("langfuse.observation.output", "langfuse.trace.output"),
    model=("langfuse.observation.model.name", "langfuse.observation.model"),
    usage=("langfuse.observation.usage_details",),
    counts=("langfuse.observation.usage_details.",),
    cost=("langfuse.observation.cost_details",),
    level=("langfuse.observation.level",),
    status_message=("langfuse.observation.status_message",),
    name=("langfuse.trace.name",),
    session_id=("langfuse.session.id", *_langfuse_metadata("langfuse_session_id")),
    user_id=("langfuse.user.id", *_langfuse_metadata("langfuse_user_id")),
    pipeline_version=("langfuse.version", "langfuse.release"),
    environment=("langfuse.environment",),
    tags=("langfuse.trace.tags",),
    encoded=_langfuse_metadata(""),
)
OPENINFERENCE = Convention(
    type=("openinference.span.kind",),
    types={"unknown": "chain"},
    input=("input.value", "reranker.query"),
    output=("output.value",),
    model=("llm.model_name", "embedding.model_name", "reranker.model_name"),
    model_settings=("llm.invocation_parameters",),
    counts=("llm.token_count.",),
    cost=("llm.cost.total",),
    finish_reason=("llm.finish_reason",),
    tool_name=("tool.name",),
    tool_call_id=("tool.id", "tool_call.id"),
    tool_schema=("tool.json_schema", "tool.parameters"),
    agent_name=("agent.name",),
    tags=("tag.tags",),
    lists={
        "llm.input_messages.": "input",
        "llm.output_messages.": "output",
        "llm.tools.": "tools",
        "retrieval.documents.": "documents",
        "reranker.input_documents.": "input_documents",
        "reranker.output_documents.": "documents",
    },
)
MLFLOW = Convention(
    type=("mlflow.spanType",),
    types={"chat_model": "llm", "unknown": "chain", "workflow": "chain", "task": "chain"},
    input=("mlflow.spanInputs",),
    output=("mlflow.spanOutputs",),
    model=("mlflow.llm.model",),
    usage=("mlflow.chat.tokenUsage",),
    cost=("mlflow.llm.cost",),
    session_id=("mlflow.trace.session",),
    user_id=("mlflow.trace.user",),
    encoded=("mlflow.",),
    inclusive_usage=True,
)
VERCEL_AI = Convention(
    type=("ai.operationId",),
    types={
        **dict.fromkeys(("ai.generatetext.dogenerate", "ai.generateobject.dogenerate"), "llm"),
        **dict.fromkeys(("ai.streamtext.dostream", "ai.streamobject.dostream"), "llm"),
        **dict.fromkeys(("ai.embed.doembed", "ai.embedmany.doembed"), "embedding"),
        **dict.fromkeys(("ai.generatetext", "ai.generateobject", "ai.streamtext", "ai.streamobject"), "chain"),
        **dict.fromkeys(("ai.embed", "ai.embedmany", "ai.rerank"), "chain"),
        "ai.rerank.dorerank": "reranker",
        "ai.toolcall": "tool",
    },
    input=(
        "ai.prompt.messages",
        "ai.prompt",
        "ai.toolCall.args",
        "ai.toolCall.input",
        "ai.documents",
        "ai.values",
        "ai.value",
    ),
    output=(
        *("ai.response.object", "ai.response.text", "ai.result.object", "ai.result.text"),
        *("ai.toolCall.result", "ai.toolCall.output", "ai.ranking"),
    ),
    tool_calls=("ai.response.toolCalls", "ai.result.toolCalls"),
    model=("ai.response.model", "ai.model.id"),
    counts=("ai.usage.",),
    finish_reason=("ai.response.finishReason",),
    tool_name=("ai.toolCall.name",),
    tool_call_id=("ai.toolCall.id",),
    call_name=("ai.telemetry.functionId",),
    session_id=_vercel_context("sessionId", "session_id"),
    user_id=_vercel_context("userId", "user_id"),
    tags=_vercel_context("tags"),
    plain=("ai.response.text", "ai.result.text"),
    encoded=("ai.toolCall.result", "ai.value"),
)
LANGSMITH = Convention(
    type=("langsmith.span.kind",),
    usage=("langsmith.metadata.usage_metadata",),
    app=("langsmith.trace.session_name",),
    session_id=("langsmith.metadata.thread_id", "langsmith.metadata.session_id"),
    user_id=("langsmith.metadata.user_id",),
)
GENAI = Convention(
    type=("gen_ai.operation.name",),
    types={
        **MODEL_OPERATIONS,
        **dict.fromkeys(("invoke_agent", "create_agent"), "agent"),
        **dict.fromkeys(("invoke_workflow", "invoke_graph", "invoke_swarm", "framework"), "chain"),
        **dict.fromkeys(("agent_step", "execute_event_loop_cycle", "execute_task"), "chain"),
        "retrieval": "retriever",
        "execute_tool": "tool",
    },
    input=("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "gen_ai.prompt"),
    output=("gen_ai.output.messages", "gen_ai.tool.call.result", "gen_ai.completion"),
    system=("gen_ai.system_instructions",),
    documents=("gen_ai.retrieval.documents",),
    model=("gen_ai.response.model", "gen_ai.request.model"),
    usage=("gen_ai.usage.raw",),
    counts=("gen_ai.usage.", "anthropic.usage.", "llm.usage."),
    finish_reason=("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason"),
    tool_name=("gen_ai.tool.name",),
    tool_call_id=("gen_ai.tool.call.id",),
    tool_schema=("gen_ai.tool.json_schema",),
    agent_name=("gen_ai.agent.name",),
    lists={"gen_ai.prompt.": "input", "gen_ai.completion.": "output"},
    placeholders={"gen_ai.response.model": ("unknown", "None", "N/A")},
)
OPENLLMETRY = Convention(
    type=("traceloop.span.kind", "llm.request.type"),
    types={"workflow": "chain", "task": "chain", **MODEL_OPERATIONS},
    input=("traceloop.entity.input",),
    output=("traceloop.entity.output",),
    tool_name=("traceloop.entity.name",),
    agent_name=("traceloop.entity.name",),
    session_id=("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
    user_id=("traceloop.association.properties.user_id",),
    encoded=("traceloop.entity.input", "traceloop.entity.output"),
)
PYDANTIC_AI = Convention(
    input=("tool_arguments",),
    output=("final_result", "tool_response"),
    cost=("operation.cost",),
    agent_name=("agent_name",),
    filled_name=("logfire.msg",),
)
LITELLM = Convention(
    usage=("metadata.usage_object",),
    cost=("gen_ai.cost.total_cost", "litellm.cost.total", "llm.response.cost"),
    user_id=("metadata.user_api_key_end_user_id",),
)
_ADK = {key: f"gcp.vertex.agent.{key}" for key in ("llm_request", "llm_response", "tool_call_args", "tool_response")}
GOOGLE_ADK = Convention(
    input=(_ADK["tool_call_args"], _ADK["llm_request"]),
    output=(_ADK["tool_response"], _ADK["llm_response"]),
    session_id=("gcp.vertex.agent.session_id",),
    placeholders=dict.fromkeys(_ADK.values(), ("{}", "N/A", "<not serializable>")),
)
CLAUDE_CODE = Convention(
    input=("user_prompt", "tool_input"),
    output=("response.model_output",),
    cost=("cost_usd",),
    finish_reason=("stop_reason",),
    tool_name=("tool_name",),
    plain=("user_prompt", "response.model_output"),
    placeholders={"user_prompt": ("<REDACTED>",)},
)
SPRING_AI = Convention(
    type=("spring.ai.kind",),
    types={"chat_client": "chain", "advisor": "chain", "tool_call": "tool", "vector_store": "chain"},
    input=("spring.ai.tool.call.arguments", "db.vector.query.content", "spring.ai.chat.client.user.text"),
    output=("spring.ai.tool.call.result",),
    documents=("db.vector.query.response.documents",),
    tool_name=("spring.ai.tool.definition.name",),
    tool_call_id=("spring.ai.tool.call.id",),
    tool_schema=("spring.ai.tool.definition.schema",),
    session_id=("spring.ai.chat.client.conversation.id",),
    plain=("db.vector.query.content", "spring.ai.chat.client.user.text"),
    encoded=("spring.ai.tool.call.result",),
)
SEMANTIC_KERNEL = Convention(
    input=("gen_ai.agent.invocation_input",),
    output=("gen_ai.agent.invocation_output",),
    counts=("gen_ai.response.",),
)
LOGFIRE = Convention(input=("request_data",), output=("response_data",))
SENTRY = Convention(
    input=("gen_ai.request.messages", "gen_ai.tool.input"),
    output=("gen_ai.response.text", "gen_ai.tool.output"),
    tool_calls=("gen_ai.response.tool_calls",),
)
GENKIT = Convention(
    type=("genkit:metadata:subtype",),
    types={"model": "llm", "embedder": "embedding", "tool.v2": "tool", "flow": "chain", "util": "chain"},
    input=("genkit:input",),
    output=("genkit:output",),
    session_id=("genkit:sessionId",),
    encoded=("genkit:input", "genkit:output"),
    placeholders=dict.fromkeys(("genkit:input", "genkit:output"), ("<redacted>",)),
)
LIVEKIT = Convention(
    input=_livekit("user_input", "function_tool.arguments"),
    output=_livekit("response.text", "function_tool.output"),
    tool_name=("lk.function_tool.name",),
    tool_call_id=("lk.function_tool.id",),
    plain=_livekit("user_input", "response.text"),
    placeholders=dict.fromkeys(_livekit("response.text"), ("",)),  # Of a turn that only calls tools.
)
_MASTRA = ("agent_run", "workflow_run", "workflow_step", "tool_call", "mcp_tool_call")
MASTRA = Convention(
    input=tuple(f"mastra.{kind}.input" for kind in _MASTRA),
    output=tuple(f"mastra.{kind}.output" for kind in _MASTRA),
    encoded=("mastra.tool_call.", "mastra.mcp_tool_call."),
)
# Pipecat's names, and the first that people think of.
BARE = Convention(input=("input",), output=("output",))
OPENTELEMETRY = Convention(
    session_id=("session.id",),
    user_id=("user.id", "enduser.id"),
    pipeline_version=("pipeline_version", "service.version"),
    environment=("deployment.environment.name", "deployment.environment"),
)
# A framework's own thread, which it may make up for each run. Any session that the app names comes first.
THREADS = Convention(
    session_id=(
        *("gen_ai.session.id", "gen_ai.conversation.id", "langfuse.observation.metadata.thread_id"),
        *(*_vercel_context("threadId"), "mastra.metadata.threadId", "session_id"),
    ),
    user_id=("gen_ai.user.id", "user_id"),
    encoded=("langfuse.observation.metadata.",),
)

CONVENTIONS = (
    *(LANGFUSE, OPENINFERENCE, MLFLOW, VERCEL_AI, LANGSMITH, SPRING_AI, GENAI, OPENLLMETRY, PYDANTIC_AI, LITELLM),
    *(GOOGLE_ADK, CLAUDE_CODE, SEMANTIC_KERNEL, LOGFIRE, SENTRY, GENKIT, LIVEKIT, MASTRA, BARE),
    *(OPENTELEMETRY, THREADS),
)
