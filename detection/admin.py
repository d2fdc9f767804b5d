from django.contrib import admin

from accounts.admin_base import ReadOnlyAdmin
from detection.models import Signal


@admin.register(Signal)
class SignalAdmin(ReadOnlyAdmin):
    project_field = "trace__project"
    list_display = ["check_name", "severity", "score", "trace", "span_id", "message"]
    search_fields = ["trace__trace_id__exact", "check_name__exact"]
