"""Runs a program as a user would, and keeps what it writes to standard error."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT = 120
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1", "NO_COLOR": "1"}
if sys.platform == "linux":
    ENVIRONMENT["GLOO_SOCKET_IFNAME"] = "lo"


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None: it ran out of time
    stderr: str


class Runner:
    """Forks from a process that has torch imported, where that is safe; else starts a new Python."""

    def __init__(self):
        self._server = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._server:
            self._server.communicate()

    def run(self, code, *, fresh=False, seconds=TIME_LIMIT):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
            script, folder, stderr = (Path(root, name) for name in ("train.py", "work", "stderr"))
            script.write_text(code + "\n", encoding="utf-8")
            folder.mkdir()
            start = self._in_new_python if fresh or sys.platform != "linux" else self._in_fork
            status = start(script, folder, stderr, seconds)
            return Outcome(status, stderr.read_text(encoding="utf-8", errors="replace"))

    def _in_fork(self, script, folder, stderr, seconds):
        self._server = self._server or subprocess.Popen(
            [sys.executable, Path(__file__).with_name("fork_server.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT,
            text=True,
        )
        print(json.dumps([script, folder, stderr, seconds], default=str), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())

    def _in_new_python(self, script, folder, stderr, seconds):
        with stderr.open("wb") as log:
            try:
                return subprocess.call(
                    [sys.executable, script],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    env=os.environ | ENVIRONMENT,
                    timeout=seconds,
                )
            except subprocess.TimeoutExpired:
                return None
