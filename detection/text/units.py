"""Units of measure, as prose and field names write them."""

from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: float  # In the dimension's base unit.
    zero: float = 0  # Where its scale starts, in the base unit.


DAY = 86_400
_TABLE: dict[str, dict[str, float]] = {
    "time": {
        "ms millisecond millis": 0.001,
        "s sec second sekunde segundo seconde": 1,
        "min minute minuten minuto 分钟": 60,
        "h hr hour stunde stunden hora heure 小时": 3600,
        "day night tag tage tagen nacht nachte dia jour giorni dagen 天 дня днеи": DAY,
        "week wk woche wochen semana semaine 周": 7 * DAY,
        "month mo monat monate monaten mes meses mois": 30.4375 * DAY,
        "year yr jahr jahre jahren ano annee 年": 365.25 * DAY,
        "decade": 3652.5 * DAY,
    },
    "length": {
        "mm millimeter millimetre": 0.001,
        "cm centimeter centimetre": 0.01,
        "m meter metre": 1,
        "km kilometer kilometre kph kmh": 1000,
        "inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "yd yard": 0.9144,
        "mi mile mph": 1609.344,
    },
    "mass": {
        "mg milligram": 0.001,
        "g gram": 1,
        "kg kilo kilogram": 1000,
        "oz ounce": 28.3495,
        "lb": 453.592,
        "tonne ton": 1e6,
    },
    "area": {"m2 sqm": 1, "ft2 sqft": 0.092903, "ha hectare": 1e4, "acre": 4046.86, "km2": 1e6},
    "volume": {
        "ml milliliter millilitre": 0.001,
        "l liter litre": 1,
        "cup": 0.2366,
        "gal gallon": 3.78541,
        "m3": 1000,
        "ft3": 28.3168,
    },
    "power": {"watt": 1, "kw kilowatt": 1e3, "mw megawatt": 1e6},
    "pressure": {"kpa": 1, "bar": 100, "psi": 6.89476},
    "data": {"byte": 1, "kb kib": 1e3, "mb mib": 1e6, "gb gib gig gigabyte": 1e9, "tb tib terabyte": 1e12},
    "energy": {"wh": 1, "kwh": 1e3, "mwh": 1e6},
    "ratio": {"% percent pct prozent percentage": 0.01, "bps": 0.0001},
    # Currencies are one unit: a rate of exchange is a number like any other.
    "money": {
        "$ € £ ¥ ₹ usd eur gbp jpy inr chf cad aud cny sek nok dkk pln dollar euro yen rupee 元": 1,
        "¢ cent pence": 0.01,
    },
}
UNITS = {
    name: Unit(dimension, size)
    for dimension, sizes in _TABLE.items()
    for names, size in sizes.items()
    for name in names.split()
}
UNITS |= dict.fromkeys(("c", "celsius"), Unit("temperature", 1))
UNITS |= dict.fromkeys(("f", "fahrenheit"), Unit("temperature", 5 / 9, -160 / 9))
MONEY, RATIO, TIME = UNITS["$"], UNITS["%"], UNITS["s"]
# What the name of a field says of its number, where it names no unit.
_IMPLIED = dict.fromkeys(("price", "cost", "fee", "fare", "salary", "refund", "rent", "subtotal", "premium"), MONEY)
_DIVISORS = ("l", "ml", "kg", "m2", "m3", "h", "s")
_PERIODS = ("hour", "day", "night", "week", "month", "year")

_POWERS = dict.fromkeys(("square", "sq"), ("area", 2, 1)) | dict.fromkeys(("cubic", "cu"), ("volume", 3, 1000))
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "lakh": 10**5,
    "crore": 10**7,
    "trillion": 10**12,
    **dict.fromkeys(("thousand", "k", "千"), 10**3),
    **dict.fromkeys(("million", "millions", "millionen", "millones", "mio", "млн", "mn", "m"), 10**6),
    **dict.fromkeys(("billion", "milliards", "milliarden", "mrd", "млрд", "bn", "b"), 10**9),
    "百": 100,
    **dict.fromkeys("万萬만", 10**4),
    **dict.fromkeys("亿億억", 10**8),
}


def unit_of(word: str) -> Unit | None:
    return UNITS.get(word) or (UNITS.get(word[:-1]) if len(word) > 2 and word[-1] == "s" else None)


def unit_of_power(first: str, second: str) -> Unit | None:
    """Of "square feet" and "cubic metres"."""
    base = unit_of(second) if first in _POWERS else None
    if not base or base.dimension != "length":
        return None
    dimension, power, size = _POWERS[first]
    return Unit(dimension, base.size**power * size)


def unit_of_field(words: tuple[str, ...]) -> Unit | None:
    """`duration_min` and `usd_per_line`, but not `min_age`, `per_day` or `hour_ago`."""
    named = words[: words.index("per")] or words[2:] if "per" in words else words
    if len(named) > 1 and named[-1] in _PERIODS:  # As in `manual_hour`, which is a price.
        named = named[:-1]
    if len(named) > 1 and named[-1] in _DIVISORS and unit_of(named[-2]):  # As in `nitrate_mg_l`.
        named = named[:-1]
    if "ago" in named:
        return None
    if (len(named) > 1 or named in (("km",), ("kg",), ("ms",), ("mm",), ("mg",))) and (unit := unit_of(named[-1])):
        return unit
    units = (unit_of(word) for word in named if len(word) > 2 and word not in ("min", "tag", "year", "month", "day"))
    return next(filter(None, units), None) or next(filter(None, map(_IMPLIED.get, named[-1:])), None)
