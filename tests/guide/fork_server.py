"""Imports torch once, then runs each script named on standard input in a fork and prints its exit status.

It is a process of its own because forking one that has used threads, as pytest has, can deadlock.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import signal
import sys
import threading
import types
from pathlib import Path

# Optimizers and torch.compile import these on first use, which would cost seconds in every fork.
PRELOADED = ["numpy", "torch", "torch._dynamo", "torch._functorch.aot_autograd", "torch.export"]


def run_as_main(script):
    """What `python script` does, with the same traceback, short of tearing the interpreter down."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = str(script)
    sys.argv = [str(script)]
    sys.path[0] = str(script.parent)
    status = 0
    try:
        exec(compile(script.read_bytes(), script, "exec"), vars(main))
    except SystemExit as stop:
        status = stop.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException as error:
        frames = error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return status


def become(script, folder, stderr):
    status = 1
    try:
        os.setsid()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        os.chdir(folder)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(os.open(stderr, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
        status = run_as_main(Path(script))
    finally:
        os._exit(status)


def end_group(pid):
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def wait_for(pid, seconds):
    """The exit status, or None if time ran out. Either way the program's workers end with it."""
    expired = []
    signal.signal(signal.SIGALRM, lambda *_: (expired.append(True), end_group(pid)))
    signal.alarm(seconds)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    signal.alarm(0)
    end_group(pid)
    return None if expired else status


def serve():
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    for line in sys.stdin:
        script, folder, stderr, seconds = json.loads(line)
        pid = os.fork()
        if pid == 0:
            become(script, folder, stderr)
        print(json.dumps(wait_for(pid, seconds)), flush=True)


if __name__ == "__main__":
    serve()
