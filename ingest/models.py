from django.db import models
from django.db.models import Q

from accounts.models import Project
from ingest.content.summary import PREVIEW_LENGTH

# Indexed copies of a sender's text are cut to this length; the whole value stays in the packed message.
COLUMN_LENGTH = 200
PENDING = "pending"
# In the indexes that pages scan, so that filtering and counting by them reads no row.
SCANNED = ("started_at", "id", "span_count", "app", "environment", "pipeline_version")
COMPARED = ("status", "duration_ms", "cost")
SOURCE_KEYS = ("app_key", "environment_key", "version_key")


class Status(models.TextChoices):
    """What every page shows and counts. `forensics.standing` decides it."""

    FAILED = "failed"
    DEGRADED = "degraded"
    HEALTHY = "healthy"
    PENDING = "pending"  # Never analysed yet.


class Basis(models.TextChoices):
    """Whose word a status rests on."""

    REVIEW = "review"
    FLAG = "flag"
    DETECTION = "detection"


class Lane(models.IntegerChoices):
    """The queues of traces that are due. A large trace never holds up a small one, nor a backlog a flagged one."""

    FLAGGED = 0
    SMALL = 1
    LARGE = 2


class Trace(models.Model):
    """A run. The columns beside `details` are derived, for lists and filters.

    A row with no spans holds a flag, a score or a completion that came early; `visible` leaves it out.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="traces", db_index=False)
    trace_id = models.CharField(max_length=128)
    details = models.BinaryField()  # The merged `wire.Trace`, as JSON.
    name = models.CharField(max_length=PREVIEW_LENGTH, default="")
    app = models.CharField(max_length=COLUMN_LENGTH, default="")
    pipeline_version = models.CharField(max_length=COLUMN_LENGTH, default="")
    environment = models.CharField(max_length=COLUMN_LENGTH, default="")
    session_id = models.CharField(max_length=COLUMN_LENGTH, null=True)
    user_id = models.CharField(max_length=COLUMN_LENGTH, null=True)
    received_at = models.DateTimeField()
    started_at = models.DateTimeField()  # Never later than `received_at`, whatever the sender's clock said.
    span_count = models.PositiveIntegerField(default=0)
    stored_bytes = models.PositiveBigIntegerField(default=0)
    sent_bytes = models.PositiveBigIntegerField(db_default=0)  # As JSON, with every repeat.
    flagged = models.BooleanField(default=False)

    # The queue of record. `revision` counts deliveries, so that a worker can tell when more came while it worked.
    closed = models.BooleanField(default=False)  # Its root has ended, or the sender said that it is complete.
    revision = models.PositiveIntegerField(default=1)
    due_at = models.DateTimeField(null=True)
    lane = models.PositiveSmallIntegerField(choices=Lane.choices, db_default=Lane.SMALL.value)
    running = models.BooleanField(db_default=False)  # It is due before its end, so the analysis is provisional.
    leased_at = models.DateTimeField(null=True)  # When its latest analysis began.
    leased_until = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(db_default=0)

    # Written by the worker.
    analysed_revision = models.PositiveIntegerField(db_default=0)
    analysis_error = models.TextField(db_default="")
    indexed_through = models.BigIntegerField(db_default=0)  # The last `Span` row whose words are in the index.
    health = models.CharField(max_length=10, default=PENDING)
    status = models.CharField(max_length=10, choices=Status.choices, db_default=Status.PENDING)
    basis = models.CharField(max_length=10, choices=Basis.choices, db_default=Basis.DETECTION)
    failure_group = models.BigIntegerField(null=True)  # The key of a `forensics.FailureGroup`.
    suspicion = models.FloatField(null=True)
    question = models.CharField(max_length=PREVIEW_LENGTH, db_default="")
    answer = models.CharField(max_length=PREVIEW_LENGTH, db_default="")
    duration_ms = models.FloatField(null=True)
    tokens = models.BigIntegerField(null=True)
    cost = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "trace_id"], name="trace_once")]
        indexes = [
            models.Index(fields=["project", "id", "span_count", "stored_bytes"], name="trace_arrival"),
            models.Index(fields=["project", *SCANNED, *COMPARED], name="trace_start"),
            models.Index(fields=["project", "status", *SCANNED, "failure_group", "flagged"], name="trace_status"),
            models.Index(fields=["project", "pipeline_version", *SCANNED[:-1], *COMPARED], name="trace_version"),
            models.Index(fields=["project", "health", "started_at", "id"], name="trace_health"),
            models.Index(
                fields=["project", "started_at", "id", "stored_bytes", "flagged"],
                name="trace_flagged",
                condition=Q(flagged=True),
            ),
            models.Index(
                fields=["project", "started_at", "id", "session_id"],
                name="trace_in_session",
                condition=Q(session_id__isnull=False),
            ),
            models.Index(
                fields=["project", "session_id", "started_at", "id"],
                name="trace_session_id",
                condition=Q(session_id__isnull=False),
            ),
            models.Index(fields=["due_at"], name="trace_due", condition=Q(due_at__isnull=False)),
            models.Index(fields=["lane", "due_at"], name="trace_lane", condition=Q(due_at__isnull=False)),
            models.Index(fields=["project", "user_id", "id"], name="trace_user_id", condition=Q(user_id__isnull=False)),
            *(
                models.Index(
                    fields=["project", field, *SCANNED[1:], "status"],
                    name=f"trace_{field}",
                    condition=Q(**{f"{field}__isnull": False}),
                )
                for field in ("duration_ms", "tokens", "cost", "suspicion")
            ),
        ]

    def __str__(self) -> str:
        return self.trace_id


class Span(models.Model):
    """One distinct message about a span, most often its only one.

    Messages are never updated: they are merged on reading, so neither their order nor a race can change the result,
    and a repeated one is recognised by its digest.
    """

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="spans", db_index=False)
    span_id = models.CharField(max_length=128)
    digest = models.BigIntegerField()
    name = models.CharField(max_length=COLUMN_LENGTH)
    global_id = models.BooleanField()  # Its sender may later name it without naming its trace.
    # `ingest.storage.messages` reads and writes these.
    payload = models.CharField(max_length=100, null=True)  # The file for its fields that brought over 8 KB.
    body = models.BinaryField()
    parts = models.BinaryField(null=True)  # The digests of the parts that it brought. Null if it is stored whole.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "span_id", "digest"], name="span_message_once")]
        indexes = [
            models.Index(fields=["span_id"], name="span_global_id", condition=Q(global_id=True)),
            models.Index(fields=["payload"], name="span_payload", condition=Q(payload__isnull=False)),
            models.Index(fields=["trace", "id"], name="span_parts", condition=Q(parts__isnull=False)),
        ]

    def __str__(self) -> str:
        return self.span_id


class Flag(models.Model):
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="flags", db_index=False)
    digest = models.BigIntegerField()
    reason = models.TextField()
    expected = models.TextField(null=True)
    span_id = models.CharField(max_length=128, null=True)
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "digest"], name="flag_once")]


class ScoreKind(models.TextChoices):
    NUMBER = "number"
    BOOLEAN = "boolean"
    LABEL = "label"


class Score(models.Model):
    """It has either a trace or a session."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="scores", db_index=False)
    score_id = models.CharField(max_length=128)
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="scores")
    span_id = models.CharField(max_length=128, null=True)
    session_id = models.CharField(max_length=COLUMN_LENGTH, null=True)
    name = models.CharField(max_length=COLUMN_LENGTH)
    kind = models.CharField(max_length=10, choices=ScoreKind.choices)
    number = models.FloatField(null=True)  # 0 or 1 for a boolean.
    label = models.CharField(max_length=COLUMN_LENGTH, null=True)
    comment = models.TextField(null=True)
    expected = models.TextField(null=True)
    author = models.CharField(max_length=COLUMN_LENGTH)
    created_at = models.DateTimeField()
    # Where charts count it, in Unix time: at its trace's start, so null until that has been analysed.
    time = models.BigIntegerField(null=True)
    day = models.IntegerField(null=True)  # Of `time`, since 1970. In the index, it spares a chart the sorting.
    # Its trace's app, environment and version, from `labels.key_of`.
    app_key = models.BigIntegerField(null=True)
    environment_key = models.BigIntegerField(null=True)
    version_key = models.BigIntegerField(null=True)
    flag_digest = models.BigIntegerField(null=True)  # Of the flag that it raised.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "score_id"], name="score_once")]
        indexes = [
            models.Index(
                fields=["project", "day", "name", "kind", "label", "time", "number", "trace", *SOURCE_KEYS],
                name="score_time",
            ),
            models.Index(fields=["project", "name", "number", "label", "trace"], name="score_value"),
            models.Index(fields=["project", "session_id"], name="score_session", condition=Q(session_id__isnull=False)),
        ]

    @property
    def value(self) -> bool | float | str:
        if self.number is None:
            return self.label or ""
        return bool(self.number) if self.kind == ScoreKind.BOOLEAN else self.number


