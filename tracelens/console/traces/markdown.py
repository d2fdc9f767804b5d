"""A model's Markdown as HTML that can load nothing, run nothing and lead nowhere."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from django.utils.html import escape
from markdown_it import MarkdownIt
from markdown_it.token import Token

LONGEST = 20_000  # Characters. Longer text is shown as it is, folded.
_MARKUP = re.compile(r"\*\S|__\S|`|\]\(|^ {0,3}(?:#{1,6} |[-*>] |\d+\. |\|)", re.MULTILINE)
_BOLD = re.compile(r"(?<![\w*])\*\*(\S[^*]*)(?<!\s)\*\*")
_TAG = re.compile(r"(<[^>]*>)")


def is_markdown(text: str) -> bool:
    return len(text) <= LONGEST and bool(_MARKUP.search(text))


def render(text: str) -> str:
    return str(_parser.render(text))


def without_bold(text: str) -> str:
    """For a preview of one line."""
    return _BOLD.sub(r"\1", text)


def in_text(html: str, change: Callable[[str], str]) -> str:
    """Applies `change` to each stretch of text between the tags of what `render` gave."""
    return "".join(piece if index % 2 else change(piece) for index, piece in enumerate(_TAG.split(html)))


def _link_end(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    opening = next(tokens[i] for i in range(at, -1, -1) if tokens[i].type == "link_open")
    return "" if opening.markup == "autolink" else f' <span class="muted">({escape(str(opening.attrs["href"]))})</span>'


def _image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    address = str(tokens[at].attrs["src"])[:200]
    return f'<span class="aside">Image: {escape(tokens[at].content)} ({escape(address)})</span>'


def _always(html: str) -> Callable[..., str]:
    return lambda *_: html


# With no `reference` rule, a line that only defines a link is not dropped from what is shown.
_parser = (
    MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("reference")
)
_parser.normalizeLink = str  # type: ignore[assignment, method-assign]  # An address is only shown, so as written.
for _name, _rule in {
    "link_open": _always(""),
    "link_close": _link_end,
    "image": _image,
    # The page has its own outline, and its policy forbids the inline style that aligns a cell.
    "heading_open": _always("<p><strong>"),
    "heading_close": _always("</strong></p>"),
    "th_open": _always("<th>"),
    "td_open": _always("<td>"),
    "fence": lambda _, tokens, at, *__: f"<pre>{escape(tokens[at].content)}</pre>",
}.items():
    _parser.add_render_rule(_name, _rule)
