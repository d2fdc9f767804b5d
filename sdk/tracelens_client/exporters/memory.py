"""Keeps spans in a list, for tests."""

from collections.abc import Sequence

from tracelens_client import wire
from tracelens_client.exporters.base import Exporter, Packet, to_batch


class InMemoryExporter(Exporter):
    """`batch` holds exactly what would have been sent: masked, and spans in the order in which they ended."""

    def __init__(self) -> None:
        self.batch = wire.Batch()

    @property
    def spans(self) -> list[wire.Span]:
        return self.batch.spans

    def export(self, packets: Sequence[Packet]) -> None:
        batch = to_batch(packets)
        for name in batch.__struct_fields__:
            getattr(self.batch, name).extend(getattr(batch, name))
