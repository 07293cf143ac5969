import csv
import json

import ir_measures
import pytest

from rag.frontends.cli import main
from tests.evaluation.forum import FORUM, SITE
from tests.made_up import SHAPES, THREADS, build_index, traceback


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("forum"), FORUM)


@pytest.fixture
def evaluate(index, capsys):
    def run(*args, status=0):
        with pytest.raises(SystemExit) as ending:
            main(["eval", "--index", str(index), *map(str, args)])
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def judged(tmp_path):
    queries = [
        {"id": "shapes", "kind": "=HYPERLINK(1)", "text": traceback(SHAPES)},
        {"id": "lost", "kind": "\x1b[31mprose", "text": "\x1b]0;title\x07my loss turns into NaN"},
        {"id": "off-topic", "text": "npm ERR! missing script: start"},
    ]
    (tmp_path / "queries.jsonl").write_text("\n".join(map(json.dumps, queries)))
    (tmp_path / "qrels.txt").write_text(f"shapes 0 {SITE}/1 2\nlost 0 {SITE}/404 2\n")
    return ["--queries", tmp_path / "queries.jsonl", "--qrels", tmp_path / "qrels.txt"]


def contents(folder):
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")
    }


def test_with_no_arguments_it_builds_two_sets_explains_them_and_changes_nothing(evaluate, index):
    before = contents(index)
    out, err = evaluate()
    assert contents(index) == before
    for words in (
        "own-answer: 10 queries",
        "linked: 2 queries",
        "lead over bm25",
        "faiss-alone",
        "recall@k  ",
    ):
        assert words in out
    assert "matching of answers only" in " ".join(out.split())
    assert "The linked set is tiny (n = 2)" in err


def test_saved_sets_give_the_same_figures_again(evaluate, tmp_path):
    first = json.loads(evaluate("--sample", 5, "--seed", 7, "--out", tmp_path, "--json").out)
    again = evaluate("--set", tmp_path / "own-answer", "--set", tmp_path / "linked", "--seed", 7, "--json")
    assert json.loads(again.out) == first == json.loads((tmp_path / "report.json").read_bytes())
    assert first["sets"]["own-answer"]["queries"] == 5
    qrels = list(ir_measures.read_trec_qrels(str(tmp_path / "linked" / "qrels.txt")))
    for system, figures in first["sets"]["linked"]["systems"].items():
        run = list(ir_measures.read_trec_run(str(tmp_path / "linked" / "runs" / f"{system}.txt")))
        theirs = (ir_measures.nDCG @ 10).calc_aggregate(qrels, run)
        assert figures["nDCG@10"]["mean"] == pytest.approx(theirs, abs=1e-4)
    assert (tmp_path / "recall.png").read_bytes().startswith(b"\x89PNG")


def test_a_judged_set_gets_calibration_and_misses_and_its_text_stays_text(evaluate, judged, tmp_path):
    out, err = evaluate(*judged, "--out", tmp_path / "out")
    misses = (tmp_path / "out" / "judged" / "misses.txt").read_text()
    assert "judged: 3 queries, 2 answerable" in out
    assert "The level of the first hit" in out
    assert misses.startswith("lost (prose): not in the top 10")
    assert "\x1b" not in out + misses
    assert "lacks 1 of the 2 right results" in err
    assert "guide/" not in (tmp_path / "out" / "judged" / "runs" / "tracefix.txt").read_text()
    with (tmp_path / "out" / "metrics.csv").open(encoding="utf-8-sig") as file:
        assert {row["kind"] for row in csv.DictReader(file)} == {"(all)", "prose", "'=hyperlink(1)"}


def test_a_second_qrels_file_grades_more_hits_of_the_same_queries(evaluate, judged, tmp_path):
    (tmp_path / "more.txt").write_text(f"lost 0 {SITE}/8 2\noff-topic 0 {SITE}/8 2\n")
    report = json.loads(evaluate(*judged, "--qrels", tmp_path / "more.txt", "--json").out)["sets"]["judged"]
    assert (report["answerable"], report["systems"]["tracefix"]["success@3"]["mean"]) == (2, 1)


def test_answers_are_measured_against_the_accepted_held_out_answers(evaluate, judged, tmp_path):
    held_out = [
        {"id": "shapes", "answer": THREADS[0].answers[0].markdown, "answer_accepted": True},
        {"id": "lost", "answer": "Unrelated.", "answer_accepted": False},
    ]
    (tmp_path / "held-out.jsonl").write_text("\n".join(map(json.dumps, held_out)))
    out, _ = evaluate(
        *judged, "--answers", "--held-out", tmp_path / "held-out.jsonl", "--out", tmp_path / "out"
    )
    quoted = json.loads((tmp_path / "out" / "report.json").read_bytes())["answers"]["quoted"]
    assert (quoted["queries"], quoted["answers with a reference"]) == (3, 1)
    assert "invalid citations" in out


def test_a_users_own_files_are_not_written_over(evaluate, judged, tmp_path):
    (tmp_path / "judged").mkdir()
    (tmp_path / "judged" / "qrels.txt").write_text("mine")
    assert "did not write" in evaluate(*judged, "--out", tmp_path, status=2).err
    assert (tmp_path / "judged" / "qrels.txt").read_text() == "mine"


def test_an_index_without_links_still_gives_the_other_set(evaluate, small_index):
    out, err = evaluate("--index", small_index, "--sample", 1, "--json")
    assert list(json.loads(out)["sets"]) == ["own-answer"]
    assert "gives no linked set" in err


def test_without_an_encoder_it_says_so_and_leaves_faiss_out(evaluate, tmp_path):
    (tmp_path / "config.yaml").write_text(json.dumps({"encoder": {"model": str(tmp_path)}}))
    out, err = evaluate("--config", tmp_path / "config.yaml", "--json")
    assert [list(report["systems"]) for report in json.loads(out)["sets"].values()] == [
        ["tracefix", "bm25"]
    ] * 2
    assert "by keyword only" in err


def test_what_cannot_be_evaluated_is_refused_with_its_cause(evaluate, judged, tmp_path):
    unsolved = build_index(tmp_path / "unsolved", THREADS[-1:])
    for args, cause in [
        (["--index", tmp_path / "none"], "There is no index"),
        (["--index", unsolved], "gives no own-answer or linked set"),
        (["--index", unsolved, *judged], "lacks every right result"),
        (["--set", "lnked"], "--set lnked is neither"),
        (["--set", unsolved], "queries.jsonl: No such file"),
        (judged[:2], "go together"),
        (["--llm"], "options of --answers"),
        (["--answers"], "needs a judged set"),
        ([*judged, "--answers", "--held-out", judged[1]], "line 1 is not an object with an id and an answer"),
        ([*judged, "--set", tmp_path], "at most one set of each sort"),
        ([*judged, "--out", judged[1]], "Cannot make the folder"),
    ]:
        assert cause in evaluate(*args, status=2).err
    assert not (tmp_path / "none").exists()
