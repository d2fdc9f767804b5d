from functools import cached_property

from django.db import models
from django.db.models import Q

from accounts.models import Project
from forensics import results
from ingest.models import COLUMN_LENGTH, Trace
from ingest.storage.packing import unpack


class GroupStatus(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"
    IGNORED = "ignored"


class FailureGroup(models.Model):
    """The failed traces of one app that are blamed on one component, in one way. Its counts are in `Rollup`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="failure_groups", db_index=False)
    app = models.CharField(max_length=COLUMN_LENGTH, default="")
    component_key = models.CharField(max_length=COLUMN_LENGTH)
    family = models.CharField(max_length=COLUMN_LENGTH)
    status = models.CharField(max_length=10, choices=GroupStatus.choices, default=GroupStatus.OPEN)
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    first_version = models.CharField(max_length=COLUMN_LENGTH)
    resolved_at = models.DateTimeField(null=True)
    reopened_at = models.DateTimeField(null=True)
    reopened_by = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "app", "component_key", "family"], name="group_once")]


class Diagnosis(models.Model):
    """One analysis of a trace, healthy ones included. What it says never changes: a different one becomes `current`.

    `group` and `tally` follow the trace's status and cause, which a reviewer may have corrected.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="diagnoses", db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="diagnoses")
    current = models.BooleanField()
    created_at = models.DateTimeField()
    health = models.CharField(max_length=10)
    verdict = models.TextField()
    # The root cause; null where there is none.
    span_id = models.CharField(max_length=128, null=True)
    component_key = models.CharField(max_length=COLUMN_LENGTH, null=True)
    family = models.CharField(max_length=COLUMN_LENGTH, null=True)
    confidence = models.FloatField(null=True)
    earlier_turn = models.CharField(max_length=128, null=True)  # The id of the trace that holds it, if not this one.
    group = models.ForeignKey(FailureGroup, models.SET_NULL, null=True, related_name="diagnoses", db_index=False)
    body = models.BinaryField()  # The packed `forensics.results.Diagnosis`.
    tally = models.BinaryField()  # What it added to the rollups, so that it can be taken out again.
    exchange = models.BigIntegerField(null=True)  # A digest of the question and the answer, to know a repeat by.

    class Meta:
        verbose_name_plural = "diagnoses"
        indexes = [
            models.Index(fields=["group", "id"], name="diagnosis_group", condition=Q(group__isnull=False)),
            models.Index(fields=["exchange"], name="diagnosis_exchange", condition=Q(group__isnull=False)),
            models.Index(
                fields=["project", "id", "trace", "current", "group"],
                name="diagnosis_failing",
                condition=Q(current=True, group__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return f"diagnosis {self.pk}"

    @cached_property
    def result(self) -> results.Diagnosis:
        return unpack(self.body, results.Diagnosis)


class Ruling(models.Model):
    """What a review decided of a trace: that it did not fail, or that it did, and where. `evals` keeps the rest."""

    trace = models.OneToOneField(Trace, models.CASCADE, related_name="ruling")
    failed = models.BooleanField()
    span_id = models.CharField(max_length=128, null=True)
    component_key = models.CharField(max_length=COLUMN_LENGTH, null=True)
    family = models.CharField(max_length=COLUMN_LENGTH, null=True)
    model = models.CharField(max_length=COLUMN_LENGTH, null=True)
    earlier_turn = models.CharField(max_length=128, null=True)
    made_at = models.DateTimeField()


class JobStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Job(models.Model):
    """Work that somebody asked for; `forensics.jobs` runs it. `due_at` is null once it has ended."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=40)
    slow = models.BooleanField()  # It waits on another service, so it gets only the workers set aside for that.
    urgent = models.BooleanField()  # A person is waiting.
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="jobs")
    arguments = models.JSONField(default=dict)
    status = models.CharField(max_length=10, choices=JobStatus.choices, default=JobStatus.QUEUED)
    diagnosis = models.ForeignKey(Diagnosis, models.SET_NULL, null=True, related_name="+")
    error = models.TextField(default="")
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["due_at"], name="job_due", condition=Q(due_at__isnull=False))]


class Rollup(models.Model):
    """Sums over the traces that started in one period, so that charts never read traces."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    seconds = models.PositiveIntegerField()  # The period's length.
    dimension = models.CharField(max_length=10)
    start = models.BigIntegerField()  # Unix time.
    key = models.CharField(max_length=COLUMN_LENGTH)
    app = models.CharField(max_length=COLUMN_LENGTH, default="")
    environment = models.CharField(max_length=COLUMN_LENGTH, default="")
    version_key = models.BigIntegerField(default=0)  # From `labels.key_of`.
    sums = models.BinaryField()  # A `forensics.groups.tallies.Sums`, as MessagePack.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "seconds", "dimension", "start", "key", "app", "environment", "version_key"],
                name="rollup_once",
            )
        ]
