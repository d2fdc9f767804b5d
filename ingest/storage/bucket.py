"""The payload bucket that several machines share. Imported only when configured, since boto3 is heavy."""

from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from storages.backends.s3 import S3Storage


class Bucket(S3Storage):  # type: ignore[misc]
    def get_default_settings(self) -> dict[str, Any]:
        # boto3 would keep trying for minutes; a sender must hear 503 before its own 10 s run out.
        patience = Config(connect_timeout=2, read_timeout=4, retries={"total_max_attempts": 2, "mode": "standard"})
        defaults: dict[str, Any] = super().get_default_settings()
        return defaults | {"client_config": patience, "transfer_config": TransferConfig(use_threads=False)}
