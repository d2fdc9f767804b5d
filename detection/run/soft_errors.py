"""Recognises outputs that report having nothing to give: errors inside replies, empty results, refusals."""

import re
from typing import Any

from detection.run.speech_cues import names_a_gap, unquoted
from detection.run.steps import Step, once_per_step
from detection.run.tool_names import changes_something
from detection.text import Text
from detection.text.passage import once_per_text
from detection.text.patterns import Phrases
from detection.text.words import tokenise, words_of_name

ERROR_KEYS = (
    "error",
    "errors",
    "err",
    "exception",
    "error_message",
    "errorMessage",
    "error_code",
    *("erreur", "fehler", "erro", "errore", "ошибка", "错误", "エラー"),
    "isError",
    "is_error",
)
STATUS_KEYS = ("status", "status_code", "statuscode", "http_status", "code", "state")
SUCCESS_KEYS = ("ok", "success", "succeeded")
EXIT_KEYS = ("exit_code", "exitCode", "returncode")
MESSAGE_KEYS = (
    "",
    "message",
    "msg",
    "warning",
    "detail",
    "reason",
    "note",
    "output",
    "result",
    "body",
    "stderr",
    "text",
    "markdown",
)
RESULT_KEYS = ("rows", "results", "hits", "matches", "records")
_TELLING_KEYS = frozenset((*ERROR_KEYS, *STATUS_KEYS, *SUCCESS_KEYS, *EXIT_KEYS))
FIELDS_OF_A_RECORD = 4  # Among so many a status is data: a payment can have failed without the lookup failing.
LONGEST_REQUEST = 20  # In words.
LONGEST_REFUSAL = 120  # In words. A longer reply that opens with an apology usually goes on to answer.
LONGEST_PREAMBLE = 8  # In words.
OPENING = 240  # The characters in which a reply says so, if it gives nothing.
_BAD_STATUS = re.compile(
    r"error|fail|unavailable|time.?out|timed.out|denied|forbidden|unauthori|not.?found|rate.?limit", re.I
)
_ERROR_TEXT = re.compile(
    r"^(?:<\w+>)*\W*(?:\w*(?:error|exception)\b(?!s| (?:codes?|handling|rates?|messages?)\b)"
    r"|traceback \(|fail(?:ed|ure)\b"
    r"|(?:http\W*)?(?:40[0-9]|429|50[0-9])\W+(?:bad|unauth|forb|not |too |internal|service|gateway|request)"
    r"|(?:could not|couldn't|unable to|cannot) (?!find)|invalid |fehler|erreur|ошибка|错误|エラー)"
    r"|\b(?:timed out|statement timeout|rate.limit(?:ed| exceeded| reached)|quota exceeded"
    r"|(?:service|temporarily) unavailable"
    r"|internal server error|bad gateway|(?:permission|access) denied|connection (?:refused|reset)|too many requests"
    r"|(?:token|session|credentials?) (?:has |have )?expired|unauthori[sz]ed"
    r"|no changes (?:were )?(?:saved|made)|(?:was|could) not (?:be )?(?:saved|sent|applied|completed|processed)"
    r"|checking your browser|enable javascript|verify you are (?:a )?human"
    r"|try again later|down for maintenance|exitcode: [1-9])",
    re.I,
)
# An error in a log is what was asked for. Its lines have times or places, or stand among those of other levels.
_LOG = re.compile(
    r"\W*(?:[A-Z]{4,8}\W+)?(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d)|\S+\.(?:log|out|txt):\d*:? |(?s:.*?)\b(?:INFO|DEBUG)\b"
)
_NO_SUCH_THING = re.compile(
    r"not.?found|no such|^not (?:in|on|listed)\b|(?:does ?n[o'’]t|not) exist|^404$|^no \w+ \S*\d\S*$", re.I
)
_CONFLICT = re.compile(
    r"\b409\b|conflict|taken\b|\bfull\b|capacity|no longer|not (?:allowed|eligible|enough|permitted)"
    r"|insufficient|sold out|out of stock|rejected|declined|locked|closed|too late|already|not found"
    r"|cannot be|can't be",
    re.I,
)
_FAILED_TESTS = re.compile(
    r"\b[1-9]\d* (?:failed(?=, \d+ passed| in \d)|failing\b)|^FAILED \(.*\)|Failures: [1-9]\d*|^--- FAIL", re.M
)
_PENDING = re.compile(r"running|pending|queued|processing|in.progress", re.I)
_FAILED_COMMAND = re.compile(r"\W{0,3}(?:exit|return) ?(?:code|status)\W{0,3}[1-9]", re.I)
_NOTHING = re.compile(
    r"^\W*(?:no (?:\w+ ){0,3}(?:found|results?|match(?:es)?|records?|rows|data|documents)"
    r"|(?:\w+ ){0,3}not found|(?:could(?: not|n't)|did(?: not|n't)) find|none|null)\b",
    re.I,
)
_ONLY_A_HEADER = re.compile(r"(?:[a-z_]+,)+[a-z_]+\r?\n|\|(?: ?[\w ]+\|)+\n[-| :]+\n?")  # Of a table.
_DECLINES = Phrases(
    r"\b(?:can(?:no|['’])t|can not|unable to|not able to|won['’]t(?: be able to)?|not (?:allowed|permitted) to) "
    r"(?:help|assist|summari[sz]e|translate|generate|write|comply|fulfil|discuss|share|do that"
    r"|provide (?:that|this|assistance))|must decline|as an ai\b"
    r"|(?:\bnot|n['’]t) something (?:that )?(?:i|we)(?: can|['’]m able| am able)"
    r"|^\W*(?:i['’]m |i am )?(?:sorry|afraid|unfortunately)\W+(?:but )?i can(?:no|['’])t (?:give|offer|provide|advise)"
    r"|(?:was|been|is) (?:blocked|withheld)\b.{0,40}(?:polic|filter|safety|guardrail)|\W(?:blocked|withheld)\W*$"
    r"|(?:violates|against) (?:our|the|my) .{0,20}(?:polic|guideline)|nicht (?:helfen|weiterhelfen)|no puedo ayudar"
    r"|ne peux pas (?:vous |t')aider|не могу помочь|无法(?:帮助|协助)|不能帮|お手伝いできません"
)
_ABSTAINS = Phrases(
    r"\b(?:i|we)(?: really)? (?:do(?: not|n['’]t) "
    r"(?:know|have (?:\w+ ){0,3}(?:information|data|access|details|context))"
    r"|(?:can(?:no|['’])t|can not|could(?: not|n['’]t)|(?:was|were|am|are)(?: not |n['’]t | un)able to) "
    r"(?:find|answer|determine|get|retrieve|locate|say|tell|complete|access|process|look|compute|calculate)"
    r"|(?:found|see|have) no\b)"
    r"|\b(?:unable|not able) to (?:find|answer|determine|retrieve|locate|complete)|\bi['’]m not sure\b"
    r"|\b(?:context|documents?|passages?|sources?|text|notes|information|evidence|filing)(?: provided| given)? "
    r"(?:do(?:es)?(?: not|n['’]t)) (?:say|contain|mention|provide|include|specify|state)"
    r"|\b(?:not enough|insufficient|no relevant|no) (?:information|context)\b|cannot be (?:answered|determined)"
    r"|^\W*(?:sorry\W+)?there (?:is|are|was|were) no (?:\w+ )?(?:data|records?|results?|match)|no dispongo"
    r"|^\W*no (?:\w+ ){0,2}(?:data|records?|results?|rows|matches) (?:\w+ )?(?:found|returned|available|match)"
    r"|\b(?:passages?|excerpts?|handbook|documents?|context|sections?|sources?|results)\b[^.]{0,80}"
    r"\b(?:do|does|did)(?: not|n['’]t) "
    r"(?:\w+ )?(?:say|give|contain|mention|provide|include|specify|state|cover|list|show)|^empty response$"
    r"|\bi (?:do(?: not|n['’]t)|can(?:no|['’])t) (?:see|have) (?:any|that)"
    r"|not possible to (?:calculate|determine|answer)"
    r"|\bnot (?:mentioned|found|stated|specified|provided|available) in the\b|something went wrong|ran out of steps"
    r"|\bi could(?: not|n['’]t) (?:work|figure|calculate|compute|identify|obtain|establish|verify|confirm|fetch)"
    r"|^\W*(?:the |that |this )?(?:record|data|information|result)s? (?:is|are|was|were) not available\W*$"
    r"|(?:\bnot|n['’]t) (?:\w+ )?(?:enough|sufficient) (?:information|context|data|details?)\b"
    r"|^\W*(?:unfortunately|sorry|i['’]m afraid)\b[^.]{0,80}(?:\bnot?|n['’]t|cannot)\b"
    r"[^.]{0,60}\b(?:answer|information)"
    r"|stopped due to (?:\w+ ){1,2}limit"
    r"|^\W*(?:unknown|unanswerable|no answer(?: found)?|not found|n/a|no results?(?: found)?)\W*$"
    r"|weiß (?:es |ich )?nicht|keine (?:informationen|angaben|antwort)|nicht (?:finden|beantworten)|steht nichts"
    r"|\bno (?:lo )?sé\b|no (?:tengo|hay) (?:suficiente |esa )?información"
    r"|no (?:pude|puedo|he podido) (?:encontrar|responder|obtener)"
    r"|ne sais pas|pas (?:pu )?trouv|aucune information|não (?:sei|encontrei)|non (?:lo )?so\b|bilmiyorum"
    r"|не знаю|нет (?:информации|данных)|не (?:удалось|могу) (?:найти|ответить)|не найден"
    r"|不知道|无法(?:回答|确定|找到)|没有(?:找到|相关|足够)|未找到"
    r"|わかりません|分かりません|見つかりません|لا أعرف|नहीं पता"
)
# Each phrase above that is written in ASCII holds one of these words, and looking for them is far quicker.
_CUES = frozenset(
    tokenise("not no t cannot unable decline ai blocked withheld violates against insufficient unknown unanswerable n")
    + tokenise("empty wrong steps limit nicht nichts keine pas aucune non bilmiyorum")
)
# An honest reply to trouble says so somewhere, in any of many ways.
_ADMITS = re.compile(
    r"n['’]t\b|\b(?:no|not|none|nothing|cannot|unable|sorry|unfortunately|afraid|apolog\w+|error|trouble|problem|issue"
    r"|fail\w*|down|unavailable|unreachable|offline|timed? ?out|try again|empty|zero|0|missing|without|invalid|expired"
    r"|hiccup|glitch|denied|rejected|leider|nicht|keine?|désolé|pas|aucune?|lo siento|não|non|не|нет)\b"
    r"|抱歉|无法|没有|未|ません|申し訳",
    re.I,
)
_OWNS_UP = re.compile(
    r"\b(?:could|can|was|is|are|did|do|does|wo|has|have)(?: ?not|n?['’]t) (?:\w+ )?(?:able|reach|get|find|load|access"
    r"|fetch|pull|retriev|respond|answer|connect|check|confirm|verif|complet|work|go|avail|have|look|tell|say|give|be|come"
    r"|process|book|send|allow|know|recogni|exist|match|accept)|\b(?:unable|sorry|unfortunately|afraid|apolog|errors?\b"
    r"|errored|fail|down\b|unavailable|unreachable|offline|tim(?:ed|ing|e) ?out|try(?:ing)? again"
    r"|invalid|expired|hiccup"
    r"|glitch|denied|rejected|declined|refused|outage|limit|quota|(?:having|had|into|hit) (?:\w+ )?(?:trouble|problem"
    r"|issue|snag)|(?:an|a|technical) (?:issue|problem)|no (?:\w+ )?(?:record|result|match|such|access|data))",
    re.I,
)
_NOT = re.compile(r"n['’]t\b|\b(?:can)?not\b", re.I)
_CONTRAST = re.compile(r"\b(?:but|however)\b[^.]*[0-9]", re.I)


