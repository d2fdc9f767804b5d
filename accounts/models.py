import secrets

from django.conf import settings
from django.db import models


def new_payload_folder() -> str:
    return secrets.token_hex(8)


class Project(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)
    # Random, so that a new database on old storage never takes the old one's payloads for its own orphans.
    payload_folder = models.CharField(max_length=16, default=new_payload_folder, editable=False)
    # Masked on top of secrets: names from the SDK's table of personal data, and rule name to pattern.
    personal_data = models.JSONField(default=list, blank=True)
    masking_rules = models.JSONField(default=dict, blank=True)
    # Check name to `detection.results.CheckSetting`.
    check_settings = models.JSONField(default=dict, blank=True)
    retention_days = models.PositiveIntegerField(null=True, blank=True)
    retention_megabytes = models.PositiveIntegerField(null=True, blank=True)
    webhook_url = models.URLField(max_length=2000, blank=True)
    webhook_secret = models.CharField(max_length=100, blank=True)
    demo = models.BooleanField(db_default=False, default=False, editable=False)  # Made by `serve --demo`.
    erasing = models.BooleanField(db_default=False, default=False, editable=False)  # The worker is deleting it.

    def __str__(self) -> str:
        return self.name


class Role(models.IntegerChoices):
    """Each role may do all that the lower ones may."""

    VIEWER = 1
    REVIEWER = 2
    ADMIN = 3


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role.choices)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="member_once")]


class Identity(models.Model):
    """Who a user is at the sign-on provider. Unlike an email address, a subject is never given to somebody else."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]


class Scope(models.TextChoices):
    INGEST = "ingest"
    READ = "read"
    FULL = "full"


class ApiKey(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=10, choices=Scope.choices)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=10)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"key {self.name}"


class AuditEntry(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="audit_entries")
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=100)
    target = models.TextField()
    detail = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "audit entries"


class Submission(models.Model):
    """A form that was sent, so that sending it again does nothing more. See `tracelens.console.idempotency`."""

    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    reply = models.BinaryField(null=True)  # Encrypted. Null while the first is running, and empty once forgotten.
