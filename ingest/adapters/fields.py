"""What every adapter does to an item: check it against a type, and leave it out with a reason if it does not fit."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from ingest.adapters import jsontext
from ingest.delivery import BadInput, Delivery, Rejection, TooLarge

T = TypeVar("T")
MOST_ITEMS = 500_000
ID_RULE = "an id of 1 to 128 letters, digits and _.:-"
_PLACE = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)
_ID_PATTERN = re.compile(r"`str` matching regex .*")


def convert(value: Any, kind: type[T], *, strict: bool = True) -> T:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        placed = _PLACE.fullmatch(str(error))
        cause, field = placed.groups() if placed else (str(error), "")
        cause = _ID_PATTERN.sub(ID_RULE, cause[:200])
        raise BadInput(f"{field}: {cause}" if field else cause) from None


def each(items: Sequence[T], read: Callable[[T], None], delivery: Delivery, kind: str = "spans") -> None:
    """Read the items in turn. One that is malformed is rejected by its index, and costs the others nothing."""
    check_count(len(items))
    for index, item in enumerate(items):
        try:
            read(item)
        except BadInput as error:
            delivery.rejected.append(Rejection(index, f"{kind}[{index}]: {error}"))


def check_count(items: int) -> None:
    if items > MOST_ITEMS:
        raise TooLarge(f"more than {MOST_ITEMS:,} items in one batch; send smaller batches")


def check_depth(item: Any) -> None:
    if jsontext.too_deep(item):
        raise TooLarge(jsontext.TOO_DEEP)


def in_utc(moment: datetime | None) -> datetime | None:
    """No offset means UTC."""
    if moment is None or moment.tzinfo is UTC:
        return moment
    if moment.tzinfo is None:
        return moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        return (datetime.max if moment.year > 1 else datetime.min).replace(tzinfo=UTC)  # noqa: DTZ901


def label(value: Any) -> str | None:
    """A name, session, user or version: text, or a number that stands for text."""
    return (value or None) if isinstance(value, str) else str(value) if type(value) in (int, float) else None


def unquoted(value: Any) -> str | None:
    """As `label`. MLflow writes every attribute as JSON, even a word."""
    return label(jsontext.embedded(value) if isinstance(value, str) and value.startswith('"') else value)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
