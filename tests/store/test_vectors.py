import numpy as np
import pytest

from rag.store import vectors
from rag.store.vectors import Passages, VectorIndex, build_vectors, find_vectors, merge_vectors


def unit_vectors(count, seed):
    matrix = np.random.default_rng(seed).normal(size=(count, 256)).astype(np.float32)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def segment(threads, matrix, covered=None):
    threads = np.array(threads, np.uint32)
    passages = Passages(threads, np.zeros(len(threads), np.uint8), threads.astype(np.uint64) + 100)
    return build_vectors(np.unique(threads) if covered is None else np.array(covered), passages, matrix)


def test_replaced_and_removed_threads_are_not_found():
    old, new = unit_vectors(3, seed=1), unit_vectors(1, seed=2)
    segments = [segment([1, 2, 3], old), segment([1], new, covered=[1, 2])]
    for index in (VectorIndex(segments), VectorIndex([merge_vectors(segments)])):
        threads, cosines = index.nearest(new[0], 10)
        assert threads.tolist() == [1, 3]
        assert cosines[0] == pytest.approx(1, abs=0.01)
        assert sorted(at for positions, _, _ in index.passages_of(np.array([3, 2, 1, 9])) for at in positions) == [0, 2]  # fmt: skip


def test_a_merge_loses_no_precision():
    segments = [segment([1, 2], unit_vectors(2, seed=1)), segment([3], unit_vectors(1, seed=2))]
    hashes = np.array([101, 103], np.uint64)
    before, after = find_vectors(segments, hashes), find_vectors([merge_vectors(segments)], hashes)
    assert before.keys() == {101, 103}
    assert all(np.array_equal(before[key], after[key]) for key in before)


def test_a_large_segment_keeps_the_top_ten_of_a_full_scan(monkeypatch):
    matrix = unit_vectors(5_000, seed=1)
    full = VectorIndex([segment(range(5_000), matrix)])
    monkeypatch.setattr(vectors, "APPROXIMATE_FROM", 1_000)
    fast = VectorIndex([merge_vectors([segment(range(5_000), matrix)])])
    kept = [
        len({*full.nearest(query, 100)[0][:10]} & {*fast.nearest(query, 100)[0][:10]})
        for query in unit_vectors(30, seed=2)
    ]
    assert np.mean(kept) >= 9.8
