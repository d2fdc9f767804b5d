"""Fits a case's input to the app's function, and turns what that returns into data."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from enum import Enum
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from tracelens_client.evals.wire import Task
from tracelens_client.exporters.base import Exporter
from tracelens_client.startup import private_scope

App = Callable[..., Any]
TEXT_PARAMETERS = ("question", "query", "prompt", "text", "q", "user_input", "user_prompt")
# Where a framework's result holds the answer, by package. The rest of it is the whole run again.
RESULT_FIELDS = {"agents": "final_output", "pydantic_ai": "output"}


def arguments(app: App, task: Task, seed: int) -> Any:
    return _with_seed(app, _given(app, task), seed)


def _given(app: App, task: Task) -> Any:
    """The input to call the app with. A framework records its chat or state, but the app may take the question."""
    parameters = inspect.signature(app).parameters
    first = next(iter(parameters.values()), None)
    fits = isinstance(task.input, dict) and task.input.keys() <= parameters.keys()
    if task.question is None or first is None or fits:
        return deepcopy(task.input)
    wants_text = first.name in TEXT_PARAMETERS if first.annotation is first.empty else _is_text(first.annotation)
    return task.question if wants_text else deepcopy(task.input)


def _is_text(annotation: Any) -> bool:
    """`str`, or a union that begins with it."""
    if isinstance(annotation, str):
        return annotation.partition("|")[0].strip() == "str"
    return (get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation) is str


def _with_seed(app: App, input: Any, seed: int) -> Any:
    parameters = inspect.signature(app).parameters
    if "seed" not in parameters:
        return input
    fits = isinstance(input, dict) and input.keys() <= parameters.keys()
    return (input if fits else {next(iter(parameters)): input}) | {"seed": seed}


def as_data(output: Any, depth: int = 2) -> Any:
    """An object's repr would mix its answer with its sources, so its fields are kept apart."""
    package = type(output).__module__.partition(".")[0]
    if hasattr(output, RESULT_FIELDS.get(package, "")):
        return as_data(getattr(output, RESULT_FIELDS[package]), depth)
    if package == "llama_index" and type(output).__name__.endswith(("Response", "AgentOutput")):
        text = getattr(output, "message", None)
        return text.content if text else str(output)  # `str` reads a streamed response to its end.
    if hasattr(output, "_asdict"):
        output = output._asdict()
    elif hasattr(output, "__dict__") and not isinstance(output, str | Enum) and isinstance(masked(output), str):
        output = {name: value for name, value in vars(output).items() if not name.startswith("_")} or output
    if depth and type(output) is dict:
        return {key: as_data(value, depth - 1) for key, value in output.items()}
    return [as_data(item, depth - 1) for item in output] if depth and type(output) in (tuple, list) else output


def masked(value: Any) -> Any:
    """As a span would record it."""
    tracer = private_scope(Exporter()).tracer
    return msgspec.json.decode(tracer.redactor.json(bytes(tracer.snapshot(value))))
