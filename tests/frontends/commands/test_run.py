import os
import re
import signal
import subprocess
import sys

import pytest

from tests.frontends.command_line import TRACEFIX, on_a_terminal, posix_only, process, tracefix
from tests.made_up import SHAPES

LINK = "https://forum.example.org/t/1/2"
# It counts a signal until its input closes, so that a second delivery would show.
COUNTER = """
import signal, sys
got = []
def count(*_):
    got.append(1)
    print("caught", flush=True)
signal.signal(signal.{name}, count)
print("ready", flush=True)
sys.stdin.readline()
sys.exit(40 + len(got))
"""


@pytest.fixture(autouse=True)
def on_the_small_index(monkeypatch, small_index):
    monkeypatch.setenv("TRACEFIX_INDEX", str(small_index))


def running(code, *args):
    return ["run", "--", sys.executable, "-c", code, *args]


def started(code, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*TRACEFIX, *running(code)], **pipes | options)


def test_input_and_output_pass_byte_for_byte():
    data = bytes(range(256)) * 4096
    code = "import sys; data = sys.stdin.buffer.read(); sys.stdout.buffer.write(data); sys.stderr.buffer.write(data[::-1])"
    with started(code) as program:
        assert program.communicate(data) == (data, data[::-1])
    assert program.returncode == 0


def test_arguments_and_environment_are_the_programs_own():
    args = ["--llm", "--index", "a b", "-h", "--", "$HOME", "*"]
    program = [sys.executable, "-c", "import os, sys; print(sys.argv[1:], sorted(os.environ.items()))", *args]
    assert (
        process("run", *program).out
        == subprocess.run(program, capture_output=True, env=os.environ).stdout.decode()
    )


def test_streams_that_go_to_one_place_keep_their_order():
    with started(
        "import os\nfor n in range(500): os.write(1 + n % 2, b'%d ' % n)", stderr=subprocess.STDOUT
    ) as program:
        assert program.communicate()[0].split() == [b"%d" % n for n in range(500)]


def test_a_failure_gets_its_fix_on_standard_error_and_keeps_its_code():
    result = process(
        *running(f"import sys; print('step 1'); print({SHAPES!r}, file=sys.stderr); sys.exit(7)")
    )
    assert (result.code, result.out.split()) == (7, ["step", "1"])
    assert result.err.startswith(SHAPES) and LINK in result.err


def test_a_warning_is_not_taken_for_the_cause():
    result = process(*running("import sys, warnings; warnings.warn('this is deprecated'); sys.exit(3)"))
    assert result.code == 3
    assert "no error to look up" in result.err


def test_a_failed_lookup_leaves_the_exit_code(tmp_path):
    (tmp_path / "index").write_text("a file")
    result = process(*running("raise RuntimeError('no')"), TRACEFIX_INDEX=str(tmp_path / "index"))
    assert result.code == 1
    assert "could not be looked up" in result.err


def test_a_missing_program_is_127():
    result = process("run", "--", "no-such-program")
    assert result.code == 127
    assert "no-such-program" in result.err


@posix_only
def test_a_kill_is_explained_and_repeated():
    result = process(*running(f"import os; print({SHAPES!r}, flush=True); os.kill(os.getpid(), 9)"))
    assert result.code == -signal.SIGKILL
    assert "signal 9" in result.err and "main memory" in result.err
    assert tracefix("show", re.search(r"guide/[\w-]+", result.err)[0]).code == 0
    assert LINK not in result.err


@posix_only
@pytest.mark.parametrize(("name", "to_group"), [("SIGTERM", False), ("SIGINT", True), ("SIGUSR1", False)])
def test_the_program_gets_a_signal_once(name, to_group):
    with started(COUNTER.format(name=name), start_new_session=True) as program:
        assert program.stdout.readline() == b"ready\n"
        (os.killpg if to_group else os.kill)(program.pid, getattr(signal, name))
        assert program.stdout.readline() == b"caught\n"
        with pytest.raises(subprocess.TimeoutExpired):
            program.wait(0.3)
        program.communicate()
    assert program.returncode == 41


@posix_only
def test_an_ignored_signal_stays_ignored():
    code = "import signal; print(signal.getsignal(signal.SIGHUP) == signal.SIG_IGN)"
    assert subprocess.run(["nohup", *TRACEFIX, *running(code)], capture_output=True).stdout == b"True\n"


@posix_only
def test_the_program_learns_that_its_reader_has_left():
    with subprocess.Popen(
        [*TRACEFIX, "run", "yes"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as program:
        program.stdout.readline()
        program.stdout.close()
        assert program.stderr.read() == b""
    assert program.returncode == -signal.SIGPIPE


@posix_only
def test_a_job_left_in_the_background_neither_holds_the_exit_nor_loses_its_output():
    late = "import sys; sys.stdin.read(); print('late')"
    with started(f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {late!r}])") as program:
        assert program.wait(300) == 0
        assert program.communicate()[0] == b"late\n"


@posix_only
def test_on_a_terminal_the_program_has_one_and_ctrl_c_ends_both():
    code = """
import os, signal, sys, time
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"%d columns\\n" % os.get_terminal_size().columns))
print("\\x1b[32mbar\\r", sys.stdout.isatty(), sys.stderr.isatty(), os.get_terminal_size().columns)
print(input("name? ").upper())
time.sleep(300)
"""
    terminal = on_a_terminal(*running(code), columns=91)
    terminal.expect_exact("\x1b[32mbar\r True True 91\r\nname? ")
    terminal.sendline("asker")
    terminal.expect_exact("ASKER")
    terminal.setwinsize(40, 120)
    terminal.expect_exact("120 columns")
    terminal.sendintr()
    rest = terminal.read()
    terminal.wait()
    assert terminal.signalstatus == signal.SIGINT
    assert rest.count("KeyboardInterrupt") == 1 and "tracefix" not in rest
