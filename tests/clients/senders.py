"""The apps that are run for real: each is a recipe of the set-up page, followed by a file in `apps/`."""

import hashlib
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.clients import providers
from tracelens.console.settings import recipes

HERE = Path(__file__).parent
CLIENTS = "openai anthropic google-genai boto3"
LANGCHAIN = "langchain langchain-openai langchain-anthropic langchain-google-genai langchain-aws"
LLAMAINDEX = "llama-index-core llama-index-llms-openai"
VERCEL = "ai@latest zod " + " ".join(f"@ai-sdk/{n}@latest" for n in ("openai", "anthropic", "google", "amazon-bedrock"))


def instrumentations(prefix, *names):
    return " ".join([CLIENTS, *(f"{prefix}-instrumentation-{name}" for name in names)])


class Sender(NamedTuple):
    recipe: str
    app: str
    packages: str  # What the app needs beside the recipe's own.
    settings: str = ""

    def run(self, interpreter, folder, address, key="KEY"):
        recipe, app = recipes.whole(self.recipe, address), HERE / "apps" / self.app
        program = folder / f"main{app.suffix}"
        program.write_text(f"{recipe.code}\n{app.read_text()}")
        script = f'{recipe.settings}\n{self.settings}\nexec "$@"'.replace("YOUR_KEY", key)
        with providers.serving(providers.Providers) as stub:
            env = providers.environment(stub) | {"PATH": os.environ["PATH"], "HOME": folder, "PYTHONPATH": app.parent}
            env["PYTHONDONTWRITEBYTECODE"] = "1"
            command = ["sh", "-c", script, "sh", interpreter, program]
            subprocess.run(command, cwd=folder, env=env, check=True, stdin=subprocess.DEVNULL, timeout=300)

    def fingerprint(self):
        """Changes with anything that makes a recording out of date, but for the libraries."""
        recipe = recipes.whole(self.recipe)
        texts = (recipe.install, recipe.settings, recipe.code, self.settings, (HERE / "apps" / self.app).read_text())
        return hashlib.sha256(repr(texts).encode()).hexdigest()[:12]


SENDERS = {
    "langgraph": Sender("langsmith", "frameworks/langgraph_agent.py", LANGCHAIN),
    "llamaindex_agent": Sender("llamaindex", "frameworks/llamaindex_agent.py", LLAMAINDEX),
    "llamaindex_query": Sender("llamaindex", "frameworks/llamaindex_query.py", LLAMAINDEX),
    "openai_agents": Sender("openai_agents", "frameworks/openai_agents.py", "openai-agents"),
    "pydantic_ai": Sender("pydantic_ai", "frameworks/pydantic_agent.py", "pydantic-ai-slim[openai]"),
    "vercel": Sender("vercel", "frameworks/vercel_agent.js", VERCEL),
    "google_adk": Sender("google_adk", "frameworks/google_adk.py", "google-adk>=2"),
    "google_adk_defaults": Sender(
        "google_adk",
        "frameworks/google_adk.py",
        "google-adk>=2",
        "unset OTEL_SEMCONV_STABILITY_OPT_IN OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
    ),
    "strands": Sender("google_adk", "frameworks/strands_agent.py", "strands-agents>=1"),
    "strands_defaults": Sender(
        "google_adk", "frameworks/strands_agent.py", "strands-agents>=1", "unset OTEL_SEMCONV_STABILITY_OPT_IN"
    ),
    "claude_agent": Sender("claude_agent", "frameworks/claude_agent.py", "claude-agent-sdk"),
    "claude_code": Sender(
        "opentelemetry",
        "frameworks/claude_agent.py",
        "claude-agent-sdk",
        "export CLAUDE_CODE_ENABLE_TELEMETRY=1 CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 OTEL_TRACES_EXPORTER=otlp\n"
        "export OTEL_LOG_USER_PROMPTS=1 OTEL_LOG_TOOL_DETAILS=1 OTEL_LOG_TOOL_CONTENT=1",
    ),
    "litellm": Sender("litellm", "frameworks/litellm_loop.py", "litellm>=1.115"),
    "litellm_v2": Sender(
        "litellm", "frameworks/litellm_loop.py", "litellm>=1.115 opentelemetry-sdk<1.40", "export LITELLM_OTEL_V2=true"
    ),
    "usage_openinference": Sender(
        "opentelemetry",
        "usage/openinference_calls.py",
        instrumentations("openinference", "openai", "anthropic", "google-genai", "bedrock"),
    ),
    "usage_openllmetry": Sender(
        "opentelemetry",
        "usage/openllmetry_calls.py",
        instrumentations("opentelemetry", "openai", "anthropic", "google-generativeai", "bedrock"),
    ),
    "usage_opentelemetry": Sender(
        "opentelemetry",
        "usage/opentelemetry_calls.py",
        instrumentations("opentelemetry", "genai-openai", "genai-anthropic", "google-genai", "genai-bedrock")
        + " google-genai<3",
    ),
    "usage_logfire": Sender("opentelemetry", "usage/logfire_calls.py", f"logfire {CLIENTS}"),
    "usage_langsmith": Sender("langsmith", "usage/langsmith_calls.py", LANGCHAIN),
    "usage_langchain": Sender("langsmith", "usage/langchain_calls.py", LANGCHAIN),
    "usage_langfuse": Sender("langfuse", "usage/langfuse_calls.py", f"langfuse {LANGCHAIN}"),
    "usage_langfuse_langchain": Sender("langfuse", "usage/langchain_calls.py", f"langfuse {LANGCHAIN}"),
    "usage_litellm": Sender("litellm", "usage/litellm_calls.py", "litellm>=1.115"),
    "usage_pydantic_ai": Sender("pydantic_ai", "usage/pydantic_calls.py", f"pydantic-ai-slim[openai] {CLIENTS}"),
    "usage_vercel": Sender("vercel", "usage/vercel_calls.js", VERCEL),
}
