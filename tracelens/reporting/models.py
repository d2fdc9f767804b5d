from django.db import models

from accounts.models import Project
from ingest.models import COLUMN_LENGTH


class Channel(models.Model):
    """Somewhere that alerts are sent."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="alert_channels")
    name = models.CharField(max_length=100)
    url = models.TextField()  # In apprise's form. It holds a token or a password, so it is never shown again.
    new_groups = models.BooleanField()  # It also hears of failure groups that open or come back.


class Rule(models.Model):
    """Its first fields are those of `alerts.measures.Limit`, and the rest are what the last check found."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="alert_rules")
    measure = models.CharField(max_length=20)
    threshold = models.FloatField(null=True)
    minutes = models.PositiveIntegerField()
    app = models.CharField(max_length=COLUMN_LENGTH)
    environment = models.CharField(max_length=COLUMN_LENGTH)
    score = models.CharField(max_length=COLUMN_LENGTH)
    at_least = models.PositiveIntegerField()
    channels = models.ManyToManyField(Channel, related_name="rules")

    checked_at = models.DateTimeField(null=True)
    value = models.FloatField(null=True)  # Null while there is too little to judge by.
    firing_since = models.DateTimeField(null=True)
    calm_since = models.DateTimeField(null=True)  # While it fires: since when it has been within its limit.


class Snapshot(models.Model):
    """A result of `changes.snapshots`. It can always be made again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="snapshots", db_index=False)
    subject = models.TextField()  # "app:NAME" or "group:ID".
    body = models.BinaryField(null=True)  # A packed `History` or `Origin`. Null while the first is being made.
    traces = models.PositiveIntegerField()  # How many its subject had.
    made_at = models.DateTimeField()
    checked_at = models.DateTimeField()  # When it was last found up to date.
    last_trace = models.BigIntegerField()  # The project's greatest key at that time.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "subject"], name="snapshot_once")]
