"""Finds the sentences of an answer that state something, leaving out questions, refusals, intentions and markup."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from detection.grounding.remarks import signature_start
from detection.text.lexicon import listed
from detection.text.sentences import sentences
from detection.text.words import tokenise

LONGEST_STATEMENT = 800  # Characters.
LONGEST_COURTESY = 14  # Words.
SHORTEST_COPY = 30  # Characters. A shorter stretch may be in the source by chance.
LONGEST_SEARCHED = 50_000  # Searching a longer source for each sentence is slower than comparing words.

_CODE = re.compile(
    r"```(?!json|text|markdown|\s{0,9}[{\[]).*?(?:```|\Z)|```.*?(```)|<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.S
)
_JSON_SYNTAX = re.compile(
    r'"\w{0,30}(?:confidence|score|probability)": ?[\d.]+|"[\w -]{1,60}": ?(?:true|false|null)?|\\[nrt]|```\w*'
)
_LIST_MARK = re.compile(r"[\s*#>•+-]*+(?:\(?\d{1,2}[.)、）](?!\d))?[\s*]*")
_CITED = r"(?:[^\W\d]{1,12}[ _:#-]{0,2})?\d\d?"
_CITATION = re.compile(
    rf"\[{_CITED}(?:[,;–-] ?{_CITED}){{0,9}}\]|\[\^?\d[\d, -]{{0,20}}\]|【[^】]{{1,40}}】"
    r"|\((?:pp?\. ?\d{1,4}(?:[-–]\d{1,4})?|\d(?=\) [^\W\d]))\)"
)
_TAG = re.compile(
    r"""</?[A-Za-z][\w:-]{0,30}(?: [\w:-]{1,30}=(?:"[^"<>]{0,200}"|'[^'<>]{0,200}'|\w{1,30})){0,9} ?/?>"""
)
_FINAL = re.compile(r"(?:Final [Aa]nswer|FINAL ANSWER)\**:\**(?=\s*\S)")
_PROMISE = re.compile(r"\b(?:i|we)(?:'ll|'d| will| would| can| could)\b(?! ?not|'t)")
_AMOUNT = re.compile(r"[$€£]\s?\d|\d[.,]\d\d|\d ?(?:€|[A-Z]{3}\b)")

# Each pattern is tried only on a sentence that has one of its cue words, which saves a fifth of the whole check.
_PARTS = "passage document doc source step chunk context option review excerpt snippet quelle schritt fuente paso"
_POINTER_CUES = listed(f"{_PARTS} {_PARTS.replace(' ', 's ')}s word words out 5 10 100 24")
# Numbers that point at the source, the answer or a scale, and say nothing of the world.
_POINTER = re.compile(
    rf"\b(?i:{_PARTS.replace(' ', '|')})s? ?#?\d\d?\b(?:(?:, ?|,? and | ?& ?|-)\d\d?\b){{0,9}}"
    r"|\b\d{1,4}[ -]words?\b|\b24/7\b|(?:out of |/(?<!/\d\d/)(?<!/\d/))(?:5|five|10|ten|100)(?:\.0)?\b(?![/.,]\d)"
)
_OPENERS = listed("""
sure here let sorry unable thank thanks hello hi hey hola bonjour hallo ola ciao
gracias merci danke please feel you thought action plan search query look if
""")
_OPENING = re.compile(
    r"(?:sure|here(?: is|'s| are))\b.*[:!]$|(?:let me|let's|please (?:let|provide)|feel free|you're welcome"
    r"|thought:|action(?: input)?:|plan:|(?:search )?query:|search for|look up|if you (?:have|need) (?:any"
    r"|more|further))"
    r"|(?:sorry|unable|thanks?|hello|hi|hey|¡?hola|bonjour|hallo|olá|ciao|¡?gracias|merci|danke)\b[^,]*$"
)
# Thanks, good wishes, offers of more help and sign-offs.
_COURTESY_CUES = listed("""
sincerely dank danke grusse grussen wunschen gern gerne fragen gracias saludos atentamente dudas deseamos merci
cordialement hesitez souhaitons grazie saluti ringraziamo obrigado obrigada atenciosamente спасибо обращаитесь уважением
感谢 祝您 欢迎
""")
_REMARK_CUES = listed("""
i we not no cannot unable impossible insufficient unknown unanswerable none siento sais desole leid nicht
""")
_REMARK = re.compile(
    r"(?:^|[,:] )(?:i|we)(?:'m (?:sorry|not|unable|afraid|happy|glad|here|going)| am (?:sorry|not|unable"
    r"|happy|going)|'ll| will"
    r"| need to| should| can| could| do not| don't| hope| apologi| have no|'d| would)"
    r"|\b(?:unable to|cannot|can't|not possible to|impossible to) (?:be )?(?:answer|determin|provid|find)"
    r"|\b(?:passages?|context|documents?|text|sources?|information|data|articles?|results) (?:\w+ )?(?:do"
    r"|does|did)(?: not|n't)"
    r"|\b(?:no|not enough|insufficient) (?:\w+ )?(?:information|mention|answer)"
    r"|\bnot (?:\w+ly )?(?:mentioned|specified|stated|(?:provided|found) in)\b|^\W*(?:unknown|unanswerable"
    r"|none|not found)\W*$"
    r"|lo siento|no (?:lo )?sé|je ne sais|désolé|weiß (?:es )?nicht|tut mir leid"
)
_UNSPACED_REMARK = re.compile(
    "抱歉|无法|不知道|没有(?:提|相关)|你好|您好|谢谢|わかりません|申し訳|こんにちは|죄송|не знаю|[Ии]звините"
)


