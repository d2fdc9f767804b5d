"""Each API's replies, as plain data: how a stream adds up to one, and where the text is."""

from collections import defaultdict
from typing import Any

import msgspec

from tracelens_client.wire import Error

Json = dict[str, Any]
_FACTS = ("id", "model", "created", "usage", "service_tier")  # That any chunk of a stream may state.


class Dialect:
    """An instance follows one call."""

    span_type = "llm"
    reply_class = ""  # Where the client defines the type that a replay has to give back.

    def __init__(self, reply: Json | None = None) -> None:
        self.reply: Json = reply or {}

    def add(self, event: Json) -> None:
        """Takes the next event of a stream."""

    def output(self) -> Any:
        return self.reply

    def error(self) -> Error | None:
        """A failure that came with a status of 200, so that the client raised nothing."""
        error = self.reply.get("error")
        if not (isinstance(error, dict) and error):
            return None
        code = error.get("code") or error.get("type")
        return Error(type=None if code is None else str(code), message=str(error.get("message") or ""))

    def finish_reason(self) -> str | None:
        return None

    def replace_text(self, text: str) -> None:
        raise TypeError("this call has no text to replace")


class Chat(Dialect):
    reply_class = "openai.types.chat.ChatCompletion"

    def __init__(self, reply: Json | None = None) -> None:
        super().__init__(reply)
        self._choices: dict[int, Json] = {}
        self._texts: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._calls: dict[tuple[int, int], tuple[Json, list[str]]] = {}

    def add(self, event: Json) -> None:
        self.reply |= {key: event[key] for key in _FACTS if event.get(key)}
        for part in event.get("choices") or ():
            index, delta = part.get("index") or 0, part.get("delta") or {}
            choice = self._choices.setdefault(
                index, {"index": index, "message": {"role": "assistant", "content": None}}
            )
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
            for field in ("content", "refusal", "reasoning_content"):
                if delta.get(field):
                    self._texts[index, field].append(delta[field])
            for piece in delta.get("tool_calls") or ():
                self._add_call(index, piece)

    def _add_call(self, index: int, piece: Json) -> None:
        key, function = (index, piece.get("index") or 0), piece.get("function") or {}
        if key not in self._calls:
            call = {"id": piece.get("id"), "type": "function", "function": {"name": function.get("name")}}
            self._calls[key] = call, []
            self._choices[index]["message"].setdefault("tool_calls", []).append(call)
        self._calls[key][1].append(function.get("arguments") or "")

    def output(self) -> Any:
        for (index, field), pieces in self._texts.items():
            self._choices[index]["message"][field] = "".join(pieces)
        for call, pieces in self._calls.values():
            call["function"]["arguments"] = "".join(pieces)
        self.reply.setdefault("choices", list(self._choices.values()))
        return self.reply

    def finish_reason(self) -> str | None:
        return next((choice.get("finish_reason") for choice in self.reply.get("choices") or ()), None)

    def replace_text(self, text: str) -> None:
        self.reply["choices"] = [
            {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        ]


class Responses(Dialect):
    reply_class = "openai.types.responses.Response"

    def __init__(self, reply: Json | None = None) -> None:
        super().__init__(reply)
        self._pieces: list[str] = []

    def add(self, event: Json) -> None:
        if event.get("response"):
            self.reply = event["response"]
        elif event.get("type") == "response.output_text.delta":
            self._pieces.append(event["delta"])
        elif event.get("type") == "error":
            self.reply["error"] = event

    def output(self) -> Any:
        # Only the last event has the whole response, and a stream closed early never gets there.
        if self._pieces and not self.reply.get("output"):
            self.replace_text("".join(self._pieces))
        return self.reply

    def finish_reason(self) -> str | None:
        reason: str | None = (self.reply.get("incomplete_details") or {}).get("reason")
        if reason:
            return "length" if reason == "max_output_tokens" else reason
        return "stop" if self.reply.get("status") == "completed" else None

    def replace_text(self, text: str) -> None:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        self.reply["output"] = [{"type": "message", "role": "assistant", "content": content}]


class Embeddings(Dialect):
    span_type = "embedding"

    def output(self) -> Any:
        # The vectors are large, and tell a reader nothing.
        vectors = [item.get("embedding") for item in self.reply.get("data") or ()]
        return {"vectors": len(vectors), "dimensions": next((len(v) for v in vectors if isinstance(v, list)), None)}


class Messages(Dialect):
    reply_class = "anthropic.types.Message"

    def __init__(self, reply: Json | None = None) -> None:
        super().__init__(reply)
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.reply = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for field in event["delta"].keys() & {"text", "thinking", "partial_json"}:
                    self._pieces[event["index"], field].append(event["delta"][field])
            case "message_delta":
                counts = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                self.reply |= event["delta"] | {"usage": (self.reply.get("usage") or {}) | counts}

    def output(self) -> Any:
        for (index, field), pieces in self._pieces.items():
            text = "".join(pieces)
            self._blocks[index] |= {"input": _arguments(text)} if field == "partial_json" else {field: text}
        return self.reply | {"content": list(self._blocks.values())} if self._blocks else self.reply

    def finish_reason(self) -> str | None:
        return self.reply.get("stop_reason")

    def replace_text(self, text: str) -> None:
        self.reply |= {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}


DIALECTS: dict[str, type[Dialect]] = {
    "chat": Chat,
    "responses": Responses,
    "embeddings": Embeddings,
    "messages": Messages,
}


def _arguments(text: str) -> Any:
    try:
        return msgspec.json.decode(text or "{}")
    except msgspec.DecodeError:
        return text  # As it came: a model's broken JSON is evidence.
