"""An S3 server on loopback."""

import subprocess
import sys
from contextlib import suppress

import boto3
import httpx

from tests.live import eventually, free_port


def start_s3(stack):
    url = f"http://127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", url.rpartition(":")[2]]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stack.callback(lambda: (process.kill(), process.wait()))

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(url)

    eventually(answers)
    boto3.client("s3", endpoint_url=url, region_name="us-east-1").create_bucket(Bucket="payloads")
    return url, process
