import random

import bm25s
import numpy as np
import pytest

from rag.store.keywords import K1, B, Document, Field, KeywordIndex, build_keywords, idf, merge_keywords

WORDS = [f"word{number}" for number in range(60)]
QUERY = ["word1", "word7", "word40", "absent"]


def documents(numbers, seed):
    generator = random.Random(seed)
    return {
        number: Document({Field.ANSWER: generator.choices(WORDS, k=generator.randint(3, 40))}, number, f"{seed}/{number}".encode())
        for number in numbers
    }  # fmt: skip


def bm25(index):
    return index.score(QUERY, idf(index.frequencies(QUERY, [Field.ANSWER])[0], index.size), Field.ANSWER)


def test_scores_equal_those_of_bm25s_however_the_threads_are_split():
    first, second = documents(range(30), seed=1), documents(range(30, 50), seed=2)
    reference = bm25s.BM25(k1=K1, b=B, method="lucene")
    reference.index([list(document.terms[Field.ANSWER]) for document in (first | second).values()], show_progress=False)  # fmt: skip
    index = KeywordIndex([build_keywords(first), build_keywords(second)])
    assert bm25(index) == pytest.approx(reference.get_scores(QUERY), abs=1e-5)


def test_the_newest_segment_wins_and_a_merge_equals_a_fresh_build():
    old, new = documents(range(20), seed=1), documents([3, 25], seed=2) | {5: None}
    segments = [build_keywords(old), build_keywords(new)]
    layered, merged = KeywordIndex(segments), KeywordIndex([merge_keywords(segments)])
    fresh = KeywordIndex([build_keywords(old | new)])
    assert np.allclose(bm25(merged), bm25(fresh))
    for index in (layered, merged):
        assert np.allclose(index.score(WORDS, np.ones(60), Field.ANSWER), fresh.score(WORDS, np.ones(60), Field.ANSWER))  # fmt: skip
        assert (index.profile(3), index.profile(4), index.size) == (b"2/3", b"1/4", 20)
        assert not index.searchable[5]


@pytest.mark.parametrize("segments", [[], [build_keywords({1: None})]])
def test_an_index_without_documents_scores_nothing(segments):
    assert not bm25(KeywordIndex(segments)).any()


def test_counts_by_thread_give_the_same_scores_as_counts_by_term():
    index = KeywordIndex(
        [build_keywords(documents(range(20), seed=1)), build_keywords(documents([9, 3], seed=2))]
    )
    threads = np.array([3, 17, 0, 9])
    by_thread = np.ones(len(QUERY)) @ index.saturated_counts(QUERY, threads)[Field.ANSWER]
    assert by_thread.any()
    assert by_thread == pytest.approx(index.score(QUERY, np.ones(len(QUERY)), Field.ANSWER)[threads])
