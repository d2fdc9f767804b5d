"""The faults that can be switched on, as in `EXAMPLE_FAULT=dropped_passage` or `EXAMPLE_FAULT=retry,wrong_order`."""

import os
import re
from enum import Enum

VARIABLE = "EXAMPLE_FAULT"


class Fault(Enum):
    LOST_SUBJECT = "lost_subject"  # The query keeps only the question's first words.
    STALE_INDEX = "stale_index"  # The search serves an old copy of the help centre, with other figures.
    DROPPED_PASSAGE = "dropped_passage"  # The reranker is off by one, and loses its best passage.
    CUT_CONTEXT = "cut_context"  # The prompt has room for the first few words of its passages.
    INVENTED_NUMBER = "invented_number"  # The model changes a figure in its answer. Both apps.
    WRONG_ARGUMENT = "wrong_argument"  # The planner asks for an order that nobody mentioned.
    WRONG_ORDER = "wrong_order"  # The order service answers about another order.
    RETRY = "retry"  # Harmless: the first call to a service times out and the second works. Both apps.

    @property
    def is_on(self) -> bool:
        # Read at every call, so that one process can go from faulty to fixed and back.
        names = os.environ.get(VARIABLE, "").replace(",", " ").split()
        if unknown := set(names) - {fault.value for fault in Fault}:
            choices = ", ".join(fault.value for fault in Fault)
            raise ValueError(f"{VARIABLE} has no fault {', '.join(sorted(unknown))}. Choose from: {choices}.")
        return self.value in names


def with_another_number(text: str) -> str:
    """Changes the last figure in the text."""
    return re.sub(r"\d+(?=\D*$)", lambda figure: str(int(figure[0]) * 2 + 3), text)
