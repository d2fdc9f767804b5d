"""The trajectories of SWE-agent and mini-swe-agent, in which a shell's replies may have the role `user`."""

from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext, tokens
from ingest.adapters.fields import check_depth, convert, label, mapping
from ingest.adapters.files import turns
from ingest.adapters.files.turns import Step, fingerprint, text_of
from ingest.delivery import Delivery
from tracelens_client.wire import Error, Usage

SHELL = "bash"


class Message(Struct):
    role: str = ""
    content: Any = None
    action: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    tool_call_ids: list[str] | None = None
    is_demo: bool | None = None
    extra: dict[str, Any] | None = None


class Action(Struct):
    action: str | None = None
    response: str | None = None
    observation: Any = None


class Trajectory(Struct):
    history: list[Message] | None = None
    messages: list[Message] | None = None  # As mini-swe-agent calls them.
    trajectory: list[Action] | None = None
    info: dict[str, Any] | None = None
    instance_id: str | None = None


def recognises(value: dict[str, Any]) -> bool:
    if "trace_id" in value:
        return False
    is_mini = "messages" in value and ("trajectory_format" in value or "exit_status" in mapping(value.get("info")))
    return is_mini or ("trajectory" in value and ("history" in value or "info" in value))


def translate(value: dict[str, Any]) -> Delivery:
    check_depth(value)
    sent = convert(value, Trajectory)
    steps: list[Step] = []
    for message in sent.history or sent.messages or ():
        steps.append(_step(message, steps))
    _add_last_actions(steps, sent.trajectory or [])
    info = sent.info or {}
    if said := [step for step in steps if step.role == "assistant"]:
        _read_ending(said, info, _model(value))
    app = "mini-swe-agent" if sent.messages else "SWE-agent"
    trace = {"trace_id": f"{app.lower()}-{fingerprint(value)}", "app": app, "name": sent.instance_id or app}
    task = next((step.content for step in steps if step.role == "user"), None)
    return turns.translate(trace | {"question": task, "exit_status": info.get("exit_status")}, steps)


def _step(message: Message, earlier: list[Step]) -> Step:
    step = Step(message.role, text_of(message.content))
    if message.is_demo:
        step.role = "system"
    elif message.role == "assistant":
        response = mapping(mapping(message.extra).get("response"))
        step.model, step.usage = label(response.get("model")), tokens.read_usage(response.get("usage"))
        step.calls = message.tool_calls or []
        if message.action and not step.calls:
            step.call(None, SHELL, {"command": message.action})
    elif message.role in ("tool", "exit") or (earlier and earlier[-1].role == "assistant"):
        step.role, step.call_id = "tool", message.tool_call_id or next(iter(message.tool_call_ids or ()), None)
    return step


def _add_last_actions(steps: list[Step], actions: list[Action]) -> None:
    """The history is what the model was shown, so it ends before the run does."""
    shown = sum(step.role == "assistant" for step in steps)
    if 0 < shown <= len(actions) and steps[-1].role == "assistant" and actions[shown - 1].observation is not None:
        call_id = next((label(call.get("id")) for call in steps[-1].calls), None)
        steps.append(Step("tool", actions[shown - 1].observation, call_id=call_id))
    for action in actions[shown:]:
        steps.append(Step("assistant", action.response))
        if action.action:
            steps[-1].call(None, SHELL, {"command": action.action})
            steps.append(Step("tool", action.observation))


def _model(value: dict[str, Any]) -> str | None:
    config = jsontext.embedded(sent) if isinstance(sent := value.get("replay_config"), str) else sent
    return label(mapping(mapping(mapping(config).get("agent")).get("model")).get("name"))


def _read_ending(said: list[Step], info: dict[str, Any], model: str | None) -> None:
    for step in said:
        step.model = step.model or model
    stats = mapping(info.get("model_stats"))
    if stats and not any(step.usage for step in said):  # Only the run's sums were kept.
        sums = {"input_tokens": stats.get("tokens_sent"), "output_tokens": stats.get("tokens_received")}
        said[-1].usage = convert(sums | {"cost": stats.get("instance_cost") or None}, Usage)
    if (status := label(info.get("exit_status"))) and status.lower() != "submitted":
        said[-1].error = Error(message=f"the run ended with the status {status}")