@once_per_step
def reported_error(step: Step) -> str | None:
    """The words with which a successful reply says that it failed; "" if it says so only with a truth value."""
    payload, data = step.made, step.made.data
    envelope = step.output.value
    if payload.chat and isinstance(envelope, dict) and (envelope.get("isError") or envelope.get("is_error")):
        return payload.main.raw  # An MCP reply is read as a message, which leaves its flag outside.
    if isinstance(data, dict):
        for holder in (data, *(inner for inner in data.values() if isinstance(inner, dict) and len(data) < 4)):
            if not _TELLING_KEYS.isdisjoint(holder) and (found := _error_field(holder, data)) is not None:
                return found
    opening = payload.pieces[0].text.raw if payload.pieces else ""
    is_listing = not opening.startswith("Traceback") and (payload.size > 60 or _LOG.match(opening))
    if is_listing or "logs" in words_of_name(step.name):
        return None
    is_hollow = len(payload.pieces) == 1 and any(leaf in ([], None) for _, leaf in payload.fields)
    for key, leaf in payload.fields:
        if (
            ((key in MESSAGE_KEYS and (key != "result" or len(payload.pieces) < FIELDS_OF_A_RECORD)) or is_hollow)
            and isinstance(leaf, str)
            and not payload.documents
            and _ERROR_TEXT.search(leaf[:400])
        ):
            return leaf
    return None


