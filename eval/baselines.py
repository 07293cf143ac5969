"""The systems that tracefix is compared with."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from eval.plain_rag import Encode, PlainRag
from rag.evaluation.bm25 import BM25, Bm25
from rag.evaluation.systems import Search

_FUSED_DEPTH = 50
_FUSION_K = 60
# Not the product's parser: a baseline must stay the same while the product changes.
_ERROR_LINE = re.compile(r"\b\w{0,60}(?:Error|Exception)\b ?:.*")
_PATH_OR_NUMBER = re.compile(r"(?<!\S)[^\s/\\]*+[/\\]\S*|\b\d[\w.]*")


def baselines(texts: Mapping[str, str], encoder: Encode) -> dict[str, Search]:
    plain, keywords = PlainRag(texts, encoder).search, Bm25(texts).search
    return {
        "plain-rag": plain,
        BM25: keywords,
        "hybrid": lambda text, k: fuse([plain(text, _FUSED_DEPTH), keywords(text, _FUSED_DEPTH)])[:k],
        "bm25-error-line": lambda text, k: keywords(error_line(text), k),
    }


def fuse(rankings: Sequence[Sequence[str]]) -> list[str]:
    """Reciprocal rank fusion."""
    scores: defaultdict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, thread_id in enumerate(ranking, start=1):
            scores[thread_id] += 1 / (_FUSION_K + rank)
    return sorted(scores, key=lambda thread_id: -scores[thread_id])


def error_line(text: str) -> str:
    """The last error line without its numbers and paths, or the whole text if it has none."""
    lines = _ERROR_LINE.findall(text)
    return _PATH_OR_NUMBER.sub("", lines[-1]) if lines else text
