"""Fails when ranking on the judged set falls clearly below the recorded figure."""

import json

import pytest

from eval.data import RESULTS
from rag.evaluation.metrics import DEPTH
from rag.evaluation.report import scores
from rag.evaluation.set_files import load_set
from rag.evaluation.systems import PRODUCT, Product, Ranking
from rag.settings import Settings

# Four of the 102 queries. The queries are fixed, so the only noise is int8 arithmetic on another CPU.
SLACK = 0.04


@pytest.fixture(scope="module")
def product(corpus_index):
    return Product(corpus_index, Settings())


def success_at_3(data, system):
    judged = load_set(data / "judged")
    return scores(judged, {query.id: system(query) for query in judged.answerable})["success@3"].mean()


def test_ranking_is_as_good_as_recorded(data, product):
    recorded = json.loads((RESULTS / "judged.json").read_bytes())["systems"][PRODUCT]["success@3"]["mean"]
    assert success_at_3(data, product.search) >= recorded - SLACK


def test_faiss_alone_finds_fixes(data, product):
    assert success_at_3(data, lambda query: Ranking(product.nearest(query.text, DEPTH))) >= 0.55
