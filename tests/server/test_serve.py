import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import msgspec

from tests.live import eventually, living
from tests.stories import rag


def post(server, batch):
    return server.http.post("/v1/ingest/batch", content=msgspec.json.encode(batch))


def test_the_demo_starts_with_made_up_secrets_diagnoses_its_runs_and_stops_cleanly(running_server):
    no_secrets = {"TRACELENS_INIT_API_KEY": "", "TRACELENS_INIT_PASSWORD": ""}
    with running_server("--demo", env=no_secrets, first_start=True) as server:
        shown = dict(re.findall(r"(Password|API key): +(\S+)", server.log.read_text()))
        server.http.headers["Authorization"] = f"Bearer {shown['API key']}"
        eventually(lambda: "demo traces" in server.log.read_text())
        assert server.http.get("/v1/stats").json()["traces"] == 0
        assert [key["name"] for key in server.http.get("/v1/keys").json()] == ["first"]
        server.http.headers["Authorization"] = f"Bearer {server.run('create-key', '--project', 'demo').stdout.strip()}"
        eventually(lambda: [key["name"] for key in server.http.get("/v1/keys").json()] == ["command line"])
        eventually(lambda: len(server.http.get("/v1/failures").json()["results"]) >= 3)
        eventually(lambda: server.http.get("/v1/traces", params={"health": "healthy"}).json()["results"])
        processes = server.processes()
        assert server.stop() == 0
        eventually(lambda: not living(processes))
        assert "Traceback" not in server.log.read_text()
        server.start()
        assert server.log.read_text().count(shown["Password"]) == 1


def test_a_taken_port_is_refused_in_a_sentence(server):
    result = server.run("serve", "--port", server.port)
    assert (result.returncode, f"cannot listen on 127.0.0.1:{server.port}" in result.stderr) == (1, True)


def test_a_chunked_body_is_read_and_a_trace_is_analysed_once_its_root_is_quiet(server):
    body = msgspec.json.encode(rag("serve-chunked", found=False))
    assert server.http.post("/v1/ingest/batch", content=iter([body[:100], body[100:]])).status_code == 202
    assert server.analysed("serve-chunked")["health"] != "healthy"  # Another test may have dismissed this alarm.


def test_a_body_past_the_limit_is_refused_with_the_reason(server):
    response = server.http.post("/v1/ingest/batch", content=(bytes(2**20) for _ in range(70)))
    assert (response.status_code, "64 MiB" in response.json()["error"]) == (413, True)


def test_concurrent_and_repeated_batches_of_the_same_traces_store_each_span_once(server):
    names = [f"serve-race-{n}" for n in range(3)]
    batches = [
        {
            "spans": [
                {"trace_id": t, "span_id": f"s{(n + i) % 20}", "usage": {"input_tokens": 1}}
                for t in order
                for i in range(5)
            ]
        }
        for n in range(20)
        for order in (names, names[::-1])
    ]

    def deliver(batch):
        """A slow disk may make the server ask for a batch again. A conflict between two batches must not."""
        return eventually(lambda: (status := post(server, batch).status_code) != 503 and status)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(deliver, batches)) == {202}
    assert not re.search("deadlock|conflicting", server.log.read_text())
    for name in names:
        trace = server.http.get(f"/v1/traces/{name}").json()
        assert (len(trace["spans"]), trace["span_count"], trace["usage"]["input_tokens"]) == (20, 20, 20)


def test_overload_gets_503_while_reads_go_on_and_nothing_refused_is_stored(running_server):
    with running_server(env={"TRACELENS_WEB_PROCESSES": "1"}) as server:
        admitted, release = [], threading.Event()

        def dawdle(n):
            def body():
                yield b" " * 8 * 2**20  # More than the sockets hold, so the server is reading when this is through.
                admitted.append(n)
                release.wait(120)
                yield b'{"spans": [{"trace_id": "slow-%d", "span_id": "s"}]}' % n

            return httpx.post(f"{server.url}/v1/ingest/batch", content=body(), headers=server.http.headers, timeout=120)

        with ThreadPoolExecutor(12) as pool:
            senders = [pool.submit(dawdle, n) for n in range(12)]
            eventually(lambda: len(admitted) == 12)
            refusal, read = post(server, rag("refused")), server.http.get("/v1/stats")
            release.set()
            statuses = [sender.result().status_code for sender in senders]
        assert (refusal.status_code, refusal.headers["Retry-After"], read.status_code) == (503, "1", 200)
        assert {202} <= set(statuses) <= {202, 503}
        assert server.http.get("/v1/stats").json()["spans"] == statuses.count(202)


def test_sigkill_loses_no_acknowledged_span_and_analysis_resumes(running_server):
    def output(name):
        return " ".join(f"{name}w{i}" for i in range(1500))

    with running_server() as server:
        acknowledged = []

        def send(lane):
            with suppress(httpx.TransportError):
                for n in range(2000):
                    name = f"k{lane}x{n}"
                    spans = [*rag(name)["spans"], {"trace_id": name, "span_id": "big", "output": output(name)}]
                    if post(server, {"spans": spans, "complete": [name]}).status_code == 202:
                        acknowledged.append(name)

        with ThreadPoolExecutor(3) as pool:
            for lane in range(3):
                pool.submit(send, lane)
            eventually(
                lambda: len(acknowledged) > 60 and server.http.get("/v1/traces?health=healthy").json()["results"]
            )
            server.kill()
        server.start()
        server.drain()
        for name in acknowledged:
            trace = server.http.get(f"/v1/traces/{name}").json()
            assert (len(trace["spans"]), trace["health"] != "pending") == (4, True)
            assert next(span["output"] for span in trace["spans"] if span["span_id"] == "big") == output(name)
