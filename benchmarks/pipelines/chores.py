"""Harmless trouble that any pipeline can have: errors that look like causes and are not."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from benchmarks.pipelines.harness import decoy, step

T = TypeVar("T")


def flaky() -> None:
    if decoy("retried_timeout"):
        raise TimeoutError("no reply from upstream after 5000 ms")


def retry(call: Callable[..., T], *arguments: Any, **named: Any) -> T:
    try:
        return call(*arguments, **named)
    except TimeoutError:
        return call(*arguments, **named)


@step("tool")
def load_preferences(scope: str) -> dict[str, Any]:
    if decoy("unused_error"):
        raise ConnectionError("connection refused by the settings service")
    if decoy("unused_error_reply"):
        return {"error": "rate limit exceeded", "status": 429}
    return {"scope": scope, "theme": "plain"}


@step("tool")
def record_usage(event: str) -> dict[str, Any]:
    if decoy("late_error"):
        raise PermissionError("403 Forbidden: the metrics token has expired")
    return {"queued": True}


def warm_up() -> None:
    with suppress(ConnectionError):
        load_preferences("display")


def wind_down() -> None:
    with suppress(PermissionError):
        record_usage("answered")
