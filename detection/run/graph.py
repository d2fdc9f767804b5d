"""Walks along the data flow."""

from collections.abc import Callable, Iterable

from detection.run.flow import MOST_SOURCES
from detection.run.steps import Step, once_per_step


def upstream(steps: Iterable[Step]) -> set[Step]:
    """The steps and all that they took data from."""
    return _reached(steps, lambda step: step.sources)


def downstream(steps: Iterable[Step]) -> set[Step]:
    """The steps and all that took data from them."""
    return _reached(steps, lambda step: step.consumers)


def _reached(steps: Iterable[Step], neighbours: Callable[[Step], Iterable[Step]]) -> set[Step]:
    found = set(steps)
    stack = list(found)
    while stack:
        fresh = [other for other in neighbours(stack.pop()) if other not in found]
        found.update(fresh)
        stack += fresh
    return found


@once_per_step
def makers(step: Step) -> list[Step]:
    """The steps that really made a step's input, latest first: a wrapper stands for the children it returned."""
    found, stack, seen = [], list(step.sources), set[Step]()
    while stack and len(seen) < MOST_SOURCES * 2:
        source = stack.pop()
        if source not in seen:
            seen.add(source)
            if source.kind == "wrapper":
                stack += [inner for inner in source.sources if inner.parent is source]
            else:
                found.append(source)
    return sorted(found, key=lambda source: -source.index)


def makers_beyond_code(step: Step) -> list[Step]:
    """Its makers, with those of the parsers and templates among them."""
    found = list(makers(step))
    for maker in found:  # It grows.
        if maker.kind == "code" and len(found) < MOST_SOURCES:
            found += [other for other in makers(maker) if other not in found and other.view is step.view]
    return found


def follows_a_model(step: Step) -> bool:
    return any(maker.kind == "model" for maker in makers_beyond_code(step))
