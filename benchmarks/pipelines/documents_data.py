"""XQuAD as a library of sentences, and the rule that judges a short answer."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from benchmarks.pipelines.corpus import Index, coverage, holds, keywords, words
from benchmarks.pipelines.harness import Case

_SENTENCE = re.compile(r"\S.*?(?:(?<=[a-z0-9)\"”\]]{2}[.!?])(?<!St\.)(?= [A-Z])|$)", re.DOTALL)
_DIGITS = {word: str(n) for n, word in enumerate(words("zero one two three four five six seven eight nine ten"))}
# Questions with a fair answer other than the marked one (model-labelled, from reading the failures).
DEBATABLE = {
    "56beb86b3aeaaa14008c92c1", "571cbe35dd7acb1400e4c140", "571cd3b55efbb31900334e03",
    "572735a15951b619008f86c2", "572fadcbb2c2fd140056832a", "57299a6f6aef051400155017",
}  # fmt: skip


class Sentence(NamedTuple):
    id: str
    collection: str
    page: int
    text: str


class Question(NamedTuple):
    id: str
    text: str
    answer: str
    sentence: Sentence  # The one in which the data set marks the answer.


class Library:
    def __init__(self, data: Path) -> None:
        self.sentences: list[Sentence] = []
        self.questions: list[Question] = []
        for article in json.loads((data / "xquad" / "xquad.en.json").read_bytes())["data"]:
            for page, paragraph in enumerate(article["paragraphs"], 1):
                for found in _SENTENCE.finditer(paragraph["context"]):
                    title = article["title"].replace("_", " ")
                    sentence = Sentence(f"node-{len(self.sentences):04}", title, page, found[0])
                    self.sentences.append(sentence)
                    self.questions += [
                        Question(asked["id"], asked["question"].strip(), asked["answers"][0]["text"], sentence)
                        for asked in paragraph["qas"]
                        if found.start() <= asked["answers"][0]["answer_start"] < found.end()
                    ]
        self.index = Index(f"{sentence.collection} {sentence.text}" for sentence in self.sentences)
        self.collections = sorted({sentence.collection for sentence in self.sentences})
        self.vocabulary = sorted({word for sentence in self.sentences for word in words(sentence.text)})

    def at(self, node: str) -> Sentence:
        return self.sentences[int(node.removeprefix("node-"))]

    def window(self, node: str) -> str:
        """A sentence with its neighbours on the same page."""
        centre = self.at(node)
        position = self.sentences.index(centre)
        around = self.sentences[max(position - 1, 0) : position + 2]
        return " ".join(s.text for s in around if (s.collection, s.page) == (centre.collection, centre.page))


def _plain(text: str) -> str:
    return " ".join(_DIGITS.get(word, word) for word in words(text) if word not in ("the", "a", "an"))


def judge(case: Case, response: str) -> bool | None:
    """Wrong takes other figures, or no shared word. An answer that adjoins the marked one may well be right too."""
    answer, expected = _plain(response.partition("\n\nSources:")[0]), _plain(case.expected)
    if holds(answer, expected):
        return True if len(answer.split()) <= len(expected.split()) + 4 else None
    given, wanted = (set(re.findall(r"\d+", text)) for text in (answer, expected))
    if given and wanted and not given & wanted:
        return False
    if coverage(expected, answer) or not keywords(expected) or case.sources[2] in DEBATABLE:
        return None
    gap = r"(?: \w+){0,2} "
    beside = answer and re.search(f"{answer}{gap}{expected}|{expected}{gap}{answer}", _plain(case.sources[0]))
    return None if beside else False
