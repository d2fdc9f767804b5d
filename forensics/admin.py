from django.contrib import admin

from accounts.admin_base import ReadOnlyAdmin
from forensics.models import Diagnosis
from ingest.admin import as_json

SUMMARY = ("id", "trace", "current", "health", "component_key", "family", "confidence")


@admin.register(Diagnosis)
class DiagnosisAdmin(ReadOnlyAdmin):
    list_display = SUMMARY
    search_fields = ["trace__trace_id__exact"]
    fields = [*SUMMARY, "verdict", "created_at", "content"]

    def content(self, diagnosis: Diagnosis) -> str:
        return as_json(diagnosis.result)