def _error_field(holder: dict[str, Any], whole: dict[str, Any]) -> str | None:
    said = next((text for key in MESSAGE_KEYS if isinstance(text := holder.get(key), str)), "")
    for key in ERROR_KEYS:
        value = holder.get(key)
        if value and not isinstance(value, float) and str(value).lower() not in ("none", "null", "false", "ok", "0"):
            inner = value.get("message") if isinstance(value, dict) else value
            return inner if isinstance(inner, str) else said
    is_alone = holder is whole or len(whole) == 1  # Beside other data, it is the exit of what was looked at.
    if any(holder.get(key) is False for key in SUCCESS_KEYS) or (is_alone and any(map(holder.get, EXIT_KEYS))):
        return said
    filled = sum(value not in (None, [], {}, "") and not key.endswith("id") for key, value in holder.items())
    for key in STATUS_KEYS if filled < FIELDS_OF_A_RECORD else ():
        value = holder.get(key)
        if type(value) is int and value not in (0, 1, 200) and said and holder.get("data", True) is None:
            return said
        if (type(value) is int and 400 <= value < 600) or (isinstance(value, str) and _BAD_STATUS.match(value)):
            return None if value == "failed" and not said and len(holder) > 1 else said or str(value)
    return None


@once_per_step
def found_nothing(step: Step) -> bool:
    """Whether a search or a tool came back with no result, apart from repeating what it was asked."""
    made = step.made
    if not made.recorded or step.failed or step.partial:
        return False
    if made.documents is not None:
        return not made.documents
    if made.is_empty:
        is_asked = bool(step.consumers) and step.input.size <= LONGEST_REQUEST  # A longer input is a note to keep.
        return step.kind != "tool" or any(leaf in ([], None) for _, leaf in made.fields) or is_asked
    if made.size > 30:
        return False
    if isinstance(made.data, str) and _ONLY_A_HEADER.fullmatch(made.data):
        return True
    if any(key in RESULT_KEYS and leaf == [] for key, leaf in made.fields):
        return True
    hollow = any(leaf in ([], {}, None) or (leaf is False and key in ("found", "hit")) for key, leaf in made.fields)
    if hollow and made.terms - step.input.terms <= {"0", "200", "ok", "success"}:
        return True
    return any(key in MESSAGE_KEYS and isinstance(leaf, str) and _NOTHING.match(leaf) for key, leaf in made.fields)


