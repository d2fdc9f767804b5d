from functools import cached_property

from django.db import models
from django.urls import reverse

from accounts.models import Project
from evals.specs import CaseSpec, Diagnosed, Graded
from forensics.models import Diagnosis, Job, JobStatus
from ingest.models import COLUMN_LENGTH, Trace
from ingest.storage.packing import unpack
from tracelens_client.evals.wire import Proof

NAME_LENGTH = 100


class Pipeline(models.Model):
    """An address at which the worker can ask an app for an answer."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pipelines", db_index=False)
    name = models.CharField(max_length=NAME_LENGTH)
    url = models.TextField()
    token = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="pipeline_once")]

    def __str__(self) -> str:
        return self.name


class Dataset(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="datasets", db_index=False)
    name = models.CharField(max_length=NAME_LENGTH)
    description = models.TextField(default="")
    pipeline = models.ForeignKey(Pipeline, models.SET_NULL, null=True, related_name="datasets")  # Its runs' default.
    answer_path = models.CharField(max_length=COLUMN_LENGTH, default="", db_default="")  # Its runs' default.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="dataset_once")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.project.slug, self.pk])


class FrozenTrace(models.Model):
    """A whole copy of a trace with its diagnosis. It never changes, and lasts while a case or a run refers to it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="frozen_traces", db_index=False)
    trace_id = models.CharField(max_length=128)
    user_id = models.CharField(max_length=COLUMN_LENGTH, null=True)  # So that it goes when that user is erased.
    body = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["project", "trace_id"], name="frozen_trace_id")]

    def __str__(self) -> str:
        return self.trace_id

    @cached_property
    def diagnosed(self) -> Diagnosed:
        return unpack(self.body, Diagnosed)


class CaseContent(models.Model):
    """What a case says. A run copies it, so later edits leave the run as it was. Columns repeat parts of `body`."""

    key = models.CharField(max_length=COLUMN_LENGTH)
    question = models.CharField(max_length=COLUMN_LENGTH)
    component_key = models.CharField(max_length=COLUMN_LENGTH, null=True)
    confirmed = models.BooleanField()
    # A hash of the fields that decide the result. Runs compare a case only if it is unchanged.
    digest = models.BigIntegerField()
    body = models.BinaryField()
    frozen = models.ForeignKey(FrozenTrace, models.RESTRICT, null=True, related_name="%(class)ss")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.key

    @cached_property
    def spec(self) -> CaseSpec:
        return unpack(self.body, CaseSpec)


class Case(CaseContent):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases", db_index=False)
    expected = models.TextField(default="", db_default="")  # For search.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "key"], name="case_once")]

    def get_absolute_url(self) -> str:
        return reverse("case", args=[self.dataset.project.slug, self.pk])


class Review(models.Model):
    """The latest word of a person on a trace's diagnosis. It outlives the trace, so the agreement rate does too."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="reviews")
    trace = models.OneToOneField(Trace, models.SET_NULL, null=True, related_name="review")
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="reviews")
    verdict = models.CharField(max_length=10)
    agreed = models.BooleanField()  # With the blamed step. Correcting only the family or the answer still agrees.
    confidence = models.FloatField(null=True)  # Of the diagnosis.
    span_id = models.CharField(max_length=128, null=True)
    component_key = models.CharField(max_length=COLUMN_LENGTH, null=True)
    family = models.CharField(max_length=COLUMN_LENGTH, null=True)
    note = models.TextField(default="")
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now=True)

    @property
    def as_saved(self) -> tuple[object, ...]:
        """The values that its form shows, to detect a stale form."""
        case = (self.case.dataset_id, self.case.spec.expected) if self.case else None
        return self.verdict, self.span_id, self.component_key, self.family, self.note, case


class Replay(models.Model):
    """What replaying a trace showed."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="replays")
    span_id = models.CharField(max_length=128, null=True)  # The step that it proved to be the cause.
    body = models.BinaryField()
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    @cached_property
    def proof(self) -> Proof:
        return unpack(self.body, Proof)

    def verifies(self, diagnosis: Diagnosis) -> bool:
        return self.span_id is not None and self.span_id == diagnosis.span_id


class RunKind(models.TextChoices):
    LOCAL = "local", "In the app's process"
    PIPELINE = "pipeline", "Pipeline URL"
    FROZEN = "frozen", "Frozen traces"


class Run(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="runs")
    kind = models.CharField(max_length=10, choices=RunKind.choices)
    pipeline = models.ForeignKey(Pipeline, models.SET_NULL, null=True, related_name="runs")
    pipeline_version = models.CharField(max_length=COLUMN_LENGTH)
    baseline = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    answer_path = models.CharField(max_length=COLUMN_LENGTH, default="", db_default="")
    seed = models.BigIntegerField()
    repeats = models.PositiveSmallIntegerField()
    timeout = models.FloatField()  # Seconds, for one call.
    concurrency = models.PositiveSmallIntegerField()
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    active_at = models.DateTimeField()  # When it last made progress; in the end, when it finished.
    # The one job that may take the next step. Null while the run waits for its sender, and after it has ended.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    status = models.CharField(max_length=10, choices=JobStatus.choices, default=JobStatus.QUEUED)
    total = models.PositiveIntegerField()
    passed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)  # Errors included.
    errors = models.PositiveIntegerField(default=0)
    recommendation = models.CharField(max_length=20, null=True)
    reason = models.TextField(default="")

    def __str__(self) -> str:
        return f"run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("eval_run", args=[self.dataset.project.slug, self.pk])

    @property
    def ended(self) -> bool:
        return self.status in (JobStatus.DONE, JobStatus.FAILED)

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def seeds(self) -> list[int]:
        return [self.seed + repeat for repeat in range(self.repeats)]


class ResultStatus(models.TextChoices):
    WAITING = "waiting"
    ANSWERED = "answered"
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"  # The run ended first.


class Result(CaseContent):
    """One case in one run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="results", db_index=False)
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="results")
    status = models.CharField(max_length=10, choices=ResultStatus.choices, default=ResultStatus.WAITING)
    answers = models.BinaryField(null=True)  # Packed `Trial`s, until they are graded.
    answered_at = models.DateTimeField(null=True)
    reason = models.TextField(default="")
    verdict = models.TextField(default="")  # Of the diagnosis, if it did not pass.
    cause = models.CharField(max_length=COLUMN_LENGTH, null=True)
    unproven = models.BooleanField(default=False, db_default=False)  # As in `GradedTrial`.
    passes = models.PositiveSmallIntegerField(default=0)
    duration_ms = models.FloatField(null=True)
    cost = models.FloatField(null=True)
    detail = models.BinaryField(null=True)

    class Meta:
        indexes = [models.Index(fields=["run", "status", "id"], name="result_status")]

    @cached_property
    def graded(self) -> Graded | None:
        return unpack(self.detail, Graded) if self.detail else None
