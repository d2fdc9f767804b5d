"""The windows of time that charts and trends cover."""

from typing import Literal

from django.utils import timezone

from forensics.groups.rollups import DAY, HOUR, MINUTES

Window = Literal["1h", "6h", "24h", "7d", "30d", "90d"]
# The length of a period, and how many of them a window shows.
WINDOWS: dict[str, tuple[int, int]] = {
    "1h": (MINUTES, 12),
    "6h": (MINUTES, 72),
    "24h": (HOUR, 24),
    "7d": (DAY, 7),
    "30d": (DAY, 30),
    "90d": (DAY, 90),
}


def periods(window: Window) -> tuple[int, range]:
    """The length of a window's periods and their starts in Unix time, the last being the present one."""
    seconds, count = WINDOWS[window]
    last = int(timezone.now().timestamp()) // seconds * seconds
    return seconds, range(last - (count - 1) * seconds, last + 1, seconds)
