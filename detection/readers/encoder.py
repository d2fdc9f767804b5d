"""A small sentence encoder on onnxruntime. It is read from a folder, and only `install` ever downloads it."""

import logging
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

log = logging.getLogger(__name__)
REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL, TOKENIZER = "model.onnx", "tokenizer.json"
SOURCES = {TOKENIZER: "tokenizer.json", MODEL: "onnx/model_quantized.onnx"}
MOST_TOKENS, MOST_CHARACTERS = 128, 1000
MOST_REMEMBERED = 2000


def folder() -> Path:
    return Path(os.environ.get("TRACELENS_ENCODER") or Path(sys.prefix, "share", "tracelens", "encoder"))


def is_installed() -> bool:
    return all((folder() / name).is_file() for name in SOURCES)


def install() -> None:
    """Downloads the pinned files, with a progress bar."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # A download tries again for half a minute, which every start without a network would wait for. This does not.
    get_hf_file_metadata(hf_hub_url(REPOSITORY, SOURCES[TOKENIZER], revision=REVISION), token=False)
    folder().mkdir(parents=True, exist_ok=True)
    for name, source in SOURCES.items():
        partial = folder() / f"{name}.partial"
        shutil.copyfile(hf_hub_download(REPOSITORY, source, revision=REVISION, token=False), partial)
        partial.replace(folder() / name)


class Encoder:
    def __init__(self, path: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._session = onnxruntime.InferenceSession(path / MODEL, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(path / TOKENIZER))
        self._tokenizer.enable_truncation(MOST_TOKENS)
        self._tokenizer.no_padding()
        self.vectors: dict[int, NDArray[Any]] = {}  # By the text's hash, so that no text outlives its trace.

    def embed(self, texts: Sequence[str]) -> "NDArray[Any]":
        """One row of length 1 for each text. One at a time, since a quantised model's output depends on its batch."""
        import numpy

        if len(self.vectors) > MOST_REMEMBERED:
            self.vectors.clear()
        return numpy.stack([self._vector(text[:MOST_CHARACTERS]) for text in texts])

    def _vector(self, text: str) -> "NDArray[Any]":
        import numpy

        if (key := hash(text)) not in self.vectors:
            ids = numpy.array([self._tokenizer.encode(text.encode(errors="ignore").decode()).ids])
            given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
            mean = self._session.run(None, given)[0][0].mean(axis=0)
            self.vectors[key] = mean / numpy.linalg.norm(mean)
        return self.vectors[key]

    def similarities(self, texts: Sequence[str], others: Sequence[str]) -> list[list[float]]:
        """The cosine of each of `texts` with each of `others`."""
        if not (texts and others):
            return [[] for _ in texts]
        found: list[list[float]] = (self.embed(texts) @ self.embed(others).T).tolist()
        return found


def load() -> Encoder | None:
    """None if it is not installed, or is damaged. The first call takes about a third of a second."""
    return _load(folder()) if is_installed() else None


@cache
def _load(path: Path) -> Encoder | None:
    try:
        return Encoder(path)
    except Exception as error:  # Neither library's errors have a narrower base.
        log.warning("cannot load the encoder in %s; delete it and run `tracelens install-encoder`: %s", path, error)
        return None
