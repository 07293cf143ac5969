"""Scores the threads of one index against a query."""

from typing import NamedTuple

import numpy as np

from rag.search.query import Query
from rag.store.keywords import Field
from rag.store.reader import Snapshot
from rag.store.segment_files import Array

_WEIGHTS = {Field.TITLE: 1.0, Field.ERRORS: 1.0, Field.QUESTION: 0.3, Field.ANSWER: 0.3}


class Scored(NamedTuple):
    number: int
    confidence: float
    why: str


def rank(query: Query, snapshot: Snapshot, allowed: Array, k: int) -> list[Scored]:
    index = snapshot.keywords
    idf = index.idf(index.frequencies(query.focus_terms, _WEIGHTS).max(axis=0))
    scores = sum(w * index.score(query.focus_terms, idf / idf.sum(), f) for f, w in _WEIGHTS.items()) * 2
    if query.vector is not None:
        threads, cosines = snapshot.vectors.nearest(query.vector, 300)
        dense = np.zeros(index.capacity)
        np.maximum.at(dense, threads, cosines)
        scores = scores + dense
    best = [number for number in np.argsort(-scores * allowed)[:k] if allowed[number]]
    return [Scored(int(n), float(1 / (1 + np.exp(4 * (1.7 - scores[n])))), "similar error") for n in best]
