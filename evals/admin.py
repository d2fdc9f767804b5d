from django.contrib import admin

from accounts.admin_base import ReadOnlyAdmin
from evals.models import Case
from ingest.admin import as_json


@admin.register(Case)
class CaseAdmin(ReadOnlyAdmin):
    project_field = "dataset__project"
    list_display = ["key", "dataset", "question", "component_key", "confirmed"]
    list_filter = ["confirmed"]
    search_fields = ["key__exact", "question"]
    fields = ["key", "dataset", "question", "component_key", "confirmed", "created_at", "content"]

    def content(self, case: Case) -> str:
        return as_json(case.spec)
