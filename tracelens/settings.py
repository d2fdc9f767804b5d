"""Every setting comes from the environment; docs/settings.md lists them."""

import os
import secrets
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from detection.llm.config import configured
from tracelens.environment import DATABASE_FILE, SECRET_KEY_FILE, data_folder

env = environ.Env()

# A wheel carries the templates and static files inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

DATA_DIR = data_folder()
_key_file = DATA_DIR / SECRET_KEY_FILE
SECRET_KEY = (
    os.environ.get("TRACELENS_SECRET_KEY")
    or (_key_file.read_text() if _key_file.exists() else "")
    or secrets.token_urlsafe(50)
)
DEBUG = False

# The address that people type. Nothing for another person is built from the Host header, so any may be answered.
PUBLIC_URL = os.environ.get("TRACELENS_URL", "").rstrip("/")
ALLOWED_HOSTS = ["*"]
if PUBLIC_URL:
    CSRF_TRUSTED_ORIGINS = ["{0.scheme}://{0.netloc}".format(urlsplit(PUBLIC_URL))]
if PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
# Cookies are shared by every port of a host, so Django's default names would clash with the user's own app.
SESSION_COOKIE_NAME = "tracelens_session"

CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4)
WEB_PROCESSES = env.int("TRACELENS_WEB_PROCESSES", CORES)
ANALYSIS_PROCESSES = env.int("TRACELENS_ANALYSIS_PROCESSES", CORES)
SLOW_JOB_PROCESSES = env.int("TRACELENS_SLOW_JOB_PROCESSES", 2)
VALIDATORS = env.list("TRACELENS_VALIDATORS", default=[])
configured()  # A wrong setting for models stops the start, and not a worker later on.

INSTALLED_APPS = [
    "tracelens.admin_site.ReadOnlyConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "django_q",
    "accounts",
    "ingest",
    "detection",
    "forensics",
    "evals",
    "tracelens.reporting",
    "tracelens.console",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "tracelens.console.middleware.content_security_policy",
    "tracelens.console.middleware.viewer_time_zone",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "tracelens.console.idempotency.RunOnce",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "tracelens.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Static files are served from where they are installed, so there is no collect step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

DATABASES: dict[str, dict[str, Any]] = {
    "default": env.db_url_config(os.environ.get("DATABASE_URL") or f"sqlite:///{DATA_DIR / DATABASE_FILE}")
}
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
# A writer that waits this long is told to come back, well inside the 10 s after which clients give up.
LOCK_WAIT_SECONDS = 4
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": LOCK_WAIT_SECONDS,
        # FULL syncs every commit: NORMAL can lose acknowledged spans in a power cut.
        "init_command": "PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=33554432",
    }
else:
    DATABASES["default"]["OPTIONS"] = {
        "connect_timeout": LOCK_WAIT_SECONDS,
        # Compiling a page's query costs more than running it, and the default page cost is a spinning disk's.
        "options": f"-c lock_timeout={LOCK_WAIT_SECONDS}s -c jit=off -c random_page_cost=1.1",
        **DATABASES["default"].get("OPTIONS", {}),
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STORAGES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "ingest.storage.folder.SyncedFolder", "OPTIONS": {"location": DATA_DIR / "payloads"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if os.environ.get("TRACELENS_S3_BUCKET"):
    STORAGES["default"] = {
        "BACKEND": "ingest.storage.bucket.Bucket",
        "OPTIONS": {
            "bucket_name": os.environ["TRACELENS_S3_BUCKET"],
            "endpoint_url": os.environ.get("TRACELENS_S3_ENDPOINT"),
        },
    }

# The dispatcher leases work in our own tables and repeats what was lost, so django-q2 only carries ids to this
# machine's workers: its queue is private to one start, and it neither retries nor keeps results.
Q_CLUSTER: dict[str, Any] = {
    "name": f"tracelens-{secrets.token_hex(6)}",
    "orm": "default",
    # One more than the dispatcher fills with background work, so that a person's request never queues behind it.
    "workers": ANALYSIS_PROCESSES + SLOW_JOB_PROCESSES + 1,
    "poll": 0.05,
    "bulk": 4,
    "timeout": 6 * 3600,
    "retry": 24 * 3600,
    "ack_failures": True,
    "save_limit": -1,
    "recycle": 10_000,
    "scheduler": False,
    "log_level": "WARNING",
}

CSRF_FAILURE_VIEW = "tracelens.console.errors.stale_form"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
PASSWORD_RESET_TIMEOUT = 3 * 24 * 3600  # Of invitation and reset links.
OIDC_ISSUER = os.environ.get("TRACELENS_OIDC_ISSUER", "").removesuffix("/.well-known/openid-configuration").rstrip("/")
OIDC_CLIENT_ID = env.str("TRACELENS_OIDC_CLIENT_ID") if OIDC_ISSUER else ""
OIDC_CLIENT_SECRET = os.environ.get("TRACELENS_OIDC_CLIENT_SECRET", "")
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# By name and address together: behind a proxy everybody has one address, and one person's typos must not stop the rest.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_CALLABLE = "tracelens.console.login.locked_out"
USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["tracelens.api.keys.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["tracelens.api.keys.KeyScope"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "UNAUTHENTICATED_USER": None,
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "TraceLens API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/v1",
    "POSTPROCESSING_HOOKS": ["tracelens.api.schema.add_struct_components"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "tracelens.server.logs.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": os.environ.get("TRACELENS_LOG_LEVEL", "WARNING")},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django-q": {"handlers": ["stderr"], "propagate": False},
        # Their debug messages quote what is sent.
        **{
            name: {"level": "WARNING"}
            for name in ("botocore", "httpx", "httpcore", "openai", "LiteLLM", "authlib", "apprise")
        },
    },
}
