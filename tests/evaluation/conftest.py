from contextlib import closing

import pytest

from rag.evaluation.bench import Bench
from rag.settings import Settings
from tests.evaluation.forum import FORUM
from tests.made_up import build_index


@pytest.fixture(scope="session")
def forum_index(tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("forum"), FORUM)


@pytest.fixture(scope="session")
def bench(forum_index):
    with closing(Bench(forum_index, Settings())) as bench:
        yield bench