class ScoreRule(models.Model):
    """What a project says that the scores of one name mean."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="score_rules", db_index=False)
    name = models.CharField(max_length=COLUMN_LENGTH)
    flags_when = models.TextField()  # Such as "<0.5" or "=rude". Empty for never.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="score_rule_once")]


class Parked(models.Model):
    """An update, a flag or a score that names a run but no trace, kept until that run arrives."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    span_id = models.CharField(max_length=128, db_index=True)
    parent_span_id = models.CharField(max_length=128, null=True, db_index=True)
    body = models.BinaryField()  # A packed `ingest.parking.Waiting`.
    received_at = models.DateTimeField(auto_now_add=True)


class LabelKind(models.TextChoices):
    COMPONENT = "component"
    MODEL = "model"
    TAG = "tag"
    VERSION = "version"
    APP = "app"
    ENVIRONMENT = "environment"
    METADATA = "metadata"  # A key and its value.
    CAUSE = "cause"  # The component that is blamed.
    FAMILY = "family"


class Label(models.Model):
    """A value that traces can be filtered by."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="labels", db_index=False)
    kind = models.CharField(max_length=20, choices=LabelKind.choices)
    value = models.CharField(max_length=COLUMN_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "kind", "value"], name="label_once")]


class TraceLabel(models.Model):
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    label = models.ForeignKey(Label, models.CASCADE, related_name="uses", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["label", "trace"], name="trace_label_once")]


class DeletedPayload(models.Model):
    """A file whose span has been deleted. The row stays until the file is gone, through crashes and backups."""

    name = models.CharField(max_length=100)
