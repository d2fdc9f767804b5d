"""Figures and times as people read them. Unknown is a dash, never zero."""

from datetime import datetime

from django.utils import timezone

UNKNOWN = "–"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 0.05:
        return "<0.1 ms"
    if ms < 9.95:
        return f"{ms:.1f} ms"
    if ms < 999.5:
        return f"{ms:.0f} ms"
    if ms < 59_950:
        return f"{ms / 1000:.2f} s" if ms < 9995 else f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"


def count(value: int | None) -> str:
    if value is None:
        return UNKNOWN
    for size, unit in ((1e9, "B"), (1e6, "M")):
        if value >= size:
            return f"{value / size:,.2f}{unit}"
    return f"{value:,}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def words(name: str | None) -> str:
    """`retrieval_miss` as "Retrieval miss"."""
    spaced = (name or "").replace("_", " ")
    return spaced[:1].upper() + spaced[1:]


def local(moment: datetime) -> datetime:
    try:
        return moment.astimezone(timezone.get_current_timezone())
    except OverflowError:  # A sender's clock said year 1 or 9999.
        return moment


def exact(moment: datetime) -> str:
    moment = local(moment)
    return f"{moment.day} {moment:%b} {moment.year}, {moment:%H:%M:%S %Z}"


def ago(moment: datetime) -> str:
    seconds = (timezone.now() - moment).total_seconds()
    if not -60 < seconds < 7 * 86400:
        moment = local(moment)
        return f"{moment.day} {moment:%b} {moment.year}"
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"
