"""The endpoints that take traces in: ours, OpenTelemetry's and LangSmith's."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from django.db.models import F
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import include, path
from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from msgspec import Struct
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from rest_framework.exceptions import UnsupportedMediaType

from ingest.adapters import native
from ingest.adapters.langsmith import bodies as langsmith
from ingest.adapters.langsmith import feedback
from ingest.adapters.otlp import encodings as otlp
from ingest.delivery import BadInput, Delivery, Rejection
from ingest.query.scores import stored_score
from ingest.writing import scores
from ingest.writing.store import ingest
from tracelens.api import bodies, metrics
from tracelens.api.base import Busy, Endpoint, json_reply, operation
from tracelens_client.wire import Batch

JSON, PROTOBUF = "application/json", "application/x-protobuf"
AnyObject = dict[str, Any]

# In each web process. Senders never hold every thread, and few work at once, so pages stay quick and memory bounded.
MOST_SENDERS, MOST_WORKING, MOST_WAIT_SECONDS = 12, 2, 3
_admitted, _working = threading.Semaphore(MOST_SENDERS), threading.Semaphore(MOST_WORKING)


class Receipt(Struct):
    accepted: int
    rejected: list[Rejection]


class Intake(Endpoint):
    ingest_methods = ("POST", "PATCH")

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        began, self.sender = time.monotonic(), ""
        response = super().dispatch(request, *args, **kwargs)
        if self.sender:
            metrics.requests.labels(self.sender, response.status_code).inc()
            metrics.seconds.labels(self.sender).observe(time.monotonic() - began)
        return response

    @property
    def media_type(self) -> str:
        return self.request.content_type.partition(";")[0].strip().lower()

    def take(self, read: Callable[[bytes], Delivery]) -> Delivery:
        self.sender = self.project.slug
        if not _admitted.acquire(blocking=False):
            raise Busy
        try:
            raw = bodies.read_raw(self.request)
            if not _working.acquire(timeout=MOST_WAIT_SECONDS):
                raise Busy
            try:
                delivery = read(bodies.decompress(self.request, raw))
                ingest(self.project, delivery, actor=self.actor)
            finally:
                _working.release()
        finally:
            _admitted.release()
        return delivery

    def receipt(self, read: Callable[[bytes], Delivery]) -> Receipt:
        delivery = self.take(read)
        return Receipt(len(delivery.spans), delivery.rejected)

    def single(self, read: Callable[[bytes], Delivery]) -> Receipt:
        """A body that is one item has nothing to accept in part."""
        receipt = self.receipt(read)
        if receipt.rejected:
            raise BadInput(receipt.rejected[0].reason)
        return receipt


class NativeBatch(Intake):
    @operation("Send traces, spans, flags and scores", consumes={JSON: Batch}, reply=Receipt, status=202)
    def post(self) -> Receipt:
        """Answers once the batch is durable. A malformed span is rejected by its index, and the others are stored."""
        return self.receipt(native.read)


class OtlpIntake(Intake):
    def export(self, readers: Mapping[str, Callable[[bytes], Delivery]], reply: Any, count_field: str) -> HttpResponse:
        if self.media_type not in readers:
            raise UnsupportedMediaType(self.media_type, f"Content-Type must be {PROTOBUF} or {JSON}")
        if rejected := self.take(readers[self.media_type]).rejected:
            setattr(reply.partial_success, count_field, len(rejected))
            reply.partial_success.error_message = "; ".join(rejection.reason for rejection in rejected[:10])
        if self.media_type == JSON:
            return json_reply(MessageToDict(reply))
        return _protobuf_reply(reply.SerializeToString(), 200)

    def problem(self, status: int, message: str) -> HttpResponse:
        """OTLP errors are a google.rpc.Status in the request's encoding."""
        if self.media_type == PROTOBUF:
            return _protobuf_reply(Status(message=message).SerializeToString(), status)
        return json_reply({"error": message, "message": message}, status)


