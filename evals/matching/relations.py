"""How two words of a reading stand to each other, and to their clauses."""

from evals.matching import amounts
from evals.matching.clauses import Clause, Word
from evals.matching.vocabulary import ARTICLES, AUXILIARIES, DENYING, key_of, senses


def meaning(word: Word) -> object:
    return word.sense or word.key


def content(clause: Clause) -> set[object]:
    return {meaning(word) for word in clause.words if not word.is_light}


def is_two_sided(word: Word) -> bool:
    return word.sense is not None and word.sense.groups == 2


def side(word: Word) -> tuple[int, bool] | None:
    """Its pair of antonyms, and which of the two it asserts: the same for "closed" and "not open"."""
    return (word.sense.line, bool(word.sense.group) != word.denied) if word.sense and is_two_sided(word) else None


def is_ruled_out(word: Word) -> bool:
    denying = {senses()[key_of(name),][1] for name in DENYING}
    others = [other for other in word.clause.words if other is not word]
    said_of_it = any(other.is_reversed and other.key_beside(-1) in AUXILIARIES for other in others)
    return word.denied != (said_of_it or any(other.sense in denying for other in word.clause.words))


def are_rivals(fact: Word, word: Word) -> bool:
    if fact.value and word.value:
        return amounts.are_comparable(fact.value, word.value) and not amounts.are_equal(fact.value, word.value)
    if fact.sense and word.sense and fact.sense.line == word.sense.line:
        return side(fact) != side(word) if is_two_sided(fact) else fact.sense != word.sense and not word.denied
    return False


def share_a_root(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    return " " not in first + second and long.startswith(short[:-1])


def joined(word: Word) -> list[str]:
    before, after = word.beside(-1), word.beside(1)
    return [first.text + second.text for first, second in ((before, word), (word, after)) if first and second]


def role(word: Word) -> str:
    """The "from", "to" or "than" that governs the word, or ""."""
    keys = (word.key_beside(-step) for step in (1, 2))
    nearest = next((key for key in keys if key not in ARTICLES), "")
    return "than" if nearest.endswith("than") else nearest if nearest in ("from", "to") else ""


def are_hyphenated(first: Word, second: Word) -> bool:
    one, other = first.value, second.value
    return one is not None and other is not None and one.raw[one.end : other.start].strip() in "-–"
