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
    usage: Names = ()  # One JSON object of counts.
    input_tokens: Names = ()
    output_tokens: Names = ()
    cache_read_tokens: Names = ()
    cache_write_tokens: Names = ()
    reasoning_tokens: Names = ()
    cost: Names = ()
    finish_reason: Names = ()
    tool_name: Names = ()
    tool_call_id: Names = ()
    tool_schema: Names = ()
    agent_name: Names = ()
    call_name: Names = ()  # The app's own name for a model call, where every such span is called the same.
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
    inclusive_usage: bool = False  # The input count in `usage` always includes cached tokens.


LANGFUSE = Convention(
    type=("langfuse.observation.type",),
    types={"generation": "llm", "span": "chain"},
    input=("langfuse.observation.input", "langfuse.trace.input"),
    output=("langfuse.observation.output", "langfuse.trace.output"),
    model=("langfuse.observation.model.name",),
    usage=("langfuse.observation.usage_details",),
    cost=("langfuse.observation.cost_details",),
    level=("langfuse.observation.level",),
    status_message=("langfuse.observation.status_message",),
    name=("langfuse.trace.name",),
    session_id=("langfuse.session.id",),
    user_id=("langfuse.user.id",),
    pipeline_version=("langfuse.version", "langfuse.release"),
    environment=("langfuse.environment",),
    tags=("langfuse.trace.tags",),
)
OPENINFERENCE = Convention(
    type=("openinference.span.kind",),
    types={"unknown": "chain"},
    input=("input.value", "reranker.query"),
    output=("output.value",),
    model=("llm.model_name", "embedding.model_name", "reranker.model_name"),
    input_tokens=("llm.token_count.prompt",),
    output_tokens=("llm.token_count.completion",),
    cache_read_tokens=("llm.token_count.prompt_details.cache_read",),
    cache_write_tokens=("llm.token_count.prompt_details.cache_write",),
    reasoning_tokens=("llm.token_count.completion_details.reasoning",),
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
    input=("ai.prompt.messages", "ai.prompt", "ai.toolCall.args", "ai.documents", "ai.values", "ai.value"),
    output=("ai.response.object", "ai.response.text", "ai.toolCall.result", "ai.ranking"),
    tool_calls=("ai.response.toolCalls",),
    model=("ai.response.model", "ai.model.id"),
    input_tokens=("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
    output_tokens=("ai.usage.outputTokens", "ai.usage.completionTokens"),
    cache_read_tokens=("ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheReadTokens"),
    cache_write_tokens=("ai.usage.inputTokenDetails.cacheWriteTokens",),
    reasoning_tokens=("ai.usage.reasoningTokens",),
    finish_reason=("ai.response.finishReason",),
    tool_name=("ai.toolCall.name",),
    tool_call_id=("ai.toolCall.id",),
    call_name=("ai.telemetry.functionId",),
    session_id=("ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.session_id"),
    user_id=("ai.telemetry.metadata.userId", "ai.telemetry.metadata.user_id"),
    tags=("ai.telemetry.metadata.tags",),
    plain=("ai.response.text",),
    encoded=("ai.toolCall.result", "ai.value"),
)
LANGSMITH = Convention(
    type=("langsmith.span.kind",),
    app=("langsmith.trace.session_name",),
    session_id=("langsmith.metadata.thread_id", "langsmith.metadata.session_id"),
    user_id=("langsmith.metadata.user_id",),
)
GENAI = Convention(
    type=("gen_ai.operation.name",),
    types={
        **dict.fromkeys(("chat", "text_completion", "generate_content"), "llm"),
        **dict.fromkeys(("invoke_agent", "create_agent"), "agent"),
        "embeddings": "embedding",
        "retrieval": "retriever",
        "execute_tool": "tool",
        "invoke_workflow": "chain",
    },
    input=("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "gen_ai.prompt"),
    output=("gen_ai.output.messages", "gen_ai.tool.call.result", "gen_ai.completion"),
    system=("gen_ai.system_instructions",),
    documents=("gen_ai.retrieval.documents",),
    model=("gen_ai.response.model", "gen_ai.request.model"),
    input_tokens=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    output_tokens=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    cache_read_tokens=("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    cache_write_tokens=(
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
    ),
    reasoning_tokens=("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"),
    cost=("gen_ai.usage.cost",),
    finish_reason=("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason"),
    tool_name=("gen_ai.tool.name",),
    tool_call_id=("gen_ai.tool.call.id",),
    agent_name=("gen_ai.agent.name",),
    session_id=("gen_ai.conversation.id",),
    lists={"gen_ai.prompt.": "input", "gen_ai.completion.": "output"},
)
OPENLLMETRY = Convention(
    type=("traceloop.span.kind", "llm.request.type"),
    types={"workflow": "chain", "task": "chain", "chat": "llm", "completion": "llm", "rerank": "reranker"},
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
    agent_name=("agent_name",),
)
OPENTELEMETRY = Convention(
    session_id=("session.id",),
    user_id=("user.id", "enduser.id"),
    pipeline_version=("pipeline_version", "service.version"),
    environment=("deployment.environment.name", "deployment.environment"),
)

CONVENTIONS = (LANGFUSE, OPENINFERENCE, MLFLOW, VERCEL_AI, LANGSMITH, GENAI, OPENLLMETRY, PYDANTIC_AI, OPENTELEMETRY)
