"""Says a plain sentence as a chat model would: in other words, in Markdown, and with pleasantries around it."""

import re
from zlib import crc32

OPENINGS = ("Good question! ", "Happy to help. ", "Sure thing! ", "Thanks for asking. ", "I've just checked. ", "")
CLOSINGS = (
    " Is there anything else I can help you with?",
    "\n\nHope that helps, and enjoy the ride!",
    " Just let me know if you'd like more detail.",
    "\n\nIf anything is unclear, our team is always glad to talk it through.",
    "",
)
OTHER_WORDS = {
    "You can ": "You're welcome to ",
    " lasts ": " runs for ",
    " costs ": " comes to ",
    " takes ": " will take around ",
    " arrives in ": " should be with you in ",
    " is at the ": " has reached our ",
    "I have sent ": "I've emailed you ",
    "I could not find that ": "I'm sorry, I couldn't find anything about that ",
}
_FIGURE = re.compile(r"(?<![\w-])\d[\d.]* (?:monthly |working )?[a-z]+")


def chatty(sentence: str, question: str) -> str:
    """The same question always gets the same manner, so that a replay repeats it."""
    for plain, other in OTHER_WORDS.items():
        sentence = sentence.replace(plain, other)
    mood = crc32(question.encode(errors="replace"))
    sentence = _FIGURE.sub(r"**\g<0>**", sentence, count=1) if mood % 4 else sentence
    return f"{OPENINGS[mood % len(OPENINGS)]}{sentence}{CLOSINGS[mood % len(CLOSINGS)]}"
