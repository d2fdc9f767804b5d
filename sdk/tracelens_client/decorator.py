"""`traced`: the wrapper for each kind of function. What it does while tracing is on is in `traced_function`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, update_wrapper, wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast, overload

from tracelens_client.context import active
from tracelens_client.spans import Observer, SpanType

if TYPE_CHECKING:
    from tracelens_client.current import Parent
    from tracelens_client.traced_function import Step

F = TypeVar("F", bound=Callable[..., Any])


class StepOptions(NamedTuple):
    name: str | None = None
    type: str = "chain"
    component_key: str | None = None
    model: str | None = None
    attributes: Mapping[str, Any] | None = None
    capture_input: bool = True
    capture_output: bool = True
    observers: Sequence[Observer] = ()


@overload
def traced(function: F, /) -> F: ...


@overload
def traced(
    name: str | None = None,
    *,
    type: SpanType | str = "chain",
    component_key: str | None = None,
    model: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    capture_input: bool = True,
    capture_output: bool = True,
) -> Callable[[F], F]: ...


def traced(name: Any = None, **options: Any) -> Any:
    """Records each call of a function, coroutine or generator as a span: arguments, result, error and time."""
    if name is not None and not isinstance(name, str):
        return _wrap(name, StepOptions(**options), active)
    chosen = StepOptions(name, **options)
    return lambda function: _wrap(function, chosen, active)


def observable(node: F, *observers: Observer, name: str | None = None, type: SpanType | str = "chain") -> F:
    """As `traced`, with observers of this node alone. They are told even while tracing is off."""
    return cast(F, _wrap(node, StepOptions(name, type, observers=observers), _active_or_unsent))


def _active_or_unsent() -> Parent:
    from tracelens_client.startup import unsent_scope

    return active() or unsent_scope()


class _Traced:
    def __init__(self, function: Callable[..., Any], options: StepOptions) -> None:
        self.function, self.options = function, options

    @cached_property
    def step(self) -> Step:
        from tracelens_client.traced_function import Step

        return Step(self.function, self.options)


def _wrap(function: Any, options: StepOptions, find_parent: Callable[[], Parent | None]) -> Any:
    import inspect

    if isinstance(function, staticmethod | classmethod):
        return type(function)(_wrap(function.__func__, options, find_parent))
    lazy = _Traced(function, options)

    def call(*args: Any, **kwargs: Any) -> Any:
        parent = find_parent()
        if parent is None:
            return function(*args, **kwargs)
        return lazy.step.call(parent, args, kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        parent = find_parent()
        if parent is None:
            return await function(*args, **kwargs)
        return await lazy.step.acall(parent, args, kwargs)

    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        return wraps(function, updated=_updated(function))(acall)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return _GeneratorFunction(function, call)
    return wraps(function, updated=_updated(function))(call)


def _updated(function: Any) -> tuple[str, ...]:
    return ("__dict__",) if hasattr(function, "__code__") else ()


class _GeneratorFunction:
    """Frameworks ask `inspect` whether a function is a generator function, and with the code object this passes.

    A real one would run nothing until its first chunk is wanted, by when the caller's span may no longer be current.
    """

    def __init__(self, function: Any, call: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._call = call
        for name in ("__code__", "__defaults__", "__kwdefaults__", "__globals__", "__annotations__"):
            if hasattr(function, name):
                setattr(self, name, getattr(function, name))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        return cast(str, self.__dict__["__qualname__"])
