"""What spans say of their trace, in protocols that have no message for the trace itself."""

from ingest.delivery import Delivery
from tracelens_client.wire import Trace


class Descriptions:
    """Most spans say the same as the one before, and then one message serves for both."""

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery
        self.latest: dict[str, Trace] = {}

    def add(self, trace: Trace) -> None:
        if self.latest.get(trace.trace_id) != trace:
            self.delivery.traces.append(trace)
            self.latest[trace.trace_id] = trace
