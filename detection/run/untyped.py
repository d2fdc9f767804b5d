"""What a span with no type does, as far as its input, its output and the steps before it show."""

from detection.run.envelopes import QUERY_LANGUAGE
from detection.run.soft_errors import found_nothing, reported_error
from detection.run.steps import KINDS, Kind, Step

LONGEST_ARGUMENTS = 40  # In words.


def is_untyped(step: Step) -> bool:
    return step.type not in KINDS and step.type not in ("transform", "user")


def guess_kind(step: Step, recent: list[Step], names: set[str]) -> Kind:
    """For a step that returned no documents. `recent` are the steps just before it, and `names` those of all."""
    said = step.made.pieces[0].text.raw if len(step.made.pieces) == 1 else None
    if is_untyped(step) and (said in names or said == "__end__"):
        return "decision"  # It names the node that is to run next.
    if not is_untyped(step) or step.input.chat or any(leaf == [] for _, leaf in step.input.fields):
        return "code"
    lists = [leaf for _, leaf in step.made.fields]
    if (
        lists == [[]]
        and 1 < len(step.input.main.words) <= LONGEST_ARGUMENTS
        and not QUERY_LANGUAGE.match(step.input.main.raw)
    ):
        # A validator's empty list of complaints about a reply is no search.
        checks_reply = any(earlier.fetches and earlier.made.terms & step.input.terms for earlier in recent)
        return "code" if checks_reply and step.input.main.raw[-1:] in ".!。" else "search"
    return "tool" if _acts_as_tool(step, recent) else "code"


def _acts_as_tool(step: Step, recent: list[Step]) -> bool:
    """Whether it fetches something, unlike code that only reshapes what it is given."""
    if recent and any(text.raw == step.name for _, text in recent[-1].made.pieces[:4]) and not recent[-1].label:
        return True  # The step before asked for it by name.
    if isinstance(step.output.value, dict) and "isError" in step.output.value:
        return True  # The reply of an MCP server.
    if not step.input.pieces or step.input.size > LONGEST_ARGUMENTS or step.made is not step.output:
        return False
    if step.is_given_an_id and step.made.size > LONGEST_ARGUMENTS:
        return True
    given, made = step.input.data, step.made.data
    if isinstance(given, dict) and isinstance(made, dict) and all(given.get(key) == made[key] for key in made):
        return False  # A graph's node that left the state as it was.
    is_structured = isinstance(step.made.data, dict | list)
    if QUERY_LANGUAGE.match(step.input.main.raw):
        return step.failed or (is_structured and not step.input.terms <= step.made.terms)
    if not is_structured or step.made.chat:
        return False
    if reported_error(step) is not None:
        return True
    if len(step.made.fields) > 1 and found_nothing(step):
        return all(key == "found" for key, leaf in step.made.fields if isinstance(leaf, bool))  # Else it is a verdict.
    # One new value could be a sum or a label. Several, with a number among them, came from outside.
    if any(type(leaf) is float and 0 <= leaf <= 1 for _, leaf in step.made.fields) and not step.input.numbers:
        return False  # Scores are a verdict on the input.
    if any(text is step.input.main and len(text.words) > 4 for _, text in step.made.pieces):
        return False  # It puts an envelope around what it was given.
    known = step.input.terms.union(*(earlier.made.terms for earlier in recent))
    added = [text for _, text in step.made.pieces[:100] if text.terms - step.input.terms]
    new = [text for text in added if not text.terms <= known]
    return len(new) > 1 and any(text.numbers for text in new) and len(new) * 2 >= len(added)
