"""Vector search alone, at a size that no corpus here reaches."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np

from eval.timing import Figures, latency
from rag.encoders.encoder import Vectors
from rag.store.database import Database
from rag.store.segment_files import Array
from rag.store.series import Series
from rag.store.vectors import Passages, VectorIndex, build_vectors, merge_vectors, series_name

_TOP = 10
# What is kept depends on how much is asked for: the top 10 alone, or a ranker's candidates.
_ASKED_FOR = (_TOP, 48)
_BLOCK = 32_768
_SPREAD = 0.5


def search_alone(real: Vectors, queries: Vectors, count: int) -> Figures:
    """Store `count` vectors as an import would, and compare searching them with exact float32 search."""
    exact, seconds = faiss.ResultHeap(len(queries), _TOP, keep_max=True), 0.0
    with TemporaryDirectory() as folder, closing(Database(Path(folder), writable=True)) as database:
        series = Series(database, series_name("many"), merge_vectors)
        for numbers, block in _like(real, count):
            scores, rows = faiss.knn(queries, block, _TOP, faiss.METRIC_INNER_PRODUCT)
            exact.add_result(scores, numbers[rows].astype(np.int64))
            passages = Passages(numbers, np.zeros(len(numbers), np.uint8), numbers.astype(np.uint64))
            start = time.perf_counter()
            series.append(build_vectors(numbers, passages, block), int(numbers[-1]) + 1)
            seconds += time.perf_counter() - start
        exact.finalize()
        size = sum(array.nbytes for segment in series.segments for array in segment.values())
        figures = {"vectors": count, "store_s": seconds, "disk_mib": size / 2**20}
        for asked_for in _ASKED_FOR:
            figures |= _search(VectorIndex(series.segments), queries, exact.I, asked_for)
        series.segments.clear()  # Windows cannot delete a mapped file
    return figures


def _like(real: Vectors, count: int) -> Iterator[tuple[Array, Vectors]]:
    """Real vectors, each moved along the difference of two others: the clusters and spread of real text."""
    chance = np.random.default_rng(0)
    for start in range(0, count, _BLOCK):
        numbers = np.arange(start, min(start + _BLOCK, count), dtype=np.uint32)
        base, towards, away = real[chance.integers(len(real), size=(3, len(numbers)))]
        block = base + _SPREAD * (towards - away)
        yield numbers, block / np.linalg.norm(block, axis=1, keepdims=True)


def _search(index: VectorIndex, queries: Vectors, exact: Array, asked_for: int) -> Figures:
    seconds, kept = [], []
    for query, best in zip(queries, exact, strict=True):
        start = time.perf_counter()
        found, _ = index.nearest(query, asked_for)
        seconds.append(time.perf_counter() - start)
        kept.append(np.isin(best, found[:_TOP]).mean())
    name = f"asking_for_{asked_for}"
    return latency(seconds, name) | {f"{name}_top_{_TOP}_kept": float(np.mean(kept))}