class Stated(NamedTuple):
    start: int
    text: str
    words: list[str]


class Answer:
    """What is not to be checked is blanked, so offsets hold."""

    def __init__(self, raw: str, source: str) -> None:
        self.text = _without_markup(raw)
        self.copied: list[tuple[int, int]] = []  # The sentences that are in the source, to the letter.
        self.declines = False  # Some sentence refuses, or says what the writer will do.
        self._source = source if len(source) <= LONGEST_SEARCHED else ""

    def statements(self) -> Iterator[Stated]:
        """Those that are not copied. `copied` and `declines` tell of the sentences read so far."""
        for start, end in _bounded_sentences(self.text):
            if not self.text[start : start + 1].isalpha() and (mark := _LIST_MARK.match(self.text, start, end)):
                # "42." is a list's marker only where something follows it.
                start = mark.end() if mark.end() < end or self.text[end : end + 8].strip() else start
            text = self.text[start:end]
            if end - start >= SHORTEST_COPY and _is_copied(text, self._source):
                self.copied.append((start, end))
            elif (plain := tokenise(text)) and self._states_something(text, plain):
                if not _POINTER_CUES.isdisjoint(plain) and (blanked := _POINTER.sub(_blank, text)) != text:
                    text, plain = blanked, tokenise(blanked)
                yield Stated(start, text, plain)

    def _states_something(self, text: str, plain: list[str]) -> bool:
        if _is_aside(text, plain) or (_is_courtesy(plain) and len(text) < len(self.text.strip())):
            return False
        if _is_about_the_writer(text, plain):
            self.declines = True
            return False
        return True


def _is_copied(text: str, source: str) -> bool:
    """A sentence that starts with a capital and has its stop cannot be half of a number or of a denial."""
    at = source.find(text) if text[-1] in ".。" and not text[0].islower() else -1
    return (
        at >= 0
        and not source[at - 1 : at].isalnum()
        and not text[0].isdigit()
        and not source[at + len(text) : at + len(text) + 1].isdigit()
    )


def _bounded_sentences(text: str) -> Iterator[tuple[int, int]]:
    """Some comparisons grow with the square of a statement's length, so text with no stops is taken in parts."""
    for start, end in sentences(text):
        while end - start > LONGEST_STATEMENT:
            space = text.rfind(" ", start + LONGEST_STATEMENT // 2, start + LONGEST_STATEMENT)
            cut = space if space > 0 else start + LONGEST_STATEMENT
            yield start, cut
            start = cut
        yield start, end


def _without_markup(answer: str) -> str:
    if "```" in answer or "<think" in answer:
        answer = _CODE.sub(lambda block: block[0] if block[1] else _blank(block), answer)
    if answer.lstrip().startswith(("{", "[", "```")):
        return _JSON_SYNTAX.sub(lambda syntax: "\n" * len(syntax[0]), answer)
    if final := ("inal " in answer or "INAL " in answer) and _FINAL.search(answer):
        answer = "\n" * final.end() + answer[final.end() :]  # What comes before it is thinking aloud.
    if "<" in answer:
        answer = _TAG.sub(_blank, answer)
    if "\n" in answer:
        answer = answer[: signature_start(answer)]
    return _CITATION.sub(_blank, answer) if "[" in answer or "(" in answer or "【" in answer else answer


def _is_aside(text: str, plain: list[str]) -> bool:
    if text.endswith(("?", "？")) or (not text.isascii() and _UNSPACED_REMARK.search(text)):
        return True
    return plain[0] in _OPENERS and _OPENING.match(text.lower().replace("’", "'")) is not None


def _is_about_the_writer(text: str, plain: list[str]) -> bool:
    """A refusal or an intention. "We will pay £80" is neither: it gives the reader a fact."""
    if _REMARK_CUES.isdisjoint(plain) or not _REMARK.search(lowered := text.lower().replace("’", "'")):
        return False
    return not (_PROMISE.search(lowered) and _AMOUNT.search(text))


def _is_courtesy(plain: list[str]) -> bool:
    return len(plain) <= LONGEST_COURTESY and not _COURTESY_CUES.isdisjoint(plain) and all(map(str.isalpha, plain))


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