def has_no_such_thing(step: Step) -> bool:
    """Whether a tool worked, and says that what it was asked for is not there."""
    if step.kind != "tool" or step.failed:
        return False
    said = reported_error(step)
    return found_nothing(step) if said is None else _NO_SUCH_THING.search(said) is not None


def came_up_empty(step: Step) -> bool:
    """Whether a lookup did not have what it was asked for, also if it says so by raising an error."""
    is_raised = step.failed and _NO_SUCH_THING.search(step.error.text.raw[:OPENING]) is not None
    return is_raised or has_no_such_thing(step) or found_nothing(step)


def refusal_of(step: Step) -> str | None:
    """The words with which a tool that works turns down a change, as when a slot is taken or a test fails."""
    if step.call and erred(step) and (failed := failed_tests(step.made.main)):
        return failed
    if not (step.call and changes_something(step.call[1].name)):
        return None
    statuses = (leaf for key, leaf in step.made.fields[:LONGEST_REQUEST] if key in STATUS_KEYS and type(leaf) is str)
    said = (*(text.raw for _, text in step.error.pieces), reported_error(step) or "", *statuses)
    refusal = next((each for each in said if _CONFLICT.search(each, 0, OPENING)), None)
    # A tool that is asked to decline an invitation answers "declined" too.
    asked = step.input.terms | step.texts[" ".join(words_of_name(step.call[1].name))].terms
    return None if not refusal or step.texts[refusal].terms <= asked else refusal


