"""The figures of one ranking, as trec_eval and ir_measures define them."""

import math
from collections.abc import Iterable, Sequence

from rag.evaluation.query_set import Grades

DEPTH = 10
CUTOFFS = (1, 3, 5, DEPTH)


def measure(thread_ids: Sequence[str], grades: Grades, right_grade: int) -> dict[str, float]:
    """For a query that has a right result. An ungraded thread counts as grade 0."""
    top = thread_ids[:DEPTH]
    rank = first_right(top, grades, right_grade)
    ideal = sorted(grades.values(), reverse=True)[:DEPTH]
    return {
        **{f"recall@{k}": recall(top[:k], grades, right_grade) for k in CUTOFFS},
        **{f"success@{k}": float(rank <= k) for k in CUTOFFS},
        f"MRR@{DEPTH}": 1 / rank,
        f"nDCG@{DEPTH}": _gain(grades.get(thread_id, 0) for thread_id in top) / _gain(ideal),
        "judged@5": sum(thread_id in grades for thread_id in top[:5]) / max(len(top[:5]), 1),
    }


def recall(thread_ids: Sequence[str], grades: Grades, right_grade: int) -> float:
    right = {thread_id for thread_id, grade in grades.items() if grade >= right_grade}
    return len(right.intersection(thread_ids)) / len(right)


def first_right(thread_ids: Sequence[str], grades: Grades, right_grade: int) -> float:
    """The rank of the first right result, from 1; infinite if there is none."""
    ranks = (rank for rank, found in enumerate(thread_ids, start=1) if grades.get(found, 0) >= right_grade)
    return next(ranks, math.inf)


def _gain(grades: Iterable[int]) -> float:
    return sum(max(grade, 0) / math.log2(rank + 1) for rank, grade in enumerate(grades, start=1))
