import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from eval import compare
from eval.baselines import error_line, fuse
from eval.plain_rag import cached_encoder, encode
from tests.made_up import THREADS, traceback


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (
            "KeyError: 'first'\n" + traceback("OSError: 2 files in /data/train.csv are 4x5"),
            "OSError: files in are",
        ),
        ("why is my loss 0?", "why is my loss 0?"),
    ],
)
def test_the_error_line_is_the_last_one_without_numbers_and_paths(text, line):
    assert error_line(text).split() == line.split()


def test_fusion_puts_first_what_both_rank_well():
    assert fuse(["abc", "dbe"])[:3] == ["b", "a", "d"]


def test_a_cached_vector_is_the_encoders_own_and_is_stored_once(tmp_path):
    texts = ["a much longer text about tensors", "short", "short"]
    for _ in range(2):
        assert np.allclose(cached_encoder(tmp_path)(texts), encode(texts), atol=1e-5)
    with closing(sqlite3.connect(tmp_path / "plain-rag-vectors.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM vectors").fetchone() == (2,)


def test_one_command_compares_all_systems_with_and_without_extra_grades(
    made_up_data, small_index, tmp_path, monkeypatch, capsys
):
    grades, chart = tmp_path / "grades.txt", tmp_path / "recall.png"
    grades.write_text(
        "".join(f"{query} 0 {thread.id} 0\n" for query in ("shapes", "nan") for thread in THREADS)
    )
    folders = ["--index", small_index, "--cache", tmp_path, "--results", tmp_path / "results"]
    compare.main([*map(str, folders), "--chart", str(chart), "--grades", str(grades)])
    results = {path.stem: json.loads(path.read_bytes()) for path in (tmp_path / "results").iterdir()}
    assert set(results) == {"judged", "judged-with-extra-grades", "own-answer"}
    for result in results.values():
        assert set(result["lead_over"]) == {"faiss-alone", "plain-rag", "bm25", "hybrid", "bm25-error-line"}
        assert "misses" not in result
    assert {figures["success@3"]["mean"] for figures in results["judged"]["systems"].values()} == {1}
    judged = [
        results[name]["systems"]["tracefix"]["judged@5"]["mean"]
        for name in ("judged", "judged-with-extra-grades")
    ]
    assert judged == [0.2, 1]
    assert chart.read_bytes().startswith(b"\x89PNG")
    assert "| `hybrid` | 1.000 [1.00, 1.00] | +0.000 [+0.00, +0.00] | 1.0000 |" in capsys.readouterr().out
