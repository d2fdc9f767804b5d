"""Runs the user's own scorers on an answer, in the process that made it."""

import inspect
import traceback
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

from tracelens_client.evals.server import EvalError
from tracelens_client.evals.wire import Scored, Task
from tracelens_client.values import clean_text

ARGUMENTS = ("input", "output", "expected", "metadata")
PASS_MARK = 0.5
MOST_SCORERS, REASON_LENGTH = 50, 1000


class Scorer:
    """A function of some of `ARGUMENTS` that returns a bool or a number from 0 to 1, alone or with a reason."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, getattr(function, "__name__", type(function).__name__)[:200]
        parameters = inspect.signature(function).parameters
        for name, parameter in parameters.items():
            required = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
            if required and name not in ARGUMENTS:
                raise EvalError(f"The scorer {self.name} takes `{name}`. It may take {', '.join(ARGUMENTS)}.")
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        self.takes = [name for name in ARGUMENTS if takes_all or name in parameters]
        self.compares = "expected" in parameters

    def applies_to(self, task: Task) -> bool:
        return task.expected is not None or not self.compares

    def score(self, task: Task, output: Any) -> Scored:
        known = {"input": task.input, "output": output, "expected": task.expected, "metadata": task.metadata}
        try:
            return self._read(self.function(**{name: known[name] for name in self.takes}))
        except AssertionError as error:
            return self.said("failed", str(error) or "An assertion failed.")
        except (Exception, SystemExit) as error:
            return self.said("error", "".join(traceback.format_exception_only(error)).strip())

    def said(self, outcome: Literal["passed", "failed", "error"], reason: str) -> Scored:
        reason = clean_text(reason[:REASON_LENGTH])
        return Scored(name=self.name, outcome=outcome, reason=reason, read_expected=self.compares)

    def _read(self, returned: Any) -> Scored:
        value, reason = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
        value = value.item() if hasattr(value, "item") else value  # NumPy's and PyTorch's scalars.
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            return self.said("error", f"It returned {returned!r}, and not a bool or a number from 0 to 1.")
        held = float(value) >= PASS_MARK
        shown = f"It returned {value}." if isinstance(value, bool) else f"It scored {float(value):.3g}."
        return self.said("passed" if held else "failed", f"{shown} {reason}".strip())
