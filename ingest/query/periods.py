"""The stretches of time that lists, charts and counts cover. They are the same in every time zone."""

from datetime import UTC, datetime
from typing import Any, Literal

from django.db.models import BigIntegerField, Func
from django.utils import timezone

MINUTES, HOUR, DAY = 300, 3600, 86400
Window = Literal["1h", "6h", "24h", "7d", "30d", "90d"]
# The length of a chart's steps, and how many of them a window has. The last is the present one.
WINDOWS: dict[str, tuple[int, int]] = {
    "1h": (MINUTES, 12),
    "6h": (MINUTES, 72),
    "24h": (HOUR, 24),
    "7d": (DAY, 7),
    "30d": (DAY, 30),
    "90d": (DAY, 90),
}


class UnixTime(Func):
    """A column of times, in whole seconds."""

    template = "floor(date_part('epoch', %(expressions)s))::bigint"
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "CAST(round((julianday(substr(%(expressions)s, 1, 19)) - 2440587.5) * 86400) AS integer)"
        return self.as_sql(compiler, connection, template=template, **extra)


def start_of(window: Window) -> datetime:
    seconds, count = WINDOWS[window]
    return moment((int(timezone.now().timestamp()) // seconds - count + 1) * seconds)


def moment(unix_time: int) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)
