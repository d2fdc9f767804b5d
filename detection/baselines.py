"""What the healthy runs of a component look like."""

from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from detection.detect import Detection


class Baseline(Struct, omit_defaults=True):
    runs: int = 0


def learn(baselines: dict[str, Baseline], detection: "Detection") -> None:
    for span in detection.record.spans:
        baselines.setdefault(span.component_key or "", Baseline()).runs += 1
