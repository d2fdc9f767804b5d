"""Tracing reports its troubles here, and never to the app as an exception."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

logger = logging.getLogger("tracelens")
_reported: set[str] = set()


def report_once(problem: str, detail: object = "", *, stack: bool = False) -> None:
    """A fault on the path of every call would otherwise flood the app's log."""
    if problem not in _reported:
        _reported.add(problem)
        logger.warning("%s %s", problem, detail, exc_info=stack)


def never_raises(function: Callable[P, R]) -> Callable[P, R | None]:
    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            report_once(f"TraceLens skipped {function.__qualname__}:", error, stack=True)
            return None

    return guarded
