"""What a step's name says that it does: change something, or load what the session remembers."""

from detection.text.lexicon import listed
from detection.text.words import words_of_name

READING_VERBS = listed("get list search find read lookup look fetch query check calculate think view show describe")
MAY_WRITE = listed("query check")  # As in `run_query` and `check_in`.
WRITING_VERBS = listed("""
add append apply approve archive assign book buy cancel change charge close commit copy cp create delete deploy disable
echo edit enable exchange fill grant insert invite issue lock make mkdir modify move mv open patch pay place post press
publish purchase push put refill refund register remove rename renew reply reschedule reserve reset restart resume
return rm save schedule sell send set share start stop submit suspend toggle touch transfer update upload write
""")
OPENING_VERBS = listed("log record store remember")  # Elsewhere in a name they are nouns.
ALSO_NOUNS = listed("schedule book charge issue post return share exchange")  # As in `fee_schedule`.
FACTS = listed("rate rates policy status history details info price fee fees")  # As in `exchange_rate`.
SESSION = listed("memory history session conversation thread")
NOTES = listed("memory memories summary notes facts profile")
LOADING_VERBS = listed("load recall restore")
_OF_MEMORY = SESSION | NOTES | LOADING_VERBS
_BESIDE_MEMORY = READING_VERBS | LOADING_VERBS | listed("retrieve user long term relevant mem0")


def changes_something(tool: str) -> bool:
    words = words_of_name(tool)
    if len(words) == 2 and "." not in tool:
        first, second = words
        words = (first,) if second in ALSO_NOUNS else (second,) if first in ALSO_NOUNS and second in FACTS else words
    if verb := next((word for word in words if word in READING_VERBS or word in WRITING_VERBS), None):
        return verb in WRITING_VERBS and words[:2] != ("transfer", "to")
    return len(words) > 1 and words[0] in OPENING_VERBS and FACTS.isdisjoint(words)


def only_reads(tool: str) -> bool:
    return not (READING_VERBS - MAY_WRITE).isdisjoint(words_of_name(tool)) and not changes_something(tool)


def names_memory(name: str) -> bool:
    return not _OF_MEMORY.isdisjoint(words_of_name(name)) and not changes_something(name)


def loads_memory(name: str, keys: list[str], *, is_given_an_id: bool) -> bool:
    """For a step that `names_memory`. `keys` are those of its input."""
    words = set(words_of_name(name))
    loads = not words.isdisjoint(LOADING_VERBS)
    if len(keys) > 3:
        return False
    if keys == [""] and is_given_an_id and words & SESSION:
        return True
    if any(SESSION.intersection(words_of_name(key)) for key in keys):
        return loads or bool(words & SESSION)
    return bool(words & NOTES) if loads else words - _BESIDE_MEMORY in ({"memory"}, {"memories"})
