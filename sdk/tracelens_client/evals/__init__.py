"""Runs a dataset's cases in this process and gates on the result. TraceLens grades them."""

from tracelens_client.evals.runner import assert_not_blocked, evaluate
from tracelens_client.evals.server import EvalError
from tracelens_client.evals.wire import RunReport

__all__ = ["EvalError", "RunReport", "assert_not_blocked", "evaluate"]
