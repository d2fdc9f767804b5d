"""A local HTTP server that speaks OpenAI's chat protocol and Jev's, and behaves as a test tells it to."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from detection.llm import gateway
from tests.live import free_port

MODEL = "openai/gpt-4o-mini"  # Has a known price.


class Status(NamedTuple):
    code: int
    headers: dict = {}
    message: str = "it went wrong"


HANG, TRICKLE = object(), object()


def report(step, name, quote, **fields):
    """An investigator's reply that blames a step, on the strength of one quote from it."""
    claim = {"text": f'{name} wrote "{quote}".', "quotes": [{"step": step, "quote": quote}]}
    return {"step": step, "family": "reasoning_error", "confidence": 0.9, "claims": [claim]} | fields


class Asked(NamedTuple):
    body: dict
    headers: dict

    @property
    def text(self):
        if "state" in self.body:
            return json.dumps(self.body["state"], ensure_ascii=False)
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def data(self):
        """The traced text, as it was quoted."""
        if "state" in self.body:
            return self.body["state"]
        return json.loads(self.body["messages"][-1]["content"].split("\n")[1])

    @property
    def questions(self):
        if "questions" in self.body:
            return list(self.body["questions"])
        return re.findall(r'^"(\w+)": ', self.body["messages"][-1]["content"].partition("\nQuestions:")[2], re.M)


class ModelServer:
    """`answers` maps the start of a question's name to a label, to (label, probability, quote), or to a function of
    the request and the name that gives either. `reports` answer the investigator in turn, the last of them
    again and again, and `prose` is the reply to anything else. `faults` are used up one a request,
    and then `fault` applies: a `Status`, raw bytes, a chat reply's text, `HANG` or `TRICKLE`.
    """

    def __init__(self):
        self.asked, self.answers, self.prose, self.faults, self.fault = [], {}, "", [], None
        self.reports, self.closing = [], threading.Event()
        self.http = ThreadingHTTPServer(("127.0.0.1", free_port()), _Handler)
        self.http.owner = self
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def as_llm(self):
        return {"TRACELENS_MODEL": MODEL, "TRACELENS_MODEL_API_BASE": f"{self.url}/v1"}

    @property
    def as_jev(self):
        return {"TYPESAFE_API_KEY": "jev-test-key", "TYPESAFE_BASE_URL": self.url}

    def close(self):
        if not self.closing.is_set():
            self.closing.set()
            self.http.shutdown()
            self.http.server_close()

    def _answers(self, asked):
        for name in asked.questions:
            answer = next((a for start, a in self.answers.items() if name.startswith(start)), None)
            answer = answer(asked, name) if callable(answer) else answer
            if answer:
                given = (answer,) if isinstance(answer, str) else answer
                yield name, (*given, *(None, 0.95, "")[len(given) :])

    def chat(self, asked, text=None):
        if text is None and asked.questions:
            said = {
                n: {"reason": "", "quote": q, "answer": a, "confidence": p} for n, (a, p, q) in self._answers(asked)
            }
            text = f"```json\n{json.dumps(said)}\n```"
        elif text is None and self.reports:
            text = json.dumps(self.reports.pop(0) if len(self.reports) > 1 else self.reports[0])
        elif text is None:
            text = self.prose(asked) if callable(self.prose) else self.prose
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        head = {"id": "c1", "object": "chat.completion", "created": 1, "model": asked.body["model"]}
        return head | {"choices": [choice], "usage": usage}

    def poll(self, asked):
        answers = {}
        for name, (label, probability, _) in self._answers(asked):
            question = asked.body["questions"][name]
            if question["type"] == "noul":
                answers[name] = {"type": "noul", "noul": probability if label == "yes" else 1 - probability}
            else:
                odds = dict.fromkeys(question["criteria"], (1 - probability) / (len(question["criteria"]) - 1))
                odds[label] = probability
                answers[name] = {"type": "choice", "choice": label, "confidence": 1, "probabilities": odds}
        return {"model": "jev-1.14.0", "usage": {"input_tokens": 900, "output_tokens": 9}, "answers": answers}


def _served(monkeypatch, settings):
    server = ModelServer()
    # The first call imports much of litellm within its time limit.
    monkeypatch.setattr(gateway, "JEV_SECONDS", 100)
    monkeypatch.setenv("TRACELENS_MODEL_TIMEOUT", "100")
    for name, value in settings(server).items():
        monkeypatch.setenv(name, value)
    yield server
    server.close()


@pytest.fixture
def llm(monkeypatch):
    """Switches a model on, for this process and the commands that it starts."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    yield from _served(monkeypatch, lambda server: server.as_llm)


@pytest.fixture
def jev(monkeypatch):
    yield from _served(monkeypatch, lambda server: server.as_jev)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = Asked(body, {name.lower(): value for name, value in self.headers.items()})
        server.asked.append(asked)
        fault = server.faults.pop(0) if server.faults else server.fault
        with suppress(ConnectionError):
            if fault is HANG:
                server.closing.wait()
            elif fault is TRICKLE:
                self._send(200, b"", {"Content-Length": "100000"})
                while not server.closing.wait(0.02):
                    self.wfile.write(b" ")
            elif isinstance(fault, Status):
                self._send(fault.code, {"error": {"message": fault.message}}, fault.headers)
            elif isinstance(fault, bytes):
                self._send(200, fault)
            elif self.path == "/v1/chat/completions":
                self._send(200, server.chat(asked, fault))
            elif self.path == "/v1/systemone":
                self._send(200, server.poll(asked))
            else:
                self._send(404, {"error": {"message": "no such path"}})

    def _send(self, code, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(code)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(body)} | (headers or {})
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
