from datetime import UTC, datetime

import pytest
from django.utils import timezone

from tracelens.console import formats


@pytest.mark.parametrize(
    ("formatter", "value", "shown"),
    [
        (formats.duration, 0.42, "0.4 ms"),
        (formats.duration, 999.7, "1.00 s"),
        (formats.duration, 59_990, "1 min 0 s"),
        (formats.duration, 7_260_000, "2 h 1 min"),
        (formats.count, 1_234_567, "1.23M"),
        (formats.money, None, "–"),
        (formats.money, 0, "$0.00"),
        (formats.money, 0.00002, "<$0.0001"),
        (formats.percent, 0.996, "99.6%"),
        (formats.percent, 0.004, "0.4%"),
    ],
)
def test_figures_round_without_misleading(formatter, value, shown):
    assert formatter(value) == shown


def test_the_last_day_of_year_9999_can_be_shown_in_any_zone():
    with timezone.override("Pacific/Auckland"):
        assert formats.exact(datetime(9999, 12, 31, 23, tzinfo=UTC)) == "31 Dec 9999, 23:00:00 UTC"
