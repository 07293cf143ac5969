"""Copies a program's output to where it would have gone, byte for byte."""

import os
import select
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

# After the program's end, how long to listen for processes that it leaves behind.
_LINGER_SECONDS = 0.3
_TICK_SECONDS = 0.01


class Tap(Thread):
    """The program writes to `inlet`. It is a terminal if the destination is, to keep colours and bars."""

    def __init__(self, destination: int, keep: Callable[[bytes], None]) -> None:
        super().__init__(daemon=True)
        self._destination = destination
        self._keep = keep
        self._listening = False
        self._is_terminal = sys.platform != "win32" and os.isatty(destination)
        self._outlet, self.inlet = _open_channel(terminal=self._is_terminal)
        self.resize()

    def run(self) -> None:
        with suppress(BrokenPipeError):
            while data := self._read():
                self._keep(data)
                self._write(data)
        # If our reader has left, this lets the program find that out as it would have.
        self._is_terminal = False
        os.close(self._outlet)

    def resize(self) -> None:
        if sys.platform != "win32" and self._is_terminal:
            import termios

            with suppress(termios.error):
                termios.tcsetwinsize(self._outlet, termios.tcgetwinsize(self._destination))

    def drain(self) -> None:
        """Wait for the rest of the output. Time spent on a slow reader, such as a pager, does not count."""
        waited = 0.0
        while self.is_alive() and waited < _LINGER_SECONDS:
            self.join(_TICK_SECONDS)
            waited += _TICK_SECONDS * self._listening

    def hand_over(self) -> None:
        """A job that the program left in the background would be killed by its next print once we exit."""
        if self.is_alive() and sys.platform != "win32":
            with suppress(OSError):
                subprocess.Popen(
                    ["cat"], stdin=self._outlet, stdout=self._destination, stderr=subprocess.DEVNULL
                )

    def _read(self) -> bytes:
        self._listening = True
        try:
            return os.read(self._outlet, 2**16)
        except OSError:
            return b""  # how a terminal tells its end
        finally:
            self._listening = False

    def _write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._destination, data) :]
            except BlockingIOError:
                select.select([], [self._destination], [])
            except BrokenPipeError:
                raise
            except OSError:
                return  # a full disk or a closed terminal is no reason to end the program


def _open_channel(*, terminal: bool) -> tuple[int, int]:
    if sys.platform != "win32" and terminal:
        import termios

        outlet, inlet = os.openpty()
        modes = termios.tcgetattr(inlet)
        modes[1] &= ~termios.OPOST  # the real terminal translates line ends
        termios.tcsetattr(inlet, termios.TCSANOW, modes)
        return outlet, inlet
    return os.pipe()
