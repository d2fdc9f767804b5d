import msgspec
from django.contrib import admin
from django.utils.html import format_html

from accounts.admin_base import ReadOnlyAdmin
from ingest.models import Span, Trace
from ingest.storage.messages import some_of


def as_json(value: object) -> str:
    return format_html("<pre>{}</pre>", msgspec.json.format(msgspec.json.encode(value)).decode())


@admin.register(Trace)
class TraceAdmin(ReadOnlyAdmin):
    list_display = ["trace_id", "project", "name", "health", "flagged", "span_count", "received_at"]
    list_filter = ["flagged"]
    search_fields = ["trace_id__exact"]


@admin.register(Span)
class SpanAdmin(ReadOnlyAdmin):
    project_field = "trace__project"
    list_display = ["span_id", "name", "trace"]
    search_fields = ["trace__trace_id__exact"]
    fields = ["trace", "span_id", "name", "payload", "message"]

    def message(self, span: Span) -> str:
        return as_json(some_of(span.trace_id, pk=span.pk)[0].read())
