import pytest

from rag.sources.notes import parse_note
from tests.guide.rules import form_problems, messages_in, run_problems, run_programs


def note_with(broken, fixed, message="ValueError: bad size 3"):
    text = f"""---
title: A note
messages: ["{message}"]
---
What it means.

## A cause

The remedy.

```python broken
{broken}
```

```python fixed
{fixed}
```
"""
    return parse_note(text, slug="a-note")


def test_fork_prints_what_a_new_python_does(runner):
    code = "import warnings\nwarnings.warn('careful')\ndef f():\n    1 / 0\nf()"
    forked, fresh = runner.run(code), runner.run(code, fresh=True)

    def without_folders(stderr):
        return [line.rpartition("train.py")[2] for line in stderr.splitlines()]

    assert forked.status == fresh.status == 1
    assert without_folders(forked.stderr) == without_folders(fresh.stderr)


def test_programs_share_no_files_or_state(runner):
    code = "import os\nassert not os.listdir() and not hasattr(os, 'mark')\nos.mark = open('x', 'w')"
    assert [runner.run(code).status for _ in range(2)] == [0, 0]


def test_hung_program_is_ended_and_the_next_runs(runner):
    assert runner.run("import time\ntime.sleep(600)", seconds=1).status is None
    assert runner.run("raise SystemExit(3)").status == 3


@pytest.mark.parametrize(
    ("broken", "fixed", "problem"),
    [
        ("pass", "assert True", "gave none of the note's messages"),
        ("raise TypeError('bad size 3')", "assert True", "gave none of the note's messages"),
        ("raise ValueError('bad size 4')", "assert False", "ended with status 1"),
        (
            "raise ValueError('bad size 4')",
            "import sys; sys.stderr.write('ValueError: bad size 5')",
            "still gives",
        ),
    ],
)
def test_untrue_note_is_caught(runner, broken, fixed, problem):
    note = note_with(broken, fixed)
    [found] = run_problems(note, run_programs(note, runner))
    assert problem in found


def test_fix_without_an_assert_is_caught():
    assert list(form_problems("a-note", note_with("1 / 0", "x = 1  # assert"))) == [
        "a fixed program asserts nothing"
    ]


def test_message_may_differ_only_in_numbers_shapes_paths_and_names():
    note = note_with("", "", "OSError: can't fit 'a' [2, 3] in /data/x.pt")
    assert messages_in("OSError: can't fit 'b.c' (7,) in /tmp/y.pt, sorry", note)
    assert not messages_in("OSError: can't find 'a' [2, 3] in /data/x.pt", note)