class Otlp(OtlpIntake):
    @operation("Send spans over OTLP/HTTP", consumes={PROTOBUF: None, JSON: AnyObject}, reply=AnyObject)
    def post(self) -> HttpResponse:
        readers = {PROTOBUF: otlp.read_protobuf, JSON: otlp.read_json}
        return self.export(readers, ExportTraceServiceResponse(), "rejected_spans")


class OtlpLogs(OtlpIntake):
    @operation("Send GenAI log events over OTLP/HTTP", consumes={PROTOBUF: None, JSON: AnyObject}, reply=AnyObject)
    def post(self) -> HttpResponse:
        """Events that carry a model call's messages are joined to their span, in any order. Other logs are not kept."""
        readers = {PROTOBUF: otlp.read_protobuf_logs, JSON: otlp.read_json_logs}
        return self.export(readers, ExportLogsServiceResponse(), "rejected_log_records")


def _protobuf_reply(body: bytes, status: int) -> HttpResponse:
    return HttpResponse(body, PROTOBUF, status, headers={"Content-Length": len(body)})


class LangSmithInfo(Endpoint):
    ingest_methods = ("GET",)

    @operation("LangSmith: what this server accepts", reply=AnyObject)
    def get(self) -> Any:
        return langsmith.INFO


class LangSmithRuns(Intake):
    @operation("LangSmith: create a run", consumes={JSON: AnyObject}, reply=Receipt, status=202)
    def post(self) -> Receipt:
        return self.single(langsmith.read_run)


class LangSmithRun(Intake):
    @operation("LangSmith: update a run", consumes={JSON: AnyObject}, reply=Receipt, status=202)
    def patch(self, run_id: str) -> Receipt:
        return self.single(partial(langsmith.read_run, run_id=run_id))


class LangSmithBatch(Intake):
    @operation("LangSmith: create and update runs", consumes={JSON: AnyObject}, reply=Receipt, status=202)
    def post(self) -> Receipt:
        return self.receipt(langsmith.read_batch)


class LangSmithMultipart(Intake):
    @operation(
        "LangSmith: runs and feedback in parts", consumes={"multipart/form-data": None}, reply=Receipt, status=202
    )
    def post(self) -> Receipt:
        return self.receipt(partial(langsmith.read_multipart, content_type=self.request.content_type))


class LangSmithFeedback(Intake):
    @operation("LangSmith: feedback, which becomes a score", consumes={JSON: AnyObject}, reply=Receipt, status=202)
    def post(self) -> Receipt:
        return self.single(langsmith.read_feedback)


class OneLangSmithFeedback(Intake):
    @operation("LangSmith: change feedback", consumes={JSON: AnyObject}, reply=Receipt, status=202)
    def patch(self, score_id: str) -> Receipt:
        held = self.project.scores.exclude(trace=None).annotate(of=F("trace__trace_id")).get(score_id=score_id)
        return self.single(partial(feedback.updated, stored_score(held).as_sent(held.of)))

    @operation("LangSmith: delete feedback", status=204)
    def delete(self, score_id: str) -> None:
        scores.delete(self.project.scores.get(score_id=score_id), actor=self.actor)


langsmith_urls = [
    path("info", LangSmithInfo.as_view()),
    path("runs", LangSmithRuns.as_view()),
    path("runs/batch", LangSmithBatch.as_view()),
    path("runs/multipart", LangSmithMultipart.as_view()),
    path("runs/<sent_id:run_id>", LangSmithRun.as_view()),
    path("feedback", LangSmithFeedback.as_view()),
    path("feedback/<sent_id:score_id>", OneLangSmithFeedback.as_view()),
]
urlpatterns = [path("v1/ingest/batch", NativeBatch.as_view()), path("v1/logs", OtlpLogs.as_view()), *langsmith_urls]
# The same endpoints where LangSmith's and Langfuse's clients look for them. Left out of the reference.
aliases = [
    path("api/v1/", include(langsmith_urls)),
    *(
        path(f"{prefix}/v1/{signal}", view.as_view())
        for prefix in ("otel", "api/v1/otel", "api/public/otel")
        for signal, view in (("traces", Otlp), ("logs", OtlpLogs))
    ),
]
