"""add, info, show, remove and rebuild, as a user chains them."""

import json
import shutil

import pytest

from tests.frontends.command_line import on_a_terminal, posix_only, tracefix
from tests.made_up import SHAPES


def record(number, **fields):
    answers = [{"markdown": "Set `in_features` to 800.", "accepted": True, "author": "helper"}]
    thread = {"url": f"https://forum.example.org/t/{number}", "title": SHAPES, "answers": answers}
    return json.dumps(thread | fields) + "\n"


@pytest.fixture
def index(tmp_path, small_index, monkeypatch):
    folder = shutil.copytree(small_index, tmp_path / "mön index")
    monkeypatch.setenv("TRACEFIX_INDEX", str(folder))
    return folder


def test_add_counts_with_reasons_and_the_threads_can_be_asked(tmp_path):
    (file := tmp_path / "les fils é.jsonl").write_text(record(1) + record(2, title=None) + record(3))
    index = ["--index", tmp_path / "new"]
    result = tracefix("add", file, *index)
    assert result.code == 0
    assert result.out.startswith("2 added, 0 updated, 0 unchanged, 1 skipped.\n  1 skipped: ")
    assert file.name in result.err
    again = tracefix("add", file, "--json", *index)
    assert again.code == 0
    assert [again.json[name] for name in ("added", "updated", "unchanged", "skipped")] == [0, 0, 2, 1]
    assert "in_features" in tracefix("ask", SHAPES, "--no-guide", *index).out


def test_add_fails_when_nothing_could_be_read(tmp_path):
    (file := tmp_path / "bad.jsonl").write_text(record(1, title=None))
    result = tracefix("add", file, "--json", "--index", tmp_path / "new")
    assert (result.code, result.json["skipped"]) == (2, 1)
    assert "No thread could be read" in result.err


def test_add_of_a_missing_file_makes_no_index(tmp_path):
    assert tracefix("add", tmp_path / "missing", "--index", tmp_path / "new").code == 2
    assert not (tmp_path / "new").exists()


@posix_only
def test_add_shows_a_bar_on_a_terminal(tmp_path):
    (file := tmp_path / "threads.jsonl").write_text(record(1))
    terminal = on_a_terminal("add", file, "--index", tmp_path / "new")
    shown = terminal.read()
    assert terminal.wait() == 0
    assert "Embedding" in shown and "━" in shown and "1 added" in shown


def test_info(index, tmp_path):
    summary = tracefix("info", "--json").json
    assert (summary["threads"], summary["solved"]) == (9, 8)
    assert all(part in tracefix("info").out for part in (str(index), "7 from forum.example.org"))
    assert "tracefix add" in tracefix("info", "--index", tmp_path / "none").out


@pytest.mark.parametrize("name", ["forum.example.org/1", "https://forum.example.org/t/some-slug/1/2?u=asker"])
def test_show_prints_every_post(index, name):
    out = tracefix("show", name).out
    assert all(
        part in out
        for part in ("28 pixel images", "Accepted answer · helper · 2024-03-01", "nn.Linear(800, 10)")
    )


def test_show_prints_a_note_and_corrects_its_name(index):
    assert "model-written" in tracefix("show", "guide/driver-too-old").out
    assert "Did you mean guide/driver-too-old?" in tracefix("show", "guide/driver-to-old").err
    assert tracefix("show", "forum.example.org/404").code == 2


@pytest.mark.parametrize(
    ("names", "left"),
    [
        (["forum.example.org/1"], 8),
        (["https://forum.example.org/t/slug/1/2", "forum.example.org/1"], 8),
        (["forum.example.org"], 2),
        (["https://forum.example.org/"], 2),
    ],
)
def test_remove_takes_an_id_an_address_or_a_site(index, names, left):
    assert tracefix("remove", *names).out.startswith(f"{9 - left} thread")
    assert tracefix("info", "--json").json["threads"] == left
    hits = tracefix("ask", SHAPES, "--json", "-k", "20").json["hits"]
    assert "forum.example.org/1" not in [hit["thread_id"] for hit in hits]


def test_remove_takes_the_address_of_an_answer_that_does_not_tell_its_thread(index, tmp_path):
    answers = [{"markdown": "Reshape it.", "accepted": True, "url": "https://qa.example.org/a/555"}]
    (file := tmp_path / "one.jsonl").write_text(
        record(70, url="https://qa.example.org/questions/70", answers=answers)
    )
    tracefix("add", file)
    assert tracefix("remove", "https://qa.example.org/a/555").code == 0
    assert tracefix("show", "qa.example.org/70").code == 2


@pytest.mark.parametrize(
    "name", ["forum.example.org/404", "https://forum.example.org/?p=7", "guide/driver-too-old", ""]
)
def test_remove_of_an_unknown_name_removes_nothing(index, name):
    assert tracefix("remove", "qa.example.org", name).code == 2
    assert tracefix("info", "--json").json["threads"] == 9


def test_rebuild_restores_lost_files(index):
    before = tracefix("ask", SHAPES, "--json")
    for segment in (index / "segments").iterdir():
        shutil.rmtree(segment)
    assert tracefix("ask", SHAPES).code == 2
    assert tracefix("rebuild").out.startswith("9 threads indexed")
    assert tracefix("ask", SHAPES, "--json") == before


@pytest.mark.parametrize("command", [["rebuild"], ["remove", "forum.example.org"]])
def test_only_add_makes_an_index(tmp_path, command):
    assert "no index" in tracefix(*command, "--index", tmp_path / "none").err
    assert not (tmp_path / "none").exists()
