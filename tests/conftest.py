import os
from pathlib import Path

import pytest

from rag.ingest.add import add
from rag.ingest.writer import IndexWriter
from rag.sources.files import read_threads
from rag.store.summary import summarize
from tests.made_up import THREADS, build_index


@pytest.fixture(scope="session", autouse=True)
def isolated_user_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACEFIX_INDEX", str(tmp_path_factory.mktemp("default") / "index"))
        patch.setenv("TRACEFIX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TRACEFIX_DATA"):
        pytest.skip("needs real threads: set TRACEFIX_DATA to the folder with corpus/, judged/ and samples/")
    return Path(os.environ["TRACEFIX_DATA"]).resolve()


@pytest.fixture(scope="session")
def corpus_index(data, tmp_path_factory):
    """The real corpus, indexed once. TRACEFIX_CORPUS_INDEX names a folder in which it is kept between runs."""
    folder = Path(os.environ.get("TRACEFIX_CORPUS_INDEX") or tmp_path_factory.mktemp("corpus"))
    summary = summarize(folder)
    if not summary.threads or summary.awaiting_indexing:
        files = [
            data / "corpus" / "pytorch-forum.jsonl.gz",
            data / "corpus" / "stackoverflow-pytorch.jsonl.gz",
        ]
        with IndexWriter.open(folder) as writer:
            add(writer, read_threads(files))
    return folder


@pytest.fixture(scope="session")
def small_index(tmp_path_factory):
    """The made-up threads of tests/made_up.py. Do not write to it."""
    return build_index(tmp_path_factory.mktemp("small"), THREADS)
