"""The pipeline that most people would assemble: 1,000-character chunks, MiniLM and a flat FAISS index."""

import hashlib
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]

_CHUNKS_FOR_EACH_THREAD = 10
_CACHE_BATCH = 128


def chunks(texts: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each chunk after its thread's id."""
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    splitter = RecursiveCharacterTextSplitter(chunk_size=1000, chunk_overlap=100)
    return [(thread_id, chunk) for thread_id, text in texts.items() for chunk in splitter.split_text(text)]


def encode(texts: Sequence[str]) -> Vectors:
    return np.asarray(_model().encode(list(texts), normalize_embeddings=True), np.float32)


def cached_encoder(folder: Path) -> Encode:
    """`encode`, with each text's vector kept in `folder` as soon as it is known."""

    def encode_once(texts: Sequence[str]) -> Vectors:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / "plain-rag-vectors.sqlite", timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

            def stored(text: str) -> Any:
                return store.execute("SELECT vector FROM vectors WHERE key = ?", [_key(text)]).fetchone()

            new = sorted({text for text in texts if not stored(text)}, key=len)
            for start in range(0, len(new), _CACHE_BATCH):
                batch = new[start : start + _CACHE_BATCH]
                rows = [(_key(text), row.tobytes()) for text, row in zip(batch, encode(batch), strict=True)]
                with store:
                    store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            return np.stack([np.frombuffer(stored(text)[0], np.float32) for text in texts])

    return encode_once


class PlainRag:
    def __init__(self, texts: Mapping[str, str], encoder: Encode) -> None:
        self._chunks, self._encode = chunks(texts), encoder
        vectors = encoder([text for _, text in self._chunks])
        self._index = faiss.IndexFlatIP(vectors.shape[1])
        self._index.add(vectors)

    def search(self, text: str, k: int) -> list[str]:
        _, rows = self._index.search(
            self._encode([text]), min(_CHUNKS_FOR_EACH_THREAD * k, len(self._chunks))
        )
        return list(dict.fromkeys(self._chunks[row][0] for row in rows[0]))[:k]


@cache
def _model() -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(MODEL, device="cpu", local_files_only=True)
    except OSError:
        return SentenceTransformer(MODEL, device="cpu")


def _key(text: str) -> bytes:
    return hashlib.sha256(f"{MODEL} {text}".encode(errors="replace")).digest()
