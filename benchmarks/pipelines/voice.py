"""How the scripted models word and wrap their replies, and how the judges read figures and dates back out of them."""

import re
from datetime import date
from random import Random
from typing import Any
from zlib import crc32

Json = dict[str, Any]

OPENINGS = ["", "", "", "Sure! ", "Good question. ", "Thanks for waiting. ", "Here's what I found:\n\n", "Of course. "]
CLOSINGS = ["", "", "", " Hope that helps!", "\n\nLet me know if you'd like more detail.", " Anything else I can do?"]


def polite(text: str, rng: Random) -> str:
    return rng.choice(OPENINGS) + text + rng.choice(CLOSINGS)


def stressed(text: str, rng: Random) -> str:
    return rng.choice([text, f"**{text}**"])


def figure(value: float, rng: Random) -> str:
    digits = 0 if value == int(value) else 2
    return rng.choice([f"{value:,.{digits}f}", f"{value:,.{digits}f}", f"{value:.{digits}f}"])


def money(value: float, currency: str, rng: Random) -> str:
    sign = {"USD": "$", "EUR": "€", "GBP": "£"}.get(currency, f"{currency} ")
    return rng.choice([f"{sign}{value:,.2f}", f"{sign}{figure(value, rng)}", f"{figure(value, rng)} {currency}"])


def spellings(day: date) -> list[str]:
    return [f"{day:%B} {day.day}", f"{day.day} {day:%B}", f"{day:%a, %b} {day.day}", day.isoformat()]


def figures(text: str) -> list[float]:
    return [float(found.replace(",", "")) for found in re.findall(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?", text)]


def states(text: str, value: float, within: float = 0.005) -> bool:
    return any(abs(found - value) <= within for found in figures(text))


def chat(system: str, *turns: str) -> list[Json]:
    """A system message, then the user's and the assistant's in turn."""
    said = [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]
    return [{"role": "system", "content": system}, *said]


def token(prefix: str, about: object) -> str:
    return f"{prefix}{Random(crc32(repr(about).encode())).getrandbits(64):016x}"


def completion(messages: list[Json], text: str | None, finish_reason: str = "stop", **more: Any) -> Json:
    """A reply as OpenAI's chat API gives it."""
    message = {"role": "assistant", "content": text, **more}
    return {
        "id": token("chatcmpl-", messages),
        "object": "chat.completion",
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": len(str(messages)) // 4, "completion_tokens": len(str(message)) // 4 - 8},
    }


def content(reply: Json) -> str:
    return str(reply["choices"][0]["message"]["content"] or "")
