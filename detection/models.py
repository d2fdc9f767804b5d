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
    body = models.BinaryField()  # A packed `detection.baselines.Baseline`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "app", "component_key"], name="baseline_once")]
