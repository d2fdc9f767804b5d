"""The only code that talks to a model. litellm takes 2 s and 200 MB to import, so that waits for the first call."""

import functools
import logging
import os
import warnings
from typing import Any

import msgspec

from detection.llm.calls import SERVICE_NAMES, Chat, ModelFailed, Poll, Reply, Request, Turn, service_of
from detection.llm.config import Config

# OpenAI's client insists on a key, and so does Jev's protocol, even for a server that checks none.
NO_KEY = "none"
# A reasoning model spends its output allowance on thought before it writes a word.
THINKING_TOKENS = 4000
CHARS_A_TOKEN = 3  # Low, so that an estimate errs on the dear side.
LONGEST_REPLY = 200_000


@functools.cache
def library() -> Any:
    # Or else the import downloads a price list, and loads any .env file into this process.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    import litellm

    warnings.filterwarnings("ignore", module="pydantic")  # About litellm's own types, and they quote replies.
    litellm.suppress_debug_info = True
    # It logs prompts and replies, which are traced text, and every failure is reported by the gateway anyway.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def estimate(config: Config, request: Request) -> float | None:
    """The most that a request is likely to cost."""
    name = _route(config, request)["model"]
    output = _allowance(name, request) if isinstance(request, Chat) else 0
    return _price(name, len(msgspec.json.encode(request)) // CHARS_A_TOKEN, output)


def room(config: Config) -> int:
    """The characters of traced text that one call may hold. Half of a known context is left for the rest."""
    tokens = _listed(config.model).get("max_input_tokens")
    return min(config.context_chars, tokens * 2) if isinstance(tokens, int) else config.context_chars


def send(config: Config, request: Request, seconds: float) -> Reply:
    """One attempt. Raises `ModelFailed`."""
    options: dict[str, Any] = _route(config, request) | {"timeout": seconds, "num_retries": 0}
    try:
        reply = _chat(request, options) if isinstance(request, Chat) else _poll(request, options)
    except Exception as error:
        raise _explain(error, request, seconds) from error
    if reply.input_tokens or reply.output_tokens:
        reply.cost = _price(options["model"], reply.input_tokens, reply.output_tokens)
    else:
        reply.cost = estimate(config, request)
    # No database stores a NUL or half a surrogate pair.
    reply.text = reply.text[:LONGEST_REPLY].encode(errors="replace").decode().replace("\0", "\ufffd")
    return reply


def _route(config: Config, request: Request) -> dict[str, Any]:
    if isinstance(request, Poll):
        name = f"typesafe/{request.model}"
        return {"model": name, "api_base": config.jev_base or None, "api_key": config.jev_key or NO_KEY}
    model, provider, main = request.model, _prefix(request.model), _prefix(config.model)
    if config.api_base and provider in (None, main or "openai"):
        keyless = provider in (None, "openai") and not os.environ.get("OPENAI_API_KEY")
        return {
            # At the operator's own address, a bare name is an OpenAI-style server's, whichever cloud has one like it.
            "model": model if provider else f"openai/{model}",
            "api_base": config.api_base,
            "api_key": config.api_key or (NO_KEY if keyless else None),
        }
    # Another provider must not be sent this one's key.
    shares_key = model == config.model or (provider and provider == main)
    return {"model": model, "api_key": config.api_key if shares_key and config.api_key else None}


def _prefix(model: str) -> str | None:
    provider, _, name = model.partition("/")
    return provider if name and provider in library().provider_list else None


def _listed(model: str) -> dict[str, Any]:
    """From the bundled price list alone: litellm's own look-ups ask some providers' servers."""
    prices = library().model_cost
    return dict(prices.get(model) or prices.get(model.partition("/")[2]) or {})


def _allowance(model: str, request: Chat) -> int:
    return request.max_tokens + (THINKING_TOKENS if _listed(model).get("supports_reasoning") else 0)


def _price(model: str, input_tokens: int, output_tokens: int) -> float | None:
    listed = _listed(model)
    if listed.get("input_cost_per_token") is None:
        return None
    return float(input_tokens * listed["input_cost_per_token"] + output_tokens * listed.get("output_cost_per_token", 0))


def _chat(request: Chat, options: dict[str, Any]) -> Reply:
    litellm = library()
    complete = functools.partial(
        litellm.completion,
        messages=[_message(turn) for turn in request.turns],
        max_tokens=_allowance(options["model"], request),
        temperature=request.temperature,
        tools=request.tools or None,
        drop_params=True,
        max_retries=0,
        **options,
    )
    shape = {"type": "json_schema", "json_schema": {"name": "answers", "strict": True, "schema": request.schema}}
    try:
        response = complete(response_format=shape if request.schema else None)
    except (litellm.BadRequestError, litellm.UnprocessableEntityError) as error:
        if not request.schema or isinstance(error, litellm.ContextWindowExceededError):
            raise
        response = complete()  # Not every server takes a schema, and the prompt describes the reply as well.
    message = response.choices[0].message
    calls = [f"{call.function.name}({call.function.arguments})" for call in message.tool_calls or ()]
    return _counted("\n".join(filter(None, [message.content, *calls])), response, "prompt_tokens", "completion_tokens")


def _message(turn: Turn) -> dict[str, Any]:
    calls = [
        {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": use.arguments}}
        for use in turn.tool_calls
    ]
    return dict(msgspec.to_builtins(turn)) | ({"tool_calls": calls} if calls else {})


def _poll(request: Poll, options: dict[str, Any]) -> Reply:
    response = library().systemone(state=request.state, questions=request.questions, **options)
    answers = {name: answer.model_dump() for name, answer in response.answers.items()}
    return _counted(msgspec.json.encode(answers).decode(), response, "input_tokens", "output_tokens")


def _counted(text: str, response: Any, *fields: str) -> Reply:
    used = [min(max(int(getattr(getattr(response, "usage", None), name, 0) or 0), 0), 10**9) for name in fields]
    return Reply(text=text, input_tokens=used[0], output_tokens=used[1])


def too_slow(request: Request, seconds: float) -> ModelFailed:
    return ModelFailed("slow", f"{SERVICE_NAMES[service_of(request)]} did not answer within {seconds:.3g} s.")


def _explain(error: Exception, request: Request, seconds: float) -> ModelFailed:
    litellm, failed = library(), functools.partial(ModelFailed, detail=str(error))
    who, causes = SERVICE_NAMES[service_of(request)], _causes(error)
    answer = next((r for cause in reversed(causes) if (r := getattr(cause, "response", None)) is not None), None)
    status = getattr(error, "status_code", None)
    if isinstance(error, litellm.Timeout):
        return too_slow(request, seconds)
    if any(isinstance(cause, OSError) for cause in causes) or _named(causes, "TransportError"):
        return failed("down", f"{who} could not be reached.")
    if status == 429:
        return failed("limited", f"{who} is rate-limited (429).", retry_after=_retry_after(answer))
    if status in (401, 403):
        return failed("denied", f"{who} refused the API key, or none is set ({status}).")
    if isinstance(error, litellm.ContextWindowExceededError):
        return failed("refused", f"{who} cannot read this much text; lower TRACELENS_MODEL_CONTEXT_CHARS.")
    if status in (400, 404, 413, 422):
        return failed("refused", f"{who} refused the request ({status}); check the model's name and address.")
    if _named(causes, "HTTPStatusError"):
        return failed("down", f"{who} answered with an error ({status}).", retry_after=_retry_after(answer))
    return failed("nonsense", f"{who} sent a reply that could not be read.")


def _causes(error: BaseException | None) -> list[BaseException]:
    """litellm calls nearly everything an internal server error; what happened is further down the chain."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _named(causes: list[BaseException], *names: str) -> bool:
    return any(kind.__name__ in names for cause in causes for kind in type(cause).__mro__)


def _retry_after(answer: Any) -> float:
    try:
        return max(0.0, float(answer.headers["retry-after"]))
    except (AttributeError, KeyError, ValueError):
        return 0.5
