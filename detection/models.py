from django.db import models

from accounts.models import Project
from ingest.models import COLUMN_LENGTH, Trace


class Signal(models.Model):
    """What a check found in a trace's latest analysis. The excerpts are in the diagnosis."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="signals")
    span_id = models.CharField(max_length=128)
    check_name = models.TextField()
    severity = models.CharField(max_length=10)
    score = models.FloatField()
    message = models.TextField()
    decided_by = models.CharField(max_length=20)

    def __str__(self) -> str:
        return self.check_name


class Baseline(models.Model):
    """What a component of an app is like when it is healthy."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    app = models.CharField(max_length=COLUMN_LENGTH)
    component_key = models.CharField(max_length=COLUMN_LENGTH)
    body = models.BinaryField()  # A packed `detection.baselines.baseline.Baseline`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "app", "component_key"], name="baseline_once")]


class ReviewedExample(models.Model):
    """What one review or replay teaches."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    trace = models.OneToOneField(Trace, models.CASCADE, related_name="+")
    body = models.BinaryField()  # A packed `evals.learning.lessons.Example`.


class ProjectLessons(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    body = models.BinaryField()  # A packed `detection.scoring.lessons.Lessons`.


class ModelPolicy(models.Model):
    """A project's `detection.assist.policy.Policy`. Its row is also the lock on the project's budget."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    body = models.JSONField(default=dict)


class ModelCall(models.Model):
    """One call to a model. It holds no traced text, and outlives its trace, so deleting traces refunds no budget."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="model_calls", db_index=False)
    trace = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    purpose = models.CharField(max_length=20)
    service = models.CharField(max_length=10)
    model = models.TextField()
    status = models.CharField(max_length=10)  # "running", "ok", "cached", or the kind of failure.
    error = models.TextField(default="")
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(
        null=True
    )  # US dollars: the estimate until a reply says better. Null for an unknown price.
    duration_ms = models.FloatField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "created_at"], name="model_call_day")]


class CachedReply(models.Model):
    """A reply quotes the trace that it is about, so it goes when that trace does."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, db_index=True)  # Of the whole request.
    text = models.TextField()


class Experiment(models.Model):
    """Calls that a person asked for and waits to see: a span's call run again, or a test of the connection."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="experiments")
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="experiments")
    span_id = models.CharField(max_length=128, default="")
    job_id = models.BigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    asked = models.JSONField(default=dict)
    result = models.JSONField(null=True)
