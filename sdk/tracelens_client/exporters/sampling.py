"""Sampling by trace. One that is left out is held for a while, and sent after all if failed, flagged or scored."""

from __future__ import annotations

import os
import threading
import zlib
from collections import OrderedDict
from collections.abc import Sequence

from tracelens_client.exporters.base import OVERHEAD, Exporter, Packet

MAX_HELD_BYTES = 32 * 2**20


class Sampler:
    def __init__(self, exporter: Exporter, rate: float) -> None:
        self.exporter = exporter
        self._rate = rate
        self._start_afresh()

    def exporter_for(self, trace_id: str, sampled_upstream: bool | None) -> Exporter:
        # By the id, so that services with the same rate agree even where no header tells them.
        if self._rate >= 1 or sampled_upstream or zlib.crc32(trace_id.encode()) < self._rate * 2**32:
            return self.exporter
        with self._own_lock():
            if trace_id not in self._held:
                self._held[trace_id] = _Held(self, trace_id)
                self._size += OVERHEAD
            return self._held[trace_id]

    def is_sent(self, trace_id: str) -> bool:
        held = self._held.get(trace_id)
        return held is None or held.kept

    def keep(self, trace_id: str) -> None:
        if self._rate >= 1:
            return
        with self._own_lock():
            if held := self._held.get(trace_id):
                packets, held.packets, held.kept = held.packets, [], True
                self._size -= sum(packet.size for packet in packets)
                self.exporter.export(packets)

    def hold(self, held: _Held, packets: Sequence[Packet]) -> bool:
        """False if the trace is being kept, so that the packets should go on."""
        with self._own_lock():
            if held.kept:
                return False
            if held.trace_id not in self._held:
                self._size += OVERHEAD
            held = self._held.setdefault(held.trace_id, held)
            self._held.move_to_end(held.trace_id)
            held.packets += packets
            self._size += sum(packet.size for packet in packets)
            while self._size > MAX_HELD_BYTES:
                _, oldest = self._held.popitem(last=False)
                self._size -= OVERHEAD + sum(packet.size for packet in oldest.packets)
                oldest.packets = []
            return True

    def _own_lock(self) -> threading.RLock:
        if self._pid != os.getpid():
            for held in self._held.values():
                held.packets = []
            self._start_afresh()
        return self._lock

    def _start_afresh(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._held: OrderedDict[str, _Held] = OrderedDict()
        self._size = 0


class _Held(Exporter):
    def __init__(self, sampler: Sampler, trace_id: str) -> None:
        self.sampler, self.trace_id = sampler, trace_id
        self.wants_starts = sampler.exporter.wants_starts
        self.packets: list[Packet] = []
        self.kept = False

    def keep(self) -> None:
        self.sampler.keep(self.trace_id)
        self.kept = True  # Also when the sampler has had to forget this trace.

    def export(self, packets: Sequence[Packet]) -> None:
        if not self.sampler.hold(self, packets):
            self.sampler.exporter.export(packets)
