"""Whether a router's choice fits its own scores."""

from collections.abc import Iterator

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.run.steps import Step
from detection.run.view import TraceView


@check(
    "doubtful_choice",
    "A router's choice goes against its own scores.",
    types=("decision",),
    family="wrong_route",
    excusable=True,
)
def doubtful_choice(step: Step, view: TraceView) -> Iterator[Observation]:
    scores = {key: leaf for key, leaf in step.made.fields[:40] if type(leaf) is float}
    if (
        step.label in scores
        and (best := max(scores, key=scores.__getitem__)) != step.label
        and scores[best] > scores[step.label]
    ):
        message = f"chose {quoted(step.label)}, though it scored {quoted(best)} higher"
        yield Observation("against_scores", message, [(step.made, None), (step.input, None)])
