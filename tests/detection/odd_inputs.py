"""Texts and payloads that nobody meant to send."""

from hypothesis import strategies as st

PIECES = st.sampled_from(
    [
        *"0129.,:-/%$=*x'\"{}[]\\\n ’十万é\ud800İ²٣",
        *("not ", "pm", "Monday", ": false", "two ", "Ann ", "```", " March ", "2024-02-29", " days ", " km", " 000"),
        *("9" * 30, "0.0", " million", "[REDACTED:email]", "Error: ", "{context}", "about ", "approved ", "A-17"),
    ]
)
TEXT = st.lists(PIECES | st.text(max_size=4), max_size=25).map("".join)
KEYS = st.sampled_from(
    [
        *("role", "content", "messages", "tool_calls", "function", "name", "arguments", "id", "type", "text", "tools"),
        *("documents", "score", "output", "input", "result", "args", "kwargs", "error", "status", "choices", "message"),
        *("finish_reason", "previous_response_id", "parameters", "isError", "price", "index", ""),
    ]
)
WORDS = st.sampled_from(["user", "assistant", "tool", "system", "text", "tool_use", "length", "[]", '{"a": 1}', ""])
SENT_TEXT = TEXT.map(lambda raw: raw.encode(errors="ignore").decode())
PAYLOAD = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS | SENT_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