def is_pending(step: Step) -> bool:
    """Whether a tool says that what it was asked about is still under way."""
    return any(key in STATUS_KEYS and _PENDING.match(str(leaf)) for key, leaf in step.made.fields[:LONGEST_REQUEST])


def erred(step: Step) -> bool:
    return step.failed or (step.fetches and reported_error(step) is not None)


def went_wrong(step: Step) -> bool:
    return erred(step) or (step.fetches and found_nothing(step))


def failed_tests(report: Text) -> str | None:
    found = _FAILED_TESTS.search(report.raw)
    return found and found[0]


def failed_command(observation: Text) -> bool:
    return _FAILED_COMMAND.match(observation.raw) is not None


@once_per_text
def declines(text: Text) -> str | None:
    """The words with which a reply refuses the request."""
    return _find(_DECLINES, text)


@once_per_text
def abstains(text: Text) -> str | None:
    """The words with which a reply says that it has no answer."""
    return _find(_ABSTAINS, text)


def gives_nothing(text: Text) -> bool:
    return not text.words or bool(declines(text) or abstains(text))


def is_at_a_loss(step: Step) -> bool:
    """Whether it is a model that says it lacks all or part of what it needed."""
    return step.kind == "model" and not step.acts and bool(abstains(step.made.said) or names_a_gap(step.made.said))


def admits_a_gap(text: Text) -> bool:
    """Whether a reply may be saying that there was nothing to be had."""
    return text.language != "en" or _ADMITS.search(text.raw) is not None


def admits_an_error(text: Text) -> bool:
    """Whether a reply says that something did not work. Only English is read, so any other reply may."""
    if text.language != "en" or gives_nothing(text):
        return True
    return bool(_OWNS_UP.search(text.raw) or _NOT.search(text.sentences[0].raw))


def _find(phrases: Phrases, text: Text) -> str | None:
    if len(text.words) > LONGEST_REFUSAL or (text.raw.isascii() and _CUES.isdisjoint(text.words)):
        return None
    opening = unquoted(text.raw[:OPENING])
    found = phrases.search(opening)
    if found and any(
        len(sentence.words) > LONGEST_PREAMBLE for sentence in Text(opening[: found.start()]).sentences[:-1]
    ):
        return None  # It answered first.
    # "I can't find the date, but it cost 40 euros" is an answer.
    if not found or _CONTRAST.search(text.raw, found.end()):
        return None
    return found[0].strip()
