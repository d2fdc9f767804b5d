"""What the scripted steps share: varied wording, token counts and span names."""

import re
from collections.abc import Callable, Sequence
from random import Random
from typing import ParamSpec, TypeVar

import tracelens_client as tl

P = ParamSpec("P")
T = TypeVar("T")


def say(seed: object, wordings: Sequence[str], /, **values: object) -> str:
    """One of the wordings, filled in. The same seed picks the same one."""
    return Random(f"{seed} {wordings[0]}").choice(wordings).format(**values)


def heard(wordings: Sequence[str], text: str) -> dict[str, str] | None:
    """The reverse of `say`: the values of the first wording that stands in the text. A value never spans sentences."""
    for wording in wordings:
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^.?\\n]+?)", re.escape(wording))
        if found := re.search(pattern, text):
            return found.groupdict()
    return None


def meter(model: str, reply: object) -> None:
    """Records the model and its usage, at four characters a token."""
    span = tl.current_span()
    span.set_model(model)
    span.set_usage(input_tokens=len(str(span.input)) // 4, output_tokens=len(str(reply)) // 4 + 1)


def named(name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Put under `step`, for a span name that a function cannot have or that several share."""

    def rename(function: Callable[P, T]) -> Callable[P, T]:
        function.__name__ = function.__qualname__ = name
        return function

    return rename
