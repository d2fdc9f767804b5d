"""A small language model on the CPU. Greedy decoding makes it repeatable, so its replies are kept on disk."""

import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

NAME = "google/flan-t5-small"
CACHE = Path.home() / ".cache" / "tracelens-benchmarks" / "generations.sqlite"


def complete(prompt: str) -> str:
    key = (NAME, prompt)
    if row := _replies().execute("select reply from replies where model = ? and prompt = ?", key).fetchone():
        return str(row[0])
    tokenizer, model = _load()
    tokens = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=16, do_sample=False)
    reply = str(tokenizer.decode(tokens[0], skip_special_tokens=True))
    _replies().execute("insert or replace into replies values (?, ?, ?)", (*key, reply))
    return reply


@cache
def _replies() -> sqlite3.Connection:
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(CACHE, isolation_level=None)
    database.execute("create table if not exists replies (model, prompt, reply, primary key (model, prompt))")
    return database


@cache
def _load() -> tuple[Any, Any]:
    # Imported late: scoring, and generation from kept replies, need neither.
    import torch  # type: ignore[import-not-found]
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer  # type: ignore[import-not-found]

    torch.set_num_threads(1)
    return AutoTokenizer.from_pretrained(NAME), AutoModelForSeq2SeqLM.from_pretrained(NAME).eval()
