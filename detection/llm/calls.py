"""What is asked of a model, what comes back, and how that can fail."""

from typing import Any, Literal

from msgspec import Struct

Service = Literal["llm", "jev"]
Failure = Literal["off", "down", "slow", "limited", "denied", "refused", "budget", "nonsense", "unsure", "planted"]
SERVICE_NAMES: dict[str, str] = {"llm": "The model", "jev": "Jev"}


class ModelFailed(Exception):
    """The message is one sentence for users. `detail` is the provider's own words, which may echo the prompt."""

    def __init__(self, kind: Failure, message: str, *, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.detail, self.retry_after = kind, detail, retry_after


class ToolUse(Struct, forbid_unknown_fields=True):
    id: str
    name: str
    arguments: str


class Turn(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Text only: given an image's address, litellm would fetch it."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: list[ToolUse] = []
    tool_call_id: str | None = None


class Chat(Struct, kw_only=True, tag="llm"):
    model: str
    turns: list[Turn]
    max_tokens: int = 1000
    temperature: float | None = 0
    schema: dict[str, Any] | None = None  # Of the reply, for the servers that can enforce one.
    tools: list[dict[str, Any]] = []


class Poll(Struct, kw_only=True, tag="jev"):
    """Closed questions about one state, in Jev's own format."""

    model: str
    state: Any
    questions: dict[str, Any]


Request = Chat | Poll


class Reply(Struct, kw_only=True):
    text: str  # From Jev, its answers as JSON.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # US dollars; None where the price is unknown.
    duration_ms: float = 0


def service_of(request: Request) -> Service:
    return "llm" if isinstance(request, Chat) else "jev"
