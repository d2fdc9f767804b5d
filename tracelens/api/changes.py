"""What changed: the history of set-ups, two versions or periods compared, and how a failure group began."""

from datetime import datetime
from typing import Annotated

from django.urls import path
from django.utils import timezone
from msgspec import Meta
from msgspec.structs import replace

from ingest.delivery import BadInput
from ingest.query.filters import Selection, matching
from tracelens.api.base import Endpoint, operation
from tracelens.reporting.changes.comparison import VersionComparison, compare
from tracelens.reporting.changes.history import History, of_each_app
from tracelens.reporting.changes.onset import Origin, origin


class Sides(Selection, kw_only=True):
    """The filter chooses the later side. The earlier side has the same filter, but for what `before_` replaces."""

    before_version: str = ""
    before_since: datetime | None = None
    before_until: Annotated[datetime | None, Meta(description="By default, the start of the later period.")] = None

    def both(self) -> tuple[Selection, Selection]:
        later = self.of_traces()
        earlier = replace(later, version=self.before_version or self.version)
        given = Selection(since=self.before_since, until=self.before_until).period
        if self.before_version and not self.version.strip():
            raise BadInput("Name the later version too.")
        if self.before_version and not any(given):
            if self.before_version == self.version:
                raise BadInput("Choose two different versions.")
            return earlier, later
        since, until = later.period
        if since is None:
            raise BadInput("Name two versions, or give the later period a start.")
        end, length = given[1] or since, (until or timezone.now()) - since
        start = given[0] or end - min(length, end - datetime.min.replace(tzinfo=end.tzinfo))
        if start >= end or length.total_seconds() <= 0:
            raise BadInput("Each period must start before it ends.")
        return replace(earlier, window=None, since=start, until=end), later


class Changes(Endpoint):
    @operation("List changes of prompts, models, parameters and tools", query=Selection, reply=History)
    def get(self, query: Selection) -> History:
        return of_each_app(matching(self.project, query))


class SideBySide(Endpoint):
    @operation("Compare two versions or two periods", query=Sides, reply=VersionComparison)
    def get(self, query: Sides) -> VersionComparison:
        return compare(self.project, *query.both())


class GroupOrigin(Endpoint):
    @operation("Get the change that a failure group began with, and what sets its traces apart", reply=Origin)
    def get(self, group_id: int) -> Origin:
        return origin(self.project.failure_groups.get(pk=group_id))


urlpatterns = [
    path("v1/changes", Changes.as_view()),
    path("v1/changes/comparison", SideBySide.as_view()),
    path("v1/failures/<int:group_id>/origin", GroupOrigin.as_view()),
]
