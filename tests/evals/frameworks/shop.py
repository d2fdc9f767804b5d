"""What the apps here share. They are traced as their frameworks' manuals say, and know nothing of TraceLens."""

import os
from functools import cache

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def policy(product: str) -> str:
    """The returns policy for a product."""
    return f"A {product} can be returned within {'90' if os.environ.get('STALE') else '30'} days."


@cache
def provider():
    tracing = TracerProvider()
    tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return tracing
