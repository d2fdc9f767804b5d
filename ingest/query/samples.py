"""Even samples of many traces."""

from django.db.models import BigIntegerField, ExpressionWrapper, F, QuerySet

from ingest.models import Trace

# Knuth's multiplicative hash: every nth key would fall in step with traffic that takes turns.
MULTIPLIER, RANGE = 2654435761, 2**32


def some(traces: QuerySet[Trace], about: int, total: int) -> QuerySet[Trace]:
    """A repeatable sample of roughly `about` of the `total` traces."""
    if total <= about:
        return traces
    lot = ExpressionWrapper(F("pk") % 2**31 * MULTIPLIER % RANGE, BigIntegerField())
    return traces.alias(lot=lot).filter(lot__lt=RANGE * about // total)
