"""Keyword search and answer matching for the pipelines. Shares no code with the product that it is used to judge."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from random import Random

_COMMON = """a an and are as at be by did do does for from had has have how in is it many much of on or s that the this
to was were what when where which who whom why with"""
STOP_WORDS = frozenset(_COMMON.split())


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def keywords(text: str) -> list[str]:
    return [word for word in words(text) if word not in STOP_WORDS]


def holds(text: str, phrase: str) -> bool:
    """Whether the phrase stands in the text as whole words, whatever the case and punctuation."""
    return f" {' '.join(words(phrase))} " in f" {' '.join(words(text))} "


def coverage(phrase: str, text: str) -> float:
    """The share of the phrase's keywords that the text has, by their first five letters."""
    wanted = {word[:5] for word in keywords(phrase)}
    return len(wanted & {word[:5] for word in words(text)}) / len(wanted) if wanted else 0.0


def other_number(number: str, rng: Random) -> str:
    """A number of the same form with one digit changed."""
    place = rng.choice([i for i, character in enumerate(number) if character.isdigit()][-2:])
    return number[:place] + rng.choice([d for d in "123456789" if d != number[place]]) + number[place + 1 :]


class Index:
    """BM25 over texts, from SQLite."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.database = sqlite3.connect(":memory:")
        self.database.execute("create virtual table texts using fts5(body, tokenize='porter unicode61')")
        self.database.executemany("insert into texts(rowid, body) values (?, ?)", enumerate(texts))

    def search(self, terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        """The positions of the best texts, with their scores."""
        if not terms:
            return []
        query = "select rowid, round(-rank, 3) from texts where texts match ? order by rank limit ?"
        return self.database.execute(query, (" OR ".join(f'"{term}"' for term in terms), limit)).fetchall()
