"""Starts the program and waits for its end."""

import atexit
import os
import subprocess
from dataclasses import dataclass
from threading import Lock

from rag.frontends.watch.output import Tap
from rag.frontends.watch.signals import relayed
from rag.paste.inputs import Transcript

_STDOUT, _STDERR = 1, 2


@dataclass(frozen=True, slots=True)
class Ending:
    code: int  # negative for a death by that signal
    output: str
    stopped: bool  # whether someone asked it to stop


def watch(command: list[str]) -> Ending:
    """Raises OSError if the program cannot be started."""
    transcript, turn = Transcript(), Lock()

    def keep(data: bytes) -> None:
        with turn:
            transcript.feed(data)

    # Two streams that go to one place share one tap, which keeps their order.
    together = os.path.sameopenfile(_STDOUT, _STDERR) and os.fstat(_STDOUT).st_ino
    taps = [Tap(destination, keep) for destination in ([_STDOUT] if together else [_STDOUT, _STDERR])]
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def send(number: int) -> None:
        (process.send_signal if process else early.append)(number)

    def resize() -> None:
        for tap in taps:
            tap.resize()

    with relayed(send, resize) as stops:
        # Descriptors that the shell opened for it, as in `<(...)`, pass too.
        process = subprocess.Popen(command, stdout=taps[0].inlet, stderr=taps[-1].inlet, close_fds=False)
        for number in early:
            send(number)
        for tap in taps:
            os.close(tap.inlet)
            tap.start()
        code = process.wait()
    for tap in taps:
        tap.drain()
        atexit.register(tap.hand_over)
    with turn:
        return Ending(code, transcript.text(), bool(stops))
