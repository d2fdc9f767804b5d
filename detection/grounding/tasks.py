"""Whether a prompt asks for an answer that is faithful to some source. Many healthy steps do not."""

import re

from detection.grounding.source import Source
from detection.text.lexicon import listed
from detection.text.sentences import sentences
from detection.text.words import stems, tokenise

FEWEST_STATED_TERMS = 20  # Unlabelled prose is source material from about three sentences on.
FEWEST_DATA_FIELDS = 3
INSTRUCTION_REACH = 300  # A task is set at the start or the end of a prompt.

_MATERIAL = listed("""
context contexts passage passages document documents docs source sources article articles excerpt excerpts
snippet snippets chunk chunks evidence facts result results observation transcript record records data notes
findings kontext contexto contexte контекст 资料 文档 下文 材料 資料 文脈 문서
""")
# A pattern that starts with a whole word is found many times faster than one that starts with a choice of them.
_LABELS = {word: re.compile(rf"""{word}(?: ?#?\d{{1,9}})?\\?['"*]{{0,2}}[:：>\]\n]""") for word in _MATERIAL}
_REFERS_CUES = listed("these following provided below above given attached")
_REFERS = re.compile(
    r"\b(?:from|using|use|based on|according to|given|combine|merge)(?: only)? "
    r"(?:these|the (?:following|provided|given|attached|above)|the \w+ (?:below|above))\b(?! (?:tool|format"
    r"|function|rule))"
)
_SUMMARY = listed("summarize summarise extract")
_DATA_FIELD = re.compile(r"""['"]([\w -]{1,60}+)\\?['"]: ?(?:(\[\s*[^\s\]])|[^\s{\[])""")
_SETTINGS = re.compile(
    r"model|temperature|top_|max_|stream|stop|seed|role|type|name|content|system|prompt|question|query|input|n$|user"
    r"|description|messages|.*history|tools|examples|tags|options|choices|labels|required|enum|locale|lang"
    r"|.*(?:_id|penalty)$"
)
_ADDRESSED = re.compile(
    r"\?|\b(?:you(?! (?:can|may|get|have)\b.{0,200}\d)|your(?!.{0,200}\d)|i|my|me|please|user|assistant"
    r"|should)\b|^\W*(?:answer|respond|reply|write|be|do|don't|use|keep"
    r"|never|always|avoid|if|when|give|explain|tell|make|return|output|provide|include|ask|help|act|list|only|refuse"
    r"|prefer|format|stay|decline|mention|start|end|follow|escalate|ensure|remember)\b|[你请我？]"
)
_OTHER_TASK_CUES = listed("""
classify categorize categorise route translate brainstorm grade rewrite rephrase reformulate expand decompose
condense break plan query queries questions poem story joke code sql ideas keywords hypothetical planner router
classifier grader translator
""")
_OTHER_TASK = re.compile(
    r"""(?:^|[.:\n"] ?|\byou (?:to )?|\bis to |\bplease |\band )(?:classify|categori[sz]e|route\b|translate"""
    r"""|brainstorm|grade\b"""
    r"|(?:rewrite|rephrase|reformulate|expand|decompose|condense|break) (?:[\w'-]+ ){0,5}(?:question|query"
    r"|task|request)"
    r"|(?:write|generate|make|create|produce|suggest|propose|draft|devise|output) (?:(?!the (?:foll"
    r"|abov))[\w'-]+ ){0,4}"
    r"(?:plan|quer(?:y|ies)|(?:sub-?)?questions|poem|story|joke|code|sql|ideas|keywords|hypothetical)\b"
    r"|plan (?:the|your|how)\b|are an? (?:\w+ )?(?:planner|router|classifier|grader|translator)\b)"
)
_ANSWER_TASK = re.compile(r"(?:^|[.:,\n] ?|briefly |please )answer (?:the|this|from|only|using|based)\b")


def sets_another_task(source: Source) -> bool:
    """Whether the prompt asks for a plan, a query, a label or something invented, which no source would hold."""
    if _OTHER_TASK_CUES.isdisjoint(source.vocabulary) or source.has_tool_replies:
        return False
    text = _ends(source.text).lower()
    return any(map(text.__contains__, _OTHER_TASK_CUES & source.vocabulary)) and bool(
        _OTHER_TASK.search(text) and not _ANSWER_TASK.search(text)
    )


def holds_material(source: Source) -> bool:
    """Whether there is anything to be faithful to, beyond instructions, a question and the model's own words."""
    if source.has_tool_replies or not _SUMMARY.isdisjoint(source.vocabulary):
        return True
    text = "\n".join(each.raw for each in source.material)
    lowered = text.lower()
    if any(_LABELS[word].search(lowered) for word in _MATERIAL & source.vocabulary):
        return True
    if not _REFERS_CUES.isdisjoint(source.vocabulary) and _REFERS.search(_ends(lowered)):
        return True
    return _holds_data(lowered) or _states_enough(text)


def _ends(text: str) -> str:
    return (
        text if len(text) <= 2 * INSTRUCTION_REACH else f"{text[:INSTRUCTION_REACH]} {text[-INSTRUCTION_REACH // 2 :]}"
    )


def _holds_data(text: str) -> bool:
    """A list, or a few fields, that are not the request's own settings."""
    fields = 0
    for field in _DATA_FIELD.finditer(text) if '":' in text or "':" in text else ():
        if not _SETTINGS.match(field[1]):
            fields += 1
            if field[2] or fields >= FEWEST_DATA_FIELDS:
                return True
    return False


def _states_enough(text: str) -> bool:
    stated = 0
    for start, end in sentences(text):
        if not _ADDRESSED.search(sentence := text[start:end].lower()):
            stated += len(stems(tokenise(sentence)))
            if stated >= FEWEST_STATED_TERMS:
                return True
    return False
