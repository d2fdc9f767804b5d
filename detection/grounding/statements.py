"""Finds the sentences of an answer that state something, leaving out questions, refusals, intentions and markup."""

import re
from collections.abc import Iterator

from detection.grounding.words import sentences

_CODE = re.compile(
    r"```(?!json|text|markdown|\s*[{\[]).*?(?:```\s|\Z)|<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL
)
_JSON_SYNTAX = re.compile(r'"[\w -]{1,60}":\s*(?:true|false|null)?|\\[nrt]|```(?:json)?')
_OWN_SCORE = re.compile(r'"\w{0,30}(?:confidence|score|probability)":\s*[\d.]+')
_LIST_MARK = re.compile(r"[\s*#>•+-]*(?:\(?\d{1,2}[.)](?!\d))?[\s*]*")
# Numbers that point at the source, the answer or a scale, and say nothing of the world.
_POINTER = re.compile(
    r"\[\^?\d[\d, -]{0,20}\]|\b(?:[Pp]assage|[Dd]ocument|[Dd]oc|[Ss]ource|[Ss]tep|[Cc]hunk|[Cc]ontext|[Oo]ption|[Rr]eview)s? ?#?\d\d?"
    r"(?:(?:, ?|,? and | ?& ?|-)\d\d?\b){0,9}|\b\d+[ -]words?\b|(?:out of |/)(?:5|five|10|ten|100)(?:\.0)?\b(?![/.,]\d)"
)
_ANY_POINTER = re.compile(r"[\d]|out of")
_ABOUT_SOURCE = r"(?:passages?|context|documents?|text|sources?|information|data|articles?|results)"
_ASIDE = re.compile(
    r"(?:^|[,:] )(?:i|we)(?:'m| am|'ll| will| need to| should| can| could| do not| don't| hope| apologi| have no|'d| would)"
    r"|^(?:sure|here(?: is|'s| are))\b.*[:!]$|^(?:let me|let's|sorry|unable|thank|hello|hi\b|hey\b|please (?:let|provide|contact)|feel free|you're welcome)"
    r"|^(?:thought|action|action input|plan|(?:search )?query|search(?: for)?|look up|if you (?:have|need) (?:any|more|further))\b"
    r"|\b(?:unable to|cannot|can't|not possible to|impossible to) (?:be )?(?:answer|determin|provid|find)"
    rf"|\b{_ABOUT_SOURCE} (?:\w+ )?(?:do|does|did)(?: not|n't)\b|\b(?:no|not enough|insufficient) (?:\w+ )?(?:information|mention|answer)"
    r"|\bnot (?:\w+ly )?(?:mentioned|specified|stated|(?:provided|found) in)\b|^\W*(?:unknown|unanswerable|n/a|none|not found)\W*$"
    r"|抱歉|无法|不知道|没有(?:提|相关)|わかりません|申し訳|lo siento|no (?:lo )?sé|je ne sais|désolé|weiß (?:es )?nicht|tut mir leid"
)


def statements(answer: str) -> Iterator[tuple[int, str]]:
    """Each statement with its offset. What is not to be checked is blanked, so offsets inside it hold."""
    if "```" in answer or "<think" in answer:
        answer = _CODE.sub(_blank, answer)
    if answer.lstrip().startswith(("{", "[", "```")):
        answer = _JSON_SYNTAX.sub(_line_break, _OWN_SCORE.sub(_blank, answer))
    for start, end in sentences(answer):
        mark = _LIST_MARK.match(answer, start, end)
        assert mark
        # "42." is a list's marker only where something follows it.
        if mark.end() < end or answer[end : end + 8].strip():
            start = mark.end()
        text = answer[start:end]
        if not text or text.endswith(("?", "？")) or _ASIDE.search(text.lower().replace("’", "'")):
            continue
        yield start, _POINTER.sub(_blank, text) if _ANY_POINTER.search(text) else text


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _line_break(match: re.Match[str]) -> str:
    return "\n" * len(match[0])
