import subprocess
import sys

import pytest

import rag
from tests.made_up import MEMORY, SHAPES, traceback


@pytest.fixture(scope="module")
def retriever(small_index):
    return rag.Retriever.open(small_index, guide=False)


def test_ask_quotes_what_retrieve_finds(retriever):
    answer = retriever.ask(traceback(SHAPES), k=3)
    assert answer.found
    assert answer.hits == retriever.retrieve(traceback(SHAPES), k=3)
    assert "self.head = nn.Linear(800, 10)" in answer.text
    assert "expects 400 features and gets 800" in answer.text


def test_an_exception_is_read_with_its_traceback(retriever):
    with pytest.raises(RuntimeError) as raised:
        raise RuntimeError(SHAPES.partition(": ")[2])
    answer = retriever.ask(raised.value)
    assert answer.hits[0].thread_id == "forum.example.org/1"
    assert "`test_retriever.py`" in answer.text


def test_filters(retriever):
    assert {hit.site for hit in retriever.ask(MEMORY, site="qa.example.org").hits} == {"qa.example.org"}
    assert [hit.thread_id for hit in retriever.ask(MEMORY, tag="memory", until="2022-01-01").hits] == [
        "forum.example.org/2"
    ]


def test_the_module_functions_take_an_index(small_index, retriever):
    assert rag.ask(SHAPES, index=small_index, guide=False) == retriever.ask(SHAPES)
    assert [rag.retrieve(SHAPES, index=small_index, guide=False)] == retriever.retrieve_many([SHAPES])


def test_an_empty_index_answers_from_the_guide_and_says_so(tmp_path):
    answer = rag.ask(SHAPES, index=tmp_path)
    assert answer.hits[0].thread_id == "guide/linear-in-features"
    assert "tracefix add" in str(answer)


def test_a_named_llm_that_fails_leaves_the_quoted_answer(small_index, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("llm: {url: nowhere}")
    retriever = rag.Retriever.open(small_index, guide=False, config=config)
    answer = retriever.ask(SHAPES, llm="some-model")
    assert answer.text == retriever.ask(SHAPES).text
    assert "llm.url" in answer.notices[-1]


def test_bad_arguments_are_named(retriever):
    with pytest.raises(rag.TracefixError, match="not a date"):
        retriever.ask(SHAPES, since="yesterday")
    with pytest.raises(rag.TracefixError, match="at least 1"):
        retriever.ask(SHAPES, k=0)
    with pytest.raises(TypeError, match="not bytes"):
        retriever.ask(b"x")


def test_asking_imports_nothing_heavy(small_index, retriever):
    program = "import sys, rag; rag.ask(sys.argv[1], index=sys.argv[2]); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", program, SHAPES, small_index], capture_output=True, text=True, check=True
    )
    assert "rag.answer.compose" in run.stdout.split()
    assert not {"torch", "transformers", "pandas", "httpx", "gradio", "pydantic"} & set(run.stdout.split())
