"""Registers the addresses that the worker may call, and calls them."""

import asyncio
import secrets
import time
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from accounts import audit
from accounts.models import Project
from evals.datasets import services as datasets
from evals.models import Pipeline, Run
from evals.runs.answers import plain_question
from ingest.adapters import jsontext
from ingest.delivery import BadInput
from ingest.storage.database import writing
from tracelens_client import wire
from tracelens_client.evals.wire import Trial

if TYPE_CHECKING:
    import httpx

MOST_REPLY_BYTES = 32 * 2**20
# The parent that the `traceparent` header names. No span has this id, so the app's top span is the one under it.
CALLER_SPAN_ID = "00000000000e7a15"
# The prefix of the trace ids in that header. An id without it came from the app, so that trace is sure to arrive.
OFFERED = "e7a15000"


class PipelineSetting(Struct, forbid_unknown_fields=True):
    name: str
    url: str
    token: str = ""  # Sent as `Authorization: Bearer`, and never shown again.


class Reply(Struct):
    output: Any | UnsetType = UNSET
    trace_id: wire.Id | None = None
    spans: list[wire.Span] = []


def register(project: Project, setting: PipelineSetting, *, actor: str) -> Pipeline:
    """Replaces a pipeline of the same name, token included, so that a token never goes to a new address."""
    name, url, token = datasets.clean_name(setting.name), setting.url.strip(), setting.token.strip()
    host = _host_of(url)
    if not (token.isascii() and token.isprintable() and len(token) <= 4000):
        raise BadInput("token: give at most 4,000 printable ASCII characters")
    with writing():
        pipeline, _ = project.pipelines.update_or_create(name=name, defaults={"url": url, "token": token})
        audit.record(project, actor=actor, action="pipeline.set", target=name, host=host)
    return pipeline


def _host_of(url: str) -> str:
    import httpx

    try:
        parts = httpx.URL(url)
        if parts.scheme not in ("http", "https") or not parts.host or (parts.port or 0) > 65535 or len(url) > 2000:
            raise httpx.InvalidURL("give an http:// or https:// address of at most 2,000 characters")
    except (httpx.InvalidURL, UnicodeError) as error:
        raise BadInput(f"url: {error}") from error
    if parts.userinfo:
        raise BadInput("url: leave the password out of the address, and give a token")
    return parts.host


def remove(pipeline: Pipeline, *, actor: str) -> None:
    with writing():
        audit.record(pipeline.project, actor=actor, action="pipeline.delete", target=pipeline.name)
        pipeline.delete()


async def call(client: "httpx.AsyncClient", pipeline: Pipeline, run: Run, key: str, input: Any, seed: int) -> Trial:
    """Never raises: a call that fails is a trial with an error. Its `trace` names the trace to wait for."""
    import httpx

    trace_id = OFFERED + secrets.token_hex(12)
    body = {
        "input": input,
        "question": plain_question(input),
        "seed": seed,
        "case": key,
        "eval_run_id": run.pk,
        "pipeline_version": run.pipeline_version,
    }
    headers = {"Content-Type": "application/json", "traceparent": f"00-{trace_id}-{CALLER_SPAN_ID}-01"}
    if pipeline.token:
        headers["Authorization"] = f"Bearer {pipeline.token}"
    trial, began = Trial(seed=seed), time.monotonic()
    try:
        request = client.stream("POST", pipeline.url, content=msgspec.json.encode(body), headers=headers)
        async with asyncio.timeout(run.timeout), request as response:
            # A request that was turned away started no run, so there is no trace to wait for.
            if response.is_success or response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR:
                trial.trace = wire.Trace(trace_id=trace_id)
            reply = await _read(response)
    except TimeoutError:
        trial.error = wire.Error(type="Timeout", message=f"no answer within {run.timeout:g} s")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        trial.error = wire.Error(type=type(error).__name__, message=f"the pipeline could not be reached: {error}")
    except BadInput as error:
        trial.error = wire.Error(type="BadReply", message=str(error))
    else:
        trial.output, trial.spans = reply.output, reply.spans
        trial.trace = wire.Trace(trace_id=reply.spans[0].trace_id if reply.spans else reply.trace_id or trace_id)
    trial.duration_ms = (time.monotonic() - began) * 1000
    return trial


async def _read(response: "httpx.Response") -> Reply:
    # The body of an error is not quoted: whoever may read a run need not be allowed to read that address.
    if not response.is_success:
        raise BadInput(f"the pipeline answered {response.status_code}")
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MOST_REPLY_BYTES:
            raise BadInput(f"the pipeline's reply is over {MOST_REPLY_BYTES // 2**20} MiB")
    try:
        reply = msgspec.convert(jsontext.loads(bytes(body)), Reply)
    except (BadInput, msgspec.ValidationError) as error:
        raise BadInput(f'the pipeline\'s reply is not {{"output": ...}}: {error}') from error
    if reply.output is UNSET:
        raise BadInput("the pipeline's reply has no `output`")
    return reply
