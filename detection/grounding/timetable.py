"""Hours by day of the week, and whether a sentence gives each day its own."""

import re
from collections.abc import Iterator
from itertools import groupby

from detection.text import Text
from detection.text.dates import calendar_names
from detection.text.words import stems_of

Timetable = dict[int, set[float]]  # From Monday, 0, to the minutes at which that day starts and ends.

DAYS = calendar_names()[1]
_SHORT = [day[:3] for day in DAYS]
_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:days?)?\b"
_TIME = r"\d\d?(?::\d\d?(?: ?[ap]\.?m\b)?| ?[ap]\.?m\b)"
_ROW = re.compile(rf"""\b({_DAY})\\?['"]?: ?\\?['"]?({_TIME}) ?[-–] ?({_TIME})""")
_ANY_ROW = re.compile(r""": ?\\?['"]?\d\d?(?::\d\d?)? ?(?:[AaPp][Mm] ?)?[-–] ?\d""")
_TOKEN = re.compile(
    rf"\b(?:(?P<first>{_DAY})(?: ?(?:-|–|to|through|thru|until) ?(?P<last>{_DAY}))?"
    r"|(?P<named>weekdays?|weekends?|daily|every ?day|(?:seven|7|most|other) days)\b"
    rf"|(?P<time>{_TIME})|(?P<closed>closed|except))"
)
_TURN = re.compile(r";|\b(?:with|but|while|whereas)\b")
# "Most days" has hours of its own, but names no day to check them against.
_NAMED = {"weekd": range(5), "weeke": range(5, 7), "most ": range(0), "other": range(0)}
DAY_WORDS = frozenset(
    day + end for day in (*DAYS, *_SHORT, "day", "daily", "everyday", "weekday", "weekend") for end in ("", "s")
)
CLOSED = -1
# A timetable says these things without the words.
TIMETABLE_TERMS = frozenset(
    stems_of(f"seven open close operate hour day daily week weekday weekend pm {' '.join(DAYS)}")
)


def timetable(text: str) -> Timetable:
    """Empty unless the text holds one timetable: with two, a sentence could mean either."""
    places = [match.start() for match in _ANY_ROW.finditer(text)]
    if not 1 < len(places) <= 2 * len(DAYS):
        return {}
    rows = _ROW.findall(text[max(places[0] - 16, 0) : places[-1] + 32].lower())
    found = {_SHORT.index(day[:3]): {_minutes(start)[0], _minutes(end)[0]} for day, start, end in rows}
    return found if len(found) == len(rows) > 1 else {}


def misstated(sentence: str, table: Timetable) -> tuple[int, int] | None:
    """The stretch of the sentence that gives some day other hours than the timetable does."""
    lowered = sentence.lower().replace("midnight", "12:00 am").replace(" noon", " 12pm")
    tokens = list(_TOKEN.finditer(lowered))
    runs = [list(run) for _, run in groupby(tokens, key=_is_days)]
    if not any(map(_is_days, tokens)) or (len(runs) == 1 and not re.search(r"\b(?:open|operat|hours)", sentence)):
        return None
    if len(runs) % 2 and not _is_days(runs[0][0]):
        # Hours on both sides of the days: "9 to 5 on weekdays, but on Saturday 9 to 1".
        *usual, exception = runs[-2]
        if not (usual and _TURN.search(lowered, usual[-1].end(), exception.start())):
            return None
        runs[-2:-1] = [usual, [exception]]
    elif len(runs) % 2:
        runs.insert(1, [])  # "Open daily, 9 to 5 on weekdays": the first days have no hours of their own.
    claimed: dict[int, list[tuple[float, ...]]] = {}
    for pair in zip(runs[::2], runs[1::2], strict=True):
        days, hours = pair if _is_days(pair[0][0]) else pair[::-1]
        times = [_minutes(token["time"]) if token["time"] else (CLOSED,) for token in hours]
        # What comes later is an exception to what came before: "daily until 9, and until 11 on Fridays".
        claimed |= {day: times for token in days for day in _days(token)}
    if all(_agrees(times, table.get(day)) for day, times in claimed.items()):
        return None
    return tokens[0].start(), tokens[-1].end()


def _minutes(time: str) -> tuple[float, ...]:
    return next((value.amounts for value in Text(time).values), (CLOSED,))


def _agrees(times: list[tuple[float, ...]], hours: set[float] | None) -> bool:
    if (CLOSED,) in times:
        return hours is None or len(hours) == 1 or len(times) > 1
    return hours is not None and all(not hours.isdisjoint(time) for time in times[:2])


def _is_days(token: re.Match[str]) -> bool:
    return bool(token["first"] or token["named"])


def _days(token: re.Match[str]) -> Iterator[int]:
    if token["named"]:
        yield from _NAMED.get(token["named"][:5], range(7))
        return
    first, last = (_SHORT.index((day or token["first"])[:3]) for day in token.group("first", "last"))
    yield from ((first + offset) % 7 for offset in range((last - first) % 7 + 1))
