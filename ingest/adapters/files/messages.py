"""Chats that name no trace: a bare list of messages, one message a line, or an object with only `messages`."""

from collections import defaultdict
from typing import Any

from ingest.adapters import plain_messages
from ingest.adapters.fields import check_depth, label
from ingest.adapters.files import chat
from ingest.adapters.files.turns import fingerprint
from ingest.delivery import BadInput, Delivery

CHAT_KEYS = ("trace_id", "session_id", "conversation_id", "thread_id")


class MessageList:
    """One chat, unless the messages say which of several they belong to."""

    def __init__(self, done: list[Delivery]) -> None:
        self.done = done
        self.messages: list[dict[str, Any]] = []

    @staticmethod
    def recognises(line: dict[str, Any]) -> bool:
        if "role" in line:
            return not line.keys().isdisjoint(("content", "parts", "tool_calls"))
        return "type" in line and plain_messages.messages([line]) is not None

    def add(self, line: dict[str, Any]) -> None:
        self.messages.append(line)

    def finish(self) -> None:
        key = next((key for key in CHAT_KEYS if all(key in message for message in self.messages)), "")
        chats: defaultdict[str | None, list[dict[str, Any]]] = defaultdict(list)
        for message in self.messages:
            chats[label(message.get(key))].append(message)
        self.done += [translate({"session_id": name, "messages": said}) for name, said in chats.items()]


def translate(log: dict[str, Any]) -> Delivery:
    check_depth(log)
    items = log["messages"]
    if not isinstance(items, list) or not items:
        raise BadInput("messages: expected a list of at least one message")
    named = {"trace_id": f"chat-{fingerprint(log)}", "messages": [said for item in items for said in _plain(item)]}
    return chat.translate(log | named)


def _plain(item: Any) -> list[Any]:
    """Gemini's, LangChain's and the Responses API's messages, in the form that a chat log has."""
    if not isinstance(item, dict) or ("role" in item and "parts" not in item):
        return [item]
    return [] if item.get("type") == "reasoning" else plain_messages.messages([item]) or [item]
