"""The SDK over TLS, against a server whose certificate comes from an authority made here."""

import ssl

import pytest
import trustme

import tracelens_client as tl
from tests.live import eventually
from tests.sdk.sink import Handler, Sink
from tracelens_client.evals import EvalError
from tracelens_client.evals import server as connection
from tracelens_client.exporters import background

AUTHORITY = trustme.CA()


def secure_sink(host="127.0.0.1"):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert(host).configure_cert(tls)
    return Sink(tls=tls)


@pytest.fixture
def trust(monkeypatch, tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    return lambda: monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))


def test_a_trusted_server_gets_spans_and_the_runners_requests(trust, caplog):
    trust()
    with secure_sink() as sink:
        tl.configure(endpoint=sink.url, api_key="key")
        for name in ("first", "second"):
            tl.span(name).end()
            assert tl.flush(60)
        assert (sink.ended(), caplog.messages) == (["first", "second"], [])
        assert connection.Server().get("/v1/stats", dict) == {}


def test_an_untrusted_server_is_reported_once_and_gets_nothing_until_it_is_trusted(trust, caplog, monkeypatch):
    monkeypatch.setattr(background, "MAX_BACKOFF", 0.01)
    with secure_sink() as sink:
        handshakes, accept = [], sink.get_request
        sink.get_request = lambda: handshakes.append(1) or accept()
        tl.configure(endpoint=sink.url, api_key="key")
        tl.span("kept").end()
        eventually(lambda: len(handshakes) > 3)
        (warning,) = caplog.messages
        assert ("is not trusted" in warning, "SSL_CERT_FILE" in warning, sink.requests) == (True, True, [])
        trust()
        assert tl.flush(60) and sink.ended() == ["kept"]


def test_the_runner_refuses_a_certificate_for_another_host(trust, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PATIENCE", 0)
    trust()
    with secure_sink("other.test") as sink:
        tl.configure(endpoint=sink.url, api_key="key")
        with pytest.raises(EvalError, match=r"not trusted \(IP address mismatch"):
            connection.Server().get("/v1/stats", dict)


def test_a_proxy_that_hangs_up_on_a_large_body_costs_only_the_large_field(trust, monkeypatch):
    def limited(request, accept=Handler.do_POST):
        return request.send_error(413) if int(request.headers["Content-Length"]) > 2**20 else accept(request)

    monkeypatch.setattr(Handler, "do_POST", limited)
    trust()
    with secure_sink() as sink:
        tl.configure(endpoint=sink.url, api_key="key")
        tl.span("huge", input="x" * 2**24).end("small output")
        assert tl.flush(60)
        assert [span["output"] for span in sink.received() if "end_time" in span] == ["small output"]
