import gzip
import io
import json
import subprocess
import sys

import pytest

from rag.errors import TracefixError
from rag.paste import inputs
from rag.paste.inputs import Log, Transcript, first_to_fail, read_file, read_stream
from rag.paste.parser import parse
from tests.made_up import MEMORY, SHAPES, traceback

STEPS = "step 1200 | loss 0.4312 | lr 0.0001 | 5120 tokens/s\n"
TIMEOUT = "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE) ran for 600003 milliseconds"


def read(data):
    return read_stream(io.BytesIO(data), "the log").text


def cause(text):
    return parse(text).error.line


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("steps", [0, 45_000])
def test_any_encoding(encoding, steps):
    log = STEPS * steps + traceback("ValueError: no folder called données")
    assert cause(read(log.replace("\n", "\r\n").encode(encoding))) == "ValueError: no folder called données"


def test_a_gzipped_log(tmp_path):
    (file := tmp_path / "job.log.1").write_bytes(gzip.compress(traceback(SHAPES).encode()))
    assert read_file(file).text == traceback(SHAPES)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(TracefixError, match="Cannot read"):
        read_file(file)


def test_an_error_in_the_middle_outlasts_any_amount_of_later_output():
    transcript = Transcript()
    for piece in [STEPS * 30_000, traceback(SHAPES) + "\n", *[STEPS * 1000] * 100]:
        transcript.feed(piece.encode())
    assert len(transcript.text()) < 300_000
    assert parse(transcript.text()).error == parse(traceback(SHAPES)).error


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_a_50_mb_log_is_read_and_an_endless_one_refused_in_little_memory(tmp_path):
    (log := tmp_path / "train.log").write_text(STEPS * 1_000_000 + traceback(SHAPES))
    code = """
import resource, sys
from pathlib import Path
from rag.paste.inputs import read_file
size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 40 * 2**20,) * 2)
print(read_file(Path(sys.argv[1])).text[-200:])
read_file(Path("/dev/zero"))
"""
    done = subprocess.run([sys.executable, "-c", code, log], capture_output=True, text=True)
    assert SHAPES in done.stdout
    assert "over the limit of 256 MiB" in done.stderr


def test_the_limit_holds_for_a_file_and_for_what_it_expands_to(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_LOG_BYTES", 2**20)
    for data in (b"x" * 2**21, gzip.compress(b"x" * 2**21)):
        (file := tmp_path / "log").write_bytes(data)
        with pytest.raises(TracefixError, match="over the limit of 1 MiB"):
            read_file(file)


def test_a_binary_file_is_named_but_a_log_with_control_codes_is_read():
    with pytest.raises(TracefixError, match="not text"):
        read(bytes(range(256)) * 16)
    assert cause(read(b"\0" * 500 + b"\x1b[32m10%\b\b\b\a" * 300 + b"\n" + SHAPES.encode())) == SHAPES


def cell(source, *outputs, count=1):
    return {
        "cell_type": "code",
        "execution_count": count,
        "metadata": {},
        "source": source,
        "outputs": list(outputs),
    }


def raised(line):
    name, _, value = line.partition(": ")
    frames = [
        "\x1b[31m" + "-" * 75 + "\x1b[39m",
        "Cell In[3], line 1\n----> 1 model(x)\n",
        f"\x1b[31m{name}\x1b[39m: {value}",
    ]
    return {"output_type": "error", "ename": name, "evalue": value, "traceback": frames}


def notebook(*cells):
    return json.dumps(
        {"cells": [{"cell_type": "markdown", "source": ["KeyError: 'prose'"]}, *cells], "nbformat": 4},
        indent=1,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_notebook_gives_the_cell_that_failed_last(encoding):
    plot = {
        "output_type": "display_data",
        "data": {"image/png": "A" * 2**21, "application/json": [float("nan"), -float("inf")]},
    }
    text = notebook(
        cell("plot()", plot),
        cell(["x = load()\n", "model(x)"], raised(SHAPES), count=9),
        cell("old()", raised("NameError: name 'old' is not defined"), count=2),
        cell("train()", raised("KeyboardInterrupt: "), count=10),
    )
    paste = parse(read(text.encode(encoding)))
    assert [error.line for error in paste.errors] == [SHAPES]
    assert "x = load()" in paste.code


def test_a_program_that_a_cell_started_counts_as_a_failure():
    output = {"output_type": "stream", "name": "stdout", "text": traceback(SHAPES).splitlines(keepends=True)}
    assert cause(read(notebook(cell("!python train.py", output, count=None)).encode())) == SHAPES


def test_a_notebook_that_is_cut_off_after_its_failure_is_read():
    assert cause(read(notebook(cell("model(x)", raised(SHAPES)), cell("more()")).encode()[:-40])) == SHAPES


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (notebook(cell("1 + 1")), "no failed cell"),
        ('{"cells": [7, {"outputs": [null, {"text": 3}], "source": null}]}', "no failed cell"),
        ('{"cells": [{"outputs": [', "cut off"),
    ],
)
def test_a_notebook_without_a_failure_is_named(text, reason):
    with pytest.raises(TracefixError, match=reason):
        read(text.encode())


def test_half_a_character_in_a_notebook_costs_nothing():
    text = notebook(cell("print('\ud83d', '\udc80')"), cell("model(x)", raised(SHAPES)))
    assert cause(read(text.encode())) == SHAPES


def test_a_log_in_json_is_not_a_notebook():
    assert read(b'{"metadata": {"job": 7}, "message": "done"}').startswith('{"metadata"')


@pytest.mark.parametrize(
    "name", ["logs/rank_{}.log", "run/attempt_0/{}/stderr.log", "C:\\run\\attempt_0\\{}\\stderr.log"]
)
def test_the_log_with_the_cause_wins_over_the_time_outs_and_gives_its_rank(name):
    logs = [
        Log(name.format(rank), STEPS * 400 + (traceback(MEMORY) if rank == 11 else TIMEOUT))
        for rank in range(16)
    ]
    first = first_to_fail(logs)
    error = parse(first.text).error
    assert (first.name, error.type, error.rank) == (name.format(11), "OutOfMemoryError", 11)


def test_of_equal_failures_the_earlier_by_the_clock_wins():
    logs = [Log("a.log", f"2026-03-01 10:00:09 {SHAPES}"), Log("b.log", f"2026-03-01 10:00:02 {SHAPES}")]
    assert first_to_fail(logs).name == "b.log"
    assert parse(first_to_fail(logs).text).error.rank is None


def test_a_log_without_an_error_still_gives_its_versions():
    paste = parse(
        first_to_fail([Log("job.err", traceback(SHAPES)), Log("job.out", "PyTorch version: 2.4.1")]).text
    )
    assert (paste.error.line, paste.versions["torch"]) == (SHAPES, "2.4.1")
