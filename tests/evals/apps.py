"""Apps for the runs in these tests."""

from tests import stories


def traced(*, found, output=None):
    """The kettle app as a trial, with its search working or not."""

    def answer(input, seed):
        spans = stories.rag("new", found=found)["spans"]
        return {"output": output or spans[0]["output"], "spans": spans, "duration_ms": 10}

    return answer


def saying(answer):
    """An untraced app that is a function of its input."""
    return lambda input, seed: {"output": answer(input)}
